"""The command: folders in every state, its files, users' text, and plugins' figures."""

import base64
import hashlib
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import hinfsim
from hinfsim import Drawing
from hinfsim_report import style
from tests.support import TOYS, background, toy_file, wait_until

from .helpers import Page, lines, plot, refusal, run_toy

LOSS_ONLY = {"observers.trace.every": {}}


def figures():
    return sorted(path.name for path in Path("run/figures").glob("[!.]*"))


def test_the_report_holds_its_figures_and_needs_nothing_else():
    run_toy(**LOSS_ONLY)
    plot("run", "--format", "svg", "--format", "PDF")
    starts = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}
    for suffix, start in starts.items():
        assert Path(f"run/figures/loss.{suffix}").read_bytes().startswith(start)
    pngs = [Path(f"run/figures/{name}.png").read_bytes() for name in ("loss", "predictions")]
    links = [f"data:image/png;base64,{base64.b64encode(png).decode()}" for png in pngs]
    assert Page("run").links == links


@pytest.mark.parametrize(
    ("overrides", "expected", "words"),
    [
        ({"observers.trace": False}, ["predictions.png"], "has no trace"),
        ({"observers.checkpoint": False}, ["loss.png"], "has no checkpoint"),
        ({"observers.trace": False, "observers.checkpoint": False}, [], "has no trace"),
        ({"learner.fault": "nan"}, ["loss.png"], "diverged"),
    ],
)
def test_a_run_that_lacks_something_gets_the_rest(drawn, overrides, expected, words):
    run_toy(**LOSS_ONLY | overrides)
    plot("run")
    assert figures() == expected
    assert words in Page("run").text


def test_a_live_run_and_then_a_killed_one(drawn):
    scenario = toy_file({"learner.pause": 0.001, "stop.epochs": 100_000})
    with background("run", scenario, "--out", "run"):
        wait_until(Path("run/checkpoint.h5").exists)
        wait_until(lambda: len(hinfsim.load("run").trace["loss"].steps) > 3)
        plot("run")
        assert "running" in Page("run").text
    plot("run")
    assert "its process was killed" in Page("run").text
    loss = hinfsim.load("run").trace["loss"]["value"]
    assert lines(drawn["loss"].figure.axes[0])[0][-1, 1] == loss[-1]

    for name in ("summary.json", "trace.h5", "checkpoint.h5"):  # As if killed at once.
        Path("run", name).unlink()
    plot("run")
    assert figures() == []


def test_a_damaged_trace_or_a_wrong_folder_is_refused(drawn):
    loss = run_toy().trace["loss"]["value"][3]
    trace = Path("run/trace.h5")
    trace.write_bytes(trace.read_bytes().replace(loss.tobytes(), (2 * loss).tobytes()))
    assert "fails its checksum" in refusal("run")
    assert "not a run folder" in refusal("elsewhere")


def test_stale_figures_go_and_the_users_files_stay(drawn):
    run_toy()
    plot("run", "--format", "svg")
    shutil.copy("run/figures/loss.png", "run/figures/kept.png")
    Path("run/figures/dice.svg").write_text("edited")
    plot("run", "--steps", "1:45")
    expected = ["dice.svg", "kept.png", "loss.png", "outer.png", "predictions.png", "weights.png"]
    assert figures() == expected


@pytest.mark.parametrize("name", ["report.html", "figures/loss.png", "figures"])
def test_a_users_file_is_never_overwritten(drawn, name):
    run_toy(**LOSS_ONLY)
    mine = Path("run", name)
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    assert f"{mine} " in refusal("run")
    assert mine.read_text() == "mine"
    plot("run", "--out", "other")


def test_a_folders_ledger_cannot_delete_files_elsewhere(drawn):
    run_toy(**LOSS_ONLY)
    plot("run")
    Path("thesis.txt").write_bytes(b"")
    with Path("run/figures/.written").open("a") as ledger:
        ledger.write(f"{hashlib.sha256().hexdigest()}  ../thesis.txt\n")
    plot("run")
    assert Path("thesis.txt").exists()


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text():
    names = ["<script>alert(1)</script>", r"$\nonsense{$", "_private", "学習率", "../../up"]
    run_toy(sweep={"cases": {name: {} for name in names}}, **LOSS_ONLY)
    assert len(plot("run").stderr.splitlines()) <= 1  # About a missing font, at most.
    page = Page("run")
    assert "script" not in page.tags
    assert all(name in page.text for name in names)


def test_columns_and_labels_stay_text():
    Path("t.csv").write_text("x,$a_$,$^b$\n1,$\\x$,2\n2,_y,3\n3,<b>,4\n")
    dataset = {"kind": "table", "path": "t.csv", "targets": [1, 2]}
    scenario = {"model": {"kind": "linear"}, "learner": {"kind": "sgd"}, "stop": {"epochs": 1}}
    hinfsim.run({"dataset": dataset, **scenario}, "run")
    plot("run")
    assert figures() == ["confusion-training.png", "loss.png", "predictions.png"]


@pytest.mark.parametrize("text", ["$5 or $6", r"\$x\$", "_hidden", "$"])
def test_plain_text_is_drawn_letter_for_letter(text):
    ax = Figure().add_subplot()
    ax.plot([], label=style.plain(text))
    (label,) = ax.legend().get_texts()
    literal = ax.text(0, 0, text, parse_math=False)
    assert label.get_window_extent().width == pytest.approx(literal.get_window_extent().width)


def test_plugins_draw_in_the_house_style_and_a_failure_stops_nothing(drawn, monkeypatch):
    def broken(result):
        yield Drawing("loss", "A name that is taken.", Figure())
        matplotlib.rcParams["font.size"] = 40
        raise ZeroDivisionError("a bug")

    def sound(result):
        figure = Figure()
        figure.add_subplot().plot(result.weights)
        yield Drawing("../Final weights", "<em>Mine</em>", figure)

    monkeypatch.setattr(hinfsim.installed(), "painters", [broken, sound])
    run_toy(**LOSS_ONLY)
    assert "test_report.broken could not draw: ZeroDivisionError('a bug')" in plot("run").stderr
    assert figures() == ["final-weights.png", "loss-2.png", "loss.png", "predictions.png"]
    ax = drawn["final-weights"].figure.axes[0]
    assert (ax.lines[0].get_color(), ax.get_xticklabels()[0].get_size()) == (style.BLUE, 8)
    assert "a bug" in Page("run").text
    assert "<em>Mine</em>" in Page("run").text


def test_a_folders_code_runs_only_if_trusted(drawn, monkeypatch):
    def painter(result):
        result.predict(np.zeros((1, 3)))
        return ()

    monkeypatch.setattr(hinfsim.installed(), "painters", [painter])
    run_toy(**LOSS_ONLY)
    (copy,) = Path("run").rglob(TOYS.name)
    copy.write_text(f"{copy.read_text()}\nPath('ran').touch()\n")
    assert "--trust" in plot("run").stderr
    assert not Path("ran").exists()
    assert plot("run", "--trust").stderr == ""
    assert Path("ran").exists()
