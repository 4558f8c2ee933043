import json
from pathlib import Path
from types import SimpleNamespace

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hinfsim
from hinfsim import Arrays, Scenario, Span, Stop
from hinfsim.engine import loop
from tests.support import assert_same_run, cli, toy, toy_file
from tests.toys import Line, Noisy, Plane


def scenario(**changes):
    parts = {"dataset": Plane(), "model": Line(), "learner": Noisy(), "stop": Stop(epochs=15)}
    return Scenario(**parts | changes)


def test_the_loop_equals_a_plain_one():
    run = hinfsim.start(scenario())
    losses = [run.loss()]
    for _ in range(15):
        for _ in range(20):
            run.learner.update(run)
            run.step += 1
        losses.append(run.loss())
    result = hinfsim.run(scenario())
    assert_array_equal(result.weights, run.weights)
    assert_array_equal(result.trace["loss"]["value"], losses)
    assert (result.status, result.steps, result.loss) == ("finished", 300, losses[-1])


@pytest.mark.parametrize(("megabytes", "steps"), [(0, 6), (25, 32), (150, 128)])
def test_spans_lengthen_with_the_state_up_to_two_seconds(megabytes, steps, monkeypatch):
    spans = []
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: sum(spans) / 64))

    class Laden(hinfsim.Learner):
        def initial_state(self, run):
            return {"load": np.zeros(125_000 * megabytes)}

        def update(self, run):
            pass

        def advance(self, run, span):
            spans.append(span.steps)
            return super().advance(run, span)

    hinfsim.run(scenario(learner=Laden()))
    assert max(spans) == steps


def test_observing_changes_no_bit():
    watched = hinfsim.run(toy({"observers.trace.every.dice": 1}), "out")
    unwatched = hinfsim.run(toy({"observers": {"trace": False, "checkpoint": False}}))
    assert_array_equal(watched.weights, unwatched.weights)


@given(st.integers(1, 1000), st.integers(0, 5000), st.integers(1, 3000))
def test_the_row_of_a_step_follows_from_the_step_alone(rows, step, count):
    run = hinfsim.start(scenario(dataset=Plane(rows=rows)))
    whole = run.order(step + count + rows)
    epochs = whole[: len(whole) // rows * rows].reshape(-1, rows)
    assert (np.sort(epochs) == np.arange(rows)).all()
    run.step = step
    assert_array_equal(run.order(count), whole[step : step + count])


def test_each_epoch_has_a_new_order_unless_shuffle_is_off():
    shuffled = hinfsim.start(scenario()).order(4000).reshape(-1, 20)
    assert len(np.unique(shuffled, axis=0)) == 200
    assert_array_equal(
        hinfsim.start(scenario(dataset=Plane(shuffle=False))).order(40), [*range(20)] * 2
    )


def test_batches_cover_each_epoch_once():
    @attrs.frozen(kw_only=True)
    class Batched(Noisy):
        def rows_per_step(self, rows):
            return 8

    run = hinfsim.start(scenario(learner=Batched()))
    batches = []
    for run.step in range(3, 6):
        batches.append(run.batch().targets[:, 0])
    assert [len(batch) for batch in batches] == [8, 8, 4]
    assert_array_equal(np.sort(np.concatenate(batches)), np.sort(run.data.train.targets[:, 0]))


def test_a_run_stops_at_the_first_epoch_that_meets_the_target():
    losses = hinfsim.run(scenario()).trace["loss"]["value"][:]
    result = hinfsim.run(scenario(stop=Stop(epochs=15, loss=losses[4])))
    assert (result.status, result.epochs) == ("converged", 4)


def test_the_earlier_of_two_limits_holds():
    assert hinfsim.run(scenario(stop=Stop(epochs=2, steps=30))).epochs == 1.5
    assert hinfsim.run(scenario(stop=Stop(epochs=1, steps=30))).steps == 20
    assert hinfsim.run(scenario(stop=Stop(steps=0))).trace["loss"].steps.tolist() == [0]


def test_an_observer_sees_the_first_each_due_and_the_last_step():
    seen = []

    @attrs.frozen(kw_only=True)
    class Spy(hinfsim.Observer):
        def observe(self, run):
            seen.append(run.step)

    hinfsim.run(scenario(observers=[Spy()], stop=Stop(steps=50)))
    assert seen == [0, 20, 40, 50]


def test_an_advance_that_forgets_to_count_is_caught():
    @attrs.frozen(kw_only=True)
    class Forgetful(Noisy):
        def advance(self, run, span):
            return []

    with pytest.raises(RuntimeError, match="must add its steps"):
        hinfsim.run(scenario(learner=Forgetful()))


def test_a_diverged_run_exits_1_and_keeps_its_last_good_checkpoint():
    file = toy_file({"learner.fault": "nan", "observers.checkpoint.steps": 100})
    outcome = cli("run", file, "--out", "out")
    assert outcome.exit_code == 1
    assert "diverged" in outcome.stdout
    result = hinfsim.load("out")
    assert result.checkpoint.step == 100
    assert_array_equal(result.weights, hinfsim.run(toy({"stop.steps": 100})).weights)
    assert np.isfinite(result.trace["weights"]["value"]).all()
    assert json.loads(Path("out/summary.json").read_text())["loss"] is None
    with pytest.raises(hinfsim.InputError, match="diverged"):
        result.predict(np.zeros((1, 3)))


def test_a_run_that_ends_far_worse_than_it_began_has_diverged():
    result = hinfsim.run(scenario(learner=Noisy(rate=2.0), stop=Stop(epochs=1)))
    assert result.status == "diverged"
    assert "the loss rose" in result.summary["reason"]


def test_a_ruined_state_is_neither_checkpointed_nor_carried_on():
    result = hinfsim.run(toy({"learner.rate": 0.8, "observers.checkpoint.steps": 100}), "out")
    assert (result.status, result.checkpoint.step) == ("diverged", 0)
    with pytest.raises(hinfsim.InputError, match="only its untrained weights"):
        hinfsim.run(toy({"start_from": "out"}))


@pytest.mark.parametrize(("summarised", "reached"), [(280, 300), (320, 320)])
def test_predicting_from_a_killed_run_says_how_far_it_came(summarised, reached, caplog):
    summary = hinfsim.run(toy(), "out").summary | {"status": "running", "steps": summarised}
    Path("out/summary.json").write_text(json.dumps(summary))
    hinfsim.load("out", trust=True).predict(np.zeros((1, 3)))
    assert f"step 300; the run reached at least {reached} (status interrupted)" in caplog.text


def test_an_observer_that_fails_to_close_does_not_cost_the_last_checkpoint():
    class Clumsy(hinfsim.Observer):
        def close(self, run):
            raise OSError("no space")

    with pytest.raises(OSError, match="no space"):
        hinfsim.run(toy({"observers.clumsy": {}}), "out", components=[Clumsy])
    assert hinfsim.load("out").checkpoint.step == 300


def test_a_learner_that_raises_leaves_a_failed_run():
    with pytest.raises(ZeroDivisionError):
        hinfsim.run(toy({"learner.fault": "raise"}), "out")
    result = hinfsim.load("out")
    assert (result.status, result.checkpoint.step) == ("failed", 0)
    assert "a bug in the learner" in result.summary["reason"]


EARLY = {
    "stop": {"epochs": 500, "patience": 5, "validation_fraction": 0.3},
    "observers.trace.every": {"validation_loss": "epoch", "weights": "epoch"},
}


def test_early_stopping_predicts_with_the_best_weights_and_keeps_the_last():
    result = hinfsim.run(toy(EARLY))
    best = result.trace["validation_loss"]["value"][1:].argmin() + 1
    assert (result.summary["best_epoch"], result.epochs) == (best, best + 5)
    assert_array_equal(result.weights, result.trace["weights"]["value"][best])
    assert_array_equal(result.state["weights"], result.trace["weights"]["value"][-1])


def test_early_stopping_survives_a_resume():
    whole = hinfsim.run(toy(EARLY), "whole")
    hinfsim.run(toy(EARLY | {"stop.steps": whole.steps - 31}), "parts")
    hinfsim.resume("parts", overrides={"stop.steps": None})
    assert_same_run("whole", "parts")


def test_feeding_rows_in_pieces_equals_feeding_them_at_once():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    data = Arrays(inputs=x, targets=y, shuffle=False)
    whole, pieces = (hinfsim.start(scenario(dataset=data)) for _ in range(2))
    whole.take(Span(30))
    for rows in (slice(0, 7), slice(7, 8), slice(8, 30)):
        pieces.feed(x[rows], y[rows])
        pieces.take(Span(len(x[rows])))
    assert_array_equal(pieces.weights, whole.weights)


def test_start_from_carries_weights_scaling_and_state_to_other_data():
    first = hinfsim.run(toy(), "first")
    table = toy(
        {"seed": 1, "start_from": "first", "stop.epochs": 0, "model": None, "learner": None}
    )
    second = hinfsim.run(table, "second")
    x = np.random.default_rng(0).normal(size=(4, 3))
    assert_array_equal(second.predict(x), first.predict(x))
    assert_array_equal(second.state["velocity"], first.state["velocity"])

    hinfsim.run(table, "whole", overrides={"stop.epochs": 3})
    Path("first").rename("gone")
    hinfsim.resume("second", overrides={"stop.epochs": 3})
    assert_same_run("whole", "second")


def test_metrics_and_predictions_are_in_the_users_units():
    rng = np.random.default_rng(0)
    x = rng.normal(50, 9, size=(60, 2))
    y = 1000 * x[:, 0] - 7e4
    data = Arrays(inputs=x[:40], targets=y[:40], test_inputs=x[40:], test_targets=y[40:])
    result = hinfsim.run(scenario(dataset=data))
    errors = result.predict(x) - y
    assert_allclose(result.metrics["test_rmse"], np.sqrt(np.mean(errors[40:] ** 2)))
    assert np.abs(errors).max() < 0.01 * y.std()
