"""Word forms."""

# Each ending and what replaces it; the first that fits wins. "cookie" and "cookies" meet at "cooky".
_ENDINGS = (
    *((ending, ending) for ending in ("ss", "us")),
    *((ending + "es", ending) for ending in ("ato", "ngo", "ch", "sh", "ss", "x")),
    ("eaves", "eaf"),
    ("oaves", "oaf"),
    ("alves", "alf"),
    ("illies", "illi"),
    ("ilies", "ili"),
    ("ies", "y"),
    ("ie", "y"),
    ("iche", "ich"),
    ("oche", "och"),
    ("s", ""),
)
_ANY_ENDING = tuple(ending for ending, _ in _ENDINGS)


def singular(word: str) -> str:
    """A key that a lower-case English noun shares with its plural. It is for matching, and is not always a word."""
    if len(word) > 3 and word.endswith(_ANY_ENDING):
        if len(word) == 4 and word.endswith("ies"):
            return word[:-1]
        for ending, replacement in _ENDINGS:
            if word.endswith(ending):
                return word.removesuffix(ending) + replacement
    return word
