"""The cost of files: `recipe-embed encode` against the API, and the memory that reading 1 GB takes.

    python benchmarks/files.py rate RECIPES [--count 100000] [--model BUNDLE]
    python benchmarks/files.py memory

`rate` repeats the recipes in RECIPES, any file that read_recipes reads, until it has enough. Each measurement is a new
process, so that all start with empty caches. The command's time includes its start; the API's is `encode` alone, on
dicts that are already in memory. Needs the parquet extra, and Linux for the memory figures.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

from recipe_embed.nutriments import NUTRIMENTS
from recipe_embed.readers import read_recipes

API = """
import json, time
from recipe_embed.embedder import RecipeEmbedder
recipes, embedder = [json.loads(line) for line in open(sys.argv[1])], RecipeEmbedder(*sys.argv[2:])
start = time.perf_counter()
embedder.encode(recipes)
print(time.perf_counter() - start)
"""
COMMAND = "from recipe_embed.cli import main\nassert main(sys.argv[1:]) == 0"
READ = "from recipe_embed.readers import read_recipes\nprint(sum(1 for _ in read_recipes(sys.argv[1])))"
# Not ru_maxrss, which starts from the parent's size.
PEAK = "print(next(int(line.split()[1]) / 1000 for line in open('/proc/self/status') if 'VmHWM' in line))"


def run(program: str, *arguments: object) -> list[float]:
    """The numbers that a program prints, then its peak memory in MB, then its seconds."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", f"import sys\n{program}\n{PEAK}", *map(str, arguments)])
    return [*map(float, output.split()), time.perf_counter() - start]


def write(path: Path, recipes: Iterable[dict]) -> Path:
    if path.suffix == ".parquet":
        import pyarrow.json
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.json.read_json(path.with_suffix(".jsonl")), path)
        return path
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            columns = ["id", "title", "ingredients", "steps", "servings", *NUTRIMENTS]
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            for recipe in recipes:
                cells = {key: "\n".join(recipe.get(key, [])) for key in ("ingredients", "steps")}
                writer.writerow(recipe | cells | recipe.get("nutriments", {}))
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(recipe) + "\n" for recipe in recipes)
        else:
            file.writelines(("," if number else "[") + json.dumps(recipe) for number, recipe in enumerate(recipes))
            file.write("]")
    return path


def rate(folder: Path, source: str, count: int, model: str | None) -> None:
    recipes = [recipe.to_dict() for recipe in islice(read_recipes(source), count)]
    suffixes = ("jsonl", "csv", "parquet")
    paths = [write(folder / f"in.{suffix}", islice(cycle(recipes), count)) for suffix in suffixes]
    api_seconds = run(API, paths[0], *([model] if model else []))[0]
    print(f"API: {count / api_seconds:,.0f} recipes/s")
    for path, output in zip(paths, ("out.jsonl", "out.npy", "out.parquet"), strict=True):
        options = ["--model", model] if model else []
        peak, seconds = run(COMMAND, "encode", path, "-o", folder / output, "--quiet", *options)
        print(f"{path.name} to {output}: {count / seconds:,.0f}/s, {api_seconds / seconds:.0%} of it, {peak:.0f} MB")


def long_recipes() -> Iterator[dict]:
    for number in range(50_000):
        steps = [f"Stir pot {number} and simmer until it is done. " * 120] * 4
        yield {"id": number, "title": f"Soup {number}", "ingredients": ["1 onion", "2 cups water"], "steps": steps}


def memory(folder: Path) -> None:
    for name in ("large.json", "large.csv"):
        path = write(folder / name, long_recipes())
        count, peak, seconds = run(READ, path)
        print(f"{name}: {path.stat().st_size / 1e9:.2f} GB, {count:,.0f} recipes, {seconds:.0f} s, {peak:.0f} MB")
        path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("memory")
    rate_parser = commands.add_parser("rate")
    rate_parser.add_argument("recipes")
    rate_parser.add_argument("--count", type=int, default=100_000)
    rate_parser.add_argument("--model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.command == "rate":
            rate(Path(folder), arguments.recipes, arguments.count, arguments.model)
        else:
            memory(Path(folder))


if __name__ == "__main__":
    main()
