import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest

import hinfsim
from tests.support import (
    assert_same_run,
    background,
    cli,
    cli_json,
    process,
    toy,
    toy_file,
    wait_until,
)

SLOW = {"learner.pause": 0.002, "stop.epochs": 10_000, "observers.checkpoint.seconds": 0}


@pytest.mark.parametrize("step", [0, 1, 7, 20, 133, 140, 299])
def test_extending_a_run_equals_the_unbroken_one(step):
    hinfsim.run(toy(), "whole")
    hinfsim.run(toy({"stop.steps": step}), "parts")
    assert cli("resume", "parts", "--set", "stop.steps=300").exit_code == 0
    assert_same_run("whole", "parts")


def test_rows_past_the_checkpoint_are_dropped_after_a_kill():
    hinfsim.run(toy(), "whole")
    file = toy_file({"learner.fault": "kill-once", "observers.checkpoint.steps": 100})
    assert process("run", file, "--out", "killed").returncode == -signal.SIGKILL
    details = cli_json("inspect", "killed")
    assert (details["status"], details["checkpoint_step"]) == ("interrupted", 100)
    assert process("resume", "killed").returncode == 0
    assert_same_run("whole", "killed")


def test_a_run_killed_before_its_first_checkpoint_starts_over():
    hinfsim.run(toy(), "whole")
    shutil.copytree("whole", "killed", ignore=shutil.ignore_patterns("*.h5", "*.json"))
    assert cli_json("inspect", "killed")["status"] == "interrupted"
    assert cli("resume", "killed").exit_code == 0
    assert_same_run("whole", "killed")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run(number):
    file = toy_file(SLOW | {"observers.checkpoint.seconds": 60})
    with background("run", file, "--out", "out") as child:
        wait_until(Path("out/checkpoint.h5").exists)
        child.send_signal(number)
        assert child.wait(60) == 128 + number
        assert "hinfsim resume out" in child.stdout.read()
    result = hinfsim.load("out")
    assert result.status == "interrupted"
    assert result.checkpoint.step == result.steps == result.trace["weights"].steps[-1] > 0
    limit = {"stop.steps": result.steps + 30}
    hinfsim.resume("out", overrides=limit)
    hinfsim.run(toy({"stop.epochs": 10_000} | limit), "whole")
    assert_same_run("whole", "out")


def test_a_live_run_can_be_read_but_not_written():
    with background("run", toy_file(SLOW), "--out", "out"):
        wait_until(Path("out/checkpoint.previous.h5").exists)
        with h5py.File("out/trace.h5") as file:
            steps, weights = file["weights/step"][:], file["weights/value"][:]
        assert steps[0] == 0
        assert steps[-1] == -1
        assert np.isfinite(weights[steps >= 0]).all()
        assert np.isnan(weights[-1]).all()
        assert cli_json("inspect", "out")["status"] == "running"
        second = cli("resume", "out")
        assert second.exit_code == 2
        assert "in use" in second.stderr


def test_an_open_reader_does_not_block_a_resume():
    hinfsim.run(toy({"stop.epochs": 5}), "out")
    with h5py.File("out/trace.h5") as file:
        assert hinfsim.resume("out", overrides={"stop.epochs": 9}).epochs == 9
        assert len(file["loss/value"]) == 6


def test_resuming_an_ended_run_does_nothing():
    hinfsim.run(toy(), "out")
    before = {path: path.stat().st_mtime_ns for path in Path("out").iterdir()}
    assert cli("resume", "out").exit_code == 0
    assert before == {path: path.stat().st_mtime_ns for path in Path("out").iterdir()}


def test_a_converged_run_stays_converged_under_a_higher_limit():
    steps = hinfsim.run(toy({"stop.loss": 1.0}), "out").steps
    result = hinfsim.resume("out", overrides={"stop.epochs": 99})
    assert (result.status, result.steps) == ("converged", steps)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("learner.rate=0.5", "learner.rate = 0.5, but this run has 0.01"),
        ("seed=1", "seed = 1, but this run has 0"),
        ("observers.trace.every.weights=3", "observers.trace.every.weights = 3"),
        ("stop.patience=3", "stop.validation_fraction"),
        ("stop.epochs=2", "stop ends before step 300"),
    ],
)
def test_a_changed_setting_is_refused_by_name(override, message):
    hinfsim.run(toy(), "out")
    before = Path("out/scenario.toml").read_text()
    result = cli("resume", "out", "--set", override)
    assert result.exit_code == 2
    assert message in result.stderr
    assert Path("out/scenario.toml").read_text() == before


def test_an_edited_scenario_file_is_refused_by_name():
    hinfsim.run(toy(), "out")
    path = Path("out/scenario.toml")
    path.write_text(path.read_text().replace("rate = 0.01", "rate = 0.02"))
    assert "learner.rate = 0.02" in cli("resume", "out").stderr


def test_moved_data_is_followed_and_changed_data_is_refused():
    table = np.random.default_rng(0).normal(size=(20, 3))
    np.save("a.npy", table)
    hinfsim.run(toy({"dataset.path": "a.npy"}), "whole")
    hinfsim.run(toy({"dataset.path": "a.npy", "stop.epochs": 4}), "parts")
    Path("a.npy").rename("b.npy")
    table[7, 1] += 1e-9
    np.save("a.npy", table)
    refusal = cli("resume", "parts", "--set", "stop.epochs=15")
    assert refusal.exit_code == 2
    assert "a.npy is not the data of this run" in refusal.stderr
    Path("parts").rename("moved")
    hinfsim.resume("moved", overrides={"stop.epochs": 15, "dataset.path": "b.npy"})
    assert_same_run("whole", "moved")


def test_a_finished_run_without_a_checkpoint_is_not_overwritten():
    hinfsim.run(toy({"observers.checkpoint": False}), "out")
    assert "no checkpoint" in cli("resume", "out", "--set", "stop.epochs=20").stderr
