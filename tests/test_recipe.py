import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recipe_embed.errors import RecipeError
from recipe_embed.ingredient import Ingredient
from recipe_embed.lines import parse_ingredient
from recipe_embed.readers import read_recipes
from recipe_embed.recipe import Recipe, is_one_recipe, iter_recipes

FORMATS = Path(__file__).parent / "formats"
SOUP = {
    "id": "r1",
    "title": "Lentil soup",
    "ingredients": ["250 g red lentils", {"name": "olive oil", "grams": 27, "nutriments": {"energy_kcal": 900}}],
    "steps": ["Simmer for 25 minutes."],
    "servings": 4,
    "nutriments": {"energy_kcal": 315},
}


def lines(recipe):
    return recipe.to_dict()["ingredients"]


def test_plain_shape_is_read_and_given_values_win():
    recipe = Recipe.from_dict(SOUP)
    lentils, oil = recipe.ingredients
    assert (lentils.name, lentils.grams) == ("red lentils", 250)
    assert (oil.grams, oil.nutriments["energy_kcal"], oil.nutriments["fat_g"]) == (27, 900, 100)
    assert recipe.estimate_nutriments()["energy_kcal"] == pytest.approx(
        (2.5 * lentils.nutriments["energy_kcal"] + 243) / 4
    )


def test_to_dict_holds_only_what_was_given():
    assert Recipe.from_dict(SOUP).to_dict() == SOUP
    assert Recipe(id=0, title="Tea").to_dict() == {"id": 0, "title": "Tea"}


def test_a_built_recipe_equals_a_read_one_and_survives_pickle_and_replace():
    recipe = Recipe(**SOUP)
    assert recipe == Recipe.from_dict(SOUP)
    assert hash(recipe) == hash(Recipe.from_dict(SOUP))
    assert pickle.loads(pickle.dumps(recipe)).to_dict() == SOUP
    assert dataclasses.replace(recipe, title="Dal").ingredients == recipe.ingredients


def test_ingredient_objects_are_validated_and_completed():
    recipe = Recipe(ingredients=[parse_ingredient("2 eggs"), Ingredient("butter", 50, "g")])
    assert lines(recipe) == ["2 eggs", {"name": "butter", "amount": 50, "unit": "g"}]
    assert recipe.ingredients[1].grams == 50
    with pytest.raises(RecipeError, match=r"ingredients\[0\].grams"):
        Recipe(ingredients=[Ingredient("butter", grams=-1)])


def test_a_recipe_cannot_be_made_invalid_later():
    recipe = Recipe(**SOUP)
    with pytest.raises(dataclasses.FrozenInstanceError):
        recipe.title = 3
    with pytest.raises(TypeError):
        recipe.nutriments["fat_g"] = -1


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({}, "empty"),
        ({"title": " ", "ingredients": ["", "For the sauce:"], "steps": "\n"}, "empty"),
        ({"foo": 1, "bar": "x"}, "'foo', 'bar'"),
        ({"title": 3}, "title: expected text"),
        ({"title": "x", "id": [1]}, "id: expected"),
        ({"ingredients": 3}, "ingredients: expected a list"),
        ({"ingredients": ["salt", 3]}, r"ingredients\[1\]: expected"),
        ({"ingredients": [{"grams": 3}]}, r"ingredients\[0\]: found no 'name'"),
        ({"ingredients": [{"name": "salt", "grams": float("nan")}]}, r"ingredients\[0\].grams"),
        ({"ingredients": [{"name": "salt", "amount": -1}]}, r"ingredients\[0\].amount"),
        ({"ingredients": [{"name": "salt", "amount": "-1"}]}, r"ingredients\[0\].amount"),
        ({"ingredients": [{"name": "salt", "amount": True}]}, r"ingredients\[0\].amount"),
        ({"ingredients": "['1 egg', '2 cups fl"}, "cut short"),
        ({"ingredients": ["1 egg"] * 1001}, "limit is 1,000"),
        ({"steps": [b"Mix"]}, r"steps\[0\]"),
        ({"steps": [{"do": "Mix"}]}, r"steps\[0\].*'do'"),
        ({"steps": ["x" * 600_000], "title": "y" * 600_000}, "1 MB"),
        ({"title": "x", "servings": -2}, "servings"),
        ({"title": "x", "servings": "2026-04-06"}, "is a date"),
        ({"title": "x", "nutriments": {"fat_g": float("inf")}}, "nutriments.fat_g"),
        ({"title": "x", "nutriments": {"fat_g": 10**400}}, "nutriments.fat_g"),
        ({"title": "x", "nutriments": {"protien_g": 1}}, "unknown nutriment 'protien_g'"),
        ({"title": "x", "nutriments": [1, 2]}, "nutriments: expected a mapping"),
        ({"title": "Suppe", "zutaten": ["1 Ei"]}, "no ingredients.*'zutaten'"),
        ({"title": "Soup", "steps": ["Boil."], "you_need": "1 egg\nsalt"}, "no ingredients.*'you_need'"),
        ({"title": "Soup", "ingredients": ["salt"], "how": ["Boil it."]}, "no steps.*'how'"),
        ({"id": "1", "name": "Soup", "slug": "soup", "groupId": "g", "tags": []}, "list endpoints"),
        ({"id": 1, "name": "Soup", "working_time": 5, "waiting_time": 0, "internal": True}, "list endpoints"),
        ({"@type": "Organization", "name": "Example Kitchen"}, "Organization"),
        ("lentil soup", "encode_query"),
    ],
)
def test_bad_input_is_refused_by_name(record, message):
    with pytest.raises(RecipeError, match=message):
        Recipe.from_dict(record)


def test_a_list_that_holds_itself_is_refused():
    steps = []
    steps.append(steps)
    with pytest.raises(RecipeError, match="nested"):
        Recipe(steps=steps)


def test_harmless_keys_and_odd_labels_are_no_error():
    recipe = Recipe.from_dict({"title": "Tea", "url": "u", "tags": [1, "hot", None], "cuisine": 7, "description": []})
    assert recipe.to_dict() == {"title": "Tea", "tags": ["hot"]}
    assert Recipe.from_dict({"title": "Tea", "ingredients": [], "mood": "calm, warm"}).title == "Tea"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("1 egg\r\n\r\n- 2 cups milk", ["1 egg", "2 cups milk"]),
        ("1 onion, chopped", ["1 onion, chopped"]),
        ("1 onion, chopped, 2 eggs (large, 60 g)", ["1 onion, chopped", "2 eggs (large, 60 g)"]),
        ("flour, eggs, milk", ["flour", "eggs", "milk"]),
        ("1 egg | salt", ["1 egg", "salt"]),
        ("['1 egg' \"baker's yeast\"\n 'salt']", ["1 egg", "baker's yeast", "salt"]),
        ("<ul><li>1 egg</li><li>salt &amp;amp; pepper</li></ul>", ["1 egg", "salt & pepper"]),
        (["1 egg ((large))", "1 leek (, sliced)"], ["1 egg (large)", "1 leek, sliced"]),
        ({"Dough": ["1 egg"], "Top": ["salt"]}, ["1 egg", "salt"]),
        ([["2", "cups", "milk"], ["1", "egg"]], ["2 cups milk", "1 egg"]),
        ([{"name": "milk", "quantity": "1 1/2", "unit": "cups"}], [{"name": "milk", "amount": 1.5, "unit": "cup"}]),
        (np.array(["1 egg", "salt"]), ["1 egg", "salt"]),
    ],
)
def test_ingredients_as_people_hold_them(written, expected):
    assert lines(Recipe(ingredients=written)) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("1. Heat to gas mark 4. Wait. 2. Bake.", ("Heat to gas mark 4. Wait.", "Bake.")),
        ("For the sauce:\nStep 1: Stir.\n\n## Top\n1.5 cups go on top.", ("Stir.", "1.5 cups go on top.")),
        (["Keep < 5 minutes, add <any herb> and salt&notes."], ("Keep < 5 minutes, add <any herb> and salt&notes.",)),
        (["Enjoy \ud83d"], ("Enjoy \ufffd",)),
    ],
)
def test_steps_as_people_hold_them(written, expected):
    assert Recipe(steps=written).steps == expected


def test_a_line_with_a_weight_beside_it_keeps_both():
    (onion,) = Recipe(ingredients=[{"text": "2 onions, sliced", "grams": 500}]).ingredients
    assert (onion.name, onion.amount, onion.grams) == ("onions", 2, 500)


def test_errors_name_the_position_and_reading_is_lazy():
    recipes = iter_recipes(iter([SOUP, {"id": "r2", "title": "Tea", "servings": -1}]))
    assert next(recipes).id == "r1"
    with pytest.raises(RecipeError, match=r"recipes\[1\] \(id 'r2', title 'Tea'\): servings"):
        next(recipes)


@pytest.mark.parametrize("value", ["soup", ["soup"], Path("soup.json")])
def test_text_points_to_encode_query(value):
    with pytest.raises(RecipeError, match="encode_query"):
        list(iter_recipes(value))


def test_one_recipe_or_many():
    node = {"@type": "Recipe", "name": "Tea"}
    for value, one, count in [
        (SOUP, True, 1),
        (Recipe(title="Tea"), True, 1),
        ({"@graph": [{"@type": "WebPage"}, node]}, True, 1),
        ({"@graph": [node, node]}, False, 2),
        ({"recipes": [SOUP]}, False, 1),
        ([SOUP], False, 1),
        ([], False, 0),
    ]:
        assert (is_one_recipe(value), len(list(iter_recipes(value)))) == (one, count)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("name", ["foodcom_recipes.parquet", "foodcom_RAW_recipes.csv", "epicurious_13k.csv"])
def test_frames_read_as_their_files_do(library, name):
    module = pytest.importorskip(library)
    frame = (module.read_csv if name.endswith("csv") else module.read_parquet)(FORMATS / name)
    for from_frame, from_file in zip(iter_recipes(frame), read_recipes(FORMATS / name), strict=True):
        assert from_frame.to_dict() | {"id": str(from_frame.id)} == from_file.to_dict() | {"id": str(from_file.id)}


def test_missing_cells_are_missing_values():
    pandas = pytest.importorskip("pandas")
    records = [{"id": 1, "title": "Tea", "servings": 2}, {"ingredients": ["1 egg"]}]
    frame = pandas.DataFrame(records)
    for variant in (frame, frame.convert_dtypes(), frame.set_index("title"), pandas.Series(records)):
        assert [recipe.to_dict() for recipe in iter_recipes(variant)] == records
    assert is_one_recipe(frame.iloc[0])
    assert next(iter_recipes(frame.iloc[1])).to_dict() == records[1]


KEYS = st.sampled_from(
    "id title name ingredients recipeIngredient steps text servings yield nutriments nutrition calories fat_g tags "  # noqa: SIM905
    "grams amount unit food note value @type @graph itemListElement weight_per_ingr recipes other".split()
)
TEXTS = st.sampled_from(["Recipe", "1 egg", "4-6", "1,2.3", "[1]", "c(", "&amp;", "1. ", "\ud800", ""]) | st.text(
    max_size=8
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_json_is_refused_or_can_be_stored_and_read_back(record):
    try:
        recipe = Recipe.from_dict({"title": "Tea"} | record)
    except RecipeError:
        return
    stored = json.dumps(recipe.to_dict(), ensure_ascii=False, allow_nan=False).encode()
    assert Recipe.from_dict(json.loads(stored)) == recipe
