"""The allergen and diet groups that an ingredient line shows, by the table in food_groups.txt."""

import re
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product

from recipe_embed.words import singular

GROUPS = frozenset(
    "nuts peanuts milk egg gluten fish shellfish soy sesame meat pork beef lamb poultry alcohol honey".split()  # noqa: SIM905
)
_PARENTS = {
    **dict.fromkeys(("tree nuts", "peanuts"), "nuts"),
    **dict.fromkeys(("pork", "beef", "lamb", "poultry"), "meat"),
    **dict.fromkeys(("bread", "pasta"), "gluten"),
    "cheese": "milk",
}


def _words(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKD", text.lower()).encode("ascii", "ignore").decode().replace("'", "")
    return tuple(map(singular, re.findall(r"[a-z]+|[,;()]", plain)))


@cache
def _table() -> dict[tuple[str, ...], list[str]]:
    table = {}
    text = re.sub(r"#.*", "", files("recipe_embed").joinpath("food_groups.txt").read_text("utf-8"))
    for heading, body in re.findall(r"\[(.*)\]([^[]*)", text):
        for phrase in body.split(","):
            for words in product(*(word.split("|") for word in phrase.split())):
                table[_words(" ".join(words))] = [name.lstrip("+") for name in heading.split(", ") if name]
    return table


@lru_cache(maxsize=1 << 16)
def groups_of(line: str) -> frozenset[str]:
    """The GROUPS that an ingredient line or name shows. Peanuts are also nuts, and pork is also meat."""
    words, table = _words(line), _table()
    found: set[str] = set()
    cleared: set[str] = set()
    reach = 0
    for start, word in enumerate(words):
        if word in {",", ";", "(", ")", "or", "and"}:
            cleared.clear()
        for end in range(min(start + 3, len(words)), max(start, reach), -1):
            if words[start:end] in table:
                reach = end
                for name in table[words[start:end]]:
                    family = {name, _PARENTS.get(name, name)}
                    if name.startswith("-"):
                        cleared.add(name[1:])
                    elif not family & cleared:
                        found |= family
                break
    return GROUPS & found
