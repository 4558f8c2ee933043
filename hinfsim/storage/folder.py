"""A run folder: where one may go, and its scenario.toml and summary.json."""

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

from ..support.errors import InputError
from ..support.settings import Table
from ..support.text import json_safe
from ..version import SUMMARY_FORMAT, __version__, require_format
from . import document
from .files import is_claimed, replacing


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
    except FileNotFoundError, NotADirectoryError:
        pass
    except ValueError, TypeError:
        summary.update(status="interrupted", reason="summary.json is damaged; resume rewrites it")
    summary.setdefault("loss", None)
    require_format(summary["format"], SUMMARY_FORMAT, path)
    if summary["status"] == "running" and not (is_live or is_claimed(folder)):
        summary.update(status="interrupted", reason="its process was killed")
    return summary
