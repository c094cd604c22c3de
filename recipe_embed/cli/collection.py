"""FILE, for the commands that take either recipes or a saved index.

These import the index on use, so that the other commands start sooner.
"""

import argparse
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recipe_embed.cli import options
from recipe_embed.cli.terminal import report
from recipe_embed.readers import read_recipes
from recipe_embed.recipe import Recipe

if TYPE_CHECKING:
    from recipe_embed.index import RecipeIndex

FILE_HELP = "FILE holds recipes, or is an index saved by `recipe-embed index`, which opens much sooner."


def is_saved(arguments: argparse.Namespace) -> bool:
    from recipe_embed.index_file import is_index

    return arguments.file != "-" and is_index(arguments.file)


def open_index(arguments: argparse.Namespace) -> "RecipeIndex":
    from recipe_embed.index import RecipeIndex
    from recipe_embed.index_file import saved_model

    embedder, progress = options.load_embedder(arguments), sys.stderr.isatty()
    if not is_saved(arguments):
        return RecipeIndex(_read(arguments), embedder=embedder, progress=progress)
    if saved_model(arguments.file) != embedder.model_id:
        report(f"another model made {arguments.file}, so it is embedded again; `recipe-embed index` saves the result")
    with _uncollected():
        return RecipeIndex.load(arguments.file, embedder=embedder, progress=progress)


def open_recipes(arguments: argparse.Namespace) -> list[Recipe]:
    """The recipes alone, for work that needs no model."""
    from recipe_embed.index_file import read_saved_recipes

    with _uncollected():
        return read_saved_recipes(arguments.file) if is_saved(arguments) else list(_read(arguments))


def _read(arguments: argparse.Namespace) -> Iterator[Recipe]:
    return read_recipes(arguments.file, on_bad=options.bad_record_handler(arguments))


@contextmanager
def _uncollected() -> Iterator[None]:
    """Recipes live until the command ends, and searching them for garbage would take longer than loading them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
