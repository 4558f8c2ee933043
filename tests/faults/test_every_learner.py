"""Promises that hold for each built-in learner, across processes."""

import pytest

import hinfsim
from hinfsim_rbm import GbRbm
from tests.support import assert_same_sweep

SCHEDULE = {"start": 1.0, "end": 0.95, "steps": 200}
SETTINGS = {
    "cd": {"batch_size": 8, "persistent": True, "rate": SCHEDULE | {"start": 0.02, "end": 0.01}},
    "aux-ml": {"batch_size": 8, "persistent": True, "gamma": SCHEDULE},
    "aux-recon": {"batch_size": 8, "gamma": SCHEDULE},
}


def case(learner):
    model = {"kind": "resnet", "width": 3}
    if isinstance(GbRbm(), learner.requires):
        model = {"kind": "gb-rbm", "hidden": 3}
    return {"model": model, "learner": {"kind": learner.kind, **SETTINGS.get(learner.kind, {})}}


def race(steps):
    """Shuffled epochs of 40 rows. Each command's trials run in a new process."""
    cases = {learner.kind: case(learner) for learner in hinfsim.installed().of_role("learner")}
    return {
        "dataset": {"kind": "friedman", "rows": 40},
        "stop": {"steps": steps},
        "observers": {"trace": {"every": {"weights": 25}}},
        "sweep": {"cases": cases},
    }


def test_a_resume_in_mid_epoch_and_at_a_boundary_changes_no_bit():
    whole = hinfsim.run(race(300), "whole", workers=1)
    hinfsim.run(race(53), "parts", workers=1)
    for steps in (160, 300):
        hinfsim.resume("parts", overrides={"stop.steps": steps}, workers=1)
    assert_same_sweep("whole", "parts")

    for run in whole:  # What was traced last is what the checkpoint gives.
        loss = run.model.loss(run.state["weights"], run.load_data().train)
        assert run.trace["loss"]["value"][-1] == run.loss == pytest.approx(loss, rel=1e-6)
