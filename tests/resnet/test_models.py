import numpy as np
import pytest
from scipy.special import expit

from hinfsim import Data, InputError
from hinfsim_resnet import Adam, Linear, LocalEhhf, Resnet
from tests.resnet import reference
from tests.resnet.helpers import (
    advance,
    assert_close,
    network_like,
    random_problem,
    random_rows,
    read,
    start,
)


def built(model, inputs=3, outputs=2):
    return model.build(Data.of(np.zeros((1, inputs)), np.zeros((1, outputs))).schema)


@pytest.mark.parametrize(("depth", "weights"), [(5, 461), (21, 901)])
def test_the_papers_networks_have_their_number_of_weights(depth, weights):
    assert built(Resnet(depth=depth, width=5), 49, 26).size == weights


@pytest.mark.parametrize("seed", range(20))
def test_predictions_and_loss_equal_the_transcription(seed):
    model, X, Y = random_problem(seed, rows=[1, 31, 32, 33, 70][seed % 5])
    run = start(model, Adam(), X, Y)
    expected = network_like(run.model).predict(run.weights, X)
    assert_close(run.model.predict(run.weights, X), expected, 1e-13)
    assert_close(run.loss(), np.square(Y - expected).sum(), 1e-13)


def test_a_rows_prediction_does_not_depend_on_the_others():
    model, X, Y = random_problem(0, rows=40)
    run = start(model, Adam(), X, Y)
    alone = [run.model.predict(run.weights, x[None])[0] for x in X]
    np.testing.assert_array_equal(run.model.predict(run.weights, X), alone)


@pytest.mark.parametrize("seed", range(20))
def test_the_jacobian_and_its_factors_equal_the_transcription(seed):
    model, X, Y = random_problem(seed)
    run = start(model, Adam(), X, Y)
    outputs, H = reference.jacobian(network_like(run.model), run.weights, X[0])

    prediction, jacobian = run.model.linearize(run.weights, X[0])
    assert_close(prediction, outputs, 1e-13)
    assert_close(jacobian, H, 1e-12)

    prediction, layers = run.model.factorize(run.weights, X[0])
    assert_close(prediction, outputs, 1e-13)
    assert_close(np.hstack([np.kron(U, x) for _, U, x in layers]), H, 1e-12)
    assert all(np.shares_memory(layer.W, run.weights) for layer in layers)


@pytest.mark.parametrize("model", [Resnet(depth=7, width=3), Linear(), Linear(bias=False)])
def test_the_jacobian_equals_central_differences(model):
    rng, model = np.random.default_rng(0), built(model)
    weights, X = rng.normal(size=model.size), rng.normal(size=(1, 3))
    differences = [
        (model.predict(weights + step, X) - model.predict(weights - step, X))[0] / 2e-6
        for step in 1e-6 * np.eye(model.size)
    ]
    assert_close(model.linearize(weights, X[0])[1], np.transpose(differences), 1e-8)


def test_the_sigmoid_is_accurate_and_finite_everywhere():
    model = built(Resnet(depth=3, width=1, slope=1), 1, 1)
    weights = np.array([0.0, 1.0, 0.0, 1.0])  # The output is f(x).
    s = np.linspace(-699, 699, 200_001)
    np.testing.assert_allclose(model.predict(weights, s[:, None])[:, 0], expit(s), rtol=1e-15)
    extremes = np.array([[-np.inf], [-1e308], [1e308], [np.inf], [np.nan]])
    assert_close(model.predict(weights, extremes)[:, 0], [0, 0, 1, 1, np.nan], 1e-300)


def test_the_output_follows_the_data_and_a_sigmoids_targets_are_not_scaled():
    X, Y = random_rows(np.random.default_rng(0), 9, 2, 1)
    labels = np.where(Y > 0.5, "high", "low")
    assert start(Resnet(), Adam(), X, labels).model.output == "sigmoid"
    assert start(Resnet(), Adam(), X, Y).model.output == "linear"
    run = start(Resnet(output="sigmoid"), Adam(), X, Y, standardize=True)
    np.testing.assert_array_equal(run.data.train.targets, Y)


def test_the_weights_probe_follows_each_layer():
    X, Y = random_rows(np.random.default_rng(0), 5, 3, 2)
    run = start(Resnet(width=4), LocalEhhf(), X, Y)
    parts = run.probes()["weights"]
    advance(run, 3)
    assert [W.shape for W in read(run, "weights")] == [(4, 4), (4, 5), (4, 4), (2, 5)]
    assert (parts[2].part, parts[2].axes) == ("layer_3", ("neuron_3", "input_3"))
    np.testing.assert_array_equal(np.concatenate([p.read().ravel() for p in parts]), run.weights)


def test_any_kind_of_array_is_read_and_a_wrong_shape_is_refused():
    model = built(Resnet())
    weights, X = np.linspace(-1, 1, model.size), np.arange(12).reshape(3, 4).T
    np.testing.assert_array_equal(model.predict(weights, X), model.predict(weights, X.copy() * 1.0))
    with pytest.raises(InputError, match=r"inputs is \(3, 4\), where \(3, 3\)"):
        model.predict(weights, X.T)
    with pytest.raises(InputError, match="shape of weights"):
        model.linearize(weights[1:], X[0])


def test_what_cannot_work_is_refused_with_the_cause():
    X, Y = random_rows(np.random.default_rng(0), 5, 3, 2)
    with pytest.raises(InputError, match=r"depth = 4 .* odd, such as 3 or 5"):
        Resnet(depth=4)
    with pytest.raises(InputError, match="needs targets"):
        start(Resnet(), Adam(), X, None)
    with pytest.raises(InputError, match="between 0 and 1"):
        start(Resnet(output="sigmoid"), Adam(), X, Y + 1)
    with pytest.raises(InputError, match=r"weights would need .* TB"):
        start(Resnet(depth=9999, width=10_000), Adam(), X, Y)
