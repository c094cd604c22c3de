"""SigLIP in PyTorch, and a cache on disk so that it reads each photo and caption once."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from export.weight_file import external_tensors
from recipe_embed.atomic import atomic_write
from recipe_embed.backbone import BACKBONE_WEIGHTS, Backbone
from recipe_embed.bundles import file_checksum
from recipe_embed.errors import RecipeError
from recipe_embed.photos import Photo, read_pixels
from training.photos.grids import measure_grids
from training.photos.head import Tower
from training.photos.pairs import PhotoFile
from training.precision import fast_type

T = TypeVar("T")
SIGLIP = Backbone(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    812_672_320,
)
_CACHE_VERSION = 1
_BATCH, _SHARD = 16, 1024
_GRID_PHOTOS = 128


def prompt(caption: str) -> str:
    return f"a photo of {caption.lower()}."


class FeatureCache:
    """Features by key, in shards, so that a run that is stopped keeps nearly all its work."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rows: dict[str, np.ndarray] = {}
        for path in sorted(folder.glob("*.npz")):
            with np.load(path) as shard:
                self.rows.update(zip(shard["keys"].tolist(), shard["features"], strict=True))

    def add(self, keys: Sequence[str], features: np.ndarray) -> None:
        features = features.astype(np.float16)
        self.folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(self.folder / f"{_digest(''.join(keys).encode())}.npz") as file:
            np.savez(file, keys=keys, features=features)
        self.rows.update(zip(keys, features, strict=True))

    def get(self, keys: Sequence[str], items: Sequence[T], compute: Callable[[list[T]], Tensor]) -> Tensor:
        missing = {key: item for key, item in zip(keys, items, strict=True) if key not in self.rows}
        with tqdm(total=len(missing), desc=f"SigLIP, {self.folder.name}", disable=not missing) as bar:
            for shard in _slices(list(missing), _SHARD):
                batches = []
                for batch in _slices(shard, _BATCH):
                    batches.append(compute([missing[key] for key in batch]).float().cpu())
                    bar.update(len(batch))
                self.add(shard, torch.cat(batches).numpy())
        return torch.from_numpy(np.array([self.rows[key] for key in keys], np.float32))


class Siglip:
    """The default backbone from the hub, or any SigLIP saved in `folder`."""

    def __init__(self, folder: Path | None, cache: Path, device: str = "cpu") -> None:
        self._device = device
        self._weights = folder / BACKBONE_WEIGHTS if folder else SIGLIP.weights()
        if folder and not (self._weights.is_file() and (folder / "config.json").is_file()):
            raise RecipeError(f"--backbone: {folder} does not hold a SigLIP's {BACKBONE_WEIGHTS} and config.json")
        self._source: Mapping[str, Any] = {
            "pretrained_model_name_or_path": folder or SIGLIP.repository,
            "revision": None if folder else SIGLIP.revision,
        }
        checksum = file_checksum(self._weights) if folder else SIGLIP.sha256
        is_default = checksum == SIGLIP.sha256
        self.backbone = SIGLIP if is_default else Backbone("", "", checksum, self._weights.stat().st_size)
        cache = cache / f"v{_CACHE_VERSION}-{checksum[:16]}"
        self.photo_cache, self.caption_cache = FeatureCache(cache / "photos"), FeatureCache(cache / "captions")

    def photos(self, files: Sequence[PhotoFile]) -> Tensor:
        """Cached by content, so a file may move or be replaced."""
        keys = [_digest(file.read()) for file in files]
        return self.photo_cache.get(keys, files, lambda some: self._read_pixels(self._pixels(some)))

    def captions(self, captions: Sequence[str]) -> Tensor:
        return self.caption_cache.get([caption_key(caption) for caption in captions], captions, self._read_captions)

    def grids(self, files: Sequence[PhotoFile]) -> dict[str, Tensor]:
        """The image tower's int8 grids, from an even sample of the files."""
        batches = _slices(self._pixels(files[:: -(-len(files) // _GRID_PHOTOS)]), _BATCH)
        return measure_grids(self._model.vision_model.encoder.layers, lambda: list(map(self._read_pixels, batches)))

    @cached_property
    def tower(self) -> Tower:
        from transformers import SiglipVisionConfig  # transformers takes seconds to import

        config: Any = SiglipVisionConfig.from_pretrained(**self._source)
        if config.hidden_act != "gelu_pytorch_tanh" or "vision_model.head.probe" not in external_tensors(self._weights):
            raise RecipeError(f"{self._weights} is not a whole SigLIP in float32, so it could not be exported")
        with self._weights.open("rb") as file:
            length = file.read(8)
            header = length + file.read(int.from_bytes(length, "little"))
        sizes = config.image_size, config.patch_size, config.num_hidden_layers, config.num_attention_heads
        return Tower(self.backbone, *sizes, config.layer_norm_eps, header)

    @cached_property
    def _model(self) -> Any:
        from transformers import AutoModel

        return AutoModel.from_pretrained(**self._source, dtype=fast_type(self._device)).to(self._device).eval()

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(**self._source)

    def _pixels(self, files: Sequence[PhotoFile]) -> list[np.ndarray]:
        return [read_pixels(Photo(file.name, file.read()), self.tower.image_size) for file in files]

    @torch.no_grad()
    def _read_pixels(self, pixels: list[np.ndarray]) -> Tensor:
        values = torch.from_numpy(np.stack(pixels)).to(self._device).permute(0, 3, 1, 2) / 127.5 - 1
        return self._model.vision_model(values.to(self._model.dtype)).pooler_output

    @torch.no_grad()
    def _read_captions(self, captions: list[str]) -> Tensor:
        # The text tower reads its last position, so it works only with the full padding that it was trained on.
        length = self._model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(list(map(prompt, captions)), padding="max_length", max_length=length, truncation=True)
        return self._model.text_model(torch.tensor(tokens["input_ids"], device=self._device)).pooler_output


def caption_key(caption: str) -> str:
    return _digest(prompt(caption).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _slices(items: list[T], size: int) -> list[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
