"""`recipe-embed encode FILE -o OUT`."""

import argparse
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from recipe_embed.cli import options
from recipe_embed.cli.terminal import report
from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError
from recipe_embed.readers import read_numbered
from recipe_embed.recipe import Recipe
from recipe_embed.vector_files import Batch, Label, check_format, ids_path, write_vectors


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the command."""
    summary = "write a vector for each recipe in a file"
    parser = subparsers.add_parser("encode", help=summary, description=f"{summary.capitalize()}.")
    options.add_input_options(parser)
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="OUT", help="a .npy, .jsonl or .parquet file"
    )
    parser.add_argument("--dim", type=options.positive_integer, help="shorten the vectors to this many dimensions")
    parser.add_argument(
        "--precision", choices=("float32", "int8", "binary"), default="float32", help="(default: float32)"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress bar and no summary")
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Stream recipes from the input, through the model, to the output."""
    output: Path = arguments.output
    check_format(output)
    written = [output, ids_path(output)] if output.suffix.lower() == ".npy" else [output]
    _refuse_overwriting_input(arguments.file, written)
    embedder = options.load_embedder(arguments)
    skipped = options.bad_record_handler(arguments)
    recipes = read_numbered(arguments.file, on_bad=skipped)
    count = 0

    def counted(batches: Iterable[Batch]) -> Iterator[Batch]:
        nonlocal count
        for batch in batches:
            count += len(batch[0])
            bar.update(len(batch[0]))
            yield batch

    with tqdm(unit=" recipes", leave=False, disable=True if arguments.quiet else None) as bar:
        batches = _labelled_batches(embedder, recipes, arguments)
        write_vectors(output, counted(batches), embedder.model_id, arguments.precision)
    if not arguments.quiet:
        skips = f"; skipped {skipped.count:,}" if skipped and skipped.count else ""
        report(f"wrote {count:,} vector{'s' * (count != 1)} to {' and '.join(map(str, written))}{skips}")


def _refuse_overwriting_input(source: str, written: list[Path]) -> None:
    for path in written:
        if _is_same_file(source, path):
            raise RecipeError(f"cannot write {path}: it is the input")
    # Folders are read whole, apart from .npy files and their ids.
    if source != "-" and len(written) == 1 and Path(source).resolve() in written[0].resolve().parents:
        raise RecipeError(f"cannot write {written[0]}: it is inside the input folder, where it would count as input")


def _is_same_file(source: str, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat(), path.stat())
    except OSError:  # one of them does not exist
        return False


def _labelled_batches(
    embedder: RecipeEmbedder, numbered: Iterable[tuple[int, Recipe]], arguments: argparse.Namespace
) -> Iterator[Batch]:
    """The embedder reads ahead, so labels wait in a queue until their vectors come."""
    waiting: deque[Label] = deque()

    def recipes() -> Iterator[Recipe]:
        for number, recipe in numbered:
            waiting.append(Label(recipe.id, number, recipe.title))
            yield recipe

    for vectors in embedder.encode_batches(recipes(), dim=arguments.dim, precision=arguments.precision):
        if len(vectors):
            yield [waiting.popleft() for _ in range(len(vectors))], vectors
