"""The nine nutriments, and their sum over a recipe's ingredients."""

import re
from collections.abc import Iterable, Iterator, Mapping

from recipe_embed.ingredient import Ingredient

NUTRIMENTS = (
    "energy_kcal",
    "fat_g",
    "saturated_fat_g",
    "carbohydrates_g",
    "sugars_g",
    "fiber_g",
    "protein_g",
    "sodium_mg",
    "cholesterol_mg",
)

_FRYING = re.compile(r"\b(?:for|to) (?:deep|shallow)?[ -]?(?:fat )?fry", re.IGNORECASE)
_ABSORBED_OIL = 0.08  # fried food takes up about this share of its weight
_TO_TASTE = re.compile(
    r"to taste|garnish|to serve|for serving|greasing|dusting|sprinkling|optional|spray", re.IGNORECASE
)
_SEASONINGS = ("Spices,", "Salt,", "Beverages, water")  # how USDA's descriptions of them start


class Estimate(Mapping[str, float]):
    """Nutriments summed from ingredients. `coverage` is the share of the ingredients that the sums account for."""

    def __init__(self, values: Mapping[str, float], coverage: float) -> None:
        self._values = values
        self.coverage = coverage

    def __getitem__(self, nutriment: str) -> float:
        return self._values[nutriment]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        values = ", ".join(f"{key}={value:.1f}" for key, value in self.items())
        return f"Estimate({values}{', ' if values else ''}coverage={self.coverage:.2f})"


def estimate(ingredients: Iterable[Ingredient], servings: float | None) -> Estimate:
    """Nutriments per serving, or of the whole recipe where `servings` is None. One that no line knows is absent.

    Seasonings and garnishes with no amount add nothing, and count neither for nor against the coverage.
    """
    lines = [line for line in ingredients if not _is_to_taste(line)]
    covered = [(line, line.grams) for line in lines if line.grams is not None and line.nutriments]
    mass = sum(line.grams or 0 for line in lines)
    totals: dict[str, float] = {}
    for line, grams in covered:
        if line.nutriments.get("fat_g", 0) > 95 and line.text and _FRYING.search(line.text):
            # Most frying oil stays in the pan.
            grams = min(grams, _ABSORBED_OIL * (mass - grams))
        for key, value in line.nutriments.items():
            totals[key] = totals.get(key, 0.0) + value * grams
    scale = 100 * (servings or 1)
    return Estimate({key: totals[key] / scale for key in NUTRIMENTS if key in totals}, len(covered) / (len(lines) or 1))


def _is_to_taste(line: Ingredient) -> bool:
    if line.grams is not None or line.amount is not None:
        return False
    return (line.food or "").startswith(_SEASONINGS) or _TO_TASTE.search(line.text or "") is not None
