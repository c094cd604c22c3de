"""The subcommands of `python -m training`, and the options that they share."""

import argparse
import gc
from collections.abc import Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from recipe_embed import RecipeError, read_recipes
from training.corpus import Example, example


def add_training_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, help="recipe files or folders, in any shape that the SDK reads")
    parser.add_argument("--config", default="default", help="default, spec, or a TOML file")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="change settings, such as steps=200")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--skip-bad", action="store_true", help="list bad records and go on without them")


def torch_device(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise RecipeError("--device cuda: PyTorch finds no GPU. It needs an NVIDIA driver and a CUDA build of torch")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def read_examples(files: Sequence[Path], skip_bad: bool) -> list[Example]:
    on_bad = (lambda error: tqdm.write(f"skipped {error}")) if skip_bad else None
    recipes = ((recipe, source) for source, file in enumerate(files) for recipe in read_recipes(file, on_bad=on_bad))
    examples = [example(recipe, source) for recipe, source in tqdm(recipes, "reading", unit=" recipes")]
    if len(examples) < 2:
        raise RecipeError("training tells recipes apart, so it needs at least two")
    gc.freeze()  # or the collector would walk millions of objects, again and again
    return examples
