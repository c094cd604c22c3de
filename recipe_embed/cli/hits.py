"""What `search` and `similar` share: the options that choose hits, and how hits are printed."""

import argparse
import math
from typing import TYPE_CHECKING, Any

from recipe_embed.cli import options
from recipe_embed.cli.results import add_json_option, print_json, print_table
from recipe_embed.cli.terminal import report
from recipe_embed.nutriments import NUTRIMENTS

if TYPE_CHECKING:
    from recipe_embed.index import Hit


def add_hit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", type=options.positive_integer, default=10, help="how many recipes (default: 10)")
    parser.add_argument("--include", action="append", metavar="FOOD", help="only with this food; can be repeated")
    parser.add_argument("--exclude", action="append", metavar="FOOD", help="only without this food; can be repeated")
    for option, word in (("--min", "least"), ("--max", "most")):
        summary = f"at {word} this much per serving, such as energy_kcal=500; can be repeated"
        parser.add_argument(option, action="append", default=[], type=_bound, metavar="NUTRIMENT=N", help=summary)
    add_json_option(parser)


def filters(arguments: argparse.Namespace) -> dict[str, Any]:
    """`include`, `exclude` and `limits`, checked before any time goes into reading the recipes."""
    from recipe_embed.filters import RecipeFilter

    lows, highs = dict(sorted(arguments.min)), dict(sorted(arguments.max, reverse=True))  # the strictest counts
    limits = {key: (lows.get(key), highs.get(key)) for key in NUTRIMENTS if key in lows | highs}
    chosen = {"include": arguments.include, "exclude": arguments.exclude, "limits": limits or None}
    RecipeFilter().mask(**chosen)
    return chosen


def print_hits(hits: "list[Hit]", arguments: argparse.Namespace) -> None:
    if arguments.json:
        print_json([{"score": round(s, 4), "estimated": estimated, "recipe": r.to_dict()} for r, s, estimated in hits])
    elif hits:
        limited = list(dict(arguments.min + arguments.max))
        rows = [([f"{hit.score:.3f}", *(_value(hit, key) for key in limited)], hit.recipe) for hit in hits]
        print_table(["score", *limited], rows)
    else:
        report("found no recipes")


def _value(hit: "Hit", nutriment: str) -> str:
    is_estimate = nutriment in hit.estimated
    value = (hit.estimated if is_estimate else hit.recipe.nutriments)[nutriment]
    return f"{round(value, 1):g}{' (estimate)' * is_estimate}"


def _bound(text: str) -> tuple[str, float]:
    nutriment, _, number = text.partition("=")
    if nutriment not in NUTRIMENTS:
        raise argparse.ArgumentTypeError(f"expected NUTRIMENT=N with one of {', '.join(NUTRIMENTS)}, got {text!r}")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise argparse.ArgumentTypeError(f"expected a number after {nutriment}=, got {number!r}")
    return nutriment, value
