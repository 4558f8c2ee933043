"""The figures in docs/rbm.md. None of them depends on the machine's load.

python -m tests.benchmarks.bench_rbm_quality likelihoods | sizes | ridge | laplace
"""

import itertools
import sys

import numpy as np

import hinfsim
from hinfsim import Span
from hinfsim_rbm import AuxMl, AuxRecon, Cd, GbRbm, RidgeRecon
from tests.benchmarks.harness import row, table
from tests.rbm.support import correlated, laplace_metrics, real_rows, scenario, train

SEEDS = range(10)
STEPS = 300


def likelihoods():
    """The gain in test log-likelihood over Normal(0, I): the mean, and the worst seed's."""
    table("Likelihoods", ["data", "hidden", "cd", "aux-ml", "aux-recon", "full Gaussian"])
    for name, hidden in itertools.product(("digits", "patches"), (2, 12, 64, 256)):
        (rows, test), cells = real_rows(name), []
        for kind in Cd, AuxMl, AuxRecon:
            runs = [
                train(rows, GbRbm(hidden=hidden), kind(), STEPS, seed, test_inputs=test).metrics
                for seed in SEEDS
            ]
            unit = runs[0]["test_unit_gaussian_log_likelihood"]
            gains = [metrics["test_log_likelihood"] - unit for metrics in runs]
            cells.append(f"{np.mean(gains):.1f} ({min(gains):.1f})")
        row(name, hidden, *cells, f"{runs[0]['test_full_gaussian_log_likelihood'] - unit:.1f}")


def sizes():
    """The worst final loss over the seeds, on standardised rows, where predicting 0 scores 1."""
    kinds = Cd, AuxMl, AuxRecon, RidgeRecon
    table("Sizes", ["visible", "hidden", *(kind.kind for kind in kinds)])
    for visible, hidden in itertools.product((2, 32, 1024), (2, 32, 256)):
        cells = []
        for kind in kinds:
            losses = []
            for seed in SEEDS:
                rows = correlated(200, visible, seed)
                run = hinfsim.start(scenario(rows, GbRbm(hidden=hidden), kind(), seed=seed))
                run.take(Span(20 if kind is RidgeRecon else STEPS))
                losses.append(run.loss())
            cells.append(f"{np.max(losses):.2f}")
        row(visible, hidden, *cells)


def ridge():
    """Steps until the loss on the paper's data is below 0.02."""
    table("Ridge", ["seed", "steps", "loss"])
    for seed in SEEDS:
        result = hinfsim.run("rbm-ridge", overrides={"seed": seed, "threads": 1})
        row(seed, result.steps, f"{result.loss:.4f}")


def laplace():
    """Test log-likelihoods, in the order of the training ones."""
    table("Laplace", ["hidden", "best", "the other seeds"])
    for hidden in 4, 8:
        runs = sorted(
            (laplace_metrics(s, hidden) for s in SEEDS), key=lambda m: -m["log_likelihood"]
        )
        best, *others = (f"{metrics['test_log_likelihood']:.3f}" for metrics in runs)
        row(hidden, best, ", ".join(others))


if __name__ == "__main__":
    sections = {f.__name__: f for f in (likelihoods, sizes, ridge, laplace)}
    for name in sys.argv[1:] or sections:
        sections[name]()
