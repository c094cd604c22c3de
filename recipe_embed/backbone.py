"""The pretrained image encoder's weights, which are too large to ship: found in a folder or on the hub, and checked."""

import os
from dataclasses import dataclass
from pathlib import Path

from recipe_embed.bundles import file_checksum
from recipe_embed.errors import RecipeError
from recipe_embed.extras import require

BACKBONE_WEIGHTS = "model.safetensors"
FOLDER_VARIABLE = "RECIPE_EMBED_BACKBONE"


@dataclass(frozen=True)
class Backbone:
    """The one file that a bundle's photo graphs point into."""

    repository: str  # empty if the head was trained on a backbone from a folder
    revision: str
    sha256: str
    size: int  # bytes

    def weights(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """The file in `folder`, else in the folder that FOLDER_VARIABLE names, else from the hub or its cache."""
        folder = folder or os.environ.get(FOLDER_VARIABLE)
        path = Path(folder).expanduser() if folder else self._from_hub()
        path = path / BACKBONE_WEIGHTS if path.is_dir() else path
        try:
            is_right = path.stat().st_size == self.size and file_checksum(path) == self.sha256
        except OSError as error:
            raise RecipeError(f"backbone: cannot read {path}: {error.strerror}. Expected {self}") from None
        if not is_right:
            advice = "" if folder else f". Delete {path.resolve()} to download it again"
            raise RecipeError(f"backbone: {path} is damaged or another model. Expected {self}{advice}")
        return path

    def __str__(self) -> str:
        origin = f" of {self.repository} at revision {self.revision[:7]}" if self.repository else ""
        return f"{BACKBONE_WEIGHTS}{origin} ({self.size / 1e6:,.0f} MB, SHA-256 {self.sha256})"

    def _from_hub(self) -> Path:
        advice = f"Name a folder that holds it, with backbone= or {FOLDER_VARIABLE}"
        if not self.repository:
            raise RecipeError(f"this model reads photos with {self}, which is not from the hub. {advice}")
        hub = require("huggingface_hub", "photo")
        try:
            # With a commit for its revision, a file that is in the cache needs no network.
            return Path(hub.hf_hub_download(self.repository, BACKBONE_WEIGHTS, revision=self.revision))
        except Exception as error:  # the hub's client raises errors of several libraries
            raise RecipeError(f"photos need {self}, and the hub did not give it: {error}\n{advice}") from error
