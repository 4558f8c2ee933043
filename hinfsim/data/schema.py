"""Rows of data, and the schema: all that a model knows about its data."""

from typing import Any, Self

import attrs
import numpy as np

from ..support.errors import InputError
from ..support.limits import require_memory
from ..support.settings import Table
from .encoding import Array, Encoding


@attrs.frozen(eq=False)
class Rows:
    """Inputs and targets, a row for each sample. Without targets, that matrix has no columns."""

    inputs: Array
    targets: Array

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: slice | Array) -> Rows:
        return Rows(self.inputs[rows], self.targets[rows])


@attrs.frozen(kw_only=True)
class Lags:
    """Makes rows a time series. The model's inputs at time t are, in this order,
    the targets at t-1, …, t-`targets`, then the inputs at t, t-1, …, t-`inputs`.
    """

    inputs: int
    targets: int

    @property
    def order(self) -> int:
        """The number of rows that only serve as history."""
        return max(self.inputs, self.targets)

    def apply(self, rows: Rows) -> Rows:
        if len(rows) <= self.order:
            raise InputError(f"{len(rows)} rows are too few for lags of {self.order}.")
        require_memory(
            (self.order + 1) * (rows.inputs.nbytes + rows.targets.nbytes),
            f"{len(rows):,} rows with {self.order:,} lags",
            "Use fewer lags.",
        )
        history = [rows.targets[self.order - lag : -lag] for lag in range(1, self.targets + 1)]
        drive = [rows.inputs[self.order - lag : len(rows) - lag] for lag in range(self.inputs + 1)]
        return Rows(np.hstack(history + drive), rows.targets[self.order :])


@attrs.frozen(kw_only=True, eq=False)
class Schema:
    """Columns, categories, scaling and lags. A run stores it, so predicting needs no data."""

    inputs: Encoding
    targets: Encoding
    lags: Lags | None = None
    image_shape: tuple[int, int] | None = None  # Set where a row of inputs is a picture.
    source_columns: tuple[str, ...] = ()  # All of the file's columns, to place unnamed ones by.

    @property
    def input_size(self) -> int:
        """The number of features that a model takes."""
        if self.lags is None:
            return self.inputs.width
        return self.lags.targets * self.targets.width + (self.lags.inputs + 1) * self.inputs.width

    @property
    def output_size(self) -> int:
        return self.targets.width

    @property
    def is_classification(self) -> bool:
        return self.targets.has_labels and bool(self.targets.is_label.all())

    def read(self, inputs: Any, targets: Any = None) -> Rows:
        """A user's columns as values. Either may be an array, a data frame or a dict of columns."""
        if not self.inputs.columns:  # A series that only follows its own past.
            y = self.targets.read(targets)
            return Rows(np.empty((len(y), 0)), y)
        x = self.inputs.read(inputs)
        y = np.empty((len(x), 0)) if targets is None else self.targets.read(targets)
        if len(x) != len(y):
            raise InputError(f"There are {len(x)} rows of inputs and {len(y)} rows of targets.")
        return Rows(x, y)

    def encode(self, rows: Rows) -> Rows:
        """Values as a model's features."""
        targets = self.targets.encode(rows.targets) if rows.targets.shape[1] else rows.targets
        features = Rows(self.inputs.encode(rows.inputs), targets)
        return self.lags.apply(features) if self.lags else features

    def to_table(self) -> Table:
        return {
            "inputs": self.inputs.to_table(),
            "targets": self.targets.to_table(),
            "lags": self.lags and attrs.asdict(self.lags),
            "image_shape": self.image_shape,
            "source_columns": self.source_columns,
        }

    @classmethod
    def from_table(cls, table: Table) -> Self:
        return cls(
            inputs=Encoding.from_table(table["inputs"]),
            targets=Encoding.from_table(table["targets"]),
            lags=table["lags"] and Lags(**table["lags"]),
            image_shape=table["image_shape"] and tuple(table["image_shape"]),
            source_columns=tuple(table["source_columns"]),
        )
