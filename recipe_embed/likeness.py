"""Whether two recipes are copies of one, judged by their foods, proportions and steps."""

import re
from functools import cached_property
from math import inf
from statistics import median_low
from typing import NamedTuple

from recipe_embed.ingredient import Ingredient
from recipe_embed.keywords import keywords, title_key
from recipe_embed.recipe import Recipe
from recipe_embed.units import LENGTH_SPELLINGS, UNITS, convert

# The words that come and go when a recipe is converted or rescaled.
_MEASURES = frozenset(
    keywords(" ".join([*UNITS, *LENGTH_SPELLINGS, "degree f c fahrenheit celsius fan gas fl fluid about half"]))
)
# How far, as a factor, an amount may be from its expected value.
_SAME_UNIT = 1.12
_CONVERTED = 1.3  # 1 oz becomes 25 g or 30 g, and a pint 473 ml or 600 ml
_WEIGHED = 2.2  # from cups or pieces to grams, where tables disagree
_TINY_GRAMS = 4  # below this, rounding is as coarse
_RANGE = re.compile(r"[\d¼-¾⅐-⅞] ?(?:to|or|[-–]) ?[\d¼-¾⅐-⅞](?!/)|\d (?:to|or) \d")
_STATED_MASS = re.compile(r"\d[ -]?(?:k?g|gram|oz|ounce|lb|pound)s?\b")
# What a food that only one recipe has counts for. Under another title it makes a variant, as in "... with bacon".
_OTHER_TITLE, _SAME_TITLE, _SAME_TITLE_AND_STEPS = 3.0, 1.0, 0.5

_SAME_STEPS = 0.75  # the share of their words that two methods have in common
# Evidence is counted in lines that agree in food and amount. A line without amounts is half of one.
_TITLE_EVIDENCE = 3
_NEEDED_WITHOUT_STEPS = 4
_NEEDED_AGAINST_STEPS = 9


def content_words(text: str) -> frozenset[str]:
    return frozenset(keywords(text)) - _MEASURES


class _Line(NamedTuple):
    ingredient: Ingredient
    name: frozenset[str]
    words: frozenset[str]  # of the whole line
    share: float  # half for being a line and half by mass; a recipe's shares add up to 1


class _Ratio(NamedTuple):
    """One recipe's amount of a food over the other's."""

    value: float
    tolerance: float
    is_stated: bool = False  # both lines give a mass

    def fits(self, scale: float) -> bool:
        return 1 / self.tolerance <= self.value / scale <= self.tolerance

    def is_excusable(self, scale: float, same_title: bool) -> bool:
        """Tables of weights can be far out. Scaling often passes a line by, or a part of it: "1 cup plus 1 tbsp".

        But under another title, a stated mass that is out of step makes a variant, as in "Double chicken curry".
        """
        lags = min(scale, 1) <= self.value <= max(scale, 1)
        return self.tolerance == _WEIGHED or (lags and (same_title or not self.is_stated))


class Profile:
    """What a comparison needs of a recipe, worked out when it is first needed."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @cached_property
    def title(self) -> str:
        return title_key(self.recipe.title) or self.recipe.title

    @cached_property
    def steps(self) -> frozenset[str]:
        return content_words(" ".join(self.recipe.steps))

    @cached_property
    def lines(self) -> list[_Line]:
        """By name and then by size, so that a food's two lines pair off in any order of listing."""
        ingredients = sorted(self.recipe.ingredients, key=lambda line: (line.name, line.grams or line.amount or 0))
        mass, even = sum(line.grams or 0 for line in ingredients), 1 / len(ingredients)
        return [
            _Line(
                line,
                name := content_words(line.name) or frozenset(keywords(line.name)),
                name.union(keywords(line.text or "")),
                (even + ((line.grams or 0) / mass if mass else even)) / 2,
            )
            for line in ingredients
        ]


def likeness(a: Profile, b: Profile) -> float:
    """From 0 to 1: how much of the ingredients agree, provided that this is no coincidence."""
    same_title = bool(a.title) and a.title == b.title
    have_steps = bool(a.steps and b.steps)
    shared_steps = len(a.steps & b.steps) / len(a.steps | b.steps) if have_steps else 0.0
    if not (a.recipe.ingredients or b.recipe.ingredients):
        return shared_steps if have_steps else float(a.title == b.title and a.recipe.steps == b.recipe.steps)
    if not (a.recipe.ingredients and b.recipe.ingredients):
        return 0.0
    agreement, evidence = _agreement(a.lines, b.lines, same_title, shared_steps >= _SAME_STEPS)
    if shared_steps >= _SAME_STEPS:
        return agreement
    if not (a.steps or b.steps) and a.title == b.title:  # there is nothing else to tell them apart
        return agreement
    needed = _NEEDED_AGAINST_STEPS if have_steps else _NEEDED_WITHOUT_STEPS
    return agreement if evidence + same_title * _TITLE_EVIDENCE >= needed else 0.0


def _agreement(a: list[_Line], b: list[_Line], same_title: bool, same_steps: bool) -> tuple[float, float]:
    """1 less the lines that differ, and the evidence that the others give."""
    pairs, left, right = _paired(a, b)
    # An added line costs its share of the lines plus its share of the mass, and a swapped one that on both sides.
    cost = _OTHER_TITLE if not same_title else _SAME_TITLE_AND_STEPS if same_steps else _SAME_TITLE
    difference = cost * 2 * sum(line.share for line in (*left, *right))
    ratios = [_ratio(one.ingredient, other.ingredient) for one, other in pairs]
    known = [ratio for ratio in ratios if ratio]
    scale = _scale(known)
    evidence = (len(ratios) - len(known)) / 2
    for (one, other), ratio in zip(pairs, ratios, strict=True):
        if ratio and ratio.fits(scale):
            evidence += 1
        elif ratio and not (same_steps and ratio.is_excusable(scale, same_title)):
            difference += one.share + other.share
    return max(1 - difference, 0.0), evidence


def _paired(a: list[_Line], b: list[_Line]) -> tuple[list[tuple[_Line, _Line]], list[_Line], list[_Line]]:
    """The lines that are of the same food, and the rest of each recipe's."""
    waiting: dict[frozenset[str], list[_Line]] = {}
    for line in b:
        waiting.setdefault(line.name, []).append(line)
    pairs, unpaired = [], []
    for line in a:
        if waiting.get(line.name):
            pairs.append((line, waiting[line.name].pop(0)))
        else:
            unpaired.append(line)
    # Another way of writing the amount can move a word into the name or out of it.
    left, right = [], [line for lines in waiting.values() for line in lines]
    for line in unpaired:
        if other := next((one for one in right if line.name <= one.words and one.name <= line.words), None):
            pairs.append((line, other))
            right.remove(other)
        else:
            left.append(line)
    return pairs, left, right


def _ratio(a: Ingredient, b: Ingredient) -> _Ratio | None:
    if not (a.amount and b.amount):
        return _Ratio(a.grams / b.grams, _CONVERTED) if a.grams and b.grams else None
    texts = a.text or "", b.text or ""
    is_rounded = a.unit != b.unit or a.unit in ("g", "ml")
    is_vague = any(map(_RANGE.search, texts)) or (is_rounded and max(a.grams or inf, b.grams or inf) < _TINY_GRAMS)
    state_mass = all(map(_STATED_MASS.search, texts))
    if a.unit == b.unit and not (a.amount == b.amount and state_mass and a.grams != b.grams):
        value, tolerance = a.amount / b.amount, _SAME_UNIT
    elif a.unit != b.unit and (converted := convert(a.amount, a.unit, b.unit)):
        value, tolerance = converted / b.amount, _CONVERTED
    elif a.grams and b.grams:  # also tells "1 can (400 g)" from "1 can (800 g)"
        value, tolerance = a.grams / b.grams, _CONVERTED if state_mass else _WEIGHED
    else:
        return None
    return _Ratio(value, _WEIGHED if is_vague else tolerance, state_mass)


def _scale(ratios: list[_Ratio]) -> float:
    """The factor between the recipes, from the surest amounts."""
    sure = [ratio for ratio in ratios if ratio.tolerance < _WEIGHED] or ratios
    return median_low([ratio.value for ratio in sure]) if sure else 1.0
