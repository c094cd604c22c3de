"""From a path to records: walk folders, unpack archives in place, and pick each file's reader."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from recipe_embed.errors import RecipeError
from recipe_embed.extras import MissingExtra
from recipe_embed.readers.cook_files import cook_records
from recipe_embed.readers.json_files import json_records
from recipe_embed.readers.records import MAX_RECORD, Records
from recipe_embed.readers.tables import csv_records, parquet_records, xlsx_records

MAX_LAYERS = 6  # archives and compression inside one another; a Tandoor export in a .tar.gz has 4
FREE_UNPACKED_BYTES = 256_000_000
MAX_UNPACK_RATIO = 200  # text packs to a tenth at best

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"BZh": bz2.open,
}
_UNREAD_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Pipe it in: zstd -dc FILE | recipe-embed encode - -o OUT",
    b"%PDF": "a PDF",
    b"<": "HTML or XML. For a web page, save its JSON-LD or the output of recipe-scrapers",
}
_COMPRESSED = r"(?:\.(?:gz|xz|bz2))*"
_KIND = re.compile(
    rf"\.(json|jsonld|jsonl|ndjson|csv|tsv|xlsx|xlsm|parquet|cook|paprikarecipes?|zip|tar|tgz){_COMPRESSED}$", re.I
)
_BLOCK = 1 << 16


class LimitError(RecipeError):
    """An archive is past a limit. Unlike a damaged member, this is never skipped."""


class _Allowance:
    """How many more bytes one input file may unpack to, over all its layers."""

    def __init__(self, name: str, packed_size: int) -> None:
        self._name = name
        self._left = FREE_UNPACKED_BYTES + MAX_UNPACK_RATIO * packed_size

    def earn(self, packed_size: int) -> None:
        self._left += MAX_UNPACK_RATIO * packed_size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise LimitError(
                f"{self._name}: unpacks to more than the limit of {FREE_UNPACKED_BYTES // 1_000_000} MB plus "
                f"{MAX_UNPACK_RATIO} times its size. If you trust it, unpack it first"
            )


class _Counted(io.RawIOBase):
    """A stream that reports the size of each read."""

    def __init__(self, source: IO[bytes], report: Callable[[int], object]) -> None:
        self._source, self._report = source, report

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._source.read(len(buffer))
        self._report(len(data))
        buffer[: len(data)] = data
        return len(data)


def _counted(source: IO[bytes], report: Callable[[int], object] = int) -> io.BufferedReader:
    return io.BufferedReader(_Counted(source, report), _BLOCK)


def path_records(path: str | os.PathLike[str]) -> Records:
    """Every record under `path`, in the order of the files' names."""
    if path == "-":
        return _piped_records(sys.stdin.buffer, "standard input")
    with _failures_named(str(path)):
        is_folder = path != "" and Path(path).is_dir()
    return _folder_records(Path(path)) if is_folder else _file_records(Path(path))


@contextmanager
def _failures_named(name: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file; callers get one kind, with the file's name."""
    try:
        yield
    except RecipeError:
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or f"damaged or cut short: {error or type(error).__name__}"
        raise RecipeError(f"{name}: cannot be read ({reason})") from error


def _member_records(records: Records, name: str) -> Records:
    """In a folder or an archive, an unreadable file is one bad record, and the files after it can still be read."""
    try:
        with _failures_named(name):
            yield from records
    except (LimitError, MissingExtra):
        raise
    except RecipeError as error:
        yield name, error


def _holds_recipes(member: str) -> bool:
    """Pass over photos, hidden files, macOS's shadow copies, Office's lock files and our own id lists."""
    hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in PurePosixPath(member).parts if part != "..")
    return not hidden and _KIND.search(member) is not None and not member.endswith(".ids.jsonl")


def _folder_records(folder: Path) -> Records:
    with _failures_named(str(folder)):
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    for path in paths:
        if path.is_dir():
            if not path.is_symlink():  # links can form a loop
                yield from _member_records(_folder_records(path), str(path))
        elif _holds_recipes(path.name) and not path.is_fifo():
            yield from _member_records(_file_records(path), str(path))


def _file_records(path: Path) -> Records:
    with _failures_named(str(path)), path.open("rb") as file:
        if file.seekable():
            yield from _stream_records(file, str(path), _Allowance(str(path), path.stat().st_size), 0)
        else:
            yield from _piped_records(file, str(path))


def _piped_records(pipe: IO[bytes], name: str) -> Records:
    allowance = _Allowance(name, 0)
    with _failures_named(name):
        yield from _stream_records(_counted(pipe, allowance.earn), name, allowance, 0)


def _stream_records(stream: io.BufferedReader, name: str, allowance: _Allowance, layers: int) -> Records:
    """Tell containers by their first bytes, which stay right when a file is renamed or piped."""
    if layers > MAX_LAYERS:
        raise LimitError(f"{name}: archives are nested deeper than the limit of {MAX_LAYERS}")
    head = stream.peek(512)
    decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None)
    unpack = partial(_stream_records, allowance=allowance, layers=layers + 1)
    if decompress:
        with decompress(stream) as inner:
            yield from unpack(_counted(inner, allowance.spend), name)
    elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with _seekable(stream) as file:
            yield from _zip_records(file, name, allowance, unpack)
    elif head[257:263] in (b"ustar\0", b"ustar "):
        yield from _tar_records(stream, name, allowance, unpack)
    elif head.startswith(b"PAR1"):
        with _seekable(stream) as file:
            yield from parquet_records(file, name)
    else:
        yield from _text_records(stream, head, name)


@contextmanager
def _seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Zip and Parquet keep their index at the end, so one that comes from a pipe or an archive is held first."""
    if stream.seekable():
        yield stream
        return
    with SpooledTemporaryFile(MAX_RECORD) as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


_Unpack = Callable[[io.BufferedReader, str], Records]


def _zip_records(file: IO[bytes], name: str, allowance: _Allowance, unpack: _Unpack) -> Records:
    with zipfile.ZipFile(file) as archive:
        is_workbook = "xl/workbook.xml" in archive.namelist()
        if "content.xml" in archive.namelist():
            raise RecipeError(f"{name}: cannot be read: it is an OpenDocument file. Save it as .xlsx or CSV")
        members = [info for info in archive.infolist() if is_workbook or _holds_recipes(info.filename)]
        allowance.spend(sum(info.file_size for info in members))  # zipfile reads no more than the stated size
        if is_workbook:
            yield from xlsx_records(file, name)
            return

        def records(info: zipfile.ZipInfo, place: str) -> Records:
            with archive.open(info) as member:
                yield from unpack(_counted(member), place)

        for info in members:
            place = f"{name}/{info.filename}"
            yield from _member_records(records(info, place), place)


def _tar_records(stream: IO[bytes], name: str, allowance: _Allowance, unpack: _Unpack) -> Records:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for info in archive:
            if info.isfile() and _holds_recipes(info.name) and (member := archive.extractfile(info)):
                allowance.spend(info.size)
                place = f"{name}/{info.name}"
                yield from _member_records(unpack(_counted(member), place), place)
    while stream.read(_BLOCK):  # the checksum of a compressed archive comes after its last member
        pass


def _text_records(stream: IO[bytes], head: bytes, name: str) -> Records:
    kind = found[1].lower() if (found := _KIND.search(name)) else None
    encoding = json.detect_encoding(head)  # by the byte order mark; UTF-8 without one
    start = head.decode(encoding, errors="replace").lstrip()
    # Bytes that are not UTF-8 survive decoding, so that the reader can name the record that holds them.
    with io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="") as text:
        if kind == "cook":
            yield from cook_records(text, name)
        elif unread := next((what for magic, what in _UNREAD_FORMATS.items() if head.startswith(magic)), None):
            raise RecipeError(f"{name}: cannot be read: it is {unread}")
        elif start[:512].count("\0") > 2:
            raise RecipeError(f"{name}: cannot be read: it is neither text nor a known archive or table format")
        elif kind in ("json", "jsonld", "jsonl", "ndjson") or (kind != "csv" and start.startswith(("{", "["))):
            yield from json_records(text, name, named_as_lines=kind in ("jsonl", "ndjson"))
        else:
            yield from csv_records(text, name)
