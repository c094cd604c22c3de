"""The paper's training: L_pair beside L_rec, through the recipe encoder, on recipes with and without photos."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor
from tqdm import trange

from training.checkpoint import Checkpoint
from training.config import Settings
from training.corpus import Example
from training.encoder import Encoder
from training.losses import part_loss, two_way_hinge
from training.objective import Batches
from training.photos.fitting import HeadSettings, new_head
from training.photos.head import PhotoHead
from training.precision import mixed_precision
from training.sampling import Sampler
from training.schedule import set_rates
from training.trainer import calibrate, make_optimizer


def joint_losses(encoder: Encoder, head: PhotoHead, photos: Tensor, recipes: Sequence[Example]) -> dict[str, Tensor]:
    """The first recipes are those of `photos`. The rest have none, and count in L_rec alone."""
    with mixed_precision(encoder.device):
        encoded = encoder([recipe.features for recipe in recipes])
    return {
        "pair": two_way_hinge(head(photos), encoded.recipes[: len(photos)]),
        "parts": part_loss(encoded.parts, encoded.present, encoder.model.part_projections),
    }


def train_jointly(
    checkpoint: Checkpoint,
    photos: Tensor,
    paired: Sequence[Example],
    unpaired: Sequence[Example],
    settings: HeadSettings,
    device: str = "cpu",
) -> PhotoHead:
    """Train `checkpoint` in place, and a new head with it. Row i of `photos` is a photo of `paired[i]`."""
    torch.manual_seed(settings.seed)
    rng, model, encoder = Random(settings.seed), checkpoint.model.to(device).train(), checkpoint.encoder()
    encoder.frozen_layers = model.dims.layers - 1
    head = new_head(photos, model.dims.dim + model.dims.look_dim).to(device)
    optimizer = make_optimizer(model, Settings(settings.steps, settings.batch, encoder.frozen_layers))
    optimizer.add_param_group({"params": head.parameters(), "peak": settings.rate, "weight_decay": settings.decay})
    progress = trange(settings.steps, desc="training", unit="step")
    for step in progress:
        set_rates(optimizer, step + 1, settings.steps)
        rows = rng.sample(range(len(paired)), min(settings.batch, len(paired)))
        recipes = [paired[row] for row in rows] + rng.sample(unpaired, min(settings.batch, len(unpaired)))
        losses = joint_losses(encoder, head, photos[rows].to(device), recipes)
        (losses["pair"] + losses["parts"]).backward()
        optimizer.step()
        optimizer.zero_grad()
        progress.set_postfix({name: loss.item() for name, loss in losses.items()}, refresh=False)
    batches = Batches(Sampler([*paired, *unpaired]))
    calibrate(encoder, (batches.draw(settings.batch, f"calibration {number}") for number in range(4)))
    model.cpu()
    return head.cpu().eval()
