"""Gathers the curves of scalar probes from runs and from the trials of sweeps."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import attrs
import numpy as np

from hinfsim import Array, InputError, Result, SweepResult
from hinfsim_hdf5 import TraceReader, Track

from .thinning import envelope, spread
from .view import View

MAX_POINTS = 120
MAX_TRIALS = 5000


@attrs.frozen
class Curve:
    time: Array
    values: Array
    status: str


@attrs.frozen
class Group:
    """Runs that differ in their seed only: a point of a sweep, or a single run."""

    label: str
    statuses: Mapping[Path, str]  # By folder.
    steps_per_epoch: int | None = None
    loss_target: float | None = None
    probes: tuple[str, ...] = ()

    @classmethod
    def like(cls, run: Result, label: str, statuses: Mapping[Path, str]) -> Self:
        scalars = [name for name, track in run.records.get("trace", {}).items() if is_scalar(track)]
        target = run.settings.get("stop", {}).get("loss")
        return cls(label, statuses, run.summary.get("steps_per_epoch"), target, tuple(scalars))

    def curves(self, probe: str, view: View) -> list[Curve]:
        found = []
        for folder, status in self.statuses.items() if probe in self.probes else ():
            try:
                (series,) = TraceReader.open(folder)[probe].values()
                if rows := view.rows(series.steps):
                    stretches = 1200 if len(self.statuses) == 1 else 300
                    found.append(Curve(*envelope(series, rows, stretches), status))
            except FileNotFoundError:  # It has not begun.
                continue
            except InputError as error:
                _skip(error, len(self.statuses))
        return found


def is_scalar(track: Track) -> bool:
    return [set(series.shape[1:]) <= {1} for series in track.values()] == [True]


def groups_of(result: Result | SweepResult, label: str) -> list[Group]:
    if isinstance(result, Result):
        return [Group.like(result, label, {result.folder or Path(): result.status})]
    sizes = [point["trials"] for point in result.points]
    starts, shown, groups = np.cumsum([0, *sizes]), spread(len(sizes), MAX_POINTS), []
    for p in shown:
        indices = starts[p] + spread(sizes[p], MAX_TRIALS // len(shown))
        trials = {i: result.trials[i] for i in indices}
        statuses = {result.folder / t["folder"]: t["status"] for t in trials.values()}
        group = Group(result.points[p]["label"], statuses)
        for i, folder in zip(indices, statuses, strict=True):
            try:
                if not group.probes and (folder / "trace.h5").exists():
                    group = Group.like(result[i], group.label, statuses)
            except InputError as error:
                _skip(error, len(result))
        groups.append(group)
    return groups


def _skip(error: InputError, runs: int) -> None:
    """One damaged trial must not cost the figure of all the others."""
    if runs == 1:
        raise error
    logging.getLogger("hinfsim").warning("A trial is left out. %s", error)
