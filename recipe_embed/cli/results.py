"""Recipes on standard output, as a table or as JSON."""

import argparse
import json
import sys
from collections.abc import Sequence

from recipe_embed.cli.terminal import printable
from recipe_embed.recipe import Recipe

_LONGEST_TITLE = 80


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with whole recipes, instead of a table")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1))  # in ASCII, which any terminal or pipe takes as text


def print_table(headings: list[str], rows: Sequence[tuple[list[str], Recipe]]) -> None:
    """Each row's cells, then its recipe's title and id."""
    has_ids = any(recipe.id is not None for _, recipe in rows)
    table = [[*headings, "title", "id" * has_ids]]
    for cells, recipe in rows:
        table.append([*cells, _showable(_name(recipe)), _showable("" if recipe.id is None else str(recipe.id))])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join([*map(str.ljust, row[:-1], widths), row[-1]]).rstrip())


def _name(recipe: Recipe) -> str:
    contents = ", ".join(line.name for line in recipe.ingredients) or " ".join(recipe.steps)
    name = recipe.title or f"(untitled) {contents}"
    return name if len(name) <= _LONGEST_TITLE else f"{name[: _LONGEST_TITLE - 3]}..."


def _showable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)
