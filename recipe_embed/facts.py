"""Servings and nutrition facts, from numbers or from text as people write it."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

from recipe_embed.cleaning import decode_cell, plain_text
from recipe_embed.errors import RecipeError
from recipe_embed.nutriments import NUTRIMENTS

_LABELS = {
    "energy_kcal": "energy calories calorie cal cals kcal kj nrg",
    "fat_g": "fat fats",
    "saturated_fat_g": "saturatedfat saturatedfats satfat saturates saturated sat",
    "carbohydrates_g": "carbohydrates carbohydrate carbs carb",
    "sugars_g": "sugars sugar sug",
    "fiber_g": "fiber fibre fibers fibres",
    "protein_g": "protein proteins pro",
    "sodium_mg": "sodium sod",
    "cholesterol_mg": "cholesterol",
    "salt_g": "salt",
}
_NUTRIMENT_OF = {label: name for name, labels in _LABELS.items() for label in labels.split()}
_UNIT_SPELLINGS = {
    "kcal": "kcal cal cals calorie calories kilocalories",
    "kj": "kj kilojoule kilojoules",
    "g": "g gr gram grams",
    "mg": "mg milligram milligrams",
}
_UNIT_OF = {spelling: unit for unit, spellings in _UNIT_SPELLINGS.items() for spelling in spellings.split()}
_FACTORS = {("kj", "kcal"): 1 / 4.184, ("g", "mg"): 1000.0, ("mg", "g"): 0.001}
_FILLER_WORDS = frozenset({"content", "total", "dietary", "per", "serving", "portion", "in", "of", "which"})
_SODIUM_MG_PER_SALT_G = 400
_MOST_GRAMS_OF_A_MG_NUTRIMENT = 10  # "651 grams" of sodium is a mislabelled 651 mg
# Food.com lists kcal, then percentages of these daily values.
_DAILY_VALUES = {
    "fat_g": 65,
    "sugars_g": 25,
    "sodium_mg": 2400,
    "protein_g": 50,
    "saturated_fat_g": 20,
    "carbohydrates_g": 300,
}
_LONGEST_FACTS_TEXT = 5000

_NUMBER = r"(?:\d{1,2}(?:[ '’\xa0\u202f]\d{3})(?!\d)|\d+)(?:[.,]\d+)*(?:[eE][-+]?\d{1,2})?|[.,]\d+"
_MEASURE = re.compile(rf"(?P<minus>^[-−])?(?P<number>{_NUMBER})\s*(?P<unit>%|[a-zA-Z]*)")
_FACT_SEPARATOR = re.compile(r"[\n;|•·]|,(?!\d)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")

_COUNT = r"\d{1,3},\d{3}|\d{1,6} \d/[1-9]|\d/[1-9]|\d{1,6}(?:[.,]\d+)?"
_YIELD = re.compile(rf"(?P<low>{_COUNT})(?: ?(?:-|–|—|to|tot|à|bis) ?(?P<high>{_COUNT}))?[ -]?(?P<word>[^\W\d]*|\")")
_SERVING_WORDS = ("serv", "portion", "people", "pers", "porci", "porz", "slices")
_SERVES = re.compile(r"(?:serves|servings?|feeds|portions?):? (?:about )?$")
_NOT_A_SERVING = re.compile(
    r"\b(?:g|kg|grams?|ml|cl|dl|l|lit(?:er|re)s?|oz|ounces?|lbs?|pounds?|cups?|pints?|quarts?|gallons?|tbsp|tablespoons?"
    r"|inch|inches|cm|loaf|loaves|batch|batches|jars?|cakes?|pies?|tart|pan|recipe)\b"
)
_NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate(
        ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"], 1
    )
}


def checked_number(value: Any, field: str) -> float:
    """`value` as a float, if it is a finite number that is not negative."""
    if type(value) not in (float, int) and (isinstance(value, bool) or not isinstance(value, Real | Decimal)):
        raise RecipeError(f"{field}: expected a number, got {reprlib.repr(value)}")
    try:
        number = float(value)
    except (OverflowError, ValueError):
        number = math.inf
    if not 0 <= number < 1e12:
        raise RecipeError(f"{field}: expected a number from 0 to a trillion, got {number:g}")
    return number


def read_servings(value: Any) -> float | None:
    """The number of servings. None where it is unset (0), or is a yield such as "1 loaf" that gives no number."""
    if value is None:
        return None
    if isinstance(value, str):
        return _servings_in_text(value[:200])
    if isinstance(value, list | tuple):  # schema.org: ["4", "4 servings"], where the longer says what is counted
        wordings = [item for item in value if not isinstance(item, list | tuple)]
        return read_servings(max(wordings, key=_serving_rank, default=None))
    if isinstance(value, dict) and value.keys() & {"value", "minValue", "@type"}:
        return _servings_in_text(f"{value.get('value') or value.get('minValue')} {value.get('unitText', '')}"[:200])
    return checked_number(value, "servings") or None


def _serving_rank(wording: Any) -> tuple[bool, int]:
    text = wording.lower() if isinstance(wording, str) else ""
    return any(word in text for word in _SERVING_WORDS), len(text)


@lru_cache(maxsize=1024)
def _servings_in_text(text: str) -> float | None:
    text = unicodedata.normalize("NFKC", re.sub("(?=[¼-¾⅐-⅞])", " ", plain_text(text))).replace("⁄", "/").lower()
    text = " ".join(_NUMBER_WORDS.get(word, word) for word in text.split()).replace("a dozen", "1 dozen")
    if re.fullmatch(r"-\d[\d.,]*", text):
        return checked_number(-_count(text[1:]), "servings") or None
    if re.match(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d\d|\d\d?-(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)$", text):
        raise RecipeError(f"servings: {text!r} is a date. Spreadsheets turn 4-6 into one: write '4 to 6'")
    yields = list(_YIELD.finditer(text))
    stated = [y for y in yields if y["word"].startswith(_SERVING_WORDS) or _SERVES.search(text, 0, y.start())]
    if not stated and (not yields or _NOT_A_SERVING.search(re.sub(r"\(.*?\)|(?<=\d)(?=[a-z])", " ", text))):
        return None
    found = (stated or yields)[0]
    count = (_count(found["low"]) + _count(found["high"] or found["low"])) / 2
    return count * (12 if found["word"].startswith("doz") else 1) or None


def _count(text: str) -> float:
    whole, _, fraction = text.rpartition(" ")
    if "/" in fraction:
        return float(whole or 0) + int(fraction[0]) / int(fraction[2])
    return _decimal(text, grouping=",")


def _decimal(text: str, grouping: str) -> float:
    """Read either decimal mark. `grouping` holds the marks that mean thousands in a number like 1,318."""
    text = re.sub(r"[\s'’]", "", text)
    parts = re.split("[.,]", text)
    if len(parts) == 1:
        return float(text)
    marks = re.findall("[.,]", text)
    if len(marks) == 1:
        grouped = marks[0] in grouping and len(parts[1]) == 3 and len(parts[0]) in (1, 2) and parts[0][0] != "0"
    else:
        grouped = marks[0] == marks[-1] and len(parts[-1]) == 3
    return float("".join(parts) if grouped else "".join(parts[:-1]) + "." + parts[-1] + "0" * (not parts[-1]))


@lru_cache(maxsize=4096)
def nutriment_label(label: str) -> tuple[str, str] | None:
    """The nutriment and unit that a key or heading names: "Sat. fat (g)", "sodiumContent", "Energy (kJ)"."""
    words = [word.lower() for word in _WORD.findall(re.sub("(?i)k(j|cal)", lambda unit: " " + unit[0].lower(), label))]
    words = [word for word in words if word not in _FILLER_WORDS]
    unit = _UNIT_OF.get(words[-1]) if words else None
    name = _NUTRIMENT_OF.get("".join(words[:-1] if unit and len(words) > 1 else words))
    return (name, unit or name.rpartition("_")[2]) if name else None


def read_nutriments(value: Any, field: str = "nutriments", *, strict: bool = False) -> dict[str, float]:
    """The nine nutriments from a mapping, free text or Food.com's list. `strict` refuses what it cannot read."""
    if isinstance(value, str):
        value = decode_cell(value[:_LONGEST_FACTS_TEXT], field)
    if isinstance(value, str):
        value = _facts_in_text(value, field, strict)
    elif isinstance(value, list | tuple) and not strict:
        value = _facts_in_list(value, field)
    if value is None:
        return {}
    if type(value) is not dict and not isinstance(value, Mapping):
        raise RecipeError(f"{field}: expected a mapping such as {{'energy_kcal': 315}}, got {reprlib.repr(value)}")
    facts: dict[str, float] = {}
    for key, given in value.items():
        if key in NUTRIMENTS and type(given) in (float, int) and 0 <= given < 1e12:
            facts[key] = float(given)
        elif label := nutriment_label(str(key)[:80]):
            amount = _amount(given, *label, f"{field}.{key}", strict)
            if amount is not None:
                facts.setdefault(label[0], amount)
        elif strict and given is not None:
            raise RecipeError(f"{field}: unknown nutriment {reprlib.repr(key)}. Use {', '.join(NUTRIMENTS)}")
    if "salt_g" in facts:
        facts.setdefault("sodium_mg", facts.pop("salt_g") * _SODIUM_MG_PER_SALT_G)
    return facts


def _amount(given: Any, name: str, unit: str, field: str, strict: bool) -> float | None:
    """One fact in the unit that ends its `name`. `unit` applies unless the value carries its own."""
    if isinstance(given, dict) and "value" in given:
        given = f"{given['value']} {given.get('unitText') or given.get('unit') or ''}"
    if given is None:
        return None
    wanted = name.rpartition("_")[2]
    if isinstance(given, str):
        text = unicodedata.normalize("NFKC", given.strip()[:80])
        measures = [found for found in _MEASURE.finditer(text) if found["unit"] != "%"]
        if not measures or text.startswith("#"):  # a spreadsheet's #DIV/0! is no zero
            if strict and given.strip():
                raise RecipeError(f"{field}: expected a number, got {reprlib.repr(given)}")
            return None
        found = next((found for found in measures if found["unit"].lower() == wanted), measures[0])
        unit = _UNIT_OF.get(found["unit"].lower(), unit)
        given = _decimal(found["number"], _grouping(found, name, unit)) * (-1 if found["minus"] else 1)
    amount = checked_number(given, field)
    if (unit, wanted) == ("g", "mg") and amount > _MOST_GRAMS_OF_A_MG_NUTRIMENT:
        return amount
    return round(amount * _FACTORS[unit, wanted], 6) if (unit, wanted) in _FACTORS else amount


def _grouping(found: re.Match[str], name: str, unit: str) -> str:
    """A serving holds thousands of kJ or mg of sodium, and never thousands of grams."""
    if name != "energy_kcal" and (name, unit) != ("sodium_mg", "mg"):
        return ""
    dot_groups = unit == "kj" or (found["number"][1:2] == "." and (unit == "kcal" or bool(found["unit"])))
    return ".," if dot_groups else ","


def _facts_in_text(text: str, field: str, strict: bool) -> dict[str, str]:
    """Read "Calories: 315", "8.5 g fat" and the like, a line or a comma apart."""
    facts: dict[str, str] = {}
    for part in _FACT_SEPARATOR.split(plain_text(text)):
        if re.search(r"(?i)per 100 ?(?:g|ml)", part):
            break  # what follows is not per serving
        if found := _MEASURE.search(part):
            before, after = part[: found.start()], part[found.end() :].partition("(")[0]
            labels = (before, after, found["unit"] + after)
            if label := next((label for label in labels if nutriment_label(label[:80])), None):
                facts.setdefault(label, part[found.start() :])
    if strict and text.strip() and not facts:
        raise RecipeError(f"{field}: expected a mapping such as {{'energy_kcal': 315}}, got {reprlib.repr(text)}")
    return facts


def _facts_in_list(items: list[Any] | tuple[Any, ...], field: str) -> Any:
    if all(isinstance(item, str) for item in items):
        return _facts_in_text("\n".join(items)[:_LONGEST_FACTS_TEXT], field, strict=False)
    if all(isinstance(item, dict) and "name" in item for item in items):
        return {str(item.get("name")): {"value": item.get("amount"), **item} for item in items}
    if len(items) != 1 + len(_DAILY_VALUES):
        return items[0] if len(items) == 1 else items
    kcal, *percentages = (checked_number(item, field) for item in items)
    shares = zip(_DAILY_VALUES.items(), percentages, strict=True)
    return {"energy_kcal": kcal} | {name: daily * percent / 100 for (name, daily), percent in shares}
