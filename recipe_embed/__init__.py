"""Embeddings for recipes, queries and photos of dishes, in one space."""

from typing import TYPE_CHECKING, Any

from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError
from recipe_embed.ingredient import Ingredient
from recipe_embed.lines import parse_ingredient
from recipe_embed.readers import read_recipes
from recipe_embed.recipe import Recipe

if TYPE_CHECKING:
    from recipe_embed.index import Hit, RecipeIndex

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
    """The index is imported when it is first asked for, so that embedding alone starts sooner."""
    if name not in ("Hit", "RecipeIndex"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from recipe_embed import index

    return getattr(index, name)
