"""Time parsing, matching and weighing ingredient lines, in CPU time and from cold caches.

    python benchmarks/line_speed.py RECIPES [--recipes 2400]

RECIPES is JSON Lines (plain, gzip or xz) of recipes with ingredient lines. A seeded sample is parsed once.
"""

import argparse
import gc
import random
import time
from pathlib import Path

from nutriment_accuracy import read_records

from recipe_embed.foods import default_foods
from recipe_embed.lines import parse_ingredient


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--recipes", type=int, default=2400)
    arguments = parser.parse_args()
    recipes = read_records(arguments.path)
    sample = random.Random(0).sample(recipes, min(arguments.recipes, len(recipes)))
    lines = [line for recipe in sample for line in recipe.get("ingredients", [])]
    gc.freeze()  # so that the collector does not walk the corpus on the parser's time
    start = time.process_time()
    default_foods()
    loaded = time.process_time()
    for line in lines:
        parse_ingredient(line)
    per_line = (time.process_time() - loaded) / len(lines)
    print(f"table: {(loaded - start) * 1e3:.1f} ms")
    print(f"{len(lines)} lines, {len(set(lines))} distinct: {per_line * 1e6:.1f} µs a line")


if __name__ == "__main__":
    main()
