"""One set of threads for all requests, so that many clients do not oversubscribe the cores."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Spread = Callable[[Callable[[range], NDArray[Any]], int], NDArray[Any]]


class Workers:
    """Large requests take turns at the cores. Small ones have threads of their own, and never wait for them."""

    def __init__(self, threads: int, slice_items: int) -> None:
        self._slice_items = slice_items
        self._cores = ThreadPoolExecutor(threads, "core")
        # These threads parse, wait for the cores and serialise. One to spare has work ready when a core comes free,
        # and the requests behind them stay bytes, which take a fraction of the memory of parsed JSON.
        self._large = ThreadPoolExecutor(threads + 1, "large")
        self._small = ThreadPoolExecutor(threads, "small")

    async def run(self, handle: Callable[[Spread], T], is_small: bool) -> T:
        """`handle(spread)`, off the event loop. `spread(encode, count)` joins `encode` of slices of range(count)."""

        def spread(encode: Callable[[range], NDArray[Any]], count: int) -> NDArray[Any]:
            slices = self._slices(count)
            # On an error, Executor.map raises the earliest slice's and cancels those that have not begun.
            return np.concatenate(list(map(encode, slices) if is_small else self._cores.map(encode, slices)))

        return await asyncio.wrap_future((self._small if is_small else self._large).submit(handle, spread))

    def _slices(self, count: int) -> Iterable[range]:
        return (range(count)[start : start + self._slice_items] for start in range(0, count or 1, self._slice_items))
