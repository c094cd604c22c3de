"""The look: the last dimensions of a recipe's vector, which say what a photo of the dish would show."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.layers import Bag, Dense

SHARPNESS = 36.0  # of cosines, in the soft maximum that hubness is
HUB_GAIN, STEADY_LENGTH = 1.5, 0.25
_PROTOTYPES = 512
_DROPOUT = 0.15
_TEXT_GAIN = 10.0  # brings a unit vector to the size of the bags beside it


class Hubness(nn.Module):
    """How well a unit vector scores with the other side in general: a recipe with photos, or a photo with recipes."""

    def __init__(self, dim: int, prototypes: int) -> None:
        super().__init__()
        self.prototypes = Dense(dim, prototypes, gain=0.0)

    def forward(self, vectors: Tensor) -> Tensor:
        """(n, dim) to (n, 1), in cosines."""
        return (SHARPNESS * self.prototypes(vectors).float()).logsumexp(1, keepdim=True) / SHARPNESS


class Look(nn.Module):
    """Word vectors of its own, summed over each part, then a linear map beside a one-layer MLP.

    Two `axes` are kept for offsets. A recipe has its hubness along the first, where every photo has the same negative
    length. Along the second it is the other way round. So a dot product takes both hubnesses away.
    """

    axes: Tensor

    def __init__(self, words: int, width: int, hidden: int, dim: int, text_dim: int, query_width: int) -> None:
        super().__init__()
        inputs = 3 * width + text_dim
        self.words = Bag(words, width)
        nn.init.zeros_(self.words.weight)  # so that a word which training never meets adds nothing
        self.linear, self.expand = Dense(inputs, dim, gain=0.2), Dense(inputs, hidden, gain=0.6)
        self.contract = Dense(hidden, dim, gain=0.2)
        self.query, self.hubness = Dense(query_width, dim, gain=0.01), Hubness(text_dim + dim, _PROTOTYPES)
        # Every dimension gets a like share of the length and of the axes, which int8 and binary vectors need.
        self.text_length, self.look_length = ((size / (text_dim + dim)) ** 0.5 for size in (text_dim, dim))
        self.register_buffer("axes", F.pad(nn.init.orthogonal_(torch.empty(2, dim)), (text_dim, 0)))

    def read(self, words: Tensor) -> Tensor:
        """(n, length) lexicon rows to each text's bag, (n, width)."""
        return self.words(words, word_weights(words))

    def off_axes(self, vectors: Tensor) -> Tensor:
        """Whole vectors or looks, without their parts along the axes."""
        axes = self.axes[:, -vectors.shape[-1] :]
        return vectors - vectors @ axes.T @ axes

    def plain(self, bags: Tensor, text: Tensor) -> Tensor:
        """The parts' bags, (n, 3 * width), and the text vectors to whole vectors of unit length, with no offsets."""
        text = _unit(text)
        inputs = F.dropout(torch.cat([bags, text * _TEXT_GAIN], 1), _DROPOUT, self.training)
        look = self.linear(inputs) + self.contract(F.dropout(F.gelu(self.expand(inputs)), _DROPOUT, self.training))
        return torch.cat([text * self.text_length, _unit(self.off_axes(look.float())) * self.look_length], 1)

    def forward(self, bags: Tensor, text: Tensor) -> Tensor:
        vectors = self.plain(bags, text)
        return vectors + self.hubness(vectors) * (HUB_GAIN * self.axes[0]) + STEADY_LENGTH * self.axes[1]


def word_weights(words: Tensor) -> Tensor:
    """(n, length): equal for all of a text's words, and 0 at other positions."""
    is_word = (words > 0).float()
    return is_word / (is_word.sum(1, keepdim=True) + 1).sqrt()


def name_weights(novelty: Tensor, ingredient_inputs: Tensor) -> Tensor:
    """(n, slots): an ingredient shows more the larger its share of the mass. Padding has no novelty."""
    weights = novelty * (1 + ingredient_inputs[..., -1].relu())
    return weights / ((weights * weights).sum(1, keepdim=True) + 1).sqrt()


def _unit(vectors: Tensor) -> Tensor:
    return vectors / torch.linalg.vector_norm(vectors, dim=1, keepdim=True)
