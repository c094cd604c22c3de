"""The allergen and diet groups that an ingredient line shows, by the table in food_groups.txt."""

from functools import cache, lru_cache
from typing import NamedTuple

from recipe_embed.food_phrases import PhraseTable, Words, clauses, words_of

# The public name of each group, and the table's. The table has finer groups too, such as cheese and tree nuts.
_PUBLIC = {
    "nuts": "nut",
    "peanuts": "peanut",
    "milk": "dairy",
    **{name: name for name in ("egg", "gluten", "fish", "shellfish", "soy", "sesame", "alcohol", "honey")},
    **{name: name for name in ("meat", "pork", "beef", "lamb", "poultry")},
}
GROUPS = frozenset(_PUBLIC)

_MEMBERS = {
    "nut": ("tree nut", "peanut"),
    "tree nut": ("almond", "cashew", "hazelnut", "pecan", "pine nut", "pistachio", "walnut"),
    "dairy": ("cheese",),
    "grain": ("gluten",),
    "seafood": ("fish", "shellfish"),
    "meat": ("red meat", "poultry"),
    "red meat": ("pork", "beef", "lamb"),
    "poultry": ("chicken",),
    "animal product": ("meat", "seafood", "dairy", "egg", "honey"),
}
_PARENT = {member: group for group, members in _MEMBERS.items() for member in members}
TABLE_GROUPS = frozenset({*_PUBLIC.values(), *_MEMBERS, *_PARENT, "bread", "pasta"})
GROUP_TABLE = PhraseTable("food_groups.txt")

_ANIMALS = frozenset({"meat", "seafood"})
_EXTRACTS = frozenset({"stock", "broth", "bouillon", "consomme", "gravy", "base", "fat", "dripping"})


class Reading(NamedTuple):
    """Chicken stock `contains` chicken, but chicken thighs also `are` chicken."""

    are: frozenset[str]
    contains: frozenset[str]


_NOTHING = Reading(frozenset(), frozenset())


@cache
def _lineage(group: str) -> frozenset[str]:
    return frozenset({group}).union(_lineage(_PARENT[group]) if group in _PARENT else ())


def read_groups(words: Words) -> Reading:
    """The TABLE_GROUPS in one clause."""
    phrases = GROUP_TABLE.find(words)
    if not phrases:
        return _NOTHING
    foods: list[Words] = []
    previous_end = 0
    for start, end, labels in phrases:
        if "or" in words[previous_end:start]:
            foods.append(("or",))  # in "vegan or dairy butter", "vegan" stops here
        foods.append(labels)
        previous_end = end
    return _combine(tuple(foods), is_extract=not _EXTRACTS.isdisjoint(words[phrases[0][1] :]))


@lru_cache(maxsize=1 << 14)
def _combine(foods: tuple[Words, ...], is_extract: bool) -> Reading:
    """Join the labels of a clause's phrases, as the top of the table explains them."""
    are: set[str] = set()
    contains: set[str] = set()
    cleared: set[str] = set()
    animal_named = False
    for labels in foods:
        if labels == ("or",):
            cleared, animal_named = set(), False
            continue
        if "?" in labels and animal_named:
            continue
        cleared.update(label[1:] for label in labels if label[0] == "-")
        for label in labels:
            lineage = _lineage(label.removeprefix("+"))
            if label[0] in "-?" or lineage & cleared:
                continue
            contains |= lineage
            if label[0] != "+":
                is_animal = bool(lineage & _ANIMALS)
                animal_named |= is_animal and "?" not in labels
                if not (is_animal and is_extract):
                    are |= lineage
    return Reading(frozenset(are), frozenset(contains))


@lru_cache(maxsize=1 << 16)
def _groups_of_clause(clause: str) -> frozenset[str]:
    contains = read_groups(words_of(clause)).contains
    return frozenset(group for group, name in _PUBLIC.items() if name in contains)


@lru_cache(maxsize=1 << 16)
def groups_of(line: str) -> frozenset[str]:
    """The GROUPS that an ingredient line or name is, or is usually made with. Peanuts are also nuts; pork is meat."""
    return frozenset().union(*map(_groups_of_clause, clauses(line)))
