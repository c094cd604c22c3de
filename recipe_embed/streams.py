"""Work spread over the cores that this process may use, in order and in bounded memory."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from threading import Semaphore
from typing import TypeVar

T = TypeVar("T")
_SWITCH_SECONDS = 2e-4
_usual_switch_seconds: list[float] = []  # one entry for each stream that is running


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The cores that this process may run on, less where a container's CPU quota is lower."""
    limits: list[float] = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    groups = [Path()]
    with suppress(OSError):
        groups += [Path(line.split(":", 2)[2].lstrip("/")) for line in membership.read_text().splitlines()]
    for group in {folder for own in groups for folder in (own, *own.parents)}:
        version_1 = [cgroups / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([cgroups / group / "cpu.max"], version_1):
            with suppress(OSError, ValueError):  # no such file, or a quota of "max"
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                limits += [quota / period] if quota > 0 else []
    return max(1, math.floor(min(limits)))


def chunks(items: Iterable[T], most_items: int, most_size: int, size: Callable[[T], int]) -> Iterator[list[T]]:
    chunk: list[T] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if len(chunk) == most_items or total >= most_size:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def run_in_order(jobs: Iterator[Callable[[], T]], threads: int) -> Iterator[T]:
    """Each job's result. The calling thread makes the next job while others run, and counts as one of `threads`."""
    first, second = next(jobs, None), None
    if first is None:
        return
    if threads == 1 or (second := next(jobs, None)) is None:
        yield from (job() for job in chain([first], jobs))
        return
    cores = Semaphore(threads)

    def run(job: Callable[[], T]) -> T:
        with cores:
            return job()

    with quick_switches(), ThreadPoolExecutor(threads) as pool:
        running: deque[Future[T]] = deque(pool.submit(run, job) for job in (first, second))
        while running:
            with cores:
                job = next(jobs, None)
            if job:
                running.append(pool.submit(run, job))
            if not job or len(running) > 2 * threads:
                yield running.popleft().result()


@contextmanager
def quick_switches() -> Iterator[None]:
    """A thread back from a 1 ms graph would wait 5 ms, Python's switch interval, for the thread that is parsing."""
    _usual_switch_seconds.append(_usual_switch_seconds[0] if _usual_switch_seconds else sys.getswitchinterval())
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        usual = _usual_switch_seconds.pop()
        if not _usual_switch_seconds:
            sys.setswitchinterval(usual)
