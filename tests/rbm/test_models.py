"""Predictions, metrics and samples, in the user's units."""

import logging

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import hinfsim
from hinfsim import InputError
from hinfsim_rbm import BbRbm, Cd, GbRbm, RidgeRecon
from tests.rbm import reference
from tests.rbm.support import correlated, real_rows, scenario, train

V, TEST = np.split(correlated(300, 3), [200])


@pytest.fixture(scope="module")
def result():
    model = GbRbm(hidden=4, sigma=(0.5, 1, 0.8), dtype="float64")
    return train(V, model, steps=300, test_inputs=TEST)


def in_users_units(result):
    """The same distribution as an RBM over unscaled columns."""
    machine, mean, std = result.model.machine(result.weights), V.mean(axis=0), V.std(axis=0)
    sigma = machine.sigma * std
    return machine.W, mean + std * machine.b, machine.c - mean / sigma @ machine.W, sigma


def test_predictions_follow_the_equations(result):
    W, b, c, sigma = parameters = in_users_units(result)
    A = c + TEST / sigma @ W
    for mode, expected in {
        None: expit(A),
        "reconstruction": b + sigma * ((A > 0) @ W.T),
        "log_likelihood": reference.log_likelihoods(*parameters, TEST),
    }.items():
        np.testing.assert_allclose(result.predict(TEST, mode=mode), expected, rtol=1e-9)
    with pytest.raises(InputError, match="Did you mean reconstruction"):
        result.predict(TEST, mode="reconstruct")


def test_metrics_follow_the_equations(result):
    parameters, metrics = in_users_units(result), result.metrics
    independent = stats.norm(V.mean(axis=0), V.std(axis=0))
    for prefix, rows in ("", V), ("test_", TEST):
        expected = {
            "rmse": reference.reconstruction_error(*parameters, rows) ** 0.5,
            "log_likelihood": reference.log_likelihoods(*parameters, rows).mean(),
            "unit_gaussian_log_likelihood": independent.logpdf(rows).sum(axis=1).mean(),
        }
        assert {name: metrics[prefix + name] for name in expected} == pytest.approx(expected)
    assert metrics["log_likelihood_error"] == 0


def test_samples_have_the_models_distribution(result):
    W, b, _, sigma = parameters = in_users_units(result)
    H, p, _ = reference.hidden_distribution(*parameters)
    columns = result.model.sample(result.weights, 5000, np.random.default_rng(0))
    for column, means, std in zip(columns.values(), (b + sigma * (H @ W.T)).T, sigma, strict=True):
        assert (
            stats.kstest(stats.norm.cdf(column[:, None], means, std) @ p, "uniform").pvalue > 1e-3
        )


def test_the_annealed_likelihood_of_a_trained_model_agrees_with_enumeration(monkeypatch):
    rows = real_rows("patches")[0]
    exact = train(rows, GbRbm(hidden=12), steps=300).metrics
    monkeypatch.setattr("hinfsim_rbm.partition.EXACT_HIDDEN", 0)
    annealed = train(rows, GbRbm(hidden=12), steps=300).metrics
    error = annealed["log_likelihood_error"]
    assert abs(annealed["log_likelihood"] - exact["log_likelihood"]) < 3 * error < 0.5


def test_a_likelihood_that_annealing_cannot_find_is_not_reported(caplog):
    with caplog.at_level(logging.WARNING, "hinfsim"):
        lost = train(V, GbRbm(hidden=40, init_range=3, anneal_steps=2), steps=0)
    assert list(lost.metrics) == ["rmse"] and "anneal_steps" in caplog.text
    with pytest.raises(InputError, match="anneal_steps"):
        lost.predict(V, mode="log_likelihood")


def test_a_good_decoder_that_is_a_bad_density_is_pointed_out(caplog):
    with caplog.at_level(logging.WARNING, "hinfsim"):
        decoder = train(real_rows("digits")[0], GbRbm(hidden=12, sigma=0.3), RidgeRecon(), 20)
    assert decoder.loss < 0.6 and "nats a row worse" in caplog.text


def test_a_row_that_overflows_is_refused():
    with pytest.raises(InputError, match="row 2 overflows"):
        train(V, GbRbm(hidden=30)).predict([[0, 0, 0], [1e60, -1e60, 1e60]])


def test_categories_come_back_as_labels():
    table = {"colour": ["red", "green"] * 20, "ripe": [1, 0] * 20}
    reconstructed = train(table, BbRbm(hidden=2), Cd(), 500).predict_columns(
        table, mode="reconstruction"
    )
    assert list(reconstructed["colour"]) == table["colour"]


@pytest.mark.parametrize("model", [GbRbm, BbRbm])
def test_initial_activity_is_the_chance_of_a_lone_unit(model):
    run = hinfsim.start(scenario(V > 5, model(hidden=1, init_range=2, init_activity=0.1)))
    machine, H = run.model.machine(run.weights), np.array([[False], [True]])
    assert expit(np.diff(machine.log_hidden(H, machine.drive(H)))) == pytest.approx(0.1, rel=1e-4)


def test_the_weights_are_traced_by_name():
    overrides = {"observers.trace.every.weights": 2}
    traced = hinfsim.run(
        scenario(V, GbRbm(hidden=2, learn_sigma=True), steps=4), overrides=overrides
    )
    parts = [traced.trace["weights"][name] for name in ("W", "b", "c", "sigma")]
    assert parts[0].shape == (3, 3, 2) and (parts[0][0] != parts[0][-1]).all()
    np.testing.assert_array_equal(np.hstack([part[-1].ravel() for part in parts]), traced.weights)
