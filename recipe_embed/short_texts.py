"""Checks on the queries and lone ingredients that the embedder is handed."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from recipe_embed.cleaning import replace_surrogates
from recipe_embed.errors import RecipeError
from recipe_embed.foods import FoodTable
from recipe_embed.frames import is_frame
from recipe_embed.ingredient import Ingredient
from recipe_embed.parts import MAX_TEXT, read_ingredients


def iter_queries(queries: Any) -> Iterator[str]:
    for place, query in places(queries, isinstance(queries, str), "query", "queries"):
        if not isinstance(query, str):
            raise RecipeError(f"{place}: expected text, got {reprlib.repr(query)}. Use encode for recipes")
        if len(query) > MAX_TEXT:
            raise RecipeError(f"{place}: {len(query):,} characters of text; the limit is 1 MB")
        if not query.strip():
            raise RecipeError(f"{place}: empty")
        yield replace_surrogates(query)


def is_one_ingredient(value: Any) -> bool:
    return isinstance(value, str | Mapping | Ingredient)


def iter_ingredients(ingredients: Any, foods: FoodTable | None) -> Iterator[Ingredient]:
    for place, item in places(ingredients, is_one_ingredient(ingredients), "ingredient", "ingredients"):
        try:
            _, found = read_ingredients([item], foods)
        except RecipeError as error:
            raise RecipeError(f"{place}{str(error).removeprefix('ingredients').removeprefix('[0]')}") from None
        if len(found) != 1:
            problem = "holds several ingredients" if found else "is empty or a heading, not an ingredient"
            raise RecipeError(f"{place}: {reprlib.repr(item)} {problem}")
        yield found[0]


def places(value: Any, is_one: bool, singular: str, plural: str) -> Iterator[tuple[str, Any]]:
    """Each item, and what an error calls it. What iterates over keys or bytes is one item, of the wrong type."""
    if is_one or isinstance(value, Mapping | bytes) or is_frame(value) or not isinstance(value, Iterable):
        return iter([(singular, value)])
    return ((f"{plural}[{position}]", item) for position, item in enumerate(value))
