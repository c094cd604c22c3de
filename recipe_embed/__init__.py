"""Embeddings for recipes, queries and photos of dishes, in one space."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError
from recipe_embed.ingredient import Ingredient
from recipe_embed.lines import parse_ingredient
from recipe_embed.recipe import Recipe

if TYPE_CHECKING:
    from recipe_embed.index import Hit, RecipeIndex
    from recipe_embed.readers import read_recipes

__all__ = [
    "Hit",
    "Ingredient",
    "Recipe",
    "RecipeEmbedder",
    "RecipeError",
    "RecipeIndex",
    "parse_ingredient",
    "read_recipes",
]


def __getattr__(name: str) -> Any:
    """These are imported when they are first asked for, so that embedding alone starts sooner."""
    module = {"Hit": "index", "RecipeIndex": "index", "read_recipes": "readers"}.get(name)
    if module is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{module}"), name)
