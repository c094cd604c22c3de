"""Recipes to time, as plain dicts, with no two alike: a repeated recipe would be served from the caches."""

import json
import random
import subprocess
import sys
from collections.abc import Iterator
from itertools import accumulate, count, islice
from pathlib import Path
from typing import Any

Plain = dict[str, Any]
# Opens the graphs, and shares next to nothing with the recipes that are timed.
WARM_UP: Plain = {"title": "Toast", "ingredients": ["1 slice bread"], "steps": ["Toast it."]}

_FOODS = Path(__file__).resolve().parent.parent / "recipe_embed" / "bundle" / "foods.json"
_AMOUNTS = ("1", "2", "3", "4", "6", "1/2", "1/4", "3/4", "1 1/2", "½", "2-3")
_UNITS = ("cup", "cups", "tbsp", "tablespoons", "tsp", "teaspoon", "oz", "lb", "large", "(14 oz) can")
_KINDS = ("fresh", "dried", "frozen", "organic", "good", "smoked", "cold", "mixed", "young", "local")
_NOTES = ("finely chopped", "sliced", "at room temperature", "plus more to serve", "divided", "rinsed and drained")
_STYLES = ("Quick", "Roasted", "Spiced", "Creamy", "Weeknight", "Grilled", "Slow-cooked", "Crisp", "Festive", "Rustic")
_DISHES = ("soup", "salad", "pie", "stew", "tart", "curry", "bake", "cake", "risotto", "skewers", "pasta", "fritters")
_STEPS = (
    "Heat the oven to {heat} degrees and line a tray with baking paper.",
    "Warm the {a} in a wide pan over a medium flame, then add the {b} and stir for {minutes} minutes, until golden.",
    "Whisk the {a} with the {b} in a large bowl until no lumps remain, and set aside for {minutes} minutes.",
    "Fold in the {a}.",
    "Bring to the boil, lower the heat, cover and simmer for about {minutes} minutes. If it sticks, add some {a}.",
    "Spread the {a} in one layer, scatter the {b} over it and bake at {heat} degrees, turning once halfway through.",
    "Meanwhile, blend the {a} and {b} to a coarse paste; taste it, and season as you like.",
    "Leave to cool for {minutes} minutes, then divide between plates and finish with the rest of the {a}.",
)


def recipes_from(file: str | Path | None, most: int) -> Iterator[Plain]:
    """The first `most` distinct recipes of a file, shuffled, or as many generated ones if there is no file."""
    if file is None:
        return islice(generated(), most)
    # Another process reads it, since reading here would fill the ingredient parser's cache.
    reader = subprocess.run([sys.executable, __file__, str(file), str(most)], stdout=subprocess.PIPE)
    if reader.returncode:
        raise SystemExit(f"could not read {file}")
    lines = reader.stdout.splitlines()
    random.Random(0).shuffle(lines)
    return map(json.loads, lines)


def generated() -> Iterator[Plain]:
    """Endless recipes of everyday length. As in real ones, a few foods are in most and most are in few."""
    chance = random.Random(0)
    foods = list(json.loads(_FOODS.read_bytes())["names"])
    chance.shuffle(foods)
    popularity = list(accumulate(1 / rank for rank in range(3, len(foods) + 3)))
    for number in count():
        names = list(dict.fromkeys(chance.choices(foods, cum_weights=popularity, k=chance.randint(5, 16))))
        style, dish = chance.choice(_STYLES), chance.choice(_DISHES)
        yield {
            "id": f"r{number}",
            "title": f"{style} {chance.choice(foods)} {dish} with {names[0]}",
            "servings": chance.randint(1, 8),
            "ingredients": [_line(name, chance) for name in names],
            "steps": [_step(names, chance) for _ in range(chance.randint(2, 14))],
        }


def lines_of(recipe: Plain) -> list[str]:
    return [entry if isinstance(entry, str) else entry.get("name", "") for entry in recipe.get("ingredients", [])]


def as_text(recipe: Plain) -> str:
    """A recipe as a general text encoder reads it."""
    nutriments = [f"{name.replace('_', ' ')} {value:g}" for name, value in recipe.get("nutriments", {}).items()]
    parts = recipe.get("title"), ", ".join(nutriments), ", ".join(lines_of(recipe)), " ".join(recipe.get("steps", []))
    return "\n".join(part for part in parts if part)


def _line(name: str, chance: random.Random) -> str:
    is_metric = chance.random() < 0.3
    amount = f"{5 * chance.randint(1, 150)} g" if is_metric else f"{chance.choice(_AMOUNTS)} {chance.choice(_UNITS)}"
    kind = f"{chance.choice(_KINDS)} " if chance.random() < 0.2 else ""
    note = f", {chance.choice(_NOTES)}" if chance.random() < 0.3 else ""
    return f"{amount} {kind}{name}{note}"


def _step(names: list[str], chance: random.Random) -> str:
    a, b = chance.choices(names, k=2)
    return chance.choice(_STEPS).format(a=a, b=b, minutes=chance.randint(2, 60), heat=chance.randrange(150, 450, 5))


def _print_distinct(file: str, most: int) -> None:
    from recipe_embed import RecipeError, read_recipes

    seen: set[str] = set()
    try:
        for recipe in read_recipes(file, on_bad=lambda _: None):
            plain = recipe.to_dict()
            if (text := as_text(plain)) not in seen:
                print(json.dumps(plain | {"id": f"r{len(seen)}"}))  # a file's own ids may be missing, or repeat
                seen.add(text)
            if len(seen) == most:
                break
    except (RecipeError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _print_distinct(sys.argv[1], int(sys.argv[2]))
