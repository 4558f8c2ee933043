import numpy as np
import pytest
from sklearn.neural_network._stochastic_optimizers import AdamOptimizer, SGDOptimizer

from hinfsim_resnet import Adam, Sgd
from tests.resnet import reference
from tests.resnet.helpers import advance, assert_close, network_like, random_problem, start


def descend(run, optimizer, weights):
    network = network_like(run.model)
    for x, y in zip(run.data.train.inputs, run.data.train.targets, strict=True):
        prediction, H = reference.jacobian(network, weights, x)
        optimizer.update_params([weights], [(prediction - y) @ H])
    return weights


@pytest.mark.parametrize("seed", range(12))
def test_sgd_equals_scikit_learns(seed):
    model, X, Y = random_problem(seed)
    run = start(model, Sgd(rate=0.002, momentum=0.8), X, Y)
    w = run.weights.copy()
    optimizer = SGDOptimizer([w], learning_rate_init=0.002, momentum=0.8, nesterov=False)
    assert_close(advance(run, len(X)).weights, descend(run, optimizer, w))


@pytest.mark.parametrize("seed", range(12))
def test_adam_equals_scikit_learns(seed):
    model, X, Y = random_problem(seed)
    # scikit-learn adds epsilon before the bias correction, so only a negligible one compares.
    run = start(model, Adam(rate=0.01, beta1=0.8, beta2=0.95, epsilon=1e-100), X, Y)
    w = run.weights.copy()
    optimizer = AdamOptimizer([w], learning_rate_init=0.01, beta_1=0.8, beta_2=0.95, epsilon=1e-100)
    assert_close(advance(run, len(X)).weights, descend(run, optimizer, w), 1e-8)


def test_adams_first_step_shows_where_epsilon_goes():
    model, X, Y = random_problem(0)
    run = start(model, Adam(rate=0.1, epsilon=0.01), X, Y)
    prediction, H = run.model.linearize(run.weights, X[0])
    gradient = (prediction - Y[0]) @ H
    expected = run.weights - 0.1 * gradient / (np.abs(gradient) + 0.01)
    assert_close(advance(run, 1).weights, expected)
