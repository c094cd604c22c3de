import os
import threading
import time
from itertools import islice, repeat

import pytest

from recipe_embed.streams import chunks, job_sizes, run_in_order, usable_cores


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"pods/cpu.max": "300000 100000", "pods/mine/cpu.max": "max 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_a_container_quota_limits_the_cores(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, text in {**files, "membership": "0::/pods/mine"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path, tmp_path / "membership") == cores


def test_chunks_close_on_count_or_size():
    assert list(chunks([1, 1, 1, 1, 9, 1], repeat(3), 10, int)) == [[1, 1, 1], [1, 9], [1]]


def test_jobs_are_small_at_both_ends_unless_one_thread_does_them_all():
    assert list(islice(job_sizes(64, 2, 250), 8)) == [8, 16, 32, 64, 64, 33, 16, 8]
    assert list(islice(job_sizes(64, 2, None), 5)) == [8, 16, 32, 64, 64]
    assert list(islice(job_sizes(64, 1, 100), 2)) == [64, 64]


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("count", [0, 1, 2, 25])
def test_results_keep_their_order_and_the_thread_limit(threads, count):
    active, most = set(), []

    def work(seconds):
        active.add(threading.get_ident())
        most.append(len(active))
        time.sleep(seconds)
        active.remove(threading.get_ident())

    def jobs():
        for number in range(count):
            work(0.0005)
            yield lambda number=number: work(0.004 * (number % 3)) or number

    assert list(run_in_order(jobs(), threads)) == list(range(count))
    assert max(most, default=0) <= threads
