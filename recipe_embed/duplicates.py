"""Groups of copies among many recipes, in about linear time: MinHash proposes pairs, and `likeness` decides."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from recipe_embed.errors import RecipeError
from recipe_embed.keywords import title_key
from recipe_embed.likeness import Profile, content_words, likeness
from recipe_embed.recipe import Recipe

DEFAULT_THRESHOLD = 0.9

_ROUNDS = 18
_HASHES_PER_ROUND = 4
_NEIGHBOURS = 3
_SLACK = 0.2  # how far below the threshold the estimated share of common foods may be
_CACHED_PROFILES = 4096


def duplicate_groups(recipes: Sequence[Recipe], threshold: float = DEFAULT_THRESHOLD) -> list[list[int]]:
    """The positions of the recipes in each group, in order. A copy of a copy is in the same group."""
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 < threshold <= 1:
        raise RecipeError(f"threshold: expected a number above 0 and at most 1, got {threshold!r}")
    profile = lru_cache(_CACHED_PROFILES)(lambda row: Profile(recipes[row]))
    leaders = list(range(len(recipes)))

    def leader(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    for a, b in _candidates(recipes, threshold - _SLACK):
        if leader(a) != leader(b) and likeness(profile(a), profile(b)) >= threshold:
            leaders[leader(b)] = leader(a)
    groups: dict[int, list[int]] = {}
    for row in range(len(recipes)):
        groups.setdefault(leader(row), []).append(row)
    return [group for group in groups.values() if len(group) > 1]


def _candidates(recipes: Sequence[Recipe], least_shared: float) -> list[list[int]]:
    """Pairs with much the same foods. Each round sorts by some of the hashes, and pairs each recipe with the next few.

    Thousands of cakes have the same foods, so rounds take turns to order those by steps, by title and by proportions.
    """
    if len(recipes) < 2:
        return []
    foods = _min_hashes(_food_words(recipes), _ROUNDS * _HASHES_PER_ROUND)
    steps = _min_hashes((content_words(" ".join(recipe.steps)) for recipe in recipes), _ROUNDS)
    titles = np.array([_hash(title_key(recipe.title)) for recipe in recipes])
    proportions = np.array([_proportions(recipe) for recipe in recipes])
    found = []
    for number in range(_ROUNDS):
        ties = ([titles], [proportions], steps[:, number - 2 : number + 1].T)[number % 3]
        order = np.lexsort([*ties, *foods[:, number::_ROUNDS].T])  # the last key comes first
        sorted_foods = foods[order]
        for gap in range(1, _NEIGHBOURS + 1):
            close = (sorted_foods[gap:] == sorted_foods[:-gap]).mean(axis=1) >= least_shared
            a, b = order[:-gap][close], order[gap:][close]
            found.append(np.minimum(a, b) * len(recipes) + np.maximum(a, b))
    return np.column_stack(np.divmod(np.unique(np.concatenate(found)), len(recipes))).tolist()


def _food_words(recipes: Iterable[Recipe]) -> Iterator[Iterable[str]]:
    """The words of each recipe's ingredient names; failing those, of its steps; failing those, its title."""
    words_of_name = cache(content_words)
    for recipe in recipes:
        words = frozenset().union(*[words_of_name(line.name) for line in recipe.ingredients])
        yield words or content_words(" ".join(recipe.steps)) or [title_key(recipe.title)]


def _hash(text: str) -> int:
    return zlib.crc32(text.encode())


def _min_hashes(word_sets: Iterable[Iterable[str]], count: int) -> NDArray[np.uint32]:
    """(sets, count). Two sets agree in a column as often as they share a word."""
    hash_of = cache(_hash)
    sets = [np.array([*map(hash_of, words)] or [0], np.uint32) for words in word_sets]
    starts = np.cumsum([0, *map(len, sets[:-1])])
    hashes = np.concatenate(sets)
    factors = np.random.RandomState(0).randint(0, 2**32, count, np.uint32) | 1  # this generator never changes
    return np.column_stack([np.minimum.reduceat(hashes * factor, starts) for factor in factors])


def _proportions(recipe: Recipe) -> float:
    """A number that moves little unless the foods' shares of the mass do."""
    masses = [(line.grams, _hash(line.food or "")) for line in recipe.ingredients if line.grams]
    return sum(grams * food for grams, food in masses) / sum(grams for grams, _ in masses) if masses else 0.0
