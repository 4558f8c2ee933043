"""One step of each rule, against worked numbers, the plain equations and the bounds."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from hinfsim_rbm import rules
from hinfsim_rbm.machine import BernoulliMachine, GaussianMachine, Visible
from hinfsim_rbm.sampler import Sampler
from tests.rbm import reference

WORKED = [[0.5, -0.25], [0.1, 0.3]], [0.2, -0.1], [0, 0.4], [1, 2]
WORKED_DATA = np.array([[1, -2], [0.5, 3]])
WORKED_SAMPLES = np.array([[0.3, -1], [1.5, 2]])
WORKED_HIDDEN = np.array([[1, 0], [1, 1]], bool)


class Rigged(Sampler):
    """Works on a copy of the parameters, and draws the given H."""

    def __init__(self, parameters, H=None, dtype=float, kind=GaussianMachine):
        super().__init__(kind(*(np.array(x, dtype) for x in parameters)), None)
        self.draw_hidden = lambda P: H

    def batch(self, V):
        visible = Visible(self.machine.scale(V))
        return visible, self.excite(visible)

    def phases(self, V, samples):
        return self.phase("data", *self.batch(V)), self.phase("model", *self.batch(samples))


def flat(parameters):
    return np.hstack([np.ravel(x) for x in parameters[:3]])


def cd(parameters, V, samples, rate, **options):
    rig = Rigged(parameters, **options)
    rules.follow_gradient(rig.machine, *rig.phases(V, samples), rate)
    return rig.machine.parameters


def aux_ml(parameters, V, samples, gamma, damped, **options):
    rig = Rigged(parameters, **options)
    beta = len(flat(parameters)) ** -gamma
    rules.maximise_likelihood_bound(rig, *rig.phases(V, samples), beta, damped)
    return rig.machine.parameters


def aux_recon(parameters, V, H, gamma, **options):
    rig = Rigged(parameters, H, **options)
    rules.maximise_reconstruction_bound(rig, *rig.batch(V), gamma)
    return rig.machine.parameters


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-6)])
def test_worked_example(dtype, tolerance):
    results = [
        cd(WORKED, WORKED_DATA, WORKED_SAMPLES, 0.1, dtype=dtype),
        aux_ml(WORKED, WORKED_DATA, WORKED_SAMPLES, 0.5, False, dtype=dtype),
        aux_ml(WORKED, WORKED_DATA, WORKED_SAMPLES, 0.5, True, dtype=dtype),
        aux_recon(WORKED, WORKED_DATA, WORKED_HIDDEN, 0.9, dtype=dtype),
    ]
    W = [
        [0.4844843510, -0.2617240680, 0.0930633141, 0.3119633767],
        [0.4324234249, -0.3111753835, 0.0410326143, 0.4180732946],
        [0.4405834126, -0.3043884570, 0.0454636601, 0.4018775562],
        [0.6534272806, -0.3208672984, 0.1399225330, 0.7372266872],
    ]
    biases = [
        [0.1850000000, -0.1000000000, -0.0014085505, 0.4006048131],
        [0.1546726426, -0.1000000000, -0.0082218133, 0.4037839365],
        [0.1585421727, -0.1000000000, -0.0082218133, 0.4037839365],
        [0.2651071852, -0.0627958942, 0.6051604318, 0.2963447144],
    ]
    np.testing.assert_allclose(list(map(flat, results)), np.hstack([W, biases]), 0, tolerance)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 20), (70, 9, 4), (1030, 66, 67)])
def test_rules_equal_the_plain_equations(shape):
    (rows, visible, hidden), rng = shape, np.random.default_rng(1)
    W, _, c, sigma = old = reference.random_parameters(rng, visible, hidden)
    V, samples = rng.normal(1, 2, (rows, visible)), rng.normal(0, 2, (rows + 3, visible))
    U, X, H = V / sigma, samples / sigma, rng.random((rows, hidden)) < 0.5
    phases = U, expit(c + U @ W), X, expit(c + X @ W)
    for ours, plain in [
        (cd(old, V, samples, 0.1), reference.cd(*old, *phases, 0.1)),
        (aux_ml(old, V, samples, 0.4, False), reference.aux_ml(*old, *phases, 0.4)),
        (aux_recon(old, V, H, 0.9), reference.aux_recon(*old, U, lambda P: H, 0.9)),
    ]:
        np.testing.assert_allclose(flat(ours), flat(plain), rtol=1e-9, atol=1e-10)


def exact_samples(parameters, rng, count):
    W, b, _, sigma = parameters
    H, p, _ = reference.hidden_distribution(*parameters)
    return b + sigma * (rng.choice(H, count, p=p) @ W.T + rng.standard_normal((count, len(b))))


def nearby(parameters, rng, distance):
    return *(x + distance * rng.standard_normal(x.shape) for x in parameters[:3]), parameters[3]


def likelihood_bound(old, new, V, samples=None):
    """The bound on the gain in log-likelihood: exact, or with the samples in the model's place."""
    W, b, c, sigma = old
    beta = 1 / len(flat(old))
    xW, xb, xc = (new[0] - W) / beta, (new[1] - b) / sigma / beta, (new[2] - c) / beta
    U, P = V / sigma, expit(c + V / sigma @ W)
    gain = (xW * (U.T @ P)).sum() / len(U) + xb @ U.mean(axis=0) + xc @ P.mean(axis=0)
    if samples is None:
        H, p, _ = reference.hidden_distribution(*old)
        means, variance = b / sigma + H @ W.T, 1
    else:
        means, variance, p = samples / sigma, 0, np.full(len(samples), 1 / len(samples))
        H = expit(c + means @ W)
    cost = (np.expm1(means[:, :, None] * xW + variance * xW**2 / 2) * H[:, None]).sum(axis=(1, 2))
    cost += np.expm1(means * xb + variance * xb**2 / 2).sum(axis=1) + H @ np.expm1(xc)
    return beta * (gain - p @ cost)


@pytest.mark.parametrize("seed", range(10))
def test_likelihood_bound_is_tight_and_below_and_the_rule_climbs_it(seed):
    rng = np.random.default_rng(seed)
    old, V = reference.random_parameters(rng), rng.normal(0, 2, (6, 4))

    def gain(new):
        return np.mean(reference.log_likelihoods(*new, V) - reference.log_likelihoods(*old, V))

    for distance in np.geomspace(1e-4, 0.1, 20):
        new = nearby(old, rng, distance)
        assert likelihood_bound(old, new, V) <= gain(new)
    new = nearby(old, rng, 1e-7)
    assert likelihood_bound(old, new, V) == pytest.approx(gain(new), abs=1e-10)
    new = aux_ml(old, V, exact_samples(old, rng, 20_000), 1.0, True)
    assert 0 < likelihood_bound(old, new, V) <= gain(new)


def test_damping_saves_the_sampled_bound_where_newton_overshoots():
    rng, falls = np.random.default_rng(0), {True: 0, False: 0}
    for _ in range(40):
        old, V = reference.random_parameters(rng), rng.normal(0, 10, (6, 4))
        samples = exact_samples(old, rng, 6)
        for damped in falls:
            with np.errstate(over="ignore", invalid="ignore"):
                bound = likelihood_bound(old, aux_ml(old, V, samples, 1.0, damped), V, samples)
            falls[damped] += not bound >= 0
    assert falls[True] == 0 and falls[False] > 10


def reconstruction_objective(parameters, V, H, gaussian=True):
    W, b, c, sigma = parameters
    A, B = c + V / sigma @ W, b / sigma + H @ W.T
    visible = -((V / sigma - B) ** 2) / 2 if gaussian else V * B - np.logaddexp(0, B)
    return visible.sum() + (H * A - np.logaddexp(0, A)).sum()


def reconstruction_bound(old, new, V, H):
    """Term by term: each of the terms in a unit's input takes an equal share of its change."""
    W, b, c, sigma = old
    U, ones = V / sigma, np.ones((len(V), 1))
    A, R = c + U @ W, U - b / sigma - H @ W.T
    to_visible = np.hstack([H, ones])[:, None] * np.column_stack([new[0] - W, (new[1] - b) / sigma])
    to_hidden = np.hstack([U, ones])[:, None] * np.column_stack([(new[0] - W).T, new[2] - c])
    visible = -((R[..., None] - (len(c) + 1) * to_visible) ** 2).mean(axis=2) / 2
    hidden = H * A - np.logaddexp(0, A) + (H - expit(A)) * to_hidden.sum(axis=2)
    hidden -= reference.curvature(A) * (len(b) + 1) * (to_hidden**2).sum(axis=2) / 2
    return visible.sum() + hidden.sum()


@pytest.mark.parametrize("seed", range(10))
def test_reconstruction_bound_is_tight_and_below_and_the_rule_maximises_it(seed):
    rng = np.random.default_rng(seed)
    old, V, H = reference.random_parameters(rng), rng.normal(0, 2, (6, 4)), rng.random((6, 3)) < 0.5
    assert reconstruction_bound(old, old, V, H) == pytest.approx(
        reconstruction_objective(old, V, H)
    )
    best = aux_recon(old, V, H, 1.0)
    for distance in np.geomspace(1e-5, 3, 20):
        new = nearby(best, rng, distance)
        bound = reconstruction_bound(old, new, V, H)
        assert bound <= min(
            reconstruction_objective(new, V, H), reconstruction_bound(old, best, V, H)
        )


def test_sigma_gradient_is_that_of_the_exact_likelihood():
    rng = np.random.default_rng(0)
    old, V = reference.random_parameters(rng, spread=0.5), rng.normal(1, 2, (20, 4))
    rig = Rigged(old)
    gradient = rules.log_sigma_gradient(rig.machine, *rig.phases(V, exact_samples(old, rng, 10**5)))
    before = reference.log_likelihoods(*old, V).mean()
    after = [reference.log_likelihoods(*old[:3], old[3] * np.exp(d), V) for d in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(gradient, (np.mean(after, axis=1) - before) / 1e-6, atol=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_each_rule_raises_its_objective_with_bernoulli_units(seed):
    rng, kind = np.random.default_rng(seed), BernoulliMachine
    old = reference.random_parameters(rng, gaussian=False)
    codes, every = rng.integers(16, size=12), reference.states(4)
    V, H = every[codes], rng.random((12, 3)) < 0.5

    def log_p(W, b, c, _):
        joint = every @ W @ reference.states(3).T + (every @ b)[:, None] + reference.states(3) @ c
        return logsumexp(joint, axis=1) - logsumexp(joint)

    samples = rng.choice(every, 20_000, p=np.exp(log_p(*old)))
    for new in (
        cd(old, V, samples, 0.1, kind=kind),
        aux_ml(old, V, samples, 1.0, False, kind=kind),
        aux_ml(old, V, samples, 1.0, True, kind=kind),
    ):
        assert log_p(*new)[codes].mean() > log_p(*old)[codes].mean()
    for _ in range(30):
        new = aux_recon(old, V, H, 1.0, kind=kind)
        assert reconstruction_objective(new, V, H, False) > reconstruction_objective(
            old, V, H, False
        )
        old = new


def test_a_dead_unit_and_a_column_of_zeros_stay_finite():
    old = [[0.0, 0], [1, 1]], [0, 0], [-1e4, 0], [1, 1]
    V, H = np.array([[0.0, 1], [0, -1]]), np.array([[0, 1], [0, 0]], bool)
    for new in aux_ml(old, V, V, 1.0, True, dtype="f"), aux_recon(old, V, H, 1.0, dtype="f"):
        assert np.isfinite(flat(new)).all() and new[0][0, 0] == 0
