"""A recipe from one string, which is all that OpenAI's protocol can carry."""

import re
from typing import Any

from recipe_embed.errors import RecipeError
from recipe_embed.keys import layout_of
from recipe_embed.parts import MAX_TEXT
from recipe_embed.server.bodies import read_json

_JSON = re.compile(r'\s*(\[\s*)?\{\s*["\'}]')
_INLINE_LABEL = re.compile(r"\b(?=(?:ingredients|instructions|directions|method|steps|servings):)", re.IGNORECASE)
_SERVES = re.compile(r"(serves|makes|yields?) \d.{0,30}|\d[\d -]{0,8}(servings|portions)", re.IGNORECASE)
_STEP_NUMBER = re.compile(r"(step )?\d+[.):] ", re.IGNORECASE)
_AMOUNT = re.compile(r"[-*• ]*[\d¼-¾⅐-⅞]")
_MAX_LINES = 5000
_LONGEST_LABEL, _LONGEST_TITLE = 40, 160  # characters
_LONGEST_BARE_INGREDIENT = 14  # words, in a line without an amount


def recipe_record(text: str, place: str) -> Any:
    """The dict that `text` spells in JSON, or else its lines sorted into title, servings, ingredients and steps."""
    if _JSON.match(text):
        return read_json(text, place)
    if len(text) > MAX_TEXT:
        raise RecipeError(f"{place}: {len(text):,} characters of text; the limit is 1 MB")
    lines = text.strip().splitlines()
    lines = _INLINE_LABEL.split(lines[0]) if len(lines) == 1 else lines
    if len(lines) > _MAX_LINES:
        raise RecipeError(f"{place}: {len(lines):,} lines; the limit is {_MAX_LINES:,}")
    parts = _labelled_parts([line.strip() for line in lines if line.strip()])
    loose = parts.pop("", [])
    if loose and "title" not in parts and len(loose[0]) <= _LONGEST_TITLE:
        parts["title"] = [loose.pop(0).strip("#* ")]
    if "ingredients" not in parts and "steps" in parts:
        parts["ingredients"] = [line for line in loose if not _is_step(line)]
    elif "steps" not in parts:  # what stands above an "Ingredients" heading is an introduction
        lines = parts.get("ingredients", loose)
        start = _start_of_steps(lines) if len(lines) > 1 or lines is loose else len(lines)
        parts["ingredients"], parts["steps"] = lines[:start], lines[start:]
    record: dict[str, Any] = {field: parts[field][0] for field in ("title", "servings") if field in parts}
    for field in ("ingredients", "steps"):
        # The SDK splits a lone string at its commas or step numbers.
        record[field] = parts[field][0] if len(parts[field]) == 1 else parts[field]
    return {field: value for field, value in record.items() if value}


def _labelled_parts(lines: list[str]) -> dict[str, list[str]]:
    """The lines of each field, and under "" those above the first heading."""
    parts: dict[str, list[str]] = {}
    section = ""
    for line in lines:
        label, _, rest = line.partition(":")
        rest = rest.strip("* ")
        field = next(iter(layout_of((label,)).fields), None) if len(label) <= _LONGEST_LABEL else None
        if field in ("ingredients", "steps"):
            section = field
            parts.setdefault(field, []).extend([rest] if rest else [])
        elif field and rest and (field != "title" or not (section or "" in parts)):  # "Dish: ..." may be a step
            parts.setdefault(field, []).append(rest)
        else:
            parts.setdefault("servings" if parts and _SERVES.fullmatch(line) else section, []).append(line)
    return parts


def _start_of_steps(lines: list[str]) -> int:
    """The cut that leaves the fewest lines on the wrong side, since a single line can look like either."""
    best = lowest = balance = 0
    for count, line in enumerate(lines, 1):
        balance += 1 if _is_step(line) else -1
        if balance < lowest:
            best, lowest = count, balance
    return best


def _is_step(line: str) -> bool:
    if _STEP_NUMBER.match(line):
        return True
    return not _AMOUNT.match(line) and (line.endswith((".", "!")) or line.count(" ") >= _LONGEST_BARE_INGREDIENT)
