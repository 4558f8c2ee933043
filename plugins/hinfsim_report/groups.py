"""Gathers the curves of scalar probes from runs and from the trials of sweeps."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import attrs
import numpy as np

from hinfsim import Array, InputError, Result, SweepResult
from hinfsim_hdf5 import Trace, Track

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
    in_sweep: bool = False

    @classmethod
    def like(cls, run: Result, label: str, statuses: Mapping[Path, str]) -> Self:
        scalars = [name for name, track in run.records.get("trace", {}).items() if is_scalar(track)]
        target = run.settings.get("stop", {}).get("loss")
        return cls(label, statuses, run.summary.get("steps_per_epoch"), target, tuple(scalars))

    def curves(self, probe: str, view: View, stretches: int) -> list[Curve]:
        found = []
        for folder, status in self.statuses.items() if probe in self.probes else ():
            with _passing_damage() if self.in_sweep else contextlib.nullcontext():
                trace = Trace.recall(folder)
                track = trace.get(probe) if trace else None
                if track and (rows := view.rows(track.timeline)):
                    (series,) = track.values()
                    found.append(Curve(*envelope(series, rows, stretches), status))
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
            with _passing_damage():
                if not group.probes and Trace.recall(folder):
                    group = Group.like(result[i], group.label, statuses)
        groups.append(attrs.evolve(group, in_sweep=True))
    return groups


@contextlib.contextmanager
def _passing_damage() -> Iterator[None]:
    """One damaged trial must not cost the figure of all the others."""
    try:
        yield
    except InputError as error:
        logging.getLogger("hinfsim").warning("%s", error)
