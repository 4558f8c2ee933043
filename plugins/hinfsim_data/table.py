"""The user's own table, for regression, classification or an RBM."""

from typing import Literal

import attrs

from hinfsim import Column, setting

from .file_dataset import FileDataset
from .reader import Cells


@attrs.frozen(kw_only=True)
class Table(FileDataset):
    """Your own table, from text or from an .xlsx, .parquet, .npy or .npz file.

    Columns of text are categories. Leave out `targets` for an RBM.
    """

    task: Literal["regression", "classification"] | None = setting(
        None, help="By default, targets of text are classes and numbers are not."
    )

    def _describe(self, cells: Cells, labelled: set[str], *, is_input: bool) -> Column:
        if is_input or self.task is None:
            return super()._describe(cells, labelled, is_input=is_input)
        if self.task == "regression":
            return Column(cells.name)
        return cells.describe_labels(verbatim=cells.name in labelled)
