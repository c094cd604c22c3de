"""Build the food table that ships in the bundle, from USDA's figures and the cooks' names in food_names.txt.

    python export/food_table.py usda_sr28.jsonl.xz usda_fndds.jsonl.xz

Each input is JSON Lines, plain or xz: one food a line, with `id`, `name`, `per_100g` and `portions`.
"""

import argparse
import json
import lzma
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from recipe_embed.foods import DEFAULT_TABLE, FORMAT_VERSION, STATES, WHOLE_NAME, name_words
from recipe_embed.nutriments import NUTRIMENTS
from recipe_embed.units import MILLILITRES, canonical_unit

NAMES = Path(__file__).with_name("food_names.txt")
NO_MATCH = -1
SIZES = ("small", "medium", "large")
PORTIONS = ("slice", "stalk", "head", "bunch", "leaf", "sprig", "ear", "fillet", "link", "sheet", "envelope")
PLAIN_DESCRIPTION = re.compile(
    r"([A-Z][a-z]+(?: [a-z]+)?)(?:, \(.*\))?, raw|"
    r"(?:Fish|Mollusks|Game meat), ([a-z]{4,}),(?: [\w ]+,)? raw|Cheese, ([a-z]+)"
)
USUAL_CUP_GRAMS = 200.0  # for the few foods that USDA measures only by weight

Usda = dict[str, Any]


class Entry(NamedTuple):
    """A line of food_names.txt."""

    id: str
    portions: dict[str, float]
    eaten: float
    names: list[str]


def read_usda(paths: list[Path]) -> dict[str, Usda]:
    foods: dict[str, Usda] = {}
    for path in paths:
        with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as lines:
            foods |= {food["id"]: food for food in map(json.loads, lines)}
    return foods


def table_name(name: str) -> str:
    return WHOLE_NAME * name.startswith(WHOLE_NAME) + " ".join(name_words(name))


def plain_entries(usda: dict[str, Usda], taken: set[str]) -> Iterator[Entry]:
    """The rarer raw foods and cheeses whose USDA description is what a cook would say: "Jackfruit, raw"."""
    for food in usda.values():
        plain = PLAIN_DESCRIPTION.fullmatch(food["name"])
        name = table_name(plain[1] or plain[2] or f"{plain[3]} cheese") if plain and "group" in food else None
        if name and name not in taken and name.split()[0] not in taken:
            taken.add(name)
            yield Entry(food["id"], {}, 1.0, [WHOLE_NAME * (len(name) < 8) + name])  # a gummy bear is no bear


def read_entries(path: Path) -> Iterator[Entry]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            head, _, names = line.partition(": ")
            food_id, *settings = head.split()
            portions = {key or "each": float(value) for key, _, value in (part.rpartition("=") for part in settings)}
            eaten = portions.pop("eaten", 1.0)
            yield Entry(food_id, portions, eaten, [table_name(name.strip()) for name in names.split(",")])


def household_measures(food: Usda) -> Iterator[tuple[str, float]]:
    """Each of a food's measures, as its first word and the grams in one."""
    for portion in food.get("portions", []):
        amount, _, unit = portion.get("description", "").partition(" ")
        if "unit" in portion:  # SR28 has the amount apart
            amount, unit = portion["amount"], portion["unit"]
        elif amount != "1":
            continue
        if float(amount) and (word := re.match(r"fl oz|[a-z]+", unit.lower())) and "whipped" not in unit:
            yield word[0], portion["grams"] / float(amount)


def usda_portions(food: Usda) -> dict[str, float]:
    portions: dict[str, float] = {}
    cups: dict[str, float] = {}
    for word, grams in household_measures(food):
        unit = canonical_unit(word)
        if unit in ("cup", "tbsp", "tsp", "fl oz"):
            cups.setdefault(unit, grams * MILLILITRES["cup"] / MILLILITRES[unit])
        elif word in SIZES or word in PORTIONS:
            portions.setdefault(word, grams)
        elif word in ("fruit", "pepper", "piece", "item", "each"):
            portions.setdefault("each", grams)
    if "medium" in portions:
        portions["each"] = portions["medium"]
    portions["cup"] = next((cups[unit] for unit in ("cup", "tbsp", "tsp", "fl oz") if unit in cups), USUAL_CUP_GRAMS)
    return portions


def table_row(food: Usda, entry: Entry) -> list[Any]:
    portions = usda_portions(food)
    if "each" in entry.portions and entry.portions["each"] != portions.get("medium"):
        portions = {key: grams for key, grams in portions.items() if key not in SIZES}  # they are of another item
    portions = {key: round(grams, 3) for key, grams in (portions | entry.portions).items()}
    values = [round(food["per_100g"][key] * entry.eaten, 2) if key in food["per_100g"] else None for key in NUTRIMENTS]
    description = food["name"] if entry.eaten == 1 else f"{food['name']} ({entry.eaten:.0%} edible)"
    return [description, values, portions, {}]


def link_states(rows: list[list[Any]], names: dict[str, int]) -> None:
    """Where both "basil" and "dried basil" are listed, record the second as the dried state of the first's food."""
    for name, row in names.items():
        state, _, plain = name.partition(" ")
        if state in STATES and row != NO_MATCH and names.get(plain, row) not in (row, NO_MATCH):
            rows[names[plain]][3].setdefault(STATES[state], row)


def build_table(usda: dict[str, Usda], entries: list[Entry]) -> dict[str, Any]:
    rows: list[list[Any]] = []
    names: dict[str, int] = {}
    if missing := [entry.id for entry in entries if entry.id != "none" and entry.id not in usda]:
        raise SystemExit(f"not in the USDA files: {', '.join(missing)}")
    taken = {name.removeprefix(WHOLE_NAME) for entry in entries for name in entry.names}
    for entry in [*entries, *plain_entries(usda, taken)]:
        if repeated := [name for name in entry.names if name in names]:
            raise SystemExit(f"listed for two foods: {', '.join(repeated)}")
        names |= dict.fromkeys(entry.names, NO_MATCH if entry.id == "none" else len(rows))
        if entry.id != "none":
            rows.append(table_row(usda[entry.id], entry))
    link_states(rows, names)
    return {"format": FORMAT_VERSION, "nutriments": NUTRIMENTS, "foods": rows, "names": names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("usda", nargs="+", type=Path, help="the USDA files")
    parser.add_argument("--names", type=Path, default=NAMES, help="the list of cooks' names")
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_TABLE)
    arguments = parser.parse_args()
    table = build_table(read_usda(arguments.usda), list(read_entries(arguments.names)))
    arguments.output.write_text(json.dumps(table, separators=(",", ":")) + "\n", encoding="utf-8")
    print(f"{arguments.output}: {len(table['foods'])} foods, {len(table['names'])} names")


if __name__ == "__main__":
    main()
