import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import block_diag

import hinfsim
from hinfsim.assembly import hooks
from hinfsim.testing import check_learner
from hinfsim_resnet import Resnet
from tests.pages import DOCS, listings, write_files
from tests.support import cli


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    write_files("tutorial.md", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("node_kalman", None)


def test_the_tutorial_does_what_it_says(tutorial, capsys):
    commands = "".join(text for language, text in listings("tutorial.md") if language == "sh")
    outputs = {}
    for line in commands.splitlines():
        program, *arguments = shlex.split(line)
        if program == "python":
            runpy.run_path(*arguments)
            outputs[line] = capsys.readouterr().out
        else:
            result = cli(*arguments)
            assert (program, result.exit_code) == ("hinfsim", 0), result.output
            outputs[line] = result.output

    assert "the limit was reached" in outputs["hinfsim run first.toml --out runs/first"]
    unbroken = hinfsim.run("first.toml", overrides={"stop.epochs": 1000})
    assert unbroken.status == "converged"
    assert hinfsim.load("runs/first").weights.tobytes() == unbroken.weights.tobytes()
    assert Path("runs/first/report.html").exists()
    assert hinfsim.load("runs/race").status == "converged"
    assert float(outputs["python try_it.py"]) > 0.9
    assert hinfsim.load("runs/decay").weights == pytest.approx([5, 0.7], rel=0.01)
    assert "\n400 [" in outputs["hinfsim run decay.toml --out runs/decay"]
    assert Path("my-filter/pyproject.toml").exists()


def test_the_tutorials_first_learner_is_sound_on_its_model_and_dataset(tutorial):
    nlms, decay = runpy.run_path("nlms.py")["Nlms"], runpy.run_path("decay.py")
    check_learner(nlms(), decay["Decay"](), decay["Discharge"](rows=11, standardize=False))


def test_the_tutorials_filter_is_the_kalman_filter_cut_down_to_its_blocks(tutorial):
    learner = runpy.run_path("node_kalman.py")["NodeKalman"]()
    X = np.random.default_rng(0).normal(size=(20, 3))
    dataset = hinfsim.Arrays(inputs=X, targets=np.sin(X[:, :2]), shuffle=False)
    run = hinfsim.start(
        hinfsim.Scenario(
            dataset=dataset, model=Resnet(width=3), learner=learner, stop=hinfsim.Stop(epochs=1)
        )
    )
    w, identity = run.weights.copy(), np.eye(run.weights.size)
    blocks = block_diag(*(np.ones((row.size,) * 2) for W in run.model.split(w) for row in W))
    P = learner.variance * identity
    for x, y in zip(run.data.train.inputs, run.data.train.targets, strict=True):
        prediction, H = run.model.linearize(w, x)
        K = P @ H.T @ np.linalg.inv(learner.noise * np.eye(2) + H @ P @ H.T)
        w += K @ (y - prediction)
        P = blocks * (P - K @ H @ P) + learner.drift * identity
    run.take(hinfsim.Span(len(X)))
    np.testing.assert_allclose(run.weights, w, atol=1e-9)


def test_the_python_page_runs():
    session = {}
    for _, text in listings("python.md"):
        exec(text, session)
    X, y = session["X"], session["y"]
    assert np.abs(session["heights"] - y).mean() < 0.1
    assert len(session["curve"][0]) == len(session["curve"][1]) == 31
    assert session["first_layer"].shape == (8, 3)
    assert session["stored"].epochs == 60
    assert session["trials"]["model.width"].tolist() == [4, 8]
    assert session["run"].step == 110
    assert session["regressor"].score(X, y) > 0.95
    assert session["search"].best_score_ > 0.9
    assert np.square(session["errors"][-100:]).mean() < 0.7 * y.var()


@pytest.mark.parametrize(
    "interface", [hinfsim.Dataset, hinfsim.Model, hinfsim.Learner, hinfsim.Observer]
)
def test_the_plugins_page_names_every_member_of_an_interface(interface):
    page = (DOCS / "plugins.md").read_text(encoding="utf-8")
    section = page.split(f"\n## {interface.__name__}\n")[1].split("\n## ")[0]
    members = {name for name in dir(interface) if not name.startswith("_")} - {"kind", "role"}
    assert members <= set(re.findall(r"`(?:self\.)?(\w+)", section))


def test_the_plugins_page_names_every_hook():
    page = (DOCS / "plugins.md").read_text(encoding="utf-8")
    declared = {name for name in vars(hooks) if name.startswith("hinfsim_")}
    assert set(re.findall(r"`(hinfsim_\w+)\(\)`", page)) == declared


def test_the_reference_is_up_to_date():
    generator = runpy.run_path(DOCS / "make_reference.py")
    stored = generator["PAGE"].read_text(encoding="utf-8")
    assert stored == generator["page"](), "It is stale. Run: python docs/make_reference.py"


def test_every_built_in_kind_and_setting_is_explained():
    page = runpy.run_path(DOCS / "make_reference.py")["page"]()
    assert "### l-ehhf\n\nThe local" in page
    assert re.findall(r"^### .*\n\n\n|^.*\|  \|$", page, re.MULTILINE) == []
