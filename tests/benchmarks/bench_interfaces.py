"""Every learner through every interface, small and large, with the worst gaps ranked.

    python -m tests.benchmarks.bench_interfaces

The yardstick is the learner alone: the same steps, and each epoch's loss, with nothing around them.
"""

import time
from pathlib import Path

import numpy as np
import threadpoolctl
import tomli_w

import hinfsim
from hinfsim import Scenario, Span
from hinfsim.estimators import GaussianRBM, HInfRegressor
from hinfsim_rbm import GbRbm
from tests.benchmarks.harness import row, scratch_folder, table, timed

# Rows, columns, the network's width or the RBM's hidden units, and epochs.
SIZES = {"small": (300, 7, 6, 10), "large": (30_000, 23, 19, 2)}
RBM_SIZES = {"small": (300, 30, 9, 30), "large": (6000, 300, 100, 50)}
LARGE_SIGMA = (1000, 784, 64, 1)  # 160 MB, so what a span costs beyond its steps shows.
TRIALS = 4


def best_of(call, rounds=3):
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def measure(kind, is_rbm, rows, columns, units, epochs):
    """Seconds for the learner alone, `hinfsim.run`, an estimator, a command, and a sweep."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = np.sin(X[:, :3]).sum(axis=1) + 0.1 * rng.normal(size=rows)
    np.save("rows.npy", X if is_rbm else np.column_stack([X, y]))
    dataset = {"kind": "table", "path": "rows.npy"}
    if is_rbm:
        model = {"kind": "gb-rbm", "hidden": units, "anneal_steps": 0}
        estimator = GaussianRBM(model=model, learner=kind, batch_size=rows, epochs=epochs)
    else:
        model, dataset["targets"] = {"kind": "resnet", "width": units}, [-1]
        estimator = HInfRegressor(model=model, learner=kind, epochs=epochs)
    tables = {"dataset": dataset, "model": model, "learner": {"kind": kind}, "threads": 1}
    tables["stop"] = {"epochs": epochs}
    Path("scenario.toml").write_text(tomli_w.dumps(tables))

    def alone():
        run = hinfsim.start(Scenario.from_table(tables, hinfsim.installed()))
        return best_of(lambda: run.take(Span(epochs * run.steps_per_epoch, not is_rbm)), 1)

    command = ["-m", "hinfsim", "run", "scenario.toml", "--out", "out"]
    with threadpoolctl.threadpool_limits(1):
        warm = [
            min(alone() for _ in range(3)),
            best_of(lambda: hinfsim.run(tables), 2),
            best_of(lambda: estimator.fit(X, y), 2),
        ]
    return [*warm, timed(*command), timed(*command, "--set", f"sweep.trials={TRIALS}")]


def main():
    interfaces = ["hinfsim.run", "Estimator", "Command", f"Sweep of {TRIALS}"]
    table("Milliseconds", ["Learner", "Size", "Alone", *interfaces])
    gaps = []
    for learner in hinfsim.installed().of_role("learner"):
        is_rbm = isinstance(GbRbm(), learner.requires)
        for size, shape in (RBM_SIZES if is_rbm else SIZES).items():
            alone, *others = measure(learner.kind, is_rbm, *shape)
            row(learner.kind, size, *(1e3 * t for t in (alone, *others)))
            if size == "large":
                gaps += [(others[i] / alone, learner.kind, interfaces[i]) for i in (0, 1)]
    row("l-ehhf", "large Σ", *(1e3 * t for t in measure("l-ehhf", False, *LARGE_SIGMA)))
    table("The largest gaps on large inputs, in a warm process", ["Learner", "Interface", "Ratio"])
    for ratio, *names in sorted(gaps, reverse=True)[:5]:
        row(*names, ratio)


if __name__ == "__main__":
    with scratch_folder():
        main()
