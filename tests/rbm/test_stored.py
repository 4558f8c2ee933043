"""What is done with a finished run: stacking, sampling and figures."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hinfsim
from hinfsim import InputError
from hinfsim.cli import main
from hinfsim_rbm import Cd, GbRbm, HiddenFeatures, figures
from tests.rbm.support import correlated, train

V, TEST = np.split(correlated(60, 3), [40])


def features(path):
    return HiddenFeatures(path=path).load(np.random.default_rng(5))


def test_hidden_features_are_the_earlier_runs_predictions_with_its_split_and_targets():
    y = np.arange(60.0) * 3
    below = train(
        V, GbRbm(hidden=4), steps=20, out="a", targets=y[:40], test_inputs=TEST, test_targets=y[40:]
    )
    data = features("a")
    np.testing.assert_array_equal(data.train.inputs, below.predict(V))
    np.testing.assert_array_equal(data.test.inputs, below.predict(TEST))
    np.testing.assert_allclose(data.test.targets[:, 0], y[40:])
    assert data.schema.inputs.names == list(below.predict_columns(V))


def test_two_layers_and_a_classifier_read_the_digits():
    hinfsim.run("rbm-digits", "1", overrides={"stop.epochs": 60})
    hinfsim.run("dbn-digits", "2", overrides={"stop.epochs": 100, "dataset.path": "1"})
    top = {"model": {"kind": "resnet"}, "learner": {"kind": "l-ehhf"}, "stop.epochs": 3}
    classifier = hinfsim.run("dbn-digits", overrides={"dataset.path": "2", **top})
    assert classifier.metrics["test_accuracy"] > 0.85


def test_a_layer_does_not_resume_after_the_one_below_has_changed():
    train(V, GbRbm(hidden=4), steps=2, out="1")
    hinfsim.run("dbn-digits", "2", overrides={"stop.epochs": 1, "dataset.path": "1"})
    assert hinfsim.resume("2", overrides={"stop.epochs": 2}).steps == 2
    hinfsim.resume("1", overrides={"stop.steps": 3})
    with pytest.raises(InputError, match="has changed"):
        hinfsim.resume("2", overrides={"stop.epochs": 3})


def test_only_a_sound_rbm_has_hidden_features():
    hinfsim.run("letters", "network", overrides={"stop.epochs": 1})
    train(V, GbRbm(hidden=256), Cd(rate=0.5), steps=200, out="blown")
    for path, message in {"network": "not an RBM", "blown": "diverged", ".": "not a run"}.items():
        with pytest.raises(InputError, match=message):
            features(path)


def test_sample_prints_the_models_rows_and_keeps_names_as_text():
    result = train(dict(zip(["=a", "b", "c"], V.T, strict=True)), GbRbm(hidden=4), out="run")
    output = CliRunner().invoke(main, ["sample", "run", "--count", "7", "--seed", "3"]).stdout
    table = pd.read_csv(io.StringIO(output))
    expected = result.model.sample(result.weights, 7, np.random.default_rng(3))
    assert list(table) == ["'=a", "b", "c"]
    np.testing.assert_allclose(table.to_numpy().T, list(expected.values()))


def test_pictures_show_the_stored_filters_and_reconstructions():
    hinfsim.run("rbm-patches", "run", overrides={"stop.epochs": 1, "model.hidden": 5})
    result = hinfsim.load("run")
    drawn = {drawing.name: drawing.figure for drawing in figures.paint(result)}
    assert list(drawn) == ["filters", "reconstructions", "likelihood"]
    W = result.model.machine(result.weights).W
    first_filter = drawn["filters"].axes[0].images[0].get_array()[:8, :8]
    np.testing.assert_array_equal(first_filter.ravel(), W.T[np.linalg.norm(W, axis=0).argmax()])
    second = drawn["reconstructions"].axes[1].images[0].get_array()[:, 9:17]
    expected = result.predict(result.exhibits["examples"], mode="reconstruction")[1]
    np.testing.assert_allclose(second.ravel(), expected, rtol=1e-5)


def test_a_table_is_drawn_too_and_other_models_are_left_alone():
    drawings = list(figures.paint(train(V[:1], GbRbm(hidden=20, anneal_steps=0))))
    assert [drawing.name for drawing in drawings] == ["filters", "reconstructions"]
    for drawing in drawings:
        drawing.figure.savefig(io.BytesIO())
    assert not list(figures.paint(hinfsim.run("letters", overrides={"stop.epochs": 1})))
