"""Cooklang: one recipe in each file, with its ingredients marked up inside the steps."""

import re
from pathlib import PurePath
from typing import Any, TextIO

from recipe_embed.cleaning import one_line
from recipe_embed.errors import RecipeError
from recipe_embed.extras import require
from recipe_embed.keys import layout_of
from recipe_embed.parts import MAX_TEXT
from recipe_embed.readers.records import Records, encoding_error

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.S)
_LONGEST_FRONT_MATTER = 20_000
_MOST_BRACKETS = 200  # PyYAML slows with the square of their depth
_OLD_METADATA = re.compile(r"^>>([^:\n]*):(.*)$", re.M)


def cook_records(text: TextIO, name: str) -> Records:
    """The file's one recipe, titled by its metadata or else by its file name."""
    cooklang = require("cooklang", "cooklang")
    source = text.read(MAX_TEXT + 1).replace("\r\n", "\n").replace("\r", "\n")
    if len(source) > MAX_TEXT:
        raise RecipeError(f"{name}: longer than the limit for a recipe, 1 MB")
    if error := encoding_error(source, name):
        raise error
    try:
        metadata, body = _split_metadata(source, name)
    except require("yaml", "cooklang").YAMLError as error:
        raise RecipeError(f"{name}: the front matter is not valid YAML ({one_line(str(error))})") from None
    recipe = cooklang.parse(body)
    steps = [one_line(str(step)) for step in recipe.steps]
    if not steps:
        raise RecipeError(f"{name}: empty: the file has no steps")
    if "title" not in layout_of(tuple(metadata)).fields:
        metadata["title"] = re.sub(r"(?i)\.cook(\.\w+)?$", "", PurePath(name).name)
    yield (
        name,
        metadata | {"recipeIngredient": [_line(item) for item in recipe.ingredients], "instructions_list": steps},
    )


def _split_metadata(source: str, name: str) -> tuple[dict[str, Any], str]:
    """Read the metadata here, since the Cooklang library drops nested values such as nutrition facts."""
    yaml = require("yaml", "cooklang")
    front = _FRONT_MATTER.match(source)
    body = source[front.end() :] if front else source
    header = (front and front[1]) or ""
    if len(header) > _LONGEST_FRONT_MATTER or header.count("[") + header.count("{") > _MOST_BRACKETS:
        limits = f"{_LONGEST_FRONT_MATTER:,} characters or {_MOST_BRACKETS} brackets"
        raise RecipeError(f"{name}: the front matter is past the limit of {limits}")
    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(header, yaml.BaseLoader)):
        raise RecipeError(f"{name}: YAML aliases are not read; write the values out")  # they can expand without limit
    metadata = yaml.load(header, yaml.BaseLoader) or {}  # all values stay text: "title: 1905" is no number
    if not isinstance(metadata, dict):
        raise RecipeError(f"{name}: the front matter must be 'key: value' lines")
    old_style = {key.strip(): value.strip() for key, value in _OLD_METADATA.findall(body)}
    return old_style | metadata, _OLD_METADATA.sub("", body)


def _line(ingredient: Any) -> str:
    amount = ingredient.quantity.text if ingredient.quantity else ""
    notes = [ingredient.note]
    if not amount[:1].isnumeric():  # {a pinch}, {to taste}
        amount, notes = "", [amount, *notes]
    return ", ".join(filter(None, [f"{amount} {ingredient.name}", *notes]))
