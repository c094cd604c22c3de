import math
import pickle

import numpy as np
import pytest

from recipe_embed.errors import RecipeError
from recipe_embed.filters import RecipeFilter, estimated_values
from recipe_embed.recipe import Recipe

UNDER_500 = {"energy_kcal": (None, 500)}


def recipes_of(*lines):
    return [Recipe(ingredients=[line, "1 cup water"]) for line in lines]


# A term, lines that are it, lines that only contain it, and lines free of it.
TERMS = [
    ("tomato", "2 tomatoes; passata", "ketchup", "tomatillos"),
    ("Tomatoes", "1 TOMATO", "", "potatoes"),
    ("egg", "2 eggs; 1 yolk", "mayonnaise; tagliatelle; egg noodles", "eggplant; egg plant; egg-free mayo"),
    ("nuts", "walnuts; peanuts", "marzipan; pesto", "nutmeg; butternut squash; coconut; doughnuts; nut-free pesto"),
    ("tree nuts", "cashews; mixed nuts", "marzipan", "peanuts; peanut butter"),
    ("almonds", "flaked almonds", "marzipan; mixed nuts", "walnuts; cashew nuts"),
    ("milk", "whole milk", "cheddar; butter", "coconut milk; peanut butter"),
    ("dairy", "milk; feta", "pesto", "oat milk; vegan cheese"),
    ("wheat", "whole wheat flour", "spaghetti; soy sauce", "buckwheat; rice"),
    ("seafood", "cod; mussels", "fish sauce", "sea salt; oyster mushrooms"),
    ("butter", "unsalted butter; ghee", "", "peanut butter; butter beans; buttermilk"),
    ("cheese", "Gruyère; cream cheese", "pesto", "cheesecloth; milk"),
    ("parmesan cheese", "grated Parmesan; Parmigiano-Reggiano", "", "cheddar cheese"),
    ("chicken", "chicken thighs; chicken in broth", "chicken stock; chicken or beef stock", "turkey; chickpeas"),
    ("chicken stock", "chicken broth", "", "beef stock; chicken"),
    ("pasta", "penne; gluten-free spaghetti", "", "spaghetti squash; pasta sauce"),
    ("mushrooms", "dried porcini; chestnut mushrooms", "", "chestnuts"),
    ("aubergine", "2 eggplants", "", "eggs"),
    ("zucchini", "courgettes", "", "cucumber"),
    ("shrimp", "king prawns", "shrimp paste", "crab"),
    ("scallions", "spring onions; green onion", "", "red onion"),
    ("ground beef", "beef mince; lean minced beef", "", "beef steak; ground cumin"),
    ("jalapeno", "2 jalapeños", "", "habanero"),
    ("crème fraîche", "creme fraiche", "", "cream"),
    ("olives", "black olives", "tapenade", "olive oil"),
    ("olive oil", "extra-virgin olive oil", "", "olives in oil"),
    ("peppers", "red bell pepper; 2 green peppers", "", "black pepper; red pepper flakes"),
    ("lemon juice", "juice of 1 lemon", "", "lemon zest and lime juice"),
    ("sugar", "caster sugar", "golden syrup", "sugar-free gum; sugar snap peas"),
    ("gluten-free flour", "gluten free plain flour", "", "flour"),
    ("豆腐", "200 g 豆腐", "", "rice"),
]


@pytest.mark.parametrize(("term", "are", "contain", "free"), TERMS)
def test_include_wants_the_food_and_exclude_also_what_holds_it(term, are, contain, free):
    are, contain, free = (lines.split("; ") if lines else [] for lines in (are, contain, free))
    lines = np.array(are + contain + free)
    recipes = RecipeFilter(recipes_of(*lines.tolist()))
    assert lines[recipes.mask(include=[term])].tolist() == are
    assert lines[recipes.mask(exclude=[term])].tolist() == free


def test_terms_combine():
    recipes = RecipeFilter(Recipe(ingredients=lines) for lines in (["ham"], ["eggs"], ["ham", "eggs"], ["rice"]))
    for both in (["ham", "egg"], "ham, egg", ["ham and eggs"], iter(["ham", "egg"]), np.array(["ham", "egg"])):
        assert recipes.mask(include=both).tolist() == [False, False, True, False]
    assert recipes.mask(include="ham or rice").tolist() == [True, False, True, True]
    assert recipes.mask(exclude="ham and eggs").tolist() == [False, False, False, True]
    assert recipes.mask(include="ham", exclude="egg").tolist() == [True, False, False, False]
    assert recipes.mask([], [], {}).all()


def test_structured_ingredients_are_read_by_name():
    recipes = RecipeFilter([Recipe(ingredients=[{"name": "walnuts", "grams": 30}]), *recipes_of("rice")])
    assert recipes.mask(exclude=["nuts"]).tolist() == [False, True]


def test_a_recipe_without_ingredients_is_not_shown_to_be_free_of_anything():
    recipes = RecipeFilter([Recipe(title="Walnut cake")])
    assert recipes.mask().tolist() == [True]
    assert recipes.mask(exclude=["nuts"]).tolist() == [False]


def test_limits_are_inclusive_and_an_unknown_value_does_not_pass():
    stated = [Recipe(title="a", nutriments={"energy_kcal": value}) for value in (0, 500, 501)]
    recipes = RecipeFilter([*stated, Recipe(title="unknown")])
    assert recipes.mask(limits=UNDER_500).tolist() == [True, True, False, False]
    assert recipes.mask(limits={"energy_kcal": [np.float32(500), math.inf]}).tolist() == [False, True, True, False]
    assert recipes.mask(limits={"energy_kcal": (None, None)}).all()
    assert estimated_values(stated[1], UNDER_500) == {}


def test_a_limit_uses_only_an_estimate_of_a_serving_that_covers_nearly_everything():
    known = {"name": "qqq", "grams": 50, "nutriments": {"energy_kcal": 100, "fat_g": 2}}
    heavy = {"name": "zzz", "grams": 500}
    covered = Recipe(ingredients=[known] * 2, servings=4, nutriments={"fat_g": 1})
    recipes = RecipeFilter(
        [
            covered,
            Recipe(ingredients=[known] * 2),
            Recipe(ingredients=[known, "some zzz"], servings=4),
            Recipe(ingredients=[known] * 19 + [heavy], servings=4),
            Recipe(ingredients=[known, {**heavy, "nutriments": {"fat_g": 0}}], servings=4),
            Recipe(ingredients=[known] * 2, servings=4, nutriments={"energy_kcal": 900}),
        ]
    )
    assert recipes.mask(limits=UNDER_500).tolist() == [True, False, False, False, False, False]
    assert estimated_values(covered, {**UNDER_500, "fat_g": (None, 5)}) == {"energy_kcal": 25}


def test_adding_and_removing_equal_building_afresh():
    lines = ["walnuts", "rice", "eggs", "rice", "marzipan", "rice"]
    recipes = [Recipe(ingredients=[line], nutriments={"energy_kcal": 100 * n}) for n, line in enumerate(lines, 1)]
    grown = RecipeFilter(recipes[:3])
    assert grown.mask(exclude="nuts", limits=UNDER_500).tolist() == [False, True, True]
    grown.remove([1])
    grown.add(recipes[3:])
    grown.remove(np.array([0]))
    grown = pickle.loads(pickle.dumps(grown))
    assert len(grown) == 4
    assert grown.mask(exclude="nuts", limits=UNDER_500).tolist() == [True, True, False, False]
    assert grown.mask(include="rice").tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (3, "list of ingredients"),
        (b"nuts", "list of ingredients"),
        ([None], "must hold strings"),
        ([" "], "names no ingredient"),
        (["12"], "names no ingredient"),
        (["nut-free"], "is a diet"),
        (["Vegan"], "is a diet"),
        (["no eggs"], "is a diet"),
        (["x" * 201], "at most"),
        (["rice"] * 1001, "at most"),
    ],
)
@pytest.mark.parametrize("option", ["include", "exclude"])
def test_bad_terms(option, terms, message):
    with pytest.raises(RecipeError, match=f"{option}.*{message}"):
        RecipeFilter().mask(**{option: terms})


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ("energy_kcal", "must map"),
        ({"calories": (None, 5)}, "unknown nutriment 'calories'.*energy_kcal"),
        ({"fat_g": 5}, r"must be \(low, high\)"),
        ({"fat_g": "12"}, r"must be \(low, high\)"),
        ({"fat_g": (None, math.nan)}, "needs numbers"),
        ({"fat_g": (None, "5")}, "needs numbers"),
        ({"fat_g": (True, None)}, "needs numbers"),
        ({"fat_g": (None, 10**400)}, "needs numbers"),
        ({"fat_g": (9, 5)}, "above its high end"),
    ],
)
def test_bad_limits(limits, message):
    with pytest.raises(RecipeError, match=message):
        RecipeFilter().mask(limits=limits)


def test_a_remembered_food_is_looked_up_again_after_adding(monkeypatch):
    monkeypatch.setattr("recipe_embed.filters._MANY_CLAUSES", 1)
    recipes = RecipeFilter(recipes_of("walnuts", "rice"))
    for _ in range(2):
        assert recipes.mask(exclude="nuts").tolist() == [False, True]
    recipes.add(recipes_of("pecans"))
    assert recipes.mask(exclude="nuts").tolist() == [False, True, False]
