"""Run folders of every stored format still open whole, and resume.

The folders in stored/ are never made again. When a format changes, add a folder for the new one:
run each scenario.toml of the latest into it.
"""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hinfsim
from tests.support import cli

FOLDERS = sorted(Path(__file__).with_name("stored").glob("*/*"))


def runs_of(result):
    return [result] if isinstance(result, hinfsim.Result) else list(result)


def test_each_learner_has_a_stored_run():
    stored = {run.settings["learner"]["kind"] for f in FOLDERS for run in runs_of(hinfsim.load(f))}
    built_in = {
        c.kind for c in hinfsim.installed().of_role("learner") if "hinfsim_" in c.__module__
    }
    assert stored >= built_in


@pytest.mark.parametrize("stored", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_folder_opens_and_resumes(stored):
    shutil.copytree(stored, "old")
    assert cli("inspect", "old").exit_code == 0
    before = runs_of(hinfsim.load("old"))
    losses = [run.trace["loss"]["value"][:] for run in before]
    for run in before:
        assert_allclose(run.model.loss(run.state["weights"], run.load_data().train), run.loss, 1e-4)
        assert len(run.predict(np.ones((2, len(run.schema.inputs.names))))) == 2

    epochs = tomllib.loads(Path("old/scenario.toml").read_text())["stop"]["epochs"]
    longer = {"stop.epochs": epochs + 2}
    unbroken = hinfsim.run("old/scenario.toml", "new", overrides=longer)
    resumed = hinfsim.resume("old", overrides=longer)
    for run, whole, loss in zip(runs_of(resumed), runs_of(unbroken), losses, strict=True):
        assert run.epochs == epochs + 2
        assert_array_equal(run.trace["loss"]["value"][: len(loss)], loss)
        assert_allclose(run.weights, whole.weights, rtol=1e-3, atol=1e-5)  # Other machines differ.
