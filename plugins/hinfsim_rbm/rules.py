"""The update rules, each one step on a machine in place. Equation numbers are the paper's.

Every increment is worked out from the old parameters. The symbols are those of `machine`, with
X and Q for the model's samples of U and their P. Rules may write over the phases that they take.

The auxiliary-function rules divide by a curvature that they measure on the batch, and a few rows
can put it near 0. `prior` adds that of imaginary rows, in which each hidden unit is on half the
time. It is their number as a multiple of the batch's, and 0 in the paper.
"""

import numpy as np

from hinfsim import Array

from . import kernels
from .machine import BernoulliMachine, Machine, Visible
from .sampler import Phase, Sampler

EPSILON = 1e-8  # A unit that is never on would give 0 / 0.
TINY = 1e-24  # For a curvature of 0, which comes with a gradient of 0.
NEGLIGIBLE = 1e-3  # As a share of the data's variance.
MOST_HALVINGS = 8


def follow_gradient(machine: Machine, data: Phase, model: Phase, rate: float) -> None:
    """Contrastive divergence."""
    gradient = np.subtract(data.correlation, model.correlation, out=data.correlation)
    gradient *= rate
    # In units of sigma the step of b is rate / sigma². Past Newton's step it could only oscillate.
    share = np.minimum(rate / np.square(machine.sigma), 1 / machine.variance)
    offset_step = share * (data.visible.mean - model.visible.mean)
    machine.move(gradient, offset_step, rate * (data.hidden - model.hidden))


def maximise_likelihood_bound(
    sampler: Sampler, data: Phase, model: Phase, beta: float, damped: bool, prior: float = 0
) -> None:
    """Eq. 26-28: the bound splits into one concave problem per parameter, with maximum at beta·x.

    x has a closed form where the parameter's feature is 0 or 1, and is otherwise Newton's step.
    """
    floor = EPSILON + prior * sampler.machine.variance / 2
    if isinstance(sampler.machine, BernoulliMachine):
        xW = _log_ratio(data.correlation, model.correlation, floor)
        xb = _log_ratio(data.visible.mean, model.visible.mean, floor)
        reach = np.ones_like(model.visible.peak)
    else:
        X = model.visible.U
        curvature = sampler.mean_product("curvature", np.square(X, out=X), model.P)
        curvature += floor
        xW = np.subtract(data.correlation, model.correlation, out=data.correlation)
        xW /= curvature
        xb = (data.visible.mean - model.visible.mean) / (model.visible.mean_square + floor)
        reach = np.maximum(model.visible.peak, 1e-12)
    if damped:
        xW, xb = _damp(xW, reach[:, None]), _damp(xb, reach)
    xW *= beta
    sampler.machine.move(xW, beta * xb, beta * _log_ratio(data.hidden, model.hidden, floor))


def _log_ratio(data: Array, model: Array, floor: float) -> Array:
    return np.log((data + floor) / (model + floor))


def _damp(x: Array, reach: Array) -> Array:
    """Shorten Newton's step so that it cannot lower the bound. This is not in the paper.

    Where no feature exceeds `reach`, the curvature at x is at most exp(reach |x|) times that at 0,
    and this is the maximum under that worst case.
    """
    length = np.abs(x)
    length *= reach
    np.log1p(length, out=length)
    length /= reach
    return np.copysign(length, x, out=x)


def log_sigma_gradient(machine: Machine, data: Phase, model: Phase) -> Array:
    """The likelihood's gradient in log sigma: the gap in the mean of (u - b/sigma)² - u (W h)."""
    squares = data.visible.mean_square - model.visible.mean_square
    means = data.visible.mean - model.visible.mean
    coupling = np.vecdot(machine.W, data.correlation - model.correlation)
    return squares - 2 * machine.offset * means - coupling


def maximise_reconstruction_bound(
    sampler: Sampler, data: Visible, gamma: float, prior: float = 0
) -> None:
    """Eq. 32-40: for one draw of H, raise a quadratic bound on log p(v | h) + log p(h | v).

    With R = U - E[U | H] and D = H - P, the gradient in W is R.T @ H + U.T @ D. That equals
    U.T @ (2H - P) - E[U | H].T @ H, which saves a product.
    """
    machine, rows = sampler.machine, len(data)
    prior *= machine.variance
    beta_visible, beta_hidden = (len(machine.c) + 1) ** -gamma, (len(machine.b) + 1) ** -gamma

    P = np.matmul(data.U, machine.W, out=sampler.scratch("P", rows))
    L = sampler.scratch("L", rows)
    mean_p, mean_l = kernels.units.bound_terms(P, machine.c, L)
    H = sampler.draw_hidden(P)
    mean_h = kernels.units.reflect(P, H)
    decoder = _bernoulli_decoder if isinstance(machine, BernoulliMachine) else _gaussian_decoder
    correlation, mean_u, curvature_W, curvature_b = decoder(sampler, H, mean_h)

    step = sampler.mean_product("data", data.U, P)
    step -= correlation
    curvature = sampler.mean_product("curvature", data.squared, L)
    curvature *= 1 / beta_hidden
    floor = prior * (1 / 2 / beta_visible + 1 / 4 / beta_hidden) + TINY
    curvature += curvature_W / beta_visible + floor
    step /= curvature
    machine.move(
        step,
        beta_visible * (data.mean - mean_u) / (curvature_b + prior),
        beta_hidden * (mean_h - mean_p) / (mean_l + prior / 4),
    )


def _gaussian_decoder(sampler: Sampler, H: Array, mean_h: Array) -> tuple[Array, ...]:
    """The means of E[u | h] hᵀ and E[u | h], and the curvatures of log p(v | h) in W and b."""
    machine, (rows, hidden) = sampler.machine, H.shape
    W, mean_h = machine.W, mean_h.astype(machine.W.dtype)
    if 2 * rows < hidden:
        correlation = sampler.mean_product("model", machine.decode(H), H)
    else:
        gram = sampler.scratch("gram", hidden)
        kernels.binary.binary_gram(H, gram)
        gram *= 1 / rows
        correlation = np.matmul(W, gram, out=sampler.scratch("model", len(W)))
        correlation += np.outer(machine.offset, mean_h)
    return correlation, machine.offset + W @ mean_h, mean_h, np.ones(1)


def _bernoulli_decoder(sampler: Sampler, H: Array, _: Array) -> tuple[Array, ...]:
    """The same, with log p(v | h) bounded by a quadratic as log p(h | v) is."""
    means = sampler.machine.drive(H)
    L = np.empty_like(means)
    mean_u, mean_l = kernels.units.bound_terms(means, sampler.machine.b, L)
    H = H.astype(L.dtype)
    return sampler.mean_product("model", means, H), mean_u, L.T @ H / len(H), mean_l


def fit_decoder(machine: Machine, data: Visible, ridge: float, share: float = 1) -> None:
    """Regress the residuals on [H, 1], for the likeliest H, and add a share of that to W and b.

    W also encodes, so a full step can spoil H. It is halved until the error is no worse, or is
    negligible: near the floor, a unit that sits on its threshold would otherwise bar every step.
    """
    U, H = data.U, machine.likeliest(data.U)
    Z = np.column_stack([H, np.ones(len(H), bool)])
    gram = np.empty((Z.shape[1], Z.shape[1]))
    kernels.binary.binary_gram(Z, gram)
    gram = machine.variance * (gram + ridge * len(Z) * np.eye(len(gram)))
    R = machine.residuals(U, H)
    step = share * np.linalg.solve(gram, Z.astype(U.dtype).T @ R).astype(U.dtype)

    variance = (data.mean_square - np.square(data.mean)) @ np.square(machine.sigma)
    allowed = max(machine.sum_of_squares(R), NEGLIGIBLE * len(U) * variance)
    W, b = machine.W.copy(), machine.b.copy()
    for _ in range(MOST_HALVINGS):
        machine.move(step[:-1].T, step[-1], 0)
        if machine.squared_error(U) <= allowed:
            return
        machine.W[:], machine.b[:] = W, b
        step /= 2
