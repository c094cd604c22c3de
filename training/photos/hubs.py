"""Fits the offsets that keep a few recipes from matching every photo, and a few photos every recipe."""

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import trange

from training.look import HUB_GAIN, SHARPNESS, STEADY_LENGTH, Hubness, Look
from training.photos.head import PhotoHead
from training.schedule import set_rates

_STRENGTH = 0.8  # the share of its hubness that an item's scores lose
_MOST_MEMBERS, _BATCH, _RATE = 20_000, 1024, 1e-3


def fit_recipe_hubness(look: Look, recipes: Tensor, photos: Tensor, steps: int) -> None:
    """Both are unit vectors without offsets. Each photo has one vote, which it shares among the recipes."""
    photos = _sample(photos)
    _fit(look.hubness, recipes, photos, -_soft_counts(photos, _sample(recipes), 0.0), steps)


def fit_photo_hubness(head: PhotoHead, look: Look, recipes: Tensor, photos: Tensor, steps: int) -> None:
    """Also points the head at the look's two axes, so that a dot product takes both offsets away."""
    recipes = _sample(recipes)
    _fit(head.hubness, photos, recipes, recipes.new_zeros(len(recipes)), steps)
    head.shift, head.axis = -_STRENGTH * look.axes[0] / HUB_GAIN, -_STRENGTH * look.axes[1] / STEADY_LENGTH


def _fit(hubness: Hubness, items: Tensor, members: Tensor, log_weights: Tensor, steps: int) -> None:
    """The members are too many to ship, so a few prototypes learn to give the same sum."""
    wanted, prototypes = _soft_counts(items, members, log_weights) / SHARPNESS, hubness.prototypes
    assert prototypes.bias is not None
    first = torch.randint(len(members), prototypes.bias.shape, device=members.device)
    prototypes.weight.data, prototypes.bias.data = members[first].T.contiguous(), log_weights[first] / SHARPNESS
    optimizer = torch.optim.Adam([{"params": hubness.parameters(), "peak": _RATE}])
    for step in trange(1, steps + 1, desc="hubs", unit="step"):
        set_rates(optimizer, step, steps)
        rows = torch.randint(len(items), (_BATCH,), device=items.device)
        (SHARPNESS * (hubness(items[rows]).squeeze(1) - wanted[rows])).var().backward()
        optimizer.step()
        optimizer.zero_grad()
    prototypes.bias.data -= hubness(_sample(items)).mean().detach()


def _soft_counts(items: Tensor, members: Tensor, log_weights: Tensor | float) -> Tensor:
    return torch.cat([(SHARPNESS * some @ members.T + log_weights).logsumexp(1) for some in items.split(_BATCH)])


def _sample(vectors: Tensor) -> Tensor:
    return vectors[torch.randperm(len(vectors), device=vectors.device)[:_MOST_MEMBERS]]


@torch.no_grad()
def photo_vectors(head: PhotoHead, look: Look, features: Tensor) -> Tensor:
    """Without offsets. Training gave the head no reason to keep off their axes, so it is taken off them first."""
    for parameter in head.linear.parameters():
        parameter.copy_(look.off_axes(parameter))
    return F.normalize(head.plain(features))
