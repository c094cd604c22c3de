"""The one featuriser: what the model sees of a recipe, in training and in the SDK."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from recipe_embed.ingredient import Ingredient
from recipe_embed.nutriments import NUTRIMENTS, estimate
from recipe_embed.recipe import Recipe

# Part of every model id. Raise it with any change, here or in the line parser, that moves a vector.
FEATURISER_VERSION = 1

INGREDIENT_INPUTS = len(NUTRIMENTS) + 1  # per 100 g, then the share of the recipe's mass
RECIPE_INPUTS = 2 * len(NUTRIMENTS)  # per serving, then per 100 g
UNKNOWN = -1.0  # known values are never negative

# The least amount of each nutriment that matters to an eater. Values enter as log(1 + value / this).
_SMALL_AMOUNTS = (20.0, 1.0, 0.5, 2.0, 1.0, 0.5, 1.0, 20.0, 5.0)
_SMALL_SHARE = 0.01
_INGREDIENT_UNITS = np.array((*_SMALL_AMOUNTS, _SMALL_SHARE))
_RECIPE_UNITS = np.array(_SMALL_AMOUNTS * 2)
_LARGEST_INPUT = 4.0  # far above any real food, so that a typo cannot swamp the vector
_NANS = (nan,) * len(NUTRIMENTS)


class Features(NamedTuple):
    """One recipe. Numbers are raw, with NaN for unknown; `ingredient_inputs` and `recipe_inputs` scale them."""

    title: str
    names: list[str]
    steps: str
    ingredient_values: list[tuple[float, ...]]
    recipe_values: tuple[float, ...]

    @property
    def present(self) -> tuple[bool, bool, bool]:
        """Whether there are ingredients, a title and steps."""
        return bool(self.names), bool(self.title), bool(self.steps)


def featurise(recipe: Recipe) -> Features:
    """Nothing here changes when a recipe is doubled or its ingredients are reordered."""
    # One order for any input order keeps floating-point sums, and so int8 rounding, exactly the same.
    ingredients = sorted(recipe.ingredients, key=_name_and_mass)
    mass = sum([ingredient.grams or 0.0 for ingredient in ingredients])
    totals = _in_order(estimate(ingredients, None))
    servings, hundreds_of_grams = recipe.servings or nan, mass / 100 or nan
    per_serving = map(recipe.nutriments.get, NUTRIMENTS, [total / servings for total in totals])
    return Features(
        recipe.title or "",
        [ingredient.name.lower() for ingredient in ingredients],
        " ".join(recipe.steps),
        [ingredient_values(ingredient, mass) for ingredient in ingredients],
        (*per_serving, *[total / hundreds_of_grams for total in totals]),
    )


def title_stands_alone(features: Features) -> bool:
    """Such a title is all there is to go on, and is cheap, so BERT reads it at full depth, like a query."""
    return not (features.names or features.steps)


def novelty(names: Sequence[str]) -> list[float]:
    """For each name, the share of its words that is its own. Three kinds of pepper are not three times the pepper."""
    words = [name.split() or [name] for name in names]
    uses = Counter(chain.from_iterable(words))
    return [sum([1 / uses[word] for word in own]) / len(own) for own in words]


def ingredient_values(ingredient: Ingredient, recipe_mass: float) -> tuple[float, ...]:
    """Nutriments per 100 g, and the share of `recipe_mass`, which is unknown where that is 0."""
    share = ingredient.grams / recipe_mass if recipe_mass and ingredient.grams is not None else nan
    return (*map(ingredient.nutriments.get, NUTRIMENTS, _NANS), share)


def ingredient_inputs(values: ArrayLike, dtype: DTypeLike = np.float32) -> NDArray[np.floating]:
    """(n, INGREDIENT_INPUTS) for the nutriment MLP."""
    return _scaled(values, _INGREDIENT_UNITS).astype(dtype)


def recipe_inputs(values: ArrayLike, dtype: DTypeLike = np.float32) -> NDArray[np.floating]:
    """(n, RECIPE_INPUTS) for the recipe nutriment MLP."""
    return _scaled(values, _RECIPE_UNITS).astype(dtype)


def _scaled(values: ArrayLike, units: NDArray[np.float64]) -> NDArray[np.float64]:
    logs = np.log1p(np.array(values).reshape(-1, len(units)) / units) / 2
    return np.fmax(np.minimum(logs, _LARGEST_INPUT), UNKNOWN)  # fmax replaces NaN


def _in_order(nutriments: Mapping[str, float]) -> tuple[float, ...]:
    return tuple(map(nutriments.get, NUTRIMENTS, _NANS))


def _name_and_mass(ingredient: Ingredient) -> tuple[str, float]:
    return ingredient.name.lower(), ingredient.grams or 0.0
