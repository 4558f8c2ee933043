"""One run from start to summary, new or resumed, in a folder or in memory."""

import contextlib
import logging
import math
import platform
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ..assembly.checkpoints import restore
from ..assembly.registry import Registry
from ..assembly.scenario import Scenario, with_plugins
from ..assembly.start import require_room, start
from ..data.encoding import Array
from ..engine.components import Watcher
from ..engine.loop import drive
from ..engine.run import Run
from ..engine.state import Snapshot
from ..engine.stop import best_step
from ..storage import document, folder
from ..storage.files import claimed
from ..support.settings import Table, to_table
from .continuation import has_ended, require_reachable, require_same
from .result import Result

SUMMARY_SECONDS = 2.0


@attrs.frozen
class Runner:
    """The surroundings of a run: what it may use, who watches it, and what stops it."""

    registry: Registry
    interrupted: Callable[[], bool]
    watchers: Sequence[Watcher] = ()

    def begin(self, run: Run) -> Result:
        if run.folder is None:
            return self._complete(run, seconds=0.0)
        with claimed(run.folder):
            folder.require_vacant(run.folder, (o.kind for o in run.scenario.observers))
            folder.write_scenario(run.folder, run.scenario.to_table())
            return self._complete(run, seconds=0.0)

    def resume(self, path: Path, overrides: Mapping[str, Any]) -> Result:
        file = path / "scenario.toml"
        with claimed(path):
            with document.located(file):
                stored = document.read(file)
                table = document.overridden(stored, overrides)
                registry = with_plugins(self.registry, table)
                scenario = Scenario.from_table(table, registry)
            summary, snapshot = folder.read_summary(path), restore(path, registry)
            with document.located(file):
                before = snapshot.settings if snapshot else document.detach(stored)[0]
                require_same(before, {**table, "stop": to_table(scenario.stop)})
                is_saved = snapshot is None or snapshot.step == summary["steps"]
                if has_ended(summary, scenario) and (is_saved or summary["status"] == "diverged"):
                    return Result(summary, before, snapshot, path, self.registry)
                require_reachable(summary, scenario, snapshot.step if snapshot else 0)
                run = start(scenario, path, snapshot)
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
            if run.folder and run.scenario.plugins:
                error.add_note(f"A resume runs the copies in {run.folder / 'plugins'}; mend those.")
            raise
        summary = reporter.write(run)
        now = run.snapshot()
        snapshot: Snapshot | None = now
        if run.status == "diverged":
            registry = self.registry.extended(map(type, run.scenario.observers))
            snapshot = restore(run.folder, registry) if run.folder else None
        return Result(
            summary, now.settings, snapshot, run.folder, self.registry, run.records, run.model
        )


def prepare(scenario: Scenario, out: Path | None) -> Run:
    """A new run, once all that could refuse it has been checked."""
    run = start(scenario, out)
    require_room([run], out)
    if out:
        document.dumps(run.scenario.as_stored())
    return run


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
            "loss": _measured(run.latest_loss),
            "seconds": self.written - self.started,
            "metrics": {name: _measured(value) for name, value in run.evaluation.metrics.items()},
            "steps_per_epoch": run.steps_per_epoch,
            "stop": to_table(run.scenario.stop),
            "python": platform.python_version(),
            "numpy": np.__version__,
        }
        if step := best_step(run.state):
            summary["best_epoch"] = step // run.steps_per_epoch
        summary = folder.stamped(summary)
        if run.folder:
            folder.write_summary(run.folder, summary)
        return summary


def _measured(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
