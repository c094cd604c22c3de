"""nDCG@10 of the vectors alone, BM25 alone and RecipeIndex on retrieval tasks, and how often a pasted title is first.

python benchmarks/search_quality.py TASKS_FOLDER [--model BUNDLE]

A task is NAME.json.gz with a `corpus` of recipes, `queries`, and each query's `relevant` positions. Its `kind` is
"text", or "member" where a query is the position of a recipe. BM25 is stock bm25s, as recorded in peers.json.
"""

import argparse
import gzip
import json
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from recipe_embed import Recipe, RecipeEmbedder, RecipeIndex
from recipe_embed.keywords import Keywords, query_keywords, recipe_keywords

GAINS = 1 / np.log2(np.arange(2, 12))
TITLES = 300


def ndcg(rankings: list[list[int]], task: dict[str, Any]) -> float:
    pairs = zip(rankings, task["relevant"], strict=True)
    return 100 * float(
        np.mean([GAINS[: len(top)] @ np.isin(top, good) / GAINS[: len(good)].sum() for top, good in pairs])
    )


def top_ten(scores: np.ndarray, task: dict[str, Any]) -> list[list[int]]:
    if task["kind"] == "member":
        scores[np.arange(len(scores)), task["queries"]] = -np.inf
    return np.argsort(-scores, axis=1, kind="stable")[:, :10].tolist()


def measure(task: dict[str, Any], index: RecipeIndex) -> list[float]:
    recipes, queries, is_text = list(index), task["queries"], task["kind"] == "text"
    vectors, matrix = index.embedder.encode(recipes), Keywords().covering(recipes)
    cosines = (index.embedder.encode_query(queries) if is_text else vectors[queries]) @ vectors.T
    by_words = np.array([matrix.scores(query_keywords(q) if is_text else recipe_keywords(recipes[q])) for q in queries])
    blended = [[hit.recipe.id for hit in (index.search if is_text else index.similar)(query)] for query in queries]
    return [ndcg(rankings, task) for rankings in (top_ten(cosines, task), top_ten(by_words, task), blended)]


def titles_first(index: RecipeIndex) -> list[bool]:
    """Each title as it is, and typed without accents, hyphens or capitals. Titles that this changes go first."""

    def typed(title: str) -> str:
        letters = unicodedata.normalize("NFD", title.replace("-", " ").lower())
        return "".join(letter for letter in letters if not unicodedata.combining(letter))

    titles = sorted((recipe.title for recipe in index), key=lambda title: typed(title) == title.lower())[:TITLES]
    return [
        typed(index.search(q, 1)[0].recipe.title) == typed(title) for title in titles for q in (title, typed(title))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    embedder = RecipeEmbedder(arguments.model)
    bm25 = json.loads((arguments.tasks / "peers.json").read_bytes())["bm25"]
    print("| Task | BM25 | Vectors | Keywords | Blend | Blend less the best |\n|---|---|---|---|---|---|")
    table, firsts = [], []
    for name in arguments.names or bm25:
        task = json.loads(gzip.decompress((arguments.tasks / f"{name}.json.gz").read_bytes()))
        index = RecipeIndex([Recipe.from_dict({**r, "id": n}) for n, r in enumerate(task["corpus"])], embedder=embedder)
        table.append([bm25[name], *measure(task, index)])
        show(name, table[-1])
        firsts += titles_first(index) if name == "describe" else []
    show("mean", np.mean(table, axis=0).tolist())
    print(f"pasted titles that rank first: {sum(firsts)} of {len(firsts)}")


def show(name: str, row: list[float]) -> None:
    print(f"| {name} |", *(f"{value:.1f} |" for value in row), f"{row[-1] - max(row[:-1]):+.1f} |", flush=True)


if __name__ == "__main__":
    main()
