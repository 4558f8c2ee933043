"""A run folder: claiming it, writing into it safely, and reading its summary."""

import contextlib
import fcntl
import json
import math
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal, overload

from . import document
from .components import Checkpointer
from .errors import InputError
from .registry import installed
from .settings import Table
from .state import Snapshot
from .version import SUMMARY_FORMAT, __version__, require_format

LOCK_PATIENCE = 1.0  # Seconds: long enough to outlast a reader's glance, or a dying worker.


def fresh_path(name: str) -> Path:
    """A new folder under runs/. The random part keeps runs that start together apart."""
    return Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")


def holds_run(folder: Path) -> bool:
    return (folder / "scenario.toml").is_file()


def require_run(folder: Path) -> None:
    if not holds_run(folder):
        raise InputError(f"{folder} is not a run folder: it has no scenario.toml.")


def require_vacant(folder: Path, observers: Iterable[str] = ()) -> None:
    """Refuse a folder in which a run would overwrite something."""
    if holds_run(folder):
        raise InputError(
            f"{folder} already holds a run. Choose another folder, or continue that run with: "
            f"hinfsim resume {folder}"
        )
    if not next(path for path in (folder, *folder.absolute().parents) if path.exists()).is_dir():
        raise InputError(f"{folder} cannot be a run folder: a file is in its place.")
    for pattern in ("summary.json", "trials.csv", *(f"{kind}.*" for kind in observers)):
        for path in folder.glob(pattern):
            raise InputError(f"A run might overwrite {path}. Choose another folder.")


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if this process is killed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The file is never deleted, or two writers could lock two different files.
        lock = (folder / ".lock").open("ab")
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
    with contextlib.suppress(FileNotFoundError), (folder / ".lock").open("rb") as lock:
        return not _try_lock(lock, fcntl.LOCK_SH)
    return False


def _try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def replacing(path: Path, backup: Path | None = None) -> Iterator[BinaryIO]:
    """Write a file under a temporary name, so that it appears whole or not at all.

    The file that it replaces becomes `backup`, if that is given.
    """
    temporary = path.with_name(f".{path.name}.partial")
    try:
        with temporary.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if backup and path.exists():
            path.replace(backup)
        temporary.replace(path)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename is None:
            error.filename = str(path)
        raise


def write_scenario(folder: Path, table: Table) -> None:
    for name, content in document.files(table):
        (folder / name).parent.mkdir(exist_ok=True)
        with replacing(folder / name) as file:
            file.write(content)


def stamped(summary: Table) -> Table:
    """A summary with its versions, and with null for any number that JSON lacks."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list):
            return [finite(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return finite({**summary, "format": SUMMARY_FORMAT, "version": __version__})


def write_summary(folder: Path, summary: Table) -> None:
    with replacing(folder / "summary.json") as file:
        file.write(json.dumps(summary, indent=2).encode() + b"\n")


def read_summary(folder: Path) -> Table:
    """The summary as it is now: a run that says it is running, but has no writer, was killed."""
    is_live = is_claimed(folder)
    path = folder / "summary.json"
    summary = {"status": "running", "steps": 0, "epochs": 0.0, "loss": None, "seconds": 0.0}
    summary.update(metrics={}, reason="", format=SUMMARY_FORMAT)
    try:
        summary.update(json.loads(path.read_bytes()))
    except FileNotFoundError:
        pass
    except (ValueError, TypeError):
        summary.update(status="interrupted", reason="summary.json is damaged; resume rewrites it")
    require_format(summary["format"], SUMMARY_FORMAT, path)
    if summary["status"] == "running" and not (is_live or is_claimed(folder)):
        summary.update(status="interrupted", reason="its process was killed")
    return summary


@overload
def restore(folder: Path, *, required: Literal[True]) -> Snapshot: ...
@overload
def restore(folder: Path) -> Snapshot | None: ...
def restore(folder: Path, *, required: bool = False) -> Snapshot | None:
    """The folder's latest checkpoint, from whichever installed observer stored it."""
    for cls in installed().of_role("observer"):
        if issubclass(cls, Checkpointer) and (snapshot := cls.restore(folder)):
            return snapshot
    if required:
        raise InputError(f"{folder} holds no checkpoint.")
    return None
