"""Gibbs sampling for the learners, in arrays that are reused from step to step."""

import attrs
import numpy as np

from hinfsim import Array

from .machine import Machine, Visible, draw_bits


@attrs.frozen(eq=False)
class Phase:
    """Visible rows with the hidden probabilities P that they give, and the means of both."""

    visible: Visible
    P: Array
    hidden: Array
    correlation: Array  # The mean of u hᵀ.


class Sampler:
    """A machine, its source of randomness and its work space."""

    def __init__(self, machine: Machine, rng: np.random.Generator) -> None:
        self.machine = machine
        self.rng = rng
        self._arrays: dict[str, Array] = {}

    def scratch(self, name: str, rows: int) -> Array:
        """An array with a column per hidden unit, valid until its name is asked for again."""
        return self._array(name, rows, len(self.machine.c))

    def draw_hidden(self, P: Array) -> Array:
        return draw_bits(P, self.rng)

    def draw_visible(self, H: Array) -> Visible:
        X = self._array("X", len(H), len(self.machine.b))
        return self.machine.draw(self.machine.drive(H, X), self.rng)

    def phase(self, name: str, visible: Visible) -> Phase:
        """The statistics of some rows. P lasts only until the next phase."""
        P, hidden = self.machine.encode(visible.U, self.scratch("P", len(visible)))
        return Phase(visible, P, hidden, self.mean_product(name, visible.U, P))

    def negative_phase(self, H: Array, gibbs_steps: int) -> Phase:
        """The model's statistics, from chains that start at the hidden states H."""
        visible = self.draw_visible(H)
        for _ in range(gibbs_steps - 1):
            P, _ = self.machine.encode(visible.U, self.scratch("P", len(H)))
            visible = self.draw_visible(self.draw_hidden(P))
        return self.phase("model", visible)

    def mean_product(self, name: str, left: Array, right: Array) -> Array:
        """left.T @ right / rows."""
        product = np.matmul(left.T, right, out=self.scratch(name, left.shape[1]))
        product *= 1 / len(left)
        return product

    def _array(self, name: str, rows: int, columns: int) -> Array:
        if name not in self._arrays or len(self._arrays[name]) < rows:
            self._arrays[name] = np.empty((rows, columns), self.machine.W.dtype)
        return self._arrays[name][:rows]
