"""Gives queries a look of their own. Without one, those dimensions would be noise between binary vectors."""

import torch
import torch.nn.functional as F
from tqdm import trange

from training.config import Settings
from training.encoder import Encoder
from training.losses import contrastive, cosines, signs
from training.objective import Batches
from training.precision import mixed_precision
from training.schedule import set_rates

_RATE, _PASSES = 2e-3, 6


def fit_query_look(encoder: Encoder, batches: Batches, count: int, size: int) -> None:
    """Fits that one matrix, on `count` batches that the rest of the model reads once."""
    model, read = encoder.model.eval(), []
    assert model.look is not None
    for number in trange(count, desc="queries", unit="batch"):
        batch = batches.draw(size, f"look {number}")
        with torch.no_grad(), mixed_precision(encoder.device):
            recipes = encoder([shown.features for shown in batch.recipes]).recipes
            texts = encoder.texts([(query.text, model.dims.layers) for query in batch.queries])
            read.append(
                (recipes, texts, model.query(texts)[:, : model.dims.dim].float(), batch.answers(encoder.device))
            )
        model.look.query.widen_range(texts)
    optimizer = torch.optim.AdamW([{"params": model.look.query.parameters(), "peak": _RATE}], weight_decay=0.1)
    for step, (recipes, texts, fixed, answers) in enumerate(read * _PASSES, 1):
        set_rates(optimizer, step, count * _PASSES)
        looks = model.look.query(texts)
        floats = cosines(torch.cat([fixed, looks], 1), recipes)
        # Bits count alike however short the look is, so its signs are taken apart from the rest.
        bits = F.normalize(torch.cat([fixed.sign(), signs(looks)], 1)) @ F.normalize(recipes.sign()).T
        (contrastive(Settings.scale * floats, *answers) + contrastive(Settings.scale * bits, *answers)).backward()
        optimizer.step()
        optimizer.zero_grad()
