"""Spreads numbered pieces of work over the cores, and gives the results back in order."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar

from npuc.errors import JobError

_Result = TypeVar("_Result")

# Forked workers start at once, with the models loaded. Elsewhere forking is unsafe or absent.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

_WORTH_SECONDS = 0.5  # of work left, below which starting processes gains nothing
_BATCH_SECONDS = 0.1

_work: Callable[[int], Any]  # in a worker


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def spread(work: Callable[[int], _Result], total: int, jobs: int) -> Iterator[_Result]:
    """`work(0)`, `work(1)`... The first few are done here, which shows how long each takes."""
    for done in range(total):
        start = time.perf_counter()
        yield work(done)
        seconds, left = time.perf_counter() - start, range(done + 1, total)
        # The first also pays for imports and for preparing kernels.
        if jobs > 1 and done and len(left) > 1 and seconds * len(left) > _WORTH_SECONDS:
            yield from _in_processes(work, left, jobs, max(int(_BATCH_SECONDS / seconds), 1))
            return


def _in_processes(
    work: Callable[[int], _Result], numbers: range, jobs: int, batch: int
) -> Iterator[_Result]:
    context = multiprocessing.get_context(START_METHOD)
    pool = ProcessPoolExecutor(min(jobs, len(numbers)), context, _start, (work,))
    try:
        yield from pool.map(_call, numbers, chunksize=batch)
    except BrokenExecutor as error:
        raise JobError("a worker process died, perhaps out of memory: try fewer --jobs") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(number: int) -> Any:
    return _work(number)
