import shutil
import subprocess
import sys

import onnx
import pytest
from conftest import EXAMPLES, ROOT

from export import parity, to_onnx
from recipe_embed import RecipeEmbedder, RecipeError, read_recipes
from recipe_embed.bundles import DEFAULT_BUNDLE
from training.checkpoint import Checkpoint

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
