"""Numbers as recipes write them: 1 1/2, 0,5, 1.000, 2-3, "half a dozen"."""

import re
from functools import lru_cache

# Digit runs are bounded, so that matching stays linear and every value is finite.
_SINGLE = (
    r"(?:\d{1,6}(?:(?: | ?- ?| and | & )(?=\d{1,2}/\d)\d{1,2}/\d{1,2}|/\d{1,3}|(?:[.,]\d{1,17}| 000){0,2})|\.\d{1,17})"
)
_RANGE_MARK = r" ?- ?(?:to |or )?| to | or | ?~ ?"
NUMBER = rf"({_SINGLE})(?:(?:{_RANGE_MARK})({_SINGLE}))?(?![\d%])"  # two groups: a value, and the top of its range

_FRACTION = re.compile(r"(?:(\d+)\D+)?(\d+)/(\d+)")
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}|[1-9]\.\d\d0|[1-9]\d\.\d00")

NUMBER_WORDS = {
    **{"one": 1.0, "two": 2.0, "three": 3.0, "four": 4.0, "five": 5.0, "six": 6.0, "seven": 7.0, "eight": 8.0},
    **{"nine": 9.0, "ten": 10.0, "eleven": 11.0, "twelve": 12.0, "fourteen": 14.0, "fifteen": 15.0, "sixteen": 16.0},
    **{"eighteen": 18.0, "twenty": 20.0, "thirty": 30.0, "forty": 40.0, "fifty": 50.0, "dozen": 12.0},
    **{
        "half": 0.5,
        "third": 1 / 3,
        "quarter": 0.25,
        "one-half": 0.5,
        "one-third": 1 / 3,
        "two-thirds": 2 / 3,
        "one-quarter": 0.25,
    },
    **{"one-fourth": 0.25, "three-quarters": 0.75, "three-fourths": 0.75, "couple": 2.0, "few": 3.0, "several": 4.0},
}


@lru_cache(maxsize=4096)
def number_value(low: str, high: str | None, unit: str | None) -> float:
    """The value of NUMBER's two groups. A range gives its midpoint."""
    value = _single_value(low, unit)
    return value if high is None else (value + _single_value(high, unit)) / 2


def _single_value(text: str, unit: str | None) -> float:
    if fraction := _FRACTION.fullmatch(text):
        whole, numerator, denominator = (int(part or 0) for part in fraction.groups())
        return whole + (numerator / denominator if denominator else 0.0)
    text = text.replace(" ", "")
    # "1,250" and "1.250" are thousands of a small unit, but one and a quarter of a large one.
    if unit in ("g", "ml", "mg") and _GROUPED.fullmatch(text):
        return float(text.replace(",", "").replace(".", ""))
    whole_part, _, decimals = text.replace(",", ".").rpartition(".")
    return float(f"{whole_part.replace('.', '')}.{decimals}" if "," in text or "." in text else text)
