"""`recipe-embed index FILE -o OUT`."""

import argparse
from pathlib import Path

from recipe_embed.cli import collection, options
from recipe_embed.cli.terminal import report
from recipe_embed.errors import RecipeError


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the command."""
    summary = "save an index, for search, similar and duplicates to open"
    parser = subparsers.add_parser("index", help=summary, description=f"{summary.capitalize()}.")
    options.add_input_options(parser)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="OUT", help="such as recipes.index")
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Embed the recipes of FILE, which may be an older index, and save them."""
    from recipe_embed.index_file import is_index

    output: Path = arguments.output
    if not output.parent.is_dir():
        raise RecipeError(f"cannot write {output}: there is no folder {output.parent}")
    if output.exists() and output.stat().st_size and not is_index(output):
        raise RecipeError(f"cannot write {output}: it exists, and is not an index")
    index = collection.open_index(arguments)
    index.save(output)
    report(f"wrote an index of {len(index):,} recipe{'s' * (len(index) != 1)} to {output}")
