"""The stages of photo training that leave the text vectors as they are, in their order."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from training.checkpoint import Checkpoint
from training.corpus import Example
from training.look import Look
from training.objective import Batches
from training.photos.fitting import Examples, HeadSettings, fit_head
from training.photos.head import PhotoHead
from training.photos.hubs import fit_photo_hubness, fit_recipe_hubness, photo_vectors
from training.photos.query_look import fit_query_look
from training.sampling import Sampler
from training.trainer import calibrate
from training.word_bags import WordBags

_TEXT_BATCH, _LISTS = 512, 300


def fit_look(
    checkpoint: Checkpoint,
    examples: Sequence[Example],
    texts: Tensor,
    photos: Examples,
    stand_ins: Examples,
    settings: HeadSettings,
) -> PhotoHead:
    """Train the checkpoint's new look in place, and a head with it. `texts` are the examples' vectors without it."""
    look, encoder = checkpoint.model.to(texts.device).look, checkpoint.encoder()
    assert look is not None
    bags = WordBags.of([item.features for item in examples], encoder.reader, texts.device)
    head = fit_head(texts, photos, stand_ins, settings, (look, bags))
    with torch.no_grad():
        chunks = torch.arange(len(texts), device=texts.device).split(4096)
        recipes = torch.cat([look.eval().plain(bags.some(rows).summed(look.words), texts[rows]) for rows in chunks])
    others, seen = _without_photos(recipes, photos), photo_vectors(head, look, photos.features)
    fit_recipe_hubness(look, others, seen, settings.hub_steps)
    fit_photo_hubness(head, look, others, seen, settings.hub_steps)
    batches, size = Batches(Sampler(examples, lists=_LISTS)), min(_TEXT_BATCH, len(examples))
    encoder.frozen_layers = checkpoint.model.dims.layers - 1
    fit_query_look(encoder, batches, settings.query_batches, size)
    calibrate(encoder, (batches.draw(size, f"calibration {number}") for number in range(4)), look)
    return head


def fit_head_alone(
    look: Look | None, recipes: Tensor, photos: Examples, stand_ins: Examples, settings: HeadSettings
) -> PhotoHead:
    """`recipes` are whole vectors, from a model whose look, if it has one, stays as it is."""
    if look is None:
        return fit_head(recipes, photos, stand_ins, settings)
    recipes = F.normalize(look.off_axes(recipes))
    head = fit_head(recipes, photos, stand_ins, settings)
    seen = photo_vectors(head, look, photos.features)
    fit_photo_hubness(head, look, _without_photos(recipes, photos), seen, settings.hub_steps)
    return head


def _without_photos(recipes: Tensor, photos: Examples) -> Tensor:
    """A recipe's own photo would pass for hubness. So those with photos count only where they are most of all."""
    others = recipes[~torch.isin(torch.arange(len(recipes), device=recipes.device), photos.rows)]
    return others if 2 * len(others) >= len(recipes) else recipes
