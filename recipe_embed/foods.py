"""The food table: which USDA food a cook's name means, and what its cups, slices and pieces weigh."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from recipe_embed.errors import RecipeError
from recipe_embed.ingredient import FrozenNutriments, Ingredient
from recipe_embed.units import GRAMS, INCHES, MILLILITRES, canonical_unit

FORMAT_VERSION = 1
WHOLE_NAME = "="  # marks a listed name that longer names do not match: "chicken curry" is not "curry"
DEFAULT_TABLE = Path(__file__).parent / "bundle" / "foods.json"

# Words that turn a food into another of the table's foods wherever they stand in the line, by the table's word for it.
STATES = {
    **{word: word for word in ("dried", "cooked", "boneless", "skinless", "ground", "fresh", "frozen", "smoked")},
    **{word: word for word in ("canned", "juiced", "zested", "unsalted", "unsweetened", "lean", "bonein")},
    **{"tinned": "canned", "dry": "dried", "leftover": "cooked", "boiled": "cooked", "steamed": "cooked"},
    **{
        "boned": "boneless",
        "skinned": "skinless",
        "minced": "minced",
        "bone-in": "bonein",
        "bone in": "bonein",
        "juice": "juiced",
        "zest": "zested",
        "wholemeal": "wholemeal",
    },
    **{"lowfat": "lowfat", "light": "lowfat", "nonfat": "nonfat", "lowsodium": "lowsodium", "sugarfree": "sugarfree"},
}

# A name may end in one of these and still mean the food before it. Where the food has a portion of that name, a count
# is of those portions: "2 garlic cloves".
_FORMS = frozenset(
    {"ball", "bit", "bite", "blend", "bulb", "chunk", "clove", "crumble", "crumb", "cube", "cutlet", "fillet", "filet"}
    | {"flake", "floret", "half", "head", "heart", "leaf", "link", "meat", "piece", "pod", "portion", "quarter", "rib"}
    | {"rasher", "ring", "root", "round", "section", "segment", "sheet", "slice", "spear", "sprig", "square", "stalk"}
    | {"steak", "stem", "stick", "strip", "thread", "tip", "twist", "wedge", "kernel", "shaving", "curl", "frond"}
    | {"sachet", "pot", "bag", "can", "tin", "pack", "packet", "flavor", "shell", "flesh", "pulp", "loaf", "bunch"}
    | {"roast", "joint", "chop", "crown", "top", "part", "breast", "leg", "tender", "crystal", "granule"}
)
_MADE_OF_ANYTHING = frozenset({"broth", "stock", "extract", "jam", "jelly", "preserves", "sausage", "sausages"})
_PLANT_BASED = frozenset({"vegan", "vegetarian", "veggie", "meatless", "plant", "nondairy", "soy", "soya"})
_SIZE_FACTORS = {"small": 0.7, "medium": 1.0, "large": 1.4}
_SHARES_OF_ONE = {
    **dict.fromkeys(("head", "bulb", "ear", "root", "pod", "round", "shell", "ball", "disk", "recipe", "roast"), 1.0),
    **{"half": 0.5, "quarter": 0.25, "wedge": 0.125, "slice": 0.1},
}
_PIECES = frozenset({"piece", "fillet", "steak", "cutlet", "chop", "portion", "link", "stalk", "rib", "stick", "sheet"})
_LARGEST_PIECE = 250.0  # grams: a piece of salmon is a whole portion, but a piece of turkey is not a turkey
_USUAL_GRAMS = {  # where the food has no such portion of its own
    **{"can": 400.0, "jar": 340.0, "bottle": 350.0, "carton": 450.0, "package": 250.0, "bag": 280.0, "box": 350.0},
    **{"container": 225.0, "tub": 250.0, "pot": 150.0, "punnet": 250.0, "block": 225.0, "bar": 100.0, "loaf": 450.0},
    **{"envelope": 28.0, "sachet": 15.0, "bunch": 100.0, "sprig": 1.0, "leaf": 0.5, "slice": 25.0, "square": 28.0},
    **{"strip": 5.0, "cube": 10.0, "stalk": 15.0, "stem": 3.0, "fillet": 150.0},
}

_LETTERS = re.compile(r"[a-z\d%]+")
_SYNONYM = re.compile(
    r"\b(?:(?:low|reduced|lower|less|half|part|non|no) (?:fat|sodium|salt|skim)"
    r"|(?:fat|sugar|meat|dairy) free|non dairy)\b"
)
_WORD_SYNONYMS = {
    **{"chilli": "chili", "chile": "chili", "chilly": "chili", "chillie": "chili", "chily": "chili", "lite": "light"},
    **{"yoghurt": "yogurt", "leave": "leaf", "halve": "half", "loave": "loaf", "filet": "fillet", "tinned": "canned"},
    **{"cooky": "cookie", "browny": "brownie", "veggy": "veggie", "flavour": "flavor", "flavoured": "flavored"},
    **{"flavouring": "flavoring", "colouring": "coloring", "stock": "broth", "n": "and", "wholewheat": "wholemeal"},
}
_CONTEXT = re.compile(r" (?<!skin )(?<!bone )(?:in|with|on|without|made|seasoned with) ")


def name_words(name: str) -> list[str]:
    """`name` as the table spells it: lower-case singular words without accents."""
    text = name[-200:].lower().replace("'", "").replace("&", " and ").replace("-", " ")
    if not text.isascii():
        text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    if "fat" in text or "sodium" in text or "free" in text or " salt" in text or "skim" in text or "dairy" in text:
        text = _SYNONYM.sub(_diet_word, text)
    return [*map(_singular, _LETTERS.findall(text.replace("whole wheat", "wholemeal")))]


def _diet_word(match: re.Match[str]) -> str:
    phrase = match[0]
    if phrase.endswith(("sodium", "salt")):
        return "lowsodium"
    if "meat" in phrase or "dairy" in phrase:
        return "vegan"
    return "sugarfree" if phrase == "sugar free" else "nonfat" if phrase.startswith(("no", "fat")) else "lowfat"


@lru_cache(maxsize=8192)
def _singular(word: str) -> str:
    if len(word) > 3 and word[-1] == "s" and word[-2] not in "su":
        if word.endswith("ies") and len(word) > 4:
            word = word[:-3] + "y"
        else:
            word = word[:-2] if word.endswith(("oes", "ches", "shes", "xes", "sses")) else word[:-1]
    return _WORD_SYNONYMS.get(word, word)


class Food(NamedTuple):
    """A row of the table."""

    description: str
    nutriments: Mapping[str, float]  # per 100 g
    portions: Mapping[str, float]  # grams, by unit or size; "each" is one item and "cup" gives the density
    counted_in: str | None = None  # the portion that a plain count means, where the name says: "garlic cloves"

    def weigh(self, amount: float, unit: str | None, size: str | None = None) -> float | None:
        """The grams in `amount` of `unit` (None for a count), or None if the table cannot tell."""
        portions = self.portions
        if unit in MILLILITRES and (unit == "cup" or unit not in portions):
            grams: float | None = portions["cup"] * MILLILITRES[unit] / MILLILITRES["cup"]
        elif unit in INCHES:
            if "inch" not in portions:
                return portions.get("each")  # "9 inch pie crust"
            grams = portions["inch"] * INCHES[unit]
        elif portion := unit or self.counted_in:
            grams = self._portion(portion)
        elif size and size in portions:
            return amount * portions[size]
        else:
            grams = portions.get("each")
        return None if grams is None else amount * grams * (_SIZE_FACTORS[size] if size else 1.0)

    def _portion(self, unit: str) -> float | None:
        if unit in self.portions:
            return self.portions[unit]
        each = self.portions.get("each")
        if each is None:
            return _USUAL_GRAMS.get(unit)
        if unit in _SHARES_OF_ONE:
            return each * _SHARES_OF_ONE[unit]
        return min(each, _LARGEST_PIECE) if unit in _PIECES else _USUAL_GRAMS.get(unit)


class FoodTable:
    """Foods by the names that cooks use, read from a file that `export/food_table.py` builds."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            table = json.loads(Path(path).read_bytes())
            version = table["format"]
            if version <= FORMAT_VERSION:
                self._nutriments: list[str] = table["nutriments"]
                self._rows: list[list] = table["foods"]  # description, values, portions, rows by state
                self._names: dict[str, int] = table["names"]  # -1 marks a name that must not match by its ending
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RecipeError(f"{path}: cannot read the food table ({error})") from error
        if version > FORMAT_VERSION:
            raise RecipeError(f"{path}: food table format {version} needs a newer recipe-embed")
        self._foods: dict[int, Food] = {}

    def lists(self, name: str) -> bool:
        """Whether the table has this very name."""
        return " ".join(name_words(name)) in self._names

    def needs_noun(self, kind: str, noun: str) -> bool:
        """Whether `kind` only says what sort of `noun` is meant, as "duck" does for stock and "water" does not."""
        food = self.match(kind)
        if food is None:
            return " " not in kind or kind.istitle()
        return noun.lower() in _MADE_OF_ANYTHING and food.nutriments.get("energy_kcal", 0) > 40

    def match(self, name: str, context: Sequence[str] = ()) -> Food | None:
        """The food that `name` means, or None. `context` holds other words of the line, which may give its state."""
        words = name_words(name)
        key = " ".join(words)
        row = self._names.get(key, self._names.get(WHOLE_NAME + key))
        unused: list[str] = []
        end = len(words)
        if row is None:
            if cut := _CONTEXT.search(name):  # "tuna in olive oil" is not oil
                words = name_words(name[: cut.start()])
            row, start, end = self._longest_ending(words)
            unused = words[:start]
        if row < 0:
            return None
        if name.endswith("eppers") and row == self._names.get("pepper"):  # the spice has no plural
            row = self._names.get("sweet pepper", row)
        food = self._food(self._in_state(row, (*unused, *context)))
        if food.nutriments.get("cholesterol_mg") and not _PLANT_BASED.isdisjoint(unused):
            return None
        if end < len(words) or words[-1] in food.portions:
            return food._replace(counted_in=canonical_unit(words[-1]) or words[-1])
        return food

    def complete(self, ingredient: Ingredient) -> Ingredient:
        """Fill in the grams, food and nutriments that `ingredient` lacks. What it has is kept, key by key."""
        name, amount, spelling, grams, nutriments, description, text = ingredient
        unit = canonical_unit(spelling) if spelling else None
        food = self._match_inverted(name, ("canned",) if unit == "can" else ())
        if grams is None and amount is not None:
            size = spelling.lower() if spelling and spelling.lower() in _SIZE_FACTORS else None
            if unit in GRAMS:
                grams = amount * GRAMS[unit]
            elif food and (unit is not None or size or not spelling):
                grams = food.weigh(amount, unit, size)
        if food:
            nutriments = FrozenNutriments({**food.nutriments, **nutriments}) if nutriments else food.nutriments
            description = description or food.description
        return Ingredient(name, amount, spelling, grams, nutriments, description, text)

    def _match_inverted(self, name: str, context: Sequence[str]) -> Food | None:
        """Match a name that may be written as in an index: "Oil, olive, salad or cooking"."""
        head, _, rest = name.partition("(")[0].partition(",")
        if not rest:
            return self.match(head, context)
        kind, context = rest.partition(",")[0], [*context, *name_words(rest)]
        if self.lists(f"{head} {kind}"):
            return self.match(f"{head} {kind}", context)
        return self.match(f"{kind} {head}", context) or self.match(kind, context) or self.match(head, context)

    def _longest_ending(self, words: list[str], forms_left: int = 3) -> tuple[int, int, int]:
        """The row of the longest listed name that `words` end in (-1 if none), and where it starts and ends."""
        end = len(words)
        row, start = -1, 0
        for first in range(max(end - 5, 0), end):
            found = self._names.get(" ".join(words[first:]))
            if found is not None:
                row, start = found, first
                if first < end - 1:
                    return row, start, end
        # "Cloves" and "steak" are foods, but in "garlic cloves" and "tuna steak" they are forms of another.
        if forms_left and end > 1 and words[-1] in _FORMS:
            whole = self._longest_ending(words[:-1], forms_left - 1)
            if whole[0] >= 0:
                return whole
        return row, start, end

    def _in_state(self, row: int, words: Iterable[str]) -> int:
        for word in words:
            if word in STATES:
                row = self._rows[row][3].get(STATES[word], row)
        return row

    def _food(self, row: int) -> Food:
        food = self._foods.get(row)
        if food is None:
            description, values, portions, _ = self._rows[row]
            known = {
                key: float(value) for key, value in zip(self._nutriments, values, strict=True) if value is not None
            }
            food = self._foods.setdefault(row, Food(description, FrozenNutriments(known), portions))
        return food


@cache
def default_foods() -> FoodTable:
    """The table that ships with the package, read on first use."""
    return FoodTable(DEFAULT_TABLE)
