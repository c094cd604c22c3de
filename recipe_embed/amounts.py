"""Read how much of a food a line asks for: "2 (14 oz) cans", "1 lb 4 oz", "200g/7oz", "a small handful"."""

import re

from recipe_embed.numerals import NUMBER_WORDS, number_value
from recipe_embed.quantity import FLUID_OUNCE, MEASURE, Quantity, with_ounces
from recipe_embed.units import (
    CONTAINERS,
    COUNT,
    GRAMS,
    LENGTH_SPELLINGS,
    MILLILITRES,
    STANDALONE,
    UNITS,
    canonical_unit,
    convert,
)

_NEXT_WORD = re.compile(rf"({FLUID_OUNCE}|[^\W\d_]+(?:-[^\W\d_]+)?(?:\(s\))?)\.?(?: |$|(?=[(,/]))")
_JOINER = re.compile(r"([/|+]|plus |and |minus |less |or |to |-|x|\*|,|) ?(?:about |[<~])?(?=[\d.])")
_SHAPE = re.compile(r"(?:[ -]?(?:thick|long|wide|diameter|square|by)\b[ -]?|/[\d./ ]{1,8}(?:in|cm|mm)\w* ?)*")
_WORD_AFTER_PLUS = re.compile(r"(?<= plus )(?:a|one|two|three)(?= t(?:ea|able|b?sp))")
_AFTERTHOUGHT = re.compile(r"or (?:more|less|so|two|bottles?|cans?|jars?) |and (an? |one[ -])half ")

SIZES = {
    **dict.fromkeys(("small", "sm", "smallish", "little", "tiny", "small-sized", "small-size"), "small"),
    **dict.fromkeys(("medium", "med", "md", "medium-size", "medium-sized", "medium-large", "average"), "medium"),
    **dict.fromkeys(("large", "lg", "lge", "extra-large", "jumbo", "huge", "big", "good-sized", "large-size"), "large"),
}
_FILLERS = frozenset(
    {"about", "approx", "approximately", "around", "roughly", "ca", "circa", "scant", "generous", "heaped", "heaping"}
    | {"level", "rounded", "good", "packed", "of", "a", "an", "size", "sized", "thumb-sized", "thumb-size", "very"}
    | {"lightly", "firmly", "loosely", "tightly", "ripe"}
)
# These describe a unit ("2 thin slices") or else the food ("2 thin baguettes").
_BEFORE_UNIT = frozenset(
    {
        "fat",
        "full",
        "thin",
        "thick",
        "thick-cut",
        "paper-thin",
        "long",
        "whole",
        "fresh",
        "extra",
        "strong",
        "metric",
        "imperial",
        "us",
        "coffee",
        "tea",
    }
)
_PARTITIVES = frozenset({"de", "di"})
_LEADING_WORDS = _FILLERS | _BEFORE_UNIT | _PARTITIVES | SIZES.keys() | NUMBER_WORDS.keys() | UNITS.keys()
_COMPOUNDS = {("lb", "oz"), ("kg", "g"), ("cup", "tbsp"), ("cup", "tsp"), ("tbsp", "tsp")}

# Foods whose names begin like an amount. The text is in lower case, with spaces for hyphens.
_FOODS_NOT_AMOUNTS = (
    *("half and half", "half & half", "half n half", "half fat", "half cream", "little gem", "little neck"),
    *("de cecco", "5 spice", "five spice", "7 spice", "seven spice", "7 up", "7up", "seven up", "00", "1000 island"),
    *("10x ", "7 grain", "seven grain", "three cheese", "four cheese", "three bean", "3 musketeers", "two percent"),
    *("2 percent", "1 percent", "one percent", "1st ", "2nd ", "3rd ", "strip steak", "strip loin", "cube steak"),
    *("fillet steak", "filet mignon", "fillet of", "filet of", "rib eye", "rib steak", "rib roast", "rib of beef"),
    *("rib lamb", "rib pork", "rib chop", "rack of", "racks of", "leaf lettuce", "leaf gelatin", "leaf lard"),
    *("t bone", "leaf spinach", "bottle gourd", "pot roast", "gram flour", "head cheese", "part skim"),
    *("cup mushroom", "cup cake", "medium grain", "medium dry", "medium curry", "medium salsa", "small curd"),
    *("large curd", "el paso", "c. à", "c à", "80/20", "85/15", "90/10", "93/7"),
)


def _starts_food(text: str, at: int) -> bool:
    return text[at : at + 14].lower().replace("-", " ").startswith(_FOODS_NOT_AMOUNTS)


def read_quantity(text: str) -> tuple[Quantity, str]:
    """Split `text` into the quantity that it starts with, if any, and the rest."""
    if " plus " in text:
        text = _WORD_AFTER_PLUS.sub(lambda word: str(NUMBER_WORDS.get(word[0], 1)), text)
    quantity = Quantity()
    at = 0
    for _ in range(16):  # more steps than any real quantity has
        if at >= len(text):
            break
        first = text[at]
        if first.isalpha():
            end = _read_word(quantity, text, at)
        elif first == "(":
            end = _read_bracket(quantity, text, at)
        elif quantity.amount is None:
            end = _read_first_measure(quantity, text, at)
        else:
            end = _read_further_measure(quantity, text, at)
        if end == at:
            break
        at = end + text.startswith(" ", end)
    if quantity.amount is None:
        if quantity.unit is None:
            return Quantity(), text
        quantity.amount = 1.0
    return quantity, text[at:]


# Each step below reads one thing at `at` into the quantity and returns where it ends, or `at` if it is not there.


def _read_first_measure(quantity: Quantity, text: str, at: int) -> int:
    match = MEASURE.match(text, at)
    if match is None:
        return at
    low, high, gap, word = match.groups()
    unit = UNITS.get(word)
    if high and _counts_packages(text, match):
        quantity.amount = float(low)
        return match.start(2)
    if (unit in GRAMS or unit in MILLILITRES) and len(word) > 1 and word != "gram":  # most lines
        quantity.amount, quantity.unit = number_value(low, high, unit), unit
        return match.end()
    if word and word.lower() in LENGTH_SPELLINGS:
        return _read_length(quantity, text, match)
    unit = canonical_unit(word) if word else None
    if _starts_food(text, at) or (gap == "-" and word and unit is None and word.lower() not in SIZES):
        return at
    quantity.amount = number_value(low, high, unit)
    if unit and gap != " " and not _starts_food(text, match.start(4)):
        quantity.unit = unit
        return match.end()
    return match.end(3)


def _counts_packages(text: str, match: re.Match[str]) -> bool:
    """Whether what looks like a range is a count and a size: "2-14 oz cans", but not "14-16 oz can"."""
    container = canonical_unit(text[match.end() :].partition(" ")[0])
    return container in CONTAINERS and match[1].isdigit() and number_value(match[2], None, None) > 2 * int(match[1])


def _read_length(quantity: Quantity, text: str, match: re.Match[str]) -> int:
    """A length is the amount in "5 cm ginger", and only a shape in "2-inch piece" or "3 1/2-inch-thick slices"."""
    end = _skip_length(text, match)
    count, _, fraction = match[1].partition(" ")
    if "-" not in match[3] and canonical_unit(text[end:].lstrip().partition(" ")[0]) is None:
        quantity.amount, quantity.unit = number_value(match[1], match[2], None), LENGTH_SPELLINGS[match[4].lower()]
    elif "/" in fraction and count.isdigit() and any(word.endswith(("s", "s,")) for word in text[end:].split()[:4]):
        quantity.amount = float(count)
    else:
        quantity.amount = 1.0
    return end


def _read_further_measure(quantity: Quantity, text: str, at: int) -> int:
    """A second measure: a package's size, a part to add, the top of a range, or the same amount in other units."""
    joiner = _JOINER.match(text, at)
    match = joiner and MEASURE.match(text, joiner.end())
    if not joiner or not match or not match[4] or quantity.amount is None:
        return at
    if match[4].lower() in LENGTH_SPELLINGS:
        return _skip_length(text, match)
    unit = canonical_unit(match[4])
    if unit == COUNT and MEASURE.match(text, match.end()):  # the first side of "9x13-inch"
        return match.end()
    if not unit:
        return at
    amount, link = number_value(match[1], match[2], unit), joiner[1].strip()
    converted = convert(amount, unit, quantity.unit)
    if converted is None:
        if (unit in GRAMS or unit in MILLILITRES) and link not in ("+", "plus", "and", "minus", "less"):
            each = quantity.unit in CONTAINERS or (quantity.unit is None and link not in ("/", "|", "or"))
            quantity.restate(with_ounces(text, match, (amount, unit)), each)
    elif link in ("to", "-") and converted > quantity.amount * 1.15:
        quantity.amount = (quantity.amount + converted) / 2
    elif link in ("minus", "less"):
        quantity.amount = max(quantity.amount - converted, 0.0)
    elif link in ("+", "plus", "and") or (not link and (quantity.unit, unit) in _COMPOUNDS and not quantity.total):
        quantity.amount += converted
    else:
        quantity.restate((amount, unit), each=False)
    return match.end()


def _read_bracket(quantity: Quantity, text: str, at: int) -> int:
    end = text.find(")", at)
    if end < 0:
        return at
    quantity.read_note(text[at + 1 : end], each=quantity.unit is None)
    if quantity.amount is None and quantity.each and not text[end + 1 :].lstrip()[:1].isdigit():  # "(14 oz) tomatoes"
        quantity.amount = 1.0
    return end + 1


def _read_word(quantity: Quantity, text: str, at: int) -> int:
    match = _NEXT_WORD.match(text, at)
    if match is None:
        return _read_further_measure(quantity, text, at) if text[at] == "x" else at
    word, end = match[1].lower(), match.end()
    if word in ("or", "and", "plus", "minus", "less", "to", "x"):
        return _read_link(quantity, text, at, end)
    if "-" in word and word.partition("-")[0] in NUMBER_WORDS and word.partition("-")[2] in UNITS:  # "half-pound"
        word = word.partition("-")[0]
        end = at + len(word) + 1
    if (word not in _LEADING_WORDS and not word.startswith("fl") and word[-1] != ")") or _starts_food(text, at):
        return at
    if word in NUMBER_WORDS:
        return _read_number_word(quantity, word, at, end)
    if word in _FILLERS:
        if word in ("a", "an") and quantity.amount is None and not text.startswith(("little", "bit"), end):
            quantity.amount = 1.0
        return end
    if word in _BEFORE_UNIT:
        following = text[end:].partition(" ")
        return end if quantity.unit is None and following[2] and following[0].lower() in UNITS else at
    if word in _PARTITIVES:
        return end if quantity.unit else at
    if word in SIZES:
        quantity.size = SIZES[word]
        return end
    if word.endswith("ing") and not text.startswith("of ", end) and quantity.amount is None:  # "grating cheese"
        return at
    return end if _take_unit(quantity, canonical_unit(match[1]), text[end:]) else at


def _read_link(quantity: Quantity, text: str, at: int, word_end: int) -> int:
    afterthought = _AFTERTHOUGHT.match(text, at)
    if afterthought is None or quantity.amount is None:
        end = _read_further_measure(quantity, text, at)
        return word_end if end == at and text[at] == "x" else end
    if afterthought[1]:
        quantity.amount += 0.5
    return afterthought.end()


def _read_number_word(quantity: Quantity, word: str, at: int, end: int) -> int:
    if quantity.unit is not None:
        return at
    if quantity.amount is None:
        quantity.amount = NUMBER_WORDS[word]
    elif word == "dozen" or (quantity.amount == 1 and word in ("half", "quarter", "third", "couple", "few")):
        quantity.amount *= NUMBER_WORDS[word]
    else:
        return at
    return end


def _take_unit(quantity: Quantity, unit: str | None, rest: str) -> bool:
    """Whether a word that can be a unit is one here. In "10 cloves" and "pound cake" it is the food."""
    if unit is None:
        return False
    partitive = rest[:3].lower() == "of "
    quantity.canned = quantity.canned or unit == "can"
    if quantity.unit is not None:  # "400 g can of tomatoes"
        return bool(rest) and (partitive or unit in CONTAINERS or unit in (quantity.unit, "piece", "bunch", "chunk"))
    if quantity.amount is None and not (partitive or quantity.size or (unit in STANDALONE and rest)):
        return False
    if unit in GRAMS and quantity.each:  # "1 (10 oz) pound cake"
        return False
    if unit != COUNT and unit not in GRAMS and unit not in MILLILITRES and _is_last_word(rest):
        return False
    quantity.unit = unit or None
    return True


def _is_last_word(rest: str) -> bool:
    """Whether only remarks follow, as in "3 cloves, crushed" and "3 cloves (optional)"."""
    return rest.partition(")")[2].strip()[:1] in ("", ",") if rest.startswith("(") else rest[:1] in ("", ",")


def _skip_length(text: str, match: re.Match[str]) -> int:
    shape = _SHAPE.match(text, match.end())
    return shape.end() if shape else match.end()
