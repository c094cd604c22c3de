"""Messages for the terminal."""

import sys

from tqdm import tqdm


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a title or a file name cannot steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def report(message: str) -> None:
    """Print one line on standard error, above any progress bar."""
    tqdm.write(printable(message), file=sys.stderr)
