import numpy as np
import pytest
from bm25s import BM25

from recipe_embed import Recipe
from recipe_embed.keywords import Keywords, keywords, query_keywords, recipe_keywords

WORDS = ["garlic", "lime", "oven", "quince"]


@pytest.fixture
def many(recipes):
    return [Recipe.from_dict(recipe) for recipe in recipes * 3]


def test_keywords_are_folded_and_singular():
    assert keywords("The Baker’s 2 Jalapeño-Tomatoes, 200g") == ["baker", "jalapeno", "tomato"]


def test_scores_are_those_of_bm25s_up_to_a_factor(many):
    model = BM25(k1=0.5, b=0.75)
    model.index([recipe_keywords(recipe) for recipe in many], show_progress=False)
    expected, scores = model.get_scores(WORDS), Keywords().covering(many).scores(WORDS)
    assert 0 < scores.max() < 1
    assert scores / scores.max() == pytest.approx(expected / expected.max(), abs=1e-5)


def test_small_changes_are_merged_and_score_nearly_as_a_new_matrix(many):
    kept = np.arange(len(many)) != 5
    changed = [*many[:5], *many[6:], many[0], Recipe(title="Quince and lime")]
    merged = Keywords().covering(many).keeping(kept).covering(changed[:-1]).covering(changed)
    assert merged.changes == 3
    scores = merged.scores(WORDS)
    assert scores == pytest.approx(Keywords().covering(changed).scores(WORDS), abs=0.005)
    assert scores[-2] == pytest.approx(scores[0])


def test_recipes_without_words_score_nothing():
    assert Keywords().covering([Recipe(title="🍕")]).scores(WORDS).tolist() == [0]


def test_a_wish_about_a_nutriment_matches_no_words():
    matrix = Keywords().covering(
        [Recipe(title="Soup", steps="Melt fat on low"), Recipe(title="Soup", steps="Go go go")]
    )
    fatty, other = matrix.scores(query_keywords("low fat soup"))
    assert fatty == other > 0
    assert matrix.scores(query_keywords("fat")).tolist()[0] > 0
