"""Hands a sweep's trials to its workers, and keeps its summary and trials.csv."""

import collections
import contextlib
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any

import attrs

from ..assembly.registry import Registry, installed
from ..running.continuation import has_ended
from ..storage import document, folder
from ..storage.files import claimed, replacing
from ..support.settings import Table
from .grid import Sweep
from .jobs import STOP_FILE, Job, WarmUp
from .parcel import pack
from .plan import Plan
from .result import SweepResult, read_trials, trial_folders
from .workers import ClusterWorkers, LocalWorkers, Workers

ATTEMPTS = 2  # A worker's death may be no fault of its trial.
PUBLISH_SECONDS = 10.0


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
        parcel = pack(self.classes)
        with contextlib.closing(self._hire(plan)) as workers, claimed(path):
            folder.require_vacant(path)
            folder.write_scenario(path, plan.resolved())
            return self._complete(_Ledger(plan, path, self.registry, 0.0), workers, parcel)

    def resume(self, path: Path, overrides: Mapping[str, Any]) -> SweepResult:
        parcel = pack(self.classes)
        with claimed(path):
            summary, file = folder.read_summary(path), path / "scenario.toml"
            text, points = file.read_text("utf-8", "replace"), summary.get("points", [])
            is_unchanged = not overrides and summary.get("scenario") == text
            if is_unchanged and summary["status"] in ("converged", "finished"):
                return SweepResult.read(path, self.registry, trust=True)
            with document.located(file):
                table = document.overridden(document.read(file), overrides)
                plan = Plan.of(table, self.registry, path, overrides)
                before = document.parse(summary.get("scenario", text))
                plan.require_continues(before, points, read_trials(path, points))
            with contextlib.closing(self._hire(plan)) as workers:
                folder.write_scenario(path, plan.table)
                ledger = _Ledger(plan, path, self.registry, summary["seconds"])
                return self._complete(ledger, workers, parcel)

    def _hire(self, plan: Plan) -> Workers:
        if self.scheduler:
            return ClusterWorkers(self.scheduler)
        threads = max(scenario.threads or 1 for scenario in plan.scenarios)
        cores = os.process_cpu_count() or 1
        return LocalWorkers(self.workers or max(1, cores // threads), threads)

    def _complete(self, ledger: _Ledger, workers: Workers, parcel: bytes) -> SweepResult:
        jobs = list(ledger.unfinished(parcel))
        remaining = len(jobs)

        def tick() -> None:
            if self.interrupted():
                (ledger.path / STOP_FILE).touch()
            self.on_progress(ledger.total - remaining, ledger.total)
            if time.perf_counter() - ledger.published > PUBLISH_SECONDS:
                ledger.publish("running")

        (ledger.path / STOP_FILE).unlink(missing_ok=True)
        ledger.publish("running")
        if len(jobs) > 1 and workers.capacity > 1:
            _wait([workers.submit(WarmUp.for_jobs(jobs))], tick)
        for job, summary in self._outcomes(jobs, workers, tick):
            ledger.trials[job.name] = summary
            remaining -= summary["status"] != "interrupted"
            if summary["status"] in ("diverged", "failed"):
                report = "Trial %s %s: %s", job.name, summary["status"], summary["reason"]
                logging.getLogger("hinfsim").warning(*report)

        statuses = {summary["status"] for summary in ledger.trials.values()}
        if remaining:
            return ledger.publish("interrupted")
        if statuses & {"diverged", "failed"}:
            return ledger.publish("failed")
        return ledger.publish("converged" if statuses == {"converged"} else "finished")

    def _outcomes(
        self, jobs: list[Job], workers: Workers, tick: Callable[[], None]
    ) -> Iterator[tuple[Job, Table]]:
        waiting = collections.deque((job, 1) for job in jobs)
        active: dict[futures.Future[Any], tuple[Job, int]] = {}
        while active or (waiting and not self.interrupted()):
            while waiting and len(active) < workers.capacity and not self.interrupted():
                job, attempt = waiting.popleft()
                active[workers.submit(job)] = job, attempt
            for future in _wait(list(active), tick):
                job, attempt = active.pop(future)
                if not (future.cancelled() or future.exception()):
                    if summary := future.result():
                        yield job, summary
                elif attempt < ATTEMPTS or self.interrupted():
                    waiting.appendleft((job, attempt + 1))
                else:
                    yield job, job.fail("Its worker died, twice: it crashed or ran out of memory.")


def _wait(active: list[futures.Future[Any]], tick: Callable[[], None]) -> set[futures.Future[Any]]:
    done: set[futures.Future[Any]] = set()
    while active and not done:
        tick()
        done = futures.wait(active, 0.1, futures.FIRST_COMPLETED).done
    return done


class _Ledger:
    """The trials' summaries, and the sweep's own files that are made from them."""

    def __init__(self, plan: Plan, path: Path, registry: Registry, earlier_seconds: float) -> None:
        self.plan, self.path, self.registry = plan, path, registry
        self.points = plan.describe()
        self.total = len(self.points) * plan.trials
        self.trials = read_trials(path, self.points)
        self.scenario = (path / "scenario.toml").read_text("utf-8")
        self.published = time.perf_counter()
        self.started = self.published - earlier_seconds

    def unfinished(self, parcel: bytes) -> Iterator[Job]:
        # Trials run the folder's copy of a plugin file, so that later edits cannot mix in.
        stored = document.read(self.path / "scenario.toml")
        tables = (point.table for point in Sweep.of(stored).points(stored))
        for point, table, scenario in zip(self.points, tables, self.plan.scenarios, strict=True):
            for seed, name in trial_folders(point).items():
                if name not in self.trials or not has_ended(self.trials[name], scenario):
                    yield Job(self.path.absolute(), name, {**table, "seed": seed}, parcel)

    def publish(self, status: str) -> SweepResult:
        seconds = time.perf_counter() - self.started
        summary = {"status": status, "seconds": seconds, "points": self.points}
        summary = folder.stamped({**summary, "scenario": self.scenario})
        result = SweepResult.gather(summary, self.trials, self.path, self.registry)
        with replacing(self.path / "trials.csv") as file:
            file.write(result.to_csv().encode())
        folder.write_summary(self.path, result.summary)
        self.published = time.perf_counter()
        return result
