"""The training losses."""

from itertools import permutations

import torch
import torch.nn.functional as F
from torch import Tensor

from training.layers import MASKED
from training.model import PARTS, PartProjections

MARGIN = 0.3


def cosines(left: Tensor, right: Tensor) -> Tensor:
    return F.normalize(left) @ F.normalize(right).T


def contrastive(scores: Tensor, yes: Tensor, maybe: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """InfoNCE for rows with any number of answers: each in `yes` against all that are outside `maybe`."""
    wrong = scores.masked_fill(maybe | yes, MASKED).logsumexp(1, keepdim=True)
    answers = yes.sum(1)
    per_row = (F.softplus(wrong - scores) * yes).sum(1) / answers.clamp(min=1)
    return (per_row * weights).sum() / (answers > 0).sum().clamp(min=1)


def two_way_hinge(left: Tensor, right: Tensor) -> Tensor:
    """Row i of each side should be nearer to row i of the other than to any other row, by MARGIN in cosine."""
    scores = cosines(left, right)
    matched = scores.diagonal()
    violations = (scores - matched[:, None] + MARGIN).relu() + (scores - matched + MARGIN).relu()
    others = ~torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    return (violations * others).sum() / others.sum().clamp(min=1)


def part_loss(parts: Tensor, present: Tensor, projections: PartProjections) -> Tensor:
    """L_rec: the hinge between each part and the projection of each other part, over the six ordered pairs."""
    losses = []
    for source, target in permutations(range(len(PARTS)), 2):
        both = parts[present[:, source] * present[:, target] > 0]
        losses.append(two_way_hinge(both[:, target], projections.project(both[:, source], source, target)))
    return torch.stack(losses).mean()


def signs(vectors: Tensor) -> Tensor:
    """What binary precision keeps, with a smooth gradient."""
    soft = (F.normalize(vectors) * vectors.shape[1] ** 0.5).tanh()
    return soft + (vectors.sign() - soft).detach()
