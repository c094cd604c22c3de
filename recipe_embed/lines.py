"""Turn an ingredient line, as a person wrote it, into an Ingredient."""

import html
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from recipe_embed.amounts import SIZES, read_quantity
from recipe_embed.errors import RecipeError
from recipe_embed.foods import Food, FoodTable, default_foods
from recipe_embed.headings import is_heading, is_marked_heading, is_remark
from recipe_embed.ingredient import NO_NUTRIMENTS, Ingredient
from recipe_embed.names import read_name, split_notes
from recipe_embed.quantity import Quantity
from recipe_embed.units import GRAMS
from recipe_embed.word_order import read_other_order

_CACHED_LINES = 16_384
_LONGEST_CACHED = 300  # characters; with the count above, this bounds the caches' memory

_NEEDS_TIDYING = re.compile(r"[^ -%'-;=-Z^-z]|  | /")
_HUGE_ENTITY = re.compile(r"&#\d{8,}")  # html.unescape raises on these
_TAG = re.compile(r"</?[a-zA-Z][^<>]{0,300}>")
_LINK = re.compile(r"\[([^\[\]]{1,100})\]\([^() ]{0,300}[/.][^() ]{0,300}\)")
_FRACTION = re.compile(r"[¼-¾⅐-⅞]|[⁰¹²³⁴-⁹]{1,2}[/⁄]")
_SPACED_SLASH = re.compile(r"(?<=\b\d) ?/ ?(?=\d\b)")
_PUNCTUATION = re.compile("[⁄∕‐-―−×’‘“”″®™©\u200b\ufeff\xad\\[\\]{}]")
_PLAIN = {
    **dict.fromkeys("⁄∕", "/"),
    **dict.fromkeys("‐‑‒–―−", "-"),
    **{"—": "-", "×": "x", "’": "'", "‘": "'", "“": '"', "”": '"', "″": '"', "[": "(", "{": "(", "]": ")", "}": ")"},
}
_BULLET = re.compile(r"(?:[^\w(.]|_|\(\s?x?\)|\.(?!\d))+|\d{1,2}[.)] (?=[\dA-Z])")
_STATE = re.compile(
    r"\b(?:bone(?:less|[ -]in)|skinless|juiced|zested)\b|(?<=, )(?:juice|zest)\b|(?<=and )juice\b|zest(?= only)"
)
_WEIGHT_CLAUSE = re.compile(r" ?(?:about|approx|around|each|weighing|\d)")


class _Description(NamedTuple):
    """What the text after the amount says."""

    name: str
    food: Food | None
    size: str | None
    notes: tuple[str, ...]  # remarks that may give a weight


def parse_ingredient(line: str, foods: FoodTable | None = None) -> Ingredient | None:
    """Read one ingredient line, with its weight and nutriments from `foods` (by default, the table that ships).

    Returns None for a blank line, a section heading or a remark. No text raises an error.
    """
    if not isinstance(line, str):
        raise RecipeError(f"an ingredient line must be text, not {type(line).__name__}")
    return (_parse_cached if len(line) <= _LONGEST_CACHED else _parse)(line, foods or default_foods())


def _parse(line: str, foods: FoodTable) -> Ingredient | None:
    marked = _tidy(line) if _NEEDS_TIDYING.search(line) else line.strip()
    text = _without_bullet(marked)
    if not text or (not text[0].isdigit() and is_remark(marked)):
        return None
    quantity, rest = read_quantity(text)
    if quantity.amount is None:
        if is_heading(marked, foods) or (text is not marked and is_heading(text, foods)):
            return None
        quantity, rest = read_other_order(text)
    elif quantity.unit is None and is_marked_heading(marked):
        return None
    describe = _describe_cached if len(rest) <= _LONGEST_CACHED else _describe
    name, food, size, notes = describe(rest, quantity.canned, quantity.amount is None, foods)
    if not name:  # the food was taken for a part of the amount
        if not (named := _food_in_amount(text)):
            return None
        name, food, size, notes = _describe(named, quantity.canned, False, foods)
        quantity = quantity if named != text.partition("(")[0].strip() else Quantity()
    for note in notes:
        quantity.read_note(note)
    grams = _weigh(quantity, food, quantity.size or size)
    if food is None:
        return Ingredient(name, quantity.amount, quantity.unit, grams, NO_NUTRIMENTS, None, line)
    return Ingredient(name, quantity.amount, quantity.unit, grams, food.nutriments, food.description, line)


def _food_in_amount(text: str) -> str:
    """What "200 g (1 cup of sugar)" or "sprinkles (optional)" is of. Empty for a bare amount, such as "2 cups"."""
    outside, notes = split_notes(text)
    if outside.strip().isalpha():
        return outside.strip()
    rests = (read_quantity(note.strip())[1] for note in notes)
    return next((rest for rest in rests if any(map(str.isalpha, rest))), "")


def _tidy(line: str) -> str:
    """Remove markup, and write fractions, dashes and spaces in ASCII."""
    for _ in range(2):  # sites often escape twice
        if "&" in line:
            line = html.unescape(_HUGE_ENTITY.sub("", line))
    if "<" in line:
        line = _TAG.sub(" ", line)
    if "](" in line:
        line = _LINK.sub(r"\1", line)
    line = _PUNCTUATION.sub(lambda mark: _PLAIN.get(mark[0], ""), line)
    if not line.isascii():
        line = _FRACTION.sub(r" \g<0>", line)
        pieces = (
            line[start : start + 500] for start in range(0, len(line), 500)
        )  # runs of accents take quadratic time
        line = "".join(unicodedata.normalize("NFKC", piece) for piece in pieces).replace("⁄", "/")
    line = " ".join(line.split())
    return _SPACED_SLASH.sub("/", line) if " /" in line else line


def _without_bullet(text: str) -> str:
    if text[1:2] in ".)" or not text[0].isalnum():
        bullet = _BULLET.match(text)
        text = text[bullet.end() :] if bullet else text
    return text.replace("**", "") if "**" in text else text


def _describe(text: str, canned: bool, bare: bool, foods: FoodTable) -> _Description:
    plain, notes = split_notes(text)
    name, rest = read_name(plain, foods, bare)
    if not any(map(str.isalpha, name)):  # every word looked like a remark, so keep them all
        name = " ".join(word.strip("(),") for word in text.split() if any(map(str.isalpha, word)))
    states = ["canned"] if canned else []
    size = None
    if name != text:  # words that the name leaves out may still say which food it is, and how big
        states += sorted(_STATE.findall(text.lower()))  # so a juiced lemon is juice, though it is zested first
        size = SIZES.get(text.partition(" ")[0].lower())
        if _WEIGHT_CLAUSE.match(rest):
            notes.append(rest)
    return _Description(name, foods.match(name, states), size, tuple(notes))


def _weigh(quantity: Quantity, food: Food | None, size: str | None) -> float | None:
    """The line's mass, from the surest of its measures: a mass, then a stated size, then the food's usual portion."""
    amount, unit = quantity.amount, quantity.unit
    if amount is None:
        return None
    if unit in GRAMS:
        return amount * GRAMS[unit]
    if quantity.each:
        amount, unit, size = amount * quantity.each[0], quantity.each[1], None
    elif quantity.total and (quantity.total[1] in GRAMS or unit not in ("ml", "l", "cup", "tbsp", "tsp")):
        (amount, unit), size = quantity.total, None
    if unit in GRAMS:
        return amount * GRAMS[unit]
    return food.weigh(amount, unit, size) if food else None


_parse_cached = lru_cache(_CACHED_LINES)(_parse)
_describe_cached = lru_cache(_CACHED_LINES)(_describe)
