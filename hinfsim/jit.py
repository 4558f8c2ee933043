"""Compile a plugin's kernels with numba, once per machine.

Importing this module imports numba, which is slow: import your kernels where they are first used.
"""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event


def kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Like `numba.njit(**options)`, with a disk cache that is safe to rely on.

    numba's own cache misses a change to a callee in another file. This one is renewed when any
    Python file in the kernel's folder changes.
    """
    options = {"error_model": "numpy", "nogil": True, **options}

    def decorate(function: Function) -> Function:
        # numba names its cache files after the function.
        function.__qualname__ += "_" + _source_digest(Path(function.__code__.co_filename).parent)
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # No cache folder is writable.
            return cast(Function, numba.njit(**options)(function))

    return decorate


@functools.cache
def _source_digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


class _Announcer(event.Listener):
    """Explains the pause that the first compilation causes."""

    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            logging.getLogger("hinfsim").info("Compiling kernels; later runs will reuse them.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
