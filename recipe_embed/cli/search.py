"""`recipe-embed search FILE QUERY`, or `--photo PHOTO`."""

import argparse
from pathlib import Path

from recipe_embed.cli import collection, hits, options
from recipe_embed.errors import RecipeError


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the command."""
    summary = "find recipes by text or by a photo"
    parser = subparsers.add_parser(
        "search", help=summary, description=f"{summary.capitalize()}. {collection.FILE_HELP}"
    )
    options.add_input_options(parser)
    # With nargs="*", argparse would refuse a QUERY that follows an option.
    query = parser.add_argument(
        "query", nargs="+", default=[], metavar="QUERY", help="optional with --photo or a filter"
    )
    query.required = False
    parser.add_argument("--photo", type=Path, help="a photo of a dish, instead of QUERY")
    hits.add_hit_options(parser)
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Print the best recipes."""
    text, filters = " ".join(arguments.query), hits.filters(arguments)
    if text and arguments.photo:
        raise RecipeError("give a QUERY or --photo, not both")
    if not (text.strip() or arguments.photo or any(filters.values())):
        raise RecipeError("give a QUERY, --photo or a filter")
    hits.print_hits(collection.open_index(arguments).search(arguments.photo or text, arguments.k, **filters), arguments)
