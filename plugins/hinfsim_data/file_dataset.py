"""What `table` and `series` share: a file, and the choice of its inputs and targets."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import attrs
import numpy as np

from hinfsim import (
    Column,
    Data,
    Dataset,
    Encoding,
    InputError,
    Lags,
    Rows,
    Schema,
    SettingError,
    setting,
)

from .reader import Cells, Reading, Sheet, read_sheet, read_values

type Choice = tuple[str | int, ...]
type Columns = Sequence[str | int]
type RowRange = tuple[int, ...]


@attrs.frozen(eq=False)
class Part:
    """The cells of the training rows or of the test rows."""

    sheet: Sheet
    inputs: list[Cells]
    targets: list[Cells]

    @classmethod
    def of(cls, sheet: Sheet, inputs: Columns, targets: Columns, like: Schema | None) -> Part:
        if like:
            are_labels = [*like.inputs.is_label, *like.targets.is_label]
            sheet = sheet.spelt(compress([*inputs, *targets], are_labels))
        return cls(sheet, [Cells(sheet, c) for c in inputs], [Cells(sheet, c) for c in targets])

    def read(self, schema: Schema) -> Rows:
        return Rows(
            read_values(self.inputs, schema.inputs.columns, len(self.sheet)),
            read_values(self.targets, schema.targets.columns, len(self.sheet)),
        )


@attrs.frozen(kw_only=True)
class FileDataset(Dataset, Reading):
    """Columns of a file. Each is given by its name, or by its position from 0 or from -1."""

    path: Path = setting(help="A text table, or an .xlsx, .parquet, .npy or .npz file.")
    targets: Choice = setting((), help="The columns to predict, by name or position.")
    inputs: Choice | None = setting(None, help="The columns to predict from; by default, the rest.")
    ignore: Choice = setting((), help="Columns to leave out.")
    categories: Choice = setting((), help="Columns that hold labels, whatever they look like.")
    rows: RowRange | None = setting(
        None, at_least=0, help="[start, stop] of the training rows, from 0 and without stop."
    )
    test_path: Path | None = setting(None, help="A second file, with the test rows.")
    test_rows: RowRange | None = setting(None, at_least=0, help="[start, stop] of the test rows.")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        for key, span in (("rows", self.rows), ("test_rows", self.test_rows)):
            if span is not None and not (len(span) == 2 and span[0] < span[1]):
                raise SettingError(key, f"= {list(span)} must be [start, stop], with start first.")

    def load(self, rng: np.random.Generator) -> Data:
        sheet = self._read(self.path)
        targets = self._positions("targets", sheet)
        inputs = self._input_positions(sheet, targets)
        if not (inputs or (targets and self._lags())):
            found = f"Its columns: {' | '.join(sheet.names)[:200]}."
            advice = f"If there should be more, {self.advice('delimiter', ':')} or the like."
            raise InputError(f"{sheet.source} is left with no input columns. {found} {advice}")
        labelled = {sheet.names[i] for i in self._positions("categories", sheet)}
        sheet = sheet.spelt(labelled)  # All in one pass over the file.
        train = Part.of(self._training_rows(sheet, inputs, targets), inputs, targets, None)
        xs = [self._describe(cells, labelled, is_input=True) for cells in train.inputs]
        ys = [self._describe(cells, labelled, is_input=False) for cells in train.targets]
        if test := self._test_part(sheet, self._schema(sheet, xs, ys)):
            xs, ys = _widened(xs, test.inputs), _widened(ys, test.targets)
        return _data(self._schema(sheet, xs, ys), train, test)

    def load_like(self, schema: Schema, rng: np.random.Generator) -> Data:
        """The columns that the earlier run used, whatever else the file has."""
        if self._lags() != schema.lags:
            raise InputError(
                f"start_from names a run with {_in_words(schema.lags)}, "
                f"and this dataset has {_in_words(self._lags())}."
            )
        inputs, targets = schema.inputs.names, schema.targets.names
        own = self._read(self.path, inputs + targets)
        sheet = own.named_like(schema, inputs + targets)
        for key, names in (("inputs", inputs), ("targets", targets)):
            chosen = set(self._positions(key, own if own.header else sheet))
            if chosen and chosen != set(map(sheet.position, names)):
                raise SettingError(key, f"must be those of start_from: {', '.join(names)}.")
        for i in self._positions("ignore", own if own.header else sheet):
            if i in map(sheet.position, inputs + targets):
                raise SettingError("ignore", f"names {own.names[i]}, which start_from uses.")
        train = Part.of(self._training_rows(sheet, inputs, targets), inputs, targets, schema)
        return _data(schema, train, self._test_part(sheet, schema))

    def _lags(self) -> Lags | None:
        return None

    def _test_columns(self, sheet: Sheet) -> dict[str, list[int]]:
        """Where the test "inputs" and "targets" are, if in other columns than the training ones."""
        return {}

    def _describe(self, cells: Cells, labelled: set[str], *, is_input: bool) -> Column:
        if cells.name in labelled:
            return cells.describe_labels(verbatim=True)
        return cells.describe(is_input=is_input)

    def _read(self, path: Path, names: Sequence[str] = ()) -> Sheet:
        chosen = (*self.targets, *(self.inputs or ()), *self.ignore)
        return read_sheet(path, self, [*names, *(c for c in chosen if isinstance(c, str))])

    def _positions(self, key: str, sheet: Sheet) -> list[int]:
        """The columns that a setting names."""
        try:
            positions = [sheet.position(column) for column in getattr(self, key) or ()]
        except InputError as error:
            raise SettingError(key, f"cannot be used: {error}") from None
        if len(set(positions)) < len(positions):
            raise SettingError(key, "names a column twice.")
        return positions

    def _input_positions(self, sheet: Sheet, targets: list[int]) -> list[int]:
        inputs, ignored = self._positions("inputs", sheet), self._positions("ignore", sheet)
        for key, others in (("inputs", inputs), ("ignore", ignored)):
            for i in set(others).intersection(targets):
                raise SettingError(key, f"names {sheet.names[i]}, which is a target.")
        left_out = {*targets, *ignored}
        if self.inputs is not None:
            return [i for i in inputs if i not in left_out]
        if not self.test_path:
            left_out.update(*self._test_columns(sheet).values())
        inputs = [i for i in range(len(sheet.names)) if i not in left_out]
        for i in inputs:
            if sheet.header and not sheet.header[i]:
                raise InputError(
                    f"{sheet.source}: column {i} has no name, as row numbers often do not. "
                    f"Name it, or set ignore = [{i}]."
                )
        return inputs

    def _training_rows(self, sheet: Sheet, inputs: Columns, targets: Columns) -> Sheet:
        names = [sheet.names[sheet.position(column)] for column in (*inputs, *targets)]
        for name in names:
            sheet.position(name)  # Later files are matched by name, so it has to be unique.
        span = self.rows
        if span is None and self.test_rows and self._tests_on_training_columns(sheet, targets):
            if self.test_rows[0] == 0:
                raise SettingError("rows", "is needed when test_rows begins at 0.")
            span = (0, min(self.test_rows[0], len(sheet)))
        return _within(sheet, "rows", span)

    def _test_part(self, training: Sheet, schema: Schema) -> Part | None:
        inputs, targets = schema.inputs.names, schema.targets.names
        sheet = self._read(self.test_path, inputs + targets) if self.test_path else training
        moved = self._test_columns(sheet)
        if not (self.test_path or self.test_rows or moved):
            return None
        if self._tests_on_training_columns(training, targets):
            start, stop = self.test_rows or (0, len(sheet))
            first, end = self.rows or (0, start if self.test_rows else stop)
            if max(start, first) < min(stop, end):
                raise SettingError("test_rows", "must not overlap the training rows.")
        for key, names in (("inputs", inputs), ("targets", targets)):
            if len(moved.get(key, names)) != len(names):
                raise SettingError(f"test_{key}", f"must name {len(names)} columns, as {key} has.")
        if self.test_path and not moved:
            sheet = sheet.named_like(schema, inputs + targets)
        sheet = _within(sheet, "test_rows", self.test_rows)
        return Part.of(sheet, moved.get("inputs", inputs), moved.get("targets", targets), schema)

    def _tests_on_training_columns(self, sheet: Sheet, targets: Columns) -> bool:
        if self.test_path and self.test_path.resolve() != self.path.resolve():
            return False
        moved = self._test_columns(sheet).get("targets")
        return not moved or not set(moved).isdisjoint(map(sheet.position, targets))

    def _schema(self, sheet: Sheet, inputs: list[Column], targets: list[Column]) -> Schema:
        return Schema(
            inputs=Encoding(tuple(inputs)),
            targets=Encoding(tuple(targets)),
            lags=self._lags(),
            source_columns=sheet.names,
        )


def _within(sheet: Sheet, key: str, span: RowRange | None) -> Sheet:
    if span and span[1] > len(sheet):
        raise SettingError(key, f"= {list(span)} is past the {len(sheet)} rows of {sheet.source}.")
    return sheet.rows(*span) if span else sheet


def _widened(columns: list[Column], cells: list[Cells]) -> list[Column]:
    """With the labels that only the test rows have."""
    return [
        attrs.evolve(more.describe_labels(c.categories), name=c.name) if c.categories else c
        for c, more in zip(columns, cells, strict=True)
    ]


def _data(schema: Schema, train: Part, test: Part | None) -> Data:
    return Data(schema=schema, train=train.read(schema), test=test.read(schema) if test else None)


def _in_words(lags: Lags | None) -> str:
    return f"lags = {lags.targets} and input_lags = {lags.inputs}" if lags else "no lags"
