"""The one error type that the SDK raises for bad input."""


class RecipeError(ValueError):
    """A recipe, file, photo, bundle or option that cannot be used. The message says which, and why."""
