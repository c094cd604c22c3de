"""Recipes and their photos: any recipe file with a `photo` field, or Recipe1M's layout."""

import json
import reprlib
import tarfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from recipe_embed.errors import RecipeError
from recipe_embed.readers.containers import path_records
from recipe_embed.recipe import Recipe, as_recipe

_SPLITS = {"": "train", "train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_RECIPE1M_RECIPES, _RECIPE1M_PHOTOS = "layer1.json", "layer2.json"


class PhotoFile(NamedTuple):
    """A whole file, or a stretch of a tar."""

    name: str
    path: Path
    offset: int = 0
    size: int = -1

    def read(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                return file.read(self.size)
        except OSError as error:
            raise RecipeError(f"{self.path}: cannot be read ({error.strerror})") from None


class Pair(NamedTuple):
    recipe: Recipe
    photos: tuple[PhotoFile, ...]  # there may be none
    split: str  # train, val or test


def read_pairs(path: Path, photo_folder: Path | None = None) -> list[Pair]:
    """Photos are looked for in `photo_folder`, by default the folder of `path`, and in the tar files there."""
    album = _Album(photo_folder or (path if path.is_dir() else path.parent))
    pairs = list(_recipe1m(path, album) if (path / _RECIPE1M_PHOTOS).is_file() else _listed(path, album))
    if not any(pair.photos for pair in pairs):
        raise RecipeError(f"{path}: no recipe has a 'photo' field, and it is no folder with {_RECIPE1M_PHOTOS}")
    return pairs


class _Album:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, name: Any, place: str) -> PhotoFile:
        if not isinstance(name, str):
            raise RecipeError(f"{place}: photo: expected a file's name or a list of them, got {reprlib.repr(name)}")
        name = name.strip().replace("\\", "/")
        if (self.folder / name).is_file():
            return PhotoFile(name, self.folder / name)
        if name not in self._archived:
            raise RecipeError(f"{place}: photo {name!r} is not in {self.folder}, or in a .tar file there")
        return self._archived[name]

    @cached_property
    def _archived(self) -> dict[str, PhotoFile]:
        found = {}
        for path in sorted(self.folder.glob("*.tar")):
            try:
                with tarfile.open(path, "r:") as tar:
                    for member in filter(tarfile.TarInfo.isfile, tar):
                        name = member.name.removeprefix("./")
                        found[name] = PhotoFile(name, path, member.offset_data, member.size)
            except (OSError, tarfile.TarError) as error:
                raise RecipeError(f"{path}: cannot be read as an uncompressed tar file ({error})") from None
        return found


def _listed(path: Path, album: _Album) -> Iterator[Pair]:
    for place, recipe, fields in _records(path):
        names = fields.get("photo") or fields.get("photos") or []
        photos = tuple(album.find(name, place) for name in (names if isinstance(names, list) else [names]))
        yield Pair(recipe, photos, _split(fields, place))


def _recipe1m(folder: Path, album: _Album) -> Iterator[Pair]:
    """The photo 3e233001e2.jpg of a training recipe is train/3/e/2/3/3e233001e2.jpg."""
    try:
        entries = json.loads((folder / _RECIPE1M_PHOTOS).read_bytes())
        names = {entry["id"]: [image["id"] for image in entry["images"]] for entry in entries}
    except (ValueError, KeyError, TypeError) as error:
        raise RecipeError(f"{folder / _RECIPE1M_PHOTOS}: expected a list of ids and their images ({error!r})") from None
    for place, recipe, fields in _records(folder / _RECIPE1M_RECIPES):
        split = _split(fields, place)
        paths = ["/".join([split, *name[:4], name]) for name in names.get(recipe.id, ())]
        yield Pair(recipe, tuple(album.find(name, place) for name in paths), split)


def _records(path: Path) -> Iterator[tuple[str, Recipe, Mapping[str, Any]]]:
    for place, record in path_records(path):
        if isinstance(record, RecipeError):
            raise record
        recipe = as_recipe(record, place)
        fields = record.items() if isinstance(record, Mapping) else ()
        yield place, recipe, {str(key).strip().lower(): value for key, value in fields}


def _split(fields: Mapping[str, Any], place: str) -> str:
    given = str(fields.get("split") or fields.get("partition") or "")
    if (split := _SPLITS.get(given.strip().lower())) is None:
        raise RecipeError(f"{place}: split: expected train, val or test, got {reprlib.repr(given)}")
    return split
