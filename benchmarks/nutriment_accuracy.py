"""Compare estimated nutriments per serving with published ones.

    python benchmarks/nutriment_accuracy.py RECIPES

RECIPES is JSON Lines (plain, gzip or xz) of recipes with ingredient lines, `servings` and `nutriments`, or one JSON
object with them under "corpus". Published values are used only for scoring. No estimate counts as an error of 100%.
"""

import argparse
import gzip
import json
import lzma
from pathlib import Path
from statistics import mean, median
from typing import Any

from recipe_embed.lines import parse_ingredient
from recipe_embed.nutriments import NUTRIMENTS, estimate


def read_records(path: Path) -> list[dict[str, Any]]:
    with {".xz": lzma.open, ".gz": gzip.open}.get(path.suffix, open)(path, "rt", encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    return records[0].get("corpus", records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", type=Path)
    recipes = [recipe for recipe in read_records(parser.parse_args().recipes) if recipe.get("nutriments")]
    errors: dict[str, list[float]] = {key: [] for key in NUTRIMENTS}
    coverage = []
    for recipe in recipes:
        estimated = estimate(filter(None, map(parse_ingredient, recipe["ingredients"])), recipe.get("servings"))
        coverage.append(estimated.coverage)
        for key, published in recipe["nutriments"].items():
            if published:  # an error relative to zero has no meaning
                known = key in estimated and recipe.get("servings")
                errors[key].append(abs(estimated[key] / published - 1) if known else 1.0)
    print(f"{len(recipes)} recipes, mean coverage {mean(coverage):.1%}")
    print(f"{'nutriment':<18}{'recipes':>8}{'median error':>14}{'within 25%':>12}")
    for key, values in errors.items():
        if values:
            print(f"{key:<18}{len(values):>8}{median(values):>14.1%}{mean(error <= 0.25 for error in values):>12.1%}")


if __name__ == "__main__":
    main()
