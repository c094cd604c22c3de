import json
from pathlib import Path

import pytest

from recipe_embed import RecipeEmbedder

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples" / "recipes.json"
# Both configurations, shrunk to fit the tiny BERT.
TINY = {
    "default": ["words=300", "hashed_words=50", "exit_feedforward=16", "frozen_layers=1", "short_dim=16"],
    "spec": ["name_depth=3", "title_depth=3", "steps_depth=3", "part_width=64", "dim=40"],
}


def pytest_collection_modifyitems(items):
    if any(item.get_closest_marker("cuda") for item in items) and RecipeEmbedder().device != "cuda":
        for item in items:
            if item.get_closest_marker("cuda"):
                item.add_marker(pytest.mark.skip(reason="no GPU that ONNX Runtime can use"))


@pytest.fixture
def recipes():
    return json.loads(EXAMPLES.read_text("utf-8"))


@pytest.fixture(scope="session")
def embedder():
    return RecipeEmbedder(device="cpu")


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A random three-layer BERT with 512 positions, saved as a pretrained one is."""
    import torch
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    words = sorted({word for word in EXAMPLES.read_text("utf-8").lower().split() if word.isalpha() and len(word) > 1})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{c}" for c in letters), *".,", *words]
    tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(vocabulary)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    folder = tmp_path_factory.mktemp("bert")
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 64}
    model = BertModel(BertConfig(vocab_size=len(vocabulary), initializer_range=0.2, **sizes))
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # they start at zero, where a misplaced one would go unseen
            torch.nn.init.normal_(parameter, std=0.1)
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_settings(tiny_bert):
    def settings(config, *more):
        small = ["steps=6", "batch=12", "set_heads=2", "set_feedforward=16", "nutriment_width=8", "teacher=''"]
        return ["--config", config, "--set", f"pretrained='{tiny_bert}'", *small, *TINY[config], *more]

    return settings


@pytest.fixture(scope="session", params=list(TINY))
def tiny_run(request, tiny_settings, tmp_path_factory):
    """The folder of a finished training run, in each configuration."""
    from training.__main__ import main

    out = tmp_path_factory.mktemp(request.param)
    main(["fit", str(EXAMPLES), "-o", str(out), "--device", "cpu", *tiny_settings(request.param)])
    return out


@pytest.fixture(scope="session")
def tiny_bundle(tiny_run):
    from export.to_onnx import export
    from recipe_embed import read_recipes

    export(tiny_run / "checkpoint", tiny_run / "bundle", list(read_recipes(EXAMPLES)))
    return tiny_run / "bundle"
