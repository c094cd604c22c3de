"""Find the food's name in what follows a line's amount, and leave out how it is prepared."""

import re

from recipe_embed.amounts import SIZES
from recipe_embed.foods import FoodTable
from recipe_embed.units import LENGTH_SPELLINGS, UNITS

_PREPARATION = """
    beaten blanched boned boneless bone-in bruised chilled chopped cleaned cooled cored cracked crumbled crushed cubed
    defrosted deseeded de-seeded deveined diced drained flaked grated halved hulled julienned mashed melted minced
    packed peeled pitted pounded quartered rinsed ripe scalded scrubbed seeded shaved shelled shredded shucked sieved
    sifted skinless skinned skin-on sliced slivered smashed snipped softened squeezed stemmed stoned thawed torn
    trimmed unpeeled warmed washed whisked zested juiced coarsely finely firmly freshly lightly loosely roughly
    slightly thickly thinly tightly very well well-beaten well-shaken finely-chopped freshly-grated fresh-squeezed
    heaped heaping level rounded scant generous good good-quality best-quality high-quality quality additional some
    your favorite favourite size sized optional optionally purchased well-chilled well-rinsed well-drained
    rough-chopped firm-ripe unsifted firmly-packed lightly-packed thinly-sliced roughly-chopped coarsely-chopped
    thin-sliced paper-thin other any more patted freshly-squeezed
"""
# These end the name, once it has begun.
_REMARKS = """
    for to plus such as from at about approx approximately cut if like preferably optional divided into per see which
    that dissolved including removed reserve soaked broken separated left when depending according needed enough each
    e.g i.e eg - -- + = weighing
    mixed
"""
# These cannot be the whole name, so a comma or an "or" after them does not end it.
_DESCRIPTIONS = """
    fresh frozen dried dry raw cooked uncooked canned tinned lean hot cold warm lukewarm boiling red green yellow
    white black brown dark light golden sweet mild spicy plain salted unsalted sweetened unsweetened toasted roasted
    smoked ground whole firm soft hard fine coarse thin thick low-fat lowfat nonfat fat-free reduced-fat full-fat
    low-sodium reduced-sodium organic natural homemade store-bought prepared bottled creamy crunchy smooth chunky
    stale day-old crusty heavy young tender seedless bittersweet semisweet semi-sweet regular long short strong
    free-range unbleached extra pure instant wild crisp tart sharp flaky meaty
"""
_DROP, _END, _DESCRIBE, _JOIN = range(4)
_ROLES = {
    **dict.fromkeys((*_PREPARATION.split(), *SIZES), _DROP),
    **dict.fromkeys(_REMARKS.split(), _END),
    **dict.fromkeys(_DESCRIPTIONS.split(), _DESCRIBE),
    **dict.fromkeys(("and", "&", "or", "and/or", "/", "of", "but", "the", "with", "in"), _JOIN),
}

# Before these words, a word of preparation or size says what the food is.
_MEATS = "beef lamb pork chicken turkey veal meat steak"
_DEFINING = {
    "minced": _MEATS,
    "crushed": "red tomatoes pineapple chillies chilli chili chile ice",
    "chopped": "tomatoes",
    "diced": "tomatoes",
    "mashed": "potato potatoes",
    "shredded": "wheat coconut suet",
    "flaked": "coconut almonds",
    "cracked": "wheat",
    "little": "gem neck",
    "medium": "grain curry dry sherry salsa",
    "cut": "up",
    "to": "eat roll use bake cook",
}
_DEFINING_PAIRS = {(word, food) for word, foods in _DEFINING.items() for food in foods.split()}

_ALTERNATIVES = ("or", "and/or", "/")
_ADJECTIVE_ENDINGS = ("ed", "less", "-style", "-free", "-fat", "-size", "-cut", "-ripe", "-quality", "-cold", "-inch")
_AFTER_CUT = frozenset(
    {"into", "in", "up", "to", "on", "from", "off", "as", "and", "at", "small", "fine", "thin", "like"}
)

_SLASH = re.compile(r"(?<=[a-z]{3})(?<!and)/(?=[a-zA-Z]{3})")
_BRACKET = re.compile(r"\(([^()]*)\)")
_CLAUSE = re.compile(r"[;:(]|,(?!\d)|(?<=[a-z]{4})\. ")
_NUMBERED_NAME = re.compile(
    r"\d[\d./-]*(?:%|x$|up$)|0+$|[789]\d/[123]?\d$|\d+-?(?:spice|grain|cheese|bean|up|minute)", re.IGNORECASE
)
_EDGES = " .,:;*-_()\"'+/†="


def split_notes(text: str) -> tuple[str, list[str]]:
    """Take the bracketed remarks out of `text`."""
    notes: list[str] = []
    for _ in range(3):  # blogs double their brackets
        if "(" not in text:
            break
        parts = _BRACKET.split(text)
        text, notes = " ".join(parts[::2]), notes + parts[1::2]
    return text, notes


def read_name(text: str, foods: FoodTable, bare: bool) -> tuple[str, str]:
    """The name in `text`, which has no brackets, and the clauses after it. A `bare` name keeps all of its words."""
    text = text.replace('"', "")
    clauses = _CLAUSE.split(_SLASH.sub(" / ", text) if "/" in text else text)
    words: list[str] = []
    used = 0
    for clause in clauses:
        used += 1
        if _add_words(words, clause.split(), bare and len(clauses) == 1):
            break
    rest = ",".join(clauses[used:])
    while words and _ROLES.get(words[-1].lower()) == _JOIN:
        words.pop()
    if " or " in text or "/" in text or " OR " in text:
        words = _first_alternative(words, rest, foods)
    return " ".join(words).strip(_EDGES), rest


def _add_words(name: list[str], words: list[str], keep_all: bool) -> bool:
    """Add a clause's words to the name. True if it now names a food."""
    named = kept = False
    for index, word in enumerate(words):
        lower = word.lower()
        role = _ROLES.get(lower)
        if role is None:
            if word[0].isdigit() and _is_measure(words, index, keep_all):
                role = _END
            else:
                named = named or not _describes(lower)
        elif role != _DESCRIBE:
            following = words[index + 1].lower() if index + 1 < len(words) else ""
            if role != _JOIN:
                role = _DESCRIBE if _belongs_to_name(lower, following, keep_all) else role
            elif not name or not (keep_all or _joins(lower, name[-1], kept, named or _ROLES.get(following) != _DROP)):
                role = _DROP
        if role == _END and named:
            break
        kept = role not in (_DROP, _END)
        if kept:
            name.append(word)
    return named


def _joins(word: str, last: str, left_kept: bool, right_kept: bool) -> bool:
    """Whether a word such as "and" has something on each side: "sweet and sour", but not "peeled and diced"."""
    return _ROLES.get(last.lower()) != _JOIN and (word in _ALTERNATIVES or (left_kept and right_kept))


def _belongs_to_name(word: str, following: str, keep_all: bool) -> bool:
    """Whether a word that is usually dropped, or ends the name, is part of the name here."""
    if word == "cut" and following != "up":  # "steel cut oats", but not "carrots cut into sticks"
        is_manner = following in _AFTER_CUT or following.endswith(("wise", "ly"))
        return following.isalpha() and not is_manner if following else keep_all
    if word == "mixed":
        return following != "with"
    return (word, following) in _DEFINING_PAIRS or (keep_all and _ROLES[word] == _DROP)


def _describes(word: str) -> bool:
    """Whether a word's ending shows that it is an adjective."""
    return word.endswith(_ADJECTIVE_ENDINGS) and not word.endswith("eed")


def _is_measure(words: list[str], index: int, bare: bool) -> bool:
    """Whether the word at `index`, which starts with a digit, is a measure rather than part of a name ("2% milk")."""
    word = words[index]
    if _NUMBERED_NAME.match(word) or "%" in word:
        return False
    following = words[index + 1].lower().rstrip(".") if index + 1 < len(words) else ""
    if following in ("spice", "grain", "up", "island", "percent", "musketeers"):
        return False
    if following in UNITS or following in LENGTH_SPELLINGS:
        words[index + 1] = "approximately"  # a word that is always dropped, so the unit goes with its number
        return True
    return not (bare and word.isdigit())  # "Heinz 57 sauce"


def _first_alternative(words: list[str], rest: str, foods: FoodTable) -> list[str]:
    """The first choice, with the noun that the choices share: "beef or mushroom broth" is beef broth."""
    choices: list[list[str]] = [[]]
    for word in words:
        if word.lower() in _ALTERNATIVES:
            choices.append([])
        else:
            choices[-1].append(word)
    first = choices[0]
    if len(choices) == 1:  # perhaps "beef, chicken or mushroom broth"
        last = rest.rpartition(" or ")[2].partition(",")[0].split() if " or " in rest else []
        return first + (_listed_ending(first, last, foods) or [])
    if all(_ROLES.get(word.lower()) == _DESCRIBE or _describes(word.lower()) for word in first):
        other = next((choice for choice in choices[1:] if len(choice) > 1), choices[-1])
        shared = other[2:] if other[:2] == ["whole", "wheat"] else other[1:]
        return first + (shared or other)
    last = choices[-1]
    ending = _listed_ending(first, last, foods)
    if ending is None and len(last) > 1 and foods.needs_noun(" ".join(first), last[-1]):
        ending = last[-1:]
    return first + (ending or [])


def _listed_ending(first: list[str], last: list[str], foods: FoodTable) -> list[str] | None:
    """The last words of the last choice that make a listed name with the first."""
    endings = (last[start:] for start in range(max(len(last) - 3, 1), len(last)))
    return next((ending for ending in endings if foods.lists(" ".join(first[-1:] + ending))), None)
