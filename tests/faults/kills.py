"""Kills runs at random moments, and checks that they inspect, resume, and end as if unbroken.

python -m tests.faults.kills [KILLS_FOR_EACH_SCENARIO]
"""

import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import tomli_w

import hinfsim
from hinfsim.storage.files import is_claimed
from tests.support import assert_same_run, assert_same_sweep, background, cli_json, wait_until


def scenario(dataset, model, learner, steps, every):
    # Checkpoints after every span, so that much of the time is spent in writes.
    observers = {"trace": {"every": every}, "checkpoint": {"seconds": 0}}
    table = {"dataset": dataset, "model": model, "learner": learner, "observers": observers}
    return table | {"stop": {"steps": steps}, "threads": 1}


NETWORK = (
    {"kind": "letters", "shuffle": True},
    {"kind": "resnet", "depth": 7, "width": 5},
    {"kind": "l-ehf"},
)
SCENARIOS = {
    "network": scenario(*NETWORK, 15_000, {"weights": 70, "covariance": 110}),
    "rbm": scenario(
        {"kind": "clusters", "features": 32, "centres": 4, "copies": 10},
        {"kind": "gb-rbm", "hidden": 8},
        {"kind": "cd", "persistent": True, "rate": {"start": 0.05, "end": 0.01, "steps": 2000}},
        3000,
        {"weights": 13},
    ),
    "sweep": scenario(*NETWORK, 2000, {"weights": 70})
    | {"sweep": {"trials": 3, "grid": {"model.depth": [3, 7]}}},
}


def campaign(name, kills, folder, seed=0):
    """Returns how many kills landed inside a file's replacement, and how many runs ended."""
    rng, out, file = random.Random(seed), folder / "out", folder / "scenario.toml"
    file.write_text(tomli_w.dumps(SCENARIOS[name]))
    hinfsim.run(file, folder / "whole")
    inside_a_write = ended = 0

    def finish():
        assert cli_json("resume", out)["status"] == "finished"
        (assert_same_sweep if name == "sweep" else assert_same_run)(folder / "whole", out)
        shutil.rmtree(out)

    while kills:
        begun = (out / "scenario.toml").exists()
        with background(*(("resume", out) if begun else ("run", file, "--out", out))) as child:
            wait_for_a_moment(child, out, rng)
        if child.returncode >= 0:
            assert child.returncode == 0
            finish()
            ended += 1
            continue
        kills -= 1
        wait_until(lambda: not any(is_claimed(lock.parent) for lock in out.rglob(".lock")))
        for partial in list(out.rglob("*.partial"))[:1]:
            inside_a_write += partial.stat().st_mtime > time.time() - 1
        if (out / "scenario.toml").exists():
            assert cli_json("inspect", out)["status"] in ("interrupted", "finished")
    if (out / "scenario.toml").exists():
        finish()
        ended += 1
    return inside_a_write, ended


def wait_for_a_moment(child, out, rng):
    """Soon after the command first writes, or else in the midst of a later write."""

    def written(pattern, since):
        try:
            return any(path.stat().st_mtime > since for path in out.rglob(pattern))
        except FileNotFoundError:
            return False

    def wait_for(pattern):
        since = time.time()
        while child.poll() is None and not written(pattern, since):
            time.sleep(0.0002)

    wait_for(rng.choice(["*", "*.h5", "*.h5", "*.h5"]))
    time.sleep(rng.uniform(0, 0.4) * rng.random())
    if rng.random() < 0.5:
        wait_for("*.partial")


if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 70
    print("| Scenario | Kills | Inside a write | Runs compared |\n|---|---|---|---|")
    for name in SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            inside_a_write, ended = campaign(name, kills, Path(folder))
        print(f"| {name} | {kills} | {inside_a_write} | {ended} |", flush=True)
