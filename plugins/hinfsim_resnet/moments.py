"""The sizes of the data, which give auto-ehf's prior its units when rows are not standardised."""

from typing import NamedTuple, Self

import numpy as np

from hinfsim import Array, Rows

from .models import Network

TRIFLE = 1e-100


class Moments(NamedTuple):
    """Sums over rows, with a column for each input and then each target."""

    sums: Array  # Its rows count entries, count those that are not zero, and add x and x².

    @classmethod
    def of(cls, rows: Rows) -> Self:
        table = np.concatenate([rows.inputs, rows.targets], axis=1)
        sums = np.empty((4, table.shape[1]))
        sums[0], sums[1], sums[2] = len(table), (table != 0).sum(axis=0), table.sum(axis=0)
        sums[3] = np.square(table, out=table).sum(axis=0)
        return cls(sums)

    @property
    def rows(self) -> float:
        return float(self.sums[0, 0])

    def resembles(self, sums: Array) -> bool:
        """Whether those are the sums of the same rows, in any order."""
        magnitude = np.abs(sums) + np.sqrt(self.sums[3])  # A sum of x may cancel to nothing.
        return bool((np.abs(self.sums - sums) <= 1e-9 * magnitude).all())

    def sizes(self) -> Array:
        """Mean squares. Zeros are left out, or a rare category would get the freest weights."""
        _, present, _, squares = self.sums
        return (squares + TRIFLE) / (present + TRIFLE)  # An idle column has size 1.

    def target_variance(self, outputs: int) -> float:
        """The mean over the targets; 1 while they have not varied."""
        mean, square = self.sums[2:, -outputs:] / self.rows
        variance = float((square - mean * mean).sum())
        return variance / outputs if variance > 1e-12 * square.sum() else 1.0

    def units(self, model: Network) -> Array:
        """A factor for each weight's precision, so that scaling a column changes nothing much.

        On ten standardised inputs every factor is 1. With more inputs, each must weigh less.
        """
        first, last = model.layers[0], model.layers[-1]
        size, units = self.sizes(), np.ones(model.size)
        layers = model.split(units)
        layers[0][:, first.bias :] = size[: first.inputs]
        if first is not last:
            layers[0] *= first.inputs / 10
        if not last.sigmoid:
            variance = self.target_variance(last.neurons)
            units[: -layers[-1].size] *= variance  # Hidden weights act through the last layer's.
            if last.bias:  # It must be free to reach the targets' mean.
                layers[-1][:, 0] = variance / np.maximum(size[first.inputs :], variance)
        return units
