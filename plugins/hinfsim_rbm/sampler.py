"""Gibbs sampling for the learners, in arrays that are reused from step to step."""

from typing import NamedTuple

import numpy as np

from hinfsim import Array

from . import kernels
from .machine import Machine, Visible, draw_bits


class Phase(NamedTuple):
    """Visible rows with the hidden probabilities P that they give, and the means of both."""

    visible: Visible
    P: Array
    hidden: Array
    correlation: Array  # The mean of u hᵀ.

    @property
    def means(self) -> tuple[Array, Array, Array]:
        """Of what W, b and c multiply in the energy."""
        return self.correlation, self.visible.mean, self.hidden


class Sampler:
    """A machine, its source of randomness and its work space."""

    def __init__(self, machine: Machine, rng: np.random.Generator) -> None:
        self.machine = machine
        self.rng = rng
        self._arrays: dict[str, Array] = {}

    def scratch(self, name: str, rows: int, columns: int | None = None) -> Array:
        """An array that lasts until its name is asked for again; by default, as wide as H."""
        if name not in self._arrays or len(self._arrays[name]) < rows:
            shape = rows, columns or len(self.machine.c)
            self._arrays[name] = np.empty(shape, self.machine.W.dtype)
        return self._arrays[name][:rows]

    def draw_hidden(self, P: Array) -> Array:
        return draw_bits(P, self.rng)

    def draw_visible(self, H: Array) -> Visible:
        X = self.scratch("X", len(H), len(self.machine.b))
        return self.machine.draw(self.machine.drive(H, X), self.rng)

    def excite(self, visible: Visible) -> Array:
        """A. It lasts until the next call, and so does the P that is written over it."""
        return np.matmul(visible.U, self.machine.W, out=self.scratch("A", len(visible)))

    def phase(self, name: str, visible: Visible, A: Array) -> Phase:
        """The statistics of some rows. Their A becomes P."""
        hidden = kernels.units.activate(A, self.machine.c)
        return Phase(visible, A, hidden, self.mean_product(name, visible.U, A))

    def negative_phase(self, H: Array, gibbs_steps: int) -> Phase:
        """The model's statistics, from chains that start at the hidden states H."""
        visible = self.draw_visible(H)
        for _ in range(gibbs_steps - 1):
            kernels.units.activate(P := self.excite(visible), self.machine.c)
            visible = self.draw_visible(self.draw_hidden(P))
        return self.phase("model", visible, self.excite(visible))

    def mean_product(self, name: str, left: Array, right: Array) -> Array:
        """left.T @ right / rows. The smaller of `right` and the product is what is divided."""
        (rows, columns), product = left.shape, self.scratch(name, left.shape[1])
        if rows < columns:
            return np.matmul(left.T, np.multiply(right, 1 / rows, dtype=left.dtype), out=product)
        return np.multiply(np.matmul(left.T, right, out=product), 1 / rows, out=product)
