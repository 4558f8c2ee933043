"""What the kernels are told about a network: its layers, and their places in the workspace.

Eight neurons of a layer, a *group*, share one vector. The caller allocates the workspace, and a
kernel packs into it what it needs, so nothing in it outlives a call. In order, it holds:

    z       the input and each layer's output, every one after a vector of ones for the bias
    e       the error, and beside it the diagonal of the last layer's U
    U       two matrices that the layers take turns in, each (neuron, output)
    W       per layer, (input, neuron)
    Σ       per group: see `decoupled`
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hinfsim import Array

from ..layers import Layer

LANES = 8
WIDE = 4 * LANES

# Each step raises every variance by four units in its last place. That outweighs the step's own
# rounding, which would else make a covariance indefinite once it is nearly singular.
LOADING = 1 + 2.0**-50

type Table = Array
type Row = Any  # One layer of a table.

COPIED = ["inputs", "neurons", "bias", "residual", "sigmoid", "fan_in", "triangle", "slope"]
ROW = np.dtype(
    [(name, np.float64 if name == "slope" else np.int64) for name in [*COPIED, "groups"]]
    # Where the layer starts among all neurons, in the flat weights and in the flat Σ.
    + [(name, np.int64) for name in ["first_neuron", "weights", "covariance"]]
    # Places in the workspace, in vectors. `z_in` and `z` are z[n] and z[n+1].
    + [(name, np.int64) for name in ["z_in", "z", "e", "U", "W", "sigma"]]
    # Vectors per column of U, per input of W, and per group of Σ.
    + [(name, np.int64) for name in ["u_length", "w_length", "sigma_length"]]
)


class Course(NamedTuple):
    """A span's work, as every learning kernel takes it."""

    X: Array
    Y: Array
    rows: Array  # The row of each step.
    step: int  # Steps taken before these.
    to_epoch_end: int  # Steps until an epoch first ends.
    losses: Array  # Out: the loss at each epoch's end. Empty if they are not wanted.
    loss_target: float
    error_sum: Array  # In and out: the sum of each row's squared error before it is learned.
    rows_work: Array

    def part(self, done: int, steps: int, scored: int) -> Course:
        """At most `steps` more steps, once `done` are taken and `scored` epochs are scored."""
        return self._replace(
            rows=self.rows[done : done + steps],
            step=self.step + done,
            to_epoch_end=self.to_epoch_end + scored * len(self.X) - done,
            losses=self.losses[scored:],
        )


class Rule(NamedTuple):
    """A filter's coefficients: g = u·e / (r + αβ) and Σ = (Σ - cβ / (r + cαβ) ψψᵀ) / rho."""

    r: float
    c: float
    rho: float
    max_variance: float
    bernoulli: bool = False  # Whether to whiten sigmoid outputs by their Bernoulli variance.
    # With a window, the decoupled filter sets r and c at each step from gamma and its noise.
    noise_window: int = 0
    gamma: float = np.inf


class Descent(NamedTuple):
    """A gradient method's coefficients. `beta1` is the momentum unless it is `adaptive`."""

    adaptive: bool
    rate: float
    beta1: float
    beta2: float = 0.0
    epsilon: float = 0.0


class Plan(NamedTuple):
    """A network's table, and the sizes of what its kernels need."""

    table: Table
    neurons: int  # These two are sums over the layers.
    fan_in: int
    rows_work: int  # Doubles of workspace: for many rows, for one, and for the decoupled filter.
    sample_work: int
    filter_work: int


def plan(layers: Sequence[Layer]) -> Plan:
    table = np.zeros(len(layers), ROW)
    for name in COPIED:
        table[name] = [getattr(layer, name) for layer in layers]
    inputs, neurons, fan_in = layers[0].inputs, table["neurons"], table["fan_in"]
    outputs = layers[-1].neurons
    groups = table["groups"] = -(-neurons // LANES)
    table["first_neuron"] = _starts(0, neurons)[:-1]
    table["weights"] = _starts(0, neurons * fan_in)[:-1]
    table["covariance"] = _starts(0, neurons * table["triangle"])[:-1]
    u_length = table["u_length"] = 1 if outputs <= LANES else -(-outputs // WIDE) * WIDE // LANES
    # At widths such as 128 or 512, a group's weights would else all compete for a few cache sets.
    w_length = table["w_length"] = groups + (groups % 8 == 0)
    table["sigma_length"] = 2 + 2 * fan_in + table["triangle"]

    z = _starts(1, 1 + np.append(-(-inputs // LANES), groups))
    table["z_in"], table["z"], table["e"] = z[:-2], z[1:-1], z[-1]
    u_size = u_length * neurons[:-1].max(initial=0)
    table["U"] = z[-1] + 2 * u_length + np.arange(len(layers)) % 2 * u_size
    W = _starts(z[-1] + 2 * u_length + 2 * u_size, w_length * fan_in)
    sigma = _starts(W[-1], groups * table["sigma_length"])
    table["W"], table["sigma"] = W[:-1], sigma[:-1]

    # The one spare vector lets a kernel align the workspace.
    return Plan(
        table,
        neurons=int(neurons.sum()),
        fan_in=int(fan_in.sum()),
        rows_work=2 * WIDE * max(inputs, int(neurons.max())) + LANES,
        sample_work=LANES * (int(W[-1]) + 1),
        filter_work=LANES * (int(sigma[-1]) + 1),
    )


def read_only(array: Array) -> Array:
    """An input as kernels take it. Each other kind of array would be compiled for again."""
    array = np.ascontiguousarray(array, dtype=float)
    if array.flags.writeable:
        array = array.view()
        array.setflags(write=False)
    return array


def _starts(first: int, lengths: Array) -> Array:
    """Where blocks start if laid end to end, and last where they end."""
    return first + np.append(0, np.cumsum(lengths))


def full_work(m: int, n: int) -> int:
    """The doubles of scratch that a full covariance of n weights needs, to measure m outputs."""
    return m * (3 * n + 2 * m) + LANES
