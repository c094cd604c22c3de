"""Recipes from files, folders and archives."""

import os
from collections.abc import Callable, Iterator

from recipe_embed.errors import RecipeError
from recipe_embed.foods import FoodTable
from recipe_embed.readers.containers import path_records
from recipe_embed.recipe import Recipe, as_recipe

BadRecordHandler = Callable[[RecipeError], object]


def read_recipes(
    path: str | os.PathLike[str], *, foods: FoodTable | None = None, on_bad: BadRecordHandler | None = None
) -> Iterator[Recipe]:
    """Stream the recipes in a file, folder or archive, whatever their shape. "-" is standard input.

    A bad record raises RecipeError. Given `on_bad`, it is skipped instead and its error is passed to that function.
    """
    return (recipe for _, recipe in read_numbered(path, foods=foods, on_bad=on_bad))


def read_numbered(
    path: str | os.PathLike[str], *, foods: FoodTable | None = None, on_bad: BadRecordHandler | None = None
) -> Iterator[tuple[int, Recipe]]:
    """Like `read_recipes`, with each recipe's position in the input: from 1, and counting skipped records."""
    if not isinstance(path, str | os.PathLike):
        raise RecipeError(f"expected the path of a file or folder, got {type(path).__name__}")
    number = 0
    for number, (place, record) in enumerate(path_records(path), 1):
        try:
            if isinstance(record, RecipeError):
                raise record
            recipe = as_recipe(record, place, foods)
        except RecipeError as error:
            if on_bad is None:
                raise
            on_bad(error)
        else:
            yield number, recipe
    if not number:
        raise RecipeError(f"{'standard input' if path == '-' else path}: found no recipes")
