import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest

from recipe_embed import Recipe, RecipeError, RecipeIndex


@pytest.fixture
def index(recipes, embedder):
    return RecipeIndex(recipes, embedder=embedder)


def ids(hits):
    return [hit.recipe.id for hit in hits]


def test_search_ranks_by_meaning_and_by_rare_words(index):
    hits = index.search("chocolate dessert", k=3)
    assert ids(hits)[0] == "walnut-brownies"
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    index.add({"id": "odd", "title": "Plain rice", "ingredients": ["1 cup rice"], "tags": ["zxqvw"]})
    assert ids(index.search("zxqvw", k=1)) == ["odd"]


@pytest.mark.parametrize(
    "query", ["Crème-Brûlée & Smørrebrød", "creme brulee and smorrebrod", "CRE\u0300MEBRULEE & smørrebrød "]
)
def test_a_pasted_title_is_first(index, query):
    index.add({"id": "wanted", "title": "Crème-Brûlée & Smørrebrød", "ingredients": ["1 kg beef"]})
    index.add({"id": "decoy", "title": f"{query} 2", "steps": [query] * 3})
    assert ids(index.search(query, k=2)) == ["wanted", "decoy"]


def test_a_title_that_reads_as_an_exclusion_finds_its_recipe_and_filters_the_others(index):
    index.add({"id": "cake", "title": "Flourless cake", "ingredients": ["200 g almond flour"]})
    found = ids(index.search("flourless cake", k=99))
    assert found[0] == "cake"
    assert "banana-pancakes" not in found
    assert "cake" not in ids(index.search("flourless cake", k=99, exclude="nuts"))


@pytest.mark.parametrize("query", ["brownies without nuts", "nut-free brownies", "nothing with nuts"])
def test_a_query_applies_its_own_exclusion(index, query):
    found = set(ids(index.search(query, k=99)))
    assert found == set(ids(index.search("", k=99, exclude="nuts")))
    assert "walnut-brownies" not in found
    assert "mango-sorbet" in found


def test_filters_come_before_the_top_k(index):
    assert ids(index.search("chocolate brownies", k=1, include=["salmon"])) == ["miso-salmon"]
    assert ids(index.similar("walnut-brownies", k=99, include=["salmon"])) == ["miso-salmon"]
    assert index.search("soup", include=["unobtainium"]) == []


def test_a_hit_says_which_limited_values_are_estimates(embedder):
    lines = [{"name": "soup", "grams": 200, "nutriments": {"energy_kcal": 50}}]
    stated = {"id": "stated", "ingredients": lines, "nutriments": {"energy_kcal": 90}}
    others = [{"id": "estimated", "ingredients": lines, "servings": 2}, {"id": "unknown", "title": "Soup"}]
    hits = RecipeIndex([stated, *others], embedder=embedder).search("soup", limits={"energy_kcal": (None, 500)})
    assert {hit.recipe.id: hit.estimated for hit in hits} == {"stated": {}, "estimated": {"energy_kcal": 50}}


def test_a_photo_is_ranked_by_its_vector_and_a_str_is_never_one(index, recipes, monkeypatch):
    seen = []
    vector = index.embedder.encode(recipes[4])
    monkeypatch.setattr(index.embedder, "encode_image", lambda photos: seen.extend(photos) or [vector], raising=False)
    index.search("dinner.jpg")
    for photo in (Path("dinner.jpg"), b"bytes"):
        (hit,) = index.search(photo, k=1)
        assert (hit.recipe.id, hit.score) == ("miso-salmon", pytest.approx(1, abs=1e-4))
    assert seen == [Path("dinner.jpg"), b"bytes"]


def test_similar_leaves_out_the_recipe_itself_however_it_is_named(index, recipes):
    index.add({**recipes[0], "id": "copy"})
    for named in ("red-lentil-dal", recipes[0], Recipe.from_dict(recipes[0]), {**recipes[0], "servings": 9}):
        found = ids(index.similar(named, k=99))
        assert (found[0], len(found)) == ("copy", len(recipes))
    nameless = {**recipes[1], "id": None}
    index.add(nameless)
    assert ids(index.similar(nameless, k=99))[0] == recipes[1]["id"]
    assert None not in ids(index.similar(nameless, k=99))


def test_a_taken_id_is_refused_unless_it_is_to_be_replaced(index, recipes):
    batch = [{"id": "new", "title": "Tea"}, {"id": "greek-salad", "title": "Horiatiki"}]
    with pytest.raises(RecipeError, match="'greek-salad' is taken"):
        index.add(batch)
    with pytest.raises(RecipeError, match=r"recipes\[1\]"):
        index.add([batch[0], {}])
    assert len(index) == len(recipes)
    index.add(batch, replace=True)
    assert [recipe.title for recipe in index if recipe.id == "greek-salad"] == ["Horiatiki"]
    assert len(index) == len(recipes) + 1


def test_recipes_that_come_together_with_one_id_are_all_kept(embedder):
    tea, toast = {"id": 1, "title": "Tea"}, {"id": 1, "title": "Toast"}
    index = RecipeIndex([tea, toast], embedder=embedder)
    with pytest.raises(RecipeError, match="2 recipes have the id 1"):
        index.remove(1)
    index.remove(tea)
    assert [recipe.title for recipe in index] == ["Toast"]


def test_remove_takes_ids_and_recipes_and_does_all_or_nothing(index, recipes):
    key = uuid4()
    index.add([{"id": key, "title": "Tea"}, {"id": 0, "title": "Toast"}, {"title": "Jam"}])
    with pytest.raises(RecipeError, match="'nope' is not in the index"):
        index.remove([0, "nope"])
    assert all(item in index for item in (0, key, {"title": "Jam"}))
    index.remove([key, np.int64(0), {"title": "Jam"}])
    index.remove("red-lentil-dal")
    assert not any(item in index for item in (0, key, {"title": "Jam"}))
    assert [recipe.id for recipe in index] == [recipe["id"] for recipe in recipes[1:]]


@pytest.mark.parametrize("id", [None, "same"])
def test_removing_the_duplicates_leaves_the_original(recipes, embedder, id):
    index = RecipeIndex([{**recipes[0], "id": id}] * 3, embedder=embedder)
    (group,) = index.duplicates()
    index.remove(group[1:])
    assert list(index) == group[:1]


def test_an_index_that_was_changed_answers_as_a_new_one(index, recipes, embedder):
    def answers(index):
        return [index.search(query, k=99, exclude="fish") for query in ("Greek salad", "lime and garlic")]

    answers(index)
    index.remove([recipe["id"] for recipe in recipes[:3]])
    index.add(recipes[:2])
    index.remove(recipes[0])
    for changed, new in zip(answers(index), answers(RecipeIndex(list(index), embedder=embedder)), strict=True):
        assert ids(changed) == ids(new)
        assert [hit.score for hit in changed] == pytest.approx([hit.score for hit in new], abs=1e-4)


def test_an_empty_index_answers_with_nothing(index, recipes, embedder):
    index.search("soup", exclude="nuts")
    index.remove(index)
    for empty in (index, RecipeIndex(embedder=embedder)):
        assert empty.search("soup without nuts", limits={"fat_g": (1, 2)}) == []
        assert empty.similar(recipes[0]) == empty.duplicates() == list(empty) == []


@pytest.mark.parametrize("query", ["🍕", "the", "123", "\ud83d soup", "番茄"])
def test_a_query_without_known_words_still_ranks(index, query):
    assert np.isfinite([hit.score for hit in index.search(query)]).sum() == 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.search("soup", k=0), "k: expected"),
        (lambda index: index.search("soup", k=2.5), "k: expected"),
        (lambda index: index.search(" "), "query: empty"),
        (lambda index: index.search("a" * 10_001), "the limit is 10,000"),
        (lambda index: index.search({"title": "Tea"}), "Use similar"),
        (lambda index: index.search(["soup", "stew"]), "expected a text or a photo"),
        (lambda index: index.similar(None), "expected a recipe or its id"),
        (lambda index: index.similar("nope"), "not in the index"),
        (lambda index: index.duplicates(90), "threshold"),
    ],
)
def test_bad_arguments_are_named(index, call, message):
    with pytest.raises(RecipeError, match=message):
        call(index)


def test_searches_stay_right_while_other_threads_add_and_remove(index):
    def churn(number):
        index.add({"id": number, "title": f"Walnut loaf {number}", "ingredients": ["walnuts"]})
        found = ids(index.search(f"walnut loaf {number}", k=1)), index.search("Greek salad", k=99, exclude="nuts")
        index.remove(number)
        return found

    expected = set(ids(index.search("Greek salad", k=99, exclude="nuts")))
    with ThreadPoolExecutor(4) as pool:
        for number, (own, others) in enumerate(pool.map(churn, range(24))):
            assert (own, ids(others)[0], set(ids(others))) == ([number], "greek-salad", expected)


def test_an_index_pickles(index):
    assert pickle.loads(pickle.dumps(index)).search("stew") == index.search("stew")


def test_starting_the_package_or_the_command_imports_no_search_code():
    code = (
        "import sys, recipe_embed.cli; print({'bm25s', 'recipe_embed.index', 'recipe_embed.filters'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
