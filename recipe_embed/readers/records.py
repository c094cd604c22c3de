"""What every reader yields, and the limits on text that they share."""

from collections.abc import Iterator
from typing import Any, TextIO

from recipe_embed.errors import RecipeError

# Each record with its place ("soups.csv, row 4"). A record that cannot be parsed comes as a RecipeError, so that
# reading can go on. A reader raises only where it has lost its place in the file.
Records = Iterator[tuple[str, Any]]

MAX_RECORD = 32_000_000  # characters; far above a recipe's own limit, since exports embed photos
MAX_BLANK_LINES = 2_000_000  # in a row; twice what a spreadsheet can hold


def too_long(place: str) -> RecipeError:
    """The refusal of a record past MAX_RECORD."""
    return RecipeError(f"{place}: one record is longer than the limit of {MAX_RECORD // 1_000_000} MB")


def encoding_error(text: str, place: str) -> RecipeError | None:
    """The error for `text` if it was decoded from bytes that are not UTF-8."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        near = text[max(error.start - 20, 0) : error.start + 10].encode(errors="replace").decode()
        return RecipeError(f"{place}: the text is not UTF-8, near {near!r}. Save the file as UTF-8")
    return None


def bounded_lines(text: TextIO, name: str) -> Iterator[str]:
    """The lines of `text`, refusing an endless line and an endless run of blank ones."""
    blanks = 0
    while line := text.readline(MAX_RECORD + 1):
        if len(line) > MAX_RECORD:
            raise too_long(name)
        blanks = blanks + 1 if line.isspace() else 0
        if blanks > MAX_BLANK_LINES:
            raise RecipeError(f"{name}: more than {MAX_BLANK_LINES:,} blank lines in a row")
        yield line
