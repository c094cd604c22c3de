"""Options that several commands share, and what they turn into."""

import argparse

from recipe_embed.cli.terminal import report
from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError


def positive_integer(text: str) -> int:
    """An argparse type."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(text)


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """FILE and --skip-bad. Pass `bad_record_handler(arguments)` to the reader as `on_bad`."""
    parser.add_argument("file", metavar="FILE", help="a recipe file, folder or archive; - for standard input")
    parser.add_argument("--skip-bad", action="store_true", help="list each bad record and go on, instead of stopping")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """--model, --device and --threads, which `load_embedder` reads."""
    parser.add_argument("--model", help="a bundle folder or hub id (default: the shipped model)")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda (default: auto)")
    parser.add_argument("--threads", type=positive_integer, help="CPU threads (default: all that the process may use)")


def load_embedder(arguments: argparse.Namespace) -> RecipeEmbedder:
    """The embedder that the model options ask for."""
    return RecipeEmbedder(arguments.model, device=arguments.device, threads=arguments.threads)


class SkippedRecords:
    """Lists each bad record on standard error, and counts them."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, error: RecipeError) -> None:
        self.count += 1
        report(f"skipped {error}")


def bad_record_handler(arguments: argparse.Namespace) -> SkippedRecords | None:
    """The readers' `on_bad`: None without --skip-bad, so that the first bad record stops the command."""
    return SkippedRecords() if arguments.skip_bad else None
