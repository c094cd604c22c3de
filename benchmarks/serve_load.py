"""`recipe-embed serve` under 32 concurrent clients, against the API's bulk rate in the same run.

    python benchmarks/serve_load.py RECIPES [--count 10000] [--batch 64] [--model BUNDLE]

Both sides embed the same recipes once, from dicts, in a process that has not seen them. The clients run on the same
machine; their bodies are made before the clock starts, and the answers are read after it stops. Every vector is checked
against the API's, and a lost request or a wrong vector fails the run. Takes under 40 seconds: on a slow machine, the
API's pass is cut short and the server gets as many recipes.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import islice, takewhile
from typing import Any

import numpy as np
import orjson

from recipe_embed import RecipeEmbedder, read_recipes

CLIENTS = 32
API_SECONDS = 8
KEY = "benchmark"


def api_pass(path: str, count: int, model: str | None) -> tuple[list[dict[str, Any]], np.ndarray, float]:
    # Another process reads the file, since reading here would fill the ingredient parser's cache.
    lines = subprocess.check_output([sys.executable, __file__, path, f"--count={count}", "--dump"])
    recipes = [orjson.loads(line) for line in lines.splitlines()]
    embedder = RecipeEmbedder(model)
    embedder.encode({"title": "Toast", "ingredients": ["1 slice bread"], "steps": ["Toast it."]})  # as the server does
    start = time.perf_counter()
    vectors = embedder.encode(takewhile(lambda _: time.perf_counter() - start < API_SECONDS, recipes))
    print(f"{embedder.model_id} on {embedder.device}, {embedder.threads} threads, {len(vectors):,} recipes")
    return recipes[: len(vectors)], vectors, time.perf_counter() - start


@contextmanager
def server(model: str | None) -> Iterator[int]:
    command = [sys.executable, "-m", "recipe_embed", "serve", "--port=0", f"--api-key={KEY}"]
    with subprocess.Popen(command + [f"--model={model}"] * bool(model), stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline() if process.stderr else ""
            yield int((re.search(r"127\.0\.0\.1:(\d+)", line) or sys.exit(line))[1])
        finally:
            process.terminate()


def post_all(port: int, path: str, bodies: list[bytes]) -> list[tuple[bytes, float]]:
    """Each answer and its seconds, over one connection and with no retries."""
    answers = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        for body in bodies:
            start = time.perf_counter()
            connection.request("POST", path, body, {"Authorization": f"Bearer {KEY}"})
            response = connection.getresponse()
            answers.append((response.read(), time.perf_counter() - start))
            if response.status != 200:
                raise RuntimeError(f"status {response.status}: {answers[-1][0][:200]!r}")
    return answers


def load(port: int, path: str, bodies: list[bytes]) -> tuple[np.ndarray, float]:
    """The vectors of all requests in order, and the seconds that they took together."""
    with ThreadPoolExecutor(CLIENTS) as pool:
        start = time.perf_counter()
        shares = list(pool.map(lambda client: post_all(port, path, bodies[client::CLIENTS]), range(CLIENTS)))
        seconds = time.perf_counter() - start
    answers = [shares[number % CLIENTS][number // CLIENTS][0] for number in range(len(bodies))]
    return np.concatenate([np.float32(orjson.loads(answer)["vectors"]) for answer in answers]), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--model")
    parser.add_argument("--dump", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.dump:
        for recipe in islice(read_recipes(arguments.recipes, on_bad=lambda _: None), arguments.count):
            sys.stdout.buffer.write(orjson.dumps(recipe.to_dict()) + b"\n")
        return
    recipes, expected, api_seconds = api_pass(arguments.recipes, arguments.count, arguments.model)
    size = arguments.batch
    bodies = [orjson.dumps({"recipes": recipes[start : start + size]}) for start in range(0, len(recipes), size)]
    if len(bodies) < CLIENTS:
        sys.exit(f"{len(bodies)} requests are too few for {CLIENTS} clients. Use more recipes or a smaller --batch")
    queries = [orjson.dumps({"queries": recipe.get("title", "soup")}) for recipe in recipes[:1200]]
    with server(arguments.model) as port:
        vectors, seconds = load(port, "/v1/recipes", bodies)
        alone = statistics.median(taken for _, taken in post_all(port, "/v1/queries", queries[:200]))
        answered, query_seconds = load(port, "/v1/queries", queries[200:] or queries)
    # The GPU's half-precision results vary a little with the batch.
    np.testing.assert_array_less(0.9999, (vectors * expected).sum(1))
    print(f"API: {len(recipes) / api_seconds:,.0f} recipes/s")
    print(f"server: {len(recipes) / seconds:,.0f} recipes/s, {api_seconds / seconds:.0%} of the API's rate")
    print(f"{len(bodies)} requests of {size}, none lost; largest difference {np.abs(vectors - expected).max():.1g}")
    print(f"one query a request: median {1000 * alone:.1f} ms alone, {len(answered) / query_seconds:,.0f}/s from all")


if __name__ == "__main__":
    main()
