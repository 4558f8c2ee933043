"""Likelihoods and samples, against enumeration, quadrature and SciPy."""

import numpy as np
import pytest
from scipy import stats

from hinfsim_rbm import baselines, partition
from hinfsim_rbm.machine import BernoulliMachine, GaussianMachine
from tests.rbm import reference
from tests.rbm.test_rules import WORKED, WORKED_DATA


def log_likelihoods(machine, V):
    found = partition.enumerate_states(machine, np.random.default_rng(0))
    return machine.log_visible(machine.scale(V)) - found.log_z


def test_worked_example():
    machine = GaussianMachine(*(np.array(x, float) for x in WORKED))
    assert log_likelihoods(machine, WORKED_DATA).mean() == pytest.approx(-3.4572557193, abs=1e-10)
    U = machine.scale(WORKED_DATA)
    assert machine.squared_error(U, U @ machine.W) / 4 == pytest.approx(2.448125)


def test_gaussian_likelihood_is_that_of_the_mixture_and_integrates_to_one():
    parameters = reference.random_parameters(np.random.default_rng(0), 2, 5)
    axis, width = np.linspace(-25, 25, 151, retstep=True)
    V = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    logs = log_likelihoods(GaussianMachine(*parameters), V)
    np.testing.assert_allclose(logs, reference.log_likelihoods(*parameters, V), rtol=1e-10)
    assert np.exp(logs).sum() * width**2 == pytest.approx(1, abs=1e-9)


def test_bernoulli_likelihood_sums_to_one():
    parameters = reference.random_parameters(np.random.default_rng(0), 6, 5, gaussian=False)
    logs = log_likelihoods(BernoulliMachine(*parameters), reference.states(6))
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("kind", [GaussianMachine, BernoulliMachine])
def test_annealing_finds_the_exact_value_within_its_own_error(kind):
    rng, scores = np.random.default_rng(0), []
    for _ in range(20):
        parameters = reference.random_parameters(rng, 12, 10, 0.5, kind is GaussianMachine)
        machine = kind(*(x.astype(np.float32) for x in parameters))
        found = partition.anneal(machine, rng, 200)
        assert found.error < 0.1
        scores.append((found.log_z - partition.enumerate_states(machine, rng).log_z) / found.error)
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.6


def test_annealing_admits_when_it_is_lost():
    rng = np.random.default_rng(0)
    machine = GaussianMachine(*reference.random_parameters(rng, 50, 40, spread=3))
    assert partition.anneal(machine, rng, 5).error == np.inf


@pytest.mark.parametrize("exact", [True, False])
def test_draws_follow_the_distribution_of_h(exact):
    rng, count = np.random.default_rng(0), 4000
    parameters = reference.random_parameters(rng, spread=0.5)
    machine = GaussianMachine(*parameters)
    found = (
        partition.enumerate_states(machine, rng, count)
        if exact
        else partition.anneal(machine, rng, 200, count)
    )
    _, p, _ = reference.hidden_distribution(*parameters)
    assert stats.chisquare(np.bincount(found.H @ [4, 2, 1], minlength=8), p * count).pvalue > 1e-3


def test_gaussian_baselines_equal_scipys():
    rng = np.random.default_rng(0)
    train, test = np.split(1 + rng.standard_normal((60, 3)) @ rng.standard_normal((3, 4)), 2)
    covariance = np.cov(train.T, bias=True) + baselines.RIDGE * np.eye(4)
    full = stats.multivariate_normal(train.mean(axis=0), covariance)
    scores = baselines.gaussians(train)
    assert scores["full_gaussian"](test) == pytest.approx(full.logpdf(test).mean())
    assert scores["unit_gaussian"](test) == pytest.approx(stats.norm.logpdf(test).sum() / 30)
