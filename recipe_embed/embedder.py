"""RecipeEmbedder: the public face of a bundle."""

import os
from collections.abc import Iterable, Iterator, Sized
from functools import cached_property
from itertools import repeat
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recipe_embed.bundles import DEFAULT_BUNDLE, FOODS, opening_bundle
from recipe_embed.engine import Engine, Job
from recipe_embed.errors import RecipeError
from recipe_embed.features import Features, featurise
from recipe_embed.foods import FoodTable
from recipe_embed.output import Output, Precision
from recipe_embed.photo_engine import JOB_PHOTOS, PhotoEngine
from recipe_embed.photos import is_one_photo, iter_photos
from recipe_embed.recipe import is_one_recipe, iter_recipes
from recipe_embed.sessions import choose_device
from recipe_embed.short_texts import is_one_ingredient, iter_ingredients, iter_queries
from recipe_embed.streams import chunks, job_sizes, run_in_order, usable_cores

# A job holds this many items, or fewer if their text is long.
JOB_ITEMS = {"cpu": 160, "cuda": 1024}
_JOB_CHARACTERS = 2_000_000
_QUERY_THREADS = 2  # for a lone query, whose matrices are too small for more
_JOB_PIXELS = 50_000_000


class RecipeEmbedder:
    """Turns recipes, queries and photos into vectors of one space. Safe to share between threads, pickle and fork.

    model: a bundle folder or a Hugging Face Hub id; by default, the bundle that ships with the package.
    device: "cpu", "cuda", or "auto", which takes CUDA where it works.
    threads: how many cores a call may use; by default, all that the process's CPU limit allows.
    backbone: a folder with the image encoder's model.safetensors; by default, the first photo downloads it (813 MB).
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        threads: int | None = None,
        backbone: str | os.PathLike[str] | None = None,
    ) -> None:
        if threads is not None and (isinstance(threads, bool) or not isinstance(threads, Integral) or threads < 1):
            raise RecipeError(f"threads: expected a whole number of at least 1, got {threads!r}")
        with opening_bundle(model) as bundle:
            self.device: str = choose_device(device, bundle.folder / "query.fp16.onnx")
            self._bundle, self._engine = bundle, Engine(bundle, self.device)
        # An unpickled embedder finds the shipped bundle, the GPU and the cores of the machine that it lands on.
        self._arguments = (
            bundle.folder if model is not None and Path(model).expanduser().is_dir() else model,
            device,
            threads,
            backbone and Path(backbone).expanduser().absolute(),
        )
        self.model_id: str = bundle.model_id
        self.dim: int = bundle.dim
        self.threads: int = int(threads or usable_cores())

    def encode(
        self, recipes: Any, *, dim: int | None = None, precision: Precision = "float32", progress: bool = False
    ) -> NDArray[Any]:
        """One recipe (a dict or Recipe) to (dim,), or an iterable or data frame of them to (n, dim), in order.

        dim: keep only the first dimensions. precision: "float32" (unit length), "int8", or "binary" (packed bits).
        """
        output, is_one = self._output(dim, precision), is_one_recipe(recipes)
        if (is_one or _is_list_of_one(recipes)) and not progress:
            vectors = output(self._engine.plan_recipes(list(self._features(recipes)))())
            return vectors[0] if is_one else vectors
        return _collect(self._run(self._recipe_jobs(recipes), output, progress, recipes), output, is_one)

    def encode_batches(
        self, recipes: Any, *, dim: int | None = None, precision: Precision = "float32", progress: bool = False
    ) -> Iterator[NDArray[Any]]:
        """The rows of `encode` as a stream of arrays, in bounded memory."""
        return self._run(self._recipe_jobs(recipes), self._output(dim, precision), progress, recipes)

    def encode_query(
        self,
        queries: str | Iterable[str],
        *,
        dim: int | None = None,
        precision: Precision = "float32",
        progress: bool = False,
    ) -> NDArray[Any]:
        """Search text to (dim,), or an iterable of texts to (n, dim), in the recipes' space."""
        output, is_one = self._output(dim, precision), isinstance(queries, str)
        if (is_one or _is_list_of_one(queries)) and not progress:  # a stream's set-up would add a tenth to its time
            threads = min(self.threads, _QUERY_THREADS) if self.device == "cpu" else 1
            vectors = output(self._engine.plan_queries(list(iter_queries(queries)), threads)())
            return vectors[0] if is_one else vectors
        groups = chunks(iter_queries(queries), self._job_sizes(queries), _JOB_CHARACTERS, len)
        batches = self._run(map(self._engine.plan_queries, groups), output, progress, queries)
        return _collect(batches, output, is_one)

    def encode_image(
        self, images: Any, *, dim: int | None = None, precision: Precision = "float32", progress: bool = False
    ) -> NDArray[Any]:
        """A photo (a path, bytes, an open file or a PIL image) to (dim,), or an iterable of them to (n, dim)."""
        output, engine, is_one = self._output(dim, precision), self._photo_engine, is_one_photo(images)
        groups = chunks(
            iter_photos(images), repeat(JOB_PHOTOS[self.device]), _JOB_PIXELS, lambda photo: photo.held_pixels
        )
        jobs = (engine.plan(group, self.threads if is_one or _is_list_of_one(images) else 1) for group in groups)
        return _collect(self._run(jobs, output, progress, None if is_one else images), output, is_one)

    def encode_ingredient(self, ingredients: Any, *, progress: bool = False) -> NDArray[np.float32]:
        """One ingredient (a line, dict or Ingredient) or an iterable of them to unit vectors, whatever the amount.

        They are for comparing ingredients with each other, and are not in the recipes' space.
        """
        output = Output(self._bundle.dims["part_width"], "float32", 1.0)
        parsed = iter_ingredients(ingredients, self._foods)
        groups = chunks(
            parsed, repeat(8 * JOB_ITEMS[self.device]), _JOB_CHARACTERS, lambda ingredient: len(ingredient.name)
        )
        batches = self._run(map(self._engine.plan_ingredients, groups), output, progress, ingredients)
        return _collect(batches, output, is_one_ingredient(ingredients))

    def __repr__(self) -> str:
        return f"<RecipeEmbedder {self.model_id}, dim={self.dim}, on {self.device}>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self.model_id, *self._arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        model_id, model, device, threads, backbone = state
        RecipeEmbedder.__init__(self, model, device=device, threads=threads, backbone=backbone)
        if self.model_id != model_id:
            raise RecipeError(f"this embedder was pickled with the model {model_id}, but {self.model_id} is here")

    @cached_property
    def _foods(self) -> FoodTable | None:
        """The bundle's own food table, where it is not the one that recipes are read with anyway."""
        own = self._bundle.folder / FOODS
        is_default = self._bundle.folder == DEFAULT_BUNDLE.resolve()
        return None if is_default or own.read_bytes() == (DEFAULT_BUNDLE / FOODS).read_bytes() else FoodTable(own)

    @cached_property
    def _photo_engine(self) -> PhotoEngine:
        return PhotoEngine(self._bundle, self.device, backbone_folder=self._arguments[3])

    def _output(self, dim: int | None, precision: Precision) -> Output:
        return Output.checked(dim, precision, self.dim, self._bundle.output_range)

    def _features(self, recipes: Any) -> Iterator[Features]:
        valid = iter_recipes(recipes)
        if self._foods:
            valid = iter_recipes((recipe.to_dict() for recipe in valid), self._foods)
        return map(featurise, valid)

    def _recipe_jobs(self, recipes: Any) -> Iterator[Job]:
        groups = chunks(self._features(recipes), self._job_sizes(recipes), _JOB_CHARACTERS, _characters)
        return map(self._engine.plan_recipes, groups)

    def _job_sizes(self, source: Any) -> Iterator[int]:
        return job_sizes(JOB_ITEMS[self.device], self.threads, _count(source))

    def _run(self, jobs: Iterator[Job], output: Output, progress: bool, source: Any) -> Iterator[NDArray[Any]]:
        batches = map(output, run_in_order(jobs, self.threads))
        return _with_progress(batches, source) if progress else batches


def _characters(recipe: Features) -> int:
    return len(recipe.title) + len(recipe.steps) + sum(map(len, recipe.names)) + 40 * len(recipe.names)


def _is_list_of_one(source: Any) -> bool:
    return isinstance(source, list) and len(source) == 1


def _count(source: Any) -> int | None:
    return len(source) if isinstance(source, Sized) and not isinstance(source, str | bytes | dict) else None


def _with_progress(batches: Iterator[NDArray[Any]], source: Any) -> Iterator[NDArray[Any]]:
    from tqdm.auto import tqdm

    with tqdm(total=_count(source), unit=" vectors") as bar:
        for batch in batches:
            bar.update(len(batch))
            yield batch


def _collect(batches: Iterator[NDArray[Any]], output: Output, is_one: bool) -> NDArray[Any]:
    arrays = list(batches) or [output.nothing()]
    return arrays[0][0] if is_one else np.concatenate(arrays)
