"""The BLAS threads under which a run computes."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import threadpoolctl


@contextlib.contextmanager
def numerics(threads: int | None) -> Iterator[None]:
    """Fix the BLAS threads, whose number changes bits. Overflow is reported as divergence."""
    with _thread_pools(len(sys.modules)).limit(limits=threads), np.errstate(all="ignore"):
        yield


def default_threads() -> int:
    """All cores, unless the caller has limited BLAS, as a job script or a grid search does."""
    pools = _thread_pools(len(sys.modules)).lib_controllers
    return min([os.process_cpu_count() or 1, *(pool.num_threads for pool in pools)])


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_imported: int) -> Any:
    # Looking for libraries takes milliseconds, and only an import can bring a new one.
    return threadpoolctl.ThreadpoolController().select(user_api="blas")
