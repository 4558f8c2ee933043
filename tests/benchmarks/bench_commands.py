"""Whole commands, as a user types them.

    python -m tests.benchmarks.bench_commands [SECTION]...

Sections: startup, steps, observers, tracing, memory, table1.
"""

import json
import os
import shutil
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import threadpoolctl

import hinfsim
from hinfsim_resnet import LocalEhhf
from tests.benchmarks.bench_kernel import problem
from tests.benchmarks.harness import row, scratch_folder, seconds, table, timed, usage
from tests.resnet import reference
from tests.resnet.helpers import network_like

LETTERS = ["run", "letters", "--out", "out"]
DEFAULT_OBSERVERS = ["--set", "observers={}"]
NO_OBSERVERS = ["--set", "observers={trace=false, checkpoint=false}"]


def best(*commands, rounds=5):
    """The best time of each hinfsim command, taking turns."""
    times = [[timed("-m", "hinfsim", *c) for c in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def epochs(count, depth=21):
    return [*LETTERS, "--set", f"stop={{epochs={count}}}", "--set", f"model.depth={depth}"]


def transcription_step(depth):
    """The mean of two seconds. A command cannot pick the machine's best moment, so nor may this."""
    run = problem(LocalEhhf(), 49, 26, depth, 5)
    plain = reference.LocalFilter(network_like(run.model), run.weights, 32, 0.1, 1 - 32**-2)
    with threadpoolctl.threadpool_limits(1):
        return seconds(partial(plain.step, *run.sample()), rounds=1, least=2)[0]


def startup():
    table("Starting up, warm", ["Command", "Seconds", "Over importing NumPy"])
    numpy = min(timed("-c", "import numpy") for _ in range(10))
    row('python -c "import numpy"', numpy, 1.0)
    hinfsim.run("letters", "done")
    for command in (["--help"], ["list"], LETTERS, ["inspect", "done"], ["plot", "done"]):
        (took,) = best(command)
        row(f"hinfsim {' '.join(command[:2]).removesuffix(' done')}", took, took / numpy)


def steps():
    columns = ["Depth", "NumPy (µs)", "hinfsim run (µs)", "Ratio"]
    table("An l-EHHF step: a long command less a short one, with the default observers", columns)
    for depth, count in [(5, 40_000), (21, 20_000), (71, 8000)]:
        commands, rounds = [[*epochs(n, depth), *DEFAULT_OBSERVERS] for n in (1, count + 1)], []
        for _ in range(7):
            short, long = best(*commands, rounds=1)
            step, plain = (long - short) / (26 * count), transcription_step(depth)
            rounds.append((1e6 * plain, 1e6 * step, plain / step))
        row(depth, *map(statistics.median, zip(*rounds, strict=True)))


def observers():
    table("The default trace and checkpoint", ["Run", "Without (s)", "With (s)", "Added (%)"])
    for name, command in {"To the loss target": LETTERS, "20,000 epochs": epochs(20_000)}.items():
        without, default = best([*command, *NO_OBSERVERS], [*command, *DEFAULT_OBSERVERS])
        row(name, without, default, 100 * (default / without - 1))


def plain_write(size):
    Path("out").mkdir()
    block, began = os.urandom(1 << 23), time.perf_counter()
    with Path("out/raw").open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        os.fsync(file.fileno())
    return time.perf_counter() - began


def tracing():
    columns = ["Depth", "Width", "Memory", "Trace (MB)", "Sent to the disk (MB)", "Added (s)"]
    table("Σ at every step", [*columns, "A plain write and sync (s)", "Ratio"])
    for depth, width, count in [(21, 5, 400), (5, 32, 40)]:
        plain = {"model.depth": depth, "model.width": width, "stop": {"epochs": count}}
        plain["observers"] = {}
        traced = plain | {"observers.trace.every.covariance": 1}

        def run(overrides):
            began = time.perf_counter()
            hinfsim.run("letters", "out", overrides=overrides)
            return time.perf_counter() - began

        # A virtual machine gives idle memory back to its host, and is slow to write through it.
        for memory, pause in {"just used": 0, "idle": 10}.items():
            rounds = []
            for _ in range(3):
                untraced = after_clearing(0, run, plain)
                sent = psutil.disk_io_counters().write_bytes
                added = after_clearing(pause, run, traced) - untraced
                sent = psutil.disk_io_counters().write_bytes - sent
                size = Path("out/trace.h5").stat().st_size
                rounds.append((sent / 1e6, added, after_clearing(pause, plain_write, size)))
            sent, added, disk = map(statistics.median, zip(*rounds, strict=True))
            row(depth, width, memory, size / 1e6, sent, added, disk, added / disk)


def after_clearing(pause, work, argument):
    shutil.rmtree("out", ignore_errors=True)
    time.sleep(pause)
    return work(argument)


def memory():
    table("Peak memory, tracing the weights each epoch", ["Epochs", "Trace (MB)", "Peak (MB)"])
    for count in (10_000, 100_000):
        traced = ["--set", 'observers.trace.every={weights="epoch"}']
        _, peak = usage("-m", "hinfsim", *epochs(count, 5), *traced)
        row(count, Path("out/trace.h5").stat().st_size / 1e6, peak)


def table1():
    took = timed("-m", "hinfsim", "run", "table1", "--out", "out")
    trials = hinfsim.load("out").trials
    step = {depth: transcription_step(depth) for depth in {t["model.depth"] for t in trials}}
    plain = sum(trial["steps"] * step[trial["model.depth"]] for trial in trials)
    table("hinfsim run table1", ["Seconds", "NumPy for the same steps (minutes)", "Ratio"])
    row(took, plain / 60, plain / took)
    table("Its results", ["Depth", "Converged", "Mean epochs", "Over 26: mean (max / min)"])
    for point in json.loads(Path("out/summary.json").read_text())["points"]:
        spread = "{:.2f} ({:.2f} / {:.2f})".format(*(v / 26 for v in point["epochs"].values()))
        row(point["values"]["model.depth"], point["converged"], point["epochs"]["mean"], spread)


if __name__ == "__main__":
    sections = {f.__name__: f for f in (startup, steps, observers, tracing, memory, table1)}
    with scratch_folder():
        for name in sys.argv[1:] or sections:
            sections[name]()
