"""Export a checkpoint to a bundle of ONNX graphs. With no arguments, rebuild the bundle that ships."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
if not __package__:  # run as a script, which puts export/ on the path in place of the checkout
    sys.path[0] = str(ROOT)

import onnx

from export import parity
from export.graphs import trace
from export.photo_graph import add_photo_graphs
from export.precisions import PRECISIONS, lower
from recipe_embed import Recipe, RecipeError, read_recipes
from recipe_embed.bundles import DEFAULT_BUNDLE, DIMENSIONS, FOODS, MANIFEST, WEIGHTS, write_manifest
from recipe_embed.engine import ONE_QUERY, ONE_RECIPE
from training.checkpoint import Checkpoint, copy_rounded

SAMPLE_RECIPES = ROOT / "examples" / "recipes.json"


def export(checkpoint: Path, bundle: Path, recipes: Sequence[Recipe]) -> list[parity.Parity]:
    """Write the bundle, or leave `bundle` as it was if any precision strays from PyTorch on `recipes`."""
    bundle = bundle.resolve()
    if not (checkpoint / DIMENSIONS).is_file():
        raise RecipeError(f"{checkpoint} is not a checkpoint: it has no {DIMENSIONS}")
    if bundle.exists() and any(bundle.iterdir()) and not (bundle / MANIFEST).exists():
        raise RecipeError(f"{bundle} holds files and is not a bundle, so it will not be replaced")
    bundle.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=bundle.parent) as scratch:
        draft = Path(scratch) / "new"
        build(checkpoint, draft)
        results = parity.measure(draft, recipes)
        if failed := [str(result) for result in results if not result.holds]:
            raise RecipeError(f"the graphs stray from PyTorch, so no bundle was written. {'; '.join(failed)}")
        if bundle.exists():
            bundle.rename(Path(scratch) / "old")
        draft.rename(bundle)
    return results


def build(checkpoint: Path, folder: Path) -> None:
    copy_rounded(checkpoint, folder)
    shutil.copyfile((checkpoint if (checkpoint / FOODS).exists() else DEFAULT_BUNDLE) / FOODS, folder / FOODS)
    model = Checkpoint.load(folder).model
    # With no early exit, names go through every layer. In BERT-base, fixed ranges then stray to a cosine of 0.98.
    block_scales = model.dims.name_depth == model.dims.layers
    for name, traced in trace(model).items():
        for precision in ("int8",) if name in (ONE_RECIPE, ONE_QUERY) else PRECISIONS:
            onnx.save(lower(traced, precision, folder / WEIGHTS, block_scales), folder / f"{name}.{precision}.onnx")
    add_photo_graphs(checkpoint, folder)
    write_manifest(folder, round(model.output_range.item(), 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, nargs="?", help="a checkpoint or bundle folder")
    parser.add_argument("-o", "--out", type=Path, help="the bundle folder to write")
    parser.add_argument("--recipes", type=Path, default=SAMPLE_RECIPES, help="check parity on this file's first 1,000")
    args = parser.parse_args()
    if args.checkpoint and not args.out:
        parser.error("name the bundle to write with --out")
    bundle = args.out or DEFAULT_BUNDLE
    try:
        recipes = list(islice(read_recipes(args.recipes), 1000))
        print(*export(args.checkpoint or DEFAULT_BUNDLE, bundle, recipes), f"wrote {bundle}", sep="\n")
    except RecipeError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
