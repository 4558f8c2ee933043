"""A table whose rows are the samples of a dynamic system."""

from typing import Literal

import attrs
import numpy as np

from hinfsim import Column, InputError, Lags, SettingError, setting

from .file_dataset import Choice, FileDataset
from .reader import Cells, Sheet


@attrs.frozen(kw_only=True)
class Series(FileDataset):
    """A time series from a table: each target follows from its own past and from the inputs.

    Rows are equally spaced in time, oldest first. A test or validation share is the end of the
    series. With `inputs = []`, the targets follow from their past alone.
    """

    targets: Choice = setting(help="The system's outputs, by name or position.")
    lags: int = setting(4, at_least=0, help="Past samples of each target that the model sees.")
    input_lags: int | None = setting(
        None, at_least=0, help="Past samples of each input, beside the present; by default, lags."
    )
    test_inputs: Choice = setting((), help="Columns with the test inputs, if they are others.")
    test_targets: Choice = setting((), help="Columns with the test targets, if they are others.")
    shuffle: Literal[False] = setting(False, help="A series keeps its order.")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if not self.targets:
            raise SettingError("targets", "must name at least one column.")
        if self.test_inputs and not self.test_targets:
            raise SettingError("test_targets", "is needed with test_inputs.")

    def _lags(self) -> Lags:
        inputs = self.lags if self.input_lags is None else self.input_lags
        return Lags(inputs=inputs, targets=self.lags)

    def _test_columns(self, sheet: Sheet) -> dict[str, list[int]]:
        if not self.test_targets:
            return {}
        return {key: self._positions(f"test_{key}", sheet) for key in ("inputs", "targets")}

    def _input_positions(self, sheet: Sheet, targets: list[int]) -> list[int]:
        inputs = super()._input_positions(sheet, targets)
        if not (inputs or self.lags):
            raise SettingError("lags", "= 0 leaves nothing to predict from: there are no inputs.")
        return inputs

    def _describe(self, cells: Cells, labelled: set[str], *, is_input: bool) -> Column:
        if not is_input:
            return Column(cells.name)
        column = super()._describe(cells, labelled, is_input=True)
        if self.inputs is None and not column.categories:
            steps = np.diff(cells.values(column))
            if len(steps) >= 10 and 0 < steps.max() < 1.5 * steps.min():
                raise InputError(
                    f"{cells.sheet.source}: column {cells.name} rises steadily, like a clock, and "
                    f'would mislead the model later on. Set ignore = ["{cells.name}"], '
                    "or list it in inputs to use it all the same."
                )
        return column
