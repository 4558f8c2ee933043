"""A scenario's own Python file, with no packaging."""

import shutil
from pathlib import Path

import pytest

import hinfsim
from tests.support import TOYS, assert_same_run, assert_same_sweep, cli, process

SCENARIO = """
plugins = ["mine.py"]
dataset.kind = "plane"
model.kind = "line"
learner.kind = "noisy"
stop.epochs = 6
observers.trace.every.velocity = 7
"""
MINE = Path("project/mine.py")


@pytest.fixture(autouse=True)
def project(work_in_a_temporary_folder):
    """In a folder other than the working one, since the scenario names a file beside it."""
    MINE.parent.mkdir()
    shutil.copy(TOYS, MINE)
    Path("project/run.toml").write_text(SCENARIO)
    Path("project/sweep.toml").write_text(SCENARIO + 'sweep.grid."learner.rate" = [0.01, 0.02]')


def test_a_new_process_resumes_exactly_after_the_file_is_gone():
    whole = hinfsim.run("project/run.toml", "whole")
    assert whole.trace["velocity"]["value"][-1].tolist() == whole.state["velocity"].tolist()
    hinfsim.run("project/run.toml", "halves", overrides={"stop.epochs": 2})
    shutil.rmtree("project")
    resumed = process("resume", "halves", "--set", "stop.epochs=6")
    assert resumed.returncode == 0, resumed.stderr
    assert_same_run("whole", "halves")


def test_an_edit_reaches_new_runs_and_not_resumed_ones():
    whole = hinfsim.run("project/run.toml", "whole")
    hinfsim.run("project/run.toml", "halves", overrides={"stop.epochs": 2})
    MINE.write_text(MINE.read_text().replace("0.5 * run.state", "0.25 * run.state"))
    assert hinfsim.run("project/run.toml").loss != whole.loss
    hinfsim.resume("halves", overrides={"stop.epochs": 6})
    assert_same_run("whole", "halves")


def test_a_failure_names_the_copy_to_mend():
    hinfsim.run("project/run.toml", "whole")
    sound = MINE.read_text()
    MINE.write_text(sound.replace("0.5 * run.state", "0.5 * run.stat"))
    with pytest.raises(AttributeError, match="copies in failed/plugins"):
        hinfsim.run("project/run.toml", "failed")
    Path("failed/plugins/mine.py").write_text(sound)
    hinfsim.resume("failed")
    assert_same_run("whole", "failed")


def test_a_sweep_runs_it_in_workers_and_resumes_without_it():
    alone = hinfsim.run("project/run.toml")
    whole = hinfsim.run("project/sweep.toml", "whole", workers=1)
    assert whole.trials[0]["loss"] == alone.loss != whole.trials[1]["loss"]
    hinfsim.run("project/sweep.toml", "halves", overrides={"stop.epochs": 2}, workers=1)
    shutil.rmtree("project")
    hinfsim.resume("halves", overrides={"stop.epochs": 6}, workers=1)
    assert_same_sweep("whole", "halves")


def test_its_kinds_do_not_outlast_the_scenario():
    hinfsim.run("project/run.toml")
    assert cli("list", "noisy").exit_code == 2
    assert "(learner, from mine.py)" in cli("list", "noisy", "--plugin", MINE).output


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("def (", "SyntaxError"),
        ("class Adam(Noisy): ...", "adam of mine.py is already taken by hinfsim"),
        ("class Idle(Learner): ...", "Idle must define update"),
        ("class Bare(Noisy):\n    gain: float = 1.0", "Bare needs the decorator"),
    ],
)
def test_a_fault_in_it_is_reported_before_anything_is_written(addition, cause):
    MINE.write_text(f"{MINE.read_text()}\n{addition}\n")
    result = cli("run", "project/run.toml", "--out", "out")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not Path("out").exists()


SHELF = """
from hinfsim import Checkpointer
from hinfsim_hdf5 import Checkpoint


class Shelf(Checkpointer):
    def close(self, run):
        (run.folder / "shelf").mkdir(exist_ok=True)
        folder, run.folder = run.folder, run.folder / "shelf"
        Checkpoint().open(run).close(run)
        run.folder = folder

    @classmethod
    def restore(cls, folder):
        return Checkpoint.restore(folder / "shelf")
"""


def test_a_resume_goes_on_from_the_files_own_checkpointer(caplog):
    MINE.write_text(MINE.read_text() + SHELF)
    observers = {"observers.checkpoint": False, "observers.shelf": {}}
    hinfsim.run("project/run.toml", "halves", overrides={"stop.epochs": 2, **observers})
    with caplog.at_level("INFO", "hinfsim"):
        resumed = hinfsim.resume("halves", overrides={"stop.epochs": 6})
    assert "starts over" not in caplog.text
    assert resumed.weights.tolist() == hinfsim.run("project/run.toml").weights.tolist()
