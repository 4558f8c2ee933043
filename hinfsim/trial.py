"""One run from start to summary, new or resumed, in a folder or in memory."""

import contextlib
import logging
import platform
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from . import document, folder
from .assembly import require_room, start
from .components import Watcher
from .document import Key
from .encoding import Array
from .errors import InputError, SettingError
from .loop import drive
from .registry import Registry
from .result import Result
from .scenario import Scenario
from .settings import Table, spell, to_table
from .state import Run, Snapshot

ENDED = ("converged", "finished", "diverged")
SUMMARY_SECONDS = 2.0


@attrs.frozen
class Trial:
    """The surroundings of a run: what it may use, who watches it, and what stops it."""

    registry: Registry
    interrupted: Callable[[], bool]
    watchers: Sequence[Watcher] = ()

    def begin(self, run: Run) -> Result:
        if run.folder is None:
            return self._complete(run, seconds=0.0)
        with folder.claimed(run.folder):
            folder.require_vacant(run.folder, (o.kind for o in run.scenario.observers))
            folder.write_scenario(run.folder, run.scenario.to_table())
            return self._complete(run, seconds=0.0)

    def resume(self, path: Path, overrides: Mapping[str, Any]) -> Result:
        with folder.claimed(path):
            summary, snapshot = folder.read_summary(path), folder.restore(path)
            with document.located(path / "scenario.toml"):
                stored = document.read(path / "scenario.toml")
                table = document.overridden(stored, overrides)
                scenario = Scenario.from_table(table, self.registry)
                before = snapshot.settings if snapshot else document.detach(stored)[0]
                require_same(before, {**table, "stop": to_table(scenario.stop)})
                is_saved = snapshot is None or snapshot.step == summary["steps"]
                if has_ended(summary, scenario) and (is_saved or summary["status"] == "diverged"):
                    return Result(
                        summary, document.detach(stored)[0], snapshot, path, self.registry
                    )
                if snapshot is None and summary["status"] in ENDED:
                    raise InputError("This run has no checkpoint, so it cannot be extended.")
                run = start(scenario, path, snapshot)
                if scenario.stop.last_step(run) < run.step:
                    raise SettingError("stop", f"ends before step {run.step}, where the run is.")
                require_room([run], path)
            if snapshot is None:
                logging.getLogger("hinfsim").info("There is no checkpoint, so the run starts over.")
            folder.write_scenario(path, run.scenario.to_table())
            return self._complete(run, summary["seconds"])

    def _complete(self, run: Run, seconds: float) -> Result:
        reporter = _Reporter(seconds)
        try:
            reporter.write(run)
            drive(run, [reporter, *self.watchers], self.interrupted)
        except Exception as error:
            run.status, run.reason = "failed", f"{type(error).__name__}: {error}"
            with contextlib.suppress(OSError):
                reporter.write(run)
            raise
        summary = reporter.write(run)
        now = run.snapshot()
        snapshot: Snapshot | None = now
        if run.status == "diverged":
            snapshot = folder.restore(run.folder) if run.folder else None
        return Result(
            summary, now.settings, snapshot, run.folder, self.registry, run.records, run.model
        )


def prepare(scenario: Scenario, out: Path | None) -> Run:
    """A new run, once all that could refuse it has been checked."""
    run = start(scenario, out)
    require_room([run], out)
    if out:
        document.dumps(document.detach(run.scenario.to_table())[0])
    return run


def has_ended(summary: Table, scenario: Scenario) -> bool:
    """Whether the run ended under this scenario's [stop]."""
    return summary["status"] in ENDED and summary.get("stop") == to_table(scenario.stop)


def is_movable(key: Key) -> bool:
    """Whether a key may change on resume, because the steps already taken did not depend on it."""
    if key[0] == "stop":
        return key[-1] != "validation_fraction"
    return document.is_path_key(key[-1]) or key[:2] == ("observers", "checkpoint")


def require_same(before: Table, table: Table) -> None:
    """Refuse, by name, a setting that differs from the one that the run had."""
    after = document.detach(table)[0]
    off = [key for key, value in document.flatten(after).items() if value is False]
    for key, old, new in document.differences(before, after):
        is_off = key[0] == "observers" and key[:2] in off
        is_moved = is_movable(key) and (key[0] != "start_from" or None not in (old, new))
        if not (is_moved or is_off):
            raise SettingError(
                ".".join(key),
                f"{'is gone' if new is None else f'= {spell(new)}'}, but this run has "
                f"{'no such setting' if old is None else spell(old)}. A resume can only change "
                "[stop], paths and checkpointing, or switch an observer off. "
                "To go on with other settings, use start_from.",
            )


class _Reporter(Watcher):
    """Keeps summary.json up to date, for anyone who looks while the run goes on."""

    def __init__(self, earlier_seconds: float) -> None:
        self.written = time.perf_counter()
        self.started = self.written - earlier_seconds

    def due(self, run: Run) -> None:
        return None

    def after_span(self, run: Run, steps: Array, losses: Array) -> None:
        if run.status == "running" and time.perf_counter() - self.written > SUMMARY_SECONDS:
            self.write(run)

    def write(self, run: Run) -> Table:
        self.written = time.perf_counter()
        summary = {
            "status": run.status,
            "reason": run.reason,
            "steps": run.step,
            "epochs": run.epochs,
            "loss": run.latest_loss,
            "seconds": self.written - self.started,
            "metrics": {name: float(value) for name, value in run.evaluation.metrics.items()},
            "steps_per_epoch": run.steps_per_epoch,
            "stop": to_table(run.scenario.stop),
            "python": platform.python_version(),
            "numpy": np.__version__,
        }
        if best_step := int(run.state.get("best_step", 0)):
            summary["best_epoch"] = best_step // run.steps_per_epoch
        summary = folder.stamped(summary)
        if run.folder:
            folder.write_summary(run.folder, summary)
        return summary
