"""From features to vectors through a bundle's graphs.

Each `plan_` method does the Python work at once, and returns a job that is almost all ONNX Runtime and so can
run on another thread. An item is padded by its own length alone, and is batched only with items of the same
padded length, so it goes through the same arithmetic whatever else is in its batch.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from recipe_embed.bundles import LEXICON, TOKENIZER, Bundle
from recipe_embed.features import (
    INGREDIENT_INPUTS,
    Features,
    ingredient_inputs,
    ingredient_values,
    novelty,
    recipe_inputs,
    title_stands_alone,
)
from recipe_embed.ingredient import Ingredient
from recipe_embed.sessions import DeviceRows, Feeds, HostRows, open_session, ort
from recipe_embed.text import TOKEN_BYTES, TextReader, Tokens, batches, stack, window_shares

Vectors = NDArray[np.floating]
Job = Callable[[], Vectors]
Text = tuple[str, int]  # and the BERT depth to read it at

# Positions in one run of a graph. This bounds working memory; on a CPU it also keeps a run in the cache.
TOKEN_BUDGET = {"cpu": 2048, "cuda": 65_536}
_CACHED_NAMES = 30_000
_LONGEST_CACHED_NAME = 80
_PADDING = (0.0,) * INGREDIENT_INPUTS


class _Table(NamedTuple):
    """The plan for a table of BERT vectors."""

    rows: dict[Text, int]
    cached: list[Vectors]  # the first rows
    long: list[tuple[int, list[Tokens]]]  # then a row for each text of several windows: (depth, windows)
    runs: list[tuple[int, int, Feeds]]  # then the rest: (depth, first row, inputs)
    names: list[Text]  # to remember


class Engine:
    def __init__(self, bundle: Bundle, device: str, precision: str | None = None) -> None:
        self._folder, self._dims, self._device = bundle.folder, bundle.dims, device
        self._precision = precision or ("fp16" if device == "cuda" else "int8")
        self._float: type[np.floating] = np.float16 if self._precision == "fp16" else np.float32
        self._budget = TOKEN_BUDGET[device]
        tokenizer = Tokenizer.from_file(str(bundle.folder / TOKENIZER))
        lexicon = (bundle.folder / LEXICON).read_text("utf-8").split()
        self._reader = TextReader(tokenizer, lexicon, self._dims["hashed_words"], self._dims["positions"])
        self._sessions: dict[tuple[int, str, int], ort.InferenceSession] = {}
        self._name_vectors: dict[Text, Vectors] = {}
        self._absent = np.zeros(self._dims["width"], self._float)

    def plan_recipes(self, recipes: Sequence[Features]) -> Job:
        dims = self._dims
        names = [[(name, dims["name_depth"]) for name in recipe.names] for recipe in recipes]
        titles = [(r.title, dims["layers" if title_stands_alone(r) else "title_depth"]) for r in recipes]
        steps = [(recipe.steps, dims["steps_depth"]) for recipe in recipes]
        table = self._plan_table([name for listed in names for name in listed], titles + steps)
        row = table.rows.__getitem__
        runs = []
        for slots, numbers in batches([_round_up(len(listed) or 1, self._slot_step) for listed in names], self._budget):
            name_rows: list[int] = []
            values: list[tuple[float, ...]] = []
            weights: list[float] = []
            for number in numbers:
                spare = slots - len(names[number])
                name_rows += [*map(row, names[number]), *[0] * spare]
                values += [*recipes[number].ingredient_values, *[_PADDING] * spare]
                weights += [*novelty(recipes[number].names), *[0.0] * spare]
            some = [recipes[number] for number in numbers]
            feeds: Feeds = {
                "names": np.array(name_rows, np.int32),
                "titles": np.array([row(titles[number]) for number in numbers], np.int32),
                "steps": np.array([row(steps[number]) for number in numbers], np.int32),
                "counts": np.array([len(recipe.names) for recipe in some], np.int32),
                "present": np.array([recipe.present for recipe in some], self._float),
                "novelty": np.array(weights, self._float).reshape(len(some), slots),
                "ingredient_inputs": ingredient_inputs(values, self._float).reshape(len(some), slots, -1),
                "recipe_inputs": recipe_inputs([recipe.recipe_values for recipe in some], self._float),
            }
            runs.append((numbers, feeds))

        def job() -> Vectors:
            texts, vectors = self._fill(table), np.empty((len(recipes), dims["dim"]), np.float32)
            for numbers, feeds in runs:
                vectors[numbers] = texts.feed(self._session("fusion"), feeds)
            return vectors

        return job

    def plan_queries(self, queries: Sequence[str], threads: int = 1) -> Job:
        """A lone query is mostly the reading of BERT's weights, which several `threads` can share."""
        texts = [(query, self._dims["layers"]) for query in queries]
        table = self._plan_table([], texts)
        return lambda: self._fill(table, threads).feed(self._session("query"), {})[[table.rows[text] for text in texts]]

    def plan_ingredients(self, ingredients: Sequence[Ingredient]) -> Job:
        names = [(ingredient.name.lower(), self._dims["name_depth"]) for ingredient in ingredients]
        table = self._plan_table(names, [])
        feeds: Feeds = {
            "names": np.array([table.rows[name] for name in names], np.int32),
            "ingredient_inputs": ingredient_inputs([ingredient_values(i, 0) for i in ingredients], self._float),
        }
        return lambda: self._fill(table).feed(self._session("ingredient"), feeds)

    @property
    def _slot_step(self) -> int:
        return 16 if self._device == "cuda" else 4

    def _plan_table(self, names: Iterable[Text], others: Iterable[Text]) -> _Table:
        known: dict[Text, Vectors] = {}
        new_names = []
        for name in dict.fromkeys(names):
            vector = self._name_vectors.get(name)
            if vector is None:
                new_names.append(name)
            else:
                known[name] = vector
        long: dict[Text, list[Tokens]] = {}
        short: dict[int, list[tuple[Text, Tokens]]] = {}
        for text in dict.fromkeys([*new_names, *others]):
            if not text[0]:
                known[text] = self._absent
            elif text not in known:
                windows = self._reader.windows(text[0])
                if len(windows) > 1:
                    long[text] = windows
                else:
                    short.setdefault(text[1], []).append((text, windows[0]))
        order, runs = [*known, *long], []
        for depth, items in short.items():
            for numbers, feeds in self._batches([window for _, window in items]):
                runs.append((depth, len(order), feeds))
                order += [items[number][0] for number in numbers]
        rows = dict(zip(order, range(len(order)), strict=True))
        return _Table(rows, list(known.values()), [(text[1], w) for text, w in long.items()], runs, new_names)

    def _batches(self, windows: Sequence[Tokens]) -> Iterable[tuple[list[int], Feeds]]:
        lengths = [self._padded(len(window) // TOKEN_BYTES) for window in windows]
        for length, numbers in batches(lengths, self._budget):
            tokens, true_lengths = stack([windows[number] for number in numbers], length)
            yield numbers, {"tokens": tokens, "lengths": true_lengths}

    def _padded(self, length: int) -> int:
        if self._device == "cuda":  # a GPU minds the number of runs more than the padding
            return min(max(16, 1 << (length - 1).bit_length()), self._dims["positions"])
        return min(_round_up(length, 2 if length <= 16 else 8 if length <= 64 else 32), self._dims["positions"])

    def _fill(self, table: _Table, threads: int = 1) -> HostRows | DeviceRows:
        array = np.empty((len(table.rows), self._dims["width"]), self._float)
        if ready := [*table.cached, *(self._pooled(depth, windows) for depth, windows in table.long)]:
            array[: len(ready)] = ready
        on_device = self._precision == "fp16"
        texts = DeviceRows(array, self._device) if on_device else HostRows(array)
        for depth, start, feeds in table.runs:
            texts.fill(start, self._session(f"bert{depth}", threads), feeds)
        if not on_device:
            if len(self._name_vectors) > _CACHED_NAMES:
                self._name_vectors.clear()
            for name in table.names:
                if len(name[0]) <= _LONGEST_CACHED_NAME:
                    self._name_vectors[name] = array[table.rows[name]].copy()
        return texts

    def _pooled(self, depth: int, windows: list[Tokens]) -> Vectors:
        vectors = np.empty((len(windows), self._dims["width"]))
        for numbers, feeds in self._batches(windows):
            vectors[numbers] = self._session(f"bert{depth}").run(["vectors"], feeds)[0]
        return np.average(vectors, 0, window_shares(windows))

    def _session(self, graph: str, threads: int = 1) -> ort.InferenceSession:
        key = os.getpid(), graph, threads  # a session does not survive a fork
        if key not in self._sessions:
            self._sessions[key] = open_session(self._folder / f"{graph}.{self._precision}.onnx", self._device, threads)
        return self._sessions[key]


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
