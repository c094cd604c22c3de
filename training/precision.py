"""The float type in which a device multiplies matrices fastest."""

import torch

_BFLOAT16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16", "bf16")


def fast_type(device: torch.device | str) -> torch.dtype:
    """On a processor without instructions for it, bfloat16 is seven times as slow as float32."""
    native = torch.device(device).type == "cuda" or any(map(torch.cpu.get_capabilities().get, _BFLOAT16_INSTRUCTIONS))
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device | str) -> torch.autocast:
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=fast_type(device) == torch.bfloat16)
