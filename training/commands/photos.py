"""Train and evaluate the head that puts photos in a model's space."""

import argparse
import shutil
from collections.abc import Container, Sequence
from dataclasses import fields
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from recipe_embed import Recipe, RecipeEmbedder, RecipeError, read_recipes
from recipe_embed.bundles import FOODS, WEIGHTS, file_checksum, open_bundle
from recipe_embed.photo_engine import PHOTO_HEAD
from training.checkpoint import Checkpoint, copy_rounded
from training.commands import torch_device
from training.commands.evaluate import has_more_than, without
from training.corpus import example
from training.photos.fitting import Examples, HeadSettings, fit_head
from training.photos.head import PhotoHead, load_head, read_origin, save_head
from training.photos.joint import train_jointly
from training.photos.pairs import Pair, read_pairs
from training.photos.siglip import Siglip, title_key
from training.ranking import MISSING_PARTS, draw_ranks, plot_ranks, summarise, table


def register(commands: Any) -> None:
    actions = commands.add_parser("photos", help=__doc__, description=__doc__).add_subparsers(required=True)
    fitting, scoring = (actions.add_parser(f.__name__, help=f.__doc__, description=f.__doc__) for f in (fit, evaluate))
    for parser, run in ((fitting, fit), (scoring, evaluate)):
        parser.add_argument("pairs", type=Path, help="a recipe file with a 'photo' field, or Recipe1M's folder")
        parser.add_argument("--photos", type=Path, help="the folder of photos or their tars; by default, the pairs'")
        parser.add_argument("--model", help="a bundle folder; by default, the one that ships")
        parser.add_argument("--backbone", type=Path, help="a folder with a SigLIP; by default, base-patch16-224")
        parser.add_argument("--cache", type=Path, default=Path("runs/siglip"), help="where SigLIP's features are kept")
        parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
        parser.set_defaults(run=run)
    fitting.add_argument("-o", "--out", type=Path, required=True, help="the checkpoint folder to write")
    fitting.add_argument("--recipes", type=Path, nargs="+", default=[], help="files of recipes without photos")
    fitting.add_argument("--stand-ins", type=int, default=15_000, help="the most titles that stand in for photos")
    fitting.add_argument("--joint", action="store_true", help="train the text side too, with L_pair and L_rec")
    for field in fields(HeadSettings):
        choices = ("contrastive", "hinge") if field.name == "loss" else None
        name = f"--{field.name.replace('_', '-')}"
        fitting.add_argument(name, type=type(field.default), default=field.default, choices=choices, help="%(default)s")
    scoring.add_argument("--split", choices=("test", "val"), default="test")
    scoring.add_argument("--size", type=int, help="pairs in a draw; by default 1,000, or all if there are fewer")
    scoring.add_argument("--cached", action="store_true", help="run the head on cached features, not encode_image")
    scoring.add_argument("--histogram", type=Path, metavar="PNG", help="draw the ranks")


def fit(args: argparse.Namespace) -> None:
    """Write a checkpoint: a bundle's text model, and a photo head for it."""
    settings = HeadSettings(**{field.name: getattr(args, field.name) for field in fields(HeadSettings)})
    if min(settings.steps, settings.batch - 1, settings.hidden) < 1 or min(args.stand_ins, settings.negatives - 1) < 0:
        raise RecipeError("--steps, --hidden and --negatives need at least 1, --batch 2, and --stand-ins 0")
    if args.out.exists():
        raise RecipeError(f"{args.out} exists: remove it or choose another --out")
    source, device = open_bundle(args.model).folder, torch_device(args.device)
    paired, unpaired = _training_recipes(read_pairs(args.pairs, args.photos), args.recipes)
    siglip = Siglip(args.backbone, args.cache, device)
    tower, features = siglip.tower, siglip.photos([photo for pair in paired for photo in pair.photos])
    rows = [row for row, pair in enumerate(paired) for _ in pair.photos]
    recipes = [pair.recipe for pair in paired]
    if args.joint:
        checkpoint, examples = Checkpoint.load(source), list(map(example, recipes))
        others = list(map(example, unpaired))
        head = train_jointly(checkpoint, features, [examples[row] for row in rows], others, settings, device)
        checkpoint.save(args.out, rounded=True)
    else:
        photos = Examples(features.to(device), torch.tensor(rows, device=device))
        head = _fit_frozen(args, siglip, photos, recipes, unpaired, settings)
        args.out.parent.mkdir(parents=True, exist_ok=True)
        copy_rounded(source, args.out)
    shutil.copyfile(source / FOODS, args.out / FOODS)
    save_head(head, tower, file_checksum(args.out / WEIGHTS), args.out / PHOTO_HEAD)
    print(f"Next: python export/to_onnx.py {args.out} --out {args.out}-bundle")


def _training_recipes(pairs: Sequence[Pair], files: Sequence[Path]) -> tuple[list[Pair], list[Recipe]]:
    """Those with photos, and those without. Of the latter, one with a held-out title may be a copy, and is dropped."""
    paired = [pair for pair in pairs if pair.split == "train" and pair.photos]
    if len(paired) < 2:
        raise RecipeError("training tells recipes apart, so it needs at least two training recipes with photos")
    held_out = {pair.recipe.title.lower() for pair in pairs if pair.split != "train"} - {""}
    unpaired = [pair.recipe for pair in pairs if pair.split == "train" and not pair.photos]
    unpaired += [recipe for file in files for recipe in read_recipes(file)]
    return paired, [recipe for recipe in unpaired if recipe.title.lower() not in held_out]


def choose_stand_ins(recipes: Sequence[Recipe], cached: Container[str], most: int, seed: int) -> list[int]:
    """The rows of recipes with different titles: at random, but first those that SigLIP has read already."""
    rows = [row for row, recipe in enumerate(recipes) if recipe.title]
    Random(seed).shuffle(rows)
    by_title = {title_key(recipes[row].title): row for row in rows}
    return sorted(by_title[key] for key in sorted(by_title, key=lambda key: key not in cached)[:most])


def _fit_frozen(
    args: argparse.Namespace,
    siglip: Siglip,
    photos: Examples,
    paired: list[Recipe],
    unpaired: list[Recipe],
    settings: HeadSettings,
) -> PhotoHead:
    everything, device = paired + unpaired, photos.rows.device
    chosen = choose_stand_ins(everything, siglip.title_cache.rows, args.stand_ins, settings.seed)
    needed = {old: new for new, old in enumerate(sorted({*range(len(paired)), *chosen}))}
    features = siglip.titles([everything[row].title for row in chosen])
    titles = Examples(features.to(device), photos.rows.new_tensor([needed[row] for row in chosen]))
    vectors = RecipeEmbedder(args.model).encode([everything[row] for row in needed], progress=True)
    print(f"{len(photos.rows):,} photos of {len(paired):,} recipes, and {len(chosen):,} stand-ins")
    return fit_head(torch.from_numpy(vectors).to(device), photos, titles, settings)


def evaluate(args: argparse.Namespace) -> None:
    """Rank held-out pairs both ways, beside SigLIP matching photos to titles, and with parts missing."""
    pairs = [p for p in read_pairs(args.pairs, args.photos) if p.split == args.split and p.photos and p.recipe.title]
    if len(pairs) < 2:
        raise RecipeError(f"fewer than two {args.split} recipes have a photo and a title")
    recipes, files = [pair.recipe for pair in pairs], [pair.photos[0] for pair in pairs]
    embedder, size = RecipeEmbedder(args.model, backbone=args.backbone), args.size or min(1000, len(pairs))
    siglip = Siglip(args.backbone, args.cache, torch_device(args.device))
    head = _head_of(args.model, siglip)
    features, titles = F.normalize(siglip.photos(files)), F.normalize(siglip.titles([r.title for r in recipes]))
    if args.cached:
        photos = F.normalize(head(features)).detach().numpy()
    else:
        photos = embedder.encode_image((file.read() for file in files), progress=True)
    whole = embedder.encode(recipes)
    sides: dict[str, tuple[np.ndarray, np.ndarray]] = {
        "photo to recipe": (photos, whole),
        "SigLIP, photo to title": (features.numpy(), titles.numpy()),
        "recipe to photo": (whole, photos),
        "SigLIP, title to photo": (titles.numpy(), features.numpy()),
    }
    ranks = {name: draw_ranks(queries, targets, size) for name, (queries, targets) in sides.items()}
    for name, parts in MISSING_PARTS.items():
        rows = [row for row, recipe in enumerate(recipes) if has_more_than(recipe, parts)]
        if len(rows) > 1:
            partial = embedder.encode(without([recipes[row] for row in rows], parts))
            label = f"photo to recipe, {name}" + (f" ({len(rows):,} pairs)" if len(rows) < size else "")
            ranks[label] = draw_ranks(photos[rows], partial, min(size, len(rows)))
    print(f"in draws of {size:,} from {len(pairs):,} {args.split} pairs\n")
    print(table({name: summarise(values) for name, values in ranks.items()}))
    if args.histogram:
        plot_ranks({name: ranks[name] for name in list(sides)[:2]}, args.histogram)


def _head_of(model: str | None, siglip: Siglip) -> PhotoHead:
    path = open_bundle(model).folder / PHOTO_HEAD
    if not path.exists():
        raise RecipeError(f"the bundle {path.parent} has no photo head")
    if (backbone := read_origin(path)[0].backbone).sha256 != siglip.backbone.sha256:
        raise RecipeError(f"--backbone: this head was trained on {backbone}")
    return load_head(path)
