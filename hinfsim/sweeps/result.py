"""What a sweep leaves behind: its trials' summaries, and their statistics."""

import csv
import io
import statistics
from pathlib import Path
from typing import Any

import attrs

from ..assembly.registry import Registry
from ..running.result import Result
from ..storage import folder
from ..support.settings import Table, spell
from ..support.text import figure, html_table, spreadsheet_safe

_MEASURES = ("status", "steps", "epochs", "loss", "seconds")
_UNSTARTED: Table = {"status": "pending", **dict.fromkeys(_MEASURES[1:]), "metrics": {}}


@attrs.frozen(eq=False, repr=False)
class SweepResult:
    """A sweep's summary, and a row for each trial. Index it for a trial's `Result`."""

    summary: Table
    trials: list[Table]
    folder: Path
    _registry: Registry
    _trust: bool = True

    @classmethod
    def read(cls, path: Path, registry: Registry, *, trust: bool) -> SweepResult:
        """The sweep as it is now, from its trials' own summaries."""
        summary = folder.read_summary(path)
        summaries = read_trials(path, summary.get("points", []))
        return cls.gather(summary, summaries, path, registry, trust=trust)

    @classmethod
    def gather(
        cls, summary: Table, summaries: Table, path: Path, registry: Registry, *, trust: bool = True
    ) -> SweepResult:
        points, trials = [], []
        for point in summary.get("points", []):
            own = [
                {"folder": name, "seed": seed, **summaries.get(name, _UNSTARTED)}
                for seed, name in trial_folders(point).items()
            ]
            points.append({**point, **_statistics(own)})
            trials += [_row(point, trial) for trial in own]
        failures = [
            {"folder": name, "status": trial["status"], "reason": trial["reason"]}
            for name, trial in sorted(summaries.items())
            if trial["status"] in ("diverged", "failed")
        ]
        summary = {**summary, "points": points, "failures": failures}
        return cls(summary, trials, path, registry, trust)

    @property
    def status(self) -> str:
        return self.summary["status"]

    @property
    def points(self) -> list[Table]:
        """For each point: its label, case, values, seeds, counts by status, and statistics."""
        return self.summary["points"]

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, index: int) -> Result:
        path = self.folder / self.trials[index]["folder"]
        folder.require_run(path)
        return Result.read(path, self._registry, trust=self._trust)

    def to_csv(self) -> str:
        names = list(dict.fromkeys(name for row in self.trials for name in row))
        writer = csv.writer(text := io.StringIO())
        writer.writerow(map(spreadsheet_safe, names))
        writer.writerows([spreadsheet_safe(row.get(name)) for name in names] for row in self.trials)
        return text.getvalue()

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header, and a row of text for each point."""
        metrics = list(dict.fromkeys(name for point in self.points for name in point["metrics"]))
        metrics = [name for name in metrics if f"test_{name}" not in metrics][:3]
        header = ["point", "trials", "epochs: mean (max / min)", "loss: mean (max / min)", *metrics]
        return header, [
            [
                point["label"],
                ", ".join(f"{count} {status}" for status, count in point["counts"].items()),
                _spread(point["epochs"]),
                _spread(point["loss"]),
                *(figure(point["metrics"].get(name)) for name in metrics),
            ]
            for point in self.points
        ]

    def __repr__(self) -> str:
        header, rows = self.table()
        return "\n".join([f"{self.folder}: {self.status}", *map(" | ".join, [header, *rows])])

    def _repr_html_(self) -> str:
        return html_table(*self.table())


def read_trials(path: Path, points: list[Table]) -> dict[str, Table]:
    """The summary of each trial that has begun, by its folder."""
    names = (name for point in points for name in trial_folders(point).values())
    return {name: folder.read_summary(path / name) for name in names if (path / name).is_dir()}


def trial_folders(point: Table) -> dict[int, str]:
    """The folder of each of a point's seeds, within the sweep's."""
    first = int(point["seed"])
    name = "".join(Path(point["folder"]).parts[-1:]).strip("./") or "_"  # Never outside the sweep.
    return {seed: f"{name}/seed-{seed}" for seed in range(first, first + point["trials"])}


def _row(point: Table, trial: Table) -> Table:
    values = {k: spell(v) if isinstance(v, dict | list) else v for k, v in point["values"].items()}
    measures = {name: trial[name] for name in _MEASURES}
    row = {**values, "case": point["case"], "seed": trial["seed"], **measures}
    return {**row, **trial["metrics"], "folder": trial["folder"]}


def _statistics(trials: list[Table]) -> Table:
    """Over the trials that converged; if none did, those that finished, or else those under way."""
    by_status: dict[str, list[Table]] = {}
    for trial in trials:
        by_status.setdefault(trial["status"], []).append(trial)
    counted = by_status.get("converged") or by_status.get("finished")
    counted = counted or [*by_status.get("running", []), *by_status.get("interrupted", [])]
    metrics: dict[str, list[float]] = {}
    for trial in counted:
        for name, value in trial["metrics"].items():
            metrics.setdefault(name, []).append(value)
    return {
        "counts": {status: len(by_status[status]) for status in sorted(by_status)},
        "converged": len(by_status.get("converged", [])),
        "epochs": _range([trial["epochs"] for trial in counted]),
        "loss": _range([trial["loss"] for trial in counted]),
        "metrics": {k: None if None in v else statistics.fmean(v) for k, v in metrics.items()},
    }


def _range(measured: list[float | None]) -> Table | None:
    values = [value for value in measured if value is not None]
    if not values:
        return None
    return {"mean": statistics.fmean(values), "max": max(values), "min": min(values)}


def _spread(values: Any) -> str:
    if values is None:
        return "-"
    return "{} ({} / {})".format(*(figure(values[key]) for key in ("mean", "max", "min")))
