"""Rows of pandas and Polars frames as dicts, without importing either library."""

from collections.abc import Iterator
from typing import Any

from recipe_embed.errors import RecipeError
from recipe_embed.keys import layout_of


def is_frame(value: Any) -> bool:
    """Whether `value` is a pandas or Polars DataFrame."""
    return hasattr(type(value), "itertuples") or hasattr(type(value), "iter_rows")


def is_frame_row(value: Any) -> bool:
    """Whether `value` is one row of a pandas frame, as opposed to a Series of recipes."""
    if type(value).__name__ != "Series" or not hasattr(value, "to_dict"):
        return False
    return bool(layout_of(tuple(value.index[:200])).fields.keys() & {"title", "ingredients", "steps"})


def frame_rows(frame: Any) -> Iterator[dict[Any, Any]]:
    """Each row as a dict, with None for missing cells."""
    if hasattr(type(frame), "itertuples") and frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()  # after set_index("title"), the title is no longer a column
    columns = list(frame.columns)
    if len(set(columns)) < len(columns):
        repeated = next(column for column in columns if columns.count(column) > 1)
        raise RecipeError(f"the frame has two columns named {repeated!r}")
    rows = frame.iter_rows() if hasattr(type(frame), "iter_rows") else frame.itertuples(index=False, name=None)
    for row in rows:
        yield row_fields(dict(zip(columns, row, strict=True)))


def row_fields(row: dict[Any, Any]) -> dict[Any, Any]:
    """A table's row with lists for arrays, and None for NaN, NA and NaT."""
    return {key: cell if type(cell) is str else _cell(cell) for key, cell in row.items()}


def _cell(cell: Any) -> Any:
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, float):
        return None if cell != cell else cell
    return None if type(cell).__name__ in ("NAType", "NaTType") else cell
