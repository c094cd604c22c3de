"""Recipes in rows, with their vectors and the lookups over them. Not thread-safe: RecipeIndex holds the lock."""

import reprlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recipe_embed.errors import RecipeError
from recipe_embed.filters import RecipeFilter
from recipe_embed.keywords import Keywords, title_key
from recipe_embed.recipe import Recipe

Id = str | int


class Shelf:
    """Changes are only noted, and each lookup catches up when it is next used, so many small ones cost no more than
    one large one. Call `settle` before reading rows."""

    def __init__(self, recipes: list[Recipe], vectors: NDArray[np.float32], keywords: Keywords | None = None) -> None:
        # A reader may keep `recipes` and `vectors`: their rows are added to or copied, and never moved in place.
        self.recipes = recipes
        self.vectors = vectors
        self._new_vectors: list[NDArray[np.float32]] = []
        self._dropped: set[int] = set()
        self._keywords = keywords or Keywords()
        self._filter = RecipeFilter()
        self._title_keys: list[str] = []
        self._rows_by_title: dict[str, list[int]] = {}
        self._rows_by_id: dict[Id | None, list[int]] = {}
        _file_rows(self._rows_by_id, [recipe.id for recipe in recipes], 0)

    def __len__(self) -> int:
        return len(self.recipes) - len(self._dropped)

    def append(self, recipes: list[Recipe], vectors: NDArray[np.float32]) -> None:
        _file_rows(self._rows_by_id, [recipe.id for recipe in recipes], len(self.recipes))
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
        self.recipes, self._title_keys = self._left(self.recipes), self._left(self._title_keys)
        self._dropped, self._rows_by_id, self._rows_by_title = set(), {}, {}
        _file_rows(self._rows_by_id, [recipe.id for recipe in self.recipes], 0)
        _file_rows(self._rows_by_title, self._title_keys, 0)

    def keywords(self) -> Keywords:
        self._keywords = self._keywords.covering(self.recipes)
        return self._keywords

    def filter(self) -> RecipeFilter:
        if len(self._filter) < len(self.recipes):
            self._filter.add(self.recipes[len(self._filter) :])
        return self._filter

    def rows_titled(self, title: str) -> list[int]:
        """Whatever the case, accents, spaces and punctuation."""
        first = len(self._title_keys)
        keys = [title_key(recipe.title) for recipe in self.recipes[first:]]
        _file_rows(self._rows_by_title, keys, first)
        self._title_keys += keys
        return [row for row in self._rows_by_title.get(title_key(title), ()) if row not in self._dropped]

    def rows_with_id(self, id: Id | None) -> list[int]:
        return [] if id is None else [row for row in self._rows_by_id.get(id, ()) if row not in self._dropped]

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

    def _left(self, items: Sequence[Any]) -> list[Any]:
        return [item for row, item in enumerate(items) if row not in self._dropped]


def _file_rows(rows_by_key: dict[Any, list[int]], keys: Collection[Any], first: int) -> None:
    for row, key in enumerate(keys, first):
        rows_by_key.setdefault(key, []).append(row)
