import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

import hinfsim
from hinfsim_scaffold import command
from tests.support import cli, process


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_package_installs_passes_its_tests_and_races(tmp_path):
    assert cli("new-plugin", "my-rule").exit_code == 0
    site = tmp_path / "site"
    offline = ["--isolated", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    python("-m", "pip", "install", *offline, "--target", site, "./my-rule")
    (installed,) = metadata.distributions(path=[str(site)])
    assert installed.name == "hinfsim-my-rule"
    assert not installed.requires  # Least of all a hinfsim from a package index.

    environment = os.environ | {"PYTHONPATH": str(site)}
    assert "3 passed" in python("-m", "pytest", "my-rule/tests", env=environment)
    race = process(
        "run", "my-rule/race.toml", "--out=race", "--workers=1", "--set=sweep.trials=1",
        env=environment,
    )  # fmt: skip
    assert race.returncode == 0, race.stderr
    statuses = {trial["case"]: trial["status"] for trial in hinfsim.load("race").trials}
    assert statuses["my-rule"] == statuses["l-ehhf"] == statuses["adam"] == "converged"


@pytest.mark.parametrize("name", ["x", "run", "class", "my_rule", "rls-2", "true", "hinfsim"])
def test_an_awkward_name_still_gives_a_learner_of_that_kind(name):
    assert cli("new-plugin", name).exit_code == 0
    project = tomllib.loads(Path(name, "pyproject.toml").read_text(encoding="utf-8"))["project"]
    source = Path(name, project["entry-points"]["hinfsim"][name], "__init__.py")
    overrides = {"plugins": [str(source)], "sweep": None, "learner.kind": name}
    assert hinfsim.check(Path(name, "race.toml"), overrides=overrides)["learner"]["rate"] == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *[
            (name, "cannot name a plugin")
            for name in ("", "My", "2fast", "a b", "a--b", "a-", "../up", "a/b", "é", "a\n")
        ],
        ("x" * 41, "up to 40"),
        ("l-ehhf", "taken by a learner of hinfsim"),
        ("resnet", "taken by a model of hinfsim"),
        ("stop", "a scenario's table"),
        ("data", "hinfsim_data is already installed"),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_written(name, cause):
    result = cli("new-plugin", name)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not list(Path().iterdir())


def test_an_existing_folder_is_left_alone():
    Path("mine").mkdir()
    Path("mine/README.md").write_text("precious")
    result = cli("new-plugin", "mine")
    assert result.exit_code == 2
    assert "mine already exists" in result.stderr
    assert [path.read_text() for path in Path("mine").iterdir()] == ["precious"]


def test_a_failure_leaves_no_half_of_a_package(monkeypatch):
    monkeypatch.setitem(command.FILES, "last.txt", "absent.in")
    assert cli("new-plugin", "mine").exit_code == 1
    assert not Path("mine").exists()
