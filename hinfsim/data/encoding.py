"""How a user's columns become a model's features, and back.

A table has three forms. *Columns* are the user's: names, units and labels. *Values* are one float
matrix of the same columns, in which a label is its category's index. *Features* are what a model
sees: numbers scaled, and categories one-hot.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ..support.errors import InputError, suggest
from ..support.limits import require_memory
from ..support.settings import Table, spell

type Array = NDArray[Any]
type Label = str | int | float | bool


@attrs.frozen
class Column:
    """A column of numbers, or of labels if it has categories."""

    name: str
    categories: tuple[Label, ...] = attrs.field(default=(), converter=tuple)

    @property
    def width(self) -> int:
        return len(self.categories) or 1

    def read(self, cells: Array) -> Array:
        if self.categories:
            return self._indices(cells)
        try:
            return cells.astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {self.name} must hold numbers: {error}.") from None

    def _indices(self, cells: Array) -> Array:
        index = {label: i for i, label in enumerate(self.categories)}
        indices = np.array([index.get(cell, -1) for cell in cells.tolist()], dtype=float)
        if (indices < 0).any():
            row = int(indices.argmin())
            known = suggest(str(cells[row]), map(str, self.categories))
            raise InputError(
                f"Row {row + 1} of column {self.name} holds {spell(cells.tolist()[row])}, "
                f"which is not one of its categories. {known}"
            )
        return indices


@attrs.frozen(eq=False)
class Encoding:
    """The inputs' or the targets' columns, and the scaling of each."""

    columns: tuple[Column, ...]
    offset: Array = attrs.Factory(lambda self: np.zeros(len(self.columns)), takes_self=True)
    scale: Array = attrs.Factory(lambda self: np.ones(len(self.columns)), takes_self=True)

    @classmethod
    def describing(cls, tables: Sequence[Any], prefix: str, *, labels: bool = False) -> Self:
        """The columns of the first table, with the categories that any of the tables holds.

        Text makes a column categorical, as does `labels`. Unnamed columns are named by `prefix`
        and their position.
        """
        first = columns_of(tables[0])
        names = list(first) if isinstance(first, dict) else _numbered(prefix, first.shape[1])
        parts = zip(*(_select(table, names) for table in tables), strict=True)
        return cls(tuple(_describe(*column, labels) for column in zip(names, parts, strict=True)))

    @functools.cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @functools.cached_property
    def width(self) -> int:
        """The number of features."""
        return sum(column.width for column in self.columns)

    @functools.cached_property
    def is_label(self) -> Array:
        """For each column, whether it has categories."""
        return np.array([bool(column.categories) for column in self.columns], dtype=bool)

    @functools.cached_property
    def has_labels(self) -> bool:
        return bool(self.is_label.any())

    def fitted(self, values: Array) -> Self:
        """Scaled so that each numeric column of `values` has mean 0 and, unless constant, std 1."""
        # In units of each column's largest entry, squares neither overflow nor vanish.
        unit = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
        relative = values / unit
        spread = relative.std(axis=0)
        offset = np.where(self.is_label, 0.0, relative.mean(axis=0) * unit)
        scale = np.where(self.is_label | (spread < 1e-14), 1.0, spread * unit)
        return attrs.evolve(self, offset=offset, scale=scale)

    def unscaled(self) -> Self:
        return type(self)(self.columns)

    def read(self, table: Any) -> Array:
        """Columns to values. Named columns are matched by name, and others by position."""
        table = columns_of(table)
        is_plain = isinstance(table, np.ndarray) and table.dtype.kind in "biuf"
        if is_plain and table.shape[1] == len(self.columns) and not self.has_labels:
            values = np.ascontiguousarray(table, dtype=float)
        else:
            cells = zip(self.columns, _select(table, self.names), strict=True)
            values = np.column_stack([column.read(part) for column, part in cells])
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise InputError(
                f"Row {row + 1} of column {self.names[column]} holds {values[row, column]}, "
                "where a finite number is needed."
            )
        return values

    def label(self, values: Array) -> dict[str, Array]:
        """Values to columns."""
        return {
            column.name: np.array(column.categories)[part.astype(int)] if is_label else part
            for column, is_label, part in zip(self.columns, self.is_label, values.T, strict=True)
        }

    def encode(self, values: Array) -> Array:
        """Values to features."""
        scaled = _scaled(values, self.offset, self.scale)
        if not self.has_labels:
            return scaled
        widest = max(self.columns, key=lambda column: column.width)
        require_memory(
            8 * len(values) * self.width,
            f"{len(values):,} rows of {self.width:,} features",
            f"Column {widest.name} alone has {widest.width:,} categories; leave it out.",
        )
        features = np.zeros((len(values), self.width))
        for column, block, part in zip(self.columns, self.blocks(features), scaled.T, strict=True):
            if column.categories:
                block[np.arange(len(values)), part.astype(int)] = 1
            else:
                block[:, 0] = part
        return features

    def decode(self, features: Array) -> Array:
        """Features to values; the category is the one with the largest feature."""
        if self.has_labels:
            blocks = zip(self.is_label, self.blocks(features), strict=True)
            features = np.column_stack([b.argmax(axis=1) if label else b for label, b in blocks])
        return features * self.scale + self.offset

    def blocks(self, features: Array) -> list[Array]:
        """A view of each column's features."""
        edges = np.cumsum([column.width for column in self.columns[:-1]], dtype=int)
        return np.split(features, edges, axis=1)

    def to_table(self) -> Table:
        return {
            "columns": [{"name": c.name, "categories": c.categories} for c in self.columns],
            "offset": self.offset.tolist(),
            "scale": self.scale.tolist(),
        }

    @classmethod
    def from_table(cls, table: Table) -> Self:
        columns = tuple(Column(**column) for column in table["columns"])
        return cls(columns, np.array(table["offset"]), np.array(table["scale"]))


def _scaled(values: Array, offset: Array, scale: Array) -> Array:
    if len(values) > 1000 and len(offset) < 32:
        fold = 64  # NumPy loops slowly over short rows, so this many are taken as one.
        whole, scaled = len(values) // fold * fold, np.empty(values.shape)
        folded = scaled[:whole].reshape(whole // fold, -1)
        np.subtract(values[:whole].reshape(folded.shape), np.tile(offset, fold), out=folded)
        folded /= np.tile(scale, fold)
        scaled[whole:] = (values[whole:] - offset) / scale
        return scaled
    scaled = values - offset
    scaled /= scale
    return scaled


def columns_of(table: Any) -> Any:
    """A mapping, data frame or record array as a dict of columns; anything else as a matrix."""
    if not isinstance(table, np.ndarray):
        if isinstance(table, Mapping) or hasattr(table, "columns"):
            names = table if isinstance(table, Mapping) else table.columns
            return {str(name): np.asarray(table[name]) for name in names}
        if isinstance(getattr(table, "name", None), str):
            return {table.name: np.asarray(table)}
        table = np.asarray(table)
    if table.dtype.names:
        return {name: table[name] for name in table.dtype.names}
    if table.ndim not in (1, 2):
        raise InputError(f"A table has rows and columns, but this has the shape {table.shape}.")
    return table[:, None] if table.ndim == 1 else table


def _select(table: Any, names: Sequence[str]) -> list[Array]:
    table = columns_of(table)
    if not isinstance(table, dict):
        if table.shape[1] != len(names):
            raise InputError(f"There are {table.shape[1]} columns where {len(names)} are needed.")
        return list(table.T)
    for name in names:
        if name not in table:
            raise InputError(f"Column {name} is missing. {suggest(name, table)}")
    if len({table[name].shape for name in names}) > 1 or table[names[0]].ndim != 1:
        raise InputError("Columns must have distinct names and the same number of rows.")
    return [table[name] for name in names]


def _numbered(prefix: str, count: int) -> list[str]:
    return [prefix] if count == 1 else [f"{prefix}{i}" for i in range(count)]


def _describe(name: str, parts: Sequence[Array], labels: bool) -> Column:
    if not labels and all(part.dtype.kind in "biuf" for part in parts):
        return Column(name)
    cells = [cell for part in parts for cell in part.tolist()]
    distinct = set(cells)
    is_text = any(isinstance(cell, str) for cell in distinct)
    if not (labels or is_text):
        return Column(name)

    def is_usable(cell: Any) -> bool:
        if is_text:
            return isinstance(cell, str)
        return isinstance(cell, int | float) and np.isfinite(cell)

    if not all(map(is_usable, distinct)):
        row = next(row for row, cell in enumerate(cells) if not is_usable(cell))
        raise InputError(
            f"Row {row + 1} of column {name} holds {cells[row]!r} among labels such as "
            f"{next(filter(is_usable, cells), None)!r}. A column is all numbers or all labels."
        )
    return Column(name, tuple(sorted(distinct)))
