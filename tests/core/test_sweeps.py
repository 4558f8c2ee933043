import csv
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import hinfsim
from hinfsim.sweeps.grid import Sweep
from tests.support import (
    assert_same_run,
    assert_same_sweep,
    background,
    cli,
    cli_json,
    toy,
    toy_file,
    wait_until,
)

GRID = {"sweep": {"trials": 2, "grid": {"learner.rate": [0.01, 0.02]}}}
SLOW = GRID | {"learner.pause": 0.002, "observers.checkpoint.seconds": 0}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    hinfsim.run(toy(GRID), folder, workers=1)
    return folder


def rows_of(folder):
    with Path(folder, "trials.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def wait_for_a_trial_under_way():
    wait_until(lambda: any(Path("out").glob("*/seed-*/checkpoint.previous.h5")))


def test_a_case_with_a_kind_replaces_and_others_merge():
    table = {
        "learner": {"kind": "a", "x": 1, "y": 2},
        "sweep": {
            "grid": {"model": {"depth": [3, 5]}},
            "cases": {"merge": {"learner": {"x": 9}}, "replace": {"learner": {"kind": "b"}}},
        },
    }
    points = list(Sweep.of(table).points(table))
    assert [point.table["model"]["depth"] for point in points] == [3, 5, 3, 5]
    assert points[0].table["learner"] == {"kind": "a", "x": 9, "y": 2}
    assert points[2].table["learner"] == {"kind": "b"}


@pytest.mark.parametrize(
    "grid",
    [
        {"learner": {"rate": [0.01, 0.02]}, "dataset.rows": [10, 30]},
        {"learner": [{"kind": "noisy", "rate": r, "fault": "x" * 99} for r in (0.01, 0.02)]}
        | {"dataset.rows": [10, 30]},
    ],
)
def test_each_trial_runs_the_values_of_its_row_however_the_grid_is_written(grid):
    hinfsim.run(toy({"stop.epochs": 1, "sweep.grid": grid}), "out", workers=1)
    sweep = hinfsim.resume("out", overrides={"stop.epochs": 2}, workers=1)
    assert len(sweep) == 4
    for row, trial in zip(sweep.trials, sweep, strict=True):
        rate = row.get("learner.rate") or (0.01 if "0.01" in row["learner"] else 0.02)
        assert trial.settings["learner"]["rate"] == rate
        assert trial.settings["dataset"]["rows"] == row["dataset.rows"] == trial.steps / 2


def test_a_refused_resume_of_a_sweep_changes_nothing(unbroken):
    shutil.copytree(unbroken, "out")
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*") if path.is_file()}
    result = cli("resume", "out", "--set", "stop.epochs=5")
    assert result.exit_code == 2
    assert "stop ends before step 300" in result.stderr
    assert before == {path: path.read_bytes() for path in before}


def test_a_sweep_whose_start_has_changed_is_refused():
    hinfsim.run(toy({"stop.epochs": 1}), "source")
    hinfsim.run(toy({"start_from": "source", "sweep.trials": 1}), "out")
    hinfsim.resume("source", overrides={"stop.epochs": 2})
    assert "start_from has changed" in cli("resume", "out", "--set", "sweep.trials=2").stderr


def test_a_damaged_trial_does_not_hide_the_others(unbroken):
    shutil.copytree(unbroken, "out")
    for path in Path("out").glob("1-*/seed-0/checkpoint*"):
        path.write_bytes(b"")
    assert cli_json("inspect", "out")["health_trials"] == 3


def test_a_trial_is_an_ordinary_run(unbroken):
    hinfsim.run(toy({"learner.rate": 0.02, "seed": 1}), "alone")
    assert_same_run("alone", hinfsim.load(unbroken)[3].folder)


def test_results_do_not_depend_on_the_workers_and_are_tabulated(unbroken):
    outcome = cli("run", toy_file(GRID), "--out", "out", "--workers", 3)
    assert outcome.exit_code == 0
    assert "learner.rate = 0.02  2 finished" in outcome.stdout
    assert_same_sweep(unbroken, "out")
    rows = rows_of("out")
    assert [(row["learner.rate"], row["seed"]) for row in rows] == [
        (rate, seed) for rate in ("0.01", "0.02") for seed in "01"
    ]
    losses = [float(row["loss"]) for row in rows[2:]]
    spread = cli_json("inspect", "out")["points"][1]["loss"]
    assert spread == pytest.approx(
        {"mean": sum(losses) / 2, "max": max(losses), "min": min(losses)}
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sweep.grid.learner.rate=[1, -1]", "learner.rate = -1 is not allowed"),
        ("sweep.grid.dataset.test_fraction=[0.1, 0.99]", "leaves none of the 20 rows"),
        ("sweep.grid.seed=3", 'sweep.grid."seed" = 3 must be a list'),
        ("sweep.trial=3", "Did you mean trials?"),
        ("sweep.trials=100000", "the limits are"),
        ("learner.rate=0.5", "is decided by [sweep]"),
    ],
)
def test_a_bad_setting_anywhere_is_refused_before_any_trial(override, message):
    result = cli("run", toy_file(GRID), "--set", override, "--out", "out")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not Path("out").exists()


def test_every_failure_is_reported_and_stops_no_other_trial():
    sweep = {"grid": {"learner.fault": ["raise", "crash", "nan", "kill-once", ""]}}
    result = cli("run", toy_file({"sweep": sweep}), "--out", "out")
    assert result.exit_code == 1
    statuses = [row["status"] for row in rows_of("out")]
    assert statuses == ["failed", "failed", "diverged", "finished", "finished"]
    for stream in (result.stderr, result.stdout):
        assert all(cause in stream for cause in ("a bug in the", "worker died", "no longer finite"))
    assert [trial["status"] for trial in hinfsim.load("out").trials] == statuses
    assert "toys.py" in Path("out/1-fault-raise/seed-0/error.txt").read_text()


def test_case_names_stay_text_and_inside_the_sweep():
    names = ["../../escape", "=cmd|' /C calc'!A0", "[red]\x1b[2J", "/etc", ".."]
    table = {"stop.epochs": 1, "sweep.cases": dict.fromkeys(names, {})}  # noqa: RUF024
    result = cli("run", toy_file(table), "--out", "deep/out", "--workers", 1)
    assert result.exit_code == 0
    assert "[red]\\x1b[2J" in result.stdout
    assert len(list(Path("deep/out").glob("*/seed-0"))) == len(list(Path().rglob("seed-0"))) == 5
    assert rows_of("deep/out")[1]["case"] == "'" + names[1]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_sweep_leaves_no_worker_and_resumes(unbroken, number):
    with background("run", toy_file(SLOW), "--out", "out") as child:
        wait_for_a_trial_under_way()
        workers = psutil.Process(child.pid).children(recursive=True)
        child.send_signal(number)
        assert child.wait(60) == (143 if number == signal.SIGTERM else -9)
    assert workers
    wait_until(lambda: all(map(has_exited, workers)), 20)
    assert cli_json("inspect", "out")["status"] == "interrupted"
    assert cli("resume", "out").exit_code == 0
    assert_same_sweep(unbroken, "out")


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_sweep_can_be_given_more_epochs_and_trials_but_no_other_change(unbroken):
    hinfsim.run(toy(GRID | {"sweep.trials": 1, "stop.epochs": 4}), "out", workers=1)
    assert "dataset.rows = 9" in cli("resume", "out", "--set", "dataset.rows=9").stderr
    hinfsim.resume("out", overrides={"stop.epochs": 15, "sweep.trials": 2}, workers=1)
    assert_same_sweep(unbroken, "out")


def test_a_sweep_on_a_cluster_survives_a_killed_worker(unbroken):
    dask = {"command": [sys.executable, "-m", "dask"], "stdout": None, "stderr": None}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with background("scheduler", *local, "--port", 0, "--scheduler-file", "s.json", **dask):
        wait_until(lambda: Path("s.json").exists() and Path("s.json").stat().st_size)
        address = json.loads(Path("s.json").read_text())["address"]
        worker = ["worker", address, *local, "--nthreads", 1, "--no-nanny"]
        run = ["run", toy_file(SLOW), "--out", "out", "--scheduler", address]
        with background(*worker, **dask) as doomed, background(*run) as sweep:
            wait_for_a_trial_under_way()
            with background(*worker, **dask):  # It joins late, so the first is surely in a trial.
                doomed.kill()
                assert sweep.wait(120) == 0, sweep.stderr.read()
    assert_same_sweep(unbroken, "out")


SCRIPT = """
import threading, attrs, hinfsim
type Rate = float

@attrs.frozen(kw_only=True)
class Mine(hinfsim.Learner):
    rate: Rate = hinfsim.setting(0.5, help="")
    def update(self, run): run.weights[:] = self.rate * bool(HELD)

class Mute:
    def __reduce__(self): return int, ("unreadable",)
HELD = {held}

overrides = {{"learner": Mine(), "sweep.grid": {{"learner.rate": [1, 2]}}}}
hinfsim.run("toy.toml", "out", overrides=overrides, workers=1)
"""


def sweep_from_a_script(held):
    toy_file({"observers": {}})
    Path("script.py").write_text(SCRIPT.format(held=held))
    return subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stderr


def test_a_scripts_own_learner_reaches_the_workers():
    assert sweep_from_a_script("True") == ""
    assert [set(trial.weights) for trial in hinfsim.load("out")] == [{1.0}, {2.0}]


def test_a_learner_that_cannot_be_sent_is_refused_at_once():
    assert "Mine cannot be sent to the workers" in sweep_from_a_script("threading.Lock()")
    assert not Path("out").exists()


def test_a_learner_that_cannot_be_received_fails_for_that_reason():
    assert "failed: ValueError: invalid literal" in sweep_from_a_script("Mute()")
