import math

import attrs
import numpy as np
import pytest

from hinfsim import InputError
from hinfsim_resnet import LocalEhf, LocalEhhf, Resnet
from tests.resnet import reference
from tests.resnet.helpers import (
    advance,
    assert_close,
    network_like,
    random_problem,
    random_rows,
    read,
    start,
)


@attrs.frozen(kw_only=True)
class Whitened(LocalEhhf):
    def rule(self):
        return super().rule()._replace(bernoulli=True)


def compare(run, steps, **settings):
    """Step the kernel and the transcription, check that they agree, and return the latter."""
    plain = reference.LocalFilter(network_like(run.model), run.weights, **settings)
    rows = run.data.train
    for row in run.order(steps):
        plain.step(rows.inputs[row], rows.targets[row])
    advance(run, steps)
    assert_close(run.weights, plain.weights)
    for actual, expected in zip(read(run, "covariance"), plain.sigma.values(), strict=True):
        assert_close(actual, expected)
    assert_close(read(run, "online_error"), plain.squared_errors / steps)
    assert run.state["guard_actions"] == plain.guard_actions
    return plain


@pytest.mark.parametrize("seed", range(25))
def test_l_ehhf_equals_the_transcription(seed):
    model, X, Y = random_problem(seed)
    run = start(model, LocalEhhf(), X, Y, shuffle=True)
    compare(run, 20, gamma=32, epsilon0=0.1, rho=1 - 1 / 32**2)


@pytest.mark.parametrize("seed", range(25, 50))
def test_l_ehf_equals_the_transcription(seed):
    model, X, Y = random_problem(seed, rows=2)  # 25 steps outlast the noise window of 20.
    run = start(model, LocalEhf(), X, Y)
    plain = compare(run, 25, gamma=1.7, epsilon0=0.1, samples=2)
    assert_close(run.state["noise"], plain.noise)


@pytest.mark.parametrize("seed", range(50, 60))
def test_the_guard_equals_the_transcription(seed):
    model, X, Y = random_problem(seed)
    settings = {"gamma": 3.0, "epsilon0": 1.0, "rho": 0.9, "max_variance": 0.3}
    assert compare(start(model, LocalEhhf(**settings), X, Y), 15, **settings).guard_actions


@pytest.mark.parametrize("seed", range(60, 66))
def test_bernoulli_whitening_equals_the_transcription(seed):
    model, X, Y = random_problem(seed)
    settings = {"gamma": 6.0, "epsilon0": 0.5, "rho": 0.97}
    run = start(attrs.evolve(model, output="sigmoid"), Whitened(**settings), X, Y.round())
    compare(run, 15, bernoulli=True, **settings)


def test_l_ehf_keeps_c_at_zero_when_the_noise_exceeds_gamma_squared():
    X, Y = random_rows(np.random.default_rng(0), 5, 3, 2)
    run = start(Resnet(width=4), LocalEhf(), X, 1000 * Y)
    assert compare(run, 10, gamma=1.7, epsilon0=0.1, samples=5).noise > 1.7**2
    for diagonal in read(run, "covariance_diagonal"):
        assert_close(diagonal, 0.1, 1e-14)


def test_l_ehf_survives_errors_of_zero():
    run = start(Resnet(init_range=0), LocalEhf(), np.ones((3, 2)), np.zeros((3, 1)))
    advance(run, 50)
    assert run.state["noise"] == 1e-12
    assert run.state.first_not_finite() is None


def test_the_cheap_probes_summarise_sigma():
    model, X, Y = random_problem(3)
    run = advance(start(model, LocalEhhf(), X, Y), 20)
    names = ["covariance", "covariance_diagonal", "covariance_trace", "covariance_eigenvalues"]
    for sigma, diagonal, trace, extremes in zip(*(read(run, n) for n in names), strict=True):
        np.testing.assert_array_equal(diagonal, sigma.diagonal(axis1=1, axis2=2))
        assert_close(trace, sigma.trace(axis1=1, axis2=2))
        singular = np.linalg.svd(sigma, compute_uv=False)
        assert_close(extremes, np.column_stack([singular.min(axis=1), singular.max(axis=1)]))


def test_sigma_is_stored_as_documented():
    X, Y = random_rows(np.random.default_rng(0), 5, 2, 3)
    run = advance(start(Resnet(depth=3, width=9), LocalEhhf(), X, Y), 5)
    triangles = [sigma[:, *np.tril_indices(sigma.shape[1])] for sigma in read(run, "covariance")]
    expected = np.concatenate([triangle.T.ravel() for triangle in triangles])
    np.testing.assert_array_equal(run.state["covariance"], expected)


def test_rho_follows_gamma_unless_it_is_set():
    X, Y = random_rows(np.random.default_rng(0), 5, 2, 1)
    for learner, rho in [
        (LocalEhhf(gamma=2), 0.75),
        (LocalEhhf(gamma=math.inf), 1),
        (LocalEhhf(gamma=2, rho=0.9), 0.9),
    ]:
        assert start(Resnet(), learner, X, Y).learner.rule().rho == rho


def test_a_vast_sigma_is_refused_with_its_size_and_a_learner_that_fits():
    X, Y = random_rows(np.random.default_rng(0), 2, 3, 1)
    with pytest.raises(InputError, match=r"5,001 weights a neuron would need .* TB.* adam"):
        start(Resnet(width=5000), LocalEhhf(), X, Y)
