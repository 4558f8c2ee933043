"""What holds for every learner here."""

import attrs
import numpy as np
import pytest

import hinfsim
from hinfsim import Arrays, InputError, Model, Scenario, Span, Stop
from hinfsim_resnet import Adam, GlobalEhf, Linear, LocalEhf, LocalEhhf, Resnet, Sgd
from tests.resnet.helpers import advance, assert_close, random_problem, random_rows, read, start

GUARDED = {"epsilon0": 1.0, "rho": 0.9, "max_variance": 0.3}
LEARNERS = [LocalEhf(), LocalEhhf(), LocalEhhf(**GUARDED), GlobalEhf(**GUARDED), Sgd(), Adam()]
each_learner = pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.kind)


@attrs.frozen(kw_only=True)
class Outside(Model):
    """Another plugin's linear model."""

    def initial_weights(self, rng):
        return np.zeros(self.schema.output_size * self.schema.input_size)

    def predict(self, weights, inputs):
        return inputs @ weights.reshape(-1, inputs.shape[1]).T

    def linearize(self, weights, x):
        return self.predict(weights, x[None])[0], np.kron(np.eye(self.schema.output_size), x)


def twins(learner, seed):
    model, X, Y = random_problem(seed, sizes=(1, 3, 9))
    return (start(model, learner, X, Y, shuffle=True) for _ in range(2))


@each_learner
@pytest.mark.parametrize("seed", range(4))
def test_spans_change_no_bit(learner, seed):
    whole, cut = twins(learner, seed)
    advance(whole, 40)
    for steps in [1, 1, 5, 0, 14, 2, 16]:
        cut.take(Span(steps, wants_losses=bool(steps % 2)))
    cut.learner.update(cut)
    for name, array in whole.state.items():
        assert array.tobytes() == cut.state[name].tobytes(), name


@each_learner
@pytest.mark.parametrize("seed", range(4))
def test_epoch_losses_are_the_models_bit_for_bit(learner, seed):
    whole, cut = twins(learner, seed)
    steps, losses = advance(whole, 3).take(Span(27, wants_losses=True))
    assert steps.tolist() == [7, 14, 21, 28]
    assert losses.tolist() == [advance(cut, 7).loss() for _ in steps]


@each_learner
def test_a_span_ends_at_the_first_epoch_that_meets_the_target(learner):
    scout, run = twins(learner, 0)
    _, losses = scout.take(Span(70, wants_losses=True))
    target = losses[:5].min()
    run.take(Span(70, wants_losses=True, loss_target=target))
    assert run.step == run.state["online_rows"] == 7 * (losses[:5].argmin() + 1)
    assert run.loss() == target


@each_learner
def test_the_online_error_is_of_each_row_before_it_is_learned(learner):
    run, _ = twins(learner, 1)
    errors = []
    for _ in range(10):
        x, y = run.sample()
        errors.append(np.square(y - run.model.predict(run.weights, x[None])).sum())
        advance(run, 1)
    assert_close(read(run, "online_error"), np.mean(errors))


@pytest.mark.parametrize("learner", LEARNERS[3:], ids=lambda learner: learner.kind)
@pytest.mark.parametrize("outputs", [1, 5])
def test_another_plugins_model_is_learned_like_a_built_in_one(learner, outputs):
    X, Y = random_rows(np.random.default_rng(0), 9, 3, outputs)
    inside, outside = (start(model, learner, X, Y) for model in (Linear(bias=False), Outside()))
    span = Span(20, wants_losses=True)
    assert_close(outside.take(span), inside.take(span))
    for name, array in inside.state.items():
        assert_close(outside.state[name], array)


@pytest.mark.parametrize("learner", LEARNERS[:4], ids=lambda learner: learner.kind)
def test_a_stored_filter_reports_its_health(learner, tmp_path):
    X, Y = random_rows(np.random.default_rng(0), 9, 3, 2)
    scenario = Scenario(
        dataset=Arrays(inputs=X, targets=Y),
        model=Resnet(width=3),
        learner=learner,
        stop=Stop(steps=20),
    )
    hinfsim.run(scenario, out=tmp_path / "run")
    run = advance(hinfsim.start(scenario), 20)
    values = np.concatenate([np.linalg.eigvalsh(s).ravel() for s in read(run, "covariance")])
    assert hinfsim.load(tmp_path / "run").health == pytest.approx(
        {
            "covariance_min_eigenvalue": values.min(),
            "covariance_max_eigenvalue": values.max(),
            "guard_actions": int(run.state["guard_actions"]),
        }
    )


@each_learner
def test_start_from_goes_on_as_if_the_run_had(learner, tmp_path):
    X, Y = random_rows(np.random.default_rng(0), 9, 3, 2)
    dataset = Arrays(inputs=X, targets=Y, shuffle=False)
    first = Scenario(dataset=dataset, model=Resnet(width=3), learner=learner, stop=Stop(epochs=1))
    hinfsim.run(first, out=tmp_path / "first")
    second = hinfsim.start(attrs.evolve(first, start_from=tmp_path / "first"))
    assert advance(second, 9).weights.tolist() == advance(hinfsim.start(first), 18).weights.tolist()


def test_a_misshapen_jacobian_is_refused():
    @attrs.frozen(kw_only=True)
    class Transposed(Outside):
        def linearize(self, weights, x):
            prediction, H = super().linearize(weights, x)
            return prediction, H.T

    run = start(Transposed(), GlobalEhf(), *random_rows(np.random.default_rng(0), 2, 3, 2))
    with pytest.raises(InputError, match=r"Jacobian is \(6, 2\), where \(2, 6\)"):
        advance(run, 1)


def test_weights_that_the_kernels_cannot_take_are_refused():
    @attrs.frozen(kw_only=True)
    class Single(Outside):
        def initial_weights(self, rng):
            return super().initial_weights(rng).astype(np.float32)

    with pytest.raises(InputError, match="vector of float64, but the model single has float32"):
        start(Single(), Adam(), *random_rows(np.random.default_rng(0), 2, 3, 2))


def test_the_decoupled_filters_refuse_a_model_without_neurons():
    with pytest.raises(InputError, match="l-ehhf"):
        start(Outside(), LocalEhhf(), *random_rows(np.random.default_rng(0), 2, 3, 2))
