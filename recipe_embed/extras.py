"""Optional dependencies, imported when they are first used."""

from importlib import import_module
from types import ModuleType

from recipe_embed.errors import RecipeError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise RecipeError(
            f"this needs the '{extra}' extra ({error}). In the recipe-embed folder, run: pip install \".[{extra}]\""
        ) from error
