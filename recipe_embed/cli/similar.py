"""`recipe-embed similar FILE RECIPE`."""

import argparse
import os
from itertools import islice
from typing import TYPE_CHECKING

from recipe_embed.cli import collection, hits, options
from recipe_embed.errors import RecipeError
from recipe_embed.readers import read_recipes
from recipe_embed.recipe import Recipe

if TYPE_CHECKING:
    from recipe_embed.index import RecipeIndex


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the command."""
    summary = "find the recipes most like one recipe"
    description = f"{summary.capitalize()}. {collection.FILE_HELP}"
    parser = subparsers.add_parser("similar", help=summary, description=description)
    options.add_input_options(parser)
    parser.add_argument("recipe", metavar="RECIPE", help="an id or a title in FILE, or else a file of one recipe")
    hits.add_hit_options(parser)
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Print the most similar recipes."""
    filters = hits.filters(arguments)
    index = collection.open_index(arguments)
    hits.print_hits(index.similar(_recipe_named(arguments.recipe, index), arguments.k, **filters), arguments)


def _recipe_named(name: str, index: "RecipeIndex") -> Recipe:
    from recipe_embed.keywords import title_key

    key = title_key(name)
    found = [recipe for recipe in index if recipe.id is not None and str(recipe.id) == name]
    found = found or [recipe for recipe in index if key and title_key(recipe.title) == key]
    if any(recipe != found[0] for recipe in found):
        some = ", ".join(f"{recipe.title!r} (id {recipe.id!r})" for recipe in found[:5])
        raise RecipeError(f"{name!r} names {len(found)} recipes: {some}. Give an id, or a file of the one you mean")
    if not found and (name == "-" or os.path.lexists(name)):
        found = list(islice(read_recipes(name), 2))
        if len(found) > 1:
            raise RecipeError(f"{name} holds several recipes, and similar takes one")
    if not found:
        raise RecipeError(
            f"{name!r} is not a recipe's id or title, nor a file. For any text, use `recipe-embed search`"
        )
    return found[0]
