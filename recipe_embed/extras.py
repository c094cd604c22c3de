"""Optional dependencies, imported when they are first used."""

from importlib import import_module
from types import ModuleType

from recipe_embed.errors import RecipeError


class MissingExtra(RecipeError):
    """A fault of the installation and not of the input, so readers never skip it as a bad record."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"this needs the '{extra}' extra ({error}). In the recipe-embed folder, run: pip install \".[{extra}]\""
        ) from error
