"""Renewing a prior: a measurement of a weight itself, that says it is `mean`, with a precision."""

import math

from hinfsim import Array

from .full import absorb, filter_of, project
from .lanes import ZERO, entry, scalars
from .plan import Rule, Table


@entry
def renew_full(
    weights: Array, P: Array, chosen: Array, precision: Array, mean: Array, scratch: Array
) -> None:
    """Measure the m `chosen` weights at once, with `full.filter_of`'s scratch.

    Row k of H is √precision at one weight and else zero, so H P needs no product.
    """
    m, n = len(chosen), len(weights)
    f = filter_of(weights, P, m, Rule(1.0, 1.0, 1.0, math.inf, False, 0, math.inf), scratch)
    A, S, e = f.A, f.S, f.H  # H itself is not needed.
    for k in range(m):
        j = chosen[k]
        h = math.sqrt(precision[j])
        e[k] = h * (mean[j] - weights[j])
        for i in range(n):
            A[k * n + i] = h * P[max(i, j), min(i, j)]
        for i in range(m):
            S[k * m + i] = A[k * n + chosen[i]] * math.sqrt(precision[chosen[i]])
    absorb(f, e)
    project(f, m, ZERO)


@entry
def renew_decoupled(
    layers: Table, weights: Array, covariance: Array, precision: Array, mean: Array, scratch: Array
) -> None:
    """Measure each weight whose `precision` is not zero, in Σ's stored layout.

    `scratch` holds two doubles for each weight.
    """
    p = scalars(scratch)
    for layer in layers:
        m, neurons = layer.fan_in, layer.neurons
        sigma, k = scalars(covariance) + layer.covariance, p + m * neurons
        for j in range(m):
            first, wanted = layer.weights + j, 0.0
            for i in range(neurons):
                wanted += precision[first + i * m]
            if not wanted:
                continue
            for a in range(m):  # p = Σ[:,j]
                column = sigma + (max(a, j) * (max(a, j) + 1) // 2 + min(a, j)) * neurons
                for i in range(neurons):
                    p[a * neurons + i] = column[i]
            for i in range(neurons):  # w += k (mean - w[j]) p
                at = first + i * m
                k[i] = precision[at] / (1.0 + precision[at] * p[j * neurons + i])
                g = k[i] * (mean[at] - weights[at])
                for a in range(m):
                    weights[at - j + a] += g * p[a * neurons + i]
            for a in range(m):  # Σ -= k p pᵀ
                for b in range(a + 1):
                    entries = sigma + (a * (a + 1) // 2 + b) * neurons
                    for i in range(neurons):
                        entries[i] -= k[i] * p[a * neurons + i] * p[b * neurons + i]
