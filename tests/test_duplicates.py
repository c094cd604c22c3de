from random import Random

import pytest

from recipe_embed import Recipe
from recipe_embed.duplicates import duplicate_groups

LINES = [
    "2 cups flour",
    "1 cup sugar",
    "8 oz butter",
    "2 eggs",
    "1 tsp vanilla extract",
    "1/2 tsp salt",
    "1 cup walnuts",
]
STEPS = [
    "Heat the oven to 350°F.",
    "Cream the butter and sugar, beat in the eggs, fold in the rest.",
    "Bake 12 minutes.",
]
COOKIES = {"title": "Walnut cookies", "ingredients": LINES, "steps": STEPS}
DOUBLE = [
    "4 cups flour",
    "2 cups sugar",
    "1 lb butter",
    "4 eggs",
    "2 tsp vanilla extract",
    "1 tsp salt",
    "2 cups walnuts",
]
METRIC = ["250 g flour", "200 g sugar", "225 g butter", "2 eggs", "5 ml vanilla extract", "3 g salt", "120 g walnuts"]
OTHER_STEPS = ["Melt everything in a pan.", "Pour into a tin, and steam for an hour."]


def groups(*records, threshold=0.9):
    return duplicate_groups([Recipe.from_dict(record) for record in records], threshold)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"title": "Sunday favourite"},
        {"title": None},
        {"ingredients": DOUBLE},
        {"ingredients": [*DOUBLE[:3], "2 eggs", *DOUBLE[4:]]},
        {"ingredients": METRIC, "steps": ["Heat the oven to 180°C.", *STEPS[1:]]},
        {"ingredients": LINES[::-1]},
        {"ingredients": [*LINES, "1 tbsp milk"]},
        {"title": "Biscuits", "ingredients": METRIC[::-1]},
        {"title": "Biscuits", "steps": []},
        {"steps": ["Mix it all up and cook until golden."]},
    ],
)
def test_a_copy_is_found(recipes, change):
    assert groups(COOKIES, *recipes, {**COOKIES, **change}) == [[0, len(recipes) + 1]]


@pytest.mark.parametrize(
    "change",
    [
        {"ingredients": [*LINES[:-1], "1 cup pecans"]},
        {"title": "Spiced walnut cookies", "ingredients": [*LINES, "1 tsp cinnamon"]},
        {"title": "Double walnut cookies", "ingredients": [*LINES[:-1], "2 cups walnuts"]},
        {"ingredients": ["3 cups flour", "1/2 cup sugar", *LINES[2:]], "steps": []},
        {"title": "Steamed pudding", "steps": OTHER_STEPS},
        {"ingredients": []},
    ],
)
def test_another_recipe_for_the_dish_stays_apart(change):
    assert groups(COOKIES, {**COOKIES, **change}) == []


def test_twice_the_meat_is_another_recipe():
    twins = [{**COOKIES, "ingredients": [*LINES, f"Chicken (250g){times}"]} for times in ("", " x2")]
    doubled = {**COOKIES, "title": "For a crowd", "ingredients": [*DOUBLE, "Chicken (500g)"]}
    assert groups(*twins, doubled) == [[0, 2]]


def test_a_short_list_needs_the_same_steps_or_title():
    boiled = {"title": "Boiled eggs", "ingredients": ["2 eggs", "salt"]}
    assert groups(boiled, {**boiled, "title": "Fried eggs"}, boiled) == [[0, 2]]
    assert groups({**boiled, "steps": STEPS}, {**boiled, "steps": OTHER_STEPS}) == []


def test_recipes_without_ingredients_go_by_what_they_have():
    titles = [{"title": title} for title in ("Tea", "Toast", "TEA", "🍕", "🍔")]
    assert groups(*titles, {"steps": STEPS}, {"steps": OTHER_STEPS}, {"steps": STEPS}) == [[0, 2], [5, 7]]


def test_a_lower_threshold_takes_in_variants():
    assert groups(COOKIES, {**COOKIES, "ingredients": [*LINES[:-1], "1 cup pecans"]}, threshold=0.4) == [[0, 1]]


def test_copies_are_found_among_many_recipes_of_the_same_foods():
    rng = Random(0)

    def cake(number):
        lines = [f"{rng.randint(50, 900)} g {food}" for food in ("flour", "sugar", "butter", "eggs", "milk")]
        return {
            "title": f"Cake {number}",
            "ingredients": lines,
            "steps": " ".join(map("".join, [rng.sample("bcdfghjk", 4) for _ in range(9)])),
        }

    cakes = [cake(number) for number in range(300)]
    copies = [{**cake, "title": "Best ever"} for cake in cakes[:20]]
    assert groups(*cakes, *copies) == [[number, 300 + number] for number in range(20)]


def test_many_copies_make_one_group():
    assert groups(*[COOKIES] * 200) == [list(range(200))]
