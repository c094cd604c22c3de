"""From photos to vectors, through a bundle's photo graph and the backbone's weights."""

import ctypes
import json
import os
import platform
from collections.abc import Sequence
from pathlib import Path
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from recipe_embed.backbone import BACKBONE_WEIGHTS, Backbone
from recipe_embed.bundles import Bundle
from recipe_embed.engine import Job, Vectors
from recipe_embed.errors import RecipeError
from recipe_embed.photos import Photo, read_pixels
from recipe_embed.sessions import open_session, ort

PHOTO_HEAD, PHOTO_SETTINGS = "photo.safetensors", "photo.json"
# One photo is 196 rows, which is enough to keep a core's matrix kernels busy.
JOB_PHOTOS = {"cpu": 1, "cuda": 32}


class PhotoEngine:
    """Reads and downloads nothing until a photo comes."""

    def __init__(
        self,
        bundle: Bundle,
        device: str,
        backbone_folder: str | os.PathLike[str] | None = None,
        precision: str | None = None,
    ) -> None:
        if PHOTO_SETTINGS not in bundle.checksums:
            raise RecipeError(f"the bundle {bundle.folder} has no photo head. Train one: python -m training photos fit")
        settings = json.loads((bundle.folder / PHOTO_SETTINGS).read_bytes())
        self.image_size: int = settings["image_size"]
        self._backbone, self._backbone_folder = Backbone(**settings["backbone"]), backbone_folder
        self._bundle, self._device = bundle, device
        self._precision = precision or ("fp16" if device == "cuda" else "int8")
        self._weights: Path | None = None
        self._locks: dict[int, Lock] = {}
        self._sessions: dict[tuple[int, int], ort.InferenceSession] = {}

    def plan(self, photos: Sequence[Photo], threads: int = 1) -> Job:
        """The job decodes too, since a large photo takes as long to decode as to encode, and Pillow frees the GIL."""
        return lambda: self.run(np.stack([read_pixels(photo, self.image_size) for photo in photos]), threads)

    def run(self, pixels: NDArray[np.uint8], threads: int = 1) -> Vectors:
        vectors: Vectors = self._session(threads).run(["vectors"], {"pixels": pixels})[0]
        return vectors

    def _session(self, threads: int) -> ort.InferenceSession:
        process = os.getpid()  # neither a session nor a held lock survives a fork
        key = process, threads if self._device == "cpu" else 1
        with self._locks.setdefault(process, Lock()):
            if key not in self._sessions:
                self._weights = self._weights or self._backbone.weights(self._backbone_folder)
                self._sessions[key] = self._open(self._weights, key[1])
            return self._sessions[key]

    def _open(self, weights: Path, threads: int) -> ort.InferenceSession:
        graph = self._bundle.folder / f"photo.{self._precision}.onnx"
        files = {BACKBONE_WEIGHTS: weights, PHOTO_HEAD: self._bundle.folder / PHOTO_HEAD}
        session = open_session(graph, self._device, threads, files, saturates=self._bundle.saturates)
        if platform.libc_ver()[0] == "glibc":  # which would keep the gigabyte that rounding the weights took
            ctypes.CDLL(None).malloc_trim(0)
        return session
