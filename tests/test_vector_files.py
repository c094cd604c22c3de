import json

import numpy as np
import pytest

from recipe_embed.atomic import atomic_write
from recipe_embed.errors import RecipeError
from recipe_embed.vector_files import Label, write_vectors

LABELS = [Label("a" if number == 1 else None, number, "Tea") for number in range(1, 2201)]
ABOUT = {"format_version": 1, "model_id": "m1", "precision": "p"}


def write(path, dtype):
    vectors = (np.random.default_rng(0).random((len(LABELS), 4)) * 100).astype(dtype)
    write_vectors(
        path, [(LABELS[at : at + 700], vectors[at : at + 700]) for at in range(0, len(LABELS), 700)], "m1", "p"
    )
    return vectors


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
class TestFormats:
    def test_npy(self, tmp_path, dtype):
        vectors = write(tmp_path / "v.npy", dtype)
        np.testing.assert_array_equal(np.load(tmp_path / "v.npy"), vectors, strict=True)
        assert json_lines(tmp_path / "v.ids.jsonl") == [label._asdict() | ABOUT for label in LABELS]

    def test_jsonl(self, tmp_path, dtype):
        vectors = write(tmp_path / "v.jsonl", dtype)
        rows = json_lines(tmp_path / "v.jsonl")
        np.testing.assert_array_equal(np.array([row.pop("vector") for row in rows], dtype), vectors)
        assert rows == [label._asdict() | ABOUT for label in LABELS]

    def test_parquet(self, tmp_path, dtype):
        parquet = pytest.importorskip("pyarrow.parquet")
        vectors = write(tmp_path / "v.parquet", dtype)
        table = parquet.read_table(tmp_path / "v.parquet")
        np.testing.assert_array_equal(np.stack(table["vector"].to_numpy()), vectors, strict=True)
        assert table.drop_columns("vector").to_pylist() == [label._asdict() for label in LABELS]
        assert table.schema.metadata == {b"format_version": b"1", b"model_id": b"m1", b"precision": b"p"}


@pytest.mark.parametrize("name", ["v.npy", "v.jsonl", "v.parquet"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def batches():
        yield LABELS[:1], np.ones((1, 4), np.float32)
        raise RecipeError("bad record")

    (tmp_path / name).write_text("old")
    with pytest.raises(RecipeError, match="bad record"):
        write_vectors(tmp_path / name, batches(), "m1", "float32")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_replacing_a_file_keeps_its_mode_and_links_to_it(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)
