"""Precision and recall of `duplicates()` on real recipes, among which altered copies of some are planted.

python benchmarks/duplicate_accuracy.py RECIPES.jsonl.xz... [--each 4000] [--seed 0] [--show 20]

Each file gives a run of consecutive recipes, which keeps its near-twins together. One in four gets a copy. The sources
hold duplicates of their own: a pair that has the very same ingredient lines there is set aside, and counts neither
way. Every other pair that was not planted counts as wrong, and --show prints some.
"""

import argparse
import json
import lzma
import re
import unicodedata
from collections import Counter
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from random import Random
from typing import Any

from recipe_embed import Recipe
from recipe_embed.duplicates import duplicate_groups

Record = dict[str, Any]
NUMBER = r"(\d+ \d+/[1-9]\d*|\d+/[1-9]\d*|\d+\.\d+|\d* ?[¼½¾⅓⅔⅛]|\d+)"
# As a cook's table has them, and not as the product's parser does.
METRIC = {"cup": (250, "ml"), "tablespoon": (15, "ml"), "tbsp": (15, "ml"), "teaspoon": (5, "ml"), "tsp": (5, "ml")}
METRIC |= {"pint": (500, "ml"), "quart": (1000, "ml"), "ounce": (30, "g"), "oz": (30, "g")}
METRIC |= {"pound": (450, "g"), "lb": (450, "g")}
GRAMS_IN_A_CUP = {"flour": 120, "sugar": 200, "butter": 225, "cheese": 100, "rice": 190, "oats": 90, "nuts": 120}


def value(text: str) -> float:
    if not text.isascii():
        return int(text[:-1].strip() or 0) + unicodedata.numeric(text[-1])
    return float(sum(map(Fraction, text.split())))


def retitled(record: Record, rng: Random) -> Record:
    last = record["title"].split()[-1]
    return {**record, "title": rng.choice([f"The best {record['title']}", f"Grandma's {last}", "Sunday favourite"])}


def rescaled(record: Record, rng: Random) -> Record:
    factor = rng.choice([0.5, 1.5, 2, 3])
    lines = [re.sub(NUMBER, lambda m: f"{value(m[1]) * factor:.4g}", line, count=1) for line in record["ingredients"]]
    return {**record, "ingredients": lines, "servings": record.get("servings", 4) * factor}


def metric(record: Record, rng: Random) -> Record:
    def converted(match: re.Match[str]) -> str:
        size, unit = METRIC[match[2].lower()]
        if match[2] == "cup" and (food := next((food for food in GRAMS_IN_A_CUP if food in match.string), None)):
            size, unit = GRAMS_IN_A_CUP[food], "g"
        return f"{float(f'{value(match[1]) * size:.2g}'):g} {unit}"

    measure = re.compile(rf"{NUMBER}[ -]?({'|'.join(METRIC)})s?\b\.?", re.IGNORECASE)
    oven = re.compile(r"(\d{3}) ?(?:°|degrees) ?F")
    steps = [oven.sub(lambda m: f"{(int(m[1]) - 32) // 18 * 10}°C", step) for step in record["steps"]]
    lines, steps = ([measure.sub(converted, text) for text in texts] for texts in (record["ingredients"], steps))
    return {**record, "ingredients": lines, "steps": steps}


def reordered(record: Record, rng: Random) -> Record:
    return {**record, "ingredients": rng.sample(record["ingredients"], len(record["ingredients"]))}


def without_steps(record: Record, rng: Random) -> Record:
    return {**record, "steps": []}


CHANGES = {
    "imported twice": [],
    "retitled": [retitled],
    "rescaled": [rescaled],
    "metric": [metric],
    "reordered": [reordered],
    "all four": [retitled, rescaled, metric, reordered],
    "steps lost": [without_steps],
}


def measure(path: Path, each: int, rng: Random, show: int) -> Counter[str]:
    with lzma.open(path, "rt", encoding="utf-8") as file:
        lines = file.readlines()
    start = rng.randrange(max(len(lines) - each, 1))
    records = map(json.loads, lines[start : start + each])
    records = [record for record in records if all(map(record.get, ("title", "ingredients", "steps")))]
    origins, kinds = list(range(len(records))), {}
    for origin in rng.sample(origins, len(records) // 4):
        kind, copy = rng.choice(list(CHANGES)), {**records[origin], "id": None}
        for change in CHANGES[kind]:
            copy = change(copy, rng)
        kinds[origin, len(records)] = kind
        records.append(copy)
        origins.append(origin)
    groups = duplicate_groups([Recipe.from_dict(record) for record in records])
    found = {pair for group in groups for pair in combinations(group, 2)}
    unplanted = sorted(found - kinds.keys())
    source_lines = [sorted(records[origin]["ingredients"]) for origin in origins]
    wrong = [(a, b) for a, b in unplanted if source_lines[a] != source_lines[b]]
    for pair in rng.sample(wrong, min(show, len(wrong))):
        a, b = (records[origins[row]] for row in pair)
        only = [set(one["ingredients"]) - set(other["ingredients"]) for one, other in ((a, b), (b, a))]
        print(f"  {a['title']} ~ {b['title']}: {only}")
    counts = Counter(kinds.values()) + Counter(f"found {kind}" for pair, kind in kinds.items() if pair in found)
    return counts + Counter(
        recipes=len(records), planted=len(kinds), right=len(found) - len(unplanted), wrong=len(wrong), found=len(found)
    )


def report(name: str, counts: Counter[str]) -> None:
    recall, precision = counts["right"] / counts["planted"], counts["right"] / (counts["right"] + counts["wrong"])
    aside = counts["found"] - counts["right"] - counts["wrong"]
    print(f"| {name} | {counts['recipes']:,} | {counts['planted']:,} | {recall:.1%} | {precision:.1%} | {aside:,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=0)
    arguments = parser.parse_args()
    total: Counter[str] = Counter()
    print("| Source | Recipes | Copies | Recall | Precision | Set aside |\n|---|---|---|---|---|---|")
    for path in arguments.files:
        counts = measure(path, arguments.each, Random(arguments.seed), arguments.show)
        report(path.name.partition(".")[0], counts)
        total += counts
    report("all", total)
    print("recall:", ", ".join(f"{kind} {total[f'found {kind}'] / total[kind]:.1%}" for kind in CHANGES))


if __name__ == "__main__":
    main()
