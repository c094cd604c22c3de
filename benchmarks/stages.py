"""Where a recipe's time goes, what a second core adds, and how far the machine's limit is. Linux only.

    python benchmarks/stages.py [RECIPES] [--count 3000]

Without a file, the recipes are generated. Every timing starts with empty caches and sees a recipe once.
"""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from gil_share import gil_share
from int8_limit import int8_operations, int8_rate
from workload import WARM_UP, Plain, recipes_from

from recipe_embed.bundles import open_bundle
from recipe_embed.embedder import JOB_ITEMS
from recipe_embed.engine import Engine, Job
from recipe_embed.features import featurise
from recipe_embed.recipe import iter_recipes
from recipe_embed.sessions import Feeds

PARSE, FEATURISE, PLAN, GATHER = "validate and parse", "featurise", "tokenize and plan", "gather rows between graphs"
_ON_CORES = """
import json, os, sys, time
os.sched_setaffinity(0, json.loads(sys.argv[1]))
from recipe_embed import RecipeEmbedder
embedder, (warm_up, *recipes) = RecipeEmbedder(device="cpu"), json.load(sys.stdin)
embedder.encode(warm_up)
start = time.perf_counter()
embedder.encode(recipes)
print(len(recipes) / (time.perf_counter() - start))
"""


class Tap:
    """Stands in for a session, and keeps each run's inputs, output and time. It can then answer from that record."""

    def __init__(self, session: Any) -> None:
        self.session, self.seconds = session, 0.0
        self.runs: list[tuple[Feeds, Any]] = []
        self.replies: list[Any] | None = None

    def run(self, names: list[str], feeds: Feeds) -> Any:
        if self.replies is not None:
            return self.replies.pop()
        start = time.perf_counter()
        outputs = self.session.run(names, feeds)
        self.seconds += time.perf_counter() - start
        self.runs.append((feeds, outputs))
        return outputs


class TappedEngine(Engine):
    def __init__(self) -> None:
        self.bundle = open_bundle(None)
        super().__init__(self.bundle, "cpu")
        self.taps: dict[str, Tap] = {}
        self.plan_recipes(list(map(featurise, iter_recipes([WARM_UP] * 2))))()
        self.taps.clear()

    def _session(self, graph: str, threads: int = 1) -> Any:
        if graph not in self.taps:
            self.taps[graph] = Tap(super()._session(graph, threads))
        return self.taps[graph]


def job_sized(items: list[Any]) -> list[list[Any]]:
    return [items[start : start + JOB_ITEMS["cpu"]] for start in range(0, len(items), JOB_ITEMS["cpu"])]


def time_stages(engine: TappedEngine, recipes: list[Plain]) -> tuple[Counter[str], list[Job]]:
    """The steps of `encode`, on one thread: each stage's seconds, and the jobs that ran."""
    seconds: Counter[str] = Counter()
    jobs = []

    def timed(stage: str, call: Callable[[Any], Any], argument: Any) -> Any:
        start = time.perf_counter()
        result = call(argument)
        seconds[stage] += time.perf_counter() - start
        return result

    for some in job_sized(recipes):
        features = timed(FEATURISE, list, map(featurise, timed(PARSE, list, iter_recipes(some))))
        jobs.append(timed(PLAN, engine.plan_recipes, features))
        timed(GATHER, lambda job: job(), jobs[-1])
    for graph, tap in engine.taps.items():
        seconds[graph] = tap.seconds
        seconds[GATHER] -= tap.seconds
    return seconds, jobs


def gil_shares(engine: TappedEngine, jobs: list[Job], unseen: list[Plain]) -> dict[str, float]:
    """Each stage runs alone under the probe: those with caches on unseen recipes, the others from the record."""
    made: dict[str, list[Any]] = defaultdict(list)

    def gather() -> None:
        for tap in engine.taps.values():
            tap.replies = [outputs for _, outputs in reversed(tap.runs)]
        for job in jobs:
            job()

    def graph(tap: Tap) -> None:
        for feeds, _ in tap.runs[::3]:
            tap.session.run(["vectors"], feeds)

    return {
        PARSE: gil_share(lambda: made[PARSE].extend(iter_recipes(unseen))),
        FEATURISE: gil_share(lambda: made[FEATURISE].extend(map(featurise, made[PARSE]))),
        PLAN: gil_share(lambda: list(map(engine.plan_recipes, job_sized(made[FEATURISE])))),
        GATHER: gil_share(lambda: [gather() for _ in range(10)]),
    } | {name: gil_share(partial(graph, tap)) for name, tap in engine.taps.items()}


def print_stages(seconds: Counter[str], shares: dict[str, float], count: int) -> None:
    total = seconds.total()
    print("| Stage | µs per recipe | Share of the time | Holding the GIL |\n|---|---|---|---|")
    for stage, taken in seconds.items():
        print(f"| {stage} | {1e6 * taken / count:.0f} | {taken / total:.0%} | {shares[stage]:.0%} |")
    held = sum(taken * shares[stage] for stage, taken in seconds.items())
    print(f"| all | {1e6 * total / count:.0f} | 100% | {held / total:.0%} |\n")
    print(f"the GIL allows one process at most {count / held:,.0f} recipes/s, whatever its cores")
    always = gil_share(lambda: any(False for _ in range(3_000_000)))
    never = gil_share(lambda: hashlib.pbkdf2_hmac("sha256", b"", b"", 500_000))
    print(f"the probe reads {always:.0%} on code that always holds the GIL, and {never:.0%} on code that never does")


def print_limit(engine: TappedEngine, seconds: Counter[str], count: int) -> None:
    graphs = {engine.bundle.folder / f"{name}.int8.onnx": tap for name, tap in engine.taps.items()}
    operations = sum(int8_operations(path, [feeds for feeds, _ in tap.runs]) for path, tap in graphs.items())
    rate = int8_rate()
    least, in_graphs = operations / rate, sum(tap.seconds for tap in engine.taps.values())
    print(f"int8 products: {operations / count / 1e6:,.0f} million operations per recipe, padding included")
    print(f"one core does {rate / 1e9:,.0f} billion a second, so {1e6 * least / count:.0f} µs per recipe is the limit")
    print(f"that is {least / in_graphs:.0%} of the graphs' time, and {least / seconds.total():.0%} of all the time")


def print_scaling(recipes: list[Plain], rounds: int) -> None:
    cores, payload = sorted(os.sched_getaffinity(0)), json.dumps([WARM_UP, *recipes]).encode()
    if len(cores) < 2:
        print("there is no second core to try")
        return

    def rate(count: int) -> float:
        return float(subprocess.check_output([sys.executable, "-c", _ON_CORES, str(cores[:count])], input=payload))

    one, two = map(statistics.median, zip(*[(rate(1), rate(2)) for _ in range(rounds)], strict=True))
    print(f"one core {one:,.0f} recipes/s, two {two:,.0f}: {two / one:.2f}x (medians of {rounds} new processes each)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", nargs="?", help="a file with twice --count recipes; half are for the GIL probe")
    parser.add_argument("--count", type=int, default=3000, help="recipes to time (default: 3000)")
    parser.add_argument("--rounds", type=int, default=3, help="of one core against two (default: 3)")
    arguments = parser.parse_args()
    recipes = list(recipes_from(arguments.recipes, 2 * arguments.count))
    if len(recipes) < 200:
        parser.error("this needs at least 200 recipes, and a --count of at least 100")
    timed, unseen = recipes[::2], recipes[1::2]
    engine = TappedEngine()
    print(f"{engine.bundle.model_id}, {len(timed):,} recipes, one thread\n")
    seconds, jobs = time_stages(engine, timed)
    print_stages(seconds, gil_shares(engine, jobs, unseen), len(timed))
    print_limit(engine, seconds, len(timed))
    print_scaling(timed, arguments.rounds)


if __name__ == "__main__":
    main()
