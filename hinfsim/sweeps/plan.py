"""Checks every point of a sweep before any trial starts."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from ..assembly.registry import Registry
from ..assembly.scenario import ROLES, Scenario
from ..assembly.start import require_room, start
from ..engine.run import Run
from ..running.continuation import has_ended, require_reachable, require_same
from ..storage import document
from ..support.errors import SettingError
from ..support.settings import Table
from .grid import Point, Sweep
from .result import trial_folders


@attrs.frozen
class Plan:
    """A sweep's tables, and for each point its scenario and a digest of what it starts from."""

    table: Table
    trials: int
    points: list[Point]
    scenarios: list[Scenario]
    digests: list[str]

    @classmethod
    def of(cls, table: Table, registry: Registry, out: Path, overrides: Mapping[str, Any]) -> Plan:
        sweep = Sweep.of(table)
        if sweep.grid:  # With flat keys, the grid is stored in the order that it has here.
            table = document.assigned(table, ("sweep", "grid"), sweep.grid)
        plan = cls(table, sweep.trials, list(sweep.points(table)), [], [])
        for point in plan.points:
            with document.located(plan._name(point)):
                _require_applied(overrides, table, point)
                plan.scenarios.append(Scenario.from_table(point.table, registry))
        document.dumps(document.detach(table)[0])
        require_room(plan._first_runs(out), out, sweep.trials)
        return plan

    def _first_runs(self, out: Path) -> Iterator[Run]:
        for point, scenario in zip(self.points, self.scenarios, strict=True):
            with document.located(self._name(point)):
                run = start(scenario, out)
            inherited = run.weights.tobytes() if scenario.start_from else b""
            self.digests.append(hashlib.sha256(run.data_digest.encode() + inherited).hexdigest())
            yield run

    def _name(self, point: Point) -> str | None:
        return point.label if len(self.points) > 1 else None

    def resolved(self) -> Table:
        """The tables, with each default that all points share."""
        first, *others = (scenario.as_stored() for scenario in self.scenarios)
        varied = {key for other in others for key, _, _ in document.differences(first, other)}
        table, written, flat = self.table, document.flatten(self.table), document.flatten(first)
        for key, value in flat.items():
            kind = (key[0], "kind")
            # A setting of one kind must not go into a base table of another.
            fits = key[0] not in ROLES or (kind not in varied and written.get(kind) == flat[kind])
            is_written = any(key[: n + 1] in written for n in range(len(key)))
            if fits and key not in varied and not is_written and value != {}:
                table = document.assigned(table, key, value)
        return table

    def describe(self) -> list[Table]:
        """The points, as the summary lists them."""
        return [
            {
                "label": point.label,
                "case": point.case,
                "values": document.detach(point.values)[0],
                "folder": point.folder,
                "seed": scenario.seed,
                "trials": self.trials,
                "digest": digest,
            }
            for point, scenario, digest in zip(
                self.points, self.scenarios, self.digests, strict=True
            )
        ]

    def require_continues(self, before: Table, points: list[Table], trials: Table) -> None:
        """Refuse what differs from an earlier start, or cannot be reached. Trials may be added."""
        if self.trials > Sweep.of(before).trials:
            before = document.assigned(before, ("sweep", "trials"), self.trials)
        require_same(before, self.table)
        for point, digest, scenario in zip(points, self.digests, self.scenarios, strict=False):
            with document.located(point["label"] if len(points) > 1 else None):
                if point["digest"] != digest:
                    key = "dataset or start_from" if scenario.start_from else "dataset"
                    raise SettingError(key, "has changed since the sweep began.")
                for summary in filter(None, map(trials.get, trial_folders(point).values())):
                    if not has_ended(summary, scenario):
                        require_reachable(summary, scenario, summary["steps"])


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
