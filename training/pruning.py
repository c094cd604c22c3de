"""Narrows BERT's feed-forward layers, which are two thirds of the weights that a query has to read."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.checkpoint import Checkpoint
from training.layers import Block
from training.model import RecipeModel
from training.objective import Batch

_DROPPED_AT_ONCE = 16
_DAMPING = 1e-2  # of the mean variance: keeps weights near their old values where the texts say little


@torch.no_grad()
def narrow(checkpoint: Checkpoint, width: int, batches: Iterable[Batch]) -> None:
    """Keep `width` units in each layer. Least squares has them make up for the others, on the batches' texts."""
    model, encoder = checkpoint.model.eval(), checkpoint.encoder()
    blocks = {name: block for name, block in model.named_modules() if _is_wide(name, block)}
    moments = {name: torch.zeros(2 * [model.dims.feedforward + 1], device=encoder.device) for name in blocks}
    hooks = [block.contract.register_forward_pre_hook(partial(_add, moments[name])) for name, block in blocks.items()]
    for batch in batches:
        batch.encode(encoder)
    for hook in hooks:
        hook.remove()
    tensors = model.state_dict()
    for name, block in blocks.items():
        kept, tensors[f"{name}.contract.weight"], shift = _fewer_inputs(block.contract.weight, moments[name], width)
        tensors[f"{name}.contract.bias"] = tensors[f"{name}.contract.bias"] + shift
        for key in ("expand.weight", "expand.bias"):
            tensors[f"{name}.{key}"] = tensors[f"{name}.{key}"][..., kept]
        if block.contract.input_range.ndim > 1:
            tensors[f"{name}.contract.input_range"] = block.contract.input_range[:, kept]
    checkpoint.model = RecipeModel(replace(model.dims, feedforward=width)).to(encoder.device).eval()
    checkpoint.model.load_state_dict(tensors)


def _is_wide(name: str, module: nn.Module) -> bool:
    return isinstance(module, Block) and name.startswith(("bert.layers", "bert.last"))


def _add(moments: Tensor, _: nn.Module, inputs: tuple[Tensor]) -> None:
    """A last unit that is always 1 makes the moments hold the count and the sums too."""
    units = F.pad(inputs[0].flatten(0, -2).float(), (0, 1), value=1.0)
    with torch.autocast(units.device.type, enabled=False):  # bfloat16 has too few digits for a covariance
        moments += units.T @ units


def _fewer_inputs(weight: Tensor, moments: Tensor, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """The inputs to keep, their new rows and the change of the bias, by optimal brain surgery."""
    mean = moments[-1, :-1].double() / moments[-1, -1]
    covariance = moments[:-1, :-1].double() / moments[-1, -1] - mean.outer(mean)
    covariance.diagonal().add_(_DAMPING * covariance.diagonal().mean())
    inverse, rows, kept = covariance.inverse(), weight.double(), torch.arange(len(weight), device=weight.device)
    while len(kept) > width:
        order = (rows.square().sum(1) / inverse.diagonal()).argsort()
        count = min(_DROPPED_AT_ONCE, len(kept) - width)
        dropped, rest = order[:count], order[count:].sort().values
        takeover = inverse[rest][:, dropped] @ inverse[dropped][:, dropped].inverse()
        rows, kept = rows[rest] - takeover @ rows[dropped], kept[rest]
        inverse = inverse[rest][:, rest] - takeover @ inverse[dropped][:, rest]
    return kept, rows.float(), (mean @ weight.double() - mean[kept] @ rows).float()
