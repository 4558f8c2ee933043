"""Finds a folder's checkpoint, and says whether its weights are fit to use."""

import logging
from pathlib import Path

from ..engine.components import Checkpointer
from ..engine.state import Snapshot
from ..storage.folder import read_summary
from ..support.errors import InputError
from ..support.settings import Table
from .registry import Registry, installed


def restore(folder: Path, registry: Registry) -> Snapshot | None:
    """The folder's latest checkpoint, from whichever observer stored it."""
    for cls in registry.of_role("observer"):
        if issubclass(cls, Checkpointer) and (snapshot := cls.restore(folder)):
            return snapshot
    return None


def restore_trained(folder: Path, *, quietly: bool = False) -> Snapshot:
    """The checkpoint for `start_from`."""
    snapshot, summary = restore(folder, installed()), read_summary(folder)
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
        reached = max(summary["steps"], snapshot.step)  # A killed run's summary may lag.
        message = "Using the checkpoint of step %d; the run reached at least %d (status %s)."
        logging.getLogger("hinfsim").warning(message, snapshot.step, reached, status)
