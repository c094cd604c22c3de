"""What a search term asks for, and what a clause of an ingredient line offers, as keys that can be compared.

A key is a word of the clause, IS + a group or kind that the food is, or HOLDS + one that it contains.
"""

from functools import cache
from itertools import groupby

from recipe_embed.food_groups import GROUP_TABLE, TABLE_GROUPS, read_groups
from recipe_embed.food_phrases import PhraseTable, Words, clauses, words_of

IS, HOLDS = "=", "+"

SYNONYMS = PhraseTable("food_synonyms.txt")
KINDS = PhraseTable("food_kinds.txt")

# Someone who wants milk wants milk, but someone who avoids it avoids cheese too.
_WIDER_WHEN_EXCLUDED = {"milk": "dairy", "cow milk": "dairy", "wheat": "gluten"}
_NAMES_FOR_GROUPS = {"crustacean": "shellfish", "mollusc": "shellfish", "mollusk": "shellfish", "pulse": "legume"}
_TWO_WORD_DIETS = (("non", "dairy"), ("plant", "based"))
_BROAD_GROUPS = frozenset({"meat", "seafood", "dairy", "egg", "nut", "gluten", "soy", "sesame", "alcohol"})


def _canonical(words: Words) -> Words:
    replaced: Words = ()
    done = 0
    for start, end, (name,) in SYNONYMS.find(words):
        replaced += words[done:start] + tuple(name.split())
        done = end
    return replaced + words[done:]


def keys_of(clause: str) -> set[str]:
    """Every key under which a clause can be found."""
    words = words_of(clause)
    are, contains = read_groups(words)
    words = _canonical(words)
    keys = {*words, *_marked(IS, are), *_marked(HOLDS, contains)}
    for _, _, kinds in KINDS.find(words):
        for kind in kinds:
            keys.update((kind,) if kind.startswith(HOLDS) else (IS + kind, HOLDS + kind))
    return keys


@cache
def _marked(mark: str, groups: frozenset[str]) -> Words:
    return tuple(mark + group for group in groups)


def foods_in(term: str) -> list[list[Words]]:
    """The foods that a term names, each with its alternatives: "ham and eggs or tofu" is [[ham], [egg, tofu]]."""
    # The plural fold would lose the difference between peppers and pepper.
    named = (words_of("bell pepper" if clause == "peppers" else clause) for clause in clauses(term))
    foods = ([tuple(run) for is_or, run in groupby(words, "or".__eq__) if not is_or] for words in named)
    return [alternatives for alternatives in foods if alternatives]


def requirements(food: Words, mark: str) -> list[Words]:
    """What a clause needs in order to be the food (IS) or to contain it (HOLDS): one key from each tuple."""
    words = _canonical(food)
    name = " ".join(words)
    name = _NAMES_FOR_GROUPS.get(name, name)
    if mark == HOLDS:
        name = _WIDER_WHEN_EXCLUDED.get(name, name)
    if name in TABLE_GROUPS:
        return [(mark + name,)]
    # Butter is dairy, so the word counts only in a clause that is: not in "butter beans" or "peanut butter".
    groups = read_groups(food).are & _BROAD_GROUPS
    return [(word, mark + word) for word in name.split()] + [(mark + group,) for group in groups]


@cache
def _known_foods() -> frozenset[Words]:
    names = {*TABLE_GROUPS, *_NAMES_FOR_GROUPS, *_WIDER_WHEN_EXCLUDED}
    names.update(label.removeprefix(HOLDS) for labels in KINDS.labels.values() for label in labels)
    names.update(name for (name,) in SYNONYMS.labels.values())
    grouped = [phrase for phrase in GROUP_TABLE.labels if not _clears(phrase)]
    return frozenset([*map(_canonical, grouped), *KINDS.labels, *(tuple(name.split()) for name in names)])


def _clears(phrase: Words) -> bool:
    return any(label.startswith("-") for label in GROUP_TABLE.labels.get(phrase, ()))


def is_food(words: Words) -> bool:
    """Whether the tables know exactly these words as a food or a group."""
    return _canonical(words) in _known_foods()


def is_diet(words: Words) -> bool:
    """Whether the words name a diet, such as "vegan", "nut-free" or "no eggs", rather than an ingredient."""
    if words[0] in ("no", "without"):
        return True
    return words[-1].endswith("-free") or (_clears(words) and (len(words) == 1 or words in _TWO_WORD_DIETS))
