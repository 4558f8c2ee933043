import math

import attrs
import numpy as np
import padasip
import pytest

from hinfsim import InputError
from hinfsim_resnet import GlobalEhf, Linear, LocalEhhf, Resnet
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


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize(("rho", "max_variance"), [(1.0, math.inf), (0.9, 0.3)])
def test_g_ehf_equals_the_block_riccati_equation(seed, rho, max_variance):
    model, X, Y = random_problem(seed, sizes=(1, 2, 3, 4, 9))
    model = attrs.evolve(model, depth=min(model.depth, 5))
    Y = np.random.default_rng(seed).random((len(X), 1 + seed % 10))  # Each form of the sweep.
    learner = GlobalEhf(epsilon0=0.5, noise_variance=2, rho=rho, max_variance=max_variance)
    run = start(model, learner, X, Y)
    network, w, actions = network_like(run.model), run.weights.copy(), 0
    P = 0.25 * np.eye(len(w))
    for x, y in zip(X, Y, strict=True):
        prediction, H = reference.jacobian(network, w, x)
        gain, P = reference.riccati(P, H, rho, rho * 1.7**2)
        w, P = w + gain @ (y - prediction), P / rho
        actions += reference.guard(P, max_variance)

    advance(run, len(X))

    assert_close(run.weights, w)
    assert_close(read(run, "covariance")[0], P)
    assert_close(read(run, "covariance_diagonal")[0], P.diagonal())
    assert_close(read(run, "covariance_trace")[0], P.trace())
    assert_close(read(run, "covariance_eigenvalues")[0], np.linalg.eigvalsh(P)[[0, -1]])
    assert run.state["guard_actions"] == actions
    assert (actions > 0) == (rho < 1)

    stepped = start(model, learner, X, Y)
    for _ in X:
        advance(stepped, 1)
    for name, array in run.state.items():
        np.testing.assert_array_equal(stepped.state[name], array)


def test_bernoulli_whitening_scales_the_error_and_the_jacobian():
    @attrs.frozen(kw_only=True)
    class Whitened(GlobalEhf):
        def rule(self):
            return super().rule()._replace(bernoulli=True)

    X, Y = random_rows(np.random.default_rng(0), 1, 3, 2)
    run = start(Resnet(width=3, output="sigmoid"), Whitened(), X, Y.round())
    w = run.weights.copy()
    p, H = reference.jacobian(network_like(run.model), w, X[0])
    deviation = np.sqrt(p * (1 - p))
    gain, _ = reference.riccati(0.1 * np.eye(len(w)), H / deviation[:, None], 1, 1.7**2)
    assert_close(advance(run, 1).weights, w + gain @ ((Y[0].round() - p) / deviation))


@pytest.mark.parametrize("learner", [LocalEhhf, GlobalEhf])
@pytest.mark.parametrize("outputs", [1, 3, 10])
def test_the_kalman_filter_on_a_linear_model_is_ridge_regression(learner, outputs):
    X, Y = random_rows(np.random.default_rng(0), 200, 6, outputs)
    run = advance(start(Linear(), learner(gamma=math.inf, epsilon0=0.5), X, Y), len(X))
    A = np.column_stack([np.ones(len(X)), X])
    assert_close(read(run, "weights")[0].T, np.linalg.solve(A.T @ A + np.eye(7) / 0.5, A.T @ Y))


@pytest.mark.parametrize("learner", [LocalEhhf, GlobalEhf])
@pytest.mark.parametrize("rho", [1.0, 0.98])
def test_the_kalman_filter_on_a_linear_model_is_padasips_rls(learner, rho):
    X, Y = random_rows(np.random.default_rng(1), 200, 6, 1)
    rls = padasip.filters.FilterRLS(6, mu=rho, eps=1 / 0.5, w="zeros")
    _, errors, _ = rls.run(Y[:, 0], X)
    run = start(Linear(bias=False), learner(gamma=math.inf, epsilon0=0.5, rho=rho), X, Y)
    advance(run, len(X))
    assert_close(run.weights, rls.w)
    assert_close(read(run, "covariance")[0].squeeze(), rls.R)
    assert_close(read(run, "online_error"), np.mean(errors**2))


def test_a_vast_covariance_is_refused_with_its_size_and_a_learner_that_fits():
    X, Y = random_rows(np.random.default_rng(0), 2, 3, 1)
    with pytest.raises(InputError, match=r"2,006,001 weights would need .* TB.* l-ehhf"):
        start(Resnet(width=1000), GlobalEhf(), X, Y)
