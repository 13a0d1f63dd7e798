"""Running many independent tasks on all cores."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from rootzone.progress import track

T = TypeVar("T")
R = TypeVar("R")
_WORTH_STARTING = 8.0
"""Seconds of work that are left. A worker takes a second or two to import its libraries."""


def cores() -> int:
    """Those that this process may use: a container's quota counts."""
    import joblib

    return int(joblib.cpu_count())


def spread_out(
    work: Callable[[T], R], tasks: Sequence[T], label: str, *, long: bool = False
) -> Iterator[tuple[int, R]]:
    """Each task's position and result, as they finish, under a bar. Both must survive pickling.

    Tasks run in this process until their pace shows that others are worth starting, unless they are known to be `long`.
    """
    results = _results(work, tasks, long)
    return (next(results) for _ in track(tasks, label))


def _results(work: Callable[[T], R], tasks: Sequence[T], long: bool) -> Iterator[tuple[int, R]]:
    import joblib

    start = time.perf_counter()
    for done, task in enumerate(tasks):
        if done == 1:  # the first has paid for the imports
            start = time.perf_counter()
        left = len(tasks) - done
        slow = long or (done > 1 and (time.perf_counter() - start) / (done - 1) * left > _WORTH_STARTING)
        if slow and min(cores(), left) > 1:
            # joblib gives each worker its share of the threads of BLAS and OpenMP.
            pool = joblib.Parallel(min(cores(), left), return_as="generator_unordered")
            yield from pool(joblib.delayed(_numbered)(work, i, tasks[i]) for i in range(done, len(tasks)))
            return
        yield done, work(task)


def _numbered(work: Callable[[T], R], number: int, task: T) -> tuple[int, R]:
    return number, work(task)
