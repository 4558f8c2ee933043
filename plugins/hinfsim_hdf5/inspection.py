"""`hinfsim inspect`: what a run or a sweep holds, from stored values only."""

import json
import logging
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

import hinfsim
from hinfsim import Result, SweepResult, print_table, printable

from .reader import Track

HEALTH_SAMPLE = 1000  # The most trials whose checkpoints are read for a sweep's health.


@click.command()
@click.argument("path", metavar="DIR", type=Path)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--trust", is_flag=True, help="Run the folder's own Python files if need be.")
def inspect(path: Path, as_json: bool, trust: bool) -> None:
    """Show a run's or a sweep's status and contents, even live."""
    result = hinfsim.load(path, trust=trust)
    details = _run_details(result) if isinstance(result, Result) else _sweep_details(result)
    if as_json:
        click.echo(json.dumps(hinfsim.json_safe({**result.summary, **details}), indent=2))
        return
    if isinstance(result, Result):
        _print_run(result, details)
    else:
        _print_sweep(result, details)
    if result.status == "interrupted":
        click.echo(printable(f"\nTo continue: hinfsim resume {path}"))


def _run_details(result: Result) -> dict[str, Any]:
    trace = result.records.get("trace", {})
    return {
        "settings": result.settings,
        "checkpoint_step": result.checkpoint.step if result.checkpoint else None,
        "health": dict(result.health),
        "probes": {name: _describe(track) for name, track in trace.items()},
    }


def _describe(track: Track) -> dict[str, Any]:
    parts = {name: dict(zip(s.axes, s.shape, strict=True)) for name, s in track.items()}
    last_step = int(track.timeline[-1]) if len(track.timeline) else None
    return {"rows": len(track.timeline), "last_step": last_step, "parts": parts}


def _sweep_details(sweep: SweepResult) -> dict[str, Any]:
    started = [i for i, trial in enumerate(sweep.trials) if trial["steps"]]
    details: dict[str, Any] = {"health_trials": 0, "probes": {}}
    values: dict[str, list[float]] = {}
    for index in started[:: max(1, math.ceil(len(started) / HEALTH_SAMPLE))]:
        try:
            trial = sweep[index]
            for name, value in trial.health.items():
                values.setdefault(name, []).append(value)
            details["probes"] = details["probes"] or _run_details(trial)["probes"]
            details["health_trials"] += 1
        except hinfsim.InputError as error:  # One damaged trial must not hide the others.
            logging.getLogger("hinfsim").warning("%s", error)
    return {**details, "health": {k: {"min": min(v), "max": max(v)} for k, v in values.items()}}


def _print_run(result: Result, details: dict[str, Any]) -> None:
    print_table((), result.facts().items())
    _section("Settings", list(_settings_rows(result.settings)))
    if result.checkpoint:
        health = [(name, f"{value:.5g}") for name, value in details["health"].items()]
        _section("Checkpoint", [("step", f"{result.checkpoint.step:,}"), *health])
    _section("Trace", list(_probe_rows(details["probes"])))


def _print_sweep(sweep: SweepResult, details: dict[str, Any]) -> None:
    seconds = sweep.summary["seconds"]
    click.echo(printable(f"A sweep of {len(sweep):,} trials: {sweep.status}, {seconds:,.1f} s\n"))
    print_table(*sweep.table())
    failures = [(f["folder"], f["status"], f["reason"]) for f in sweep.summary["failures"]]
    _section("Failures", failures)
    _section(
        "Scenario", [(line,) for line in sweep.summary.get("scenario", "").splitlines() if line]
    )
    health = [(name, "{min:.5g} to {max:.5g}".format(**v)) for name, v in details["health"].items()]
    _section(f"Checkpoints of {details['health_trials']:,} trials", health)
    _section("Trace of the first trial", list(_probe_rows(details["probes"])))


def _section(title: str, rows: list[Any]) -> None:
    if rows:
        click.echo(f"\n{title}")
        print_table((), [(f"  {label}", *cells) for label, *cells in rows])


def _settings_rows(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if name == "observers":
            yield from _settings_rows(value)
        else:
            yield name, _inline(value).removeprefix("{").removesuffix("}")


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {_inline(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=str).replace("Infinity", "inf")


def _probe_rows(probes: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """A row for each shape that a probe's parts have, since a deep network repeats a few."""
    for name, probe in probes.items():
        by_shape: dict[tuple[int, ...], list[str]] = {}
        for part, sizes in probe["parts"].items():
            by_shape.setdefault(tuple(sizes.values()), []).append(part)
        for i, parts in enumerate(by_shape.values()):
            sizes = probe["parts"][parts[0]]
            shape = " × ".join(f"{axis.rstrip('_0123456789')} {n:,}" for axis, n in sizes.items())
            shown = parts if len(parts) < 4 else [*parts[:2], "…", parts[-1]]
            yield "" if i else name, ", ".join(shown), shape
