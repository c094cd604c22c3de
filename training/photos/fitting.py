"""Fits the photo head to recipe vectors that stay as they are."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import trange

from training.losses import contrastive, two_way_hinge
from training.photos.head import PhotoHead

_WARM_UP = 0.05
_TEACHER_SCALE = 100  # of cosines; SigLIP's own is near this
_GAP_RIDGE, _GAP_WEIGHT = 3.0, 2.0


@dataclass(frozen=True)
class HeadSettings:
    loss: str = "contrastive"  # or "hinge", the paper's L_pair
    steps: int = 400
    batch: int = 256
    negatives: int = 4096  # stand-in recipes that each step ranks, besides its batch
    hidden: int = 1024
    dropout: float = 0.2
    rate: float = 4e-3
    decay: float = 0.1
    scale: float = 35.0  # of cosines
    noise: float = 0.5  # added to stand-ins, as a share of the photos' own spread
    # Weights of the losses beside that of the real pairs
    stand_in_loss: float = 3.0
    teacher_loss: float = 8.0
    seed: int = 0


class Examples(NamedTuple):
    """SigLIP's features for some photos or titles, and the row of each one's recipe."""

    features: Tensor
    rows: Tensor


def new_head(photos: Tensor, dim: int, settings: HeadSettings) -> PhotoHead:
    head, units = PhotoHead(photos.shape[1], settings.hidden, dim, settings.dropout), F.normalize(photos)
    head.centre, head.gain = units.mean(0), 1 / _spread(units - units.mean(0)).reshape(1)
    return head


def rate_share(step: int, steps: int) -> float:
    return min((step + 1) / max(1.0, _WARM_UP * steps), (steps - step) / (steps * (1 - _WARM_UP)), 1.0)


def fit_head(recipes: Tensor, photos: Examples, titles: Examples, settings: HeadSettings) -> PhotoHead:
    """`recipes` are unit vectors. `titles`, which may be empty, stand in for photos that do not exist."""
    torch.manual_seed(settings.seed)
    head = new_head(photos.features, recipes.shape[1], settings).to(recipes.device)
    objective = _Objective(head, recipes, photos, titles, settings)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=settings.decay, fused=True)
    progress = trange(settings.steps, desc="training", unit="step")
    for step in progress:
        optimizer.param_groups[0]["lr"] = settings.rate * rate_share(step, settings.steps)
        with torch.autocast(recipes.device.type, torch.bfloat16):
            loss = objective.draw_loss()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        progress.set_postfix(loss=loss.item(), refresh=False)
    for dense in (head.linear, head.contract):
        for parameter in dense.parameters():
            parameter.data = parameter.data @ objective.whitening
    return head.cpu().eval()


class _Objective:
    def __init__(self, head: PhotoHead, recipes: Tensor, photos: Examples, titles: Examples, settings: HeadSettings):
        self.head, self.recipes, self.settings = head, recipes, settings
        self.whitening = _whitening(recipes)
        self.photos, self.titles = Examples(head.standardise(photos.features), photos.rows), titles
        if len(titles.rows):
            units = F.normalize(titles.features)
            # Centring leaves SigLIP's ranking of titles as it is, and keeps it within bfloat16's few digits.
            self.titles = Examples(units - units.mean(0), titles.rows)
            self.stand_ins = _towards_photos(self.titles, self.photos)

    def draw_loss(self) -> Tensor:
        settings, photos, titles = self.settings, self.photos, self.titles
        some, others = _draw(photos, settings.batch), _draw(titles, settings.negatives)
        vectors = self._vectors(photos.features[some])
        loss = self._pair_loss(vectors, photos.rows[some], titles.rows[others])
        if len(titles.rows) and settings.stand_in_loss:
            chosen = _draw(titles, settings.batch)
            noisy = (self.stand_ins[chosen] + settings.noise * self._noise(len(chosen))) / (
                1 + settings.noise**2
            ) ** 0.5
            stand_in = self._pair_loss(self._vectors(noisy), titles.rows[chosen], titles.rows[others])
            loss = loss + settings.stand_in_loss * stand_in
        if len(titles.rows) and settings.teacher_loss and settings.loss != "hinge":
            # A real photo should rank recipes as SigLIP ranks their titles. This needs no bridge between the towers.
            units = photos.features[some] / self.head.gain + self.head.centre
            wanted = (_TEACHER_SCALE * units @ titles.features[others].T).float().softmax(1)
            loss = loss + settings.teacher_loss * F.cross_entropy(self._scores(vectors, titles.rows[others]), wanted)
        return loss

    def _pair_loss(self, vectors: Tensor, rows: Tensor, others: Tensor) -> Tensor:
        if self.settings.loss == "hinge":
            return two_way_hinge(vectors, self.recipes[rows])
        candidates = torch.cat([rows, others])
        scores, same = self._scores(vectors, candidates), rows[:, None] == candidates
        own = torch.arange(len(rows), device=rows.device)
        # A recipe may be among the candidates twice, and is no wrong answer the second time.
        to_recipes = F.cross_entropy(scores.masked_fill(same.clone().fill_diagonal_(False), -torch.inf), own)
        square = same[:, : len(rows)]
        return to_recipes + 0.5 * contrastive(scores[:, : len(rows)].T, square, square)

    def _vectors(self, standardised: Tensor) -> Tensor:
        return F.normalize((self.head.project(standardised) @ self.whitening).float())

    def _scores(self, vectors: Tensor, rows: Tensor) -> Tensor:
        return (self.settings.scale * vectors @ self.recipes[rows].T).float()

    def _noise(self, count: int) -> Tensor:
        """With the photos' covariance, and none of any one photo's meaning."""
        photos = self.photos.features[_draw(self.photos, 1024)]
        return torch.randn(count, len(photos), device=photos.device) @ photos / len(photos) ** 0.5


def _draw(examples: Examples, count: int) -> Tensor:
    return torch.randperm(len(examples.rows), device=examples.rows.device)[:count]


def _spread(centred: Tensor) -> Tensor:
    return centred.square().mean().sqrt().clamp(min=1e-6)


def _whitening(recipes: Tensor) -> Tensor:
    """The head learns through this, so that it finds the quiet directions that tell like recipes apart."""
    variances, axes = torch.linalg.eigh(recipes.T @ recipes * recipes.shape[1] / len(recipes))
    return (axes * (variances + 1).rsqrt()) @ axes.T


def _towards_photos(titles: Examples, photos: Examples) -> Tensor:
    """Centred title features, moved by a ridge regression on the recipes that have both a title and a photo."""
    features = titles.features / _spread(titles.features)
    title_of = photos.rows.new_full((int(max(titles.rows.max(), photos.rows.max())) + 1,), -1)
    title_of[titles.rows] = torch.arange(len(features), device=features.device)
    both = title_of[photos.rows] >= 0
    known, count = features[title_of[photos.rows[both]]], max(1, int(both.sum()))
    ridge = _GAP_RIDGE * count * torch.eye(features.shape[1], device=features.device)
    moved = features + _GAP_WEIGHT * features @ torch.linalg.solve(
        known.T @ known + ridge, known.T @ photos.features[both]
    )
    return moved / _spread(moved)
