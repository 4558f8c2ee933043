import shutil
from pathlib import Path

import numpy as np

from hinfsim_report import groups

from .helpers import Page, heights, lines, plot, refusal, run_toy, titles

RATES = {"trials": 3, "grid": {"learner.rate": [0.002, 0.02]}}


def legend(drawing):
    return [text.get_text() for text in drawing.figure.legends[0].get_texts()]


def test_a_sweep_has_a_panel_for_each_point_with_every_trial_and_the_table(drawn):
    sweep = run_toy(sweep=RATES)
    plot("run")
    assert titles(drawn["loss"]) == ["learner.rate = 0.002", "learner.rate = 0.02"]
    curves = np.vstack([heights(ax) for ax in drawn["loss"].figure.axes])
    np.testing.assert_array_equal(curves, [sweep[i].trace["loss"]["value"] for i in range(6)])
    assert "dice" in drawn
    assert all(cell in Page("run").text for row in sweep.table()[1] for cell in row)
    assert "a single run or trial" in refusal("run", "--layer", 1)


def test_single_trials_are_overlaid_and_a_diverged_one_does_not_set_the_scale(drawn):
    cases = {"calm": {"learner": {"rate": 0.01}}, "wild": {"learner": {"rate": 2.0}}}
    sweep = run_toy(sweep={"cases": cases})
    plot("run")
    (ax,) = drawn["loss"].figure.axes
    assert legend(drawn["loss"]) == ["calm", "wild"]
    assert ax.get_ylim()[1] < 1e4 < lines(ax)[1][:, 1].max()
    assert legend(drawn["loss-panels"]) == ["ran to the limit", "diverged"]
    assert sweep.summary["failures"][0]["reason"] in Page("run").text


def test_stalled_trials_do_not_squeeze_the_others(drawn):
    grid = {"learner.rate": [0.02, 0.03, 1e-9]}
    run_toy(sweep={"trials": 2, "grid": grid}, stop={"epochs": 100, "loss": 0.5})
    plot("run")
    assert titles(drawn["loss"])[2] == "learner.rate = 1e-09\n0 of 2 converged"
    assert drawn["loss"].figure.axes[0].get_xlim()[1] < 20
    assert drawn["loss-whole"].figure.axes[0].get_xlim()[1] >= 100


def test_unstarted_and_damaged_trials_cost_only_their_own_curves(drawn):
    folders = [Path("run", trial["folder"]) for trial in run_toy(sweep=RATES).trials]
    (folders[0] / "trace.h5").write_bytes(b"no trace")
    for folder in folders[3:]:
        shutil.rmtree(folder)
    assert f"{folders[0]}/trace.h5 is damaged" in plot("run").stderr
    assert [len(lines(ax)) for ax in drawn["loss"].figure.axes] == [2, 0]
    assert "is damaged" in Page("run").text


def test_a_huge_sweep_says_what_it_left_out(drawn, monkeypatch):
    monkeypatch.setattr(groups, "MAX_TRIALS", 4)
    run_toy(sweep=RATES)
    plot("run")
    assert "4 of 6 trials" in Page("run").text


def test_folders_are_compared_in_one_report(drawn):
    run_toy("a/run")
    run_toy("b/run", **{"learner.rate": 0.0125})
    run_toy("sweep", sweep={"trials": 2})
    assert "--out" in refusal("a/run", "b/run")
    plot("a/run", "b/run", "sweep", "--out", "all")
    assert legend(drawn["loss"]) == ["a/run", "b/run", f"{Path.cwd().name}/sweep: all"]
    assert len(lines(drawn["loss"].figure.axes[0])) == 4
    assert {"1-a-run-weights", "2-b-run-weights"} <= drawn.keys()
    assert "learner.rate0.010.0125" in Page("all").text
    assert not list(Path().glob("*/run/report.html"))
