"""On one GPU, against sentence-transformers all-MiniLM-L6-v2 in fp16. The goal is twice its rate.

pytest benchmarks -m cuda [--recipes FILE]
"""

import pytest
from peers import MINILM
from workload import as_text

from recipe_embed import RecipeEmbedder

pytestmark = pytest.mark.cuda


@pytest.fixture(scope="module", params=["ours", "minilm"])
def encoders(request, fresh):
    """Functions for recipes and for queries. Both end with the vectors in host memory, so the GPU has finished."""
    if request.param == "ours":
        embedder = RecipeEmbedder(device="cuda")
        encoders = {"recipes": embedder.encode, "queries": embedder.encode_query}
    else:
        if not pytest.importorskip("torch").cuda.is_available():
            pytest.skip("this PyTorch is built without CUDA")
        model = pytest.importorskip("sentence_transformers").SentenceTransformer(MINILM, device="cuda").half()
        encoders = {
            "recipes": lambda recipes: model.encode(list(map(as_text, recipes)), batch_size=256),
            "queries": lambda queries: model.encode(queries, batch_size=256),
        }
    encoders["recipes"](fresh(512))
    encoders["queries"](["toast"])
    return encoders


@pytest.mark.parametrize(("size", "rounds"), [(1, 200), (4096, 3)])
def test_cuda_recipes(measure, encoders, fresh, size, rounds):
    assert len(measure(encoders["recipes"], lambda: fresh(size), rounds, size)) == size


def test_cuda_query(measure, encoders, fresh):
    assert len(measure(encoders["queries"], lambda: [as_text(fresh(1)[0])[:40]], 200)) == 1
