"""Options, fresh inputs and the table of percentiles, for `pytest benchmarks`."""

import math
from itertools import islice

import numpy as np
import pytest
from workload import WARM_UP, recipes_from

from recipe_embed import RecipeEmbedder

_MOST_RECIPES = 100_000
_ROWS = pytest.StashKey[list]()
_PERCENTILES = {50: 1, 95: 20, 99: 100}  # and the fewest rounds in which each means something


def pytest_addoption(parser):
    group = parser.getgroup("recipe-embed benchmarks")
    group.addoption("--recipes", metavar="FILE", help="time on these (about 45,000) instead of generated recipes")
    group.addoption("--scale", type=float, default=1.0, help="multiply the rounds and the large sizes by this")
    group.addoption("--photos", action="store_true", help="time photos too, which downloads 813 MB")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and RecipeEmbedder().device != "cuda":
        pytest.skip("no GPU that ONNX Runtime can use")


@pytest.fixture(scope="session")
def scaled(pytestconfig):
    return lambda number: math.ceil(number * pytestconfig.getoption("scale"))


@pytest.fixture(scope="session")
def fresh(pytestconfig, scaled):
    """fresh(n) gives n recipes that no benchmark has had."""
    supply = recipes_from(pytestconfig.getoption("recipes"), max(scaled(_MOST_RECIPES), 1000))

    def take(count):
        recipes = list(islice(supply, count))
        if len(recipes) < count:
            pytest.fail("no unused recipes are left: name a larger file, or lower --scale", pytrace=False)
        return recipes

    return take


@pytest.fixture(scope="session")
def embedder():
    embedder = RecipeEmbedder(device="cpu")
    embedder.encode(WARM_UP)
    embedder.encode_query("toast")
    embedder.encode_ingredient("1 slice bread")
    return embedder


@pytest.fixture
def measure(benchmark, request, scaled):
    """Times call(make()) for some rounds, and gives the last result. `make` is not timed."""

    def run(call, make, rounds, items=1):
        result = benchmark.pedantic(call, setup=lambda: ((make(),), {}), rounds=scaled(rounds))
        if benchmark.stats:
            seconds = benchmark.stats.stats.data
            known = [rank for rank, fewest in _PERCENTILES.items() if len(seconds) >= fewest]
            benchmark.extra_info |= {f"p{rank}_ms": 1000 * float(np.percentile(seconds, rank)) for rank in known}
            benchmark.extra_info |= {"rounds": len(seconds), "items": items, "per_second": items / np.mean(seconds)}
            request.config.stash.setdefault(_ROWS, []).append((request.node.name, benchmark.extra_info))
        return result

    return run


def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(_ROWS, []):
        terminalreporter.section("latency in ms; p95 needs 20 rounds and p99 needs 100")
        layout = "{:42}" + "{:>11}" * 6
        terminalreporter.line(layout.format("", "items", "rounds", "p50", "p95", "p99", "items/s"))
        for name, info in rows:
            times = [f"{info[key]:,.3f}" if (key := f"p{rank}_ms") in info else "-" for rank in _PERCENTILES]
            cells = name.removeprefix("test_"), info["items"], info["rounds"], *times, f"{info['per_second']:,.1f}"
            terminalreporter.line(layout.format(*cells))
