"""Recall and precision of `exclude` against allergen labels.

    python benchmarks/allergens.py gousto.jsonl.xz [--half tuning] [--misses milk]

The file is JSON Lines, xz-compressed or not, with `id`, `ingredients` and `allergens`. A hash of the id splits it in
two. The tables were tuned on one half, and the other is the default.
"""

import argparse
import json
import lzma
import re
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from recipe_embed.filters import Mask, RecipeFilter
from recipe_embed.recipe import Recipe

# The term to exclude, and the labels that mean it. The labels' "nut" is tree nuts.
ALLERGENS = {
    "tree nuts": {"nut", "almonds", "cashew-nuts", "hazelnuts"},
    "peanuts": {"peanut", "peanuts"},
    "milk": {"milk", "butter"},
    "egg": {"egg", "eggs"},
    "gluten": {"gluten", "wheat", "wheat-gluten", "rye-gluten"},
    "fish": {"fish"},
    "shellfish": {"crustacean", "mollusc"},
    "soy": {"soya", "soybeans"},
    "sesame": {"sesame"},
}
# Meal kits leave these to the cook's cupboard, so the lines list them and the labels do not count them.
CUPBOARD = {"butter", "flour", "milk"}


def read_half(path: Path, half: str) -> list[dict]:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
        records = [record for record in map(json.loads, lines) if record.get("allergens") and record.get("ingredients")]
    return [record for record in records if zlib.crc32(str(record["id"]).encode()) % 2 == (half == "test")]


def flagged(ingredient_lists: list[list[str]]) -> dict[str, Mask]:
    recipes = RecipeFilter(Recipe(title="-", ingredients=lines) for lines in ingredient_lists)
    return {term: ~recipes.mask(exclude=[term]) for term in ALLERGENS}


def labelled(records: list[dict], term: str) -> Mask:
    return np.array([not ALLERGENS[term].isdisjoint(record["allergens"]) for record in records])


def print_scores(records: list[dict]) -> None:
    everything = flagged([record["ingredients"] for record in records])
    supplied = flagged([[line for line in r["ingredients"] if line.lower() not in CUPBOARD] for r in records])
    print(f"{len(records)} recipes\n")
    print(
        "| Excluded | Labelled | Found | Recall | Precision | Precision without cupboard lines |\n" + "|---" * 6 + "|"
    )
    for term in ALLERGENS:
        truth = labelled(records, term)
        found = everything[term] & truth
        shares = (everything[term][truth].mean(), truth[everything[term]].mean(), truth[supplied[term]].mean())
        print(f"| {term} | {truth.sum()} | {found.sum()} |", " | ".join(f"{share:.1%}" for share in shares), "|")


def print_misses(records: list[dict], term: str) -> None:
    """Every ingredient of the labelled recipes that pass, so that one can read whether any shows the allergen."""
    missed = labelled(records, term) & ~flagged([record["ingredients"] for record in records])[term]
    names: Counter[str] = Counter()
    for row in np.flatnonzero(missed):
        lines = (re.sub(r"\(.*?\)|\S*\d\S*", "", line.lower()) for line in records[row]["ingredients"])
        names.update({" ".join(line.split()) for line in lines})
    for name, count in names.most_common():
        print(count, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", type=Path)
    parser.add_argument("--half", choices=["test", "tuning"], default="test")
    parser.add_argument("--misses", choices=ALLERGENS, help="list the ingredients of the recipes missed for one term")
    arguments = parser.parse_args()
    records = read_half(arguments.recipes, arguments.half)
    if arguments.misses:
        print_misses(records, arguments.misses)
    else:
        print_scores(records)


if __name__ == "__main__":
    main()
