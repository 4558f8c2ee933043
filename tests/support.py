"""Running hinfsim as a user does, and comparing what it stores."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import h5py
import tomli_w
from click.testing import CliRunner

from hinfsim.cli import main
from hinfsim.storage.document import overridden

TOYS = Path(__file__).with_name("toys.py")
COMMAND = [sys.executable, "-m", "hinfsim"]


def toy(overrides=None):
    """The tables of a scenario of 20 rows and 15 epochs."""
    table = {
        "plugins": [str(TOYS)],
        "dataset": {"kind": "plane"},
        "model": {"kind": "line"},
        "learner": {"kind": "noisy"},
        "stop": {"epochs": 15},
        "observers": {"trace": {"every": {"weights": 7, "outer": "epoch", "dice": 50}}},
    }
    return overridden(table, overrides or {})


def toy_file(overrides=None, path="toy.toml"):
    Path(path).write_text(tomli_w.dumps(toy(overrides)), encoding="utf-8")
    return str(path)


def cli(*arguments):
    """Run a command in this process. An exception that would be a traceback is raised."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def cli_json(*arguments):
    result = cli(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def process(*arguments, **options):
    """Run a command in a process of its own, to its end."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


@contextlib.contextmanager
def background(*arguments, command=COMMAND, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *map(str, arguments)], **pipes | options) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def datasets(path):
    """The shape and bytes of every dataset in an HDF5 file, as plain h5py reads them."""
    found = {}

    def collect(name, node):
        if isinstance(node, h5py.Dataset) and name != "settings":
            value = node[()]
            found[name] = (node.shape, value if isinstance(value, bytes) else value.tobytes())

    with h5py.File(path) as file:
        file.visititems(collect)
    return found


def assert_same_run(first, second):
    """The traces, checkpoints and summaries agree bit for bit."""
    first, second = Path(first), Path(second)
    for name in ("trace.h5", "checkpoint.h5"):
        one, other = datasets(first / name), datasets(second / name)
        assert one.keys() == other.keys()
        assert [key for key in one if one[key] != other[key]] == []
    summaries = [json.loads((folder / "summary.json").read_text()) for folder in (first, second)]
    for key in ("status", "steps", "loss", "metrics"):
        assert summaries[0][key] == summaries[1][key]


def assert_same_sweep(first, second):
    trials = sorted(path.relative_to(first) for path in Path(first).glob("*/seed-*"))
    assert trials
    assert trials == sorted(path.relative_to(second) for path in Path(second).glob("*/seed-*"))
    for trial in trials:
        assert_same_run(first / trial, second / trial)
