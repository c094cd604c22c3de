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
from training.checkpoint import rounded_tensors
from training.layers import Dense
from training.look import Hubness

FORMAT_VERSION = 2
_PROTOTYPES = 1024
_MATRICES = ("linear", "hubness.prototypes")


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
    """A linear map of centred unit features, since an MLP does no better, and the offsets that `Look` explains."""

    centre: Tensor
    shift: Tensor
    axis: Tensor

    def __init__(self, features: int, dim: int) -> None:
        super().__init__()
        for name, size in (("centre", features), ("shift", dim), ("axis", dim)):
            self.register_buffer(name, torch.zeros(size))
        self.linear, self.hubness = Dense(features, dim, gain=0.01), Hubness(dim, _PROTOTYPES)

    def plain(self, features: Tensor) -> Tensor:
        return self.linear(F.normalize(features) - self.centre)

    def forward(self, features: Tensor) -> Tensor:
        vectors = F.normalize(self.plain(features))
        return vectors + self.hubness(vectors) * self.axis + self.shift


def save_head(head: PhotoHead, tower: Tower, grids: dict[str, Tensor], text_checksum: str, path: Path) -> None:
    """Matrices are stored as int8. `text_checksum` is that of the text weights whose space the head maps into."""
    tensors = grids | {name: tensor.cpu().contiguous() for name, tensor in head.state_dict().items()}
    for name, dense in zip(_MATRICES, (head.linear, head.hubness.prototypes), strict=True):
        tensors |= rounded_tensors(name, dense)
    sizes = asdict(tower)
    tensors["backbone_header"] = torch.frombuffer(bytearray(sizes.pop("header")), dtype=torch.uint8)
    origin = {"format": FORMAT_VERSION, "text_checksum": text_checksum, "tower": sizes}
    with atomic_write(path) as file:
        file.write(save(tensors, {"origin": json.dumps(origin)}))


def load_head(path: Path) -> PhotoHead:
    tensors = load_file(path)
    head = PhotoHead(*tensors["linear.weight"].shape)
    for name in _MATRICES:
        tensors[f"{name}.weight"] = tensors[f"{name}.weight"] * tensors[f"{name}.scale"]
    head.load_state_dict({name: tensors[name] for name in head.state_dict()})
    return head.eval()


def read_origin(path: Path) -> tuple[Tower, str]:
    """The tower and the text checksum that a head was saved with."""
    with safe_open(path, "numpy") as file:
        origin, header = json.loads(file.metadata()["origin"]), file.get_tensor("backbone_header").tobytes()
    if origin["format"] != FORMAT_VERSION:
        remedy = "Upgrade recipe-embed" if origin["format"] > FORMAT_VERSION else "Train it again"
        raise RecipeError(f"{path} has format {origin['format']}, and this release exports {FORMAT_VERSION}. {remedy}")
    sizes = origin["tower"]
    return Tower(Backbone(**sizes.pop("backbone")), **sizes, header=header), origin["text_checksum"]
