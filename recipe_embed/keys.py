"""Which keys and column headings hold which part of a recipe. Most shapes need nothing more than this table."""

import re
import unicodedata
from functools import lru_cache
from typing import Any, NamedTuple

from recipe_embed.facts import nutriment_label

# Folded (see `fold`), best first.
_KEYS = {
    "id": "id recipeid uid uuid unnamed0",
    "title": "title name recipename recipetitle recipe dish dishname headline",
    "ingredients": "recipeingredient ingredients recipeingredients ingredientlines ingredientlist ingredientslist"
    " ingredientgroups recipeingredientparts cleanedingredients",
    "steps": "instructionslist recipeinstructions steps instructions directions method cookinginstructions"
    " preparationsteps preparation procedure instruction",
    "servings": "servings recipeservings serves portions numberofservings recipeyield yields yield makes",
    "nutriments": "nutriments nutrition nutrients nutritionalinfo nutritionfacts nutritioninfo nutritionalinformation",
    "description": "description desc summary",
    "cuisine": "cuisine recipecuisine",
    "tags": "tags keywords categories category recipecategory course",
}
_PLACE_OF = {key: (field, rank) for field, keys in _KEYS.items() for rank, key in enumerate(keys.split())}
_NUMBERED = re.compile(r"(ingredient|step)s?\d+")
# Keys that are known not to hide ingredients or steps.
_ASIDE = re.compile(
    r"context|type|slug|host|site(name)?|lang(uage)?|inlanguage|partition|split|difficulty|allergens|equipment|tools?"
    r"|notes?|comments?|reviews?|publisher|video|diet|index(level0)?|nutrimentsper100g|minutes"
    r"|(source|author|image|photo|date|created|updated|rating).*|.*(url|link|time|rating)"
)


class Layout(NamedTuple):
    """Where the records with a given set of keys keep each part."""

    fields: dict[str, list[Any]]  # field -> its keys, best first
    numbered: dict[str, list[Any]]  # field -> "Ingredient 1", "Ingredient 2", ...
    facts: list[Any]  # keys that each hold one nutriment
    unknown: list[Any]


@lru_cache(maxsize=4096)
def fold(key: Any) -> str:
    """A key without case, punctuation or a bracketed remark: "Ingredients (one a line)" is "ingredients"."""
    return re.sub(r"\([^()]*\)|[\W_]", "", unicodedata.normalize("NFKC", str(key)[:200]).lower())


@lru_cache(maxsize=256)
def layout_of(keys: tuple[Any, ...]) -> Layout:
    """Sort out a record's keys. Cached, since the records of one source share theirs."""
    layout = Layout({}, {}, [], [])
    # A first column without a name is an index: "" to Polars, "Unnamed: 0" to pandas.
    folds = {key: "unnamed0" if key == "" else fold(key) for key in keys}
    for key, folded in folds.items():
        if folded in _PLACE_OF:
            layout.fields.setdefault(_PLACE_OF[folded][0], []).append(key)
        elif numbered := _NUMBERED.fullmatch(folded):
            layout.numbered.setdefault(numbered[1] + "s", []).append(key)
        elif nutriment_label(str(key)[:80]):
            layout.facts.append(key)
        elif not _ASIDE.fullmatch(folded):
            layout.unknown.append(key)
    for candidates in layout.fields.values():
        candidates.sort(key=lambda key: _PLACE_OF[folds[key]][1])
    return layout


def list_keys(keys: Any) -> str:
    """Keys for an error message."""
    names = [repr(str(key)[:40]) for key in keys]
    return ", ".join(names[:30]) + (f" and {len(names) - 30} more" if len(names) > 30 else "")
