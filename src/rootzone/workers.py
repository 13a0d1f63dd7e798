"""Running many independent tasks on all cores."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from rootzone.progress import track

T = TypeVar("T")
R = TypeVar("R")
_WORTH_STARTING = 8.0
"""Seconds of work that are left. A worker takes a second or two to import its libraries."""


def spread_out(work: Callable[[T], R], tasks: Sequence[T], label: str) -> Iterator[tuple[int, R]]:
    """Each task's position and result, as they finish, under a bar. Both must survive pickling.

    Tasks run in this process until their pace shows that others are worth starting.
    """
    results = _results(work, tasks)
    return (next(results) for _ in track(tasks, label))


def _results(work: Callable[[T], R], tasks: Sequence[T]) -> Iterator[tuple[int, R]]:
    import joblib

    start, cores = time.perf_counter(), joblib.cpu_count()
    for done, task in enumerate(tasks):
        if done == 1:  # the first has paid for the imports
            start = time.perf_counter()
        left = len(tasks) - done
        if cores > 1 and left > 1 < done and (time.perf_counter() - start) / (done - 1) * left > _WORTH_STARTING:
            # joblib gives each worker its share of the threads of BLAS and OpenMP.
            pool = joblib.Parallel(min(cores, left), return_as="generator_unordered")
            yield from pool(joblib.delayed(_numbered)(work, i, tasks[i]) for i in range(done, len(tasks)))
            return
        yield done, work(task)


def _numbered(work: Callable[[T], R], number: int, task: T) -> tuple[int, R]:
    return number, work(task)
