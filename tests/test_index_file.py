import copy
import json
import zipfile
from pathlib import Path

import pytest

from recipe_embed import Recipe, RecipeError, RecipeIndex, index_file, read_recipes

# Never write this file again: it stands for the indexes that users have.
FORMAT_1 = Path(__file__).parent / "indexes" / "format-1.index"
VARIED = [
    {
        "id": "crème",
        "title": "Crème brûlée",
        "ingredients": ["500 ml double cream", {"name": "sugar", "grams": 80, "nutriments": {"energy_kcal": 400}}],
        "steps": ["Bake.", "Chill\u2028and burn."],
        "servings": 4,
        "nutriments": {"fat_g": 0},
        "description": "Rich.",
        "cuisine": "French",
        "tags": ["dessert"],
    },
    {"id": 0, "title": "Tea"},
    {"ingredients": ["2 eggs"]},
]


@pytest.fixture
def saved(tmp_path, recipes, embedder):
    index = RecipeIndex(recipes + VARIED, embedder=embedder)
    index.save(tmp_path / "saved")
    return index, tmp_path / "saved"


def rewrite_header(path, changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["recipe-embed-index"] = json.dumps(json.loads(members["recipe-embed-index"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


@pytest.mark.parametrize("header", [{}, {"cache": "another"}])
def test_nothing_is_lost_and_nothing_is_embedded_again(saved, embedder, monkeypatch, header):
    index, path = saved
    rewrite_header(path, header)
    encode = embedder.encode
    with monkeypatch.context() as patch:
        patch.setattr(embedder, "encode", lambda recipes, progress: pytest.fail("embedded") if recipes else encode([]))
        loaded = RecipeIndex.load(path, embedder=embedder)
    assert [vars(recipe) for recipe in loaded] == [vars(recipe) for recipe in index]
    for each in (index, loaded):
        each.remove(0)
        each.add({"title": "Lime pie"})
    assert loaded.search("lime", k=99) == index.search("lime", k=99)


def test_the_vectors_of_another_model_are_never_used(saved, embedder):
    index, path = saved
    other = copy.copy(embedder)
    other.model_id = "another"
    other.encode = lambda recipes, progress: -embedder.encode(recipes)
    RecipeIndex(index, embedder=other).save(path)
    assert RecipeIndex.load(path, embedder=embedder).search("stew") == index.search("stew")


def test_a_file_of_format_1_opens(embedder):
    index = RecipeIndex.load(FORMAT_1, embedder=embedder)
    assert list(index) == index_file.read_saved_recipes(FORMAT_1) == [Recipe.from_dict(record) for record in VARIED]
    assert index.search("french dessert", k=1)[0].recipe.id == "crème"


def test_an_empty_index_is_saved(tmp_path, embedder):
    RecipeIndex(embedder=embedder).save(tmp_path / "empty")
    assert RecipeIndex.load(tmp_path / "empty", embedder=embedder).search("soup") == []


def test_read_recipes_takes_the_recipes_out(saved):
    index, path = saved
    assert list(read_recipes(path)) == list(index)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    index, path = saved
    before = path.read_bytes()
    monkeypatch.setattr(index_file, "_ingredient_table", lambda recipes: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        index.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_newer_file_is_refused(saved, embedder):
    rewrite_header(saved[1], {"format": 2})
    with pytest.raises(RecipeError, match="format 2, newer"):
        RecipeIndex.load(saved[1], embedder=embedder)


@pytest.mark.parametrize("place", [0.01, 0.2, 0.5, 0.8, 0.9])
def test_damage_is_noticed(saved, embedder, place):
    path = saved[1]
    data = path.read_bytes()
    at = int(place * len(data))
    for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
        path.write_bytes(damaged)
        with pytest.raises(RecipeError, match="damaged or cut short"):
            RecipeIndex.load(path, embedder=embedder)


def test_other_files_are_named_for_what_they_are(tmp_path, embedder):
    with pytest.raises(RecipeError, match="not a saved index"):
        RecipeIndex.load(__file__, embedder=embedder)
    with pytest.raises(RecipeError, match="cannot read the index"):
        RecipeIndex.load(tmp_path / "missing", embedder=embedder)
