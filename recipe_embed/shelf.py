"""Recipes in rows, with their vectors and the lookups over them. Not thread-safe: RecipeIndex holds the lock."""

import reprlib
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable
from itertools import compress
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from recipe_embed.errors import RecipeError
from recipe_embed.filters import RecipeFilter
from recipe_embed.keywords import Keywords, title_key
from recipe_embed.recipe import Recipe

Id = str | int


class Shelf:
    """Changes are only noted, and each lookup catches up when it is next used, so many cost no more than one.

    Call `settle` before reading rows.
    """

    def __init__(self, recipes: list[Recipe], vectors: NDArray[np.float32], keywords: Keywords | None = None) -> None:
        # A reader may keep `recipes` and `vectors`: their rows are added to or copied, and never moved in place.
        self.recipes = recipes
        self.vectors = vectors
        self._new_vectors: list[NDArray[np.float32]] = []
        self._dropped: set[int] = set()
        self._keywords = keywords or Keywords()
        self._filter = RecipeFilter()
        self._ids = _Lookup(attrgetter("id"))
        self._titles = _Lookup(lambda recipe: title_key(recipe.title))

    def __len__(self) -> int:
        return len(self.recipes) - len(self._dropped)

    def append(self, recipes: list[Recipe], vectors: NDArray[np.float32]) -> None:
        self.recipes += recipes
        self._new_vectors.append(vectors)

    def drop(self, rows: Iterable[int]) -> None:
        self._dropped.update(rows)

    def settle(self) -> None:
        """Make the rows of `recipes` and `vectors` those of the recipes that are left."""
        if self._new_vectors:
            self.vectors, self._new_vectors = np.concatenate([self.vectors, *self._new_vectors]), []
        if not self._dropped:
            return
        kept = np.ones(len(self.recipes), np.bool_)
        kept[list(self._dropped)] = False
        self.vectors = self.vectors[kept]
        self._keywords = self._keywords.keeping(kept[: self._keywords.size])
        self._filter.remove(np.flatnonzero(~kept[: len(self._filter)]).tolist())
        self._ids.remove(self._dropped, self.recipes)
        self._titles.remove(self._dropped, self.recipes)
        self.recipes, self._dropped = list(compress(self.recipes, kept.tolist())), set()

    def keywords(self) -> Keywords:
        self._keywords = self._keywords.covering(self.recipes)
        return self._keywords

    def filter(self) -> RecipeFilter:
        if len(self._filter) < len(self.recipes):
            self._filter.add(self.recipes[len(self._filter) :])
        return self._filter

    def rows_titled(self, title: str) -> list[int]:
        """Whatever the case, accents, spaces and punctuation."""
        return [row for row in self._titles.rows(title_key(title), self.recipes) if row not in self._dropped]

    def rows_with_id(self, id: Id | None) -> list[int]:
        return [] if id is None else [row for row in self._ids.rows(id, self.recipes) if row not in self._dropped]

    def rows_of(self, wanted: Recipe | Id) -> list[int]:
        """The rows that equal a recipe, or else those of the one recipe that has its id."""
        if isinstance(wanted, Recipe):
            rows = self.rows_titled(wanted.title) if wanted.id is None else self.rows_with_id(wanted.id)
            equal = [row for row in rows if self.recipes[row] == wanted]
            if equal or wanted.id is None:
                return equal
            wanted = wanted.id
        rows = self.rows_with_id(wanted)
        if any(self.recipes[row] != self.recipes[rows[0]] for row in rows):
            titles = reprlib.repr([self.recipes[row].title for row in rows])
            raise RecipeError(f"{len(rows)} recipes have the id {wanted!r}, so it does not say which: {titles}")
        return rows


class _Lookup:
    """Rows by a key. It files each under a serial number that never changes, so removing some refiles no others."""

    def __init__(self, key_of: Callable[[Recipe], Hashable]) -> None:
        self._key_of = key_of
        self._serials: list[int] = []  # by row, and so rising
        self._serials_with: dict[Hashable, list[int]] = {}

    def rows(self, key: Hashable, recipes: list[Recipe]) -> list[int]:
        first = self._serials[-1] + 1 if self._serials else 0
        for serial, recipe in enumerate(recipes[len(self._serials) :], first):
            self._serials.append(serial)
            self._serials_with.setdefault(self._key_of(recipe), []).append(serial)
        return [bisect_left(self._serials, serial) for serial in self._serials_with.get(key, ())]

    def remove(self, rows: set[int], recipes: list[Recipe]) -> None:
        filed = [row for row in rows if row < len(self._serials)]
        gone = {self._serials[row] for row in filed}
        for key in {self._key_of(recipes[row]) for row in filed}:
            if left := [serial for serial in self._serials_with.pop(key) if serial not in gone]:
                self._serials_with[key] = left
        self._serials = [serial for serial in self._serials if serial not in gone]
