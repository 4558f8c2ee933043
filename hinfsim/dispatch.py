"""Runs a sweep's trials, each as an ordinary run in a folder of its own."""

import collections
import contextlib
import logging
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any

import attrs

from . import document, folder
from .assembly import require_room, start
from .components import Span
from .errors import InputError, SettingError
from .limits import available_cores
from .registry import Registry, installed
from .scenario import Scenario
from .settings import Table
from .sweep import Point, Sweep
from .sweep_result import SweepResult, trial_folders
from .trial import Trial, has_ended, is_movable, prepare, require_same
from .version import SCENARIO_FORMAT
from .workers import ClusterWorkers, LocalWorkers, Workers

STOP_FILE = ".stop"  # Tells trials to checkpoint and return, on whichever machine they are.
ATTEMPTS = 2  # A worker's death may be no fault of its trial.


@attrs.frozen
class Plan:
    """A sweep of which every point has been checked."""

    table: Table
    trials: int
    points: list[Point]
    scenarios: list[Scenario]
    digests: list[str]

    @classmethod
    def of(
        cls, table: Table, registry: Registry, out: Path, overrides: Mapping[str, Any]
    ) -> "Plan":
        sweep = Sweep.of(table)
        points = list(sweep.points(table))
        scenarios, digests = [], []
        for point in points:
            with document.located(point.label if len(points) > 1 else None):
                _require_applied(overrides, table, point)
                scenarios.append(Scenario.from_table(point.table, registry))
        document.dumps(document.detach(table)[0])

        def started() -> Iterator[Any]:
            for point, scenario in zip(points, scenarios, strict=True):
                with document.located(point.label if len(points) > 1 else None):
                    run = start(scenario, out)
                digests.append(run.data_digest)
                yield run

        require_room(started(), out, sweep.trials)
        return cls(table, sweep.trials, points, scenarios, digests)

    def describe(self) -> list[Table]:
        """The points, as the summary lists them."""
        return [
            {
                "label": point.label,
                "case": point.case,
                # JSON has no infinity, and a grid often has.
                "values": {k: str(v) if v in (float("inf"),) else v for k, v in values.items()},
                "folder": point.folder,
                "seed": scenario.seed,
                "trials": self.trials,
                "data_digest": digest,
            }
            for point, scenario, digest in zip(
                self.points, self.scenarios, self.digests, strict=True
            )
            for values in [document.detach(point.values)[0]]
        ]


def _require_applied(overrides: Mapping[str, Any], table: Table, point: Point) -> None:
    base, varied = document.flatten(table), document.flatten(point.table)
    for dotted in overrides:
        key = document.split_key(dotted)
        if key[0] != "sweep" and key in base and varied.get(key) is not base[key]:
            raise SettingError(
                dotted,
                "is decided by [sweep], so setting it would have no effect. "
                f"Set sweep.grid.{dotted}=[…] or change the case.",
            )


@attrs.frozen
class Job:
    """One trial, as it is sent to a worker."""

    sweep: Path
    name: str
    table: Table
    classes: tuple[type, ...]

    def __call__(self, abandoned: Callable[[], bool]) -> Table:
        """Start or resume the trial, and return its summary. An error is part of the summary."""
        path, stop_file = self.sweep / self.name, self.sweep / STOP_FILE
        if stop_file.exists():
            return {}
        if not folder.holds_run(self.sweep):
            return self.fail(f"The worker cannot see {self.sweep}; it needs a shared file system.")
        try:
            trial = Trial(
                installed().extended(self.classes), lambda: stop_file.exists() or abandoned()
            )
            if not folder.holds_run(path):
                return trial.begin(
                    prepare(Scenario.from_table(self.table, trial.registry), path)
                ).summary
            return trial.resume(path, self._moved()).summary
        except Exception as error:
            with contextlib.suppress(OSError):
                path.mkdir(parents=True, exist_ok=True)
                (path / "error.txt").write_text(traceback.format_exc(), encoding="utf-8")
            return self.fail(f"{type(error).__name__}: {error}")

    def fail(self, reason: str) -> Table:
        path = self.sweep / self.name
        summary = {**folder.read_summary(path), "status": "failed", "reason": reason}
        if folder.holds_run(self.sweep) and not folder.is_claimed(path):
            with contextlib.suppress(OSError, InputError), folder.claimed(path):
                folder.write_summary(path, summary)
        return summary

    def _moved(self) -> Table:
        """What a resumed sweep may have changed. The trial's own scenario has the rest."""
        moved = {
            ".".join(key): value
            for key, value in document.flatten(self.table).items()
            if is_movable(key) or (key[0] == "observers" and len(key) == 2 and value is False)
        }
        return {**dict.fromkeys(("stop.epochs", "stop.steps", "stop.loss")), **moved}


@attrs.frozen
class _WarmUp:
    """Takes a step at each point, so that one worker compiles the kernels for all."""

    tables: list[Table]
    classes: tuple[type, ...]

    def __call__(self, abandoned: Callable[[], bool]) -> None:
        for table in self.tables:
            with contextlib.suppress(Exception):  # The trial will report it.
                run = start(Scenario.from_table(table, installed().extended(self.classes)))
                run.take(Span(1, wants_losses=True))


@attrs.frozen
class Dispatcher:
    """The surroundings of a sweep: its workers, who watches it, and what stops it."""

    classes: tuple[type, ...]
    interrupted: Callable[[], bool]
    workers: int | None
    scheduler: str | None
    on_progress: Callable[[int, int], None]

    @property
    def registry(self) -> Registry:
        return installed().extended(self.classes)

    def begin(self, plan: Plan, path: Path) -> SweepResult:
        with contextlib.closing(self._hire(plan)) as workers, folder.claimed(path):
            folder.require_vacant(path)
            folder.write_scenario(path, {"format": SCENARIO_FORMAT, **plan.table})
            return self._complete(plan, path, workers, seconds=0.0)

    def resume(self, path: Path, overrides: Mapping[str, Any]) -> SweepResult:
        with folder.claimed(path):
            summary = folder.read_summary(path)
            with document.located(path / "scenario.toml"):
                stored = document.read(path / "scenario.toml")
                table = document.overridden(stored, overrides)
                plan = Plan.of(table, self.registry, path, overrides)
                _require_continuation(summary, stored, plan)
            with contextlib.closing(self._hire(plan)) as workers:
                folder.write_scenario(path, table)
                return self._complete(plan, path, workers, summary["seconds"])

    def _hire(self, plan: Plan) -> Workers:
        if self.scheduler:
            return ClusterWorkers(self.scheduler)
        threads = max(scenario.threads or 1 for scenario in plan.scenarios)
        return LocalWorkers(self.workers or max(1, available_cores() // threads), threads)

    def _complete(self, plan: Plan, path: Path, workers: Workers, seconds: float) -> SweepResult:
        started = time.perf_counter() - seconds
        points = plan.describe()
        # Trials run the copies in the folder, so that later edits to a plugin file cannot mix in.
        stored = document.read(path / "scenario.toml")
        tables = [point.table for point in Sweep.of(stored).points(stored)]
        summaries, jobs = {}, []
        for point, table, scenario in zip(points, tables, plan.scenarios, strict=True):
            for seed, name in trial_folders(point).items():
                if folder.holds_run(path / name):
                    summaries[name] = folder.read_summary(path / name)
                if name not in summaries or not has_ended(summaries[name], scenario):
                    jobs.append(Job(path.absolute(), name, {**table, "seed": seed}, self.classes))

        def publish(status: str) -> SweepResult:
            summary = {
                "status": status,
                "seconds": time.perf_counter() - started,
                "points": points,
                "scenario": document.dumps(document.detach(stored)[0]),
            }
            result = SweepResult.gather(folder.stamped(summary), summaries, path, self.registry)
            with folder.replacing(path / "trials.csv") as file:
                file.write(result.to_csv().encode())
            folder.write_summary(path, result.summary)
            return result

        (path / STOP_FILE).unlink(missing_ok=True)
        publish("running")
        total = len(points) * plan.trials
        remaining = len(jobs)
        self.on_progress(total - remaining, total)
        if len(jobs) > 1 and workers.capacity > 1:
            self._wait(path, [workers.submit(_WarmUp(_one_of_each_kind(tables), self.classes))])
        for job, summary in self._outcomes(jobs, workers, path):
            summaries[job.name] = summary
            remaining -= summary["status"] != "interrupted"
            if summary["status"] in ("diverged", "failed"):
                report = "Trial %s %s: %s", job.name, summary["status"], summary["reason"]
                logging.getLogger("hinfsim").warning(*report)
            self.on_progress(total - remaining, total)
        statuses = {summary["status"] for summary in summaries.values()}
        if remaining:
            return publish("interrupted")
        if statuses & {"diverged", "failed"}:
            return publish("failed")
        return publish("converged" if statuses == {"converged"} else "finished")

    def _outcomes(
        self, jobs: list[Job], workers: Workers, path: Path
    ) -> Iterator[tuple[Job, Table]]:
        waiting = collections.deque((job, 1) for job in jobs)
        active: dict[futures.Future[Table], tuple[Job, int]] = {}
        while active or (waiting and not self.interrupted()):
            while waiting and len(active) < workers.capacity and not self.interrupted():
                active[workers.submit(waiting[0][0])] = waiting[0]
                waiting.popleft()
            for future in self._wait(path, list(active)):
                job, attempt = active.pop(future)
                if not (future.cancelled() or future.exception()):
                    if summary := future.result():
                        yield job, summary
                elif attempt < ATTEMPTS or self.interrupted():
                    waiting.appendleft((job, attempt + 1))
                else:
                    yield job, job.fail("Its worker died, twice: it crashed or ran out of memory.")

    def _wait(self, path: Path, active: list[futures.Future[Any]]) -> set[futures.Future[Any]]:
        while active:
            if self.interrupted():
                (path / STOP_FILE).touch()
            if done := futures.wait(active, 0.1, futures.FIRST_COMPLETED).done:
                return done
        return set()


def _one_of_each_kind(tables: list[Table]) -> list[Table]:
    def kinds(table: Table) -> tuple[Any, ...]:
        return tuple(table.get(role, {}).get("kind") for role in ("model", "learner"))

    return list({kinds(table): table for table in reversed(tables)}.values())


def _require_continuation(summary: Table, stored: Table, plan: Plan) -> None:
    """Refuse changed settings and data. More trials are welcome."""
    text = summary.get("scenario")
    before = document.parse(text) if text else document.detach(stored)[0]
    if plan.trials > Sweep.of(before).trials:
        before = document.assigned(before, ("sweep", "trials"), plan.trials)
    require_same(before, plan.table)
    for point, digest in zip(summary.get("points", []), plan.digests, strict=False):
        if point["data_digest"] != digest:
            raise SettingError("dataset", f"has changed since the sweep began ({point['label']}).")
