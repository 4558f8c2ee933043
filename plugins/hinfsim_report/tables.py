"""The report's tables, as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from hinfsim import Result, SweepResult

MAX_FAILURES = 100


@attrs.frozen
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def describe(result: Result | SweepResult) -> list[Table]:
    if isinstance(result, Result):
        return [Table([], list(result.facts().items()))]
    facts = [
        ("status", result.status),
        ("length", f"{len(result):,} trials, {result.summary['seconds']:,.1f} s"),
        ("folder", str(result.folder)),
    ]
    failures = [(f["folder"], f["status"], f["reason"]) for f in result.summary["failures"]]
    if len(failures) > MAX_FAILURES:
        failures[MAX_FAILURES:] = [(f"and {len(failures) - MAX_FAILURES:,} more", "", "")]
    return [Table([], facts), Table(*result.table()), Table(["trial", "status", "why"], failures)]


def compare(results: Mapping[str, Result | SweepResult]) -> list[Table]:
    """A column for each run: its outcome, and the settings in which the runs differ."""
    runs = {label: result for label, result in results.items() if isinstance(result, Result)}
    if len(runs) < 2:
        return []
    facts = _side_by_side([run.facts() | {"status": run.status} for run in runs.values()])
    settings = _side_by_side([dict(_flatten(run.settings)) for run in runs.values()])
    outcomes = [row for row in facts if row[0] not in ("run", "folder")]
    return [Table(["", *runs], outcomes + [row for row in settings if len(set(row[1:])) > 1])]


def _side_by_side(columns: list[dict[str, str]]) -> list[list[str]]:
    keys = dict.fromkeys(key for column in columns for key in column)
    return [[key, *(column.get(key, "-") for column in columns)] for key in keys]


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)
