"""The end of each rule: one pass that turns the batch's means into a step on W, b and c.

`data` and `model` each hold three means, shaped like W, b and c: those of u hᵀ, u and h. The
model's u and h are called x and q. A step on b is worked out in units of sigma. Scalars are cast
to W's precision, since they would otherwise widen its whole loop to float64.
"""

import math
from typing import Any

from hinfsim import Array
from hinfsim.jit import kernel

from .elementary import inlined, log, log1p

type Arrays = tuple[Array, ...]

TINY = 1e-24  # For a curvature of 0, which comes with a gradient of 0.


@kernel()
def gradient(parameters: Arrays, data: Arrays, model: Arrays, rate: float, variance: float) -> None:
    """Contrastive divergence: each parameter gains rate · (data - model)."""
    (W, b, c, sigma), (up, u, p), (xq, x, q) = parameters, data, model
    real = W.dtype.type
    for i in range(len(b)):
        for j in range(len(c)):
            W[i, j] += real(rate) * (up[i, j] - xq[i, j])
        # Past Newton's step, which is 1 / variance, b could only oscillate.
        share = min(real(rate) / (sigma[i] * sigma[i]), real(1 / variance))
        b[i] += sigma[i] * (share * (u[i] - x[i]))
    for j in range(len(c)):
        c[j] += rate * (p[j] - q[j])


@kernel()
def likelihood_bound(
    parameters: Arrays,
    data: Arrays,
    model: Arrays,
    curvatures: Arrays | None,
    peak: Array | None,
    beta: float,
    floor: float,
) -> None:
    """Eq. 26-28: each parameter gains beta times the root of its own part of the bound.

    That is Newton's step, given the `curvatures` in W and b. Where a feature is 0 or 1, as all are
    without them, it has a closed form. Given each visible unit's `peak`, the roots are damped.
    """
    (W, b, c, sigma), (up, u, p), (xq, x, q) = parameters, data, model
    real = W.dtype.type
    for i in range(len(b)):
        for j in range(len(c)):
            if curvatures is None:
                root = _log_ratio(up[i, j], xq[i, j], real(floor))
            else:
                root = (up[i, j] - xq[i, j]) / (curvatures[0][i, j] + real(floor))
            W[i, j] += real(beta) * (root if peak is None else _damp(root, peak[i]))
        if curvatures is None:
            shift = _log_ratio(u[i], x[i], floor)
        else:
            shift = (u[i] - x[i]) / (curvatures[1][i] + floor)
        b[i] += sigma[i] * (beta * (shift if peak is None else _damp(shift, peak[i])))
    for j in range(len(c)):
        c[j] += beta * _log_ratio(p[j], q[j], floor)


@inlined
def _log_ratio(data: Any, model: Any, floor: Any) -> Any:
    return log((data + floor) / (model + floor))


@inlined
def _damp(step: Any, peak: Any) -> Any:
    """Shorten Newton's step so that it cannot lower the bound. This is not in the paper.

    Where no feature exceeds `peak`, the curvature at the step's end is at most exp(peak |step|)
    times that at its start, and this is the maximum under that worst case.
    """
    return math.copysign(log1p(peak * abs(step)) / peak, step)


@kernel()
def reconstruction_bound(
    parameters: Arrays,
    data: Arrays,
    model: Arrays,
    decoder: Arrays,
    encoder: Arrays,
    gamma: float,
    prior: float,
) -> None:
    """Eq. 32-40: the bound is quadratic, so each parameter gains its slope over its curvature.

    `decoder` holds the curvatures of log p(v | h) in W and b, and `encoder` those of log p(h | v)
    in W and c. The decoder's in W is a single row if it is the same for every visible unit.
    Here x is E[u | h], and `up` is the mean of u (2h - p)ᵀ.
    """
    (W, b, c, sigma), (up, u, h), (xh, x, p) = parameters, data, model
    real = W.dtype.type
    beta_v, beta_h = (len(c) + 1) ** -gamma, (len(b) + 1) ** -gamma
    floor = prior * (1 / 2 / beta_v + 1 / 4 / beta_h) + TINY
    for i in range(len(b)):
        of_v, of_h = decoder[0][i % len(decoder[0])], encoder[0][i]
        for j in range(len(c)):
            curvature = of_v[j] / real(beta_v) + real(floor) + of_h[j] * real(1 / beta_h)
            W[i, j] += (up[i, j] - xh[i, j]) / curvature
        b[i] += sigma[i] * (beta_v * (u[i] - x[i]) / (decoder[1][i] + prior))
    for j in range(len(c)):
        c[j] += beta_h * (h[j] - p[j]) / (encoder[1][j] + prior / 4)
