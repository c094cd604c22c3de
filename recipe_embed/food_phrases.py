"""Ingredient text as folded words, and tables of phrases to look for in them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property, lru_cache
from importlib.resources import files
from itertools import product

from recipe_embed.words import singular

Words = tuple[str, ...]

_CLAUSE_ENDS = ",;:()[]{}&+\n"
_JOINERS = (" and ", " with ", " in ", " plus ")
_IDIOMS = (("half and half", "halfandhalf"), ("half , half", "halfandhalf"), ("bread and butter pickle", "pickle"))
NOT_FREE_OF_IT = frozenset({"range", "run", "roaming", "from", "of"})  # "eggs free range" are not egg-free


class _Characters(dict[int, str]):
    """A `str.translate` table that fills itself: letters lose case and accents, and the rest become separators."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if unicodedata.category(character)[0] not in "LM":
            folded = "," if character in _CLAUSE_ENDS else "" if character in "'’\u00ad" else " "
        else:
            parts = unicodedata.normalize("NFKD", character).casefold()
            folded = "".join(part for part in parts if not unicodedata.combining(part))
        self[code] = folded
        return folded


_CHARACTERS = _Characters()
_singular = lru_cache(maxsize=1 << 16)(singular)


def clauses(text: str) -> list[str]:
    """The parts of a line that each name one food or its alternatives, in lower case, without accents or numbers."""
    text = " ".join(text.replace("/", " or ").translate(_CHARACTERS).split())
    if "and" in text or "half" in text:
        for idiom, word in _IDIOMS:
            text = text.replace(idiom, word)
    for joiner in _JOINERS:
        text = text.replace(joiner, ",")
    return [clause for part in text.split(",") if (clause := part.strip().removeprefix("or "))]


def words_of(clause: str) -> Words:
    """Singular words. "egg free" becomes the one word "egg-free", so that nothing takes it for an egg."""
    words = list(map(_singular, clause.split()))
    if "free" not in words:
        return tuple(words)
    joined = words[:1]
    for word, following in zip(words[1:], [*words[2:], ""], strict=False):
        if word == "free" and following not in NOT_FREE_OF_IT and not joined[-1].endswith("-free"):
            joined[-1] += "-free"
        else:
            joined.append(word)
    return tuple(joined)


class PhraseTable:
    """A text file of the package: "[label, label]" headings, each followed by its phrases, separated by commas.

    In a phrase, "a|b c" stands for "a c" and "b c", and "_" is a space inside one of the alternatives.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def entries(self) -> Iterator[tuple[Words, Words]]:
        """Each phrase of the file, with its labels."""
        text = re.sub(r"#.*", "", files("recipe_embed").joinpath(self._name).read_text("utf-8"))
        for heading, body in re.findall(r"\[(.*?)\]([^[]*)", text):
            labels = tuple(filter(None, heading.split(", ")))
            for pattern in filter(str.strip, body.split(",")):
                for choice in product(*(word.split("|") for word in pattern.split())):
                    yield words_of(" ".join(choice).translate(_CHARACTERS)), labels

    @cached_property
    def labels(self) -> dict[Words, Words]:
        return dict(self.entries())

    @cached_property
    def _longest(self) -> dict[str, int]:
        return {phrase[0]: len(phrase) for phrase in sorted(self.labels, key=len)}

    def find(self, words: Words) -> list[tuple[int, int, Words]]:
        """(start, end, labels) for each phrase in `words` that is not inside a longer one, from left to right."""
        longest, labels = self._longest, self.labels
        found = []
        reach = 0
        for start, word in enumerate(words):
            if word in longest:
                for end in range(min(start + longest[word], len(words)), max(start, reach), -1):
                    if words[start:end] in labels:
                        found.append((start, end, labels[words[start:end]]))
                        reach = end
                        break
        return found
