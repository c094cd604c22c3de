"""Read the lines that do not start with their amount: "Rice: 120 g", "Eggs (2pcs)", "Juice of 2 limes"."""

import re
from itertools import islice

from recipe_embed.amounts import read_quantity
from recipe_embed.headings import LEADING_PURPOSE, is_label
from recipe_embed.names import split_notes
from recipe_embed.quantity import Quantity
from recipe_embed.units import GRAMS, MILLILITRES, canonical_unit

_PART_OF_FOOD = re.compile(
    r"(?:(?:the|finely|freshly|fresh|grated|squeezed|strained|pared) ){0,4}"
    r"(juice|zest|rind|peel|skin|seeds|leaves|yolks?|whites?|kernels|flesh)"
    r"((?: and| &|,)(?: finely)?(?: grated)? (?:juice|zest|rinds?))?(?: of| from|(?= \d)) "
)
_ANY_PART = re.compile(r"(?:[a-z-]+ ){0,5}([a-z]+) (?:of|from) (?=\d)")  # "crushed shells of 4 eggs"
_AMOUNT_START = re.compile(r"[ (:=][xX] ?(?=\d)|(?<![a-zA-Z\d./,#-])(?=\d)|(?<=[,:] )(?=[a-z])")
_TIMES = re.compile(r" *x ?(\d{1,3})$")
# After one of these, a number is not the line's amount: "cut into 8 pieces", "see page 12".
_OTHER_NUMBERS = frozenset(
    {"into", "in", "with", "page", "p", "note", "notes", "no", "step", "type", "tipo", "makes", "serves", "to", "by"}
    | {"at", "for", "of", "from", "or", "least"}
)


def read_other_order(text: str) -> tuple[Quantity, str]:
    """The line's quantity, if it has one, and the rest of the line with the name first."""
    label, colon, after = text.partition(": ")
    if colon and is_label(label) and (led := _after_lead(after))[1]:
        return led
    lower = text[:80].lower()
    if lead := LEADING_PURPOSE.match(lower):
        return _after_lead(text[lead.end() :])
    if part := _PART_OF_FOOD.match(lower) or (" for " not in lower and _ANY_PART.match(lower)):
        quantity, whole = read_quantity(text[part.end() :])
        whole = split_notes(whole)[0].partition(",")[0].partition(" or ")[0].strip()
        if part[1] in ("leaves", "flesh"):
            return quantity, whole
        return quantity, f"{whole.removesuffix('s')} {'juice' if 'juice' in part[0] else part[1]}"
    return _read_late_amount(text) or (Quantity(), text)


def _after_lead(text: str) -> tuple[Quantity, str]:
    quantity, rest = read_quantity(text)
    return (quantity, rest) if quantity.amount is not None else _read_late_amount(text) or (quantity, rest)


def _read_late_amount(text: str) -> tuple[Quantity, str] | None:
    for start in islice(_AMOUNT_START.finditer(text, 1), 6):
        name, tail = text[: start.start()], text[start.end() :]
        if name.rstrip(" .").rpartition(" ")[2].lstrip("(").lower() in _OTHER_NUMBERS:
            return None
        after = ""
        if name.count("(") > name.count(")"):
            tail, _, after = tail.partition(")")
        quantity, rest = read_quantity(tail)
        if quantity.unit is None and (unit := canonical_unit(rest)):  # "Garlic: 2 cloves"
            quantity.unit, rest = unit, ""
        if quantity.amount is None:
            continue
        largest_count = 30 if name[-2:-1].isalpha() and name[-1] == " " else 999  # "Eggs 4", but "Licor 43"
        if quantity.unit is None and (rest[:1].isalnum() or not tail[0].isdigit() or quantity.amount > largest_count):
            continue
        if times := _TIMES.match(after or rest):
            quantity = _repeated(quantity.amount, quantity.unit, int(times[1]))
        return (quantity, name.rstrip(" (:=,-.")) if name.lstrip("(") else None
    return None


def _repeated(amount: float, unit: str | None, times: int) -> Quantity:
    """The quantity of "(45g) x2"."""
    quantity = Quantity()
    if unit in GRAMS or unit in MILLILITRES:
        quantity.amount, quantity.each = float(times), (amount, unit)
    else:
        quantity.amount, quantity.unit = times * amount, unit
    return quantity
