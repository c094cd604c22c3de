import json
import pickle
import shutil

import numpy as np
import pytest

from recipe_embed import Recipe, RecipeEmbedder, RecipeError
from recipe_embed.bundles import DEFAULT_BUNDLE, open_bundle, write_manifest


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DEFAULT_BUNDLE, tmp_path / "bundle")


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "lexicon.txt").write_text("soup\n"), "lexicon.txt does not match its checksum"),
        (lambda f: (f / "weights.safetensors").write_bytes(b""), "weights.safetensors does not match its checksum"),
        (lambda f: (f / "fusion.int8.onnx").unlink(), "cannot read .*fusion.int8.onnx"),
        (lambda f: (f / "manifest.json").unlink(), "cannot read .*manifest.json"),
        (lambda f: (f / "manifest.json").write_text("[1"), "manifest.json is not a manifest"),
        (lambda f: edit_manifest(f, files={}), "does not match its model id"),
        (lambda f: edit_manifest(f, format=3), "format 3 .* Upgrade"),
        (lambda f: edit_manifest(f, featuriser=99), "featuriser 99.* Upgrade"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused_by_name(folder, damage, message):
    damage(folder)
    with pytest.raises(RecipeError, match=message) as raised:
        RecipeEmbedder(folder)
    assert str(folder) in str(raised.value)


def test_a_bundle_of_format_1_opens(tiny_bundle, tmp_path, monkeypatch, recipes):
    """It knows of no look, and has no graphs for a lone recipe or query."""
    old = shutil.copytree(tiny_bundle, tmp_path / "old", ignore=shutil.ignore_patterns("one_*"))
    dims = json.loads((old / "model.json").read_text())
    (old / "model.json").write_text(json.dumps({key: dims[key] for key in dims if not key.startswith("look_")}))
    with monkeypatch.context() as patch:
        patch.setattr("recipe_embed.bundles.FORMAT_VERSION", 1)
        write_manifest(old, 0.3)
    before, now = RecipeEmbedder(old, device="cpu"), RecipeEmbedder(tiny_bundle, device="cpu")
    assert [open_bundle(folder).saturates for folder in (old, tiny_bundle)] == [True, False]
    assert before.encode(recipes[0]) @ now.encode(recipes[0]) >= 0.9999
    assert before.encode_query("leek soup") @ now.encode_query("leek soup") >= 0.9999


def test_a_mistyped_folder_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    with pytest.raises(RecipeError, match="no bundle folder at runs"):
        RecipeEmbedder("runs/typo")


def test_a_bundle_in_the_hub_cache(tmp_path, monkeypatch, embedder, recipes):
    """The cache keeps files in blobs/, and links to them from a snapshot."""
    blobs, snapshot = shutil.copytree(DEFAULT_BUNDLE, tmp_path / "blobs"), tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for number, blob in enumerate(list(blobs.iterdir())):
        (snapshot / blob.name).symlink_to(blob.rename(blobs / str(number)))
    monkeypatch.setattr("huggingface_hub.snapshot_download", {"kitchen/model": snapshot}.get)
    np.testing.assert_array_equal(
        RecipeEmbedder("kitchen/model", device="cpu").encode(recipes), embedder.encode(recipes)
    )


def test_a_bundle_reads_recipes_with_its_own_food_table(folder, embedder):
    pickled = pickle.dumps(RecipeEmbedder(folder))
    table = (folder / "foods.json").read_text("utf-8")
    assert '"butter"' in table
    (folder / "foods.json").write_text(table.replace('"butter"', '"no such food"'), "utf-8")
    write_manifest(folder, 0.3)
    changed, recipe = RecipeEmbedder(folder, device="cpu"), {"ingredients": ["100 g butter", "200 g flour"]}
    assert changed.model_id != embedder.model_id
    assert changed.encode(recipe) @ embedder.encode(recipe) < 0.9999
    np.testing.assert_array_equal(changed.encode(Recipe.from_dict(recipe)), changed.encode(recipe))
    with pytest.raises(RecipeError, match="pickled with the model"):
        pickle.loads(pickled)
