"""auto-ehf: its contract, its prior against mathematics, and what it learns with no settings."""

import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge

import hinfsim
from hinfsim import Arrays, InputError, Scenario, Span, Stop
from hinfsim.testing import check_learner
from hinfsim_data import Friedman, Letters, Plant
from hinfsim_resnet import AutoEhf, Linear, Resnet
from hinfsim_resnet.auto import BLOCK
from tests.resnet.helpers import advance, assert_close, read, start, start_on

FORMS = ["full", "per-neuron"]
SMALL = Resnet(width=6)


def rmse(run, X, y):
    rows = run.model.encode(run.data.schema.read(X, y))
    predicted = run.data.schema.targets.decode(run.model.predict(run.weights, rows.inputs))
    return np.sqrt(np.mean((predicted[:, 0] - y) ** 2))


def noisy_plane(rows, seed=0):
    """Half the variance is noise, of deviation 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 8))
    return X, X[:, :4].sum(axis=1) / 2 + rng.normal(size=rows)


@pytest.mark.parametrize(
    ("learner", "dataset"),
    [
        (AutoEhf(covariance="full"), None),
        (AutoEhf(covariance="per-neuron"), None),
        (AutoEhf(), Friedman(rows=BLOCK // 2)),  # Epochs end where reviews are due.
        (AutoEhf(), Plant(rows=150)),
        (AutoEhf(), Letters()),
    ],
)
def test_it_keeps_the_contract_across_reviews(learner, dataset):
    check_learner(learner, Resnet(width=4), dataset, steps=3 * BLOCK + 10)


@pytest.mark.parametrize(
    ("dataset", "model", "covariance", "feedback"),
    [
        (Friedman(), Resnet(), "full", False),
        (Friedman(), Resnet(width=40), "per-neuron", False),
        (Letters(), Resnet(width=5), "per-neuron", False),
        (Plant(), Resnet(), "full", True),
        (Plant(lags=0), Resnet(), "full", False),
        (Plant(), Resnet(width=64), "per-neuron", False),
    ],
)
def test_it_is_the_default_and_follows_the_shape(dataset, model, covariance, feedback):
    learner = start_on(dataset, model, None).learner
    assert (learner.kind, learner.covariance, learner.feedback) == (
        "auto-ehf",
        covariance,
        feedback,
    )


def test_feedback_is_refused_where_it_cannot_work():
    with pytest.raises(InputError, match="needs a series"):
        start_on(Friedman(), SMALL, AutoEhf(feedback=True))
    with pytest.raises(InputError, match='needs covariance = "full"'):
        start_on(Plant(), SMALL, AutoEhf(feedback=True, covariance="per-neuron"))


@pytest.mark.parametrize("covariance", FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_renewing_the_prior_is_a_product_of_gaussians(covariance, seed):
    rng = np.random.default_rng(seed)
    run = advance(start(Resnet(width=3), AutoEhf(covariance=covariance), *noisy_plane(30)), 50)

    def matrices():
        parts = read(run, "covariance")
        return parts if covariance == "full" else [sigma for part in parts for sigma in part]

    n, before, w = run.model.size, matrices(), run.weights.copy()
    precision, mean = rng.exponential(size=n) * (rng.random(n) < 0.5), rng.normal(size=n)
    run.learner.form.renew(run, precision, mean)
    first = 0
    for old, new in zip(before, matrices(), strict=True):
        at, first = slice(first, first + len(old)), first + len(old)
        expected = np.linalg.inv(np.linalg.inv(old) + np.diag(precision[at]))
        assert_close(new, expected)
        assert_close(run.weights[at], w[at] + expected @ (precision * (mean - w))[at])


def test_on_a_linear_model_it_shrinks_a_little_more_than_bayesian_ridge():
    X, y = noisy_plane(60)
    run = advance(start(Linear(), AutoEhf(), X, y), 20_000)
    w, expected = run.weights[1:], BayesianRidge().fit(X, y).coef_
    assert 0.8 < np.linalg.norm(w) / np.linalg.norm(expected) < 1
    assert np.corrcoef(w, expected)[0, 1] > 0.99


@pytest.mark.parametrize(("depth", "most"), [(5, 39), (21, 25), (71, 22)])
def test_it_learns_the_letters_in_a_tenth_of_the_papers_epochs(depth, most):
    runs = [start_on(Letters(), Resnet(depth=depth, width=5), None, seed) for seed in range(15)]
    losses = [run.take(Span(26 * 100, True, 0.05))[1] for run in runs]
    assert max(curve[-1] for curve in losses) <= 0.05
    assert np.median([len(curve) for curve in losses]) <= most + 2  # The median of few is noisy.


def test_a_lookup_table_stays_learned():
    assert advance(start_on(Letters(), Resnet(width=5), None), 26 * 3000).loss() < 1e-3
    xor = start(Resnet(), None, [[0, 0], [0, 1], [1, 0], [1, 1]], list("abba"))
    assert advance(xor, 2000).loss() < 0.01


@pytest.mark.parametrize("covariance", FORMS)
def test_many_epochs_do_not_overfit_a_small_noisy_set(covariance):
    run = start(SMALL, AutoEhf(covariance=covariance), *noisy_plane(100), shuffle=True)
    assert rmse(advance(run, 300 * 100), *noisy_plane(2000, 1)) < 1.15


def test_many_epochs_do_not_learn_wrong_labels():
    (X, y), (X_test, y_test) = noisy_plane(150), noisy_plane(2000, 1)
    run = advance(start(SMALL, None, X, y > 0, classify=True, shuffle=True), 200 * 150)
    predicted = run.model.predict(run.weights, X_test).argmax(axis=1)
    assert np.mean(predicted == (y_test > 0)) > 0.7  # The best possible is 0.75.


def test_the_prior_does_not_flatten_a_wavy_function():
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(-1, 1, (100, 1)), np.linspace(-1, 1, 200)[:, None]
    y = np.sin(2 * np.pi * x[:, 0]) + 0.1 * rng.normal(size=100)
    run = advance(start(Resnet(), None, x, y, standardize=True, shuffle=True), 6000)
    assert rmse(run, grid, np.sin(2 * np.pi * grid[:, 0])) < 0.1


def test_feeding_the_same_rows_again_is_another_epoch():
    X, y = noisy_plane(100)
    whole, fed = (start(SMALL, None, X, y) for _ in range(2))
    for _ in range(10):
        fed.feed(X, y)
        advance(fed, 100)
    np.testing.assert_array_equal(fed.weights, advance(whole, 1000).weights)


@pytest.mark.parametrize(("inputs", "target"), [(1, 1), (0.01, 1000), (10, 0.001)])
def test_a_stream_that_begins_with_one_row_is_learned_in_any_units(inputs, target):
    rows, test = (Friedman(rows=3000).load(np.random.default_rng(seed)).train for seed in (0, 1))
    X, y = inputs * rows.inputs, target * rows.targets[:, 0]
    run = advance(start(Resnet(width=8), None, X[:1], y[:1], standardize=True), 1)
    for k in range(1, len(X)):
        run.feed(X[k : k + 1], y[k : k + 1])
        advance(run, 1)
    # A straight line leaves 2.6, and the noise is 1.
    assert rmse(run, inputs * test.inputs, target * test.targets[:, 0]) < 2.2 * target


def stream(X, y):
    """Feeds the rows one by one. Returns the squared error of each just after it is learned."""
    run, errors = start(Resnet(width=4), None, X[:1], y[:1]), []
    for k in range(len(X)):
        run.feed(X[k : k + 1], y[k : k + 1])
        errors.append(advance(run, 1).loss())
    return np.array(errors)


def test_a_jump_in_scale_does_not_throw_the_weights():
    X = np.random.default_rng(0).normal(size=(400, 3))
    errors = stream(X, X[:, 0] * np.repeat([0, 0.01, 3, 3, 3], 80))
    assert errors.max() < 100
    assert errors[-80:].mean() < 1.5  # The target's variance is 9.


@pytest.mark.parametrize("column", [0, -1])
def test_a_wild_row_is_forgotten(column):
    table = np.random.default_rng(0).normal(size=(2000, 3))
    table[:, -1] = np.abs(table[:, 0])
    wild = table[:1].copy()
    wild[0, column] = 1e6
    run = start(Resnet(width=4), None, table[:, :2], table[:, 2])
    for rows in [table, wild, *np.tile(table, (25, 1)).reshape(-1, 500, 3)]:
        run.feed(rows[:, :2], rows[:, 2])
        advance(run, len(rows))
    assert rmse(run, table[:, :2], table[:, 2]) < 0.2  # The target's deviation is 0.6.


def test_it_recovers_from_drift():
    run = start_on(Friedman(rows=6000, drift_at=3000, shuffle=False), Resnet(width=10), None)
    before = float(advance(run, 5000).state["online_error_sum"])
    late_error = (advance(run, 1000).state["online_error_sum"] - before) / 1000
    assert late_error * run.data.schema.targets.scale[0] ** 2 < 2.2  # The noise alone gives 1.


@pytest.mark.parametrize("covariance", FORMS)
def test_an_idle_input_winds_nothing_up_and_is_learned_once_it_moves(covariance):
    X = np.random.default_rng(0).normal(size=(500, 2))
    run = start(Resnet(depth=3, width=4), AutoEhf(covariance=covariance), X * [1, 0], X[:, 0])
    advance(run, 100_000)
    assert max(part.max() for part in read(run, "covariance_eigenvalues")) < 1e6
    assert min(part.min() for part in read(run, "covariance_eigenvalues")) > 0
    run.feed(X, X.sum(axis=1))
    assert rmse(advance(run, 10_000), X, X.sum(axis=1)) < 0.2  # Ignoring it leaves 1.


def test_start_from_carries_on_and_another_form_starts_afresh():
    def scenario(seed, **more):
        X, y = noisy_plane(200, seed)
        return Scenario(
            dataset=Arrays(inputs=X, targets=y), model=SMALL, stop=Stop(epochs=5), **more
        )

    first = hinfsim.run(scenario(0), out="first")
    same = hinfsim.start(scenario(1, start_from="first"))
    np.testing.assert_array_equal(same.state["covariance"], first.state["covariance"])
    assert rmse(advance(same, 1000), *noisy_plane(2000, 2)) < 1.15
    other = hinfsim.start(scenario(1, start_from="first", learner=AutoEhf(covariance="per-neuron")))
    np.testing.assert_array_equal(other.weights, first.weights)
    assert other.state["online_rows"] == 0
