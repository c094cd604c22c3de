"""The head behind `encode_ingredient`.

Retrieval pushes every food apart, so that leek does not match onion. This linear map, fitted last and used for nothing
else, brings back together the foods that cooks swap.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from random import Random

import torch
import torch.nn.functional as F
from tqdm import trange

from recipe_embed.features import ingredient_inputs, ingredient_values
from recipe_embed.foods import default_foods
from recipe_embed.ingredient import Ingredient
from training.corpus import WORDINGS, Example
from training.encoder import Encoder
from training.losses import cosines

_PAIRS_A_STEP, _SCALE = 256, 12.0
_NAMES_A_FOOD = 20


def substitute_pairs(examples: Sequence[Example]) -> list[tuple[str, str]]:
    """Alternatives that recipes offer, the listed substitutes, and names that the food table takes for one food."""
    rng, foods, names_by_food = Random(0), default_foods(), defaultdict(list)
    for name in sorted({name.lower() for example in examples for name in example.features.names}):
        if name.count(" ") < 3 and (food := foods.match(name)):
            names_by_food[food.description].append(name)
    same_food = []
    for names in names_by_food.values():
        shortest = sorted(names, key=len)[:_NAMES_A_FOOD]
        same_food += [(name, rng.choice(shortest)) for name in shortest]
    offered = sorted({pair for example in examples for pair in example.alternatives})
    listed = [(first, second) for first, second in WORDINGS["dialects"] + WORDINGS["substitutes"]]
    return [(first, second) for first, second in offered * 2 + listed * 10 + same_food if first != second]


def fit_substitutes(encoder: Encoder, pairs: Sequence[tuple[str, str]], steps: int, rate: float) -> None:
    model, names = encoder.model.eval(), list(dict.fromkeys(chain.from_iterable(pairs)))
    head = model.substitute_head
    assert head is not None
    values = [ingredient_values(default_foods().complete(Ingredient(name)), 0) for name in names]
    inputs = torch.from_numpy(ingredient_inputs(values)).to(encoder.device)
    with torch.no_grad():
        texts = encoder.texts([(name, model.dims.name_depth) for name in names])
        z_ingr = model.ingredient_encoder(texts, inputs)
    numbers = {name: number for number, name in enumerate(names)}
    rows = torch.tensor([[numbers[name] for name in pair] for pair in pairs])
    optimizer, generator = torch.optim.AdamW(head.parameters(), rate), torch.Generator().manual_seed(0)
    for _ in trange(steps, desc="substitutes"):
        left, right = rows[torch.randint(len(rows), (_PAIRS_A_STEP,), generator=generator)].T
        scores = _SCALE * cosines(head(z_ingr[left], inputs[left]), head(z_ingr[right], inputs[right]))
        own = torch.arange(len(scores), device=encoder.device)
        (F.cross_entropy(scores, own) + F.cross_entropy(scores.T, own)).backward()
        optimizer.step()
        optimizer.zero_grad()
    head.dense.widen_range(torch.cat([z_ingr, inputs], 1))
