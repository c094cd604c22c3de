"""Fits the photo head, and with it the look, to text vectors that stay as they are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import trange

from recipe_embed.errors import RecipeError
from training.look import Look
from training.losses import contrastive, two_way_hinge
from training.photos.head import PhotoHead
from training.precision import mixed_precision
from training.schedule import set_rates
from training.word_bags import WordBags

_TEACHER_SCALE = 100  # of cosines; SigLIP's own is near this
_CENTRING = 0.7  # of the photos' mean. The rest tells which recipes look like a photo of food at all
_WORD_DROPOUT, _PHOTO_DROPOUT = 0.1, 0.25
_RIDGE = 1e-3


@dataclass(frozen=True)
class HeadSettings:
    loss: str = "contrastive"  # or "hinge", the paper's L_pair
    steps: int = 400  # more would learn the real pairs by heart
    batch: int = 128  # real pairs in a step
    captions: int = 1024  # stand-ins in a step
    hub_steps: int = 1200
    query_batches: int = 80  # that teach queries a new look
    scale: float = 30.0  # of scores
    # Peak learning rates
    rate: float = 1e-3
    look_rate: float = 3e-3
    word_rate: float = 5e-2
    decay: float = 0.05
    # Weights of the losses beside that of the real pairs
    likeness_loss: float = 4.0
    stand_in_loss: float = 30.0
    teacher_loss: float = 1.0
    # The size of a new look
    look_dim: int = 128
    look_width: int = 384
    look_hidden: int = 1024
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "captions", "hub_steps", "query_batches", "look_width", "look_hidden"):
            if getattr(self, name) < (least := 2 if name == "batch" else 1):
                raise RecipeError(f"--{name.replace('_', '-')} needs at least {least}")
        if self.look_dim < 0 or self.look_dim % 8:
            raise RecipeError("--look-dim needs 0 or a multiple of 8, which binary vectors can pack")


class Examples(NamedTuple):
    """SigLIP's features for some photos or captions, and the row of each one's recipe."""

    features: Tensor
    rows: Tensor


def new_head(photos: Tensor, dim: int) -> PhotoHead:
    head = PhotoHead(photos.shape[1], dim).to(photos.device)
    head.centre = _CENTRING * F.normalize(photos).mean(0)
    return head


def centred(features: Tensor, kinds: Tensor) -> Tensor:
    """Captions' unit vectors, less what all of their kind share, which is far from any photo."""
    units = F.normalize(features)
    for kind in kinds.unique():
        units[kinds == kind] -= units[kinds == kind].mean(0)
    return units


def fit_head(
    recipes: Tensor,
    photos: Examples,
    stand_ins: Examples,
    settings: HeadSettings,
    new_look: tuple[Look, WordBags] | None = None,
) -> PhotoHead:
    """`recipes` are unit vectors, which a new look learns to extend. `stand_ins` are `centred`, and may be none."""
    torch.manual_seed(settings.seed)
    head = new_head(photos.features, recipes.shape[1] + (settings.look_dim if new_look else 0))
    groups: list[dict[str, Any]] = [{"params": head.linear.parameters(), "peak": settings.rate, "weight_decay": 0}]
    vectors_of: Callable[[Tensor], Tensor] = recipes.__getitem__
    shown = Examples(F.normalize(photos.features) - head.centre / _CENTRING, photos.rows)
    if new_look:
        look, bags = new_look
        # The look starts as the directions in which photos differ most.
        axes = torch.linalg.eigh(shown.features.T @ shown.features).eigenvectors.flip(1)[:, : settings.look_dim]
        head.linear.weight.data[:, recipes.shape[1] :][:, : axes.shape[1]] = axes / look.look_length
        matrices = [p for dense in (look.linear, look.expand, look.contract) for p in dense.parameters()]
        groups += [
            {"params": matrices, "peak": settings.look_rate},
            {"params": look.words.parameters(), "peak": settings.word_rate, "eps": 1e-6},
        ]

        def vectors_of(rows: Tensor) -> Tensor:
            return look.train().plain(bags.some(rows).summed(look.words, _WORD_DROPOUT), recipes[rows])

    else:
        head.linear.weight.data = _regress(recipes, stand_ins if len(stand_ins.rows) else shown)
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=settings.decay, fused=True)
    progress = trange(settings.steps, desc="photos", unit="step")
    for step in progress:
        set_rates(optimizer, step + 1, settings.steps)
        with mixed_precision(recipes.device):
            loss = _draw_loss(head, vectors_of, photos, stand_ins, settings)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return head.eval()


def _draw_loss(
    head: PhotoHead,
    vectors_of: Callable[[Tensor], Tensor],
    photos: Examples,
    stand_ins: Examples,
    settings: HeadSettings,
) -> Tensor:
    pairs, captions = _draw(photos, settings.batch), _draw(stand_ins, settings.captions)
    rows = torch.cat([pairs.rows, captions.rows])
    recipes, count = vectors_of(rows), len(pairs.rows)
    mean = head.centre / _CENTRING
    shown = F.normalize(pairs.features) - mean
    seen = head.plain(mean + F.dropout(shown, _PHOTO_DROPOUT)).float()
    if settings.loss == "hinge":
        loss = two_way_hinge(seen, recipes[:count])
    else:
        loss = _pair_loss(seen, recipes, rows, settings.scale)
    # Read backwards, the head gives the photo that would score best with a recipe.
    imagined = (recipes @ head.linear.weight.T).float()
    loss = loss + settings.likeness_loss * _distance(imagined[:count], shown)
    if len(captions.rows):
        loss = loss + settings.stand_in_loss * _distance(imagined[count:], captions.features)
        # A real photo should rank recipes as SigLIP ranks their captions. This needs no bridge between the towers.
        others = _draw(photos, settings.captions).features
        wanted = (_TEACHER_SCALE * F.normalize(others) @ captions.features.T).float().softmax(1)
        scores = (settings.scale * head.plain(others) @ recipes[count:].T).float()
        loss = loss + settings.teacher_loss * F.cross_entropy(scores, wanted)
    return loss


def _distance(left: Tensor, right: Tensor) -> Tensor:
    return 1 - F.cosine_similarity(left, right).mean()


def _pair_loss(photos: Tensor, recipes: Tensor, rows: Tensor, scale: float) -> Tensor:
    """Both ways. The first of `recipes` are the photos' own, and one that comes twice is no wrong answer."""
    count = len(photos)
    same, scores = rows[:count, None] == rows, (scale * photos @ recipes.T).float()
    own = torch.eye(*same.shape, dtype=torch.bool, device=same.device)
    lengths = photos.norm(dim=1)  # users get photos' vectors at one length
    to_photos = scores[:, :count].T * (lengths.mean() / lengths)
    return contrastive(scores, own, same) + 0.5 * contrastive(to_photos, own[:, :count], same[:, :count])


def _regress(recipes: Tensor, examples: Examples) -> Tensor:
    """(features, dim): the ridge regression from recipes' vectors to their examples' features."""
    known = recipes[examples.rows]
    ridge = _RIDGE * len(known) * torch.eye(known.shape[1], device=known.device)
    return torch.linalg.solve(known.T @ known + ridge, known.T @ F.normalize(examples.features)).T.contiguous()


def _draw(examples: Examples, count: int) -> Examples:
    chosen = torch.randperm(len(examples.rows), device=examples.rows.device)[:count]
    return Examples(examples.features[chosen], examples.rows[chosen])
