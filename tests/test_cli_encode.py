import json
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from recipe_embed.cli import main, options
from recipe_embed.embedder import RecipeEmbedder

EXAMPLE = Path(__file__).parents[1] / "examples" / "recipes.json"
RECORDS = [{"id": f"r{number}", "title": "Tea", "servings": -1 if number == 2 else number} for number in range(1, 9)]


class ServingsEmbedder:
    """Reads ahead as the real one does. A vector holds its recipe's servings, so a mix-up shows."""

    model_id = "servings"

    def encode_batches(self, recipes, dim, precision):
        ahead = list(islice(recipes, 3))
        while batch := ahead:
            ahead = list(islice(recipes, 3))
            yield np.array([[recipe.servings] for recipe in batch], np.float32)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(options, "load_embedder", lambda arguments: ServingsEmbedder())
    monkeypatch.chdir(tmp_path)
    Path("in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in RECORDS))
    return "in.jsonl"


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def test_a_bad_record_stops_the_command_and_nothing_is_written(source, capsys):
    assert main(["encode", source, "-o", "v.npy"]) == 1
    assert "in.jsonl, line 2 (id 'r2', title 'Tea'): servings" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == [source]


def test_skip_bad_lists_the_record_and_keeps_ids_aligned(source, capsys):
    assert main(["encode", source, "-o", "v.npy", "--skip-bad"]) == 0
    kept = [1, 3, 4, 5, 6, 7, 8]
    assert np.load("v.npy").ravel().tolist() == kept
    assert [(row["id"], row["record"]) for row in json_lines("v.ids.jsonl")] == [(f"r{n}", n) for n in kept]
    skip, summary = capsys.readouterr().err.splitlines()
    assert skip.startswith("skipped in.jsonl, line 2")
    assert summary == "wrote 7 vectors to v.npy and v.ids.jsonl; skipped 1"


def test_a_folder_can_be_encoded_into_itself_twice(source):
    for _ in range(2):
        assert main(["encode", ".", "-o", "v.npy", "--skip-bad"]) == 0
        assert len(np.load("v.npy")) == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in.jsonl", "-o", "./in.jsonl"], "it is the input"),
        ([".", "-o", "in.jsonl"], "inside the input folder"),
        (["in.jsonl", "-o", "v.csv"], "must end in .npy, .jsonl, .parquet"),
        (["in.jsonl", "-o", "gone/v.npy"], "No such file"),
        (["gone\x1b[2J.json", "-o", "v.npy"], "gone\\x1b[2J.json"),
    ],
)
def test_refusals_leave_the_input_alone(source, capsys, arguments, message):
    assert main(["encode", *arguments, "--skip-bad"]) == 1
    assert message in capsys.readouterr().err
    assert json_lines(source) == RECORDS


def test_skipping_everything_is_a_failure(source, capsys):
    Path(source).write_text("{}\n")
    assert main(["encode", source, "-o", "v.npy", "--skip-bad"]) == 1
    assert "no recipe could be read" in capsys.readouterr().err


def test_the_command_gives_the_vectors_of_the_api(tmp_path):
    command = [sys.executable, "-m", "recipe_embed", "encode", "-", "-o", tmp_path / "v.jsonl", "--threads", "1"]
    subprocess.run(command, input=EXAMPLE.read_bytes(), check=True)
    rows, embedder = json_lines(tmp_path / "v.jsonl"), RecipeEmbedder()
    expected = embedder.encode(json.loads(EXAMPLE.read_bytes()))
    np.testing.assert_allclose([row["vector"] for row in rows], expected, atol=1e-3)
    assert {row["model_id"] for row in rows} == {embedder.model_id}
