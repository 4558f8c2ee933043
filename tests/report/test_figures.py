"""What is drawn equals what the run stored."""

import numpy as np
import pytest

import hinfsim
from hinfsim_report import covariance

from .helpers import heights, lines, plot, refusal, run_letters, run_probes, run_toy, titles

LAYERS = [f"layer_{n}" for n in range(1, 5)]


def test_the_learning_curve_is_the_traced_loss_by_epoch(drawn):
    loss = run_toy().trace["loss"]
    plot("run")
    (ax,) = drawn["loss"].figure.axes
    np.testing.assert_array_equal(lines(ax)[0].T, [loss.steps / 20, loss["value"][:]])
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_yscale()) == ("epoch", "loss", "log")


def test_options_choose_layers_a_neuron_and_steps(drawn):
    weights = run_letters({"weights": 13, "covariance": 13}).trace["weights"]
    plot("run", "--layer", "1,3-4", "--neuron", 2, "--steps", "26:65")
    assert titles(drawn["weights"]) == [f"layer {n}, neuron 2" for n in (1, 3, 4)]
    ax = drawn["weights"].figure.axes[1]
    np.testing.assert_array_equal(heights(ax).T, weights["layer_3"][2:6, 2])
    assert lines(ax)[0][:, 0].tolist() == [26, 39, 52, 65]
    assert lines(drawn["loss"].figure.axes[0])[0][:, 0].tolist() == [26, 52]
    layer_axis = drawn["covariance-map"].figure.axes[0].get_yticklabels()
    assert [label.get_text() for label in layer_axis] == ["1", "3", "4"]

    plot("run", "--neuron", 25)
    assert titles(drawn["weights"]) == ["layer 4, neuron 25"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--layer", "2,9"], "--layer 9 is not in the trace. The traced layers are 1, 2, 3, 4."),
        (["--layer", "first"], "--layer takes numbers"),
        (["--neuron", 26], "count from 0 to 25"),
        (["--layer", 2, "--neuron", 5], "count from 0 to 4"),
        (["--steps", "500:"], "The last is of step 104"),
        (["--steps", "60:20"], "No traced row"),
        (["--steps", "soon"], "--steps takes FIRST:LAST"),
    ],
)
def test_a_choice_that_matches_nothing_is_refused(options, message):
    run_letters({"weights": 13})
    assert message in refusal("run", *options)


def test_a_deep_network_shows_some_layers_or_all_that_are_asked_for(drawn):
    run_letters({"weights": 26}, **{"model.depth": 15})
    plot("run")
    shown = titles(drawn["weights"])
    assert (len(shown), shown[0], shown[-1]) == (12, "layer 1", "layer 14")
    assert "12 of 14 layers" in drawn["weights"].caption
    plot("run", "--layer", "1-14")
    assert titles(drawn["weights-2"]) == ["layer 13", "layer 14"]


@pytest.mark.parametrize(
    "traced",
    [
        ["covariance"],
        ["covariance_eigenvalues", "covariance_diagonal"],
        ["covariance_eigenvalues", "covariance_trace"],
    ],
)
def test_full_and_cheap_probes_give_the_eigenvalues_and_trace_of_the_matrices(drawn, traced):
    full = run_letters({"covariance": 13}, "full").trace["covariance"]
    run_letters(dict.fromkeys(traced, 13))
    plot("run")
    spectra = [np.linalg.eigvals(full[layer][:]).real for layer in LAYERS]
    largest, smallest, trace = map(heights, drawn["covariance"].figure.axes[:3])
    np.testing.assert_allclose(largest, [s.max(axis=(1, 2)) for s in spectra])
    np.testing.assert_allclose(smallest, [s.min(axis=(1, 2)) for s in spectra])
    np.testing.assert_allclose(trace, [s.sum(axis=2).mean(axis=1) for s in spectra])
    cells = drawn["covariance-map"].figure.axes[0].collections[0].get_array()
    means = [s.mean(axis=(1, 2)) for s in spectra]
    np.testing.assert_allclose(cells, trace if "covariance_trace" in traced else means)


def test_a_single_matrix_is_mapped_by_layer_or_else_by_weight(drawn):
    small = {"learner.kind": "g-ehf", "model.width": 2, "stop.epochs": 1}
    result = run_letters({"covariance": 13, "weights": 26}, **small)
    variances = result.trace["covariance"]["value"][:].diagonal(axis1=1, axis2=2)
    plot("run")
    ax = drawn["covariance-map"].figure.axes[0]
    by_layer = [[part.mean() for part in result.model.split(row.copy())] for row in variances]
    np.testing.assert_allclose(ax.collections[0].get_array().T, by_layer)

    run_letters({"covariance_diagonal": 13}, "alone", **small)
    plot("alone")
    ax = drawn["covariance-map"].figure.axes[0]
    assert ax.get_ylabel() == "weight"
    np.testing.assert_allclose(ax.collections[0].get_array().T, variances)


def test_a_negative_eigenvalue_stays_in_sight(drawn):
    run_probes(covariance=lambda step: np.diag([1.0, 1 - step / 59.9]))
    plot("run")
    smallest = drawn["covariance"].figure.axes[1]
    assert smallest.get_ylim()[0] < heights(smallest).min() < 0


def test_a_huge_matrix_keeps_its_trace_and_names_the_probe_for_eigenvalues(drawn, monkeypatch):
    monkeypatch.setattr(covariance, "MAX_EIGENPROBLEM", 2)
    run_probes(covariance=lambda step: np.eye(3))
    plot("run")
    assert heights(drawn["covariance"].figure.axes[0]).tolist() == [[3] * 7]
    assert "covariance_eigenvalues" in drawn["covariance"].caption


@pytest.mark.filterwarnings("error")
def test_probes_of_any_shape_and_value_are_drawn():
    run_probes(
        cube=lambda step: np.full((3, 4, 5, 2), 1.0 + step),
        nothing=lambda step: np.full(2, np.nan),
        wild=lambda step: [0, np.inf, -1e308, 1e308, np.nan, 1e-320, 1][step // 10],
        steep=lambda step: [0, 1e-320, 1e308],
        covariance=lambda step: np.full((2, 2), np.nan if step else 1e308),
    )
    written = plot("run").stdout
    for name in ("cube", "nothing", "wild", "steep", "covariance"):
        assert f"figures/{name}.png" in written


def test_a_band_holds_the_entries_that_have_no_line(drawn):
    run_probes(covariance=lambda step: np.where(np.arange(1000) == 1, -50.0, step))
    plot("run")
    ax = drawn["covariance"].figure.axes[0]
    assert heights(ax).shape == (60, 7)
    assert heights(ax).min() == 0
    assert ax.get_ylim()[0] < -50


def test_predictions_are_drawn_against_their_targets(drawn):
    exhibits = run_toy(**{"dataset.test_fraction": 0.25}).exhibits
    plot("run")
    training, test, _ = drawn["predictions"].figure.axes[0].lines
    for line, prefix in ((training, ""), (test, "test_")):
        pairs = np.hstack([exhibits[f"{prefix}targets"], exhibits[f"{prefix}predictions"]])
        np.testing.assert_array_equal(line.get_xydata(), pairs)


def test_a_confusion_matrix_has_true_classes_down_its_side(drawn):
    counts = run_letters({}).exhibits["confusion"]
    plot("run")
    ax = drawn["confusion-training"].figure.axes[0]
    assert (counts != counts.T).any()
    np.testing.assert_array_equal(ax.images[0].get_array(), counts)
    assert (ax.get_ylabel(), ax.get_yticklabels()[25].get_text()) == ("true letter", "Z")
    assert all(counts[text.get_position()[::-1]] == int(text.get_text()) for text in ax.texts)


def test_a_series_shows_one_step_and_free_run(drawn):
    time = np.arange(100)
    np.save("wave.npy", np.column_stack([np.cos(time / 3), np.sin(time / 5)]))
    dataset = {"kind": "series", "path": "wave.npy", "targets": [1], "test_fraction": 0.3}
    scenario = {"model": {"kind": "linear"}, "learner": {"kind": "l-ehf"}, "stop": {"epochs": 2}}
    exhibits = hinfsim.run({"dataset": dataset, **scenario}, "run").exhibits
    plot("run")
    top, bottom = drawn["series-test"].figure.axes
    curves = {line.get_label(): line.get_ydata() for line in top.lines}
    names = {"measured": "targets", "free run": "free_run", "one step ahead": "predictions"}
    np.testing.assert_equal(curves, {k: exhibits[f"test_{v}"][:, 0] for k, v in names.items()})
    np.testing.assert_equal(bottom.lines[0].get_ydata(), curves["free run"] - curves["measured"])
