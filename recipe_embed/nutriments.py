"""The nine nutriments, and their sum over a recipe's ingredients."""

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
    """Nutriments per serving, or of the whole recipe where `servings` is None. One that no line knows is absent."""
    totals: dict[str, float] = {}
    lines = covered = 0
    for ingredient in ingredients:
        lines += 1
        if ingredient.grams is None or not ingredient.nutriments:
            continue
        covered += 1
        for key, value in ingredient.nutriments.items():
            totals[key] = totals.get(key, 0.0) + value * ingredient.grams
    scale = 100 * (servings or 1)
    return Estimate({key: totals[key] / scale for key in NUTRIMENTS if key in totals}, covered / (lines or 1))
