"""The `recipe-embed` command. Each subcommand is a module whose `register(subparsers)` sets a `run(arguments)`."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Sequence

from recipe_embed.cli import duplicates, encode, index, search, serve, similar
from recipe_embed.cli.terminal import report
from recipe_embed.errors import RecipeError

_COMMANDS = (encode, index, search, similar, duplicates, serve)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0, or 1 for input that cannot be used, or 2 for a wrong command line."""
    arguments = _parser().parse_args(argv)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # pyarrow's own allocator holds on to 45 MB more
    if threading.current_thread() is threading.main_thread():
        # Unwind on `kill` as on Ctrl-C, so that no half-written file is left behind.
        signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (RecipeError, OSError) as error:
        report(f"recipe-embed: {error}")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="recipe-embed", description="Embeddings for recipes.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for command in _COMMANDS:
        command.register(subparsers)
    return parser


class _Version(argparse.Action):
    """Looks the version up only when asked: importlib.metadata is slow to import."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"recipe-embed {version('recipe-embed')}")
        parser.exit()
