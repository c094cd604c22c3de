"""Tables with a recipe in each row: CSV, xlsx and Parquet."""

import csv
import datetime
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice
from typing import IO, Any, TextIO

from recipe_embed.errors import RecipeError
from recipe_embed.extras import require
from recipe_embed.frames import row_fields
from recipe_embed.keys import fold, layout_of, list_keys
from recipe_embed.readers.records import MAX_RECORD, Records, bounded_lines, encoding_error

_SEPARATORS = ",;\t|"
_HEADER_SEARCH = 50  # rows from the top
_MAIN_FIELDS = frozenset({"title", "ingredients", "steps"})
_PARQUET_BATCH = 256


def csv_records(text: TextIO, name: str) -> Records:
    """Rows of a CSV file. The separator is the one that makes the best header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    lines = bounded_lines(text, name)
    head = list(islice(lines, _HEADER_SEARCH))
    separator = max(_SEPARATORS, key=lambda separator: _separator_score(head, separator))
    return _table_records(_csv_rows(chain(head, lines), separator, name), name)


def _separator_score(head: list[str], separator: str) -> tuple[tuple[int, int], int]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(head, delimiter=separator, skipinitialspace=True))
    best = max(map(_header_score, rows), default=(0, 0))
    return best, len(rows[0]) if rows and not best[0] else 0


def _csv_rows(lines: Iterable[str], separator: str, name: str) -> Iterator[list[str]]:
    number = 0
    try:
        # Strict, or one unclosed quote would swallow the rows after it.
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            number += 1
            yield row
    except csv.Error as error:
        raise RecipeError(f"{name}, row {number + 1}: not valid CSV ({error}). Check its quotation marks") from None


def _header_score(row: Sequence[str]) -> tuple[int, int]:
    layout = layout_of(tuple(cell[:200] for cell in row if cell.strip()))
    fields = layout.fields.keys() | layout.numbered.keys()
    return len(fields & _MAIN_FIELDS), len(fields) + len(layout.facts)


def _table_records(rows: Iterator[list[str]], name: str) -> Records:
    """Find the header, below any title rows, and pair each later row with it."""
    head = list(islice(rows, _HEADER_SEARCH))
    if not any(map(any, head)):
        return
    header = max(head, key=_header_score)
    if not _header_score(header)[0]:
        seen = max(head[:5], key=lambda row: sum(map(bool, row)))
        raise encoding_error("".join(seen), name) or RecipeError(
            f"{name}: unknown shape: found no title, ingredients or steps among the columns {list_keys(seen)}"
        )
    start = head.index(header) + 1
    columns = _column_names(header, name)
    layout = layout_of(tuple(columns))
    # Without an ingredients column, any column might hold the recipe, and its row must be read or refused.
    parts = [column for field in ("id", *_MAIN_FIELDS) for column in layout.fields.get(field, [])]
    parts += chain(*layout.numbered.values())
    telling = [at for at, column in enumerate(columns) if column in parts or "ingredients" not in layout.fields]
    for number, row in enumerate(chain(head[start:], rows), start + 1):
        if row != header and not _is_filler("".join([row[at] for at in telling if at < len(row)])):
            place = f"{name}, row {number}"
            yield place, encoding_error("".join(row), place) or _row_record(columns, row, place)


def _is_filler(text: str) -> bool:
    """Whether a row with this id, title, ingredients and steps is a blank, a rule or a sum, and so no recipe."""
    return len(text) < 200 and fold(text) in ("", "total", "totals", "grandtotal", "subtotal", "average")


def _column_names(header: list[str], name: str) -> list[str]:
    # pandas writes its index as a first column without a name.
    names = [cell.strip() or ("Unnamed: 0" if at == 0 else f"column {at + 1}") for at, cell in enumerate(header)]
    layout = layout_of(tuple(names))
    read = Counter(chain(map(fold, chain(*layout.fields.values(), *layout.numbered.values())), layout.facts))
    if repeated := [column for column in names if read[fold(column)] > 1 or read[column] > 1]:
        raise RecipeError(f"{name}: the columns {list_keys(repeated)} have the same name. Merge or rename them")
    return names


def _row_record(columns: list[str], row: list[str], place: str) -> dict[str, str] | RecipeError:
    if len(row) > len(columns) and "".join(row[len(columns) :]).strip():
        return RecipeError(
            f"{place}: {len(row)} cells under {len(columns)} columns. Put quotation marks around text that holds "
            "the separator"
        )
    return dict(zip(columns, row + [""] * (len(columns) - len(row)), strict=False))


def xlsx_records(file: IO[bytes], name: str) -> Records:
    """Rows of every visible sheet that holds recipes. Other sheets, such as a shopping list, are passed over."""
    openpyxl = require("openpyxl", "xlsx")
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        scores = [max(map(_header_score, islice(_sheet_rows(s), _HEADER_SEARCH)), default=(0, 0))[0] for s in sheets]
        for sheet, score in zip(sheets, scores, strict=True):
            if score >= min(max(scores), 2):
                yield from _table_records(_sheet_rows(sheet), f"{name}, sheet {sheet.title!r}")


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    return ([_cell_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True))


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime):
        return cell.date().isoformat()
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.6f}"  # three decimals could pass for thousands
    return "" if cell is None else str(cell).replace("_x000D_", "")


def parquet_records(file: IO[bytes], name: str) -> Records:
    """Rows of a Parquet file, a batch at a time."""
    table = require("pyarrow.parquet", "parquet").ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    columns = table.schema_arrow.names
    layout = layout_of(tuple(columns))
    # Photos and vectors can dwarf the recipes. Other columns are few, and may be needed to tell the shape.
    wanted = set(chain(*layout.fields.values(), layout.facts))
    if {"ingredients", "steps"} <= layout.fields.keys() and "weight_per_ingr" not in columns:
        columns = [column for column in columns if column in wanted]
    batches = table.iter_batches(_PARQUET_BATCH, columns=columns, use_threads=False)
    has_maps = "map<" in str(table.schema_arrow.types)  # asking for dicts takes a slower path in pyarrow
    rows = chain.from_iterable(batch.to_pylist(maps_as_pydicts="lossy" if has_maps else None) for batch in batches)
    for number, row in enumerate(rows, 1):
        yield f"{name}, row {number}", row_fields(row)
