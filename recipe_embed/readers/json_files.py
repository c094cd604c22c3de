"""JSON and JSON Lines, one record in memory at a time."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count
from typing import Any, TextIO

from recipe_embed.errors import RecipeError
from recipe_embed.readers.records import MAX_RECORD, Records, bounded_lines, encoding_error, too_long
from recipe_embed.shapes import is_envelope_key, is_json_ld, recipes_within

# The standard library's decoder can stop at the end of a value, and takes the raw line breaks and broken emoji
# that real pages hold.
_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"\s*")
_CHUNK = 1 << 20
_LONGEST_TOKEN = 16  # an error this close to the end of the buffer may only mean that a token is cut in two


def json_records(text: TextIO, name: str, *, named_as_lines: bool) -> Records:
    """Records from an array, an envelope such as {"recipes": [...]}, JSON Lines, or values one after another."""
    first = text.readline(_CHUNK)
    if _starts_json_lines(first.strip(), named_as_lines):
        if not first.endswith(("\n", "\r")):
            first += text.readline(MAX_RECORD)
        yield from _line_records(chain([first], bounded_lines(text, name)), name)
        return
    for number, value in enumerate(_Scanner(text, first, name).records(), 1):
        yield from _opened(value, f"{name}, record {number}")


def _starts_json_lines(line: str, named_as_lines: bool) -> bool:
    if named_as_lines:
        return line != "{" and not line.startswith("[")
    try:
        return line.startswith("{") and isinstance(_DECODER.decode(line), dict)
    except (ValueError, RecursionError):
        return False


def _line_records(lines: Iterator[str], name: str) -> Records:
    for number, line in enumerate(lines, 1):
        if line.isspace() or not line:
            continue
        place = f"{name}, line {number}"
        try:
            value = encoding_error(line, place) or _DECODER.decode(line.lstrip("\ufeff"))  # joined files keep BOMs
        except (ValueError, RecursionError) as error:
            value = _syntax_error(error, place)
        # A line that holds no recipe goes on as it is, to be refused by name.
        yield from list(_opened(value, place)) or [(place, value)]


def _syntax_error(error: Exception, place: str) -> RecipeError:
    if isinstance(error, json.JSONDecodeError):
        near = error.doc[max(error.pos - 25, 0) : error.pos + 15]
        return RecipeError(f"{place}: not valid JSON ({error.msg.removesuffix(' at')}), near {near!r}")
    reason = "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
    return RecipeError(f"{place}: not usable JSON ({reason})")


def _opened(value: Any, place: str) -> Records:
    """The value itself, or the recipes in it where it is a page's JSON-LD or an envelope."""
    if isinstance(value, list) and any(map(is_json_ld, value)):
        value = {"@graph": value}
    inner = recipes_within(value) if isinstance(value, dict) else None
    if inner is None:
        yield place, value
    else:
        for number, record in enumerate(inner, 1):
            yield (f"{place}, recipe {number}" if len(inner) > 1 else place), record


class _Scanner:
    """Walks the outer array or object of a document itself, and hands each value inside to the decoder."""

    def __init__(self, text: TextIO, start: str, name: str) -> None:
        self._text, self._buffer, self._name = text, start, name
        self._at = self._last_size = 0
        self._numbers = count(1)
        self._place = f"{name}, record {next(self._numbers)}"

    def records(self) -> Iterator[Any]:
        while opening := self._peek():
            for record in self._array() if opening == "[" else self._object():
                yield record
                self._place = f"{self._name}, record {next(self._numbers)}"

    def _array(self) -> Iterator[Any]:
        for _ in self._members("[", "]"):
            yield self._value()

    def _object(self) -> Iterator[Any]:
        """One record, or the records of an envelope, which can be as long as any array."""
        members: dict[str, Any] = {}
        is_envelope, size = False, 0
        for _ in self._members("{", "}"):
            key = str(self._value())
            self._take(":")
            if self._peek() == "[" and is_envelope_key(key, members):
                is_envelope = True
                yield from self._array()
            else:
                members[key] = self._value()
                size += len(key) + self._last_size
                if size > MAX_RECORD or len(members) > 10_000:
                    raise too_long(self._place)
        if not is_envelope:
            yield next((value for value in members.values() if isinstance(value, RecipeError)), members)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop at each member of an array or object."""
        self._take(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            near = self._buffer[self._at : self._at + 30]
            found = repr(near) if near else "the end of the file, which is cut short"
            raise RecipeError(f"{self._place}: not valid JSON (expected {mark!r}, found {found})")
        self._at += 1

    def _peek(self) -> str:
        """The next character that is not white space; empty at the end of the file."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._refill():
                return self._buffer[self._at : self._at + 1]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._buffer) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                if not (cut and self._refill()):
                    raise _syntax_error(error, self._place) from None
            except (ValueError, RecursionError) as error:
                raise _syntax_error(error, self._place) from None
            else:
                source = self._buffer[self._at : end]
                if end <= len(self._buffer) - _LONGEST_TOKEN or not self._refill():  # else a number may go on
                    self._at += len(source)
                    self._last_size = len(source)
                    return encoding_error(source, self._place) or value

    def _refill(self) -> bool:
        """Read on, at least doubling what is pending, so that a long record is decoded only a few times."""
        pending = self._buffer[self._at :]
        if len(pending) > MAX_RECORD:
            raise too_long(self._place)
        more = self._text.read(max(_CHUNK, len(pending)))
        self._buffer, self._at = pending + more, 0
        return bool(more)
