"""Write a file so that readers see the old one or the whole new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from recipe_embed.errors import RecipeError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a seekable binary file that replaces `path` if the block succeeds, and vanishes if it fails."""
    target = Path(os.path.realpath(path))  # write through a symbolic link, not over it
    if target.exists() and not target.is_file():
        raise RecipeError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise RecipeError(f"cannot write {path}: {error.strerror}") from error
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
