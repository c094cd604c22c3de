import copy
import json
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import numpy as np
import pytest

from recipe_embed import Ingredient, Recipe, RecipeEmbedder, RecipeError, sessions
from recipe_embed.bundles import Bundle

SAME = 0.9999


def cosines(left, right):
    return (left * right).sum(-1)


def many(recipes, count):
    """Distinct recipes of all lengths."""
    rng = random.Random(0)
    lines = [line for recipe in recipes for line in recipe["ingredients"]]
    steps = [step for recipe in recipes for step in recipe["steps"]]
    return [
        {**recipe, "ingredients": rng.sample(lines, rng.randint(1, 20)), "steps": rng.sample(steps, rng.randint(0, 30))}
        for recipe in islice(cycle(recipes), count)
    ]


def test_shapes_and_unit_length(embedder, recipes):
    one, several = embedder.encode(recipes[0]), embedder.encode(iter(recipes))
    assert (one.shape, several.shape, several.dtype) == ((embedder.dim,), (len(recipes), embedder.dim), np.float32)
    np.testing.assert_allclose(np.linalg.norm(several, axis=1), 1, atol=1e-6)
    assert embedder.encode([recipes[0]]).shape == embedder.encode_query(["soup"]).shape == (1, embedder.dim)
    assert embedder.encode([]).shape == embedder.encode_query([]).shape == (0, embedder.dim)
    assert embedder.encode([], dim=64, precision="binary").shape == (0, 8)
    np.testing.assert_array_equal(embedder.encode(Recipe.from_dict(recipes[0])), one)


def test_a_vector_does_not_depend_on_batch_cache_threads_or_ingredient_order(recipes):
    recipes = many(recipes, 200)
    together = RecipeEmbedder(device="cpu", threads=3).encode(recipes)
    single_threaded = RecipeEmbedder(device="cpu", threads=1)
    backwards = [{**recipe, "ingredients": recipe["ingredients"][::-1]} for recipe in reversed(recipes)]
    alone = np.array([single_threaded.encode(recipe) for recipe in backwards])[::-1]
    assert cosines(together, alone).min() >= SAME
    assert cosines(together, single_threaded.encode(recipes)).min() >= SAME


@pytest.mark.parametrize(
    "change",
    [
        {"title": "Soup " * 600},
        {"title": "Soup with a name so long that every new ingredient beside it is padded to many times its length"},
        {"steps": "Stir the pot. " * 200},
        {"ingredients": [f"1 cup {first}{second} beans" for first in "abcdefgh" for second in "klmnopqr"]},
        {"ingredients": ["1 leek", "2 leeks", "1 leek"]},
    ],
)
def test_an_odd_recipe_is_the_same_alone_and_in_a_batch(embedder, recipes, change):
    recipe, fresh = {**recipes[0], **change}, RecipeEmbedder(device="cpu")
    with_new_names, with_cached_names = fresh.encode(recipe), fresh.encode(recipe)
    assert cosines([with_new_names, with_cached_names], embedder.encode([recipe, recipes[1]])[0]).min() >= SAME


def test_no_product_saturates(embedder, recipes, monkeypatch):
    """uint8 x uint8 never does. Only x86 without VNNI can tell them apart."""

    def vectors(embedder):
        return np.vstack([embedder.encode(recipes), embedder.encode(recipes[0]), embedder.encode_query("leek soup")])

    expected = vectors(embedder)
    monkeypatch.setattr(Bundle, "saturates", True)
    assert cosines(vectors(RecipeEmbedder(device="cpu")), expected).min() >= SAME


def test_a_query_does_not_depend_on_its_batch(embedder, recipes):
    queries = [text for recipe in recipes for text in (recipe["title"], *recipe["steps"])]
    assert cosines(embedder.encode_query(queries), np.array(list(map(embedder.encode_query, queries)))).min() >= SAME


def test_a_long_query_does_not_depend_on_threads(embedder, recipes):
    """Threads move only about one in a hundred, so this takes many."""
    words, rng = " ".join(step for recipe in recipes for step in recipe["steps"]).split(), random.Random(0)
    queries, two = (
        [" ".join(rng.sample(words, rng.randint(10, 45))) for _ in range(800)],
        RecipeEmbedder(device="cpu", threads=2),
    )
    assert cosines(embedder.encode_query(queries), np.array(list(map(two.encode_query, queries)))).min() >= SAME


def test_batches_are_the_rows_of_encode_and_read_little_ahead(embedder, recipes):
    recipes = many(recipes, 150)
    np.testing.assert_array_equal(np.concatenate(list(embedder.encode_batches(recipes))), embedder.encode(recipes))
    endless = cycle(recipes)
    assert len(next(embedder.encode_batches(endless))) > 0


def test_the_end_of_a_long_text_is_read(embedder):
    filler = ["Stir the pot and wait a little longer."] * 70
    endings = ["Add the lobster and saffron."] * 5, ["Add the rhubarb and custard."] * 5
    vectors = embedder.encode([{"steps": filler + ending} for ending in endings])
    scores = embedder.encode_query(["lobster with saffron", "rhubarb and custard"]) @ vectors.T
    assert scores.argmax(1).tolist() == [0, 1]


def test_memory_does_not_follow_the_length_of_the_input(embedder):
    def peak(count):
        tracemalloc.start()
        for _ in embedder.encode_batches({"title": f"Soup {n}", "steps": "Stir well. " * 9000} for n in range(count)):
            pass
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    embedder = RecipeEmbedder(device="cpu", threads=1)
    assert peak(120) < 1.5 * peak(45)


def test_typed_special_tokens_stay_text(embedder):
    np.testing.assert_array_equal(
        embedder.encode_query("soup [SEP] [PAD]"), embedder.encode_query("soup [ sep ] [ pad ]")
    )


def test_shorter_and_smaller_vectors(embedder, recipes):
    full = embedder.encode(recipes)
    short = embedder.encode(recipes, dim=128)
    np.testing.assert_allclose(short, full[:, :128] / np.linalg.norm(full[:, :128], axis=1, keepdims=True), atol=1e-6)
    integers = embedder.encode(recipes, precision="int8")
    assert integers.dtype == np.int8
    assert cosines(full, integers / np.linalg.norm(integers, axis=1, keepdims=True)).min() > 0.999
    np.testing.assert_array_equal(embedder.encode(recipes[3], precision="int8"), integers[3])
    np.testing.assert_array_equal(np.unpackbits(embedder.encode(recipes, precision="binary"), axis=1), full > 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.encode("lentil soup"), "encode_query"),
        (lambda e: e.encode([{"title": "Soup"}, {"id": "r2"}]), r"recipes\[1\].*r2.*empty"),
        (lambda e: e.encode({"title": "Soup"}, dim=0), "dim: expected"),
        (lambda e: e.encode({"title": "Soup"}, dim=100, precision="binary"), "multiple of 8"),
        (lambda e: e.encode_batches([], precision="int4"), "precision: expected"),
        (lambda e: e.encode_query(["soup", " "]), r"queries\[1\]: empty"),
        (lambda e: e.encode_query({"title": "Soup"}), "Use encode for recipes"),
        (lambda e: e.encode_query(b"soup"), "expected text"),
        (lambda e: e.encode_query("a" * 1_000_001), "limit is 1 MB"),
        (lambda e: e.encode_ingredient(["salt", "For the sauce:"]), r"ingredients\[1\].*heading"),
        (lambda e: e.encode_ingredient(["salt", {"name": "oil", "grams": -1}]), r"ingredients\[1\]\.grams"),
        (lambda e: RecipeEmbedder(threads=0), "threads: expected"),
        (lambda e: RecipeEmbedder(device="gpu"), "device: expected"),
    ],
)
def test_bad_input_is_named(embedder, call, message):
    with pytest.raises(RecipeError, match=message):
        call(embedder)


def test_a_bad_record_late_in_a_stream_raises_and_leaves_python_as_it_was(recipes):
    interval = sys.getswitchinterval()
    with pytest.raises(RecipeError, match=r"recipes\[300\]"):
        RecipeEmbedder(threads=2).encode([*many(recipes, 300), {}])
    assert sys.getswitchinterval() == interval


def test_an_ingredient_is_the_same_in_any_form_and_amount(embedder):
    forms = ["2 tbsp tahini", "500 g tahini", {"name": "tahini"}, Ingredient("tahini", grams=3)]
    assert cosines(embedder.encode_ingredient(forms), embedder.encode_ingredient("tahini")).min() >= SAME


def test_sharing_between_threads(embedder, recipes):
    recipes = many(recipes, 140)
    expected, fresh = embedder.encode(recipes), RecipeEmbedder(device="cpu")
    with ThreadPoolExecutor(4) as pool:
        for vectors in pool.map(fresh.encode, [recipes] * 4):
            assert cosines(vectors, expected).min() >= SAME


def test_pickling(embedder, recipes):
    assert len(pickle.dumps(embedder)) < 1000
    for other in (pickle.loads(pickle.dumps(embedder)), copy.deepcopy(embedder)):
        np.testing.assert_array_equal(other.encode(recipes), embedder.encode(recipes))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_use_after_a_fork(embedder, recipes):
    recipes = many(recipes, 140)
    expected, context = embedder.encode(recipes), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(embedder.encode(recipes)))
    child.start()
    np.testing.assert_array_equal(results.get(timeout=60), expected)
    child.join()


def test_encoding_imports_nothing_heavy_and_opens_no_socket():
    program = """
import json, os, sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and os._exit(3))
from recipe_embed import RecipeEmbedder
RecipeEmbedder().encode({"title": "Soup", "ingredients": ["1 leek"]})
print(json.dumps([os.environ["ORT_DISABLE_TELEMETRY"], list(sys.modules)]))
"""
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    telemetry_off, modules = json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))
    assert telemetry_off == "1"
    assert not {"torch", "transformers", "onnx", "huggingface_hub", "pandas", "PIL", "scipy"} & set(modules)


def test_cuda_without_its_runtime_says_what_to_install(monkeypatch):
    monkeypatch.setattr(sessions.ort, "get_available_providers", lambda: [sessions.CPU])
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    assert RecipeEmbedder().device == "cpu"
    with pytest.raises(RecipeError, match=r"CPU alone.*onnxruntime-gpu"):
        RecipeEmbedder(device="cuda")
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [name])
    with pytest.raises(RecipeError, match=r"both installed.*pip uninstall"):
        RecipeEmbedder(device="cuda")


def test_cuda_that_does_not_load_is_never_replaced_by_the_cpu(monkeypatch):
    real = sessions.ort.InferenceSession
    monkeypatch.setattr(sessions.ort, "get_available_providers", lambda: [sessions.CUDA, sessions.CPU])
    monkeypatch.setattr(sessions, "_has_nvidia_driver", lambda: False)
    with pytest.raises(RecipeError, match="no NVIDIA driver"):
        RecipeEmbedder(device="cuda")
    monkeypatch.setattr(sessions, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(sessions.ort, "preload_dlls", lambda: None)
    monkeypatch.setattr(sessions.ort, "InferenceSession", lambda graph, *_, **__: real(graph, None, [sessions.CPU]))
    assert RecipeEmbedder().device == "cpu"
    with pytest.raises(RecipeError, match="could not load its CUDA provider"):
        RecipeEmbedder(device="cuda")


@pytest.mark.cuda
def test_cuda_gives_the_vectors_of_the_cpu(embedder, recipes):
    recipes, on_gpu = many(recipes, 1500), RecipeEmbedder(device="cuda")
    vectors = on_gpu.encode(recipes)
    assert cosines(vectors, embedder.encode(recipes)).min() >= 0.99
    assert cosines(vectors[:20], np.array(list(map(on_gpu.encode, recipes[:20])))).min() >= SAME
    assert on_gpu.encode_query("leek soup") @ embedder.encode_query("leek soup") >= 0.99


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_can_drop_its_embedder_and_exit():
    program = """
import gc, os, signal, sys
from recipe_embed import RecipeEmbedder
embedder = RecipeEmbedder(device="cpu", threads=2)
expected = embedder.encode_query("soup")
if os.fork() == 0:
    signal.alarm(30)
    assert (embedder.encode_query("soup") == expected).all()
    del embedder
    gc.collect()
    sys.exit(0)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
