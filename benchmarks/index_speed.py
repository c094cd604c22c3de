"""CPU time and memory of a RecipeIndex of 100,000 recipes.

OMP_NUM_THREADS=1 python benchmarks/index_speed.py INDEX [RECIPES...] [--model BUNDLE]

Given recipe files, it times building an index of their first 100,000 recipes, and saves it as INDEX. Without them, it
times the use of INDEX.
"""

import argparse
import resource
import time
from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from recipe_embed import RecipeEmbedder, RecipeIndex, read_recipes

RECIPES = 100_000
FILTERS: dict[str, Any] = {"include": ["tomato"], "exclude": ["nuts"], "limits": {"energy_kcal": (None, 500)}}


def once(name: str, action: Callable[[], Any]) -> Any:
    start = time.process_time()
    result = action()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{name}: {time.process_time() - start:.2f} s, peak of the process so far {peak:.2f} GB", flush=True)
    return result


def each(name: str, action: Callable[[Any], Any], inputs: list[Any]) -> None:
    times = []
    for item in inputs:
        start = time.process_time()
        action(item)
        times.append(1000 * (time.process_time() - start))
    print(f"{name}: median {np.median(times):.1f} ms, 95th percentile {np.percentile(times, 95):.1f} ms", flush=True)


def build(files: list[Path], embedder: RecipeEmbedder, path: Path) -> None:
    recipes = islice(chain.from_iterable(map(read_recipes, files)), RECIPES)
    index = once("read and embed", lambda: RecipeIndex(recipes, embedder=embedder))
    once("weigh the words and save", lambda: index.save(path))


def measure(path: Path, embedder: RecipeEmbedder) -> None:
    index = once("load", lambda: RecipeIndex.load(path, embedder=embedder))
    print(f"{len(index):,} recipes, in a file of {path.stat().st_size / 1e6:.0f} MB")
    sample = list(index)[:: max(len(index) // 200, 1)]
    queries = [f"easy {recipe.title} for a weeknight dinner" for recipe in sample]
    once("first search", lambda: index.search("soup"))
    once("first filtered search", lambda: index.search("soup", **FILTERS))
    each("search", index.search, queries)
    each("filtered search", partial(index.search, **FILTERS), [f"quick {query}" for query in queries])
    each("similar", index.similar, sample)
    groups = once("duplicates", index.duplicates)
    print(f"{len(groups):,} groups, of {sum(map(len, groups)):,} recipes")
    each("replace one, then search", lambda recipe: (index.add(recipe, replace=True), index.search("soup")), sample[:5])
    with TemporaryDirectory() as folder:
        once("save", lambda: index.save(Path(folder) / "copy"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    embedder = RecipeEmbedder(arguments.model, device="cpu", threads=1)
    if arguments.files:
        build(arguments.files, embedder, arguments.index)
    else:
        measure(arguments.index, embedder)


if __name__ == "__main__":
    main()
