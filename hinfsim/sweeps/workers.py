"""Where a sweep's trials run: in local processes, or on a dask cluster."""

import abc
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ..support.errors import InputError

type Task = Callable[[Callable[[], bool]], Any]  # Its argument says whether it has been abandoned.

_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


class Workers(abc.ABC):
    """Runs tasks. A future fails only if its worker died."""

    capacity: int  # How many tasks to hand over at a time.

    @abc.abstractmethod
    def submit(self, task: Task) -> Future[Any]: ...

    @abc.abstractmethod
    def close(self) -> None: ...


class LocalWorkers(Workers):
    """A pool of one process for each worker, because a death breaks the whole of a pool."""

    def __init__(self, count: int, threads: int) -> None:
        self.capacity = count
        self._environment = dict.fromkeys(_THREAD_VARIABLES, str(threads))
        self._latest: dict[Any, Future[Any]] = {}  # The last task of each pool.

    def submit(self, task: Task) -> Future[Any]:
        import loky

        for pool, latest in list(self._latest.items()):
            if latest.done():
                try:
                    self._latest[pool] = pool.submit(_run_locally, task)
                    return self._latest[pool]
                except loky.BrokenProcessPool:
                    del self._latest[pool]
        pool = loky.ProcessPoolExecutor(
            1, initializer=_follow_parent, initargs=(os.getpid(),), env=self._environment
        )
        self._latest[pool] = pool.submit(_run_locally, task)
        return self._latest[pool]

    def close(self) -> None:
        for pool in self._latest:
            pool.shutdown(kill_workers=True)


def _run_locally(task: Task) -> Any:
    return task(lambda: False)


def _follow_parent(parent: int) -> None:
    """Leave signals to the parent, which stops trials in good order, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class ClusterWorkers(Workers):
    """The workers of a dask scheduler. It moves a task elsewhere when its worker dies."""

    capacity = 2000

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs dask: install hinfsim's cluster extra.") from None
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No dask scheduler answers at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)

    def submit(self, task: Task) -> Future[Any]:
        return self._executor.submit(_run_on_cluster, task)

    def close(self) -> None:
        self._client.close()


def _run_on_cluster(task: Task) -> Any:
    import distributed

    worker = distributed.get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    # dask cannot stop a running task, but marks it once its client is gone.
    return task(lambda: state.state == "cancelled")
