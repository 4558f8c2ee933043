"""Damage ends in the right result or a clear error, and never in wrong numbers."""

import io
import json
import random
import resource
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import hinfsim
from hinfsim_hdf5 import TraceReader, checkpoint, layout
from tests.support import assert_same_run, cli, process, toy, toy_file

HALF = {"stop.steps": 150, "observers.checkpoint.steps": 100}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    hinfsim.run(toy(), folder / "whole")
    hinfsim.run(toy(HALF), folder / "half")
    return folder


def damaged_copies(source, name, count):
    """Copies of a run, each with one flipped bit or a truncation in one of its files."""
    rng = random.Random(0)
    content = (source / name).read_bytes()
    for trial in range(count):
        broken = bytearray(content)
        if trial % 10:
            broken[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        else:
            del broken[rng.randrange(len(content)) :]
        shutil.rmtree("copy", ignore_errors=True)
        shutil.copytree(source, "copy")
        Path("copy", name).write_bytes(broken)
        yield Path("copy")


def contents(trace):
    return {
        (name, part): (series.steps.tolist(), np.asarray(series).tolist())
        for name, track in trace.items()
        for part, series in track.items()
    }


def test_a_damaged_checkpoint_falls_back_and_says_so(runs):
    for copy in damaged_copies(runs / "half", "checkpoint.h5", 12):
        result = cli("resume", copy, "--set", "stop.steps=300")
        assert result.exit_code == 0
        assert "damaged; using the checkpoint before it, of step 100" in result.stderr
        assert_same_run(runs / "whole", copy)


def test_two_damaged_checkpoints_are_an_error(runs):
    shutil.copytree(runs / "half", "copy")
    for path in Path("copy").glob("checkpoint*"):
        path.write_bytes(path.read_bytes()[:-1])
    result = cli("resume", "copy", "--set", "stop.steps=300")
    assert result.exit_code == 2
    assert "no sound checkpoint" in result.stderr


def test_a_damaged_trace_is_read_rightly_or_refused(runs):
    expected, refusals = contents(TraceReader.open(runs / "half")), 0
    for copy in damaged_copies(runs / "half", "trace.h5", 300):
        try:
            assert contents(TraceReader.open(copy)) == expected
        except hinfsim.InputError as error:
            assert "damaged" in str(error)
            refusals += 1
    assert refusals > 100


def test_a_damaged_trace_is_resumed_rightly_or_refused(runs):
    for copy in damaged_copies(runs / "half", "trace.h5", 30):
        result = cli("resume", copy, "--set", "stop.steps=300")
        if result.exit_code == 0:
            assert_same_run(runs / "whole", copy)
        else:
            assert result.exit_code == 2
            assert "trace.h5 is damaged" in result.stderr
            overrides = {"stop.steps": 300, "observers.trace": False}
            assert (
                hinfsim.resume(copy, overrides=overrides).loss == hinfsim.load(runs / "whole").loss
            )


def test_a_damaged_summary_is_rewritten(runs):
    shutil.copytree(runs / "whole", "copy")
    Path("copy/summary.json").write_text('{"status": "fini')
    assert cli("resume", "copy").exit_code == 0
    assert_same_run(runs / "whole", "copy")


@pytest.mark.parametrize("limit", [600, 5_000, 1_500_000])
def test_a_full_disk_is_reported_and_the_run_resumes(limit):
    def fill_the_disk():  # Writes past this size fail, as they do on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    long = {
        "stop.epochs": 2000,
        "observers.trace.every": {"outer": 1},
        "observers.checkpoint.steps": 4000,
    }
    long["stop.steps"] = 50_000 if limit > 10**6 else 300
    result = process("run", toy_file(long), "--out", "out", preexec_fn=fill_the_disk)
    assert result.returncode == 1
    assert result.stderr.endswith("File too large.\n")
    assert "Traceback" not in result.stderr
    assert not list(Path("out").rglob("*.partial"))
    if Path("out/scenario.toml").exists():
        assert cli("inspect", "out").exit_code == 0
        hinfsim.resume("out")
    else:
        hinfsim.run("toy.toml", "out")
    hinfsim.run("toy.toml", "whole")
    assert_same_run("whole", "out")


def newer_checkpoint(path):
    buffer = io.BytesIO(path.read_bytes())
    with h5py.File(buffer, "r+") as file:
        file.attrs["format"] = checkpoint.FORMAT + 1
    image = buffer.getbuffer()
    path.write_bytes(checkpoint._seal(image) + image[checkpoint.USER_BLOCK :])


def newer_trace(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format"] = layout.FORMAT + 1


def newer_summary(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))


def newer_scenario(path):
    path.write_text(path.read_text().replace("format = 1", "format = 2"))


@pytest.mark.parametrize(
    ("name", "upgrade"),
    [
        ("checkpoint.h5", newer_checkpoint),
        ("trace.h5", newer_trace),
        ("summary.json", newer_summary),
        ("scenario.toml", newer_scenario),
    ],
)
def test_a_newer_format_is_refused_by_name(runs, name, upgrade):
    shutil.copytree(runs / "half", "copy")
    upgrade(Path("copy", name))
    for result in (cli("inspect", "copy"), cli("resume", "copy", "--set", "stop.steps=300")):
        assert result.exit_code == 2
        assert name in result.stderr
        assert "has format 2" in result.stderr
