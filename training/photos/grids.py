"""Measures the int8 grids of the image tower: for each input of its matrices, a centre and the size of a step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

# A matrix that reads each grid of a layer. The GELU's output has none: it varies too much from patch to patch.
GRIDS = {"attention": "self_attn.q_proj", "merge": "self_attn.out_proj", "expand": "mlp.fc1"}
_SMOOTHING_POWER = 0.7


def grid_name(layer: int, grid: str) -> str:
    return f"grids.{layer}.{grid}"


def measure_grids(layers: nn.ModuleList, read_photos: Callable[[], Any]) -> dict[str, Tensor]:
    """Each (2, width), by name, from what `layers` see while `read_photos` runs."""
    extremes: dict[str, list[Tensor]] = {}
    hooks = []
    for number, layer in enumerate(layers):
        for grid, matrix in GRIDS.items():
            record = partial(_record, extremes.setdefault(grid_name(number, grid), []))
            hooks.append(layer.get_submodule(matrix).register_forward_pre_hook(record))
    read_photos()
    for hook in hooks:
        hook.remove()
    return {name: _grid(*torch.stack(seen).aminmax(dim=0)) for name, seen in extremes.items()}


def _record(extremes: list[Tensor], _: nn.Module, inputs: tuple[Tensor]) -> None:
    extremes += inputs[0].flatten(0, 1).float().aminmax(dim=0)


def _grid(low: Tensor, high: Tensor) -> Tensor:
    """A few inputs are far larger than the rest. The weights take on a part of that, and the rest get room to spare."""
    reach = ((high - low) / 2).clamp(min=1e-4)
    steps = reach.max() / 127 * (reach / reach.max()) ** _SMOOTHING_POWER
    return torch.stack([(low + high) / 2, steps]).cpu()
