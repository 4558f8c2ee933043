"""`run`, `resume`, `load` and `check`: what Python and the command line both call."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .assembly.registry import installed
from .assembly.scenario import ROLES, Scenario, as_table
from .engine.components import Component
from .engine.run import Run
from .running.progress import Progress
from .running.result import Result
from .running.runner import Runner, prepare
from .running.signals import Signals, deferred_signals
from .storage import document, folder
from .support.errors import InputError
from .support.settings import Table
from .sweeps.dispatch import Dispatcher
from .sweeps.plan import Plan
from .sweeps.result import SweepResult

type Source = str | Path | Mapping[str, Any] | Scenario


def run(
    scenario: Source,
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    components: Iterable[type] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Result | SweepResult:
    """Run a scenario, and return its `Result`, or a `SweepResult` if it has a [sweep].

    Args:
        scenario: A file, a bundled scenario's name, a dict of the same tables, or a `Scenario`.
        out: The run folder. With none, a run records in memory, and a sweep goes under runs/.
        overrides: Values by dotted key, like `--set`. None removes a key.
        components: Classes that the scenario names and no installed plugin offers.
        workers: Local processes for a sweep; by default, as many as the cores can serve.
        scheduler: The address of a dask scheduler, to run a sweep on its workers.
        progress: Show progress on standard error.
    """
    path = None if out is None else Path(out)
    if path:
        folder.require_vacant(path)
    classes = _classes(scenario, overrides or {}, components)
    prepared = _prepare(scenario, path, overrides or {}, classes)
    with _supervised(progress) as (signals, bar):
        if isinstance(prepared, Plan):
            dispatcher = Dispatcher(classes, signals, workers, scheduler, bar.show_trials)
            return signals.release(dispatcher.begin(prepared, path or folder.fresh_path("sweep")))
        _require_no_workers(workers, scheduler)
        return signals.release(
            Runner(installed().extended(classes), signals, [bar]).begin(prepared)
        )


def resume(
    path: str | Path,
    *,
    overrides: Mapping[str, Any] | None = None,
    components: Iterable[type] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Result | SweepResult:
    """Continue a run or a sweep to the result that it would have had unbroken.

    The arguments are those of `run`, but `overrides` may only move [stop] or a data path.
    """
    path, classes, changes = Path(path), tuple(components), overrides or {}
    with _supervised(progress) as (signals, bar):
        if _is_sweep(path):
            dispatcher = Dispatcher(classes, signals, workers, scheduler, bar.show_trials)
            return signals.release(dispatcher.resume(path, changes))
        _require_no_workers(workers, scheduler)
        runner = Runner(installed().extended(classes), signals, [bar])
        return signals.release(runner.resume(path, changes))


def load(
    path: str | Path, *, trust: bool = False, components: Iterable[type] = ()
) -> Result | SweepResult:
    """The `Result` or `SweepResult` in a folder, which may still be running.

    No code from the folder runs, unless `trust` is set and the model is defined there.
    """
    path = Path(path)
    reader = SweepResult if _is_sweep(path) else Result
    return reader.read(path, installed().extended(components), trust=trust)


def check(scenario: Source, *, overrides: Mapping[str, Any] | None = None) -> Table:
    """Refuse what `run` would refuse; otherwise return the tables with every default.

    A sweep gets the defaults that all its points share.
    """
    changes = overrides or {}
    prepared = _prepare(scenario, Path("runs"), changes, _classes(scenario, changes, ()))
    return prepared.resolved() if isinstance(prepared, Plan) else prepared.scenario.to_table()


def _prepare(
    source: Source, out: Path | None, overrides: Mapping[str, Any], classes: tuple[type, ...]
) -> Run | Plan:
    if isinstance(source, Scenario) and not overrides:
        return prepare(source, out)
    file = document.find(source) if isinstance(source, str | Path) else None
    with document.located(file and (file if file == Path(str(source)) else file.name)):
        if isinstance(source, Scenario):
            table = source.to_table() | {role: as_table(getattr(source, role)) for role in ROLES}
        else:
            table = document.read(file) if file else document.anchor(_tables(source), Path.cwd())
        overrides = _tables(overrides)
        table = document.overridden(table, overrides)
        registry = installed().extended(classes)
        if "sweep" in table:
            return Plan.of(table, registry, out or Path("runs"), overrides)
        return prepare(Scenario.from_table(table, registry), out)


def _tables(values: Any) -> Table:
    return {key: as_table(value) for key, value in values.items()}


def _classes(
    source: Source, overrides: Mapping[str, Any], components: Iterable[type]
) -> tuple[type, ...]:
    given = [*overrides.values()]
    if isinstance(source, Scenario):
        given += source.components()
    elif isinstance(source, Mapping):
        given += source.values()
    own = [type(value) for value in given if isinstance(value, Component)]
    return tuple(cls for cls in (*components, *own) if cls not in installed().packages)


def _is_sweep(path: Path) -> bool:
    folder.require_run(path)
    with document.located(path / "scenario.toml"):
        return "sweep" in document.read_as_written(path / "scenario.toml")


def _require_no_workers(workers: int | None, scheduler: str | None) -> None:
    if scheduler or (workers or 1) > 1:
        raise InputError("Workers and a scheduler are for sweeps, and there is no [sweep] here.")


@contextlib.contextmanager
def _supervised(show_progress: bool) -> Iterator[tuple[Signals, Progress]]:
    progress = Progress(visible=show_progress)
    try:
        with deferred_signals() as signals:
            yield signals, progress
    finally:
        progress.stop()
