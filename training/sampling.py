"""Which recipes go into a batch, and which of their parts the model is shown."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np

from recipe_embed.features import INGREDIENT_INPUTS, RECIPE_INPUTS, Features
from training.corpus import WORDINGS, Example, with_ingredients, words_of

FAMILY_SIZE = 16
_SMALLEST_FAMILY = 20

# The parts that are shown, and how often.
_WHOLE = ("title", "ingredients", "steps")
_UNTITLED = ("ingredients", "steps")
_ANY_VIEW = {
    _WHOLE: 34,
    _UNTITLED: 36,
    ("title",): 16,
    ("ingredients",): 7,
    ("title", "ingredients"): 4,
    ("title", "steps"): 3,
    ("steps",): 2,
}
_FAMILY_VIEW = {_WHOLE: 75, _UNTITLED: 17, ("title",): 8}
_DISH_VIEW = {_WHOLE: 15, _UNTITLED: 80, ("ingredients",): 5}

_OTHER_DIALECT = {british: american for american, british in WORDINGS["dialects"]} | dict(WORDINGS["dialects"])
_DIALECT_WORD = re.compile(rf"\b({'|'.join(sorted(_OTHER_DIALECT, key=len, reverse=True))})(?=s?\b)")


def in_other_dialect(text: str) -> str:
    return _DIALECT_WORD.sub(lambda match: _OTHER_DIALECT[match[0]], text.lower())


class Shown(NamedTuple):
    """A recipe in a batch."""

    example: Example
    features: Features  # what the model sees of it
    family: str = ""  # the title word that it was drawn for, with others that have it
    pantry: tuple[str, ...] = ()  # ingredients to ask for it by


def hide(features: Features, inputs: Iterable[str]) -> Features:
    """Without some of: title, ingredients, steps, ingredient_nutriments, quantities, recipe_nutriments."""
    for name in inputs:
        if name in ("title", "steps"):
            features = features._replace(title="") if name == "title" else features._replace(steps="")
        elif name == "ingredients":
            features = features._replace(names=[], ingredient_values=[])
        elif name == "recipe_nutriments":
            features = features._replace(recipe_values=(np.nan,) * RECIPE_INPUTS)
        else:
            values = np.array(features.ingredient_values).reshape(-1, INGREDIENT_INPUTS)
            values[:, {"ingredient_nutriments": slice(-1), "quantities": slice(-1, None)}[name]] = np.nan
            features = features._replace(ingredient_values=values.tolist())
    return features


def with_only_given_facts(example: Example) -> Features:
    """Without the estimates, which would give hidden ingredients away."""
    return example.features._replace(recipe_values=example.given_values)


def has_text(features: Features) -> bool:
    return bool(features.title or features.names or features.steps)


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def main_foods(example: Example, rng: Random, count: int) -> list[str]:
    """Some of a recipe's ingredients, mostly the large ones."""
    names, values = example.features.names, example.features.ingredient_values
    keys = [rng.random() ** (1 / (0.02 + (row[-1] if row[-1] >= 0 else 0.03))) for row in values]
    ranked = dict.fromkeys(name.lower() for _, name in sorted(zip(keys, names, strict=True), reverse=True))
    return [name for name in ranked if "water" not in name][:count]


def one_line(example: Example, rng: Random) -> str:
    """The dish as a menu would put it."""
    title, foods = example.features.title, main_foods(example, rng, 3)
    return rng.choice(WORDINGS["one_line"]).format(title, foods=listed(foods)) if foods else title


class Sampler:
    """Draws batches whose recipes are hard to tell apart: families of one kind of dish, and pairs of the same dish."""

    def __init__(
        self, examples: Sequence[Example], hidden: Sequence[str] = (), drop_parts: bool = True, lists: int = 0
    ) -> None:
        self.hidden, self.drop_parts, self.lists = hidden, drop_parts, lists
        self.examples = examples = [e for e in examples if has_text(hide(e.features, hidden))]
        self._lists = [e for e in examples if not e.features.title] or examples
        twins = Counter(e.dish for e in examples)
        # Recipes that people described teach the most, and ten of one dish teach little more than three.
        weights = [(1 + 2 * bool(e.description or e.tags)) / twins[e.dish] ** 0.5 if e.dish else 1.5 for e in examples]
        self._cumulative = list(accumulate(weights))
        self._dishes = [group for group in _grouped(examples, lambda e: [e.dish]).values() if len(group) > 1]
        self._dish_cumulative = list(accumulate(len(group) ** 0.5 for group in self._dishes))
        endings = Counter(words[-1] for e in examples if (words := words_of(e.features.title)))
        families = _grouped(examples, lambda e: [f"{w} {e.source}" for w in set(words_of(e.features.title))])
        self.families = {
            key: group
            for key, group in sorted(families.items())
            if len(group) >= _SMALLEST_FAMILY and endings[key.split()[0]] >= _SMALLEST_FAMILY // 2
        }
        self._family_keys = list(self.families)
        self._family_cumulative = list(
            accumulate(len(g) ** 0.7 * (6 if g[0].given_values[0] >= 0 else 1) for g in self.families.values())
        )

    def draw(self, size: int, rng: Random) -> list[Shown]:
        batch: list[Shown] = []
        if self.families:
            for key in rng.choices(self._family_keys, cum_weights=self._family_cumulative, k=size // 3 // FAMILY_SIZE):
                batch += [self._show(e, _FAMILY_VIEW, rng, key) for e in rng.sample(self.families[key], FAMILY_SIZE)]
        if self._dishes:
            for group in rng.choices(self._dishes, cum_weights=self._dish_cumulative, k=size // 12):
                batch += [self._show(e, _DISH_VIEW, rng) for e in rng.sample(group, 2)]
        others = rng.choices(self.examples, cum_weights=self._cumulative, k=size - len(batch))
        batch += [self._show(e, _ANY_VIEW, rng) for e in others]
        distinct = {id(shown.example): shown for shown in batch}.values()
        batch = [item for shown in distinct for item in _with_pantry(shown, rng)]
        # Bare lists cost little, and a search by ingredients meets its near misses only among many.
        for example in rng.sample(self._lists, min(self.lists, len(self._lists))):
            shown = self._show(example, {("ingredients",): 1}, rng)
            batch += _with_pantry(shown, rng)[:1] if rng.random() < 0.4 else [shown]
        return batch

    def _show(self, example: Example, views: dict[tuple[str, ...], int], rng: Random, family: str = "") -> Shown:
        features = example.features
        (parts,) = rng.choices(list(views), list(views.values())) if self.drop_parts else (_WHOLE,)
        hidden = [part for part in _WHOLE if part not in parts]
        luck = rng.random()
        if "ingredients" in hidden or "ingredients" in self.hidden:
            values = example.given_values if luck < 0.2 else (np.nan,) * RECIPE_INPUTS
        elif luck < (0.7 if family else 0.3):
            values = features.recipe_values
        elif luck < (0.9 if family else 0.45):
            values = example.estimated_values
        else:  # most recipes on the web come with neither facts nor servings
            values = (np.nan,) * (RECIPE_INPUTS // 2) + example.estimated_values[RECIPE_INPUTS // 2 :]
        features = features._replace(recipe_values=values)
        if rng.random() < 0.06:
            features = _with_gaps(features, rng)
        view = hide(features, [*hidden, *self.hidden])
        if not has_text(view):
            view = hide(features, self.hidden)
        if parts == ("title",) and view.title and rng.random() < 0.6:
            view = view._replace(title=one_line(example, rng))
        elif rng.random() < 0.15:
            view = view._replace(title=in_other_dialect(view.title), names=list(map(in_other_dialect, view.names)))
        return Shown(example, view, family)


def _with_gaps(features: Features, rng: Random) -> Features:
    """Users often know only some of the nutriments."""
    ingredients = np.array(features.ingredient_values).reshape(-1, INGREDIENT_INPUTS)
    ingredients[:, [rng.random() < 0.4 for _ in range(INGREDIENT_INPUTS)]] = np.nan
    recipe = tuple(np.nan if rng.random() < 0.4 else value for value in features.recipe_values)
    return features._replace(ingredient_values=ingredients.tolist(), recipe_values=recipe)


def _with_pantry(shown: Shown, rng: Random) -> list[Shown]:
    """Picks ingredients to ask for. A bare list gets a rival: a shorter list that lacks just one of them."""
    view, names = shown.features, shown.example.features.names
    is_list = not (view.title or view.steps)
    if len(view.names) < 4 or rng.random() > (0.9 if is_list else 0.05):
        return [shown]
    asked = rng.sample(range(len(names)), rng.choice((2, 3, 3, 3, 4)))
    shown = shown._replace(pantry=tuple(names[number] for number in asked))
    if not is_list:
        return [shown]
    others = [number for number in range(len(names)) if number not in asked]
    kept = sorted(asked[1:] + rng.sample(others, rng.randint(min(2, len(others)), min(7, len(others)))))
    values = [view.ingredient_values[number] for number in kept]
    rival = view._replace(names=[view.names[number] for number in kept], ingredient_values=values)
    return [shown, Shown(with_ingredients(shown.example, kept), rival)]


def _grouped(examples: Sequence[Example], keys: Callable[[Example], list[str]]) -> dict[str, list[Example]]:
    groups = defaultdict(list)
    for example in examples:
        for key in filter(None, keys(example)):
            groups[key].append(example)
    return groups
