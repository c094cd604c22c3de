"""Compare parsed names, amounts and units with labelled ingredient lines.

    python benchmarks/line_accuracy.py LINES

LINES is JSON Lines (plain, gzip or xz) with `line`, `name`, `quantity` and `unit`, as in the training data of
github.com/strangetom/ingredient-parser. Those labels list every measure of a line in one string, so the parser's one
amount is right if it is the first of them (the midpoint of a range), and its unit if it is the label's first unit.
"""

import argparse
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from nutriment_accuracy import read_records

from recipe_embed.amounts import SIZES
from recipe_embed.foods import name_words
from recipe_embed.ingredient import Ingredient
from recipe_embed.lines import parse_ingredient
from recipe_embed.numerals import NUMBER_WORDS
from recipe_embed.units import canonical_unit

MEASURES = ("name, same words", "name, one within the other", "amount", "unit")


def labelled_amount(quantity: str) -> float | None:
    first = re.match(r"(\d*\.?\d+)(?: ?(?:-|to|or) ?(\d*\.?\d+))?", quantity)
    if first is None:
        return NUMBER_WORDS.get(quantity.lower().partition(" ")[0])
    return (float(first[1]) + float(first[2] or first[1])) / 2


def labelled_units(unit: str) -> list[str | None]:
    """The units that count as right. Sizes are none, and of "ounce can" the parser may give the container."""
    words = [word for word in re.sub(r"fl(uid|\.)? o\w+", "floz", unit).split() if word.lower() not in SIZES]
    units = [canonical_unit(word) or word for word in words]
    return [units[0], units[-1]] if units and units[0] in ("oz", "lb", "g", "floz", "fl oz") else [*units, None][:1]


def score(label: dict[str, Any], parsed: Ingredient) -> tuple[bool, ...]:
    ours, theirs = set(name_words(parsed.name)), set(name_words(label.get("name", "")))
    amount = labelled_amount(label.get("quantity", ""))
    return (
        ours == theirs,
        ours == theirs or (bool(ours and theirs) and (ours <= theirs or theirs <= ours)),
        amount == parsed.amount or abs((amount or 0) - (parsed.amount or 0)) < 0.01 * (amount or 0),
        parsed.unit in labelled_units(label.get("unit", "")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lines", type=Path)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for label in read_records(parser.parse_args().lines):
        right = score(label, parse_ingredient(label["line"]) or Ingredient(""))
        for source in ("all", label.get("source", "unnamed")):
            counts[source].update(["lines", *(measure for measure, ok in zip(MEASURES, right, strict=True) if ok)])
    for source, count in counts.items():
        shares = "; ".join(f"{measure} {count[measure] / count['lines']:.1%}" for measure in MEASURES)
        print(f"{source:<14}{count['lines']:>7} lines: {shares}")


if __name__ == "__main__":
    main()
