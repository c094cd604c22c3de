"""Captions written from recipes. SigLIP's vectors for them stand in for photos that do not exist."""

from collections.abc import Container, Sequence
from random import Random
from typing import NamedTuple

from recipe_embed.features import Features
from training.photos.siglip import caption_key

_MAIN_FOODS, _LAST_WORDS = 6, 32
_UNSEEN_FOODS = ("water", "salt")
_SHARE_IF_UNKNOWN = 0.03


class Caption(NamedTuple):
    row: int  # of its recipe
    kind: int
    text: str


def captions(recipe: Features) -> list[str]:
    """Of three kinds: the title, that and the main foods, and that and how the steps end. Any may be empty."""
    shares = [values[-1] if values[-1] >= 0 else _SHARE_IF_UNKNOWN for values in recipe.ingredient_values]
    by_mass = sorted(zip(recipe.names, shares, strict=True), key=lambda food: -food[1])
    foods = ", ".join([name for name, _ in by_mass if name not in _UNSEEN_FOODS][:_MAIN_FOODS])
    ending = " ".join(recipe.steps.split()[-_LAST_WORDS:])
    return [recipe.title, foods and f"{recipe.title}, made with {foods}", ending and f"{recipe.title}. {ending}"]


def choose_captions(recipes: Sequence[Features], cached: Container[str], most: int, seed: int) -> list[Caption]:
    """Different captions: at random, but first those that SigLIP has read already."""
    written = [Caption(row, *item) for row, recipe in enumerate(recipes) for item in enumerate(captions(recipe))]
    Random(seed).shuffle(written)
    by_key = {caption_key(caption.text): caption for caption in written if caption.text}
    return sorted(by_key[key] for key in sorted(by_key, key=lambda key: key not in cached)[:most])
