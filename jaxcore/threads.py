"""Slow loops: working ahead on other threads with bounded memory, and reporting progress."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

# Wraps the items of a slow loop, given their number and what is being done.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


def quietly(items: Iterable[Any], total: int, task: str) -> Iterable[Any]:
    return items


def cores() -> int:
    """How many CPU cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_ahead(function: Callable, items: Iterable[Any], ahead: int = 64, workers: int = 0) -> Iterator[Any]:
    """`map` on threads, at most `ahead` items ahead. Before Python 3.14, `Executor.map` has no such limit."""
    pool = ThreadPoolExecutor(workers or min(cores(), 32))
    pending: deque[Future[Any]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
