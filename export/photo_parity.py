"""How closely the photo graphs, with the SDK's preprocessing, follow transformers' processor and SigLIP in PyTorch."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from export.parity import Parity
from export.precisions import PRECISIONS
from recipe_embed.bundles import DEFAULT_BUNDLE, open_bundle
from recipe_embed.errors import RecipeError
from recipe_embed.photo_engine import PHOTO_HEAD, PhotoEngine
from recipe_embed.photos import iter_photos
from training.photos.head import load_head, read_origin


def measure_photos(
    bundle: Path, photos: Sequence[Path], backbone: Path | None = None, precisions: Sequence[str] = PRECISIONS
) -> list[Parity]:
    """transformers ignores colour profiles and takes no short cuts, so `photos` should be small, opaque and sRGB."""
    vectors = {
        precision: PhotoEngine(open_bundle(bundle), "cpu", backbone, precision).plan(list(iter_photos(photos)))()
        for precision in precisions
    }
    expected, results = _reference(bundle, photos, backbone), []
    for precision, rows in vectors.items():
        found = F.normalize(torch.from_numpy(rows).double())
        results.append(Parity(precision, (found * expected).sum(1).min().item(), (found - expected).abs().max().item()))
    return results


@torch.no_grad()
def _reference(bundle: Path, photos: Sequence[Path], folder: Path | None) -> torch.Tensor:
    from transformers import SiglipImageProcessorPil, SiglipVisionModel  # transformers takes seconds to import
    from transformers.image_utils import load_image

    tower, _ = read_origin(bundle / PHOTO_HEAD)
    source, revision = (folder, "main") if folder else (tower.backbone.repository, tower.backbone.revision)
    model = SiglipVisionModel.from_pretrained(source, revision=revision, dtype=torch.float32).eval()
    processor = SiglipImageProcessorPil(size={"height": tower.image_size, "width": tower.image_size})
    values = np.stack(processor([load_image(str(path.resolve())) for path in photos])["pixel_values"])
    return F.normalize(load_head(bundle / PHOTO_HEAD)(model(torch.from_numpy(values)).pooler_output).double())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m export.photo_parity", description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="a few small, opaque photos")
    parser.add_argument("--model", type=Path, default=DEFAULT_BUNDLE, help="a bundle folder")
    parser.add_argument("--backbone", type=Path, help="a folder with SigLIP's model.safetensors and config.json")
    args = parser.parse_args()
    try:
        results = measure_photos(args.model, args.photos, args.backbone)
    except RecipeError as error:
        sys.exit(f"error: {error}")
    print(*results, sep="\n")
    if not all(result.holds for result in results):
        sys.exit("error: the graphs stray from PyTorch")


if __name__ == "__main__":
    main()
