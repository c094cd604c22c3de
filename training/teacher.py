"""General knowledge from a larger text model, which recipes alone would wear away."""

import re
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from recipe_embed.features import RECIPE_INPUTS, Features
from recipe_embed.text import batches
from training.corpus import Example
from training.losses import cosines
from training.precision import fast_type
from training.queries import QueryWriter
from training.sampling import Sampler, one_line

_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_QUERIES_A_STEP, _DISHES_A_STEP = 128, 256
_SCALE = 20.0


class Lesson(NamedTuple):
    queries: list[str]
    dishes: list[Features]
    scores: Tensor  # (queries, dishes), the teacher's cosines

    def loss(self, queries: Tensor, dishes: Tensor) -> Tensor:
        """How far the student's ranking of the dishes is from the teacher's."""
        target = (_SCALE * self.scores.to(queries.device)).softmax(1)
        return F.kl_div((_SCALE * cosines(queries, dishes)).log_softmax(1), target, reduction="batchmean")


class Teacher(NamedTuple):
    """Requests and dish names, with the teacher's vectors for them."""

    queries: list[str]
    dishes: list[str]
    query_vectors: Tensor
    dish_vectors: Tensor

    def lesson(self, rng: Random) -> Lesson:
        """Some queries, a dish that suits each, and other dishes."""
        rows = rng.sample(range(len(self.queries)), min(_QUERIES_A_STEP, len(self.queries)))
        offered = rng.sample(range(len(self.dishes)), min(8 * _DISHES_A_STEP, len(self.dishes)))
        scores = self.query_vectors[rows] @ self.dish_vectors[offered].T
        chosen = list(dict.fromkeys([*scores.argmax(1).tolist(), *range(len(offered))]))[:_DISHES_A_STEP]
        unknown = (float("nan"),) * RECIPE_INPUTS
        dishes = [Features(self.dishes[offered[column]], [], "", [], unknown) for column in chosen]
        return Lesson([self.queries[row] for row in rows], dishes, scores[:, chosen])


def consult(model_name: str, examples: Sequence[Example], count: int, device: str) -> Teacher | None:
    """Have a sentence-embedding model read `count` texts, half of them queries and half dishes."""
    rng, sampler = Random(0), Sampler(examples)
    titled = [example for example in examples if example.features.title]
    if not titled:
        return None
    titled = rng.sample(titled, min(count // 2, len(titled)))
    dishes = [one_line(example, rng) if rng.random() < 0.5 else example.features.title for example in titled]
    sentences = [s for e in examples for s in _SENTENCE_END.split(e.description) if 4 <= s.count(" ") <= 16]
    queries, writer = rng.sample(sentences, min(count // 5, len(sentences))), QueryWriter(sampler)
    while len(queries) < len(dishes):
        queries += writer.requests(sampler.draw(256, rng), rng)
    vectors = _embed(model_name, queries + dishes, device)
    return Teacher(queries, dishes, vectors[: len(queries)], vectors[len(queries) :])


@torch.no_grad()
def _embed(model_name: str, texts: list[str], device: str) -> Tensor:
    from transformers import AutoModel, AutoTokenizer  # takes seconds to import

    model = AutoModel.from_pretrained(model_name, dtype=fast_type(device)).to(device)
    ids = AutoTokenizer.from_pretrained(model_name)(texts, truncation=True, max_length=48).input_ids
    vectors = torch.empty(len(texts), model.config.hidden_size)
    for _, rows in tqdm(list(batches(list(map(len, ids)), 1024)), "teacher", unit="batch"):
        states = model(torch.tensor([ids[row] for row in rows], device=device)).last_hidden_state
        vectors[rows] = states.float().mean(1).cpu()
    return F.normalize(vectors)
