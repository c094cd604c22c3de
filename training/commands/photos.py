"""Train and evaluate the head that puts photos in a model's space."""

import argparse
import gc
import shutil
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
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
from training.corpus import Example, example
from training.photos.fitting import Examples, HeadSettings, centred
from training.photos.head import PhotoHead, load_head, read_origin, save_head
from training.photos.joint import train_jointly
from training.photos.pairs import Pair, read_pairs
from training.photos.siglip import Siglip
from training.photos.stages import fit_head_alone, fit_look
from training.photos.stand_ins import choose_captions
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
    fitting.add_argument("--stand-ins", type=int, default=15_000, help="the most captions that stand in for photos")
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
    """Write a checkpoint: a bundle's text model, a look if it has none, and a photo head."""
    settings = HeadSettings(**{field.name: getattr(args, field.name) for field in fields(HeadSettings)})
    if args.stand_ins < 0:
        raise RecipeError("--stand-ins needs at least 0")
    if args.out.exists():
        raise RecipeError(f"{args.out} exists: remove it or choose another --out")
    source, device = open_bundle(args.model).folder, torch_device(args.device)
    paired, unpaired = _training_recipes(read_pairs(args.pairs, args.photos), args.recipes)
    siglip, checkpoint = Siglip(args.backbone, args.cache, device), Checkpoint.load(source)
    files = [photo for pair in paired for photo in pair.photos]
    tower, features, grids = siglip.tower, siglip.photos(files), siglip.grids(files)
    rows = [row for row, pair in enumerate(paired) for _ in pair.photos]
    recipes = [pair.recipe for pair in paired] + unpaired
    examples = list(map(example, recipes))
    gc.freeze()  # or the collector would walk millions of objects, again and again
    torch.manual_seed(settings.seed)
    adds_look = bool(settings.look_dim and checkpoint.lexicon and not (checkpoint.model.look or args.joint))
    if args.joint:
        shown, others = [examples[row] for row in rows], examples[len(paired) :]
        head = train_jointly(checkpoint, features, shown, others, settings, device)
    else:
        photos = Examples(features.to(device), torch.tensor(rows, device=device))
        stand_ins = _stand_ins(siglip, examples, args.stand_ins, settings.seed, device)
        print(f"{len(rows):,} photos of {len(paired):,} recipes, and {len(stand_ins.rows):,} stand-ins")
        vectors = torch.from_numpy(RecipeEmbedder(args.model).encode(recipes, progress=True)).to(device)
        if adds_look:
            checkpoint.add_look(settings.look_dim, settings.look_width, settings.look_hidden)
            head = fit_look(checkpoint, examples, vectors, photos, stand_ins, settings)
        else:
            head = fit_head_alone(checkpoint.model.to(device).look, vectors, photos, stand_ins, settings)
    if args.joint or adds_look:
        checkpoint.save(args.out, rounded=True)
    else:
        args.out.parent.mkdir(parents=True, exist_ok=True)
        copy_rounded(source, args.out)
    shutil.copyfile(source / FOODS, args.out / FOODS)
    save_head(head, tower, grids, file_checksum(args.out / WEIGHTS), args.out / PHOTO_HEAD)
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


def _stand_ins(siglip: Siglip, examples: Sequence[Example], most: int, seed: int, device: str) -> Examples:
    chosen = choose_captions([item.features for item in examples], siglip.caption_cache.rows, most, seed)
    features = siglip.captions([caption.text for caption in chosen])
    rows, kinds = torch.tensor([caption[:2] for caption in chosen], dtype=torch.long).view(-1, 2).T
    return Examples((centred(features, kinds) if chosen else features).to(device), rows.to(device))


def evaluate(args: argparse.Namespace) -> None:
    """Rank held-out pairs both ways, beside SigLIP matching photos to titles, and with parts missing."""
    pairs = [p for p in read_pairs(args.pairs, args.photos) if p.split == args.split and p.photos and p.recipe.title]
    if len(pairs) < 2:
        raise RecipeError(f"fewer than two {args.split} recipes have a photo and a title")
    recipes, files = [pair.recipe for pair in pairs], [pair.photos[0] for pair in pairs]
    embedder, size = RecipeEmbedder(args.model, backbone=args.backbone), args.size or min(1000, len(pairs))
    siglip = Siglip(args.backbone, args.cache, torch_device(args.device))
    head = _head_of(args.model, siglip)
    features, titles = F.normalize(siglip.photos(files)), F.normalize(siglip.captions([r.title for r in recipes]))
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
