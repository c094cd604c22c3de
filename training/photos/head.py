"""The photo head, which maps SigLIP's image features into the recipes' space, and its file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from recipe_embed.atomic import atomic_write
from recipe_embed.backbone import Backbone
from recipe_embed.errors import RecipeError
from training.checkpoint import round_weights
from training.layers import Dense

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Tower:
    """All that the exporter needs to know of the backbone's image tower."""

    backbone: Backbone
    image_size: int
    patch_size: int
    layers: int
    heads: int
    epsilon: float
    header: bytes  # the start of its safetensors file, which says where each tensor lies


class PhotoHead(nn.Module):
    """A linear map and a one-layer MLP side by side, over centred features."""

    centre: Tensor
    gain: Tensor

    def __init__(self, features: int, hidden: int, dim: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("gain", torch.ones(1))
        self.linear, self.expand = Dense(features, dim, gain=0.01), Dense(features, hidden)
        self.contract, self.dropout = Dense(hidden, dim, gain=0.01), nn.Dropout(dropout)

    def standardise(self, features: Tensor) -> Tensor:
        return (F.normalize(features) - self.centre) * self.gain

    def project(self, standardised: Tensor) -> Tensor:
        return self.linear(standardised) + self.contract(self.dropout(self.expand(standardised).relu()))

    def forward(self, features: Tensor) -> Tensor:
        return self.project(self.standardise(features))


def save_head(head: PhotoHead, tower: Tower, text_checksum: str, path: Path) -> None:
    """Matrices are stored as int8. `text_checksum` is that of the text weights whose space the head maps into."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in head.state_dict().items()}
    for name, module in head.named_modules():
        if isinstance(module, Dense):
            tensors[f"{name}.weight"], tensors[f"{name}.scale"] = round_weights(module)
    sizes = asdict(tower)
    tensors["backbone_header"] = torch.frombuffer(bytearray(sizes.pop("header")), dtype=torch.uint8)
    origin = {"format": FORMAT_VERSION, "text_checksum": text_checksum, "tower": sizes}
    with atomic_write(path) as file:
        file.write(save(tensors, {"origin": json.dumps(origin)}))


def load_head(path: Path) -> PhotoHead:
    tensors = load_file(path)
    features, hidden = tensors["expand.weight"].shape
    head = PhotoHead(features, hidden, len(tensors["linear.bias"]))
    for name, module in head.named_modules():
        if isinstance(module, Dense):
            tensors[f"{name}.weight"] = tensors[f"{name}.weight"] * tensors[f"{name}.scale"]
    head.load_state_dict({name: tensors[name] for name in head.state_dict()})
    return head.eval()


def read_origin(path: Path) -> tuple[Tower, str]:
    """The tower and the text checksum that a head was saved with."""
    with safe_open(path, "numpy") as file:
        origin, header = json.loads(file.metadata()["origin"]), file.get_tensor("backbone_header").tobytes()
    if origin["format"] > FORMAT_VERSION:
        raise RecipeError(f"{path} has format {origin['format']}, newer than this release reads")
    sizes = origin["tower"]
    return Tower(Backbone(**sizes.pop("backbone")), **sizes, header=header), origin["text_checksum"]
