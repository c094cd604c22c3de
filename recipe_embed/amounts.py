"""Read how much of a food a line asks for: "2 (14 oz) cans", "1 lb 4 oz", "200g/7oz", "a small handful"."""

import re

from recipe_embed.numerals import NUMBER, NUMBER_WORDS, number_value
from recipe_embed.units import CONTAINERS, COUNT, GRAMS, MILLILITRES, STANDALONE, UNITS, canonical_unit, convert

Measure = tuple[float, str]

_WORD = r"((?i:fl(?:uid)?\.? ?o[a-z]+)|[^\W\d_]+(?:\(s\))?|[\"'])"
_MEASURE = re.compile(rf"{NUMBER}([ -]{{0,3}}){_WORD}?\.? ?")  # groups: low, high, gap, word
_NEXT_WORD = re.compile(r"((?i:fl(?:uid)?\.? ?o[a-z]+)|[^\W\d_]+(?:-[^\W\d_]+)?(?:\(s\))?)\.?(?: |$|(?=[(,/]))")
_JOINER = re.compile(r"(/|\+|plus |and |minus |less |or |to |-|x ?(?=\d)|\*|,|) ?(?:about )?(?=[\d.])")
_SHAPE = re.compile(r"(?:[ -]?(?:thick|long|wide|diameter|square|by|x)\b[ -]?)*")

_LENGTHS = frozenset({"inch", "inches", "in", "cm", "mm", "centimeter", "centimetre", '"', "'"})
SIZES = {
    **dict.fromkeys(("small", "sm", "smallish", "little", "tiny", "small-sized"), "small"),
    **dict.fromkeys(("medium", "med", "medium-size", "medium-sized", "medium-large", "average"), "medium"),
    **dict.fromkeys(("large", "lg", "lge", "big", "extra-large", "jumbo", "huge", "good-sized"), "large"),
}
_HEDGES = frozenset({"about", "approx", "approximately", "around", "roughly", "ca", "circa", "scant", "generous"})
_BEFORE_UNIT = _HEDGES | {"heaped", "heaping", "level", "rounded", "good", "full", "packed", "thin", "thick", "fat"}
_PARTITIVES = frozenset({"of", "a", "an", "de", "di"})
_FILLERS = _BEFORE_UNIT | _PARTITIVES
_LEADING_WORDS = _FILLERS | SIZES.keys() | NUMBER_WORDS.keys() | UNITS.keys()

# Foods whose names begin like an amount.
_FOOD_NOT_AMOUNT = re.compile(
    r"half[ -](?:and|&|n'?)[ -]half|(?:5|7|five|seven)[ -]?(?:spice|up\b|grain\b)|(?:three|four)[ -](?:cheese|bean) "
    r"(?:blend|mix|salad|ravioli|tortellini)|00|1000 island|10x |3 musketeers|little gem|(?:strip|cube|fillet|rib) "
    r"(?:steak|loin|roast|eye)|leaf (?:lettuce|gelatin|lard)|bottle gourd|pot roast|gram flour|head cheese|t[ -]bone"
    r"|(?:whole|half) (?:wheat|grain|milk|meal|fat)|half-fat|de cecco|c\.? à",
    re.IGNORECASE,
)


class Quantity:
    """The measures in a line. `amount` and `unit` are the first one written; the others help to weigh it."""

    amount: float | None = None
    unit: str | None = None
    size: str | None = None  # small, medium or large
    each: Measure | None = None  # the mass or volume of one item
    total: Measure | None = None  # the mass or volume of the whole line, in other units

    def restate(self, measure: Measure, each: bool) -> None:
        """Note another measure of the same food. The first mass wins, or failing that the first volume."""
        known = self.each or self.total
        if known is None or (measure[1] in GRAMS and known[1] not in GRAMS):
            self.each, self.total = (measure, None) if each else (None, measure)

    def read_note(self, note: str, each: bool = False) -> None:
        """Take the weight from a remark such as "about 450 g" or "250 g each"."""
        if measure := _measure_in(note):
            each = (each or self.unit in CONTAINERS or "each" in note or "per " in note) and "total" not in note
            self.restate(measure, each and self.unit not in GRAMS and self.unit not in MILLILITRES)


def read_quantity(text: str) -> tuple[Quantity, str]:
    """Split `text` into the quantity that it starts with, if any, and the rest."""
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
    match = _MEASURE.match(text, at)
    if match is None:
        return at
    low, high, gap, word = match.groups()
    unit = UNITS.get(word)
    if (unit in GRAMS or unit in MILLILITRES) and text[match.end() - 1] == " " and word != "gram" and len(word) > 1:
        quantity.amount, quantity.unit = number_value(low, high, unit), unit  # most lines end here
        return match.end()
    if word and word.lower() in _LENGTHS:
        return _skip_length(text, match)
    unit = canonical_unit(word) if word else None
    if _FOOD_NOT_AMOUNT.match(text, at) or (gap == "-" and word and unit is None and word.lower() not in SIZES):
        return at
    quantity.amount = number_value(low, high, unit)
    if unit and gap != " " and not _FOOD_NOT_AMOUNT.match(text, match.start(4)):
        quantity.unit = unit
        return match.end()
    return match.end(3)


def _read_further_measure(quantity: Quantity, text: str, at: int) -> int:
    """A second measure: a package's size, a part to add, the top of a range, or the same amount in other units."""
    joiner = _JOINER.match(text, at)
    match = joiner and _MEASURE.match(text, joiner.end())
    if not joiner or not match or not match[4] or quantity.amount is None:
        return at
    if match[4].lower() in _LENGTHS:
        return _skip_length(text, match)
    unit = canonical_unit(match[4])
    if unit == COUNT and _MEASURE.match(text, match.end()):  # the first side of "9x13-inch"
        return match.end()
    if not unit:
        return at
    amount, link = number_value(match[1], match[2], unit), joiner[1].strip()
    converted = convert(amount, unit, quantity.unit)
    if converted is None:
        if unit in GRAMS or unit in MILLILITRES:
            if link not in ("+", "plus", "and", "minus", "less"):
                each = quantity.unit in CONTAINERS or (quantity.unit is None and link not in ("/", "or"))
                quantity.restate(_with_ounces(text, match, (amount, unit)), each)
    elif link in ("to", "-") and converted > quantity.amount * 1.15:
        quantity.amount = (quantity.amount + converted) / 2
    elif link in ("minus", "less"):
        quantity.amount = max(quantity.amount - converted, 0.0)
    elif link in ("+", "plus", "and") or (not link and (quantity.unit, unit) in _COMPOUNDS and not quantity.total):
        quantity.amount += converted
    else:
        quantity.restate((amount, unit), each=False)
    return match.end()


_COMPOUNDS = {("lb", "oz"), ("kg", "g"), ("cup", "tbsp"), ("cup", "tsp"), ("tbsp", "tsp")}


def _read_bracket(quantity: Quantity, text: str, at: int) -> int:
    end = text.find(")", at)
    if end < 0 or (quantity.amount is None and quantity.unit is None):
        return at
    quantity.read_note(text[at + 1 : end], each=quantity.unit is None)
    return end + 1


def _read_word(quantity: Quantity, text: str, at: int) -> int:
    match = _NEXT_WORD.match(text, at)
    if match is None:
        return _read_further_measure(quantity, text, at) if text[at] == "x" else at
    word, end = match[1].lower(), match.end()
    if word not in _LEADING_WORDS and not word.startswith("fl") and not word.endswith(")"):
        return _read_further_measure(quantity, text, at) if text[end : end + 1].isdigit() else at
    if _FOOD_NOT_AMOUNT.match(text, at):
        return at
    if word in NUMBER_WORDS:
        return _read_number_word(quantity, word, at, end)
    if word in _FILLERS:
        if word in ("a", "an") and quantity.amount is None and not text.startswith(("little", "bit"), end):
            quantity.amount = 1.0
        return at if word in ("fat", "full", "thin", "thick", "de", "di") and _opens_name(quantity, text, end) else end
    if word in SIZES:
        quantity.size = SIZES[word]
        return end
    return end if _take_unit(quantity, canonical_unit(match[1]), text[end:]) else at


def _opens_name(quantity: Quantity, text: str, end: int) -> bool:
    """Whether a word such as "full" belongs to the food ("full fat milk") rather than to a unit ("full cup")."""
    if text[end - 3 : end].lower() in ("de ", "di "):
        return quantity.unit is None
    return quantity.unit is not None or text[end:].partition(" ")[0].lower() not in UNITS


def _read_number_word(quantity: Quantity, word: str, at: int, end: int) -> int:
    if quantity.unit is not None:
        return at
    if quantity.amount is None:
        quantity.amount = NUMBER_WORDS[word]
    elif word in ("dozen", "half", "quarter", "couple", "few"):
        quantity.amount *= NUMBER_WORDS[word]
    else:
        return at
    return end


def _take_unit(quantity: Quantity, unit: str | None, rest: str) -> bool:
    """Whether a word that can be a unit is one here. In "10 cloves" and "pound cake" it is the food."""
    if unit is None:
        return False
    partitive = rest[:3].lower() == "of "
    if quantity.unit is not None:  # "400 g can of tomatoes"
        return bool(rest) and (partitive or unit in CONTAINERS or unit in ("piece", "bunch", "chunk"))
    if quantity.amount is None and not (partitive or quantity.size or (unit in STANDALONE and rest)):
        return False
    if unit in GRAMS and quantity.each:  # "1 (10 oz) pound cake"
        return False
    if unit != COUNT and unit not in GRAMS and unit not in MILLILITRES and (not rest or rest[0] == ","):
        return False
    quantity.unit = unit or None
    return True


def _skip_length(text: str, match: re.Match[str]) -> int:
    shape = _SHAPE.match(text, match.end())
    return shape.end() if shape else match.end()


def _with_ounces(text: str, match: re.Match[str], measure: Measure) -> Measure:
    """Add the ounces of "1 lb 4 oz" to the pounds that `match` read."""
    ounces = _MEASURE.match(text, match.end()) if measure[1] == "lb" else None
    if ounces and ounces[4] and canonical_unit(ounces[4]) == "oz":
        return measure[0] + number_value(ounces[1], ounces[2], "oz") / 16, "lb"
    return measure


_OTHER_FOOD = re.compile(r"\b(?:or|plus|with|from|reserv\w+|sub\w*|use|makes?|yields?|into|in)\b\D*$")


def _measure_in(note: str) -> Measure | None:
    """The first mass in `note`, or else its first volume, unless the note has turned to another food."""
    volume = None
    for match in _MEASURE.finditer(note):
        unit = canonical_unit(match[4]) if match[4] else None
        if unit in GRAMS or (unit in MILLILITRES and volume is None):
            if match.start() and _OTHER_FOOD.search(note, max(match.start() - 30, 0), match.start()):
                break
            measure = number_value(match[1], match[2], unit), str(unit)
            if unit in GRAMS:
                return _with_ounces(note, match, measure)
            volume = measure
    return volume


_LATE_START = re.compile(r"(?:[ (:=]x ?|(?<![a-zA-Z\d./,#-]))(?=\d)|(?<=[,:] )(?=[a-z])")
_NOT_BEFORE_AMOUNT = re.compile(r"\b(?:into|in|with|page|p|notes?|no|step|type|tipo|makes|serves|to|by|at)\.? $", re.I)
_TIMES = re.compile(r"[ )]*x ?(\d{1,3})$")


def read_late_quantity(text: str) -> tuple[Quantity, str] | None:
    """The quantity and the name of a line that gives them in the other order: "Rice: 120 g", "Eggs (2pcs)"."""
    for start, _ in zip(_LATE_START.finditer(text, 1), range(6), strict=False):
        name, tail = text[: start.start()], text[start.end() :]
        if _NOT_BEFORE_AMOUNT.search(name[-8:]):
            continue
        tail, bracket, after = tail.partition(")") if "(" not in tail else (tail, "", "")
        quantity, rest = read_quantity(tail)
        if quantity.amount is None:
            continue
        if quantity.unit is None and (unit := canonical_unit(rest)):
            quantity.unit, rest = unit, ""
        if quantity.unit is None and (rest[:1].isalnum() or not tail[0].isdigit() or quantity.amount > 99):
            continue
        if times := _TIMES.match(after if bracket else rest):
            quantity = _repeated(quantity, int(times[1]))
        return quantity, name.rstrip(" (:=,-.…")
    return None


def _repeated(one: Quantity, times: int) -> Quantity:
    """The quantity of "(45g) x2"."""
    quantity = Quantity()
    if one.amount is not None and one.unit is not None and (one.unit in GRAMS or one.unit in MILLILITRES):
        quantity.amount, quantity.each = float(times), (one.amount, one.unit)
    else:
        quantity.amount, quantity.unit = times * (one.amount or 0.0), one.unit
    return quantity
