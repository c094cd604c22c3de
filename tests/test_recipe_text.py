import json

import pytest

from recipe_embed import Recipe
from recipe_embed.server.recipe_text import recipe_record

SOUP = {
    "title": "Lentil soup",
    "ingredients": ["250 g red lentils", "1 onion", "1 tsp salt"],
    "steps": ["Fry the onion.", "Simmer for 25 minutes."],
}
LINES = "250 g red lentils\n1 onion\n1 tsp salt"
STEPS = "Fry the onion.\nSimmer for 25 minutes."


def read(text):
    return Recipe.from_dict(recipe_record(text, "input[0]"))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SOUP, indent=2),
        f"Lentil soup\n{LINES}\n{STEPS}",
        f"\nLentil soup\n\n{LINES}\n\n{STEPS}\n".replace("\n", "\r\n"),
        f"Lentil soup\nA winter favourite.\nINGREDIENTS\n{LINES}\nMethod:\n{STEPS}",
        f"Lentil soup\nIngredients\n{LINES}\n{STEPS}",
        f"Lentil soup\nA winter favourite.\n{LINES}\nDirections\n{STEPS}",
        f"Lentil soup\nSteps\n{STEPS}\nIngredients\n{LINES}",
        f"Lentil soup\n{LINES}\n1. Fry the onion.\n2. Simmer for 25 minutes.",
        f"id: 7\ntitle: Lentil soup\ningredients: {LINES}\ninstructions: {STEPS}",
        "# Lentil soup\n## Ingredients\n- 250 g red lentils\n- 1 onion\n- 1 tsp salt\n**Steps:**\n" + STEPS,
        "Lentil soup Ingredients: 250 g red lentils,"
        " 1 onion, 1 tsp salt Steps: 1. Fry the onion. 2. Simmer for 25 minutes.",
    ],
)
def test_ways_to_write_one_recipe(text):
    recipe, expected = read(text), Recipe.from_dict(SOUP)
    assert (recipe.title, recipe.ingredients, recipe.steps) == (expected.title, expected.ingredients, expected.steps)


@pytest.mark.parametrize("line", ["Serves 4", "Servings: 4", "4 servings"])
def test_servings(line):
    assert read(f"Lentil soup\n{line}\n{LINES}\n{STEPS}") == Recipe.from_dict(SOUP | {"servings": 4})


@pytest.mark.parametrize("title", ["Lentil soup", "{Vegan} chili", "Pasta: the quick way", "Makes 2 friends happy pie"])
def test_one_short_line_is_a_title(title):
    assert read(title) == Recipe(title=title)


def test_a_paragraph_is_steps():
    text = "Fry the onion and simmer it with the lentils. " * 5
    assert read(text) == Recipe(steps=text)


def test_one_odd_line_does_not_move_the_cut():
    recipe = read("Soup\n1 onion\nSalt to taste.\n2 carrots\n1 leek\nFry the onion.\nAdd water\nBoil.\nServe.")
    assert (len(recipe.ingredients), len(recipe.steps)) == (4, 4)


def test_a_label_inside_the_steps_stays_a_step():
    recipe = read(f"Lentil soup\nIngredients\n{LINES}\nSteps\nDish: warm it first.\n{STEPS}")
    assert (recipe.title, len(recipe.steps)) == ("Lentil soup", 3)
