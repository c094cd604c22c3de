"""The Recipe type, and the way from whatever `encode` is handed to a stream of valid recipes."""

import copy
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any
from uuid import UUID

from recipe_embed.cleaning import one_line, replace_surrogates
from recipe_embed.errors import RecipeError
from recipe_embed.facts import read_nutriments, read_servings
from recipe_embed.foods import FoodTable
from recipe_embed.frames import frame_rows, is_frame, is_frame_row, row_fields
from recipe_embed.ingredient import FrozenNutriments, Ingredient
from recipe_embed.keys import list_keys
from recipe_embed.nutriments import Estimate, estimate
from recipe_embed.parts import Entry, check_text_size, read_ingredients, read_steps
from recipe_embed.shapes import describe, is_json_ld, plain_fields, read_labels, recipes_within


@dataclass(frozen=True, init=False)
class Recipe:
    """A valid recipe. Any part may be absent, but not all of title, ingredients and steps.

    `nutriments` are per serving. `description`, `cuisine` and `tags` are carried along and never embedded.
    """

    id: str | int | None
    title: str
    ingredients: tuple[Ingredient, ...]
    steps: tuple[str, ...]
    servings: float | None
    nutriments: Mapping[str, float]
    description: str
    cuisine: str
    tags: tuple[str, ...]

    def __init__(
        self,
        id: str | int | None = None,
        title: str | None = None,
        ingredients: str | Iterable[str | Mapping[str, Any] | Ingredient] | None = None,
        steps: str | Iterable[str] | None = None,
        servings: float | str | None = None,
        nutriments: Mapping[str, float] | None = None,
        description: str | None = None,
        cuisine: str | None = None,
        tags: Iterable[str] | None = None,
    ) -> None:
        parts = {"id": id, "title": title, "ingredients": ingredients, "steps": steps, "servings": servings}
        labels = {"description": description, "cuisine": cuisine, "tags": tags}
        vars(self).update(vars(as_recipe({**parts, "nutriments": nutriments, **labels}, "recipe")))

    @classmethod
    def from_dict(cls, record: Mapping[str, Any], foods: FoodTable | None = None) -> "Recipe":
        """Read a dict of the plain shape or of any other known shape. `foods` replaces the shipped food table."""
        return as_recipe(record, "recipe", foods)

    def to_dict(self) -> dict[str, Any]:
        """The plain shape, holding what was given and nothing from the food table. `from_dict` reads it back."""
        entries: tuple[Entry, ...] = vars(self)["_entries"]
        fields = {
            "id": self.id,
            "title": self.title,
            "ingredients": [entry if isinstance(entry, str) else copy.deepcopy(entry) for entry in entries],
            "steps": list(self.steps),
            "servings": self.servings,
            "nutriments": dict(self.nutriments),
            "description": self.description,
            "cuisine": self.cuisine,
            "tags": list(self.tags),
        }
        return {key: value for key, value in fields.items() if value or value == 0}

    def estimate_nutriments(self) -> Estimate:
        """Sum the ingredients' nutriments: per serving, or for the whole recipe where servings is unknown."""
        return estimate(self.ingredients, self.servings)


def as_recipe(record: Any, place: str, foods: FoodTable | None = None) -> Recipe:
    """Validate one record. An error starts with `place`, then gives the record's id and title, and the field."""
    if isinstance(record, Recipe):
        return record
    if is_frame_row(record):
        record = row_fields(record.to_dict())
    try:
        fields = _valid_fields(record, foods)
    except RecipeError as error:
        raise RecipeError(f"{place}{describe(record)}: {error}") from None
    recipe = object.__new__(Recipe)
    vars(recipe).update(fields)
    return recipe


def _valid_fields(record: Any, foods: FoodTable | None) -> dict[str, Any]:
    if isinstance(record, list) and any(map(is_json_ld, record)):
        record = {"@graph": record}  # a page whose JSON-LD is a list
    if type(record) is not dict and not isinstance(record, Mapping):
        raise RecipeError(_not_a_recipe(record))
    given = plain_fields(record)
    title, steps = _title(given.get("title")), read_steps(given.get("steps"))
    entries, ingredients = read_ingredients(given.get("ingredients"), foods)
    if not (title or ingredients or steps):
        seen = f" Its keys are {list_keys(record)}" if record else ""
        raise RecipeError(f"empty: a recipe needs a title, ingredients or steps.{seen}")
    lines = sum([len(ingredient.text or ingredient.name) for ingredient in ingredients])
    check_text_size(len(title) + lines + sum(map(len, steps)), "title, ingredients and steps")
    description = given.get("description")
    return {
        "id": _id(given.get("id")),
        "title": title,
        "ingredients": ingredients,
        "steps": steps,
        "servings": read_servings(given.get("servings")),
        "nutriments": FrozenNutriments(read_nutriments(given.get("nutriments"), strict=True)),
        "description": one_line(description) if isinstance(description, str) else "",
        "cuisine": ",".join(_labels(given.get("cuisine"))).partition(",")[0].strip(),
        "tags": _labels(given.get("tags")),
        "_entries": entries,
    }


def _not_a_recipe(value: Any) -> str:
    problem = f"expected a dict or a Recipe, got {type(value).__name__} {reprlib.repr(value)}"
    if isinstance(value, str | bytes | os.PathLike):
        return f"{problem}. Use encode_query for search text, and read_recipes for a file"
    return problem


def _title(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise RecipeError(f"title: expected text, got {reprlib.repr(value)}")
    check_text_size(len(value), "title")
    return one_line(value)


def _id(value: Any) -> str | int | None:
    if value is None:
        return None
    if isinstance(value, str | UUID):
        return replace_surrogates(str(value)).strip() or None
    # pandas turns a column of integers into floats as soon as one is missing.
    if (isinstance(value, Integral) and not isinstance(value, bool)) or (isinstance(value, float) and value % 1 == 0):
        number = int(value)
        return number if abs(number) < 2**63 else str(number)
    raise RecipeError(f"id: expected text or an integer, got {reprlib.repr(value)}")


def _labels(value: Any) -> tuple[str, ...]:
    return () if value is None else tuple(dict.fromkeys(filter(None, map(one_line, read_labels(value)))))


def is_one_recipe(value: Any) -> bool:
    """Whether `value` stands for one recipe rather than a collection of them."""
    if isinstance(value, Mapping):
        return _collected(value) is None
    return isinstance(value, Recipe) or is_frame_row(value)


def _collected(record: Mapping[Any, Any]) -> list[Any] | None:
    """The recipes of an envelope such as {"recipes": [...]}, or of a page that has several."""
    inner = recipes_within(record)
    if inner is not None and (len(inner) > 1 or any(inner is value for value in record.values())):
        return inner
    return None


def iter_recipes(value: Any, foods: FoodTable | None = None) -> Iterator[Recipe]:
    """Lazily validate one recipe, an iterable of them or a data frame: exactly one Recipe for each item."""
    if is_one_recipe(value):
        yield as_recipe(value, "recipe", foods)
        return
    if isinstance(value, Mapping):
        value = _collected(value)
    elif is_frame(value):
        value = frame_rows(value)
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise RecipeError(_not_a_recipe(value))
    for position, record in enumerate(value):
        yield as_recipe(record, f"recipes[{position}]", foods)
