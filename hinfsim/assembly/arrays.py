"""The dataset for data that is already in memory."""

from typing import Any

import attrs
import numpy as np

from ..data.encoding import columns_of
from ..data.split import Data
from ..engine.components import Dataset
from ..support.errors import InputError, SettingError
from ..support.settings import setting


@attrs.frozen(kw_only=True, eq=False)
class Arrays(Dataset):
    """NumPy arrays, data frames or dicts of columns, from Python. Text is categorical."""

    inputs: Any = setting(help="A row for each sample.")
    targets: Any = setting(None, help="What to predict; none for a model of the inputs alone.")
    test_inputs: Any = setting(None, help="Test rows, in place of test_fraction.")
    test_targets: Any = setting(None, help="The test rows' targets.")
    classify: bool = setting(False, help="Take numeric targets as classes too.")

    def __attrs_post_init__(self) -> None:
        if (self.test_targets is None) != (self.test_inputs is None or self.targets is None):
            raise SettingError("test_targets", "must be given with targets and test_inputs.")
        # As plain arrays, they can be stored in a run folder.
        for name in ("inputs", "targets", "test_inputs", "test_targets"):
            if (table := getattr(self, name)) is not None:
                try:
                    object.__setattr__(self, name, columns_of(table))
                except (InputError, ValueError) as error:
                    raise SettingError(name, f"is not a table. {error}") from None

    def load(self, rng: np.random.Generator) -> Data:
        test = None if self.test_inputs is None else (self.test_inputs, self.test_targets)
        return Data.of(self.inputs, self.targets, test=test, classify=self.classify)
