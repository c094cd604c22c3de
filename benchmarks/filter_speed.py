"""CPU time to build a RecipeFilter over the first 100,000 recipes of some files, and to make masks with it.

python benchmarks/filter_speed.py RECIPES.jsonl.xz...
"""

import json
import lzma
import sys
import time
from collections.abc import Iterator
from itertools import islice
from statistics import median

from recipe_embed.filters import RecipeFilter
from recipe_embed.recipe import Recipe

RECIPES = 100_000
FILTERS = [
    (None, ["nuts"], None),
    (["olive oil", "chicken breast"], None, None),
    (["tomato", "garlic"], ["gluten", "dairy"], None),
    (None, None, {"energy_kcal": (None, 500)}),
    (None, None, {"sugars_g": (None, 5)}),
]


def read(paths: list[str]) -> Iterator[Recipe]:
    for path in paths:
        with lzma.open(path, "rt", encoding="utf-8") as lines:
            yield from map(Recipe.from_dict, map(json.loads, lines))


def main() -> None:
    recipes = list(islice(read(sys.argv[1:]), RECIPES))
    start = time.process_time()
    recipe_filter = RecipeFilter(recipes)
    print(f"build over {len(recipes):,} recipes: {time.process_time() - start:.1f} s")
    for include, exclude, limits in FILTERS:
        times = []
        for _ in range(10):
            start = time.process_time()
            recipe_filter.mask(include, exclude, limits)
            times.append(1000 * (time.process_time() - start))
        print(f"{include=} {exclude=} {limits=}: first {times[0]:.1f} ms, then {median(times[1:]):.2f} ms")


if __name__ == "__main__":
    main()
