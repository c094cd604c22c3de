"""Text as sites, apps and spreadsheets leave it, turned into clean lines.

Cleaning clean text changes nothing, so a stored recipe reads back the same.
"""

import ast
import html
import json
import re
from contextlib import suppress
from typing import Any

from recipe_embed.errors import RecipeError

_BLOCK_TAG = re.compile(r"</?(?:p|br|li|ol|ul|div|tr|h[1-6])(?:\s[^<>]*)?/?>", re.I)
# Known tags only: "<your favourite herb>" and "< 5 minutes" are text.
_INLINE_TAG = re.compile(
    r"</[a-z][\w:-]*>|<!--[^<>]*-->|<[a-z][\w:-]*\s+[\w:-]+=[^<>]*>"
    r"|<(?:a|b|i|u|s|em|strong|span|sup|sub|small|font|mark|hr|img|figure|section|table|tbody|td|th)\s?/?>",
    re.I,
)
# The semicolon is required: html.unescape alone would turn "salt&notes" into "salt¬es".
_ENTITY = re.compile(r"&(?:amp;)*(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,30});")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MARKER = re.compile(r"(?:[-–*](?:\s+|$)|[•▢·]\s*|step ?\d{1,2}(?:[.:)]|\s|$)\s*|\d{1,2}[.)](?:\s+|$))+", re.I)
_MARKER_STARTS = frozenset("-–*•▢·sS#0123456789")
_BULLETS = frozenset("-–*•▢·")
_BULLET = re.compile(r"(?:[-–*] |[•▢·] ?)+")
_NOTE = r"(?:[^()]|\([^()]*+\))*+"
_WRAPPED_NOTE = re.compile(rf" \((?:(?P<comma>,{_NOTE})|(?P<bracket>(?=\(){_NOTE}))\)$")
_HEADING = re.compile(r"#+ .{1,60}(?<![.!])|(?:for the [^.,:]{1,40}|\w+(?: \w+)?):", re.I)
_STEP_NUMBER = re.compile(r"(?<!\S)(\d{1,2})[.)]\s")
_COMMA = re.compile(r",\s(?![^()]{0,80}\))")
_COMMA_BEFORE_AMOUNT = re.compile(r",\s(?=[\d¼-¾⅐-⅞])(?![^()]{0,80}\))")
_QUOTED = re.compile(r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'""", re.S)
_QUOTED_LIST = re.compile(rf"(?:\[|c?\()(?:{_QUOTED.pattern}|NA|None|nan|[\s,])*+[\])]", re.S)
_LITERAL_START = re.compile(r"""(?:\[|c\()\s*["'{]|\{\s*["']""")
_EMPTY_CELLS = frozenset({"NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "character(0)", "-"})


def plain_text(text: str) -> str:
    """Valid Unicode without HTML."""
    if "&" in text:
        for _ in range(2):  # sites escape their text twice
            text = _ENTITY.sub(_unescape, text)
    if "<" in text:
        text = _INLINE_TAG.sub("", _BLOCK_TAG.sub("\n", text))
    return text if text.isascii() else replace_surrogates(text)


def replace_surrogates(text: str) -> str:
    """Replace the halves of broken emoji, which neither a tokenizer nor a UTF-8 file accepts."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def _unescape(entity: re.Match[str]) -> str:
    return html.unescape(html.unescape(entity[0].replace("amp;", "") if entity[0].count(";") > 1 else entity[0]))


def one_line(text: str) -> str:
    """Plain text with single spaces."""
    return " ".join(plain_text(text).split())


def clean_line(text: str) -> str:
    """An ingredient line without its bullet, or the extra brackets that WP Recipe Maker puts around notes."""
    text = one_line(text)
    if text[:1] in _BULLETS and (bullet := _BULLET.match(text)):
        text = text[bullet.end() :]
    if text[-1:] == ")" and (note := _WRAPPED_NOTE.search(text)):
        text = text[: note.start()] + (note["comma"] or f" {note['bracket']}").rstrip()
    return text


def clean_step(text: str) -> str:
    """A step without its number or bullet; empty for a Markdown heading."""
    text = plain_text(text).strip()
    if text[:1] in _MARKER_STARTS:
        if marker := _MARKER.match(text):
            text = text[marker.end() :]
        if text[:1] == "#" and _HEADING.fullmatch(text):
            return ""
    return text


def split_steps(text: str) -> list[str]:
    """The steps in one string: a line each, or numbered within one line."""
    lines = _lines(text)
    if len(lines) == 1:
        lines = _split_at_numbers(lines[0])
    return [line for line in lines if not _HEADING.fullmatch(line)]


def split_ingredients(text: str) -> list[str]:
    """The ingredient lines in one string: a line each, or separated within one line."""
    lines = _lines(text)
    if len(lines) == 1:
        lines = _split_at_separators(lines[0])
    return [line[marker.end() :] if (marker := _MARKER.match(line)) else line for line in lines]


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, plain_text(text).splitlines()) if line]


def _split_at_numbers(line: str) -> list[str]:
    """Split "1) Mix. 2) Bake." only at numbers that count up from a leading 1, so "gas mark 4. Bake" survives."""
    starts: list[int] = []
    if line.startswith(("1.", "1)")):
        for number in _STEP_NUMBER.finditer(line):
            if int(number[1]) == len(starts) + 1:
                starts.append(number.start())
    cuts = [0, *starts[1:]]
    return [line[start:end].strip() for start, end in zip(cuts, [*cuts[1:], len(line)], strict=True)]


def _split_at_separators(line: str) -> list[str]:
    separator = next((mark for mark in "|•;" if mark in line), None)
    if separator:
        return [part.strip() for part in line.split(separator)]
    # One comma usually starts a note ("1 onion, chopped"); an amount after it, or several commas, make a list.
    parts = _COMMA_BEFORE_AMOUNT.split(line)
    if len(parts) > 1 or line[0].isnumeric():
        return parts
    parts = _COMMA.split(line)
    return parts if len(parts) > 2 else [line]


def decode_cell(cell: str, field: str) -> Any:
    """The list or mapping that a table cell spells in JSON, Python, NumPy or R; any other text as it is."""
    text = cell.strip()
    if text in _EMPTY_CELLS:
        return ""
    if not text.startswith(("[", "{", "c(", "('", '("', '"')):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if _QUOTED_LIST.fullmatch(text):
            return [_unquote(item) for item in _QUOTED.findall(text)]
        if text[0] in "[{":
            return ast.literal_eval(text)
    if _LITERAL_START.match(text):
        raise RecipeError(f"{field}: starts as a list or mapping but is cut short or malformed: {text[:40]!r}")
    return cell


def _unquote(item: str) -> str:
    return ast.literal_eval(item.replace("\n", "\\n").replace("\r", "")) if "\\" in item else item[1:-1]
