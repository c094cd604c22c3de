"""Kill an actor of examples/ray_job.py in the middle of a block, then check every row against the SDK.

    python benchmarks/ray_recovery.py RECIPES.parquet [--model BUNDLE]

The file needs a few thousand rows and a unique `id` column. Needs ray[data], and Linux.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from recipe_embed import RecipeEmbedder, RecipeError

JOB = Path(__file__).parent.parent / "examples" / "ray_job.py"


def busy_actors(parent: int) -> list[int]:
    """Those below `parent` only. Ray puts the method that an actor is running in its process's title."""
    found = []
    with suppress(OSError):  # the process has ended
        title = Path(f"/proc/{parent}/cmdline").read_bytes()
        if title.startswith(b"ray::"):
            return [parent] if b"Embed" in title and b".submit" in title else []
        for children in Path(f"/proc/{parent}/task").glob("*/children"):
            found += [actor for child in children.read_text().split() for actor in busy_actors(int(child))]
    return found


def run_and_kill(command: list[str]) -> None:
    seen: Counter[int] = Counter()
    local = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    with subprocess.Popen(command, env=local) as job:
        while job.poll() is None:
            time.sleep(0.1)
            busy = busy_actors(job.pid)
            seen.update(busy)
            if victims := [actor for actor in busy if seen[actor] >= 5]:
                os.kill(victims[0], signal.SIGKILL)
                break
        else:
            sys.exit("the job ended before an actor could be killed")
    if job.returncode:
        sys.exit("the job failed")


def check(source: str, destination: str, embedder: RecipeEmbedder) -> None:
    given, written = pq.read_table(source).to_pylist(), pq.read_table(destination).to_pylist()
    assert Counter(row["id"] for row in given) == Counter(row["id"] for row in written), "rows were lost or repeated"
    by_id, bad = {row["id"]: row for row in written}, 0
    for row in given:
        try:
            np.testing.assert_array_equal(np.float32(by_id[row["id"]]["vector"]), embedder.encode(row))
        except RecipeError as error:
            assert (by_id[row["id"]]["vector"], by_id[row["id"]]["error"]) == (None, str(error))
            bad += 1
    print(
        f"killed an actor; {len(written):,} rows came out once each: {bad} with an error, the rest equal to the SDK's"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = [f"--model={arguments.model}"] if arguments.model else []
        run_and_kill([sys.executable, str(JOB), arguments.source, f"{folder}/out", "--block-rows=250", *model])
        check(arguments.source, f"{folder}/out", RecipeEmbedder(arguments.model, device="cpu"))
