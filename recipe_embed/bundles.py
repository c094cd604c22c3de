"""A bundle is a folder of graphs, weights, tokenizer and food table, under a manifest of checksums."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from recipe_embed.errors import RecipeError
from recipe_embed.features import FEATURISER_VERSION

FORMAT_VERSION = 2
DEFAULT_BUNDLE = Path(__file__).parent / "bundle"
MANIFEST, DIMENSIONS, WEIGHTS = "manifest.json", "model.json", "weights.safetensors"
TOKENIZER, LEXICON, FOODS = "tokenizer.json", "lexicon.txt", "foods.json"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    model_id: str
    checksums: dict[str, str]
    output_range: float  # the size of a unit vector's component that int8 maps to 127
    format: int

    @cached_property
    def dims(self) -> dict[str, Any]:
        dims: dict[str, Any] = json.loads((self.folder / DIMENSIONS).read_bytes())
        return dims

    @property
    def dim(self) -> int:
        """The text dimensions, and after them those that say how a dish looks."""
        return int(self.dims["dim"] + self.dims.get("look_dim", 0))

    @property
    def saturates(self) -> bool:
        """Whether its weights can overflow x86's uint8 x int8 product. From format 2 they are scaled not to."""
        return self.format < 2


def open_bundle(model: str | os.PathLike[str] | None) -> Bundle:
    """The shipped bundle, a folder, or a Hugging Face Hub repository, with every file checked."""
    with opening_bundle(model) as bundle:
        return bundle


@contextmanager
def opening_bundle(model: str | os.PathLike[str] | None) -> Iterator[Bundle]:
    """The same, but the weights, which take longest, are checked on another thread while the block runs."""
    bundle = _read_manifest(_find(model).resolve())
    with ThreadPoolExecutor(1) as pool:
        weights = pool.submit(_check, bundle, WEIGHTS)
        for name in sorted(bundle.checksums.keys() - {WEIGHTS}):
            _check(bundle, name)
        yield bundle
        weights.result()


def _read_manifest(folder: Path) -> Bundle:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        versions = manifest["format"], manifest.get("featuriser", 0)
        if versions[0] > FORMAT_VERSION or versions[1] > FEATURISER_VERSION:
            problem = f"has format {versions[0]} and featuriser {versions[1]}, newer than this release reads"
            raise RecipeError(f"the bundle {folder} {problem}. Upgrade recipe-embed")
        if manifest.pop("model_id") != _model_id(manifest):
            raise RecipeError(f"the bundle {folder} is damaged: {MANIFEST} does not match its model id")
        return Bundle(folder, _model_id(manifest), manifest["files"], manifest["output_range"], versions[0])
    except RecipeError:
        raise
    except OSError as error:
        raise _unreadable(folder, error) from None
    except (ValueError, KeyError, TypeError):
        raise RecipeError(f"the bundle {folder} is damaged: {MANIFEST} is not a manifest") from None


def _check(bundle: Bundle, name: str) -> None:
    try:
        checksum = file_checksum(bundle.folder / name)
    except OSError as error:
        raise _unreadable(bundle.folder, error) from None
    if checksum != bundle.checksums.get(name):
        raise RecipeError(f"the bundle {bundle.folder} is damaged: {name} does not match its checksum")


def _unreadable(folder: Path, error: OSError) -> RecipeError:
    return RecipeError(f"{folder} is not a whole bundle: cannot read {error.filename}: {error.strerror}")


def write_manifest(folder: Path, output_range: float) -> None:
    files = {path.name: file_checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
    manifest = {
        "format": FORMAT_VERSION,
        "featuriser": FEATURISER_VERSION,
        "output_range": output_range,
        "files": files,
    }
    (folder / MANIFEST).write_text(json.dumps({"model_id": _model_id(manifest), **manifest}, indent=1) + "\n", "utf-8")


def file_checksum(path: Path) -> str:
    # One call over a memory map frees the GIL once, not once a block. An empty file cannot be mapped.
    return hashlib.sha256(np.memmap(path, np.uint8, "r").data if path.stat().st_size else b"").hexdigest()


def _model_id(manifest: dict[str, Any]) -> str:
    return "recipe-embed-" + hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()[:16]


def _find(model: str | os.PathLike[str] | None) -> Path:
    if model is None:
        return DEFAULT_BUNDLE
    folder = Path(model).expanduser()
    if folder.is_dir():
        return folder
    # "runs/typo" is a mistyped folder, not a name to send to the hub.
    if not (isinstance(model, str) and _HUB_ID.fullmatch(model)) or folder.parent.is_dir():
        raise RecipeError(f"model: there is no bundle folder at {folder}")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model))
    except Exception as error:  # the hub's client raises errors of several libraries
        raise RecipeError(
            f"model: {model!r} is no folder, and the Hugging Face Hub did not give it: {error}"
        ) from error
