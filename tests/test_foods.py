import json

import pytest

from export.food_table import NAMES, build_table, read_entries
from recipe_embed.errors import RecipeError
from recipe_embed.foods import DEFAULT_TABLE, FoodTable, default_foods
from recipe_embed.ingredient import Ingredient
from recipe_embed.lines import parse_ingredient
from recipe_embed.nutriments import NUTRIMENTS, estimate


@pytest.mark.parametrize(
    ("line", "description"),
    [
        ("milk", "Milk, whole"),
        ("courgettes", "zucchini"),
        ("organic Greek yoghurt", "Yogurt, Greek"),
        ("reduced-fat sharp cheddar", "cheddar, reduced fat"),
        ("dried Turkish apricots", "Apricots, dried"),
        ("400g tin green lentils", "Lentils, mature seeds, cooked"),
        ("200g green lentils", "Lentils, raw"),
        ("garlic cloves", "Garlic"),
        ("whole cloves", "Spices, cloves"),
        ("swordfish steaks", "swordfish"),
        ("tuna in olive oil", "tuna"),
        ("2 peppers", "Peppers, sweet"),
        ("4 boneless, skinless chicken thighs", "thigh, meat only"),
        ("1 cup basil (or 1 tsp dried)", "Basil, fresh"),
        ("jalapeños", "jalapeno"),
    ],
)
def test_names_match_as_a_cook_means_them(line, description):
    assert description in parse_ingredient(line).food


@pytest.mark.parametrize(
    "name", ["toothpicks", "chicken curry", "vegan cheddar", "gummy bears", "plastic wrap", "Mehl"]
)
def test_a_food_with_no_good_match_stays_unknown(name):
    assert parse_ingredient(f"1 cup {name}")[3:6] == (None, {}, None)


@pytest.mark.parametrize(
    ("given", "grams"),
    [
        (Ingredient("flour", 2, "Cups"), 250),
        (Ingredient("eggs", 2), 100),
        (Ingredient("onion", 1, "large"), 150),
        (Ingredient("mystery", 1, "lb"), 453.6),
        (Ingredient("Oil, olive, salad or cooking", 1, "Tbsp."), 13.5),
        (Ingredient("flour", 2, "cups", grams=300), 300),
        (Ingredient("eggs", 2, "crates"), None),
        (Ingredient("eggs"), None),
    ],
)
def test_complete_weighs_structured_ingredients(given, grams):
    completed = default_foods().complete(given)
    assert completed[:4] == (*given[:3], grams and pytest.approx(grams, rel=0.01))


def test_the_users_nutriments_win_key_by_key():
    completed = default_foods().complete(Ingredient("olive oil", nutriments={"energy_kcal": 0.0}, food="My oil"))
    assert (completed.nutriments["energy_kcal"], completed.nutriments["fat_g"], completed.food) == (0, 100, "My oil")
    assert parse_ingredient("olive oil").nutriments["energy_kcal"] == 884


@pytest.mark.parametrize(
    ("content", "message"), [("{", "cannot read"), ("[]", "cannot read"), ('{"format": 9}', "newer")]
)
def test_a_bad_table_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "foods.json").write_text(content)
    with pytest.raises(RecipeError, match=f"foods.json.*{message}"):
        FoodTable(tmp_path / "foods.json")


def test_a_table_built_from_other_names(tmp_path):
    (tmp_path / "names.txt").write_text("1 eaten=0.5: blorps\n2 5: dried blorp\n")
    usda = {
        "1": {
            "id": "1",
            "name": "Blorp",
            "per_100g": {"fat_g": 8},
            "portions": [{"amount": 2, "unit": "tbsp", "grams": 20}],
        },
        "2": {"id": "2", "name": "Blorp, dried", "per_100g": {"fat_g": 30}},
    }
    (tmp_path / "foods.json").write_text(json.dumps(build_table(usda, list(read_entries(tmp_path / "names.txt")))))
    foods = FoodTable(tmp_path / "foods.json")
    assert parse_ingredient("1 cup blorp", foods)[3:6] == (160, {"fat_g": 4}, "Blorp (50% edible)")
    assert parse_ingredient("3 dried red blorps", foods)[3:6] == (15, {"fat_g": 30}, "Blorp, dried")


def test_the_shipped_table_has_every_listed_name():
    listed = {name for entry in read_entries(NAMES) for name in entry.names}
    assert listed <= json.loads(DEFAULT_TABLE.read_text())["names"].keys()


def estimate_lines(lines, servings=None):
    return estimate(map(parse_ingredient, lines), servings)


def test_the_estimate_is_per_serving():
    lines = ["100 g olive oil", "100 g sugar"]
    assert estimate_lines(lines)["energy_kcal"] == pytest.approx(884 + 387)
    assert estimate_lines(lines, 4)["energy_kcal"] == pytest.approx((884 + 387) / 4)
    assert tuple(estimate_lines(lines)) == NUTRIMENTS


def test_a_nutriment_that_no_line_knows_is_absent():
    assert estimate([Ingredient("x", grams=50, nutriments={"fat_g": 10})], None) == {"fat_g": 5}
    assert (dict(estimate([], 2)), estimate([], 2).coverage) == ({}, 0)


def test_coverage_leaves_out_seasonings_but_not_unknowns():
    lines = ["1 cup rice", "2 cups water", "salt to taste", "parsley, to serve", "1 cup blorp", "butter"]
    assert estimate_lines(lines).coverage == 0.5


def test_frying_oil_counts_only_as_far_as_it_is_absorbed():
    plain = estimate_lines(["1 kg potatoes"])["fat_g"]
    assert estimate_lines(["1 kg potatoes", "1 l oil, for deep-frying"])["fat_g"] == pytest.approx(plain + 80)
    assert estimate_lines(["1 kg potatoes", "20 g oil, for frying"])["fat_g"] == pytest.approx(plain + 20)


def test_bones_are_weighed_but_not_eaten():
    wings = parse_ingredient("1 kg chicken wings")
    assert (wings.grams, wings.nutriments["energy_kcal"]) == (1000, pytest.approx(191 * 0.54))
