"""The learning-rate schedule: a short warm-up, then a straight line to zero."""

import torch

_WARM_UP = 0.05


def set_rates(optimizer: torch.optim.Optimizer, step: int, steps: int) -> None:
    """For `step`, from 1 to `steps`. Each group of parameters has its `peak` rate."""
    warm_up = max(1.0, _WARM_UP * steps)
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * min(step / warm_up, (steps + 1 - step) / (steps + 1 - warm_up))
