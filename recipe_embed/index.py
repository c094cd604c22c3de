"""RecipeIndex: search, similar recipes and duplicates over recipes held in memory."""

import os
import reprlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recipe_embed import index_file
from recipe_embed.duplicates import DEFAULT_THRESHOLD, duplicate_groups
from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError
from recipe_embed.filters import Limits, Mask, Terms, estimated_values
from recipe_embed.ingredient import NO_NUTRIMENTS
from recipe_embed.keywords import query_keywords, recipe_keywords, title_key
from recipe_embed.negation import split_exclusions
from recipe_embed.recipe import Recipe, as_recipe, is_one_recipe, iter_recipes
from recipe_embed.shelf import Id, Shelf

MAX_QUERY = 10_000  # characters
KEYWORD_SHARE = 0.15  # of a score; the cosine has the rest
_TITLE_BONUS = 2.0  # other scores lie between -1 and 1


class Hit(NamedTuple):
    """`estimated` holds the values per serving that passed a limit as estimates, the recipe not stating them."""

    recipe: Recipe
    score: float
    estimated: Mapping[str, float] = NO_NUTRIMENTS


class _Question(NamedTuple):
    """What a search ranks by. With neither vector nor words, recipes stay in the order of adding."""

    vector: NDArray[np.float32] | None
    words: list[str]
    title: str = ""  # recipes with this title come first
    implied: tuple[str, ...] = ()  # exclusions that the query states
    itself: Recipe | None = None


class RecipeIndex:
    """Recipes to search. Safe to share between threads. `embedder` is by default the model that ships."""

    def __init__(self, recipes: Any = (), *, embedder: RecipeEmbedder | None = None, progress: bool = False) -> None:
        self.embedder = embedder or RecipeEmbedder()
        self._lock = threading.Lock()
        self._shelf = Shelf([], np.empty((0, self.embedder.dim), np.float32))
        self.add(recipes, progress=progress)

    def add(self, recipes: Any, *, replace: bool = False, progress: bool = False) -> None:
        """Add one recipe or many: all of them or, after an error, none.

        An id that the index already has is an error, unless `replace` says to drop the recipes that have it.
        """
        added = list(iter_recipes(recipes))
        vectors = self.embedder.encode(added, progress=progress)
        with self._lock:
            taken = [row for id in dict.fromkeys(r.id for r in added) for row in self._shelf.rows_with_id(id)]
            if taken and not replace:
                old = self._shelf.recipes[taken[0]]
                raise RecipeError(f"the id {old.id!r} is taken, by {old.title!r}. To replace it, pass replace=True")
            self._shelf.drop(taken)
            self._shelf.append(added, vectors)

    def remove(self, recipes: Any) -> None:
        """Remove one recipe for each id or recipe given: all of them or, if one is not there, none."""
        is_one = is_one_recipe(recipes) or isinstance(recipes, str | bytes) or not isinstance(recipes, Iterable)
        unwanted = [_recipe_or_id(item) for item in ([recipes] if is_one else recipes)]
        with self._lock:
            rows: set[int] = set()
            for item in unwanted:
                # One row each, so that removing a duplicate leaves its original.
                copies = [row for row in self._rows_of(item) if row not in rows]
                rows.update(copies[-1:])
            self._shelf.drop(rows)

    def search(
        self, query: Any, k: int = 10, *, include: Terms = None, exclude: Terms = None, limits: Limits = None
    ) -> list[Hit]:
        """The best `k` recipes that pass the filters. A str is text; a Path, bytes or a PIL image is a photo."""
        _check_k(k)
        if is_one_recipe(query) or query is None or isinstance(query, list | tuple):
            raise RecipeError(f"query: expected a text or a photo, got {reprlib.repr(query)}. Use similar for a recipe")
        if not isinstance(query, str):
            return self._answer(_Question(self.embedder.encode_image([query])[0], []), k, include, exclude, limits)
        if len(query) > MAX_QUERY:
            raise RecipeError(f"query: {len(query):,} characters; the limit is {MAX_QUERY:,}")
        if not (query.strip() or include or exclude or limits):
            raise RecipeError("query: empty, and there is no filter")
        text, implied = split_exclusions(query)
        vector = self.embedder.encode_query(text) if text.strip() else None
        return self._answer(_Question(vector, query_keywords(text), query, implied), k, include, exclude, limits)

    def similar(
        self, recipe: Any, k: int = 10, *, include: Terms = None, exclude: Terms = None, limits: Limits = None
    ) -> list[Hit]:
        """Like `search`, for the recipes most like a recipe, or like the one with an id. It is never among them."""
        _check_k(k)
        wanted = _recipe_or_id(recipe)
        if not isinstance(wanted, Recipe):
            with self._lock:
                wanted = self._shelf.recipes[self._rows_of(wanted)[0]]
        question = _Question(self.embedder.encode(wanted), recipe_keywords(wanted), itself=wanted)
        return self._answer(question, k, include, exclude, limits)

    def duplicates(self, threshold: float = DEFAULT_THRESHOLD) -> list[list[Recipe]]:
        """Groups of copies of one recipe, in the order of adding. A lower `threshold` lets ingredients differ more."""
        recipes = list(self)
        return [[recipes[row] for row in group] for group in duplicate_groups(recipes, threshold)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which replaces an older one only once it is whole."""
        with self._lock:
            shelf = self._settled()
            contents = index_file.Contents(list(shelf.recipes), shelf.vectors, shelf.keywords())
        index_file.write(path, contents, self.embedder.model_id)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, embedder: RecipeEmbedder | None = None, progress: bool = False
    ) -> "RecipeIndex":
        """Open a saved index. If another model made it, its recipes are embedded again."""
        index = cls(embedder=embedder)
        recipes, vectors, words = index_file.read(path, index.embedder.model_id)
        if vectors is None:
            vectors = index.embedder.encode(recipes, progress=progress)
        index._shelf = Shelf(recipes, vectors, words)
        return index

    def __len__(self) -> int:
        with self._lock:
            return len(self._shelf)

    def __iter__(self) -> Iterator[Recipe]:
        with self._lock:
            return iter(list(self._settled().recipes))

    def __contains__(self, recipe: Any) -> bool:
        """Whether the index has this id, or this recipe or its id."""
        wanted = _recipe_or_id(recipe)
        id = wanted.id if isinstance(wanted, Recipe) else wanted
        with self._lock:
            return bool(self._shelf.rows_with_id(id) or self._shelf.rows_of(wanted))

    def __repr__(self) -> str:
        return f"<RecipeIndex of {len(self):,} recipes, {self.embedder.model_id}>"

    def __getstate__(self) -> tuple[RecipeEmbedder, list[Recipe], NDArray[np.float32]]:
        with self._lock:
            shelf = self._settled()
            return self.embedder, list(shelf.recipes), shelf.vectors

    def __setstate__(self, state: tuple[RecipeEmbedder, list[Recipe], NDArray[np.float32]]) -> None:
        self.embedder, recipes, vectors = state
        self._lock, self._shelf = threading.Lock(), Shelf(recipes, vectors)

    def _settled(self) -> Shelf:
        self._shelf.settle()
        return self._shelf

    def _rows_of(self, wanted: Recipe | Id) -> list[int]:
        if rows := self._shelf.rows_of(wanted):
            return rows
        name = f"the recipe {wanted.title!r}" if isinstance(wanted, Recipe) else f"the id {reprlib.repr(wanted)}"
        raise RecipeError(f"{name} is not in the index")

    def _answer(self, question: _Question, k: int, include: Terms, exclude: Terms, limits: Limits) -> list[Hit]:
        with self._lock:  # the arithmetic below needs none, so searches run side by side
            shelf = self._settled()
            recipes, vectors = shelf.recipes, shelf.vectors
            titled = shelf.rows_titled(question.title) if title_key(question.title) else []
            passes = _passing(shelf, include, exclude, limits)
            if question.implied:
                is_free = shelf.filter().mask(exclude=question.implied)
                is_free[titled] = True  # the title "Flourless cake" finds that cake, though it has almond flour
                passes &= is_free
            if question.itself:
                passes[shelf.rows_of(question.itself)] = False
            matrix = shelf.keywords() if question.words else None
        scores = np.zeros(len(vectors), np.float32) if question.vector is None else vectors @ question.vector
        if matrix:
            scores = (1 - KEYWORD_SHARE) * scores + KEYWORD_SHARE * matrix.scores(question.words)
        scores[titled] += _TITLE_BONUS
        best = _best_rows(scores, passes, k)
        return [Hit(recipes[row], float(scores[row]), estimated_values(recipes[row], limits)) for row in best]


def _passing(shelf: Shelf, include: Terms, exclude: Terms, limits: Limits) -> Mask:
    if all(option is None for option in (include, exclude, limits)):
        return np.ones(len(shelf), np.bool_)  # without building the filter
    return shelf.filter().mask(include, exclude, limits)


def _best_rows(scores: NDArray[np.float32], passes: Mask, k: int) -> list[int]:
    """Equal scores keep the order of adding."""
    rows = np.flatnonzero(passes)
    scores = scores[rows]
    if len(rows) > k:
        is_high = scores >= np.partition(scores, -k)[-k]
        rows, scores = rows[is_high], scores[is_high]
    return rows[np.argsort(-scores, kind="stable")[:k]].tolist()


def _check_k(k: object) -> None:
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
        raise RecipeError(f"k: expected a whole number of at least 1, got {reprlib.repr(k)}")


def _recipe_or_id(value: Any) -> Recipe | Id:
    if is_one_recipe(value):
        return as_recipe(value, "recipe")
    try:
        id = Recipe(id=value, title="-").id  # read as a recipe's id is, so that a UUID or a numpy integer finds it
    except RecipeError:
        id = None
    if id is None:
        raise RecipeError(f"expected a recipe or its id, got {reprlib.repr(value)}")
    return id
