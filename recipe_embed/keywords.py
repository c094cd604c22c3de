"""BM25 over the recipes' words. bm25s weighs them, and this keeps the weights as recipes come and go."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from recipe_embed.recipe import Recipe
from recipe_embed.words import singular

# k1 is low because repetition says little here: a food is named in the list, and again in each step that uses it.
_K1, _B = 0.5, 0.75
# Weights depend a little on the mean length of a recipe, so they are redone once this share of the recipes is new.
_MOST_CHANGED = 0.1
_STOP_WORDS = frozenset(
    {"a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "i", "if", "in", "into", "is", "it", "of", "on"}
    | {"or", "that", "the", "then", "these", "this", "to", "until", "with", "you", "your"}
)
_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "'": "", "’": "", "\xad": ""})
_ACCENT = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_CACHED = 40


def _plain_words(text: str) -> list[str]:
    """Words and numbers in lower case, without accents or apostrophes."""
    if text.isascii():
        return _WORD.findall(text.lower().replace("'", ""))
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_LETTERS)
    return _WORD.findall(_ACCENT.sub("", letters))


def title_key(title: str) -> str:
    """What "Crème-Brûlée & Pear" and "creme brulee and pear" share."""
    return "".join(_plain_words(title.replace("&", " and ").replace("™", "")))


def _token_keywords(token: str) -> tuple[str, ...]:
    return tuple(singular(word) for word in _plain_words(token) if word not in _STOP_WORDS and not word[0].isdigit())


_cached_keywords = lru_cache(1 << 16)(_token_keywords)


def keywords(text: str) -> list[str]:
    """The words that say something, in the singular and without numbers."""
    return [
        word
        for token in text.split()
        for word in (_cached_keywords(token) if len(token) <= _LONGEST_CACHED else _token_keywords(token))
    ]


_NUTRIMENT_WORDS = frozenset(
    keywords(
        "calories cal kcal energy fat saturated carbs carbohydrates sugar fiber fibre protein sodium salt cholesterol"
    )
)
_DEGREE_WORDS = frozenset(
    keywords("low lower lowest less least few fewer little light reduced minimal high higher highest more most much")
    + keywords("lots plenty rich packed full under over")
)


def query_keywords(query: str) -> list[str]:
    """Only the vectors can judge a wish such as "low fat", whose words would find "duck fat, low heat".

    So those words are marked and match nothing, which leaves BM25 only the rest of the query's weight.
    """
    words = keywords(query)
    if _NUTRIMENT_WORDS.isdisjoint(words) or _DEGREE_WORDS.isdisjoint(words):
        return words
    return [f"?{word}" if word in _NUTRIMENT_WORDS or word in _DEGREE_WORDS else word for word in words]


def recipe_keywords(recipe: Recipe) -> list[str]:
    lines = [ingredient.text or ingredient.name for ingredient in recipe.ingredients]
    return keywords(" ".join([recipe.title, *lines, *recipe.steps, recipe.description, recipe.cuisine, *recipe.tags]))


@dataclass(frozen=True)
class Keywords:
    """A sparse matrix of words by recipes, holding BM25's term weights before the rarity of the word is applied.

    It is never changed in place, so a search can go on using it while another thread adds recipes.
    """

    size: int = 0  # recipes
    changes: int = 0  # recipes added or removed since all were weighed together
    mean_length: float = 0.0
    numbers: dict[str, int] = field(default_factory=dict)  # by word
    # Word n has the entries from starts[n] to starts[n + 1] of rows and weights.
    starts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    rows: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    weights: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))

    def scores(self, words: Iterable[str]) -> NDArray[np.float32]:
        """Each recipe's BM25 score as a share, from 0 to 1, of the most that these words could score."""
        scores, most = np.zeros(self.size, np.float32), 0.0
        for word in dict.fromkeys(words):
            number = self.numbers.get(word)
            start, end = (0, 0) if number is None else self.starts[number : number + 2]
            rarity = np.float32(_idf(end - start, self.size))
            np.add.at(scores, self.rows[start:end], rarity * self.weights[start:end])
            most += float(rarity)
        return scores / (most or 1.0)

    def covering(self, recipes: Sequence[Recipe]) -> "Keywords":
        """The matrix for `recipes`, of which this one has the first `size`."""
        changes = self.changes + len(recipes) - self.size
        if changes > _MOST_CHANGED * self.size:
            return _weighed(recipes, Keywords())
        if len(recipes) == self.size:
            return self
        new = _weighed(recipes[self.size :], self)
        starts = np.pad(self.starts, (0, len(new.starts) - len(self.starts)), "edge")
        places = np.repeat(starts[1:], np.diff(new.starts))
        rows = np.insert(self.rows, places, new.rows + self.size)
        weights = np.insert(self.weights, places, new.weights)
        return Keywords(len(recipes), changes, self.mean_length, new.numbers, starts + new.starts, rows, weights)

    def keeping(self, kept: NDArray[np.bool_]) -> "Keywords":
        """The matrix without the rows where `kept` is false."""
        stays, size = kept[self.rows], int(kept.sum())
        return replace(
            self,
            size=size,
            changes=self.changes + self.size - size,
            starts=self.starts - np.searchsorted(np.flatnonzero(~stays), self.starts),
            rows=(np.cumsum(kept, dtype=np.int32) - 1)[self.rows[stays]],
            weights=self.weights[stays],
        )


def _idf(having: NDArray[np.int64] | int, size: int) -> NDArray[np.float64]:
    """Lucene's, as in bm25s."""
    return np.log1p((size - having + 0.5) / (having + 0.5))


def _weighed(recipes: Sequence[Recipe], earlier: Keywords) -> Keywords:
    """A matrix of these recipes alone, with the word numbers and the mean length of an earlier one."""
    numbers = dict(earlier.numbers)
    texts = [[numbers.setdefault(word, len(numbers)) for word in recipe_keywords(recipe)] for recipe in recipes]
    if not any(texts):
        return Keywords(len(recipes), numbers=numbers, starts=np.zeros(len(numbers) + 1, np.int64))
    from bm25s import BM25

    own_length = sum(map(len, texts)) / len(texts)
    mean_length = earlier.mean_length or own_length
    # bm25s compares lengths with the mean of what it is given. These k1 and b make that `mean_length` instead.
    by_length = _B * own_length / mean_length
    model = BM25(k1=_K1 * (1 - _B + by_length), b=by_length / (1 - _B + by_length), method="lucene")
    matrix = model.build_index_from_ids(list(numbers.values()), texts, show_progress=False)
    starts = matrix["indptr"].astype(np.int64)
    having = np.diff(starts)
    weights = matrix["data"] / np.repeat(_idf(having, len(texts)).astype(np.float32), having)
    return Keywords(len(recipes), 0, mean_length, numbers, starts, matrix["indices"].astype(np.int32), weights)
