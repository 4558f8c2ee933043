"""Series: the compiled free run, and training through it."""

import attrs
import numpy as np
import pytest

import hinfsim
from hinfsim import Data, Dataset, Lags, Model, Scenario, Stop, setting
from hinfsim_data import Plant
from hinfsim_resnet import AutoEhf, Linear, Resnet, linear_path
from tests.resnet.helpers import advance, assert_close, start_on


@attrs.frozen(kw_only=True)
class Record(Dataset):
    u: np.ndarray | None = setting(help="The inputs.")
    y: np.ndarray = setting(help="The outputs.")
    lags: int = setting(2, help="Lags of the outputs.")

    def load(self, rng):
        return Data.of(self.u, self.y, lags=Lags(inputs=1, targets=self.lags))


def random_record(seed, outputs, lags=2):
    rng = np.random.default_rng(seed)
    u, y = rng.normal(size=(40, 2)), rng.normal(size=(40, outputs))
    return Record(u=u, y=y, lags=lags, shuffle=False)


@pytest.mark.parametrize(("outputs", "lags"), [(1, 0), (1, 3), (2, 2), (9, 1)])
def test_the_free_run_is_the_cores(outputs, lags):
    run = start_on(random_record(0, outputs, lags), Resnet(width=5, init_range=1), None)
    arguments = run.weights, run.data.train.inputs
    assert_close(run.model.simulate(*arguments), Model.simulate(run.model, *arguments))


@pytest.mark.parametrize(
    "model", [Resnet(width=3, skip=False, init_range=1), Linear(init_range=0.3)]
)
@pytest.mark.parametrize("outputs", [1, 2])
def test_the_jacobian_is_that_of_the_free_run(model, outputs):
    run = start_on(random_record(1, outputs), model, AutoEhf())
    run.state["covariance"] *= 1e-30  # So that the weights stay where they are.
    G = advance(run, 12).state["fed_back_jacobian"]

    def latest(weights):
        return run.model.simulate(weights, run.data.train.inputs[:12])[:-3:-1].ravel()

    w, steps = run.weights, 1e-6 * np.eye(run.model.size)
    assert_close(run.state["fed_back_inputs"][: len(G)], latest(w))
    assert_close(G.T, [(latest(w + h) - latest(w - h)) / 2e-6 for h in steps], 1e-7)


@pytest.mark.parametrize("depth", [3, 5, 9])
def test_the_linear_path_is_the_least_squares_fit(depth):
    run = start_on(random_record(2, 2), Resnet(depth=depth, width=4), None)
    rows = run.data.train
    linear_path.lay(run.model, run.weights, rows, 1.0)
    regressors = np.column_stack([np.ones(len(rows)), rows.inputs])
    expected = regressors @ np.linalg.lstsq(regressors, rows.targets)[0]
    assert_close(run.model.predict(run.weights, rows.inputs), expected, 1e-3)


def test_feedback_simulates_better_than_fitting_one_step_ahead():
    def free_run_error(feedback):
        scenario = Scenario(
            dataset=Plant(noise=0.2, test_fraction=0.3),
            model=Resnet(width=6),
            learner=AutoEhf(feedback=feedback),
            stop=Stop(epochs=10),
        )
        return hinfsim.run(scenario).metrics["test_free_run_rmse"]

    assert free_run_error(True) < 0.23 < 0.3 < free_run_error(False)  # The sensor's noise is 0.2.


def test_a_series_without_inputs_is_fitted_one_step_ahead():
    y = np.sin(np.arange(100.0))
    assert not start_on(Record(u=None, y=y, shuffle=False), Resnet(), None).learner.feedback


def test_an_unstable_model_does_not_overflow():
    run = start_on(Plant(), Linear(), None)
    run.weights[1] = 3.0
    run.state["covariance"] *= 1e-30
    assert advance(run, 3000).state.first_not_finite() is None
