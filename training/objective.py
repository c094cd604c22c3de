"""One batch: its recipes and queries, their loss, and their retrieval scores."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from training.config import Settings
from training.corpus import WORDINGS
from training.encoder import Encoded, Encoder
from training.losses import contrastive, cosines, part_loss, signs
from training.precision import mixed_precision
from training.queries import Query, QueryWriter, as_matrix
from training.sampling import Sampler, Shown
from training.teacher import Lesson, Teacher

_KIND_WEIGHTS = {"title": 1.3, "pantry": 1.8, "nutrition": 1.4, "request": 0.9}
_SYNONYMS = WORDINGS["dialects"] + WORDINGS["substitutes"]


class Batch(NamedTuple):
    recipes: list[Shown]
    queries: list[Query]
    lesson: Lesson | None = None

    def encode(self, encoder: Encoder) -> Encoded:
        """The batch's own rows, then the lesson's."""
        recipes, queries = [shown.features for shown in self.recipes], [query.text for query in self.queries]
        if self.lesson:
            recipes, queries = recipes + self.lesson.dishes, queries + self.lesson.queries
        with mixed_precision(encoder.device):
            return encoder(recipes, queries)

    def answers(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """(yes, maybe), each (queries, recipes)."""
        yes, maybe = (as_matrix([q.answers[i] for q in self.queries], len(self.recipes)) for i in range(2))
        return torch.from_numpy(yes).to(device), torch.from_numpy(maybe).to(device)


class Batches:
    """Batches from a sampler. The same seed gives the same batch, so a resumed run sees what an unbroken one would."""

    def __init__(self, sampler: Sampler, teacher: Teacher | None = None, headnote_share: float = 0.3) -> None:
        self._sampler, self._writer, self._teacher = sampler, QueryWriter(sampler, headnote_share), teacher

    def draw(self, size: int, seed: str) -> Batch:
        rng = Random(seed)
        recipes = self._sampler.draw(size, rng)
        return Batch(recipes, self._writer.write(recipes, rng), self._teacher.lesson(rng) if self._teacher else None)


def losses(batch: Batch, encoder: Encoder, settings: Settings) -> dict[str, Tensor]:
    """Each loss by name, already weighted."""
    encoded, model, scale = batch.encode(encoder), encoder.model, settings.scale
    recipes, queries = encoded.recipes[: len(batch.recipes)], encoded.queries[: len(batch.queries)]
    yes, maybe = batch.answers(encoder.device)
    kind_weights = {**_KIND_WEIGHTS, "describe": settings.describe_weight}
    weights = queries.new_tensor([kind_weights[query.kind] for query in batch.queries])
    same_dish = _same([shown.example.dish for shown in batch.recipes], encoder.device)
    itself = torch.eye(len(recipes), dtype=torch.bool, device=encoder.device)

    def retrieval(queries: Tensor, recipes: Tensor) -> Tensor:
        by_query = contrastive(scale * cosines(queries, recipes), yes, maybe, weights)
        return by_query + settings.dish_loss * contrastive(scale * cosines(recipes, recipes), same_dish, itself)

    found = {"retrieval": retrieval(queries, recipes)}
    if settings.short_loss:
        found["short"] = settings.short_loss * retrieval(
            queries[:, : settings.short_dim], recipes[:, : settings.short_dim]
        )
    if settings.binary_loss:
        found["binary"] = settings.binary_loss * retrieval(signs(queries), signs(recipes))
    # Bare ingredient lists say least about the dish, so their cuisine is the best guide to which are alike.
    lists = [n for n, (e, view, *_) in enumerate(batch.recipes) if e.cuisine and not (view.title or view.steps)]
    if lists:
        same_cuisine = _same([batch.recipes[n].example.cuisine for n in lists], encoder.device)
        scores = scale * cosines(recipes[lists], recipes[lists])
        found["cuisine"] = settings.cuisine_loss * contrastive(scores, same_cuisine, itself[lists][:, lists])
    if settings.part_loss and model.dims.missing_parts == "hallucinate":
        found["parts"] = settings.part_loss * part_loss(encoded.parts, encoded.present, model.part_projections)
    if batch.lesson:
        taught = batch.lesson.loss(encoded.queries[len(queries) :], encoded.recipes[len(recipes) :])
        found["teacher"] = settings.teacher_loss * taught
    if settings.synonym_loss:
        found["synonyms"] = settings.synonym_loss * _synonym_loss(encoder)
    return found


def _same(labels: Sequence[str], device: torch.device) -> Tensor:
    """(n, n): which different items have the same label. An empty label matches nothing."""
    array = np.array(labels)
    _, ids = np.unique(array, return_inverse=True)
    return torch.from_numpy((ids[:, None] == ids) & (array != "") & ~np.eye(len(ids), dtype=bool)).to(device)


def _synonym_loss(encoder: Encoder) -> Tensor:
    """Pulls together the names of the same food, and of its substitutes."""
    pairs = [_SYNONYMS[number] for number in torch.randperm(len(_SYNONYMS))[:24]]
    with mixed_precision(encoder.device):
        names = encoder.texts([(name, encoder.model.dims.name_depth) for pair in pairs for name in pair])
    return (0.85 - F.cosine_similarity(names[::2], names[1::2])).relu().mean() * 10


@torch.no_grad()
def ndcg_by_kind(batches: Iterable[Batch], encoder: Encoder) -> dict[str, float]:
    """nDCG@10 in percent for each kind of query, and their mean."""
    results = defaultdict(list)
    for batch in batches:
        encoded = batch.encode(encoder)
        yes, maybe = batch.answers(encoder.device)
        scores = cosines(encoded.queries, encoded.recipes).masked_fill(maybe & ~yes, -2)
        top = scores.topk(min(10, scores.shape[1])).indices
        gains = 1 / torch.arange(2.0, 2 + top.shape[1], device=top.device).log2()
        ideal = gains.cumsum(0)[yes.sum(1).clamp(max=len(gains)) - 1]
        for query, value in zip(batch.queries, (yes.gather(1, top).float() @ gains / ideal).tolist(), strict=True):
            results[query.kind].append(100 * value)
    means = {kind: float(np.mean(values)) for kind, values in sorted(results.items())}
    return {**means, "mean": float(np.mean(list(means.values())))}
