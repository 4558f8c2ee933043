"""Writing that survives a kill: one writer to a folder, and files that appear whole."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..support.errors import InputError

LOCK_PATIENCE = 1.0  # Seconds: long enough to outlast a reader's glance, or a dying worker.


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if this process is killed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The file is never deleted, or two writers could lock two different files.
        path = folder / ".lock"
        is_read_only = path.exists() and not os.access(folder, os.W_OK)
        lock = path.open("rb" if is_read_only else "ab")  # An ended run needs no more.
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
    with lock:
        deadline = time.monotonic() + LOCK_PATIENCE
        while not _try_lock(lock, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise InputError(f"{folder} is in use: another process is running it.")
            time.sleep(0.02)
        yield


def is_claimed(folder: Path) -> bool:
    with contextlib.suppress(OSError, InputError), (folder / ".lock").open("rb") as lock:
        return not _try_lock(lock, fcntl.LOCK_SH)
    return False


def _try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise InputError(f"{file.name} cannot be locked on this file system: {error}.") from None
    return True


@contextlib.contextmanager
def replacing(path: Path, backup: Path | None = None, *, sync: bool = True) -> Iterator[BinaryIO]:
    """Write a file under a temporary name, so that it appears whole or not at all.

    With a `backup`, the file that it replaces is kept there, and the folder is made durable too.
    Without `sync`, it is for the caller to make durable what must outlast a power cut.
    """
    temporary = path.with_name(f".{path.name}.partial")
    try:
        temporary.unlink(missing_ok=True)  # It could be a link to some other file.
        with temporary.open("x+b") as file:
            yield file
            file.flush()
            if sync:
                os.fsync(file.fileno())
        if backup and path.exists():
            path.replace(backup)
        temporary.replace(path)
        if backup:
            _sync(path.parent)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename is None:
            error.filename = str(path)
        raise


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network file systems cannot.
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
