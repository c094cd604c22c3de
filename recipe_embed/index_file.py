"""The file that an index is saved in: an uncompressed zip, whose checksums show any damage.

Format 1 is a JSON header, the recipes in the plain shape, and their vectors as little-endian float32. Members under
cache/ only save time, and a release or a model that did not write them works them out again.
"""

import io
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import orjson
from numpy.typing import NDArray

from recipe_embed.atomic import atomic_write
from recipe_embed.errors import RecipeError
from recipe_embed.features import FEATURISER_VERSION
from recipe_embed.ingredient import FrozenNutriments, Ingredient
from recipe_embed.keywords import Keywords
from recipe_embed.recipe import Recipe, as_recipe

FORMAT_VERSION = 1
# Raise the first number with any change to the fields of Recipe or Ingredient, or to the words or weights of Keywords.
_CACHE_VERSION = f"1.{FEATURISER_VERSION}"

_HEADER, _RECIPES, _VECTORS = "recipe-embed-index", "recipes.jsonl", "vectors.f32"
_FIRST_NAME_AT = 30  # bytes into a zip
_ARRAYS = {"starts": "<i8", "rows": "<i4", "weights": "<f4"}


class Contents(NamedTuple):
    recipes: list[Recipe]
    vectors: NDArray[np.float32] | None  # None where they are another model's
    keywords: Keywords | None


def write(path: str | os.PathLike[str], contents: Contents, model_id: str) -> None:
    recipes, vectors, words = contents
    assert vectors is not None and words is not None
    header = {"format": FORMAT_VERSION, "model_id": model_id, "dim": vectors.shape[1], "cache": _CACHE_VERSION}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:

        def put(name: str, pieces: Iterable[Any]) -> None:
            with archive.open(name, "w", force_zip64=True) as member:
                member.writelines(pieces)

        put(_HEADER, [orjson.dumps(header)])
        put(_RECIPES, (orjson.dumps(recipe.to_dict(), option=orjson.OPT_APPEND_NEWLINE) for recipe in recipes))
        put(_VECTORS, [_raw(vectors, "<f4")])
        put("cache/ingredients", [orjson.dumps(_ingredient_table(recipes))])
        put("cache/words", [orjson.dumps([words.changes, words.mean_length, list(words.numbers)])])
        for name, dtype in _ARRAYS.items():
            put(f"cache/{name}", [_raw(getattr(words, name), dtype)])


def is_index(path: str | os.PathLike[str]) -> bool:
    """Whether the file starts as an index does, be it whole or not."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on some names); reading a pipe would use it up
        return False
    with Path(path).open("rb") as file:
        return file.read(_FIRST_NAME_AT + len(_HEADER))[_FIRST_NAME_AT:] == _HEADER.encode()


def saved_model(path: str | os.PathLike[str]) -> str:
    with _opened(path) as (_, header):
        return header["model_id"]


def read_saved_recipes(path: str | os.PathLike[str]) -> list[Recipe]:
    """The recipes alone, as they were saved."""
    with _opened(path) as (archive, header):
        return _recipes(archive, header["cache"] == _CACHE_VERSION)


def read(path: str | os.PathLike[str], model_id: str) -> Contents:
    """What of the file the model `model_id` can use."""
    with _opened(path) as (archive, header):
        is_same_model, is_cached = header["model_id"] == model_id, header["cache"] == _CACHE_VERSION
        recipes = _recipes(archive, is_cached and is_same_model)  # another model may have another food table
        vectors = None
        if is_same_model:
            vectors = np.frombuffer(archive.read(_VECTORS), "<f4").reshape(len(recipes), header["dim"])
        return Contents(recipes, vectors, _keywords(archive, len(recipes)) if is_cached else None)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    if not isinstance(path, str | os.PathLike):
        raise RecipeError(f"expected the path of an index, got {type(path).__name__}")
    try:
        Path(path).stat()
        if not is_index(path):
            raise RecipeError(f"{path} is not a saved index. For a file of recipes: RecipeIndex(read_recipes(path))")
        with zipfile.ZipFile(path) as archive:
            header = orjson.loads(archive.read(_HEADER))
            if header["format"] > FORMAT_VERSION:
                raise RecipeError(f"{path} has format {header['format']}, newer than this release reads. Upgrade it")
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it has compressed members")  # which could unpack to any size
            yield archive, header
    except (RecipeError, MemoryError):
        raise
    except OSError as error:
        raise RecipeError(f"cannot read the index {path}: {error.strerror}") from error
    except Exception as error:  # zipfile, orjson and numpy each have their own
        raise RecipeError(f"the index {path} is damaged or cut short: {error}") from error


def _raw(array: NDArray[Any], dtype: str) -> memoryview:
    return np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8).data


def _keywords(archive: zipfile.ZipFile, size: int) -> Keywords:
    changes, mean_length, words = orjson.loads(archive.read("cache/words"))
    starts, rows, weights = (np.frombuffer(archive.read(f"cache/{name}"), dtype) for name, dtype in _ARRAYS.items())
    numbers = {word: number for number, word in enumerate(words)}
    return Keywords(size, changes, mean_length, numbers, starts, rows, weights)


def _ingredient_table(recipes: list[Recipe]) -> list[Any]:
    """The distinct nutriments, the distinct parsed ingredients, and each recipe's ingredients as numbers."""
    numbers: dict[Ingredient, int] = {}
    lists = [[numbers.setdefault(line, len(numbers)) for line in recipe.ingredients] for recipe in recipes]
    foods: dict[Any, int] = {}
    lines = [(*line[:4], foods.setdefault(line.nutriments, len(foods)), *line[5:]) for line in numbers]
    return [list(foods), lines, lists]


def _recipes(archive: zipfile.ZipFile, is_cached: bool) -> list[Recipe]:
    with archive.open(_RECIPES) as member:
        records = map(orjson.loads, io.BufferedReader(cast(io.RawIOBase, member), 1 << 20))
        if not is_cached:
            return [as_recipe(r, f"{archive.filename}, recipe {number}") for number, r in enumerate(records, 1)]
        foods, lines, lists = orjson.loads(archive.read("cache/ingredients"))
        foods = list(map(FrozenNutriments, foods))
        for line in lines:
            line[4] = foods[line[4]]
        lines = list(map(Ingredient._make, lines))
        pairs = zip(records, lists, strict=True)
        return [_restored(record, tuple(map(lines.__getitem__, numbers))) for record, numbers in pairs]


def _restored(record: dict[str, Any], ingredients: tuple[Ingredient, ...]) -> Recipe:
    """The Recipe whose `to_dict` this is, without the checks and the parsing that it has been through already."""
    recipe = object.__new__(Recipe)
    vars(recipe).update(
        {key: record.get(key, "") for key in ("title", "description", "cuisine")},
        id=record.get("id"),
        ingredients=ingredients,
        steps=tuple(record.get("steps", ())),
        servings=record.get("servings"),
        nutriments=FrozenNutriments(record.get("nutriments", ())),
        tags=tuple(record.get("tags", ())),
        _entries=tuple(record.get("ingredients", ())),
    )
    return recipe
