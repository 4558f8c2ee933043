"""What a run leaves behind, for Python. Reading it runs none of the run's own code."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ..assembly.checkpoints import require_trained, restore
from ..assembly.registry import Registry
from ..assembly.scenario import build, with_plugins
from ..assembly.start import load_data
from ..data.encoding import Array
from ..data.schema import Schema
from ..data.split import Data
from ..engine.state import Snapshot
from ..engine.stop import Stop
from ..storage import document, folder
from ..support.errors import InputError
from ..support.settings import Table
from ..support.text import figure, html_table


@attrs.frozen(eq=False, repr=False)
class Result:
    """A run's summary and settings, its latest checkpoint, and its records."""

    summary: Table
    settings: Table
    checkpoint: Snapshot | None
    folder: Path | None
    _registry: Registry
    _records: Mapping[str, Any] = attrs.Factory(dict)
    _model: Any = None
    _trust: bool = True

    @classmethod
    def read(cls, path: Path, registry: Registry, *, trust: bool) -> Result:
        summary, checkpoint = folder.read_summary(path), restore(path, registry)
        with document.located(path / "scenario.toml"):
            settings = document.read_as_written(path / "scenario.toml")
        if checkpoint:  # Its settings are sealed, and they are the ones that made these weights.
            settings = {**checkpoint.settings, "stop": settings.get("stop", {})}
        return cls(summary, settings, checkpoint, path, registry, trust=trust)

    @property
    def status(self) -> str:
        return self.summary["status"]

    @property
    def steps(self) -> int:
        return self.summary["steps"]

    @property
    def epochs(self) -> float:
        return self.summary["epochs"]

    @property
    def loss(self) -> float:
        return np.nan if self.summary["loss"] is None else self.summary["loss"]

    @property
    def metrics(self) -> dict[str, float]:
        return self.summary["metrics"]

    @property
    def state(self) -> Mapping[str, Array]:
        """The weights that the learner works on, and its other arrays."""
        return self._saved.state

    @property
    def weights(self) -> Array:
        """The flat weights that predict: the best ones, if the run stopped early."""
        return self._saved.estimate

    @property
    def schema(self) -> Schema:
        return self._saved.schema

    @property
    def exhibits(self) -> Mapping[str, Array]:
        """Arrays that the model stored for figures; none until the run has ended."""
        return self.checkpoint.exhibits if self.checkpoint else {}

    @functools.cached_property
    def records(self) -> Mapping[str, Any]:
        """What each observer recorded, by its kind."""
        if self.folder is None:
            return self._records
        switches = self.settings.get("observers", {})
        classes = [
            c for c in self._registry.of_role("observer") if switches.get(c.kind) is not False
        ]
        recalled = {cls.kind: cls.recall(self.folder) for cls in classes}
        return {**{k: v for k, v in recalled.items() if v is not None}, **self._records}

    @property
    def trace(self) -> Any:
        """The traced probes, such as `trace["loss"]`."""
        if "trace" not in self.records:
            raise InputError(f"{self.folder or 'This run'} has no trace.")
        return self.records["trace"]

    @property
    def health(self) -> Mapping[str, float]:
        """The learner's own check of its checkpointed state, if that learner is installed."""
        kind = self.checkpoint and self.checkpoint.settings["learner"]["kind"]
        learner = self._registry.components.get(("learner", str(kind)))
        return learner.health(self) if learner else {}

    @functools.cached_property
    def model(self) -> Any:
        """The model, built from the stored settings and schema."""
        if self._model is not None:
            return self._model
        table, registry = self._saved.settings["model"], self._registry
        files = self.settings.get("plugins")
        if files and self.folder and ("model", table["kind"]) not in registry.components:
            if not self._trust:
                raise InputError(
                    f"The model {table['kind']} is defined by Python files in {self.folder}. "
                    "To run them, pass --trust (trust=True in Python)."
                )
            registry = with_plugins(registry, document.anchor(self.settings, self.folder))
        return build("model", table, registry).build(self.schema)

    def load_data(self) -> Data:
        """The run's rows again, split and encoded as they were. Changed data is refused."""
        if self.folder is None:
            raise InputError("Only a run with a folder can load its data again.")
        table = document.anchor(self._saved.settings, self.folder.absolute())
        dataset = build("dataset", table["dataset"], self._registry)
        like = self.schema if "start_from" in table else None
        data, _ = load_data(dataset, table["seed"], Stop(**table["stop"]), like, self._saved)
        return data.transformed(self.model.schema, self.model.encode)

    def predict_columns(
        self, inputs: Any, targets: Any = None, *, mode: str | None = None
    ) -> dict[str, Array]:
        """Named columns in the user's units and labels. A series also needs its past `targets`."""
        if self.status == "diverged":
            raise InputError(f"This run diverged, so it cannot predict: {self.summary['reason']}.")
        require_trained(self._saved, self.summary, self.folder)
        if self.schema.lags and targets is None:
            raise InputError(f"A series needs the past of {', '.join(self.schema.targets.names)}.")
        with np.errstate(all="ignore"):
            rows = self.model.encode(self.schema.read(inputs, targets))
            return self.model.outputs(self.weights, rows, mode)

    def predict(self, inputs: Any, targets: Any = None, *, mode: str | None = None) -> Array:
        """`predict_columns` as one array, which is flat if there is one column."""
        columns = list(self.predict_columns(inputs, targets, mode=mode).values())
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    @property
    def _saved(self) -> Snapshot:
        if self.checkpoint is None:
            raise InputError(f"{self.folder or 'This run'} has no checkpoint; it {self.status}.")
        return self.checkpoint

    def facts(self) -> dict[str, str]:
        """The summary as labelled text."""
        kinds = [
            self.settings.get(role, {}).get("kind") for role in ("learner", "model", "dataset")
        ]
        reason = self.summary["reason"]
        facts = {
            "status": f"{self.status}: {reason}" if reason else self.status,
            "run": "{} on {}, with {}".format(*kinds),
            "length": f"{self.epochs:,.10g} epochs, {self.steps:,} steps, "
            f"{self.summary['seconds']:,.2f} s",
            "loss": figure(self.summary["loss"]),
        }
        if "best_epoch" in self.summary:
            facts["best_epoch"] = f"{self.summary['best_epoch']:,}"
        facts.update({name: figure(value) for name, value in self.metrics.items()})
        return facts | ({"folder": str(self.folder)} if self.folder else {})

    def __repr__(self) -> str:
        return "\n".join(f"{label}: {text}" for label, text in self.facts().items())

    def _repr_html_(self) -> str:
        return html_table([], list(self.facts().items()))
