"""What the shipped weights promise."""

import re

import pytest

DOUBLE = re.compile(r"^\d+(?![\d/.])")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("something cold and fruity", "mango-sorbet"),
        ("shrimp curry", "prawn-green-curry"),
        ("a hearty winter stew", "beef-stew"),
        ("vegetarian Mexican dinner", "black-bean-tacos"),
        ("feta, cucumber, olives", "greek-salad"),
        ("breakfast", "banana-pancakes"),
    ],
)
def test_queries_find_their_recipe(embedder, recipes, query, found):
    assert recipes[(embedder.encode(recipes) @ embedder.encode_query(query)).argmax()]["id"] == found


@pytest.mark.parametrize("part", ["title", "ingredients", "steps"])
def test_one_part_finds_its_whole_recipe(embedder, recipes, part):
    scores = embedder.encode([{part: recipe[part]} for recipe in recipes]) @ embedder.encode(recipes).T
    assert scores.argmax(1).tolist() == list(range(len(recipes)))


def pasta(ingredients, servings=4, **more):
    steps = ["Boil the pasta.", "Melt the butter with the cream, and toss with the pasta and cheese."]
    return {"title": "Creamy pasta", "ingredients": ingredients, "steps": steps, "servings": servings, **more}


AMERICAN = ["1 lb spaghetti", "1 cup heavy cream", "4 tbsp butter", "4 oz parmesan", "2 cloves garlic"]


def test_scaling_and_metric_units_leave_a_recipe_in_place(embedder):
    doubled = [DOUBLE.sub(lambda number: str(2 * int(number[0])), line) for line in AMERICAN]
    metric = ["450 g spaghetti", "240 ml heavy cream", "55 g butter", "115 g parmesan", "2 cloves garlic"]
    original, *others = embedder.encode([pasta(AMERICAN), pasta(doubled, 8), pasta(metric)])
    assert min(original @ other for other in others) >= 0.99


def test_half_the_fat_moves_toward_low_fat(embedder):
    lighter = ["1 lb spaghetti", "1/2 cup heavy cream", "2 tbsp butter", "2 oz parmesan", "2 cloves garlic"]
    query = embedder.encode_query("low fat pasta")
    for rich, lean in (
        (pasta(AMERICAN), pasta(lighter)),
        (pasta(AMERICAN, nutriments={"fat_g": 40}), pasta(AMERICAN, nutriments={"fat_g": 20})),
    ):
        assert query @ embedder.encode(lean) > query @ embedder.encode(rich) + 0.01


@pytest.mark.parametrize(
    ("food", "substitute"),
    [
        ("butter", "margarine"),
        ("coriander leaves", "cilantro"),
        ("courgette", "zucchini"),
        ("spaghetti", "linguine"),  # this pair and the next are not among those that training pulls together
        ("chicken stock", "vegetable broth"),
    ],
)
def test_substitutes_are_closest(embedder, food, substitute):
    others = ["flour", "basil", "milk", "carrot", "rice", "olive oil", "chicken thighs", "sugar", "eggs"]
    assert (embedder.encode_ingredient([substitute, *others]) @ embedder.encode_ingredient(food)).argmax() == 0
