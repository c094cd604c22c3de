"""Train and evaluate recipe models."""

import argparse
import sys
from collections.abc import Sequence

from recipe_embed import RecipeError
from training.commands import ablate, evaluate, fit, photos


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for command in (fit, evaluate, ablate, photos):
        command.register(commands)
    args = parser.parse_args(arguments)
    try:
        args.run(args)
    except RecipeError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
