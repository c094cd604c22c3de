"""Stream vectors to .npy, .jsonl or .parquet, each beside the id of its recipe."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from recipe_embed.atomic import atomic_write
from recipe_embed.errors import RecipeError
from recipe_embed.extras import require

FORMAT_VERSION = 1
_ROW_GROUP = 2048


class Label(NamedTuple):
    """Which recipe a vector belongs to."""

    id: str | int | None
    record: int  # its position in the input: from 1, and counting skipped records
    title: str


Batch = tuple[Sequence[Label], np.ndarray]


def ids_path(path: Path) -> Path:
    """Where the labels of a .npy file go, since it cannot hold them."""
    return path.with_suffix(".ids.jsonl")


def check_format(path: Path) -> None:
    """Refuse an output that cannot be written, before any work is done."""
    if path.suffix.lower() not in _WRITERS:
        raise RecipeError(f"cannot write {path}: the name must end in {', '.join(_WRITERS)}")
    if path.suffix.lower() == ".parquet":
        require("pyarrow.parquet", "parquet")


def write_vectors(path: str | os.PathLike[str], batches: Iterable[Batch], model_id: str, precision: str) -> None:
    """Write every batch in the format that the suffix names. If anything fails, `path` is left as it was."""
    path = Path(path)
    check_format(path)
    batches = iter(batches)
    first = next(batches, None)
    if first is None:
        raise RecipeError(f"no recipe could be read, so {path} was not written")
    about = {"format_version": FORMAT_VERSION, "model_id": model_id, "precision": precision}
    _WRITERS[path.suffix.lower()](path, chain([first], batches), first[1], about)


def _json_line(fields: dict[str, Any]) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def _write_jsonl(path: Path, batches: Iterator[Batch], sample: np.ndarray, about: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        for labels, vectors in batches:
            rows = zip(labels, np.ascontiguousarray(vectors), strict=True)
            file.write(b"".join(_json_line(label._asdict() | about | {"vector": vector}) for label, vector in rows))


def _write_npy(path: Path, batches: Iterator[Batch], sample: np.ndarray, about: dict[str, Any]) -> None:
    header, width, count = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(sample)), sample.shape[1], 0
    with atomic_write(ids_path(path)) as ids, atomic_write(path) as file:
        np.lib.format.write_array_header_1_0(file, header)
        for labels, vectors in batches:
            file.write(vectors.tobytes())
            ids.write(b"".join(_json_line(label._asdict() | about) for label in labels))
            count += len(vectors)
        ids.flush()  # a full disk must show before either file is replaced
        file.seek(0)  # NumPy pads the header so that the row count can grow in place
        np.lib.format.write_array_header_1_0(file, header | {"shape": (count, width)})


def _write_parquet(path: Path, batches: Iterator[Batch], sample: np.ndarray, about: dict[str, Any]) -> None:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    vector_type = arrow.list_(arrow.from_numpy_dtype(sample.dtype), sample.shape[1])
    schema = arrow.schema(
        {"id": arrow.string(), "record": arrow.int64(), "title": arrow.string(), "vector": vector_type},
        metadata={key: str(value) for key, value in about.items()},
    )
    # Vectors do not compress, and dictionaries or statistics for them only cost time.
    options = {"use_dictionary": False, "compression": "none", "write_statistics": ["id", "record"]}
    with atomic_write(path) as file, parquet.ParquetWriter(file, schema, **options) as writer:
        for labels, vectors in _row_groups(batches):
            ids, records, titles = zip(*labels, strict=True)
            column = arrow.FixedSizeListArray.from_arrays(vectors.ravel(), type=vector_type)
            ids = tuple(None if id is None else str(id) for id in ids)
            writer.write_table(arrow.table([ids, records, titles, column], schema=schema))


def _row_groups(batches: Iterator[Batch]) -> Iterator[Batch]:
    labels: list[Label] = []
    arrays: list[np.ndarray] = []
    for batch_labels, vectors in batches:
        labels += batch_labels
        arrays.append(vectors)
        if len(labels) >= _ROW_GROUP:
            yield labels, np.concatenate(arrays)
            labels, arrays = [], []
    if labels:
        yield labels, np.concatenate(arrays)


_WRITERS = {".npy": _write_npy, ".jsonl": _write_jsonl, ".parquet": _write_parquet}
