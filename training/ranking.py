"""The retrieval protocol of Salvador et al. (CVPR 2021): median rank and recall within random draws."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recipe_embed import RecipeError

DRAWS = 10
# The paper's six cases, and the parts that each lacks.
MISSING_PARTS = {
    "no title": ("title",),
    "no ingredients": ("ingredients",),
    "no steps": ("steps",),
    "title only": ("ingredients", "steps"),
    "ingredients only": ("title", "steps"),
    "steps only": ("title", "ingredients"),
}


class Scores(NamedTuple):
    median_rank: float
    recall_at_1: float
    recall_at_5: float
    recall_at_10: float


def draw_ranks(
    queries: NDArray[np.floating], targets: NDArray[np.floating], size: int, seed: int = 0
) -> NDArray[np.int64]:
    """(DRAWS, size): the rank, from 1, of each query's own target among a draw's. Ties count against the model."""
    if not 2 <= size <= len(queries):
        raise RecipeError(f"a draw of {size:,} needs at least that many pairs, and 2; there are {len(queries):,}")
    if not (np.isfinite(queries).all() and np.isfinite(targets).all()):
        raise RecipeError("some vectors are not finite")
    rng, ranks = np.random.default_rng(seed), np.empty((DRAWS, size), np.int64)
    for draw in ranks:
        chosen = rng.choice(len(queries), size, replace=False)
        candidates = targets[chosen].T
        for start in range(0, size, 1000):
            scores = queries[chosen[start : start + 1000]] @ candidates
            own = scores.diagonal(start)[:, None]
            draw[start : start + 1000] = (scores >= own - 1e-6).sum(1)  # equal vectors may differ by rounding
    return ranks


def summarise(ranks: NDArray[np.int64]) -> Scores:
    return Scores(float(np.median(ranks, axis=1).mean()), *(100 * float((ranks <= k).mean()) for k in (1, 5, 10)))


def table(rows: Mapping[str, Sequence[float]], columns: Sequence[str] = ("medR", "R@1", "R@5", "R@10")) -> str:
    """In Markdown."""
    lines = [["", *columns], ["---"] * (1 + len(columns))]
    lines += [[name, *(f"{value:.1f}" for value in values)] for name, values in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot_ranks(ranks: Mapping[str, NDArray[np.int64]], path: Path) -> None:
    """Histograms of 100 bins over the first half of the ranks, as in the paper."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, values in ranks.items():
        last = max(2, values.shape[1] // 2)
        weights = np.full(values.size, 100 / values.size)
        axes.hist(
            values.ravel(), min(100, last), range=(0.5, last + 0.5), weights=weights, histtype="step", label=label
        )
    axes.set(xlabel="rank of the right answer", ylabel="% of queries", yscale="log")
    axes.legend()
    figure.savefig(path, dpi=110)
