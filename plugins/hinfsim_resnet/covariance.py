"""The filters' covariances as they are stored, and the probes that look at them.

The decoupled Σ is one flat vector. It runs layer by layer, each a matrix with a column per neuron
and a row per entry of the lower triangle: (0,0), (1,0), (1,1), (2,0), … The full covariance P is a
square matrix, of which only the lower triangle is kept up.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hinfsim import Array, Probe

from .layers import Layer, split_covariance, split_weights

MOST_EIGENVALUE_WORK = 3000**3  # The sum of the matrices' sizes cubed.


def diagonal_covariance(layers: Sequence[Layer], variances: Array) -> Array:
    """The flat Σ in which each weight has its given variance, and none are correlated."""
    covariance = np.zeros(sum(layer.triangle * layer.neurons for layer in layers))
    blocks = zip(
        split_covariance(layers, covariance), split_weights(layers, variances), strict=True
    )
    for block, layer_variances in blocks:
        block[_diagonal_entries(layer_variances.shape[1])] = layer_variances.T
    return covariance


def decoupled_probes(layers: Sequence[Layer], covariance: Array) -> Iterator[Probe]:
    for n, block in enumerate(split_covariance(layers, covariance), 1):
        yield from _layer_probes(n, block, layers[n - 1].fan_in)


def full_probes(P: Array) -> Iterator[Probe]:
    yield Probe("covariance", lambda: np.tril(P) + np.tril(P, -1).T, ("row", "column"))
    yield Probe("covariance_diagonal", P.diagonal, ("weight",))
    yield Probe("covariance_trace", P.trace, ())
    yield Probe("covariance_eigenvalues", lambda: _extreme_eigenvalues(P), ("extreme",))


def eigenvalue_range(probes: Iterable[Probe], work: float) -> dict[str, float]:
    """The least and greatest eigenvalue of any covariance, if that `work` takes only seconds."""
    if work > MOST_EIGENVALUE_WORK:
        return {}
    parts = [probe.read().ravel() for probe in probes if probe.name == "covariance_eigenvalues"]
    values = np.concatenate(parts)
    return {
        "covariance_min_eigenvalue": float(values.min()),
        "covariance_max_eigenvalue": float(values.max()),
    }


def _layer_probes(n: int, block: Array, fan_in: int) -> Iterator[Probe]:
    def matrices() -> Array:
        return block.T.take(_square_entries(fan_in), axis=1)

    def diagonals() -> Array:
        return block.T.take(_diagonal_entries(fan_in), axis=1)

    part, neuron = f"layer_{n}", f"neuron_{n}"
    yield Probe("covariance", matrices, (neuron, f"row_{n}", f"column_{n}"), part)
    yield Probe("covariance_diagonal", diagonals, (neuron, f"input_{n}"), part)
    yield Probe("covariance_trace", lambda: diagonals().sum(axis=1), (neuron,), part)
    yield Probe(
        "covariance_eigenvalues",
        lambda: _extreme_eigenvalues(matrices()),
        (neuron, "extreme"),
        part,
    )


def _extreme_eigenvalues(matrices: Array) -> Array:
    return np.linalg.eigvalsh(matrices, UPLO="L")[..., [0, -1]]


@functools.lru_cache(maxsize=8)
def _square_entries(size: int) -> Array:
    """For each place in a symmetric matrix, its entry in the lower triangle."""
    i = np.arange(size)
    row, column = np.maximum.outer(i, i), np.minimum.outer(i, i)
    return row * (row + 1) // 2 + column


@functools.lru_cache(maxsize=8)
def _diagonal_entries(size: int) -> Array:
    j = np.arange(size)
    return j * (j + 3) // 2
