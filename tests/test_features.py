import math

import numpy as np
import pytest
from tokenizers import Tokenizer

from recipe_embed import Recipe
from recipe_embed.bundles import DEFAULT_BUNDLE
from recipe_embed.features import UNKNOWN, featurise, ingredient_inputs, recipe_inputs
from recipe_embed.text import TextReader, batches, window_shares
from recipe_embed.words import singular


def bread(times=1, **more):
    ingredients = [
        {"name": "zorb", "grams": 100 * times, "nutriments": {"energy_kcal": 900, "sodium_mg": 0}},
        {"name": "blick", "grams": 300 * times, "nutriments": {"energy_kcal": 100}},
        {"name": "quux"},
    ]
    return featurise(Recipe.from_dict({"ingredients": ingredients, **more}))


def test_quantity_is_a_share_and_totals_are_per_serving_and_per_100_g():
    features = bread(servings=4, nutriments={"fat_g": 7})
    assert features.names == ["blick", "quux", "zorb"]
    np.testing.assert_array_equal([row[-1] for row in features.ingredient_values], [0.75, math.nan, 0.25])
    assert (features.recipe_values[0], features.recipe_values[1], features.recipe_values[9]) == (300, 7, 300)


def test_doubling_changes_nothing():
    np.testing.assert_equal(bread(2, servings=8), bread(1, servings=4))
    np.testing.assert_equal(bread(2), bread(1))


def test_a_whole_recipe_never_enters_as_a_serving():
    assert (recipe_inputs([bread().recipe_values])[0, :9] == UNKNOWN).all()


def test_unknown_is_not_zero():
    blick, _, zorb = ingredient_inputs(bread().ingredient_values)
    assert (blick[7], zorb[7]) == (UNKNOWN, 0)


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.from_file(str(DEFAULT_BUNDLE / "tokenizer.json"))


def pairs(window):
    return np.frombuffer(window, np.int32).reshape(-1, 2)


def test_windows_hold_exactly_what_the_tokenizer_gives(tokenizer, recipes):
    text = " ".join(step for recipe in recipes for step in recipe["steps"]) + " Crème (fraîche), 350°F… 寿司!\tdon't"
    windows = TextReader(tokenizer, [], 0, 512).windows(text)
    ids = [pairs(window)[:, 0].tolist() for window in windows]
    assert len(ids) > 1
    assert max(map(len, ids)) <= min(512, min(map(len, ids)) + 1)
    assert {(window[0], window[-1]) for window in ids} == {(101, 102)}
    assert [token for window in ids for token in window[1:-1]] == tokenizer.encode(text).ids[1:-1]
    assert sum(window_shares(windows)) == pytest.approx(1)


def test_a_word_gets_one_lexicon_row_however_it_is_split_or_spelled(tokenizer):
    reader = TextReader(tokenizer, ["leek", "zucchini"], 10, 512)
    rows = pairs(reader.windows("2 Zucchinis, LEEK; skordalia skordalia")[0])[:, 1]
    zucchini, leek, unseen, again = rows[rows > 0]
    assert (zucchini, leek) == (2, 1)
    assert 2 < unseen == again <= 12


def test_batches_keep_to_the_budget():
    assert list(batches([4, 20, 4, 4], 8)) == [(4, [0, 2]), (4, [3]), (20, [1])]


@pytest.mark.parametrize(
    "forms",
    ["tomato tomatoes", "berry berries", "cookie cookies", "pie pies", "leaf leaves", "quiche quiches", "egg eggs"],
)
def test_a_plural_meets_its_singular(forms):
    assert len(set(map(singular, forms.split()))) == 1
