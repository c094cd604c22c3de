"""How many real web pages are read with the right title, ingredients and steps.

    python benchmarks/web_pages.py PAGES.jsonl.gz

Each line holds a page's `jsonld`, and the `title`, `ingredients` and `has_steps` that recipe-scrapers' tests expect.
recipe-scrapers takes many of those from the page's HTML, which says things that the JSON-LD does not. So each page is
judged twice: against those expectations, and against what recipe-scrapers' own schema.org parser finds in the same
JSON-LD, steps included (pip install recipe-scrapers).
"""

import argparse
import gzip
import html
import json
import re
import tempfile
import unicodedata
from pathlib import Path

from recipe_scrapers._schemaorg import SchemaOrg

from recipe_embed.errors import RecipeError
from recipe_embed.readers import read_recipes
from recipe_embed.recipe import Recipe


def words(text: str) -> list[str]:
    """Text is compared by its words and numbers, without case, spacing or punctuation; ½ equals 1/2."""
    text = html.unescape(html.unescape(text))  # the reference leaves some entities in
    return re.findall(r"[^\W\d]+|\d+", unicodedata.normalize("NFKC", re.sub("(?=[¼-¾⅐-⅞])", " ", text)).lower())


def same_lines(recipe: Recipe, expected: list[str]) -> bool:
    """Whether the lines are the expected ones, in order. Only a heading ("For the sauce:") may be left out."""
    lines = [words(entry) for entry in recipe.to_dict().get("ingredients", []) if isinstance(entry, str)]
    wanted = [line for line in expected if words(line) in lines or (words(line) and not line.endswith(":"))]
    return lines == [words(line) for line in wanted]


def same_steps(recipe: Recipe, expected: str, jsonld: object) -> bool:
    """Whether the steps have the expected words. The reference adds step and section names, which are no steps."""
    names = [words(json.loads(name)) for name in re.findall(r'"[nN]ame": ("(?:[^"\\]|\\.)*")', json.dumps(jsonld))]
    ours = _letters(" ".join(recipe.steps))
    at = 0
    for line in expected.split("\n"):
        wanted = _letters(line)
        if words(line) in names and wanted not in (_letters(step) for step in recipe.steps):
            continue
        if ours[at : at + len(wanted)] == wanted:
            at += len(wanted)
        elif words(line) not in names:
            return False
    return at == len(ours)


def _letters(text: str) -> list[str]:
    """The words without numbers, since the reference keeps "Step 1" and the like."""
    return [word for word in words(text) if not word.isdigit() and word != "step"]


def faults(page: dict, path: Path) -> tuple[list[str], list[str]]:
    """The parts that differ from the expectations, and those that differ from the reference parser."""
    path.write_text(json.dumps(page["jsonld"]))
    try:
        (recipe,) = read_recipes(path)
    except (RecipeError, ValueError) as error:
        return [str(error)], [str(error)]
    script = json.dumps(page["jsonld"]).replace("<", "\\u003c")
    reference = SchemaOrg(f'<script type="application/ld+json">{script}</script>')
    expected = {
        "title": words(recipe.title) == words(page["title"]),
        "ingredients": same_lines(recipe, page["ingredients"]),
        "steps": bool(recipe.steps) == page["has_steps"],
    }
    parsed = {
        "title": words(recipe.title) == words(reference.title()),
        "ingredients": same_lines(recipe, reference.ingredients()),
        "steps": same_steps(recipe, reference.instructions(), page["jsonld"]),
    }
    return [part for part, same in expected.items() if not same], [part for part, same in parsed.items() if not same]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", type=Path)
    with gzip.open(parser.parse_args().pages, "rt", encoding="utf-8") as lines, tempfile.TemporaryDirectory() as folder:
        results = [faults(json.loads(line), Path(folder, "page.json")) for line in lines]
    for number, (expected, parsed) in enumerate(results, 1):
        if expected or parsed:
            print(f"line {number}: differs from the expectations in {expected}, from the parser in {parsed}")
    for label, right in {
        "as recipe-scrapers' tests expect": sum(not expected for expected, _ in results),
        "as recipe-scrapers reads the same JSON-LD": sum(not parsed for _, parsed in results),
    }.items():
        print(f"{label}: {right} of {len(results)} ({right / len(results):.1%})")


if __name__ == "__main__":
    main()
