"""How closely a bundle's graphs follow the PyTorch model whose weights they hold."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from export.precisions import PRECISIONS
from recipe_embed.bundles import open_bundle
from recipe_embed.engine import Engine, Vectors
from recipe_embed.features import Features, featurise, ingredient_inputs, ingredient_values
from recipe_embed.recipe import Recipe
from training.checkpoint import Checkpoint
from training.model import PARTS
from training.sampling import has_text, hide

MOST_FP32_DIFFERENCE = 1e-4
LEAST_COSINE = {"fp32": 0.99999, "fp16": 0.999, "int8": 0.99}


class Parity(NamedTuple):
    """The worst of all the unit vectors compared."""

    precision: str
    cosine: float
    difference: float

    @property
    def holds(self) -> bool:
        exact_enough = self.precision != "fp32" or self.difference <= MOST_FP32_DIFFERENCE
        return exact_enough and self.cosine >= LEAST_COSINE[self.precision]

    def __str__(self) -> str:
        return f"{self.precision}: worst cosine {self.cosine:.6f}, largest difference {self.difference:.1e}"


def measure(bundle: Path, recipes: Sequence[Recipe], precisions: Sequence[str] = PRECISIONS) -> list[Parity]:
    """Compares the recipes, their titles as queries, and some of their ingredients.

    The first recipe is also compared with each combination of parts missing, and with steps past BERT's positions.
    It and the first query also go alone, which takes other graphs.
    """
    checkpoint = Checkpoint.load(bundle)
    encoder, dims = checkpoint.encoder(), checkpoint.model.dims
    features = [featurise(recipe) for recipe in recipes]
    features += _hard_cases(features[0], dims.positions)
    queries = [recipe.title for recipe in recipes if recipe.title] or ["soup"]
    ingredients = [ingredient for recipe in recipes[:20] for ingredient in recipe.ingredients]
    with torch.no_grad():
        expected = [encoder(features[start : start + 64]).recipes for start in range(0, len(features), 64)]
        first = encoder(features[:1], queries)
        expected += [first.queries, first.recipes, first.queries[:1]]
        if ingredients:
            names = encoder.texts([(ingredient.name.lower(), dims.name_depth) for ingredient in ingredients])
            inputs = torch.from_numpy(ingredient_inputs([ingredient_values(i, 0) for i in ingredients]))
            expected.append(checkpoint.model.ingredient(names, inputs))
    reference = [_unit(row) for vectors in expected for row in vectors.numpy()]

    results = []
    for precision in precisions:
        engine = Engine(open_bundle(bundle), "cpu", precision)
        jobs = [engine.plan_recipes(features), engine.plan_queries(queries)]
        jobs += [engine.plan_recipes(features[:1]), engine.plan_queries(queries[:1])]
        jobs += [engine.plan_ingredients(ingredients)] if ingredients else []
        pairs = list(zip(reference, (_unit(row) for job in jobs for row in job()), strict=True))
        cosine, difference = np.min([a @ b for a, b in pairs]), np.max([np.abs(a - b).max() for a, b in pairs])
        results.append(Parity(precision, float(cosine), float(difference)))
    return results


def _hard_cases(recipe: Features, positions: int) -> list[Features]:
    partial = [hide(recipe, missing) for count in (1, 2) for missing in combinations(PARTS, count)]
    text = f"{recipe.steps or recipe.title} Serve. "
    long = recipe._replace(steps=text * (1 + positions // len(text.split())))
    return [*filter(has_text, partial), long]


def _unit(vector: Vectors) -> Vectors:
    wide = vector.astype(np.float64)
    return wide / np.linalg.norm(wide)
