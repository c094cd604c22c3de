"""The exclusions that a query states, such as "without nuts or eggs" and "dairy-free"."""

import re
import unicodedata
from typing import NamedTuple

from recipe_embed.food_groups import TABLE_GROUPS
from recipe_embed.food_phrases import NOT_FREE_OF_IT, clauses, words_of
from recipe_embed.food_terms import is_food

_TOKEN = re.compile(r"w/o\b|(?:[^\W\d_]|['’](?=\w))+|\d+|\S", re.IGNORECASE)
_PLAIN_MARKS = str.maketrans("‐‑–—", "----", "'’")

# Cues are matched against the tokens in lower case, without apostrophes and joined by spaces.
_NOT = r"(?:not|never|cannot|(?:do|does|did|ca|wo|is|are|should|must)nt)"
_VERB = (
    r"(?:contain|have|having|has|use|using|include|including|eat|like|want|need|require|stand|tolerate|involve|with)"
)
_CUE = re.compile(
    rf"(?:(?P<allergy>(?:allergic|allerg(?:y|ies)|intolerant|intolerance|sensitive) (?:to|of))"
    rf"|(?:{_NOT}|nothing(?: that)?|without)(?: made| to)? {_VERB}(?:s|ing)?|free (?:- )?(?:of|from)"
    r"|leave out|other than|(?:anything|everything) but|(?:hold|skip) the|except(?: for)?|exclud(?:e|es|ing)"
    r"|avoid(?:s|ing)?|omit(?:ting)?|hates?|dislikes?|without|w/o|sans|minus|neither|non|not|no) "
)
_LONGEST_CUE = 5  # tokens
_LONGEST_GAP = 10  # tokens between two foods of a list
_REVERSING = re.compile(rf"(?:{_NOT}(?: (?:have |need )?to be| be)?|with or|live|no|non -|no longer)$")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FILLERS = _set("- : any the a an all added either kind kinds type types sort of more extra")
_QUALIFIERS = _set(
    "red green white black yellow brown dark blue raw fresh dried smoked ground canned tinned frozen refined processed "
    "cured sweet hot whole"
)
_PARTS = _set("stock broth sauce paste powder juice oil seed seeds white whites breast breasts thigh thighs extract")
_LINKS = _set("and or nor & / +")
_SEPARATORS = _LINKS | {","}
_AFTER_A_LIST = _SEPARATORS | _set(". ; ! ? ) - for in on at to that which please with without but under no so if as i")
_CONDITIONS = _set("allergy allergies allergic intolerance intolerances intolerant sensitivity")
_ALLERGENS = _set("gluten wheat dairy lactose milk egg nut peanut soy soya sesame sugar grain yeast alcohol oil")
_ALLERGENS_THAT_ARE_DISHES = _set("meat fish shellfish seafood pork")
_ALSO_TECHNIQUES = _set("roll wrap toast seed mince batter")  # no-roll pastry, seedless grapes
_TOOLS = _set("machine maker cooker grinder press pan tin stone thermometer")
_GLUTEN_FREE = _set("coeliac coeliacs celiac celiacs gf")
_BEFORE_A_SPAN = _set(", ; : - ( and or but with that which is are who thats im i am a an have has for also something")
_AFTER_A_SPAN = _set(", ; : - ) . ! ? and or but please")


class Split(NamedTuple):
    """`text` is the query without its exclusions, and is empty where it held nothing else."""

    text: str
    exclude: tuple[str, ...]


class _Found(NamedTuple):
    start: int
    end: int
    foods: list[str]


def split_exclusions(query: str) -> Split:
    """Take the excluded foods out of a query. One that excludes nothing comes back unchanged."""
    composed = unicodedata.normalize("NFC", query)
    matches = list(_TOKEN.finditer(composed))
    tokens = [match[0].lower().translate(_PLAIN_MARKS) for match in matches]
    spans: list[_Found] = []
    position = floor = 0
    while position < len(tokens):
        found = _after_cue(tokens, position) or _before_suffix(tokens, position, floor) or _one_word(tokens, position)
        if found and not _is_reversed(tokens, found.start):
            spans.append(found)
        if found:
            position = floor = found.end
        else:
            position += 1
    if not spans:
        return Split(query, ())
    foods = dict.fromkeys(food for span in spans for food in span.foods)
    return Split(_remainder(composed, matches, tokens, spans), tuple(foods))


def _at(tokens: list[str], position: int) -> str:
    return tokens[position] if 0 <= position < len(tokens) else ""


def _is_food(tokens: list[str]) -> bool:
    if not (tokens[0].isalpha() and tokens[-1].isalpha()):
        return False
    parts = clauses(" ".join(tokens))
    return len(parts) == 1 and is_food(words_of(parts[0]))


def _is_reversed(tokens: list[str], start: int) -> bool:
    """As in "not allergic to nuts" and "with or without nuts"."""
    return any(_REVERSING.match(" ".join(tokens[first:start])) for first in range(max(start - 4, 0), start))


def _after_cue(tokens: list[str], start: int) -> _Found | None:
    """A cue and the list after it: "without nuts, eggs or milk"."""
    cue = _CUE.match(" ".join(tokens[start : start + _LONGEST_CUE]) + " ")
    if not cue:
        return None
    first = start + len(cue[0].split())
    if tokens[start] in ("no", "non"):
        is_hyphenated = _at(tokens, first) == "-"
        food = _at(tokens, first + is_hyphenated)
        if food in _ALSO_TECHNIQUES:
            return None
        if is_hyphenated and _is_food([food]) and _at(tokens, first + 2) not in ("-", "added"):
            return _Found(start, first + 2, [food])  # "no-egg pasta" does want pasta
    foods, end = _list_from(tokens, first, is_allergy=bool(cue["allergy"]))
    return _Found(start, end, foods) if foods else None


def _list_from(tokens: list[str], position: int, is_allergy: bool) -> tuple[list[str], int]:
    """The foods of the list that starts here, and the position after the last of them."""
    foods: list[str] = []
    end, link = position, "start"
    while link and position - end < _LONGEST_GAP:
        while _at(tokens, position) in _FILLERS and position - end < _LONGEST_GAP:
            position += 1
        stop = _food_end(tokens, position)
        word, following = _at(tokens, position), _at(tokens, stop or position + 1)
        is_last = not following or following in _AFTER_A_LIST
        if not stop and is_allergy and word.isalpha() and (link == "start" or (is_last and link != ",")):
            stop = position + 1  # whatever someone is allergic to counts, known or not
        if stop and (following in _CONDITIONS | _TOOLS or _is_free(tokens, stop + (following == "-"))):
            break  # "no nut allergy", "no pasta machine", and the "dairy-free" of "no nuts, dairy-free"
        if stop and (is_last or link != ","):  # "no nuts, chicken curry" does want chicken
            foods.append(" ".join(token for token in tokens[position:stop] if token != "-"))
            position = end = stop
        elif following in ("or", "nor") or (foods and following == "," and _LINKS & {*tokens[position : position + 9]}):
            position += 1  # the list goes on past a word that is no known food: "no oven or eggs"
        else:
            break
        link = ""
        while _at(tokens, position) in _SEPARATORS:
            link = tokens[position]
            position += 1
    return foods, end + (_at(tokens, end) == "added")


def _food_end(tokens: list[str], start: int) -> int | None:
    """The end of the longest food that starts here, such as "raw onion" or "chicken stock"."""
    for first in (start, start + 1) if _at(tokens, start) in _QUALIFIERS else (start,):
        for end in range(min(first + 3, len(tokens)), first, -1):
            if _is_food(tokens[first:end]):
                return end + (_at(tokens, end) in _PARTS)
    return None


def _is_free(tokens: list[str], position: int) -> bool:
    following = [token for token in tokens[position + 1 : position + 3] if token != "-"]
    return _at(tokens, position) == "free" and _at(following, 0) not in NOT_FREE_OF_IT


def _before_suffix(tokens: list[str], position: int, floor: int) -> _Found | None:
    """A list and the word that ends it: "gluten and dairy free", "nut allergy". It starts at `floor` or later."""
    is_condition = tokens[position] in _CONDITIONS and _at(tokens, position + 1) != "to"
    end = position - (_at(tokens, position - 1) == "-")
    if end <= floor or not (is_condition or _is_free(tokens, position)):
        return None
    start = end - 1
    pair = tokens[end - 2 : end] if start > floor else []
    # "chicken egg-free" is two things, but "tree nut free" and "soy sauce free" are each one.
    if pair and _is_food(pair) and (pair[1] not in _ALLERGENS or " ".join(pair) in TABLE_GROUPS):
        start -= 1
    foods = [" ".join(tokens[start:end])] if _is_food(tokens[start:end]) else []
    while (earlier := _earlier_item(tokens, start)) >= floor:
        foods.append(tokens[earlier])
        start = earlier
    return _Found(start, position + 1, foods[::-1]) if foods else None


def _earlier_item(tokens: list[str], start: int) -> int:
    """Where the previous food that shares a suffix stands, or -1. In "chicken and nut-free pesto" there is none."""
    position = start - 1
    while _at(tokens, position) in _SEPARATORS:
        position -= 1
    links = set(tokens[position + 1 : start])
    if links and _at(tokens, position) == "-" and _is_food([_at(tokens, position - 1)]):
        return position - 1  # "mushroom- and nut-free"
    word = _at(tokens, position)
    shares = word in _ALLERGENS or (word in _ALLERGENS_THAT_ARE_DISHES and bool(links - {","}))
    is_wanted = _at(tokens, position - 1) == "with" and _at(tokens, start + 1) not in _CONDITIONS
    return position if shares and (links or word in ("gluten", "dairy")) and not is_wanted else -1


def _one_word(tokens: list[str], position: int) -> _Found | None:
    """As in "eggless" and "glutenfree"."""
    word = tokens[position]
    food = "gluten" if word in _GLUTEN_FREE else word[:-4] if word.endswith(("less", "free")) else ""
    return _Found(position, position + 1, [food]) if food not in _ALSO_TECHNIQUES and _is_food([food]) else None


def _remainder(query: str, matches: list[re.Match[str]], tokens: list[str], spans: list[_Found]) -> str:
    """The text between the spans, less the words and marks that only led up to them or on from them."""
    pieces = []
    for start, end in zip([0, *(span.end for span in spans)], [*(span.start for span in spans), None], strict=True):
        while start and start < (len(tokens) if end is None else end) and tokens[start] in _AFTER_A_SPAN:
            start += 1
        while end is not None and end > start and tokens[end - 1] in _BEFORE_A_SPAN:
            end -= 1
        if kept := matches[start:end]:
            pieces.append(query[kept[0].start() : kept[-1].end()])
    return " ".join(pieces)
