"""Train a model on recipe files. Run the same command again to resume it."""

import argparse
from pathlib import Path
from typing import Any

import torch

from recipe_embed import RecipeError
from recipe_embed.bundles import DEFAULT_BUNDLE, DIMENSIONS
from training.checkpoint import Checkpoint
from training.commands import add_training_options, read_examples, torch_device
from training.config import load_config
from training.corpus import split
from training.trainer import train


def register(commands: Any) -> None:
    parser = commands.add_parser("fit", help=__doc__, description=__doc__)
    add_training_options(parser)
    parser.add_argument("-o", "--out", type=Path, required=True, help="the folder for this run")
    parser.add_argument(
        "--from", dest="start", help="fine-tune a checkpoint or bundle folder, or 'shipped', not the config's BERT"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    config, device = load_config(args.config, args.set, fine_tuning=bool(args.start)), torch_device(args.device)
    folder = DEFAULT_BUNDLE if args.start == "shipped" else args.start and Path(args.start)
    if folder and not (folder / DIMENSIONS).is_file():
        raise RecipeError(f"--from: {folder} is not a checkpoint: it has no {DIMENSIONS}")
    if not (folder or config.pretrained):
        raise RecipeError(f"the configuration {args.config} names no pretrained BERT, so it needs --from")
    examples = read_examples(args.files, args.skip_bad)
    torch.manual_seed(config.training.seed)
    if folder:
        checkpoint = Checkpoint.load(folder)
    else:
        from training.pretrained import from_pretrained  # transformers takes seconds to import

        checkpoint = from_pretrained(config, split(examples)[0])
    args.out.mkdir(parents=True, exist_ok=True)
    train(checkpoint, examples, config.training, args.out / "state.pt", device)
    checkpoint.save(args.out / "unrounded", rounded=False)
    checkpoint.save(args.out / "checkpoint", rounded=True)
    print(f"Next: python export/to_onnx.py {args.out / 'checkpoint'} --out {args.out / 'bundle'}")
