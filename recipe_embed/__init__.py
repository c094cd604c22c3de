"""Embeddings for recipes, queries and photos of dishes, in one space."""

from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError
from recipe_embed.ingredient import Ingredient
from recipe_embed.lines import parse_ingredient
from recipe_embed.readers import read_recipes
from recipe_embed.recipe import Recipe

__all__ = ["Ingredient", "Recipe", "RecipeEmbedder", "RecipeError", "parse_ingredient", "read_recipes"]
