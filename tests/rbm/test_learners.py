"""The learners in whole runs."""

import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hinfsim
from hinfsim import Arrays, InputError, Span
from hinfsim.testing import check_learner
from hinfsim_rbm import AuxMl, AuxRecon, BbRbm, Cd, GbRbm, RidgeRecon, Schedule
from tests.rbm.support import correlated, laplace_metrics, real_rows, scenario, train

KINDS = [Cd, AuxMl, AuxRecon, RidgeRecon]
V = correlated(23, 5)
VARIANTS = {
    "cd": (GbRbm(hidden=4), Cd(rate=Schedule(start=0.1, end=0.01, steps=12), gibbs_steps=2)),
    "pcd": (GbRbm(hidden=4, learn_sigma=True), Cd(persistent=True, batch_size=5)),
    "ml": (GbRbm(hidden=4, dtype="float64"), AuxMl(gamma=Schedule(start=0.7, end=1, steps=30))),
    "ml-bits": (BbRbm(hidden=4), AuxMl(persistent=True, batch_size=5)),
    "recon": (GbRbm(hidden=4), AuxRecon(gamma=Schedule(start=0.9, end=1, steps=9), batch_size=5)),
    "recon-bits": (BbRbm(hidden=4), AuxRecon()),
    "ridge": (GbRbm(hidden=4), RidgeRecon(batch_size=5)),
}


def rows_for(model):
    return V > 5 if isinstance(model, BbRbm) else V


@pytest.mark.parametrize(("model", "learner"), VARIANTS.values(), ids=VARIANTS)
def test_keeps_the_cores_contract(model, learner):
    check_learner(learner, model, Arrays(inputs=rows_for(model)))


@pytest.mark.parametrize(("model", "learner"), VARIANTS.values(), ids=VARIANTS)
def test_raising_the_limit_twice_equals_one_run_and_the_last_loss_is_the_checkpoints(
    model, learner
):
    rows = rows_for(model)
    whole = train(rows, model, learner, steps=20)
    train(rows, model, learner, steps=7, out="run")  # In mid-epoch, and then at a boundary.
    hinfsim.resume("run", overrides={"stop.steps": 10})
    hinfsim.resume("run", overrides={"stop.steps": 20})
    stored = hinfsim.load("run")
    np.testing.assert_equal(dict(stored.state), dict(whole.state))
    assert stored.metrics == whole.metrics
    errors = (stored.predict(rows, mode="reconstruction") - rows) / stored.schema.inputs.scale
    assert stored.trace["loss"]["value"][-1] == pytest.approx(np.mean(errors**2), rel=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_losses_from_the_next_steps_product_are_the_models_and_change_no_weight(kind):
    setup = scenario(correlated(5000, 130), GbRbm(hidden=70, sigma=0.9), kind())  # Two blocks.
    shared, plain = hinfsim.start(setup), hinfsim.start(setup)
    for loss in shared.take(Span(3, wants_losses=True))[1]:
        plain.take(Span(1))
        assert loss == pytest.approx(plain.loss(), rel=1e-6)
    np.testing.assert_array_equal(shared.weights, plain.weights)


def test_a_schedule_is_geometric_and_then_holds():
    schedule = Schedule(start=1e-3, end=1e-5, steps=3)
    assert [schedule.at(step) for step in range(5)] == pytest.approx([1e-3, 1e-4, 1e-5, 1e-5, 1e-5])
    assert Schedule(start=2, end=3, steps=1).at(0) == 2


@pytest.mark.parametrize("kind", [Cd, AuxMl])
def test_a_scheduled_run_equals_single_steps_at_each_value(kind):
    key = "rate" if kind is Cd else "gamma"
    run = hinfsim.start(scenario(V, GbRbm(), kind(**{key: Schedule(start=1, end=0.25, steps=3)})))
    manual = hinfsim.start(run.scenario)
    run.take(Span(4))
    for value in 1, 0.5, 0.25, 0.25:
        kind(**{key: value}).update(manual)
    np.testing.assert_array_equal(run.weights, manual.weights)


def test_the_small_experiment_has_the_papers_ordering():
    sweep = hinfsim.run("rbm-small", "sweep", workers=1)
    curves = {trial["case"]: sweep[i].trace["loss"] for i, trial in enumerate(sweep.trials)}
    start, early, last = (
        {case: curve["value"][list(curve.steps).index(step)] for case, curve in curves.items()}
        for step in (0, 100, 2000)
    )
    assert len(set(start.values())) == 1
    assert early["recon-scheduled"] < early["recon"] < early["cd"]
    assert max(last["recon"], last["recon-scheduled"]) < 5 < last["cd"]
    assert last["cd"] < last["ml-scheduled"] < 0.5 * last["ml"]


def test_ridge_recon_reaches_the_noise_of_the_papers_clusters_in_ten_steps():
    result = hinfsim.run("rbm-ridge", overrides={"dataset.copies": 10, "threads": 1})
    assert result.loss < 0.02 and result.steps <= 10


def test_ridge_recon_never_raises_the_error_where_full_steps_would():
    run = hinfsim.start(scenario(correlated(200, 2), GbRbm(hidden=256), RidgeRecon(ridge=1e-3)))
    losses = [run.loss(), *run.take(Span(15, wants_losses=True))[1]]
    assert (np.diff(losses) <= 1e-3).all() and losses[-1] < losses[0]


@pytest.mark.parametrize("name", ["digits", "patches"])
@pytest.mark.parametrize("batch_size", [None, 1, 20])
@pytest.mark.parametrize("kind", [Cd, AuxMl, AuxRecon])
def test_defaults_beat_the_unit_gaussian_on_real_data(kind, batch_size, name):
    rows, test = real_rows(name)
    learner, steps = kind(batch_size=batch_size), 1500 if batch_size else 150
    metrics = train(rows, GbRbm(hidden=10), learner, steps, test_inputs=test).metrics
    assert metrics["test_log_likelihood"] > metrics["test_unit_gaussian_log_likelihood"] + 1


@settings(max_examples=30)
@given(
    kind=st.sampled_from(KINDS),
    visible=st.sampled_from([1, 2, 30, 1024]),
    hidden=st.sampled_from([1, 2, 30, 256]),
    rows=st.sampled_from([1, 3, 60]),
    seed=st.integers(0, 9),
)
def test_defaults_never_blow_up(kind, visible, hidden, rows, seed):
    run = hinfsim.start(
        scenario(correlated(rows, visible), GbRbm(hidden=hidden), kind(), seed=seed)
    )
    run.take(Span(10 if kind is RidgeRecon else 60))
    assert run.loss() < 3


@pytest.mark.parametrize("kind", [Cd, AuxMl])
def test_a_crowd_of_hidden_units_still_reconstructs_and_has_a_likelihood(kind):
    result = train(correlated(100, 2, seed=1), GbRbm(hidden=256), kind(), 2500)
    assert result.loss < 1
    assert result.metrics["log_likelihood"] > result.metrics["unit_gaussian_log_likelihood"]


@pytest.mark.parametrize("kind", [Cd, AuxMl, AuxRecon])
def test_learns_from_a_stream_of_tiny_batches(kind):
    rows, run = correlated(5000, 6), None
    for batch in np.split(rows, np.cumsum([50] + [1, 2, 7] * 400)):
        if run is None:
            run = hinfsim.start(scenario(batch, GbRbm(hidden=5, dtype="float64"), kind()))
        run.feed(batch)
        run.take(Span(1))
    assert run.loss() < 0.6


@pytest.mark.parametrize("kind", KINDS)
def test_bernoulli_units_learn_to_reconstruct_bits(kind):
    bits = real_rows("digits")[0][:400] > 7
    metrics = train(bits, BbRbm(hidden=12), kind(), 20 if kind is RidgeRecon else 600).metrics
    assert metrics["rmse"] < 0.85 * np.sqrt(bits.var(axis=0).mean())
    if kind is not RidgeRecon:
        assert metrics["log_likelihood"] > metrics["independent_log_likelihood"] + 2


@pytest.mark.parametrize("kind", [Cd, AuxMl])
def test_learned_sigma_suits_constant_and_unscaled_columns(kind):
    rows = np.random.default_rng(0).standard_normal((300, 3)) * [0, 1, 30] + [2, 0, 0]
    result = train(rows, GbRbm(hidden=3, learn_sigma=True), kind(), 3000, standardize=False)
    constant, *others = result.model.machine(result.weights).sigma
    assert 0.05 <= constant < 0.2 and others == pytest.approx([1, 30], rel=0.2)


def test_matches_pydeeps_published_likelihood_on_the_laplace_mixture():
    # Most starts leave one arm of the cross without a unit, which the training rows show.
    best = next(m for m in map(laplace_metrics, range(20)) if m["log_likelihood"] > -2.76)
    assert best["test_log_likelihood"] > -2.736 - 0.01


def test_a_rate_that_is_too_high_ends_as_diverged():
    assert train(V, GbRbm(hidden=256), Cd(rate=0.5), steps=200).status == "diverged"


def test_aux_recon_warns_of_a_gamma_below_its_guarantee(caplog):
    with caplog.at_level(logging.WARNING, "hinfsim"):
        hinfsim.start(scenario(V, GbRbm(hidden=512), AuxRecon(gamma=0.9)))
        assert not caplog.text
        hinfsim.start(scenario(V, GbRbm(hidden=512), AuxRecon(gamma=0.8)))
    assert "below 0.89" in caplog.text


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"learner.gamma": 1.5}, "learner.gamma = 1.5"),
        ({"learner.gamma": {"start": 0.9, "end": 2, "steps": 5}}, "learner.gamma reaches 2"),
        ({"learner.gamma": {"start": 0.9, "ends": 1, "steps": 5}}, "Did you mean end"),
        ({"model.learn_sigma": True}, "cannot learn sigma"),
        ({"model.sigma": [1, 2]}, "model.sigma has 2 values for 5"),
        ({"model.learn_sigma": True, "model.sigma": 0.01}, "model.min_sigma"),
        ({"model.kind": "bb-rbm"}, "needs values from 0 to 1"),
        ({"dataset.features": 10**5, "model.hidden": 10**6}, "TB of memory.*model.hidden"),
        ({"dataset.copies": 10**6, "model.hidden": 10**6}, "TB of memory.*batch_size"),
        ({"model.hidden": 10**6, "learner.kind": "ridge-recon"}, "TB of memory.*aux-recon"),
    ],
)
def test_refusals_name_their_cause(overrides, message):
    table = {
        "dataset": {"kind": "clusters", "features": 5, "centres": 1, "copies": 3},
        "model": {"kind": "gb-rbm"},
        "learner": {"kind": "aux-recon"},
        "stop": {"steps": 1},
    }
    with pytest.raises(InputError, match=message):
        hinfsim.run(table, overrides=overrides)
