"""The guarantee of eq. 1, which is exact on a linear model."""

import math

import numpy as np
import pytest

import hinfsim
from hinfsim_resnet import GlobalEhf, Linear, LocalEhhf
from tests.resnet.helpers import advance, start

STEPS, WEIGHTS, P0 = 40, 3, 10.0


def worst_gain(learner):
    """The norm of the map from disturbances to filtered errors, with a run for each column."""
    X = np.random.default_rng(0).choice([-1.0, 1.0], (STEPS, WEIGHTS))
    columns = []
    for disturbance in np.eye(WEIGHTS + STEPS):
        w, noise = math.sqrt(P0) * disturbance[:WEIGHTS], disturbance[WEIGHTS:]
        run = start(Linear(bias=False), learner, X, X @ w + noise)
        columns.append([x @ (w - advance(run, 1).weights) for x in X])
    return np.linalg.norm(columns, 2)


@pytest.mark.parametrize("learner", [GlobalEhf, LocalEhhf])
def test_the_gain_stays_under_gamma_and_the_kalman_filters_does_not(learner):
    tight, loose, kalman = (
        worst_gain(learner(gamma=gamma, epsilon0=P0, rho=1)) for gamma in (1.05, 1.2, math.inf)
    )
    assert 1 < tight < 1.05 < loose < 1.2 < kalman


def test_the_scenario_shows_it(tmp_path):
    sweep = hinfsim.run("energy-gain", out=tmp_path / "sweep", overrides={"sweep.trials": 1})
    tight, loose, kalman = (trial["energy_gain"] for trial in sweep.trials)
    assert 1.04 < tight < 1.05
    assert 1.1 < loose < 1.2
    assert kalman > 1.5
