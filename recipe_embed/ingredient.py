"""One ingredient of a recipe."""

from collections.abc import Mapping
from typing import NamedTuple, NoReturn


class FrozenNutriments(dict[str, float]):
    """A read-only dict, so that ingredients can share one. Unlike a mapping proxy, it pickles, hashes and is JSON."""

    __slots__ = ()

    def _refuse(self, *_arguments: object, **_keywords: object) -> NoReturn:
        raise TypeError("nutriments are read-only; change a copy made with dict(nutriments)")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type, tuple[dict[str, float]]]:
        return FrozenNutriments, (dict(self),)


NO_NUTRIMENTS = FrozenNutriments()


class Ingredient(NamedTuple):
    """A food and how much of it a recipe uses. None means unknown."""

    name: str
    amount: float | None = None
    unit: str | None = None  # English singular ("cup", "g", "can"); None for a plain count
    grams: float | None = None  # the mass of the whole amount
    nutriments: Mapping[str, float] = NO_NUTRIMENTS  # per 100 g; a missing key is unknown, not zero
    food: str | None = None  # the USDA description that the name was matched to
    text: str | None = None  # the whole line as written; None for structured input
