"""Recipes as weighted lists of words, from which training sums the look's bags without running BERT."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from recipe_embed.features import Features, ingredient_inputs, novelty
from recipe_embed.text import TextReader, window_shares
from training.layers import Bag
from training.look import name_weights, word_weights

_Words = tuple[np.ndarray, np.ndarray]  # lexicon rows, and their weights


class WordBags(NamedTuple):
    """Three bags for each recipe, in the order of PARTS, laid end to end."""

    words: Tensor
    weights: Tensor
    sizes: Tensor  # (recipes, 3)

    @classmethod
    def of(cls, recipes: Sequence[Features], reader: TextReader, device: torch.device | str = "cpu") -> "WordBags":
        def read(text: str) -> _Words:
            windows = reader.windows(text)
            rows = [np.frombuffer(window, np.int32)[1::2].copy() for window in windows]
            return _mix([(r, word_weights(torch.from_numpy(r)[None])[0].numpy()) for r in rows], window_shares(windows))

        read_name, bags = cache(read), []
        for recipe in recipes:
            inputs = torch.from_numpy(ingredient_inputs(recipe.ingredient_values))
            shares = name_weights(torch.tensor([novelty(recipe.names)]), inputs[None])[0].tolist()
            bags += [_mix(list(map(read_name, recipe.names)), shares), read(recipe.title), read(recipe.steps)]
        words, weights = (torch.from_numpy(np.concatenate(arrays)).to(device) for arrays in zip(*bags, strict=True))
        return cls(words.long(), weights.float(), torch.tensor([len(w) for w, _ in bags], device=device).view(-1, 3))

    def some(self, rows: Tensor) -> "WordBags":
        totals = self.sizes.sum(1)
        shifts = (totals.cumsum(0)[rows] - totals[rows].cumsum(0)).repeat_interleave(totals[rows])
        positions = torch.arange(len(shifts), device=shifts.device) + shifts
        return WordBags(self.words[positions], self.weights[positions], self.sizes[rows])

    def summed(self, table: Bag, dropout: float = 0.0) -> Tensor:
        """(recipes, 3 * width)."""
        sizes = self.sizes.flatten()
        return table(self.words, F.dropout(self.weights, dropout), sizes.cumsum(0) - sizes).view(len(self.sizes), -1)


def _mix(bags: Sequence[_Words], shares: Sequence[float]) -> _Words:
    """Their weighted sum, with each word once. Row 0 is no word."""
    words = np.concatenate([[0], *(words for words, _ in bags)])
    weights = np.concatenate([[0], *(weights * share for (_, weights), share in zip(bags, shares, strict=True))])
    distinct, places = np.unique(words, return_inverse=True)
    return distinct[1:], np.bincount(places, weights)[1:]
