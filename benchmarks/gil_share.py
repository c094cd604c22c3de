"""Measures how much of a call's time it holds the GIL. Linux only."""

import math
import random
import resource
import sys
import threading
import time
from collections.abc import Callable


def gil_share(call: Callable[[], object]) -> float:
    """A second thread naps again and again. A nap blocks it once, or more often if it wakes to find the GIL taken."""
    taken: list[bool] = []
    done, caller = threading.Event(), time.pthread_getcpuclockid(threading.get_ident())

    def blocks() -> int:
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

    def probe() -> None:
        while not done.is_set():
            worked, before = time.clock_gettime(caller), blocks()
            time.sleep(random.uniform(2e-4, 6e-4))  # uneven, so that it cannot fall into step with the call
            had_to_wait = blocks() - before > 1
            # On a busy machine the caller may have had no core, and then the nap says nothing about it.
            if time.clock_gettime(caller) - worked > 1e-4 and not done.is_set():
                taken.append(had_to_wait)

    usual, thread = sys.getswitchinterval(), threading.Thread(target=probe)
    sys.setswitchinterval(2e-5)  # a long wait for the GIL would thin out the samples just where it is held
    thread.start()
    try:
        call()
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(usual)
    return sum(taken) / len(taken) if taken else math.nan
