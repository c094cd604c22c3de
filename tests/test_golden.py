"""Users store vectors, so these change only together with the ids that cover them. Run this file to rewrite them."""

import json
from pathlib import Path

import numpy as np

from recipe_embed import RecipeEmbedder, read_recipes
from recipe_embed.features import FEATURISER_VERSION, featurise

GOLDEN = Path(__file__).parent / "golden"
RECIPES = list(read_recipes(Path(__file__).parent.parent / "examples" / "recipes.json"))


def features():
    return [
        {
            "names": item.names,
            "shares": [f"{row[-1]:.4g}" for row in item.ingredient_values],
            "nutriments": [f"{value:.4g}" for value in item.recipe_values],
        }
        for item in map(featurise, RECIPES)
    ]


def vectors(embedder):
    partial = [{"title": "Leek and potato soup"}, {"ingredients": ["2 leeks", "500 g potatoes"]}]
    return np.vstack([embedder.encode([*RECIPES, *partial]), embedder.encode_query("a quick vegan dinner")])


def test_features():
    assert json.loads((GOLDEN / "features.json").read_bytes()) == {
        "version": FEATURISER_VERSION,
        "features": features(),
    }


def test_vectors(embedder):
    golden = np.load(GOLDEN / "vectors.npz")
    assert golden["model_id"] == embedder.model_id
    # Other processors round differently, and int8 magnifies that.
    assert (golden["vectors"] * vectors(embedder)).sum(1).min() > 0.995


if __name__ == "__main__":
    shipped = RecipeEmbedder(device="cpu")
    GOLDEN.mkdir(exist_ok=True)
    (GOLDEN / "features.json").write_text(json.dumps({"version": FEATURISER_VERSION, "features": features()}) + "\n")
    np.savez(GOLDEN / "vectors.npz", model_id=shipped.model_id, vectors=vectors(shipped))
