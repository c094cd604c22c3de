"""Queries for a batch of recipes, each with the recipes in the batch that answer it."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_, or_
from random import Random
from typing import Any, NamedTuple

import numpy as np

from recipe_embed.nutriments import NUTRIMENTS
from training.corpus import FILLER, WISHES, WORDINGS, Example, words_of
from training.sampling import Sampler, Shown, in_other_dialect, listed, main_foods

_DESCRIPTION_WORDS = 48
_BEST_SHARE = 0.25  # "low fat soup" asks for the leanest quarter of soups
_ENDS = [
    (column, end, spec["asked"][end == "high"])
    for column, spec in enumerate(WORDINGS["nutriments"][key] for key in NUTRIMENTS)
    for end in ("low", "high")
]


class Answers(NamedTuple):
    """Sets of a batch's recipes, as the bits of integers. Those in `maybe` alone count neither way."""

    yes: int
    maybe: int

    def __and__(self, other: "Answers") -> "Answers":
        return Answers(self.yes & other.yes, self.maybe & other.maybe)


class Query(NamedTuple):
    kind: str
    text: str
    answers: Answers


def _bits(flags: Iterable[Any]) -> int:
    return sum(1 << number for number, flag in enumerate(flags) if flag)


class Facts:
    """Which recipes of a batch have each fact."""

    def __init__(self, batch: Sequence[Shown]) -> None:
        self.examples = examples = [shown.example for shown in batch]
        self.everything = (1 << len(batch)) - 1
        self.having: dict[str, int] = defaultdict(int)
        for number, example in enumerate(examples):
            bit = 1 << number
            for fact in (*example.facts, f"dish:{example.dish}"):
                self.having[fact] |= bit
        self.lacking = {
            "title": _bits(not e.features.title for e in examples),
            "steps": _bits(not e.features.steps for e in examples),
            "tags": _bits(not e.tags for e in examples),
            "cuisine": _bits(not e.cuisine for e in examples),
            **dict.fromkeys(("foods", "groups"), _bits(not e.features.names for e in examples)),
        }
        self.wishes = {name: self._wish(rule) for name, rule in WISHES.items()}

    def all_of(self, field: str, words: Iterable[str]) -> int:
        return reduce(and_, [self.having[f"{field}:{word}"] for word in words], self.everything)

    def titled(self, words: Iterable[str]) -> Answers:
        found = self.all_of("title", words)
        return Answers(found, found | self.lacking["title"])

    def _any_of(self, rule: dict[str, Any]) -> tuple[int, int]:
        """The recipes that have something that the rule lists, and those that lack a part that it reads."""
        fields = [field for field in self.lacking if field in rule]
        keys = [f"{f}:{words_of(w)[0] if f in ('title', 'foods') else w}" for f in fields for w in rule[f]]
        unknown = [self.lacking[field] for field in fields if field != "tags"]
        return reduce(or_, [self.having[key] for key in keys], 0), reduce(or_, unknown, 0)

    def _wish(self, rule: dict[str, Any]) -> Answers:
        yes, unknown = self._any_of(rule) if rule.keys() & self.lacking else (self.everything, 0)
        if "most_minutes" in rule:
            yes = _bits(e.minutes <= rule["most_minutes"] for e in self.examples)
            unknown = _bits(not e.minutes > 2 * rule["most_minutes"] for e in self.examples)
        if "most_ingredients" in rule:
            yes = _bits(0 < len(e.features.names) <= rule["most_ingredients"] for e in self.examples)
            unknown = _bits(len(e.features.names) <= rule["most_ingredients"] + 2 for e in self.examples)
        barred, unchecked = self._any_of(rule.get("not", {}))
        return Answers(yes & ~barred & ~unchecked, (yes | unknown) & ~barred)


class QueryWriter:
    def __init__(self, sampler: Sampler, headnote_share: float = 0.0) -> None:
        self._families, self._headnote_share = sampler.families, headnote_share
        self._cuts: dict[str, np.ndarray] = {}

    def write(self, batch: Sequence[Shown], rng: Random) -> list[Query]:
        facts = Facts(batch)
        queries = [q for number, shown in enumerate(batch) for q in self._about(number, shown, facts, rng)]
        for family in dict.fromkeys(shown.family for shown in batch if shown.family):
            queries += self._nutrition(family, batch, facts, rng)
        return list({query.text: query for query in queries if query.answers.yes and query.text}.values())

    def requests(self, batch: Sequence[Shown], rng: Random) -> list[str]:
        """A request for each titled recipe, most of them in whole sentences."""
        facts, titled = Facts(batch), [(n, e) for n, (e, *_) in enumerate(batch) if e.features.title]
        return [_request(example, 1 << number, facts, rng, chatty=0.8).text for number, example in titled]

    def _about(self, number: int, shown: Shown, facts: Facts, rng: Random) -> Iterator[Query]:
        example, view, bit = shown.example, shown.features, 1 << number
        title, same_dish = example.features.title, facts.having[f"dish:{example.dish}"] if example.dish else bit
        alone = not (view.names or view.steps)
        if title and not alone and rng.random() < (0.05 if view.title else 0.95):
            text = in_other_dialect(title) if rng.random() < 0.2 else title
            yield Query("title", text, Answers(same_dish, same_dish | facts.all_of("title", words_of(title))))
        if (
            title
            and rng.random() < (0.45 if example.description else 0.15)
            and (text := description(example, self._headnote_share))
        ):
            yield Query("describe", text, Answers(bit, same_dish))
        if shown.pantry:
            yield _pantry(shown.pantry, facts, rng)
        if title and rng.random() < (0.9 if alone else 0.3):
            yield _request(example, bit, facts, rng, chatty=0.8 if alone else 0.2)
        elif not title and example.cuisine and rng.random() < 0.25:
            pattern, met = _cuisine_condition(example, [], facts, rng)
            food, having = _food(example, facts, rng)
            yield Query("request", pattern.replace("{}", food), met & Answers(having, having))

    def _nutrition(self, family: str, batch: Sequence[Shown], facts: Facts, rng: Random) -> Iterator[Query]:
        """Requests for the recipes of a family that have the least or the most of a nutriment."""
        word = family.split()[0]
        if family not in self._cuts:
            known = np.ma.masked_invalid([e.features.recipe_values[: len(NUTRIMENTS)] for e in self._families[family]])
            self._cuts[family] = np.array([_quartiles(column.compressed()) for column in known.T])
        dish = facts.titled([word])
        values = np.array([e.features.recipe_values for e in facts.examples])
        title = next(shown.example.features.title for shown in batch if shown.family == family)
        written = next((w for w in title.lower().replace("-", " ").split() if words_of(w) == (word,)), word)
        for column, end, _ in rng.choices(_ENDS, [weight for *_, weight in _ENDS], k=14):
            amounts, (low, high) = values[:, column], self._cuts[family][column]
            best = _bits(amounts <= low if end == "low" else amounts >= high)
            spec = WORDINGS["nutriments"][NUTRIMENTS[column]]
            pattern = rng.choice(WORDINGS[end] + spec.get(end, []))
            text = _framed(pattern.format(written, n=rng.choice(spec["names"])), rng, 0.15)
            yield Query("nutrition", text, Answers(dish.yes & best, dish.maybe & (best | _bits(np.isnan(amounts)))))


def _quartiles(values: np.ndarray) -> Sequence[float]:
    return np.quantile(values, [_BEST_SHARE, 1 - _BEST_SHARE]).tolist() if len(values) >= 12 else [np.nan, np.nan]


def description(example: Example, headnote_share: float) -> str:
    """The author's description. Some get a sentence that names the dish, as most publishers' do.

    It is the same every time, so that BERT's frozen layers read it once.
    """
    title = example.features.title
    rng = Random(zlib.crc32((title + example.description).encode()))
    text = " ".join(example.description.split()[:_DESCRIPTION_WORDS])
    if text and rng.random() < 1 - headnote_share:
        return text
    words = [word for word in title.lower().split() if word not in FILLER]
    dish = " ".join([word for word in words[:-1] if rng.random() < 0.6] + words[-1:])
    foods = listed(main_foods(example, rng, rng.randint(1, 3)) or ["flavour"])
    sentences = [rng.choice(WORDINGS["headnote"]).format(dish, foods=foods), text]
    return " ".join(sentences[:: rng.choice((1, -1))]).strip()


def _framed(text: str, rng: Random, share: float) -> str:
    return rng.choice(WORDINGS["frames"]).format(text) if rng.random() < share else text


def _pantry(names: Sequence[str], facts: Facts, rng: Random) -> Query:
    exact = facts.all_of("name", [" ".join(words_of(name)) for name in names])
    loose = facts.all_of("foods", [word for name in names for word in words_of(name)])
    text = rng.choice([", ".join(names), ", ".join(names), listed(names), " ".join(names)])
    if rng.random() < 0.3:
        text = rng.choice(WORDINGS["pantry"]).format(text)
    return Query("pantry", text, Answers(exact, exact | loose))


def _request(example: Example, bit: int, facts: Facts, rng: Random, chatty: float) -> Query:
    """A kind of dish with one or two conditions, all true of the recipe at `bit`."""
    granted = [name for name, answers in facts.wishes.items() if answers.yes & bit]
    text, answers = _subject(example, granted, facts, rng)
    conditions = [_wish_condition] * 5 + [_food_condition] * 2 + [_avoided_food_condition]
    conditions += [_cuisine_condition] * 9 * bool(example.cuisine) + [_tag_condition] * bool(example.tags)
    for condition in dict.fromkeys(rng.sample(conditions, rng.choice((1, 1, 2)))):
        pattern, met = condition(example, granted, facts, rng)
        if met.yes & bit:
            text, answers = pattern.replace("{}", text), answers & met
    text = _framed(text, rng, chatty)
    return Query("request", in_other_dialect(text) if rng.random() < 0.1 else text, answers)


def _subject(example: Example, granted: list[str], facts: Facts, rng: Random) -> tuple[str, Answers]:
    title = example.features.title.lower().split(" with ")[0]
    words = [word for word in title.split() if word.isalpha() and words_of(word)]
    kinds = [name for name in granted if "kinds" in WISHES[name]]
    luck = rng.random()
    if kinds and luck < 0.2:
        name = _asked_for(kinds, rng)
        return rng.choice(WISHES[name]["kinds"]), facts.wishes[name]
    if not words or luck > 0.9:
        return rng.choice(WORDINGS["any_dish"]), Answers(facts.everything, facts.everything)
    text = rng.choice([words[-1], words[-1], words[-1], " ".join(words[-2:]), rng.choice(words), rng.choice(words)])
    return text, facts.titled(words_of(text))


def _asked_for(wishes: list[str], rng: Random) -> str:
    """Rules that name what a dish has are met by few recipes, so they count for more when they are."""
    weights = [
        WISHES[w].get("asked", 1) * (3 if WISHES[w].keys() & {"title", "foods", "groups"} else 1) for w in wishes
    ]
    return rng.choices(wishes, weights)[0]


def _wish_condition(example: Example, granted: list[str], facts: Facts, rng: Random) -> tuple[str, Answers]:
    if not (sayable := [name for name in granted if "says" in WISHES[name]]):
        return "{}", Answers(0, 0)
    name = _asked_for(sayable, rng)
    return rng.choice(WISHES[name]["says"]), facts.wishes[name]


def _food(example: Example, facts: Facts, rng: Random) -> tuple[str, int]:
    """A short name for one of a recipe's main foods, and the recipes that have it."""
    words = next(iter(main_foods(example, rng, 1)), "").split()
    food = " ".join(words[-rng.choice((1, 2)) :])
    return food, facts.all_of("foods", words_of(food)) if words_of(food) else 0


def _food_condition(example: Example, granted: list[str], facts: Facts, rng: Random) -> tuple[str, Answers]:
    food, having = _food(example, facts, rng)
    return rng.choice(WORDINGS["with_food"]).replace("{food}", food), Answers(having, having)


def _avoided_food_condition(example: Example, granted: list[str], facts: Facts, rng: Random) -> tuple[str, Answers]:
    """Rules out a food that another recipe of this kind has."""
    kin = facts.all_of("title", words_of(example.features.title)[-1:])
    food, having = _food(rng.choice([e for n, e in enumerate(facts.examples) if kin >> n & 1]), facts, rng)
    rest = facts.everything & ~having if having else 0
    return rng.choice(WORDINGS["without_food"]).replace("{food}", food), Answers(rest & ~facts.lacking["foods"], rest)


def _cuisine_condition(example: Example, granted: list[str], facts: Facts, rng: Random) -> tuple[str, Answers]:
    regions = [region for region, members in WORDINGS["regions"].items() if example.cuisine in members]
    cuisine = rng.choice([example.cuisine] * 3 + regions)
    having = facts.having[f"cuisine:{cuisine}"]
    return rng.choice(WORDINGS["cuisine"]).replace("{cuisine}", cuisine), Answers(
        having, having | facts.lacking["cuisine"]
    )


def _tag_condition(example: Example, granted: list[str], facts: Facts, rng: Random) -> tuple[str, Answers]:
    tag = rng.choice(example.tags)
    having = facts.having[f"tags:{tag}"]
    return rng.choice(WORDINGS["tag"]).replace("{tag}", tag), Answers(having, having | facts.lacking["tags"])


def as_matrix(sets: Sequence[int], size: int) -> np.ndarray:
    """Sets of bits as a boolean (len(sets), size) array."""
    width = -(-size // 8)
    packed = np.frombuffer(b"".join(bits.to_bytes(width, "little") for bits in sets), np.uint8)
    return np.unpackbits(packed.reshape(-1, width), axis=1, count=size, bitorder="little").astype(bool)
