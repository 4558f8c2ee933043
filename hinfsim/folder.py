"""A run folder: claiming it, writing into it safely, and reading its summary."""

import contextlib
import fcntl
import json
import logging
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from . import document
from .components import Checkpointer
from .errors import InputError
from .registry import installed
from .settings import Table
from .state import Snapshot
from .text import json_safe
from .version import SUMMARY_FORMAT, __version__, require_format

LOCK_PATIENCE = 1.0  # Seconds: long enough to outlast a reader's glance, or a dying worker.


def fresh_path(name: str) -> Path:
    """A new folder under runs/. The random part keeps runs that start together apart."""
    return Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")


def holds_run(folder: Path) -> bool:
    """A scenario.toml with nothing of a run beside it may be the user's own."""
    is_ours = (folder / ".lock").exists() or (folder / "summary.json").exists()
    return is_ours and (folder / "scenario.toml").is_file()


def bytes_in(folder: Path) -> int:
    """What a run or sweep has stored so far."""
    paths = folder.rglob("*") if holds_run(folder) else ()
    return sum(path.stat().st_size for path in paths if path.is_file())


def require_run(folder: Path) -> None:
    if not holds_run(folder):
        raise InputError(f"{folder} is not a run folder: it lacks scenario.toml or summary.json.")


def require_vacant(folder: Path, observers: Iterable[str] = ()) -> None:
    """Refuse a folder in which a run would overwrite something."""
    if holds_run(folder):
        raise InputError(
            f"{folder} already holds a run. Choose another folder, or continue that run with: "
            f"hinfsim resume {folder}"
        )
    if not next(path for path in (folder, *folder.absolute().parents) if path.exists()).is_dir():
        raise InputError(f"{folder} cannot be a run folder: a file is in its place.")
    for pattern in (
        "scenario.toml",
        "summary.json",
        "trials.csv",
        *(f"{kind}.*" for kind in observers),
    ):
        for path in folder.glob(pattern):
            raise InputError(f"A run might overwrite {path}. Choose another folder.")


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if this process is killed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The file is never deleted, or two writers could lock two different files.
        is_read_only = (folder / ".lock").exists() and not os.access(folder, os.W_OK)
        lock = (folder / ".lock").open(
            "rb" if is_read_only else "ab"
        )  # An ended run needs no more.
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
def replacing(path: Path, backup: Path | None = None) -> Iterator[BinaryIO]:
    """Write a file under a temporary name, so that it appears whole or not at all.

    With a `backup`, the file that it replaces is kept there, and the folder is made durable too.
    """
    temporary = path.with_name(f".{path.name}.partial")
    try:
        temporary.unlink(missing_ok=True)  # It could be a link to some other file.
        with temporary.open("x+b") as file:
            yield file
            file.flush()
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


def write_scenario(folder: Path, table: Table) -> None:
    for name, content in document.files(table):
        (folder / name).parent.mkdir(exist_ok=True)
        with replacing(folder / name) as file:
            file.write(content)


def stamped(summary: Table) -> Table:
    """A summary as it is stored."""
    return json_safe({**summary, "format": SUMMARY_FORMAT, "version": __version__})


def write_summary(folder: Path, summary: Table) -> None:
    with replacing(folder / "summary.json") as file:
        file.write(json.dumps(summary, indent=2).encode() + b"\n")


def read_summary(folder: Path) -> Table:
    """The summary as it is now: a run that says it is running, but has no writer, was killed."""
    is_live = is_claimed(folder)
    path = folder / "summary.json"
    summary: Table = {"status": "running", "reason": "", "steps": 0, "epochs": 0.0, "seconds": 0.0}
    summary.update(metrics={}, format=SUMMARY_FORMAT)
    try:
        stored = dict(json.loads(path.read_bytes()))
        if any(type(stored.get(key, value)) is not type(value) for key, value in summary.items()):
            raise TypeError
        summary.update(stored)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (ValueError, TypeError):
        summary.update(status="interrupted", reason="summary.json is damaged; resume rewrites it")
    summary.setdefault("loss", None)
    require_format(summary["format"], SUMMARY_FORMAT, path)
    if summary["status"] == "running" and not (is_live or is_claimed(folder)):
        summary.update(status="interrupted", reason="its process was killed")
    return summary


def restore(folder: Path) -> Snapshot | None:
    """The folder's latest checkpoint, from whichever installed observer stored it."""
    for cls in installed().of_role("observer"):
        if issubclass(cls, Checkpointer) and (snapshot := cls.restore(folder)):
            return snapshot
    return None


def restore_trained(folder: Path, *, quietly: bool = False) -> Snapshot:
    """The checkpoint for `start_from`."""
    snapshot, summary = restore(folder), read_summary(folder)
    if snapshot is None:
        raise InputError(f"{folder} holds no checkpoint of a single run.")
    if summary["status"] == "running":
        raise InputError(f"{folder} is still running, so its weights are not settled.")
    require_trained(snapshot, summary, folder, quietly=quietly)
    return snapshot


def require_trained(
    snapshot: Snapshot, summary: Table, name: object, *, quietly: bool = False
) -> None:
    """Refuse untrained weights that stand in for a run's, and say so if they are behind it."""
    status = summary["status"]
    if snapshot.step == 0 and (summary["steps"] or status not in ("converged", "finished")):
        raise InputError(f"{name} has only its untrained weights saved; its status is {status}.")
    if snapshot.step != summary["steps"] and not quietly:
        message = "Using the checkpoint of step %d; the run reached step %d, with the status %s."
        logging.getLogger("hinfsim").warning(message, snapshot.step, summary["steps"], status)
