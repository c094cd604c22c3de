"""From features to vectors through a bundle's graphs.

Each `plan_` method does the Python work at once, and returns a job that is almost all ONNX Runtime and so can
run on another thread. int8 ranges are fixed and padding adds exact zeros, so an item gets the same vector whatever
else is in its batch.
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
# Graphs that join the others, since for one item most of the time goes on starting runs and fetching weights.
ONE_RECIPE, ONE_QUERY = "one_recipe", "one_query"
_ONE_RECIPE_TOKENS = 256  # of its title and new names, which are all padded to the longest
_THREADED_TOKENS = 32  # on longer texts, threads change some float results, and so their int8 rounding
_CACHED_NAMES = 20_000  # 61 MB
_LONGEST_CACHED_NAME = 80
_PADDING = (0.0,) * INGREDIENT_INPUTS


class _Table(NamedTuple):
    """The plan for a table of BERT vectors."""

    rows: dict[Text, int]
    cached: list[bytes]  # the first rows, in the form that joins quickest
    long: list[tuple[int, list[Tokens]]]  # then a row for each text of several windows: (depth, windows)
    runs: list[tuple[int, int, Feeds]]  # then the rest: (depth, first row, inputs)
    names: list[Text]  # to remember

    @property
    def unread(self) -> int:
        return len(self.rows) - len(self.cached) - len(self.long)


class Engine:
    def __init__(self, bundle: Bundle, device: str, precision: str | None = None) -> None:
        self._bundle, self._dims, self._device = bundle, bundle.dims, device
        self._precision = precision or ("fp16" if device == "cuda" else "int8")
        self._float: type[np.floating] = np.float16 if self._precision == "fp16" else np.float32
        self._budget = TOKEN_BUDGET[device]
        tokenizer = Tokenizer.from_file(str(bundle.folder / TOKENIZER))
        lexicon = (bundle.folder / LEXICON).read_text("utf-8").split()
        self._reader = TextReader(tokenizer, lexicon, self._dims["hashed_words"], self._dims["positions"])
        self._sessions: dict[tuple[int, str, int], ort.InferenceSession] = {}
        self._name_vectors: dict[Text, bytes] = {}
        self._width = self._dims["width"] + self._dims.get("look_width", 0)
        self._absent = np.zeros(self._width, self._float).tobytes()
        self._dim, self._joins = bundle.dim, f"{ONE_RECIPE}.{self._precision}.onnx" in bundle.checksums

    def plan_recipes(self, recipes: Sequence[Features]) -> Job:
        if self._joins and len(recipes) == 1 and (joined := self._plan_one_recipe(recipes[0])):
            return joined
        dims = self._dims
        names = [[(name, dims["name_depth"]) for name in recipe.names] for recipe in recipes]
        titles = [(r.title, dims["layers" if title_stands_alone(r) else "title_depth"]) for r in recipes]
        steps = [(recipe.steps, dims["steps_depth"]) for recipe in recipes]
        table = self._plan_table([name for listed in names for name in listed], titles + steps)
        row = table.rows.__getitem__
        runs = []
        for slots, numbers in batches([_round_up(len(listed) or 1, self._slot_step) for listed in names], self._budget):
            some = [recipes[number] for number in numbers]
            feeds = self._fusion_feeds(some, [list(map(row, names[number])) for number in numbers], slots)
            feeds["titles"] = np.array([row(titles[number]) for number in numbers], np.int32)
            feeds["steps"] = np.array([row(steps[number]) for number in numbers], np.int32)
            feeds["present"] = np.array([recipe.present for recipe in some], self._float)
            runs.append((numbers, feeds))

        def job() -> Vectors:
            texts, vectors = self._fill(table), np.empty((len(recipes), self._dim), np.float32)
            for numbers, feeds in runs:
                vectors[numbers] = texts.feed(self._session("fusion"), feeds)
            return vectors

        return job

    def plan_queries(self, queries: Sequence[str], threads: int = 1) -> Job:
        """A lone query is mostly the reading of BERT's weights, which several `threads` can share."""
        if self._joins and len(queries) == 1 and len(windows := self._reader.windows(queries[0])) == 1:
            feeds = self._tokens(windows)
            threads = threads if len(windows[0]) <= _THREADED_TOKENS * TOKEN_BYTES else 1
            return lambda: self._session(ONE_QUERY, threads).run(["vectors"], feeds)[0]
        texts = [(query, self._dims["layers"]) for query in queries]
        table = self._plan_table([], texts)
        return lambda: self._fill(table).feed(self._session("query"), {})[[table.rows[text] for text in texts]]

    def plan_ingredients(self, ingredients: Sequence[Ingredient]) -> Job:
        names = [(ingredient.name.lower(), self._dims["name_depth"]) for ingredient in ingredients]
        table = self._plan_table(names, [])
        feeds: Feeds = {
            "names": np.array([table.rows[name] for name in names], np.int32),
            "ingredient_inputs": ingredient_inputs([ingredient_values(i, 0) for i in ingredients], self._float),
        }
        return lambda: self._fill(table).feed(self._session("ingredient"), feeds)

    def _plan_one_recipe(self, recipe: Features) -> Job | None:
        """None unless it has all three parts, and none is long."""
        if not (all(recipe.present) and all(recipe.names)):
            return None
        names = [(name, self._dims["name_depth"]) for name in recipe.names]
        known, new = self._look_up(names)
        short = [window for text in (recipe.title, *(name for name, _ in new)) for window in self._reader.windows(text)]
        steps = self._reader.windows(recipe.steps)
        if len(steps) > 1 or len(short) * max(map(len, short)) > _ONE_RECIPE_TOKENS * TOKEN_BYTES:
            return None
        rows = {name: row for row, name in enumerate([*new, *known], 2)}  # after the steps and the title
        feeds = self._fusion_feeds([recipe], [[rows[name] for name in names]], _round_up(len(names), self._slot_step))
        feeds |= self._tokens(short) | self._tokens(steps, "steps_")
        feeds["texts"] = self._rows([*known.values(), self._absent])

        def job() -> Vectors:
            vectors, read = self._session(ONE_RECIPE).run(["vectors", "read"], feeds)
            self._remember(zip(new, read[2:], strict=True))
            return np.asarray(vectors)

        return job

    def _fusion_feeds(self, recipes: Sequence[Features], name_rows: Sequence[list[int]], slots: int) -> Feeds:
        rows: list[int] = []
        values: list[tuple[float, ...]] = []
        weights: list[float] = []
        for recipe, own_rows in zip(recipes, name_rows, strict=True):
            spare = slots - len(own_rows)
            rows += own_rows + [0] * spare
            values += [*recipe.ingredient_values, *[_PADDING] * spare]
            weights += novelty(recipe.names) + [0.0] * spare
        return {
            "names": np.array(rows, np.int32),
            "counts": np.array(list(map(len, name_rows)), np.int32),
            "novelty": np.array(weights, self._float).reshape(len(recipes), slots),
            "ingredient_inputs": ingredient_inputs(values, self._float).reshape(len(recipes), slots, -1),
            "recipe_inputs": recipe_inputs([recipe.recipe_values for recipe in recipes], self._float),
        }

    @property
    def _slot_step(self) -> int:
        return 16 if self._device == "cuda" else 4

    def _look_up(self, names: Iterable[Text]) -> tuple[dict[Text, bytes], list[Text]]:
        """The names that are cached, and the others."""
        known: dict[Text, bytes] = {}
        new_names = []
        for name in dict.fromkeys(names):
            vector = self._name_vectors.get(name)
            if vector is None:
                new_names.append(name)
            else:
                known[name] = vector
        return known, new_names

    def _remember(self, names: Iterable[tuple[Text, Vectors]]) -> None:
        if len(self._name_vectors) > _CACHED_NAMES:
            self._name_vectors.clear()
        for name, vector in names:
            if len(name[0]) <= _LONGEST_CACHED_NAME:
                self._name_vectors[name] = vector.tobytes()

    def _plan_table(self, names: Iterable[Text], others: Iterable[Text]) -> _Table:
        known, new_names = self._look_up(names)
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
        for _, numbers in batches(lengths, self._budget):
            yield numbers, self._tokens([windows[number] for number in numbers])

    def _tokens(self, windows: Sequence[Tokens], prefix: str = "") -> Feeds:
        tokens, lengths = stack(windows, self._padded(max(map(len, windows)) // TOKEN_BYTES))
        return {f"{prefix}tokens": tokens, f"{prefix}lengths": lengths}

    def _padded(self, length: int) -> int:
        if self._device == "cuda":  # a GPU minds the number of runs more than the padding
            return min(max(16, 1 << (length - 1).bit_length()), self._dims["positions"])
        return min(_round_up(length, 2 if length <= 16 else 8 if length <= 64 else 32), self._dims["positions"])

    def _fill(self, table: _Table) -> HostRows | DeviceRows:
        array = self._rows(table.cached + self._pooled(table.long) + [self._absent] * table.unread)
        on_device = self._precision == "fp16"
        texts = DeviceRows(array, self._device) if on_device else HostRows(array)
        for depth, start, feeds in table.runs:
            texts.fill(start, self._session(f"bert{depth}"), feeds)
        if not on_device:
            self._remember((name, array[table.rows[name]]) for name in table.names)
        return texts

    def _rows(self, rows: Iterable[bytes]) -> Vectors:
        return np.frombuffer(bytearray().join(rows), self._float).reshape(-1, self._width)

    def _pooled(self, texts: Sequence[tuple[int, list[Tokens]]]) -> list[bytes]:
        read: dict[tuple[int, Tokens], Vectors] = {}
        for depth in {depth for depth, _ in texts}:
            windows = [window for own_depth, own in texts if own_depth == depth for window in own]
            for numbers, feeds in self._batches(windows):
                vectors = self._session(f"bert{depth}").run(["vectors"], feeds)[0]
                read.update(zip([(depth, windows[number]) for number in numbers], vectors, strict=True))
        means = (np.average([read[depth, window] for window in own], 0, window_shares(own)) for depth, own in texts)
        return [mean.astype(self._float).tobytes() for mean in means]

    def _session(self, graph: str, threads: int = 1) -> ort.InferenceSession:
        key = os.getpid(), graph, threads  # a session does not survive a fork
        if key not in self._sessions:
            path = self._bundle.folder / f"{graph}.{self._precision}.onnx"
            self._sessions[key] = open_session(path, self._device, threads, saturates=self._bundle.saturates)
        return self._sessions[key]


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
