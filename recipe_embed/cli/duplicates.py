"""`recipe-embed duplicates FILE`."""

import argparse

from recipe_embed.cli import collection, options
from recipe_embed.cli.results import add_json_option, print_json, print_table
from recipe_embed.cli.terminal import report


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the command."""
    summary = "list the groups of recipes that are copies of one"
    description = f"{summary.capitalize()}. {collection.FILE_HELP}"
    parser = subparsers.add_parser("duplicates", help=summary, description=description)
    options.add_input_options(parser)
    parser.add_argument("--threshold", type=float, help="up to 1; lower lets ingredients differ more (default: 0.9)")
    add_json_option(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Print the groups. No recipe is embedded."""
    from recipe_embed.duplicates import DEFAULT_THRESHOLD, duplicate_groups

    recipes = collection.open_recipes(arguments)
    groups = duplicate_groups(recipes, DEFAULT_THRESHOLD if arguments.threshold is None else arguments.threshold)
    if arguments.json:
        print_json([[recipes[row].to_dict() for row in group] for group in groups])
    elif groups:
        rows = [([str(number), str(row + 1)], recipes[row]) for number, group in enumerate(groups, 1) for row in group]
        print_table(["group", "position"], rows)
    else:
        report("found no duplicates")
