"""nDCG@10 on the retrieval tasks, with shorter vectors, fewer bits, or an input hidden.

    python benchmarks/quality.py TASKS [--hide] [--unrounded RUN/unrounded] [--plot PNG]

TASKS holds NAME.json.gz for each task: its `corpus` of recipes, its `queries` (text, or positions in the corpus where
`kind` is "member"), and the `relevant` positions for each query. Its peers.json holds other models' scores by task.
"""

import argparse
import gzip
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from recipe_embed import Recipe, RecipeEmbedder
from recipe_embed.bundles import open_bundle
from recipe_embed.engine import Engine
from recipe_embed.features import Features, featurise
from recipe_embed.output import Output
from training.ranking import table

TASKS = ("describe", "title", "browse", "similar", "nutrition", "cuisine", "pantry", "wishes")
Task = dict[str, Any]
Vectors = NDArray[Any]
Form = Callable[[Vectors], Vectors]


def ndcg(task: Task, queries: Vectors, corpus: Vectors) -> float:
    """In percent. Ties count against the model."""
    scores = (queries.astype(np.float32) @ corpus.astype(np.float32).T).round(5)
    relevant = np.zeros(scores.shape, bool)
    for row, positions in zip(relevant, task["relevant"], strict=True):
        row[positions] = True
    if task["kind"] == "member":
        scores[np.arange(len(scores)), task["queries"]] = -np.inf
    gains = 1 / np.log2(np.arange(2, 12))
    found = np.take_along_axis(relevant, np.lexsort((relevant, -scores))[:, :10], 1) @ gains
    return 100 * float(np.mean(found / gains.cumsum()[np.minimum(relevant.sum(1), 10) - 1]))


def row(tasks: list[Task], corpora: list[Vectors], form: Form, query_form: Form | None = None) -> list[float]:
    scores = []
    for task, corpus in zip(tasks, corpora, strict=True):
        queries = corpus[task["queries"]] if task["kind"] == "member" else task["query_vectors"]
        scores.append(ndcg(task, (query_form or form)(queries), form(corpus)))
    return [*scores, float(np.mean(scores))]


def features(task: Task, dropped_key: str = "") -> list[Features]:
    """Without one key of each recipe, unless the recipe has no other text."""
    kept = ({k: v for k, v in recipe.items() if k != dropped_key or len(recipe) == 1} for recipe in task["corpus"])
    return [featurise(Recipe.from_dict(recipe)) for recipe in kept]


def hidden_input_rows(tasks: list[Task], engine: Engine, unit: Output) -> dict[str, list[float]]:
    from training.sampling import hide

    rows = {}
    for key in ("title", "ingredients", "steps", "nutriments"):
        rows[f"no {key} given"] = row(tasks, [engine.plan_recipes(features(t, key))() for t in tasks], unit)
    for inputs in (["recipe_nutriments"], ["ingredient_nutriments", "quantities"]):
        corpora = [engine.plan_recipes([hide(recipe, inputs) for recipe in features(t)])() for t in tasks]
        rows[f"no {' or '.join(inputs).replace('_', ' ')}"] = row(tasks, corpora, unit)
    return rows


def pytorch_row(tasks: list[Task], checkpoint: Path, unit: Output) -> list[float]:
    import torch

    from training.checkpoint import Checkpoint

    encoder = Checkpoint.load(checkpoint).encoder()
    with torch.no_grad():
        encoded = [encoder(features(task), task["queries"] if task["kind"] == "text" else ()) for task in tasks]
    tasks = [{**task, "query_vectors": e.queries.numpy()} for task, e in zip(tasks, encoded, strict=True)]
    return row(tasks, [e.recipes.numpy() for e in encoded], unit)


def plot(ours: list[float], peers: dict[str, list[float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes, models = figure.subplots(), {"recipe-embed": ours, **peers}
    colours = ("#c2410c", "#374151", "#6b8fb3", "#9ca3af", "#b9cde0")
    for number, ((name, scores), colour) in enumerate(zip(models.items(), colours, strict=False)):
        axes.bar(
            np.arange(len(scores)) + (number - (len(models) - 1) / 2) * 0.16, scores, 0.16, label=name, color=colour
        )
    axes.set(xticks=range(len(ours)), xticklabels=[*TASKS, "mean"], ylabel="nDCG@10", ylim=(0, 100))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(models), frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--model", help="a bundle folder")
    parser.add_argument("--hide", action="store_true", help="also score with each input hidden")
    parser.add_argument("--unrounded", type=Path, help="also score this checkpoint in PyTorch")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()

    embedder, bundle = RecipeEmbedder(args.model, device="cpu"), open_bundle(args.model)
    tasks = [json.loads(gzip.decompress((args.tasks / f"{name}.json.gz").read_bytes())) for name in TASKS]
    for task in tasks:
        task["query_vectors"] = embedder.encode_query(task["queries"]) if task["kind"] == "text" else None
    corpora = [embedder.encode(task["corpus"]) for task in tasks]
    unit, short, int8, binary = (
        Output.checked(dim, precision, embedder.dim, bundle.output_range)  # type: ignore[arg-type]
        for dim, precision in ((None, "float32"), (128, "float32"), (None, "int8"), (None, "binary"))
    )

    def bits(vectors: Vectors) -> Vectors:
        return np.unpackbits(binary(vectors), axis=1) * 2.0 - 1

    recorded = json.loads((args.tasks / "peers.json").read_bytes())
    peers = {name.split("/")[-1]: [s[t] for t in TASKS] for name, s in recorded.items() if s.keys() >= set(TASKS)}
    peers = {name: [*scores, float(np.mean(scores))] for name, scores in peers.items()}
    rows = {
        **peers,
        "recipe-embed": row(tasks, corpora, unit),
        "dim=128": row(tasks, corpora, short),
        "int8": row(tasks, corpora, int8),
        "binary recipes, float queries": row(tasks, corpora, bits, unit),
        "binary recipes and queries": row(tasks, corpora, bits),
    }
    if args.unrounded:
        rows["PyTorch, unrounded"] = pytorch_row(tasks, args.unrounded, unit)
    if args.hide:
        rows |= hidden_input_rows(tasks, Engine(bundle, "cpu"), unit)
    print(table(rows, [*TASKS, "mean"]))
    if args.plot:
        plot(rows["recipe-embed"], peers, args.plot)


if __name__ == "__main__":
    main()
