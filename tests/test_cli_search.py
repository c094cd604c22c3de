"""The index, search, similar and duplicates commands."""

import json
import shutil
from pathlib import Path

import pytest

from recipe_embed.cli import main, options


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, recipes, embedder):
    monkeypatch.setattr(options, "load_embedder", lambda arguments: embedder)
    monkeypatch.chdir(tmp_path)
    Path("in.json").write_text(json.dumps([*recipes, {**recipes[0], "id": 7, "title": "Dal\x1b[2J"}]))

    def run(*words, status=0):
        assert main(words) == status
        return capsys.readouterr()

    return run


def ids(output):
    return [hit["recipe"]["id"] for hit in json.loads(output.out)]


def test_a_saved_index_answers_as_its_recipes_do(run):
    assert "13 recipes" in run("index", "in.json", "-o", "saved").err
    for command, *rest in (["search", "-k", "3", "beef", "stew"], ["similar", "7"], ["duplicates"]):
        assert run(command, "saved", *rest) == run(command, "in.json", *rest)


def test_an_index_of_another_model_is_embedded_again_and_can_be_saved_over(run):
    shutil.copy(Path(__file__).parent / "indexes" / "format-1.index", "old")
    assert "another model" in run("index", "old", "-o", "old").err
    assert run("search", "old", "tea").err == ""


def test_an_index_is_not_written_over_recipes(run):
    assert "is not an index" in run("index", "in.json", "-o", "in.json", status=1).err
    assert len(json.loads(Path("in.json").read_text())) == 13


def test_filters_reach_the_search_and_the_table_marks_estimates(run):
    words = "search", "in.json", "dinner", "--include", "salmon", "--exclude", "nuts", "--max", "energy_kcal=2000"
    heading, row = run(*words).out.splitlines()
    assert heading.split() == ["score", "energy_kcal", "title", "id"]
    assert "(estimate)  Miso-glazed salmon with greens  miso-salmon" in row
    (hit,) = json.loads(run(*words, "--json").out)
    assert list(hit["estimated"]) == ["energy_kcal"]
    assert run(*words, "--min", "energy_kcal=1999") == ("", "found no recipes\n")
    assert ids(run(*words, "--max", "energy_kcal=1", "--json")) == []


def test_a_photo_is_the_query(run, embedder, recipes, monkeypatch):
    vectors = {Path("dinner.jpg"): embedder.encode(recipes[3])}
    monkeypatch.setattr(embedder, "encode_image", lambda photos: [vectors[photo] for photo in photos], raising=False)
    assert ids(run("search", "in.json", "--photo", "dinner.jpg", "-k", "1", "--json")) == ["beef-stew"]


@pytest.mark.parametrize("name", ["red-lentil-dal", "RED LENTIL DAL", "one.json"])
def test_similar_takes_an_id_a_title_or_a_file(run, recipes, name):
    Path("one.json").write_text(json.dumps(recipes[0]))
    assert ids(run("similar", "in.json", name, "-k", "1", "--json")) == [7]


def test_duplicates_are_listed_and_a_title_cannot_steer_the_terminal(run):
    assert [line.split() for line in run("duplicates", "in.json").out.splitlines()[1:]] == [
        ["1", "1", "Red", "lentil", "dal", "red-lentil-dal"],
        ["1", "13", "Dal\\x1b[2J", "7"],
    ]
    (group,) = json.loads(run("duplicates", "in.json", "--json").out)
    assert [recipe["id"] for recipe in group] == ["red-lentil-dal", 7]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("search in.json", "give a QUERY"),
        ("search in.json soup --photo a.jpg", "not both"),
        ("search missing.json soup --exclude vegan", "is a diet"),
        ("similar in.json nope", "not a recipe's id or title"),
        ("similar in.json in.json", "several recipes"),
        ("duplicates in.json --threshold 0", "threshold"),
    ],
)
def test_mistakes_are_named(run, words, message):
    assert message in run(*words.split(), status=1).err
