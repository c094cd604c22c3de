import shutil
import subprocess
import sys

import onnx
import pytest
import torch
from conftest import EXAMPLES, ROOT
from safetensors.torch import load, save

from export import parity, to_onnx
from recipe_embed import RecipeEmbedder, RecipeError, read_recipes
from recipe_embed.bundles import DEFAULT_BUNDLE, WEIGHTS
from training.checkpoint import Checkpoint, copy_rounded, rounded_tensors
from training.layers import Dense

RECIPES = list(read_recipes(EXAMPLES))


def assert_parity(bundle):
    """`measure` adds every combination of missing parts, and steps past 512 tokens."""
    int8, fp32, fp16 = parity.measure(bundle, RECIPES[::-1], ("int8", "fp32", "fp16"))
    assert fp32.difference <= 1e-4
    assert fp16.cosine >= 0.999
    assert int8.cosine >= 0.99


def test_both_configurations_follow_pytorch(tiny_bundle):
    assert_parity(tiny_bundle)
    embedder = RecipeEmbedder(tiny_bundle)
    assert embedder.encode(RECIPES).shape == (len(RECIPES), embedder.dim)


def test_the_shipped_bundle_follows_pytorch():
    assert_parity(DEFAULT_BUNDLE)


def test_the_hard_cases_are_all_six_partial_recipes_and_a_long_one():
    cases = parity._hard_cases(parity.featurise(RECIPES[0]), 512)
    assert len({case.present for case in cases}) == 7
    assert len(Checkpoint.load(DEFAULT_BUNDLE).encoder().reader.windows(cases[-1].steps)) > 1


def test_a_failed_export_leaves_nothing_behind(tiny_bundle, tmp_path, monkeypatch):
    def build_with_a_wrong_graph(checkpoint, folder):
        shutil.copytree(checkpoint, folder)
        graph = onnx.load(folder / "fusion.fp32.onnx", load_external_data=False)
        next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Abs"
        onnx.save(graph, folder / "fusion.fp32.onnx")
        to_onnx.write_manifest(folder, 0.5)

    monkeypatch.setattr(to_onnx, "build", build_with_a_wrong_graph)
    with pytest.raises(RecipeError, match=r"stray from PyTorch.*fp32"):
        to_onnx.export(tiny_bundle, tmp_path / "bundle", RECIPES)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_not_replaced(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(RecipeError, match="is not a bundle"):
        to_onnx.export(DEFAULT_BUNDLE, tmp_path, RECIPES)


def test_the_script_rebuilds_the_shipped_model(tmp_path, embedder):
    subprocess.run(
        [sys.executable, ROOT / "export" / "to_onnx.py", "--out", tmp_path / "new"], check=True, cwd=tmp_path
    )
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == sorted(
        p.name for p in DEFAULT_BUNDLE.iterdir()
    )
    rebuilt = RecipeEmbedder(tmp_path / "new", device="cpu")
    assert (rebuilt.encode(RECIPES) * embedder.encode(RECIPES)).sum(1).min() >= 0.9999


@pytest.mark.parametrize("inputs", [1, 7, 64])
def test_rounded_weights_fit_16_bit_sums_of_pairs_and_round_to_themselves(inputs):
    torch.manual_seed(0)
    dense = Dense(inputs, 200)
    levels, scale = map(rounded_tensors("m", dense).get, ("m.weight", "m.scale"))
    assert ((levels * scale - dense.weight).abs() <= 0.501 * scale).all()
    assert 255 * max(pair.int().sum(0).abs().max() for pair in levels.split(2)) < 2**15
    dense.weight.data = levels * scale
    assert rounded_tensors("m", dense)["m.weight"].equal(levels)


def test_weights_that_could_saturate_are_rounded_again(tiny_run, tmp_path):
    """As those of format 1 are."""
    old, name = shutil.copytree(tiny_run / "checkpoint", tmp_path / "old"), "query_projection.dense"
    tensors = load((old / WEIGHTS).read_bytes())
    tensors[f"{name}.weight"][:2] = 127
    (old / WEIGHTS).write_bytes(save(tensors))
    copy_rounded(old, tmp_path / "new")
    new = load((tmp_path / "new" / WEIGHTS).read_bytes())
    assert set(new[f"{name}.weight"][:2].flatten().tolist()) <= {63, 64}
    torch.testing.assert_close(new[f"{name}.scale"], 2 * tensors[f"{name}.scale"])
