"""Exact filters over a list of recipes: ingredients to include and exclude, and limits on nutriments."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from recipe_embed.errors import RecipeError
from recipe_embed.food_phrases import Words, clauses
from recipe_embed.food_terms import HOLDS, IS, foods_in, is_diet, keys_of, requirements
from recipe_embed.nutriments import NUTRIMENTS
from recipe_embed.recipe import Recipe

Terms = str | Iterable[str] | None
Limits = Mapping[str, tuple[float | None, float | None]] | None
Mask = NDArray[np.bool_]

MIN_COVERAGE = 0.9  # the share of a recipe that an estimate must account for before a limit trusts it
MAX_TERMS = 1000
MAX_TERM_LENGTH = 200

_MANY_CLAUSES = 1000  # a food with this many, such as gluten, takes milliseconds to look up
_MAX_REMEMBERED = 128


class RecipeFilter:
    """Says which recipes pass. Rows are in the order of adding, and close up when some are removed."""

    def __init__(self, recipes: Iterable[Recipe] = ()) -> None:
        # Lines repeat, and their clauses far more so. Each distinct clause is read once and has a number.
        self._clause_numbers: dict[str, int] = {}
        self._clauses_with: defaultdict[str, list[int]] = defaultdict(list)  # by key
        self._slots_with: list[array[int]] = []  # by clause number
        # A recipe keeps its slot for good, so that removing one rewrites none of the above.
        self._recipes: list[Recipe | None] = []
        self._slot_of_row = np.empty(0, np.intp)
        self._has_lines = np.empty(0, np.bool_)
        self._common: dict[tuple[Words, str], Mask] = {}  # what `_having` gave for foods with very many clauses
        self._values: dict[str, NDArray[np.float64]] = {}  # by nutriment, filled when a limit first needs it
        self._estimates: dict[int, Mapping[str, float]] = {}  # by slot
        self.add(recipes)

    def __len__(self) -> int:
        return len(self._slot_of_row)

    def add(self, recipes: Iterable[Recipe]) -> None:
        """Append recipes, in time that depends on them alone."""
        first = len(self._recipes)
        added = list(recipes)
        lists_by_line: dict[str, list[array[int]]] = {}
        has_lines = np.zeros(len(added), np.bool_)
        for slot, recipe in enumerate(added, first):
            lists: list[array[int]] = []
            for ingredient in recipe.ingredients:
                line = ingredient.text or ingredient.name
                if line not in lists_by_line:
                    lists_by_line[line] = [self._slots_of(clause) for clause in clauses(line)]
                lists += lists_by_line[line]
            for slots in lists:
                slots.append(slot)
            has_lines[slot - first] = bool(lists)
        self._recipes += added
        self._common.clear()
        self._has_lines = np.concatenate([self._has_lines, has_lines])
        self._slot_of_row = np.concatenate([self._slot_of_row, np.arange(first, len(self._recipes))])

    def remove(self, rows: Iterable[int]) -> None:
        """Drop these rows. Later ones move up, as with `np.delete`."""
        rows = list(rows)
        for slot in self._slot_of_row[rows].tolist():
            self._recipes[slot] = None
        self._slot_of_row = np.delete(self._slot_of_row, rows)

    def mask(self, include: Terms = None, exclude: Terms = None, limits: Limits = None) -> Mask:
        """True for each row that has all of `include`, none of `exclude`, and known values within `limits`."""
        wanted, unwanted, bounds = _foods(include, "include"), _foods(exclude, "exclude"), _bounds(limits)
        passes = np.ones(len(self._recipes), np.bool_)
        for alternatives in wanted:
            passes &= np.logical_or.reduce([self._having(food, IS) for food in alternatives])
        if unwanted:
            passes &= self._has_lines  # without them, nothing shows a recipe to be free of anything
        for food in chain.from_iterable(unwanted):
            passes &= ~self._having(food, HOLDS)
        for nutriment, (low, high) in bounds.items():
            values = self._column(nutriment)
            passes &= (low <= values) & (values <= high)  # false for NaN, the unknown value
        return passes[self._slot_of_row]

    def _slots_of(self, clause: str) -> "array[int]":
        number = self._clause_numbers.get(clause)
        if number is None:
            number = self._clause_numbers[clause] = len(self._slots_with)
            self._slots_with.append(array("i"))
            for key in keys_of(clause):
                self._clauses_with[key].append(number)
        return self._slots_with[number]

    def _having(self, food: Words, mark: str) -> Mask:
        """The slots whose recipe has the food."""
        if (food, mark) in self._common:
            return self._common[food, mark]
        numbers = set.intersection(*map(self._clauses_with_any, requirements(food, mark)))
        found = np.zeros(len(self._recipes), np.bool_)
        found[np.frombuffer(b"".join(map(self._slots_with.__getitem__, numbers)), np.intc)] = True
        if len(numbers) >= _MANY_CLAUSES and len(self._common) < _MAX_REMEMBERED:
            self._common[food, mark] = found
        return found

    def _clauses_with_any(self, keys: Words) -> set[int]:
        return set().union(*(self._clauses_with.get(key, ()) for key in keys))

    def _column(self, nutriment: str) -> NDArray[np.float64]:
        values = self._values.get(nutriment, np.empty(0))
        if len(values) < len(self._recipes):
            added = [self._value(slot, nutriment) for slot in range(len(values), len(self._recipes))]
            values = self._values[nutriment] = np.concatenate([values, added])
        return values

    def _value(self, slot: int, nutriment: str) -> float:
        """The stated value per serving, or else a trustworthy estimate, or else NaN."""
        recipe = self._recipes[slot]
        if recipe is None:
            return math.nan
        if nutriment in recipe.nutriments:
            return recipe.nutriments[nutriment]
        if not recipe.servings:  # the estimate would be of the whole recipe, and a limit is per serving
            return math.nan
        if slot not in self._estimates:
            self._estimates[slot] = _trusted_estimate(recipe)
        return self._estimates[slot].get(nutriment, math.nan)


def estimated_values(recipe: Recipe, limits: Limits) -> dict[str, float]:
    """The limited values that the recipe does not state, and that a limit takes from the estimate instead."""
    unstated = [key for key in _bounds(limits) if key not in recipe.nutriments]
    estimate = _trusted_estimate(recipe) if unstated and recipe.servings else {}
    return {key: estimate[key] for key in unstated if key in estimate}


def _trusted_estimate(recipe: Recipe) -> dict[str, float]:
    """The estimated nutriments that account for nearly all of the recipe, both by lines and by mass."""
    estimate = recipe.estimate_nutriments()
    if estimate.coverage < MIN_COVERAGE:
        return {}
    weighed = [(ingredient.grams, ingredient.nutriments) for ingredient in recipe.ingredients if ingredient.grams]
    allowed = (1 - MIN_COVERAGE) * sum(grams for grams, _ in weighed)
    partial = [(grams, known) for grams, known in weighed if len(known) < len(NUTRIMENTS)]
    return {
        key: value
        for key, value in estimate.items()
        if not partial or sum(grams for grams, known in partial if key not in known) <= allowed
    }


def _foods(terms: Terms, option: str) -> list[list[Words]]:
    if terms is None:
        return []
    if isinstance(terms, bytes | Mapping) or not isinstance(terms, Iterable):
        raise RecipeError(f"{option} must be a list of ingredients, not {type(terms).__name__}")
    foods = []
    for count, term in enumerate([terms] if isinstance(terms, str) else terms):
        if not isinstance(term, str):
            raise RecipeError(f"{option} must hold strings, not {type(term).__name__}")
        if count >= MAX_TERMS or len(term) > MAX_TERM_LENGTH:
            raise RecipeError(f"{option} takes at most {MAX_TERMS} terms of {MAX_TERM_LENGTH} characters")
        named = foods_in(term)
        if not named:
            raise RecipeError(f"{option} has a term that names no ingredient: {term!r}")
        if any(is_diet(food) for alternatives in named for food in alternatives):
            raise RecipeError(
                f"{option} takes ingredients, and {term!r} is a diet: name the foods to avoid in exclude, "
                "such as 'nuts', 'gluten', 'meat, seafood' or 'animal products'"
            )
        foods += named
    return foods


def _bounds(limits: Limits) -> dict[str, tuple[float, float]]:
    if limits is None:
        return {}
    if not isinstance(limits, Mapping):
        raise RecipeError("limits must map nutriments to (low, high), such as {'energy_kcal': (None, 500)}")
    bounds = {}
    for nutriment, pair in limits.items():
        if nutriment not in NUTRIMENTS:
            raise RecipeError(f"unknown nutriment {nutriment!r} in limits: use one of {', '.join(NUTRIMENTS)}")
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise RecipeError(f"the limit on {nutriment} must be (low, high), with None for an open end, not {pair!r}")
        low, high = _bound(nutriment, pair[0], -math.inf), _bound(nutriment, pair[1], math.inf)
        if low > high:
            raise RecipeError(f"the limit on {nutriment} has its low end, {low:g}, above its high end, {high:g}")
        if pair[0] is not None or pair[1] is not None:  # two open ends, as from an empty form, limit nothing
            bounds[nutriment] = (low, high)
    return bounds


def _bound(nutriment: str, value: object, open_end: float) -> float:
    if value is None:
        return open_end
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            if not math.isnan(value):
                return float(value)
    raise RecipeError(f"the limit on {nutriment} needs numbers or None, not {value!r}")
