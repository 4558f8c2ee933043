"""What a sweep sends to its workers."""

import contextlib
import pickle
import traceback
from collections.abc import Callable
from pathlib import Path

import attrs

from ..assembly.registry import Registry, installed
from ..assembly.scenario import Scenario
from ..assembly.start import start
from ..engine.components import Span
from ..engine.threads import numerics
from ..running.continuation import movable
from ..running.runner import Runner, prepare
from ..storage import folder
from ..storage.files import claimed
from ..support.errors import InputError
from ..support.settings import Table

STOP_FILE = ".stop"  # Tells trials to checkpoint and return, on whichever machine they are.


@attrs.frozen
class Job:
    """One trial."""

    sweep: Path
    name: str
    table: Table
    parcel: bytes  # Unpacked by the trial, so that a failure is not taken for its worker's death.

    @property
    def path(self) -> Path:
        return self.sweep / self.name

    def registry(self) -> Registry:
        return installed().extended(pickle.loads(self.parcel))

    def __call__(self, abandoned: Callable[[], bool]) -> Table | None:
        """Start or resume the trial, and return its summary. An error is part of the summary."""
        stop_file, error_file = self.sweep / STOP_FILE, self.path / "error.txt"
        if stop_file.exists():
            return None
        if not folder.holds_run(self.sweep):
            return self.fail(f"The worker cannot see {self.sweep}; it needs a shared file system.")
        try:
            error_file.unlink(missing_ok=True)
            registry = self.registry()
            runner = Runner(registry, lambda: stop_file.exists() or abandoned())
            if folder.holds_run(self.path):
                moved = {".".join(key): value for key, value in movable(self.table).items()}
                return runner.resume(self.path, {**moved, "stop": self.table["stop"]}).summary
            (self.path / "summary.json").unlink(missing_ok=True)  # That of a failed start.
            return runner.begin(
                prepare(Scenario.from_table(self.table, registry), self.path)
            ).summary
        except Exception as error:
            summary = self.fail(f"{type(error).__name__}: {error}")
            with contextlib.suppress(OSError):
                error_file.write_text(traceback.format_exc(), encoding="utf-8")
            return summary

    def fail(self, reason: str) -> Table:
        summary = {**folder.read_summary(self.path), "status": "failed", "reason": reason}
        if folder.holds_run(self.sweep):
            with contextlib.suppress(OSError, InputError), claimed(self.path):
                folder.write_summary(self.path, summary)
        return summary


@attrs.frozen
class WarmUp:
    """Takes a step with each kind of model and learner, so that one worker compiles for all."""

    jobs: list[Job]

    @classmethod
    def for_jobs(cls, jobs: list[Job]) -> WarmUp:
        def kinds(job: Job) -> tuple[str, ...]:
            return tuple(job.table.get(role, {}).get("kind") for role in ("model", "learner"))

        return cls(list({kinds(job): job for job in reversed(jobs)}.values()))

    def __call__(self, abandoned: Callable[[], bool]) -> None:
        for job in self.jobs:
            with contextlib.suppress(Exception):  # The trial will report it.
                run = start(Scenario.from_table(job.table, job.registry()))
                with numerics(run.scenario.threads):
                    run.take(Span(1, wants_losses=True))
