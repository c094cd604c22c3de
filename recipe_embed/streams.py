"""Work spread over the cores that this process may use, in order and in bounded memory."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_SWITCH_SECONDS = 2e-5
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


def job_sizes(largest: int, threads: int, total: int | None) -> Iterator[int]:
    """Small at the start, and at the end if that is known, so that no core waits long for another."""
    smallest = size = largest if threads == 1 else max(1, largest // 8)
    while True:
        if total is not None:
            size = max(smallest, min(size, total // threads))
            total -= size
        yield size
        size = min(2 * size, largest)


def chunks(items: Iterable[T], counts: Iterator[int], most_size: int, size: Callable[[T], int]) -> Iterator[list[T]]:
    """Lists of the next of `counts` items each, or fewer once their sizes add up to `most_size`."""
    chunk: list[T] = []
    total, most_items = 0, next(counts)
    for item in items:
        chunk.append(item)
        total += size(item)
        if len(chunk) == most_items or total >= most_size:
            yield chunk
            chunk, total, most_items = [], 0, next(counts)
    if chunk:
        yield chunk


def run_in_order(jobs: Iterator[Callable[[], T]], threads: int) -> Iterator[T]:
    """Each job's result. The calling thread is one of `threads`: it makes the jobs, and runs some when it is ahead."""
    first = list(islice(jobs, 1 if threads == 1 else 2))
    if len(first) < 2:
        yield from (job() for job in chain(first, jobs))
        return
    with quick_switches(), ThreadPoolExecutor(threads - 1) as pool:
        pending: deque[tuple[Callable[[], T], Future[T]]] = deque()
        for job in chain(first, jobs):
            pending.append((job, pool.submit(job)))
            if len(pending) > 2 * threads:
                yield _oldest_result(pending)
        while pending:
            yield _oldest_result(pending)


def _oldest_result(pending: deque[tuple[Callable[[], T], Future[T]]]) -> T:
    """Rather than wait for it, this thread takes over jobs that no other has started."""
    for number, (job, future) in enumerate(list(pending)):
        if pending[0][1].done():
            break
        if future.cancel():
            taken: Future[T] = Future()
            try:
                taken.set_result(job())
            except Exception as error:  # it is raised in its turn, after the results before it
                taken.set_exception(error)
            pending[number] = job, taken
    return pending.popleft()[1].result()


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
