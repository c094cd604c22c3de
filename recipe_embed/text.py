"""Text to token arrays: tokenizing, windows and batches. The trainer and the SDK share all of it."""

import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from recipe_embed.words import singular

# A token is two int32s: its WordPiece id, and the lexicon row of the word that starts there (0 for none).
# Runs of tokens are bytes, which join, slice and hash at C speed.
Tokens = bytes
_PAIR = struct.Struct("ii")
TOKEN_BYTES = _PAIR.size
_CACHED_WORDS = 200_000
_LONGEST_CACHED_WORD = 40
_PUNCTUATION_OR_REST = re.compile(r"[!-/:-@\[-`{-~]|[^!-/:-@\[-`{-~]+")


class _WordCache(dict[str, Tokens]):
    """Tokens by word. BERT's tokenizer never looks across a space or punctuation, and recipes reuse few words."""

    def __init__(self, tokenizer: Tokenizer, lexicon: Sequence[str], hashed_rows: int) -> None:
        self._tokenizer = tokenizer
        self._normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
        self._rows = dict(zip(lexicon, range(1, len(lexicon) + 1), strict=True))
        self._hashed_rows = hashed_rows

    def __missing__(self, word: str) -> Tokens:
        pieces = [word] if word.isalnum() else _PUNCTUATION_OR_REST.findall(word)
        tokens = b"".join(map(self.__getitem__, pieces)) if len(pieces) > 1 else self._tokenize(word)
        if len(word) <= _LONGEST_CACHED_WORD:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[word] = tokens
        return tokens

    def _tokenize(self, word: str) -> Tokens:
        plain = word if word.isascii() and word.islower() else self._normalize(word)
        # Most new words are one whole piece, and looking that up is several times as quick as `encode`.
        if plain.isalpha() and (whole := self._tokenizer.token_to_id(plain)) is not None:
            return _PAIR.pack(whole, self._row(singular(plain)))
        encoding = self._tokenizer.encode(word, add_special_tokens=False)
        rows = {position: self._row(key) for position, key in lexicon_keys(encoding.tokens).items()}
        return b"".join([_PAIR.pack(piece, rows.get(position, 0)) for position, piece in enumerate(encoding.ids)])

    def _row(self, key: str) -> int:
        """A word that training never saw gets a hashed row, and so still matches itself."""
        hashed = self._hashed_rows
        return self._rows.get(key) or (hashed and 1 + len(self._rows) + zlib.crc32(key.encode()) % hashed)


def lexicon_keys(pieces: Sequence[str]) -> Mapping[int, str]:
    """The whole words in a run of WordPieces, by the position of their first piece. Numbers are left out."""
    words: dict[int, str] = {}
    start = 0
    for position, piece in enumerate(pieces):
        if piece.startswith("##"):
            words[start] += piece[2:]
        else:
            words[start := position] = piece
    return {position: singular(word) for position, word in words.items() if word.isalpha()}


class TextReader:
    """Turns text into windows of tokens that fit BERT's positions."""

    def __init__(self, tokenizer: Tokenizer, lexicon: Sequence[str], hashed_rows: int, positions: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._words = _WordCache(tokenizer, lexicon, hashed_rows)
        self._start, self._end = (_PAIR.pack(token, 0) for token in tokenizer.encode("").ids)
        self._window_tokens = positions - 2

    def windows(self, text: str) -> list[Tokens]:
        """All of the text, in as few windows as hold it, of near-equal length, each from [CLS] to [SEP]."""
        tokens = b"".join(map(self._words.__getitem__, text.split()))
        length = len(tokens) // TOKEN_BYTES
        if length <= self._window_tokens:
            return [self._start + tokens + self._end]
        count = -(-length // self._window_tokens)
        cuts = (i * length // count * TOKEN_BYTES for i in range(count + 1))
        return [self._start + tokens[a:b] + self._end for a, b in pairwise(cuts)]


def window_shares(windows: Sequence[Tokens]) -> list[float]:
    """The weights that pool a text's window vectors into one: their shares of its length."""
    total = sum(map(len, windows))
    return [len(window) / total for window in windows]


def batches(lengths: Sequence[int], budget: int) -> Iterator[tuple[int, list[int]]]:
    """Group items of equal length into batches of at most `budget` positions. Yields (length, item numbers)."""
    groups = defaultdict(list)
    for number, length in enumerate(lengths):
        groups[length].append(number)
    for length, numbers in groups.items():
        size = max(1, budget // max(1, length))
        for start in range(0, len(numbers), size):
            yield length, numbers[start : start + size]


def stack(windows: Sequence[Tokens], length: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Windows as a zero-padded (n, length, 2) array, and their true lengths."""
    padded = bytearray().join([window.ljust(length * TOKEN_BYTES, b"\0") for window in windows])
    lengths = np.array([len(window) // TOKEN_BYTES for window in windows], np.int32)
    return np.frombuffer(padded, np.int32).reshape(-1, length, 2), lengths
