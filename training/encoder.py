"""Runs the PyTorch model on features and text: for training, evaluation and the exporter's parity check."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from recipe_embed.features import Features, ingredient_inputs, novelty, recipe_inputs, title_stands_alone
from recipe_embed.text import TOKEN_BYTES, TextReader, Tokens, batches, stack, window_shares
from training.model import RecipeModel
from training.precision import fast_type, mixed_precision
from training.word_bags import WordBags

T = TypeVar("T")
_TOKEN_BUDGET = 16_384
_REMEMBERED_TOKENS = 6_000_000  # 4.6 GB at MiniLM's width
_LONG_TEXT = 24  # tokens; shorter texts have no words to spare for dropout


class Encoded(NamedTuple):
    recipes: Tensor  # (n, dim + look_dim), of any length
    queries: Tensor
    parts: Tensor  # (n, 3, part_width)
    present: Tensor  # (n, 3)


class FrozenStates(dict[tuple[int, Tokens], Tensor]):
    """What BERT's frozen layers gave, by (number of layers, window). Most texts come round many times."""

    tokens = 0


class Encoder:
    def __init__(self, model: RecipeModel, reader: TextReader) -> None:
        self.model, self.reader = model, reader
        self.frozen_layers, self.frozen_states, self.word_dropout = 0, FrozenStates(), 0.0

    @property
    def device(self) -> torch.device:
        return self.model.bert.tokens.weight.device

    def __call__(self, recipes: Sequence[Features], queries: Sequence[str] = ()) -> Encoded:
        model, dims = self.model, self.model.dims
        roles = (
            [(name, dims.name_depth) for recipe in recipes for name in recipe.names],
            [(r.title, dims.layers if title_stands_alone(r) else dims.title_depth) for r in recipes],
            [(recipe.steps, dims.steps_depth) for recipe in recipes],
            [(query, dims.layers) for query in queries],
        )
        name_vectors, titles, steps, query_vectors = self.texts(list(chain(*roles))).split(list(map(len, roles)))
        values = np.concatenate([ingredient_inputs(recipe.ingredient_values) for recipe in recipes])
        ingredients = model.ingredient_encoder(name_vectors, self._tensor(values))
        parts = model.parts(self._aggregate(ingredients, recipes), titles, steps)
        present = self._tensor(np.array([recipe.present for recipe in recipes], np.float32))
        counts = self._tensor(np.array([len(recipe.names) for recipe in recipes]))
        inputs = self._tensor(recipe_inputs([recipe.recipe_values for recipe in recipes]))
        fused = model.fuse(model.fill(parts, present), present, counts, inputs)
        if model.look:
            fused = model.look.eval()(
                WordBags.of(recipes, self.reader, self.device).summed(model.look.words), fused.float()
            )
        return Encoded(fused.float(), model.query(query_vectors).float(), parts.float(), present)

    def texts(self, requests: Sequence[tuple[str, int]]) -> Tensor:
        """BERT's vector for each (text, depth). Each distinct one is computed once."""
        rows = {request: row for row, request in enumerate(dict.fromkeys(requests))}
        by_depth: dict[int, list[tuple[Tokens, int, float]]] = defaultdict(list)
        for (text, depth), row in rows.items():
            windows = self.reader.windows(text)
            by_depth[depth] += [
                (window, row, share) for window, share in zip(windows, window_shares(windows), strict=True)
            ]
        order, reads = [], []
        for depth, items in by_depth.items():
            lengths = [self._padded(len(window) // TOKEN_BYTES) for window, *_ in items]
            for length, numbers in batches(lengths, _TOKEN_BUDGET):
                order += [items[number] for number in numbers]
                reads.append(self._read([items[number][0] for number in numbers], length, depth))
        cls, words, weights = zip(*reads, strict=True)
        vectors = torch.cat(cls).float()
        if lexicon := self.model.bert.lexicon:
            # One call for the whole batch, since each call makes a gradient as large as the lexicon.
            flat_words, flat_weights = (torch.cat([t.flatten() for t in tensors]) for tensors in (words, weights))
            counts = torch.cat([(tensor > 0).sum(1) for tensor in words])
            real = flat_words > 0
            vectors = vectors + lexicon(flat_words[real].long(), flat_weights[real], counts.cumsum(0) - counts)
        owners = self._tensor(np.array([row for _, row, _ in order]))
        shares = self._tensor(np.array([share for *_, share in order], np.float32))
        pooled = vectors.new_zeros(len(rows), vectors.shape[1]).index_add(0, owners, vectors * shares[:, None])
        return pooled.index_select(0, self._tensor(np.array([rows[request] for request in requests])))

    def _read(self, windows: list[Tokens], length: int, depth: int) -> tuple[Tensor, Tensor, Tensor]:
        bert, frozen, count = self.model.bert, min(self.frozen_layers, depth - 1), len(windows)
        windows = _filled_out(windows)
        tokens, lengths = map(self._tensor, stack(windows, length))
        states = self._remembered(windows, length, frozen) if frozen else bert.embed(tokens)
        dtype = torch.bfloat16 if torch.is_autocast_enabled(self.device.type) else torch.float32
        states = bert.advance(states.to(dtype), lengths, frozen, depth - 1).to(dtype)
        cls, weights = bert.reader(depth).layer((states, lengths)), bert.weigh(states, tokens[..., 1], depth)
        if length > _LONG_TEXT:
            weights = F.dropout(weights, self.word_dropout, self.model.training)
        return cls[:count], tokens[:count, :, 1], weights[:count]

    @torch.no_grad()
    def _remembered(self, windows: list[Tokens], length: int, layers: int) -> Tensor:
        bert, known = self.model.bert, self.frozen_states
        found = {window: known[layers, window] for window in windows if (layers, window) in known}
        missing = [window for window in dict.fromkeys(windows) if window not in found]
        for _, numbers in batches([length] * len(missing), 1024):  # few enough to stay in the processor's cache
            some = [missing[number] for number in numbers]
            tokens, lengths = map(self._tensor, stack(_filled_out(some), length))
            with mixed_precision(self.device):
                states = bert.advance(bert.embed(tokens).to(fast_type(self.device)), lengths, 0, layers).bfloat16()
            for window, rows in zip(some, states, strict=False):
                found[window] = rows
                if known.tokens < _REMEMBERED_TOKENS:
                    known[layers, window] = rows.clone()
                    known.tokens += length
        return torch.stack([found[window] for window in windows])

    def _padded(self, length: int) -> int:
        """The next of 4, 6, 8, 12, 16, 24 and so on. A few large batches train faster than many exact ones."""
        power = max(4, 1 << (length - 1).bit_length())
        return min(power * 3 // 4 if length <= power * 3 // 4 and power > 4 else power, self.model.dims.positions)

    def _aggregate(self, ingredients: Tensor, recipes: Sequence[Features]) -> Tensor:
        counts = [len(recipe.names) for recipe in recipes]
        weights = self._tensor(np.array([*chain.from_iterable(novelty(r.names) for r in recipes), 0], np.float32))
        starts = np.array([0, *accumulate(counts)])
        rows = F.pad(ingredients.float(), (0, 0, 0, 1))  # so that a batch with no ingredients has a row to pad with
        order, pooled = [], []
        for slots, numbers in batches([max(8, -(-count // 8) * 8) for count in counts], _TOKEN_BUDGET):
            filled = _filled_out(numbers)
            index = self._tensor(np.minimum(starts[filled, None] + np.arange(slots), len(ingredients)))
            real = self._tensor(np.array(counts)[filled])
            pooled.append(self.model.set_aggregator(F.embedding(index, rows), weights[index], real)[: len(numbers)])
            order += numbers
        return torch.cat(pooled).float()[self._tensor(np.argsort(order))]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _filled_out(items: list[T]) -> list[T]:
    """Repeats the first item up to one of a few sizes, as PyTorch compiles a bfloat16 kernel for each new shape."""
    step = max(1, (1 << len(items).bit_length()) // 8)
    return items + items[:1] * (-len(items) % step)
