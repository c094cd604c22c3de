"""Train several short runs of equal length that differ in one thing, and compare them on held-out recipes."""

import argparse
import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F

from recipe_embed import RecipeError
from training.commands import add_training_options, read_examples, torch_device
from training.config import load_config
from training.corpus import Example, split
from training.encoder import Encoder, FrozenStates
from training.objective import Batches, ndcg_by_kind
from training.precision import mixed_precision
from training.ranking import MISSING_PARTS, Scores, draw_ranks, summarise, table
from training.sampling import Sampler, hide, with_only_given_facts
from training.trainer import train

NUTRIMENT_INPUTS = {
    "all inputs": (),
    "no ingredient nutriments or quantities": ("ingredient_nutriments", "quantities"),
    "no recipe nutriments": ("recipe_nutriments",),
    "neither": ("ingredient_nutriments", "quantities", "recipe_nutriments"),
}


def register(commands: Any) -> None:
    parser = commands.add_parser("ablate", help=__doc__, description=__doc__)
    parser.add_argument("study", choices=("missing-parts", "nutriments"))
    add_training_options(parser)
    parser.set_defaults(run=run)


class _Runs:
    """Every run starts from the same weights."""

    def __init__(self, args: argparse.Namespace) -> None:
        from training.pretrained import from_pretrained  # transformers takes seconds to import

        self.config, self._device = load_config(args.config, args.set), torch_device(args.device)
        self.examples = read_examples(args.files, args.skip_bad)
        training, self.held_out = split(self.examples)
        torch.manual_seed(self.config.training.seed)
        self._start, self._frozen_states = from_pretrained(self.config, training), FrozenStates()

    def train(self, hidden: Sequence[str] = (), missing_parts: Any = "hallucinate", drop_parts: bool = True) -> Encoder:
        checkpoint = copy.deepcopy(self._start)
        checkpoint.model.dims = replace(checkpoint.model.dims, missing_parts=missing_parts)
        settings = replace(self.config.training, hidden=tuple(hidden), drop_parts=drop_parts)
        train(checkpoint, self.examples, settings, None, self._device, self._frozen_states)
        encoder = checkpoint.encoder()
        encoder.frozen_layers, encoder.frozen_states = settings.frozen_layers, self._frozen_states
        return encoder


def run(args: argparse.Namespace) -> None:
    (_missing_parts if args.study == "missing-parts" else _nutriments)(_Runs(args))


def _missing_parts(runs: _Runs) -> None:
    """Table 1 of the paper. As there, no model sees parts dropped at random in training."""
    recipes = [e for e in runs.held_out if e.description and all(e.features.present)]
    if len(recipes) < 2:
        raise RecipeError("this study needs held-out recipes with a description, a title, ingredients and steps")
    hallucinating, averaging = runs.train(drop_parts=False), runs.train((), "average", drop_parts=False)
    rows = {
        "whole, concatenated": _scores(hallucinating, recipes, ()),
        "whole, averaged": _scores(averaging, recipes, ()),
    }
    for case, parts in MISSING_PARTS.items():
        rows[f"{case}, trained so"] = _scores(runs.train(parts, "ignore", drop_parts=False), recipes, parts)
        rows[f"{case}, averaged"] = _scores(averaging, recipes, parts)
        rows[f"{case}, hallucinated"] = _scores(hallucinating, recipes, parts)
    print(f"description to recipe, {len(recipes):,} held-out recipes\n\n{table(rows)}")


@torch.no_grad()
def _scores(encoder: Encoder, recipes: Sequence[Example], missing: Sequence[str]) -> Scores:
    features = [hide(with_only_given_facts(e) if "ingredients" in missing else e.features, missing) for e in recipes]
    with mixed_precision(encoder.device):
        encoded = encoder(features, [e.description for e in recipes])
    queries, targets = (F.normalize(vectors).numpy() for vectors in (encoded.queries, encoded.recipes))
    return summarise(draw_ranks(queries, targets, min(1000, len(recipes))))


def _nutriments(runs: _Runs) -> None:
    rows = {}
    for name, hidden in NUTRIMENT_INPUTS.items():
        batches = Batches(Sampler(runs.held_out, hidden))
        rows[name] = ndcg_by_kind((batches.draw(1024, f"ablation {number}") for number in range(3)), runs.train(hidden))
    print(table({name: list(scores.values()) for name, scores in rows.items()}, list(rows["all inputs"])))
