"""Simple densities fitted to the training rows, to set an RBM's likelihood against."""

from collections.abc import Callable

import numpy as np

from hinfsim import Array

type MeanLogLikelihood = Callable[[Array], float]

RIDGE = 0.05**2  # Keeps the density of a constant column finite.
WIDEST_COVARIANCE = 2048


def gaussians(train: Array) -> dict[str, MeanLogLikelihood]:
    """Normal(0, I) and, unless there are too many columns, the best Gaussian."""
    columns = train.shape[1]
    constant = columns * np.log(2 * np.pi)

    def unit(V: Array) -> float:
        return float(-(constant + np.vdot(V, V) / len(V)) / 2)

    if columns > WIDEST_COVARIANCE:
        return {"unit_gaussian": unit}
    mean = train.mean(axis=0)
    variances, axes = np.linalg.eigh(_scatter(train - mean))
    variances = np.maximum(variances, 0) + RIDGE

    def full(V: Array) -> float:
        spread = np.vecdot(axes.T, axes.T @ _scatter(V - mean))
        return float(-(constant + (np.log(variances) + spread / variances).sum()) / 2)

    return {"unit_gaussian": unit, "full_gaussian": full}


def independent_bits(train: Array) -> dict[str, MeanLogLikelihood]:
    """A coin for each column, which has seen half a head and half a tail beforehand."""
    p = (train.sum(axis=0) + 0.5) / (len(train) + 1)

    def coins(V: Array) -> float:
        on = V.mean(axis=0)
        return float(on @ np.log(p) + (1 - on) @ np.log1p(-p))

    return {"independent": coins}


def _scatter(V: Array) -> Array:
    return V.T @ V / len(V)
