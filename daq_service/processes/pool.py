"""Batch work on every local core, or on a Dask cluster, through the same function."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import chain, islice
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any, TypeVar

import psutil
from threadpoolctl import threadpool_limits

from daq_service.errors import InputError, OperationError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

CONNECT_TIMEOUT_S = 10


def usable_cores() -> int:
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        return len(process.cpu_affinity())
    return os.cpu_count() or 1


def limit_blas_threads() -> Any:
    """BLAS rounds differently on more threads, and every way to run a job must agree.

    Using the result in a `with` statement restores the old limit afterwards.
    """
    import scipy.linalg  # noqa: F401 (SciPy has its own BLAS, which must be loaded to be limited)

    return threadpool_limits(1, "blas")


class _Worker(SpawnProcess):
    def start(self) -> None:
        """Hides the caller's script, which multiprocessing would run again in the worker."""
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script


class _WorkerContext(SpawnContext):
    Process = _Worker


@contextmanager
def _executor(cluster: str | None) -> Iterator[tuple[Executor, int]]:
    if cluster is None:
        pool = ProcessPoolExecutor(usable_cores(), mp_context=_WorkerContext())
        try:
            yield pool, usable_cores()
        except BrokenProcessPool:
            raise OperationError("a worker process died; check that there is memory left") from None
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--cluster needs Dask; install rigwatch with its `cluster` extra"
        ) from None
    try:
        client = Client(cluster, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OperationError(f"{cluster}: no Dask scheduler answers: {error}") from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise OperationError(f"{cluster}: the scheduler has no workers; start `dask worker`")
        yield client.get_executor(pure=False), threads


def _on_one_thread(function: Callable[[Item], Answer], item: Item) -> Answer:
    limit_blas_threads()  # never restored, since a Dask worker runs several jobs at a time
    return function(item)


def parallel_map(
    function: Callable[[Item], Answer], items: Iterable[Item], cluster: str | None = None
) -> Iterator[Answer]:
    """Yields the answers in order, with only a few held at a time."""
    items = iter(items)
    head = list(islice(items, 2))
    if cluster is None and (len(head) < 2 or usable_cores() == 1):
        yield from map(function, chain(head, items))
        return
    with _executor(cluster) as (executor, slots):
        pending: deque[Future[Answer]] = deque()
        for item in chain(head, items):
            pending.append(executor.submit(_on_one_thread, function, item))
            if len(pending) > 2 * slots:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
