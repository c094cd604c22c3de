"""Embed a Parquet data set with Ray Data, one embedder for each actor.

    pip install "ray[data]"
    python examples/ray_job.py recipes.parquet vectors/ --actors 2

Runs on the cluster that RAY_ADDRESS names, or else starts one on this machine. Every row comes out with its own
columns, plus `model_id` and either `vector` or, if it is no valid recipe, `error`.
"""

import argparse
import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from recipe_embed import Recipe, RecipeEmbedder, RecipeError


class Embed:
    def __init__(self, model: str | None) -> None:
        self.embedder = RecipeEmbedder(model, device="cpu", threads=1)  # Ray gives each actor one core

    def __call__(self, batch: pa.Table) -> pa.Table:
        recipes, errors = [], []
        for row in batch.to_pylist(maps_as_pydicts="strict"):
            try:
                recipes.append(Recipe.from_dict(row))
                errors.append(None)
            except RecipeError as error:
                errors.append(str(error))
                print(f"no vector for {error}")
        vectors = iter(self.embedder.encode(recipes))
        column = pa.array([None if error else next(vectors) for error in errors], pa.list_(pa.float32()))
        batch = batch.append_column("vector", column).append_column("error", pa.array(errors, pa.string()))
        return batch.append_column("model_id", pa.repeat(self.embedder.model_id, len(batch)))


@contextmanager
def cluster(actors: int) -> Iterator[None]:
    """The one at RAY_ADDRESS, or a local one that stays on loopback."""
    with tempfile.TemporaryDirectory() as home:
        settings = {}
        if "RAY_ADDRESS" not in os.environ:
            # Even with usage statistics off, Ray asks cloud metadata addresses where it runs, unless it finds
            # ~/ray_bootstrap_config.yaml. So it gets a home that has one.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            os.environ.update(HOME=home, PYTHONUSERBASE=site.getuserbase(), RAY_USAGE_STATS_ENABLED="0")
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # means "loopback only", on Linux too
            # The spare CPU reads and writes, which would otherwise wait for the actors for ever.
            settings = {"address": "local", "num_cpus": actors + 1, "include_dashboard": False}
        import ray  # only now, since it reads the variables above

        with ray.init(**settings):
            yield


def embed(source: str, destination: str, actors: int, block_rows: int, model: str | None) -> None:
    import ray.data

    # Ray would read a small data set as one block, which only one actor can work on.
    rows = ray.data.read_parquet(source).repartition(target_num_rows_per_block=block_rows)
    embedded = rows.map_batches(
        Embed,
        fn_constructor_args=[model],
        batch_format="pyarrow",
        batch_size=block_rows,
        num_cpus=1,
        compute=ray.data.ActorPoolStrategy(size=actors),
    )
    embedded.write_parquet(destination, mode=ray.data.SaveMode.ERROR)  # by default, a second run would add every row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a Parquet file or folder, one recipe a row")
    parser.add_argument("destination", help="a folder that does not exist yet")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--block-rows", type=int, default=1024, help="the unit of work, and of each output file")
    parser.add_argument("--model", help="a bundle folder that every node can read, or a hub id")
    arguments = parser.parse_args()
    with cluster(arguments.actors):
        embed(arguments.source, arguments.destination, arguments.actors, arguments.block_rows, arguments.model)
