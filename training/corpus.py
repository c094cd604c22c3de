"""Training recipes: their features, and the facts that queries are made from."""

import re
import tomllib
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from recipe_embed.features import Features, featurise
from recipe_embed.food_groups import groups_of
from recipe_embed.lines import parse_ingredient
from recipe_embed.nutriments import NUTRIMENTS
from recipe_embed.recipe import Recipe
from recipe_embed.words import singular

WORDINGS = tomllib.loads((Path(__file__).parent / "wordings.toml").read_text("utf-8"))
WISHES = tomllib.loads((Path(__file__).parent / "wishes.toml").read_text("utf-8"))
VALIDATION_SHARE = 0.02
FILLER = frozenset(WORDINGS["filler"].split())
_STEP_WORDS = frozenset(
    w for wish in WISHES.values() for rule in (wish, wish.get("not", {})) for w in rule.get("steps", ())
)
_LETTERS = re.compile(r"[a-z]+")
_DURATION = re.compile(r"(\d{1,3}) ?(min|h(?:ou)?r)|overnight")


class Example(NamedTuple):
    features: Features
    given_values: tuple[float, ...]  # the recipe's values if its ingredients were missing
    estimated_values: tuple[float, ...]  # and if its nutrition facts were
    source: int
    description: str
    dish: str  # the same for titles that differ only in filler and word order
    cuisine: str
    tags: tuple[str, ...]
    minutes: float  # the times in the steps, added up
    alternatives: tuple[tuple[str, str], ...]  # from lines such as "1 cup butter or margarine"
    facts: frozenset[str]  # such as "title:soup", "foods:leek", "name:red onion", "groups:milk", "steps:oven"


@lru_cache(200_000)
def words_of(text: str) -> tuple[str, ...]:
    plain = normalize("NFKD", text.lower()).encode("ascii", "ignore").decode()
    return tuple(singular(word) for word in _LETTERS.findall(plain) if word not in FILLER)


@lru_cache(200_000)
def _ingredient_facts(name: str) -> frozenset[str]:
    words = words_of(name)
    return frozenset(
        [f"name:{' '.join(words)}", *(f"foods:{w}" for w in words), *(f"groups:{g}" for g in groups_of(name))]
    )


@cache
def _tag_labels(tag: str) -> tuple[str, ...]:
    """A tag may be a path of ever narrower categories."""
    labels = (" ".join(_LETTERS.findall(piece)).removesuffix(" recipes") for piece in tag.lower().split("/"))
    return tuple(label for label in labels if label)


def example(recipe: Recipe, source: int = 0) -> Example:
    features = featurise(recipe)
    estimated = features.recipe_values
    if recipe.nutriments:
        estimated = featurise(_without_facts(recipe)).recipe_values
    given = (*(recipe.nutriments.get(key, np.nan) for key in NUTRIMENTS), *(np.nan,) * len(NUTRIMENTS))
    cuisine = WORDINGS["cuisine_names"].get(recipe.cuisine.lower(), recipe.cuisine.lower())
    tags = tuple(dict.fromkeys(chain.from_iterable(map(_tag_labels, recipe.tags))))
    title, steps = words_of(features.title), features.steps.lower()
    regions = [region for region, members in WORDINGS["regions"].items() if cuisine in members]
    facts = frozenset().union(
        *map(_ingredient_facts, features.names),
        [f"title:{word}" for word in title],
        [f"steps:{word}" for word in _STEP_WORDS if word in steps],
        [f"tags:{tag}" for tag in tags],
        [f"cuisine:{name}" for name in (cuisine, *regions) if name],
    )
    times = [int(n) * (1 if unit == "min" else 60) if n else 480 for n, unit in _DURATION.findall(steps)]
    return Example(
        features._replace(ingredient_values=np.array(features.ingredient_values, np.float32)),  # type: ignore[arg-type]
        given,
        estimated,
        source,
        recipe.description,
        _dish(features.title),
        cuisine,
        tags,
        sum(times) if times else np.nan,
        tuple(_alternatives(recipe)),
        facts,
    )


def _alternatives(recipe: Recipe) -> Iterator[tuple[str, str]]:
    for first in recipe.ingredients:
        if first.food and first.text and " or " in first.text:
            second = parse_ingredient(first.text.rpartition(" or ")[2])
            if second and second.food:
                yield first.name.lower(), second.name.lower()


def with_ingredients(original: Example, kept: Sequence[int]) -> Example:
    """A bare list of some of a recipe's ingredients."""
    names = [original.features.names[number] for number in kept]
    values = [original.features.ingredient_values[number] for number in kept]
    features = original.features._replace(title="", steps="", names=names, ingredient_values=values)
    facts = frozenset().union(*map(_ingredient_facts, names))
    return original._replace(
        features=features, description="", dish="", cuisine="", tags=(), minutes=np.nan, facts=facts
    )


def _without_facts(recipe: Recipe) -> Recipe:
    bare = object.__new__(Recipe)
    vars(bare).update(vars(recipe), nutriments={})
    return bare


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """(training, validation). Recipes with the same title fall on the same side."""
    sides: tuple[list[Example], list[Example]] = ([], [])
    for item in examples:
        features = item.features
        sides[is_held_out(features.title or " ".join(features.names) or features.steps)].append(item)
    return sides


def is_held_out(title: str) -> bool:
    return zlib.crc32((_dish(title) or title).encode()) < VALIDATION_SHARE * 2**32


def _dish(title: str) -> str:
    return " ".join(sorted(set(words_of(title))))
