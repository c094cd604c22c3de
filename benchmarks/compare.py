"""Speed and quality against other encoders on the CPU, on your recipes.

    python benchmarks/compare.py RECIPES [--spec CHECKPOINT] [--plot PNG] [--json OUT]

The peers run all-MiniLM-L6-v2, the BERT that our model starts from. --spec adds a checkpoint of the spec configuration.
Each contender has a new process and every core, starts from dicts, and is never timed on a recipe twice. All take
their recipes from the front of the same lists, and the slow ones stop sooner.

Quality is nDCG@10 for finding a recipe, its title removed, by that title. It is the same for all, and means most on
recipes that no contender was trained on. The file needs about 3,000 recipes for the full run.

Needs the benchmarks extra. The first run downloads and quantizes the models, and makes an environment for Optimum.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}

import numpy as np
import peer_setup
import peers
from compare_plot import draw
from workload import Plain, recipes_from

from recipe_embed.bundles import DEFAULT_BUNDLE, open_bundle
from recipe_embed.streams import usable_cores

SINGLES, BULK = 300, 2400
CACHE = Path.home() / ".cache" / "recipe-embed" / "benchmarks"
Result = dict[str, Any]


def make_task(recipes: list[Plain], quality: int, seconds: float) -> dict[str, Any]:
    """Recipes for quality, for latency and for bulk, with none in common."""
    titled = [recipe for recipe in recipes if recipe.get("title") and recipe.get("ingredients")]
    judged = list({recipe["title"].casefold(): recipe for recipe in titled}.values())[:quality]
    taken = {recipe["id"] for recipe in judged}
    rest = [recipe for recipe in recipes if recipe["id"] not in taken]
    if len(judged) < quality or len(rest) < 50:
        sys.exit(f"too few recipes: this needs {quality} (--quality) with a title and ingredients, and 50 more")
    singles = min(SINGLES, len(rest) // 4)
    return {
        "titles": [recipe["title"] for recipe in judged],
        "untitled": [{key: value for key, value in recipe.items() if key != "title"} for recipe in judged],
        "singles": rest[:singles],
        "bulk": rest[singles:][:BULK],
        "seconds": seconds,
    }


def command_for(name: str, arguments: argparse.Namespace) -> list[str]:
    """Models are fetched here and passed as folders, so that nobody's start waits for the network."""
    python, folders = Path(sys.executable), {}
    if name == "ours":  # pip has compiled the peers, but it does not compile a checkout
        compileall.compile_dir(DEFAULT_BUNDLE.parent, quiet=1)
    elif name == "spec":
        folders["spec"] = str(arguments.spec)
    elif name == "optimum":
        python = peer_setup.optimum_python(arguments.optimum_env)
        folders = {"minilm": peer_setup.minilm(), "optimum": peer_setup.optimum_model(python, CACHE / "optimum-minilm")}
    elif name.startswith("st-"):
        folders["minilm"] = peer_setup.minilm()
    else:
        folders["onnx"] = peer_setup.minilm_onnx()
    if name == "openvino":
        folders["openvino"] = peer_setup.openvino_model(CACHE / "openvino-minilm" / "int8.xml")
    return [str(python), peers.__file__, name, json.dumps(folders)]


def run(command: list[str], task: str = "") -> tuple[float, str]:
    """The seconds from the start of the process to its first vector, and its answer to the task."""
    environment = os.environ | {"OMP_NUM_THREADS": str(usable_cores()), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as worker:
        assert worker.stdout
        is_ready = worker.stdout.readline()
        seconds = time.perf_counter() - start
        answer = worker.communicate(task if is_ready else "")[0]
    if worker.returncode:
        sys.exit(f"{command[2]} failed. Is the benchmarks extra installed? --only chooses the contenders")
    return seconds, answer


def measure(name: str, command: list[str], task: dict[str, Any]) -> Result:
    first_start, answer = run(command, json.dumps(task))
    # The first start may have read its files from disk, and counts only if another would take too long.
    starts = [run(command)[0] for _ in range(min(5, int(task["seconds"] / first_start)))] or [first_start]
    result = json.loads(answer)
    ranks = np.array(result.pop("ranks"))
    gains = 100 * (ranks <= 10) / np.log2(ranks + 1)
    quality = {"quality": gains.mean(), "error": gains.std(ddof=1) / len(gains) ** 0.5}
    start = {"start": statistics.median(starts), "starts": len(starts)}
    return {"label": peers.CONTENDERS[name][0]} | result | start | quality


def row(result: Result) -> str:
    return (
        f"| {result['label']} | {result['rate']:,.0f} ({result['bulk']:,}) | {1000 * result['recipe']:.2f}"
        f" | {1000 * result['query']:.2f} | {result['start']:.2f} ({result['starts']})"
        f" | {result['quality']:.1f} ± {result['error']:.1f} |"
    )


def print_ratios(results: dict[str, Result]) -> None:
    """How many times as fast we are as the quickest of the peers that each goal names."""
    others = [name for name in results if name != "ours"]
    for title, key, names, goal in (
        ("bulk", "rate", others, 10),
        ("one recipe", "recipe", others, 5),
        ("one query", "query", [name for name in others if name == "ort"], 1),
        ("start to first vector", "start", [name for name in others if name.startswith("fastembed")], 2),
    ):
        if "ours" in results and names:
            power = -1 if key == "rate" else 1
            ratio, label = min(((results[n][key] / results["ours"][key]) ** power, results[n]["label"]) for n in names)
            print(f"{title}: {ratio:.2f}x {label} (goal {goal}x: {'met' if ratio >= goal else 'NOT met'})")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipes", help="any file that read_recipes reads")
    parser.add_argument("--spec", type=Path, metavar="CHECKPOINT", help="a folder trained with --config spec")
    parser.add_argument("--only", nargs="+", choices=peers.CONTENDERS, help="run these alone")
    parser.add_argument("--quality", type=int, default=300, metavar="N", help="recipes to judge on (default: 300)")
    parser.add_argument("--seconds", type=float, default=4, help="about how long a bulk run may take (default: 4)")
    parser.add_argument("--optimum-env", type=Path, default=CACHE / "optimum", metavar="VENV", help="made if missing")
    parser.add_argument("--plot", type=Path, default=Path("compare.png"), help="(default: compare.png)")
    parser.add_argument("--json", type=Path, help="save the figures, from which compare_plot.py draws the plot again")
    arguments = parser.parse_args()
    if "spec" in (arguments.only or ()) and not arguments.spec:
        parser.error("spec needs --spec CHECKPOINT")
    if arguments.spec and not (arguments.spec / "model.json").is_file():
        parser.error(f"{arguments.spec} is not a checkpoint")
    if arguments.quality < 20:
        parser.error("--quality: at least 20")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    task = make_task(list(recipes_from(arguments.recipes, 10_000)), arguments.quality, arguments.seconds)
    names = arguments.only or [name for name in peers.CONTENDERS if name != "spec" or arguments.spec]
    commands = {name: command_for(name, arguments) for name in names}
    model_id = open_bundle(None).model_id
    print(f"{model_id}, {usable_cores()} cores")
    print(f"Times are medians, and ± is the standard error over {arguments.quality} titles.\n")
    print("| | recipes/s (of) | one recipe, ms | one query, ms | start, s (runs) | nDCG@10 |\n" + "|---" * 6 + "|")
    results = {}
    for name, command in commands.items():
        results[name] = measure(name, command, task)
        print(row(results[name]), flush=True)
    print()
    print_ratios(results)
    report = {"model_id": model_id, "cores": usable_cores(), "judged": arguments.quality, "results": results}
    if arguments.json:
        arguments.json.write_text(json.dumps(report, indent=1) + "\n", "utf-8")
    draw(report, arguments.plot)


if __name__ == "__main__":
    main()
