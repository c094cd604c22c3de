"""Find the food's name in what follows a line's amount, and leave out how it is prepared."""

import re

from recipe_embed.amounts import SIZES
from recipe_embed.foods import FoodTable
from recipe_embed.units import UNITS

_PREPARATION = """
    beaten blanched boned boneless bone-in bruised chilled chopped cleaned cooled cored cracked crumbled crushed cubed
    defrosted deseeded de-seeded deveined diced drained flaked grated halved hulled julienned mashed melted minced packed
    peeled pitted pounded quartered rinsed ripe scalded scrubbed seeded shaved shelled shredded shucked sieved sifted
    skinless skinned skin-on sliced slivered smashed snipped softened squeezed stemmed stoned thawed torn trimmed
    unpeeled warmed washed whisked zested juiced coarsely finely firmly freshly lightly loosely roughly slightly thickly
    thinly tightly very well well-beaten well-shaken finely-chopped freshly-grated fresh-squeezed heaped heaping level
    rounded scant generous good good-quality best-quality high-quality quality additional some your favorite favourite
    about approximately size sized optional optionally
"""
# These end the name, once it has begun.
_REMARKS = """
    for to plus such as from at about approx cut if like preferably optional divided into per see which that dissolved
    mixed soaked broken separated left when depending according needed enough each e.g i.e eg - -- + = weighing
"""
# These cannot be the whole name, so a comma or an "or" after them does not end it.
_DESCRIPTIONS = """
    fresh frozen dried dry raw cooked uncooked canned tinned lean hot cold warm lukewarm boiling red green yellow white
    black brown dark light golden sweet mild spicy plain salted unsalted sweetened unsweetened toasted roasted smoked
    ground whole firm soft hard fine coarse thin thick low-fat lowfat nonfat fat-free reduced-fat full-fat low-sodium
    reduced-sodium organic natural homemade store-bought prepared bottled creamy crunchy smooth chunky stale day-old
    crusty heavy young tender seedless bittersweet semisweet semi-sweet regular long short strong free-range unbleached
    extra pure instant wild crisp tart sharp flaky meaty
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
    "little": "gem",
    "medium": "grain curry dry sherry salsa",
    "to": "eat roll serve-frosting use bake cook",
}
_DEFINING_PAIRS = {(word, food) for word, foods in _DEFINING.items() for food in foods.split()}

_BRACKET = re.compile(r"\(([^()]*)\)")
_CLAUSE = re.compile(r"[,;:!(](?!\d)|(?<=[a-z]{4})\. ")
_NUMBERED_NAME = re.compile(r"\d[\d./-]*(?:%|x$|up$)|0+$|\d+-?(?:spice|grain|cheese|bean|up|minute)", re.IGNORECASE)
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
    clauses = _CLAUSE.split(text)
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
    named = False
    for index, word in enumerate(words):
        lower = word.lower()
        role = _ROLES.get(lower)
        if role is None:
            if word[0].isdigit() and not keep_all and _is_measure(words, index):
                if named:
                    break
                continue
            named = True
        elif role == _JOIN:
            if not name or (not named and lower != "or") or _ROLES.get(name[-1].lower()) == _JOIN:
                continue
        elif role != _DESCRIBE and (lower, "".join(words[index + 1 : index + 2]).lower()) not in _DEFINING_PAIRS:
            if role == _END and named:
                break
            if not (keep_all and role == _DROP) and lower != "mixed":
                continue
        name.append(word)
    return named


def _is_measure(words: list[str], index: int) -> bool:
    """Whether the word at `index`, which starts with a digit, is a measure rather than part of a name ("2% milk")."""
    word = words[index]
    if _NUMBERED_NAME.match(word) or "%" in word:
        return False
    following = words[index + 1].lower().rstrip(".") if index + 1 < len(words) else ""
    if following in ("spice", "grain", "up", "island", "percent", "musketeers"):
        return False
    if following in UNITS or following in ("inch", "inches", "cm"):
        words[index + 1] = "about"  # a word that is dropped, so the unit goes with its number
    return True


def _first_alternative(words: list[str], rest: str, foods: FoodTable) -> list[str]:
    """The first choice, with the noun that the choices share: "beef or mushroom broth" is beef broth."""
    split = next((index for index, word in enumerate(words) if word.lower() in ("or", "and/or", "/")), None)
    if split is None:  # perhaps "beef, chicken or mushroom broth"
        first, others = words, rest.rpartition(" or ")[2].partition(",")[0].split() if " or " in rest else []
    else:
        first, others = words[:split], words[split + 1 :]
        others = others[max((index + 1 for index, word in enumerate(others) if word == "or"), default=0) :]
    if not first:
        return others
    if len(others) < 2:
        return first
    others = others[-6:]
    for start in range(max(len(others) - 3, 1), len(others)):
        if foods.lists(" ".join(first[-1:] + others[start:])):
            return first + others[start:]
    if split is not None and (
        _ROLES.get(first[-1].lower()) == _DESCRIBE or foods.is_kind_of(" ".join(first), others[-1])
    ):
        return first + (others[1:] if _ROLES.get(first[-1].lower()) == _DESCRIBE else others[-1:])
    return first
