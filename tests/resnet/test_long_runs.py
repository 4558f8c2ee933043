"""Covariances stay sound where other filters have been reported to fail."""

import math

import numpy as np
import pytest

from hinfsim import Span
from hinfsim_data import Letters
from hinfsim_resnet import GlobalEhf, Linear, LocalEhf, LocalEhhf, Resnet
from tests.resnet.helpers import advance, read, start, start_on

FILTERS = [LocalEhf(), LocalEhhf(), GlobalEhf(), GlobalEhf(rho=0.999)]
MODELS = [Linear(), Resnet(width=4)]


def kind(component):
    return component.kind


def assert_positive_definite(run):
    for sigma in read(run, "covariance"):
        np.testing.assert_array_equal(sigma, sigma.mT)
        assert np.isfinite(np.linalg.cholesky(sigma)).all()


def letters(learner, depth=5, seed=0):
    return start_on(Letters(), Resnet(depth=depth, width=5), learner, seed)


@pytest.mark.parametrize("learner", FILTERS, ids=kind)
@pytest.mark.parametrize("model", MODELS, ids=kind)
@pytest.mark.parametrize(("scale", "noise"), [(1, 0.1), (1, 0), (1e6, 0.1)])
def test_nearly_collinear_inputs(model, learner, scale, noise):
    rng = np.random.default_rng(0)
    common = rng.normal(size=(500, 1))
    X = scale * (common + 1e-8 * rng.normal(size=(500, 4)))
    run = start(model, learner, X, 0.5 * common + noise * rng.normal(size=(500, 1)))
    before = run.loss()
    assert_positive_definite(advance(run, 100_000))
    assert run.loss() < 0.6 * before  # Inputs of 1e6 saturate the sigmoids, which see only signs.


@pytest.mark.parametrize("learner", [LocalEhhf(), GlobalEhf(rho=0.999)], ids=kind)
@pytest.mark.parametrize("model", [Linear(), Resnet(depth=3, width=4)], ids=kind)
def test_an_idle_input_stays_bounded_and_is_learned_once_it_moves(model, learner):
    X = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    idle, slopes = X * [1, 1, 0], [0.5, -0.3, 0.4]
    run = advance(start(model, learner, idle, idle @ slopes), 1_000_000)
    assert_positive_definite(run)
    assert max(diagonal.max() for diagonal in read(run, "covariance_diagonal")) <= 1e4
    assert run.state["guard_actions"] > 0

    run.feed(X, X @ slopes)
    before = run.loss()
    assert advance(run, 5000).loss() < 0.1 * before


def test_twenty_thousand_epochs_on_the_letters():
    run = advance(letters(LocalEhhf()), 26 * 20_000)
    assert run.loss() < 0.05
    assert_positive_definite(run)


def test_without_the_guard_forgetting_winds_sigma_up():
    guarded, printed = (
        advance(letters(LocalEhhf(gamma=8, max_variance=limit)), 26 * 300)
        for limit in (1e4, math.inf)
    )
    assert_positive_definite(guarded)
    assert not np.abs(printed.state["covariance"]).max() < 1e12


@pytest.mark.parametrize(("depth", "papers"), [(5, 15.0), (21, 9.89)])
def test_a_few_trials_of_table_1(depth, papers):
    runs = [letters(LocalEhhf(), depth, seed) for seed in range(10)]
    for run in runs:
        run.take(Span(26 * 1000, wants_losses=True, loss_target=0.05))
    assert np.mean([run.epochs for run in runs]) == pytest.approx(26 * papers, rel=0.05)
