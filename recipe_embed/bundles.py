"""A bundle is a folder of graphs, weights, tokenizer and food table, under a manifest of checksums."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recipe_embed.errors import RecipeError
from recipe_embed.features import FEATURISER_VERSION

FORMAT_VERSION = 1
DEFAULT_BUNDLE = Path(__file__).parent / "bundle"
MANIFEST, DIMENSIONS, WEIGHTS = "manifest.json", "model.json", "weights.safetensors"
TOKENIZER, LEXICON, FOODS = "tokenizer.json", "lexicon.txt", "foods.json"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    model_id: str
    checksums: dict[str, str]
    dims: dict[str, Any]
    output_range: float  # the size of a unit vector's component that int8 maps to 127


def open_bundle(model: str | os.PathLike[str] | None) -> Bundle:
    """The shipped bundle, a folder, or a Hugging Face Hub repository, with every file checked."""
    folder = _find(model).resolve()
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        versions = manifest["format"], manifest.get("featuriser", 0)
        if versions[0] > FORMAT_VERSION or versions[1] > FEATURISER_VERSION:
            problem = f"has format {versions[0]} and featuriser {versions[1]}, newer than this release reads"
            raise RecipeError(f"the bundle {folder} {problem}. Upgrade recipe-embed")
        if manifest.pop("model_id") != _model_id(manifest):
            raise RecipeError(f"the bundle {folder} is damaged: {MANIFEST} does not match its model id")
        for name, checksum in manifest["files"].items():
            if file_checksum(folder / name) != checksum:
                raise RecipeError(f"the bundle {folder} is damaged: {name} does not match its checksum")
    except RecipeError:
        raise
    except OSError as error:
        raise RecipeError(f"{folder} is not a whole bundle: cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise RecipeError(f"the bundle {folder} is damaged: {MANIFEST} is not a manifest") from None
    dims = json.loads((folder / DIMENSIONS).read_bytes())
    return Bundle(folder, _model_id(manifest), manifest["files"], dims, manifest["output_range"])


def write_manifest(folder: Path, output_range: float) -> None:
    files = {path.name: file_checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
    manifest = {"format": FORMAT_VERSION, "featuriser": FEATURISER_VERSION, "output_range": output_range, "files": files}
    (folder / MANIFEST).write_text(json.dumps({"model_id": _model_id(manifest), **manifest}, indent=1) + "\n", "utf-8")


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
        raise RecipeError(f"model: {model!r} is no folder, and the Hugging Face Hub did not give it: {error}") from error
