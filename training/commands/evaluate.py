"""Measure how well a bundle finds each of your recipes from its description, or from its title."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from recipe_embed import Recipe, RecipeEmbedder, RecipeError, read_recipes
from training.corpus import is_held_out
from training.ranking import MISSING_PARTS, draw_ranks, plot_ranks, summarise, table


def register(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help=__doc__, description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="recipe files or folders")
    parser.add_argument("--model", help="a bundle folder; by default, the one that ships")
    parser.add_argument(
        "--queries", choices=("description", "title"), default="description", help="a title is then hidden"
    )
    parser.add_argument("--size", type=int, help="recipes in a draw; by default 1,000, or all if there are fewer")
    parser.add_argument("--held-out", action="store_true", help="only the recipes that training keeps for validation")
    parser.add_argument("--missing-parts", action="store_true", help="also score the six cases of missing parts")
    parser.add_argument("--histogram", type=Path, metavar="PNG", help="draw the ranks")
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    hidden: tuple[str, ...] = ("title",) if args.queries == "title" else ()
    cases = {"as given": hidden}
    if args.missing_parts:
        cases |= {name: parts for name, parts in MISSING_PARTS.items() if set(hidden) < set(parts)}
    recipes = [
        recipe
        for file in args.files
        for recipe in read_recipes(file)
        if getattr(recipe, args.queries)
        and all(has_more_than(recipe, parts) for parts in cases.values())
        and (not args.held_out or is_held_out(recipe.title))
    ]
    if len(recipes) < 2:
        advice = " Try --queries title" if args.queries == "description" else ""
        raise RecipeError(f"fewer than two recipes have a {args.queries} and the parts to be found by.{advice}")
    embedder, size = RecipeEmbedder(args.model), args.size or min(1000, len(recipes))
    queries = embedder.encode_query([getattr(recipe, args.queries) for recipe in recipes], progress=True)
    ranks = {
        name: draw_ranks(queries, embedder.encode(without(recipes, parts), progress=True), size, args.seed)
        for name, parts in cases.items()
    }
    print(f"{args.queries} to recipe, in draws of {size:,} from {len(recipes):,} recipes\n")
    print(table({name: summarise(values) for name, values in ranks.items()}))
    if args.histogram:
        plot_ranks(ranks, args.histogram)


def without(recipes: Iterable[Recipe], parts: Sequence[str]) -> list[dict[str, Any]]:
    return [{key: value for key, value in recipe.to_dict().items() if key not in parts} for recipe in recipes]


def has_more_than(recipe: Recipe, parts: Sequence[str]) -> bool:
    return any(getattr(recipe, part) for part in ("title", "ingredients", "steps") if part not in parts)
