"""The conditional distributions of a restricted Boltzmann machine.

    V  (N, I)  visible rows            W      (I, J)  couplings
    U  (N, I)  V / sigma               b, c   visible and hidden biases
    H  (N, J)  hidden states, boolean  sigma  each visible unit's standard deviation
    P  (N, J)  p(h = 1 | v)            B      (N, I)  b / sigma + H @ W.T, the visible units' input
    A  (N, J)  U @ W, which with c is the hidden units' input

Everything here is in the units of U, in which a Gaussian unit has variance 1.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import attrs
import numpy as np

from hinfsim import Array

from . import kernels


class Visible:
    """Visible rows, U + offset, with the moments of each column. Takes over the array U."""

    def __init__(self, U: Array, offset: Array | None = None) -> None:
        offset = np.zeros(U.shape[1], U.dtype) if offset is None else offset
        self.U = U
        self.mean, self.mean_square, self.peak = kernels.units.shift(U, offset)

    def __len__(self) -> int:
        return len(self.U)

    @cached_property
    def squared(self) -> Array:
        return np.square(self.U)


@attrs.frozen(eq=False)
class Machine(ABC):
    """An RBM's parameters, usually views of a run's weights. Subclasses give the visible units."""

    W: Array
    b: Array
    c: Array
    sigma: Array

    #: The largest variance of a visible unit given h.
    variance: ClassVar[float]

    @property
    def offset(self) -> Array:
        return self.b / self.sigma

    @cached_property
    def parameters(self) -> tuple[Array, ...]:
        return self.W, self.b, self.c, self.sigma

    def in_float64(self) -> Self:
        return type(self)(*(x.astype(float) for x in self.parameters))

    def scale(self, V: Array) -> Array:
        """U, as a new array in the machine's precision."""
        return np.divide(V, self.sigma, dtype=self.W.dtype, order="C")

    def encode(self, U: Array) -> Array:
        """P."""
        P = U @ self.W
        kernels.units.activate(P, self.c)
        return P

    def drive(self, H: Array, out: Array | None = None) -> Array:
        """H @ W.T."""
        out = np.empty((len(H), len(self.W)), self.W.dtype) if out is None else out
        kernels.binary.binary_product(H, self.W, out)
        return out

    def likeliest(self, A: Array) -> Array:
        """The most probable hidden state of each row."""
        return -self.c < A

    def decode(self, H: Array) -> Array:
        """E[U | H]."""
        return self.mean(self.drive(H))

    def distance(self, U: Array, X: Array) -> float:
        """The sum of (u - x)² over all elements, in the units of V."""
        return float(kernels.units.squared_gaps(U, X) @ np.square(self.sigma))

    def squared_error(self, U: Array, A: Array) -> float:
        """The distance from the rows to their reconstructions."""
        return self.distance(U, self.decode(self.likeliest(A)))

    def log_visible(self, U: Array) -> Array:
        """log p(v) + log Z for each row."""
        return self.log_base(U) + U @ self.offset + softplus(self.c + U @ self.W).sum(axis=1)

    def log_hidden(self, H: Array, drive: Array) -> Array:
        """log p(h) + log Z for each row of H and its `drive`."""
        return H @ self.c + self.log_normaliser(self.offset + drive)

    @abstractmethod
    def mean(self, drive: Array) -> Array:
        """E[u | h], written over `drive`."""

    @abstractmethod
    def draw(self, drive: Array, rng: np.random.Generator) -> Visible:
        """A sample of u given h, written over `drive`."""

    @abstractmethod
    def log_base(self, U: Array) -> Array:
        """log p(v | h) is log_base(u) + u·B - log_normaliser(B)."""

    @abstractmethod
    def log_normaliser(self, B: Array) -> Array:
        """See `log_base`."""


class GaussianMachine(Machine):
    """u | h ~ Normal(B, 1)."""

    variance = 1.0

    def mean(self, drive: Array) -> Array:
        drive += self.offset
        return drive

    def draw(self, drive: Array, rng: np.random.Generator) -> Visible:
        kernels.draws.add_normals(drive, new_key(rng))
        return Visible(drive, self.offset)

    def log_base(self, U: Array) -> Array:
        return -np.vecdot(U, U) / 2

    def log_normaliser(self, B: Array) -> Array:
        return np.vecdot(B, B) / 2 + np.log(np.sqrt(2 * np.pi) * self.sigma).sum()


class BernoulliMachine(Machine):
    """u | h ~ Bernoulli(sigmoid(B)), and sigma is 1."""

    variance = 0.25

    def mean(self, drive: Array) -> Array:
        kernels.units.activate(drive, self.b)
        return drive

    def draw(self, drive: Array, rng: np.random.Generator) -> Visible:
        drive[:] = draw_bits(self.mean(drive), rng)
        return Visible(drive)

    def log_base(self, U: Array) -> Array:
        return np.zeros(len(U))

    def log_normaliser(self, B: Array) -> Array:
        return softplus(B).sum(axis=1)


def softplus(A: Array) -> Array:
    return np.maximum(A, 0) + np.log1p(np.exp(-np.abs(A)))


def new_key(rng: np.random.Generator) -> int:
    return rng.bit_generator.random_raw() >> 1


def draw_bits(P: Array, rng: np.random.Generator) -> Array:
    """A boolean array, true with the probabilities in P."""
    bits = np.empty(P.shape, bool)
    kernels.draws.draw_bits(P, new_key(rng), bits)
    return bits


def blocks(rows: Array, machine: Machine) -> list[Array]:
    """The rows in pieces, so that what is computed from each stays small."""
    size = max(2048, 2**18 // max(machine.W.shape))
    return np.array_split(rows, max(1, len(rows) // size))
