"""The measures that one line gives for its food."""

import re

from recipe_embed.numerals import NUMBER, number_value
from recipe_embed.units import CONTAINERS, GRAMS, MILLILITRES, canonical_unit

Measure = tuple[float, str]

FLUID_OUNCE = r"[Ff][Ll](?:uid)?\.?[ -]?[Oo][a-zZ]+"
_WORD = rf"({FLUID_OUNCE}|千?克|毫升|[^\W\d_]+(?:\(s\))?|\"|'')"
MEASURE = re.compile(rf"{NUMBER}([ -]{{0,3}}){_WORD}?\.? ?")  # groups: low, high, gap, word
_OTHER_FOOD = re.compile(r"\b(?:or|plus|with|from|reserv\w+|sub\w*|use|makes?|yields?|into|in)\b\D*$")


class Quantity:
    """The measures in a line. `amount` and `unit` are the first one written; the others help to weigh it."""

    amount: float | None = None
    unit: str | None = None
    size: str | None = None  # small, medium or large
    canned = False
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


def with_ounces(text: str, match: re.Match[str], measure: Measure) -> Measure:
    """Add the ounces of "1 lb 4 oz" to the pounds that `match` read."""
    ounces = MEASURE.match(text, match.end()) if measure[1] == "lb" else None
    if ounces and ounces[4] and canonical_unit(ounces[4]) == "oz":
        return measure[0] + number_value(ounces[1], ounces[2], "oz") / 16, "lb"
    return measure


def _measure_in(note: str) -> Measure | None:
    """The first mass in `note`, or else its first volume, unless the note has turned to another food."""
    volume = None
    for match in MEASURE.finditer(note):
        unit = canonical_unit(match[4]) if match[4] else None
        if unit in GRAMS or (unit in MILLILITRES and volume is None):
            if match.start() and _OTHER_FOOD.search(note, max(match.start() - 30, 0), match.start()):
                break
            measure = number_value(match[1], match[2], unit), str(unit)
            if unit in GRAMS:
                return with_ounces(note, match, measure)
            volume = measure
    return volume
