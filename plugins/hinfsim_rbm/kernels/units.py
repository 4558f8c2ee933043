"""One pass each over a matrix with a row per sample and a column per unit.

Sums over rows are kept in float64, whatever the matrix holds.
"""

from typing import Any

import numpy as np

from hinfsim import Array
from hinfsim.jit import kernel

from .elementary import decay, f32, inlined


@inlined
def _sigmoid(a: Any, e: Any) -> Any:
    """With e = exp(-|a|), which cannot overflow."""
    return (f32(1) if a >= 0 else e) / (f32(1) + e)


@inlined
def _curvature(a: Any, e: Any) -> Any:
    """tanh(a/2) / 2a, the curvature of the quadratic bound on log sigmoid (eq. 35)."""
    series = f32(0.25) - a * a * (f32(1 / 48) - a * a * f32(1 / 480))
    closed = (f32(1) - e) / ((f32(1) + e) * f32(2) * abs(a))
    return series if abs(a) < f32(0.03) else closed


@kernel(fastmath={"contract"})
def activate(A: Array, bias: Array) -> Array:
    """A ← sigmoid(A + bias). Returns its column means."""
    total = np.zeros(A.shape[1])
    for n in range(len(A)):
        for j in range(A.shape[1]):
            a = A[n, j] + bias[j]
            p = _sigmoid(a, decay(a))
            A[n, j] = p
            total[j] += p
    return total / len(A)


@kernel(fastmath={"contract"})
def bound_terms(A: Array, bias: Array, L: Array) -> tuple[Array, Array]:
    """As `activate`, and L ← the curvature at A + bias. Returns the column means of both."""
    total, curvature = np.zeros(A.shape[1]), np.zeros(A.shape[1])
    for n in range(len(A)):
        for j in range(A.shape[1]):
            a = A[n, j] + bias[j]
            e = decay(a)
            p, l = _sigmoid(a, e), _curvature(a, e)
            A[n, j], L[n, j] = p, l
            total[j] += p
            curvature[j] += l
    return total / len(A), curvature / len(A)


@kernel(fastmath={"contract"})
def shift(X: Array, offset: Array) -> tuple[Array, Array, Array]:
    """X += offset. Returns each column's mean, mean square and largest magnitude."""
    total, squares = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    peak = np.zeros_like(offset)
    for n in range(len(X)):
        for i in range(X.shape[1]):
            x = X[n, i] + offset[i]
            X[n, i] = x
            total[i] += x
            squares[i] += x * x
            peak[i] = max(peak[i], abs(x))
    return total / len(X), squares / len(X), peak


@kernel(fastmath={"contract"})
def squared_gaps(X: Array, Y: Array) -> Array:
    """The column sums of (X - Y)²."""
    total = np.zeros(X.shape[1])
    for n in range(len(X)):
        for i in range(X.shape[1]):
            total[i] += (X[n, i] - Y[n, i]) ** 2
    return total


@kernel()
def reflect(P: Array, H: Array) -> Array:
    """P ← 2H - P for boolean H. Returns the column means of H."""
    count = np.zeros(P.shape[1])
    for n in range(len(P)):
        for j in range(P.shape[1]):
            h = f32(H[n, j])
            P[n, j] = h + h - P[n, j]
            count[j] += h
    return count / len(P)
