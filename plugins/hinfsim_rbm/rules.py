"""The update rules, each one step on a machine in place. Equation numbers are the paper's.

A rule forms its means over the batch here, from the old parameters, and `kernels.steps` turns them
into the step. The symbols are those of `machine`, with X for the model's samples of U. Rules may
write over A and the phases that they take.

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
NEGLIGIBLE = 1e-3  # As a share of the data's variance.
MOST_HALVINGS = 8
LARGEST_SIGMA_STEP = 0.1  # In log sigma.


def follow_gradient(machine: Machine, data: Phase, model: Phase, rate: float) -> None:
    """Contrastive divergence."""
    kernels.steps.gradient(machine.parameters, data.means, model.means, rate, machine.variance)


def maximise_likelihood_bound(
    sampler: Sampler, data: Phase, model: Phase, beta: float, damped: bool, prior: float = 0
) -> None:
    """Eq. 26-28: raise a bound that splits into one concave problem for each parameter."""
    machine, X = sampler.machine, model.visible
    if isinstance(machine, BernoulliMachine):
        curvatures, peak = None, np.ones_like(X.peak)
    else:
        squared = np.square(X.U, out=X.U)
        curvatures = sampler.mean_product("curvature", squared, model.P), X.mean_square
        peak = np.maximum(X.peak, 1e-12)
    reach, floor = peak if damped else None, EPSILON + prior * machine.variance / 2
    kernels.steps.likelihood_bound(
        machine.parameters, data.means, model.means, curvatures, reach, beta, floor
    )


def next_sigma(machine: Machine, data: Phase, model: Phase, size: float) -> Array:
    """After a step in log sigma, in which a Gaussian's likelihood has a curvature of 2."""
    step = size * log_sigma_gradient(machine, data, model) / 2
    return machine.sigma * np.exp(np.clip(step, -LARGEST_SIGMA_STEP, LARGEST_SIGMA_STEP))


def log_sigma_gradient(machine: Machine, data: Phase, model: Phase) -> Array:
    """The likelihood's gradient in log sigma: the gap in the mean of (u - b/sigma)² - u (W h)."""
    squares = data.visible.mean_square - model.visible.mean_square
    means = data.visible.mean - model.visible.mean
    coupling = np.vecdot(machine.W, data.correlation - model.correlation)
    return squares - 2 * machine.offset * means - coupling


def maximise_reconstruction_bound(
    sampler: Sampler, data: Visible, A: Array, gamma: float, prior: float = 0
) -> None:
    """Eq. 32-40: for one draw of H, raise a quadratic bound on log p(v | h) + log p(h | v).

    With R = U - E[U | H] and D = H - P, the gradient in W is R.T @ H + U.T @ D. That equals
    U.T @ (2H - P) - E[U | H].T @ H, which saves a product.
    """
    machine, P, L = sampler.machine, A, sampler.scratch("L", len(data))
    mean_p, mean_l = kernels.units.bound_terms(P, machine.c, L)
    H = sampler.draw_hidden(P)
    mean_h = kernels.units.reflect(P, H)
    decoder = _bernoulli_decoder if isinstance(machine, BernoulliMachine) else _gaussian_decoder
    correlation, mean_u, curvature_W, curvature_b = decoder(sampler, H, mean_h)
    kernels.steps.reconstruction_bound(
        machine.parameters,
        (sampler.mean_product("data", data.U, P), data.mean, mean_h),
        (correlation, mean_u, mean_p),
        (curvature_W, curvature_b),
        (sampler.mean_product("curvature", data.squared, L), mean_l),
        gamma,
        prior * machine.variance,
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
    return correlation, machine.offset + W @ mean_h, mean_h[None], np.ones(len(W))


def _bernoulli_decoder(sampler: Sampler, H: Array, _: Array) -> tuple[Array, ...]:
    """The same, with log p(v | h) bounded by a quadratic as log p(h | v) is."""
    means = sampler.machine.drive(H)
    L = np.empty_like(means)
    mean_u, mean_l = kernels.units.bound_terms(means, sampler.machine.b, L)
    H = H.astype(L.dtype)
    return sampler.mean_product("model", means, H), mean_u, L.T @ H / len(H), mean_l


def fit_decoder(machine: Machine, data: Visible, A: Array, ridge: float, share: float) -> None:
    """Regress the residuals on [H, 1], for the likeliest H, and add a share of that to W and b.

    W also encodes, so a full step can spoil H. It is halved until the error is no worse, or is
    negligible: near the floor, a unit that sits on its threshold would otherwise bar every step.
    """
    U, H = data.U, machine.likeliest(A)
    Z = np.column_stack([H, np.ones(len(H), bool)])
    gram = np.empty((Z.shape[1], Z.shape[1]))
    kernels.binary.binary_gram(Z, gram)
    gram = machine.variance * (gram + ridge * len(Z) * np.eye(len(gram)))
    X = machine.decode(H)
    variance = (data.mean_square - np.square(data.mean)) @ np.square(machine.sigma)
    allowed = max(machine.distance(U, X), NEGLIGIBLE * len(U) * variance)
    R = np.subtract(U, X, out=X)
    step = share * np.linalg.solve(gram, Z.astype(U.dtype).T @ R).astype(U.dtype)

    W, b = machine.W.copy(), machine.b.copy()
    for _ in range(MOST_HALVINGS):
        machine.W[:], machine.b[:] = W + step[:-1].T, b + machine.sigma * step[-1]
        if machine.squared_error(U, U @ machine.W) <= allowed:
            return
        step /= 2
    machine.W[:], machine.b[:] = W, b
