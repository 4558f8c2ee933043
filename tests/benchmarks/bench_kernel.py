"""The network kernels beside their yardsticks, on one thread.

    python -m tests.benchmarks.bench_kernel [SECTION]...

Sections: decoupled, full, rows, spans, compile. For AVX2 alone, run it with
NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma OPENBLAS_CORETYPE=Haswell.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import threadpoolctl
from scipy.linalg import blas
from sklearn.neural_network import MLPRegressor

from hinfsim import Span
from hinfsim_resnet import Adam, GlobalEhf, LocalEhhf, Resnet, Sgd
from tests.benchmarks.harness import row, seconds, table
from tests.resnet import reference
from tests.resnet.helpers import network_like, random_rows, start

ROWS = 26


def problem(learner, inputs, outputs, depth, width, rows=ROWS):
    X, Y = random_rows(np.random.default_rng(0), rows, inputs, outputs)
    model = Resnet(depth=depth, width=width, output="sigmoid" if outputs > 1 else "linear")
    return start(model, learner, X, Y)


def stepper(run, steps, wants_losses=False):
    """A call that takes steps from the run's start, since a long run's guard changes its cost."""
    initial = {name: array.copy() for name, array in run.state.items()}

    def call():
        if run.step > 5000:
            run.step = 0
            for name, array in initial.items():
                run.state[name] = array
        run.take(Span(steps, wants_losses))

    return call


def decoupled():
    columns = ["Inputs", "Outputs", "Depth", "Width", "Σ (kB)", "NumPy (µs)", "Kernel (µs)"]
    columns += ["Ratio", "Target", "Times one pass over Σ"]
    table("An l-EHHF step, with the guard and each epoch's loss", columns)
    shapes = [(49, 26, depth, 5, 150) for depth in (5, 21, 71, 211)]
    targets = {3: 150, 8: 150, 12: 100, 16: 100, 32: 40, 50: 8, 128: 8}
    shapes += [(10, m, 7, width, target) for width, target in targets.items() for m in (1, 9, 30)]
    shapes += [(inputs, 1, 5, width, 150) for inputs in (24, 49, 100) for width in (3, 8)]
    for *shape, target in shapes:
        run = problem(LocalEhhf(), *shape)
        plain = reference.LocalFilter(network_like(run.model), run.weights, 32, 0.1, 1 - 32**-2)
        x, y = run.sample()
        steps = ROWS * (40 if shape[-1] <= 32 else 4)
        sigma = run.state["covariance"].copy()
        one_pass = partial(np.multiply, sigma, 1.0, out=sigma)  # The least that a step must do.
        calls = partial(plain.step, x, y), stepper(run, steps, True), one_pass
        slow, fast, floor = np.divide(seconds(*calls, rounds=4), [1, steps, 1]).tolist()
        row(*shape, sigma.nbytes / 1000, 1e6 * slow, 1e6 * fast, slow / fast, target, fast / floor)


def blas_calls(n, outputs):
    """The two calls that a step cannot do without: P Hᵀ, and the update of P."""
    P, H = np.eye(n, order="F"), np.full((n, outputs), 1e-3, order="F")
    if outputs == 1:
        return lambda: blas.dsyr(-1e-9, blas.dsymv(1.0, P, H[:, 0]), a=P, overwrite_a=True)
    return lambda: blas.dsyrk(-1e-9, blas.dsymm(1.0, P, H), 1.0, P, overwrite_c=True)


def full():
    table("A g-EHF step", ["Weights", "Outputs", "BLAS alone (µs)", "Step (µs)", "Ratio"])
    shapes = [(3, 1, 3, 5), (8, 1, 5, 13), (8, 1, 5, 29), (8, 3, 5, 13), (8, 3, 5, 28)]
    for shape in [*shapes, (8, 6, 5, 12), (8, 6, 5, 28), (49, 26, 5, 5), (49, 26, 5, 18)]:
        run = problem(GlobalEhf(), *shape)
        n, outputs = run.weights.size, shape[1]
        steps = 1000 if n < 100 else 20
        floor, step = seconds(blas_calls(n, outputs), stepper(run, steps), rounds=4)
        row(n, outputs, 1e6 * floor, 1e6 * step / steps, step / steps / floor)


def rows():
    columns = ["Inputs", "Outputs", "Depth", "Width", "MLP, logistic", "MLP, relu"]
    table("20,000 rows beside scikit-learn's MLP (ms)", [*columns, "Predict", "Loss", "Ratio"])
    for shape in [
        (8, 1, 5, 16),
        (49, 26, 21, 5),
        (64, 10, 5, 64),
        (784, 10, 3, 32),
        (64, 1, 5, 256),
    ]:
        run = problem(Adam(), *shape, rows=20_000)
        X, Y = run.data.train.inputs, run.data.train.targets.squeeze()
        calls = []
        for activation in ["logistic", "relu"]:
            peer = MLPRegressor(
                hidden_layer_sizes=[shape[3]] * (shape[2] - 2), activation=activation
            )
            calls.append(partial(peer.partial_fit(X[:9], Y[:9]).predict, X))
        calls += [partial(run.model.predict, run.weights, X), run.loss]
        times = seconds(*calls, rounds=3)
        row(*shape, *(1e3 * t for t in times), times[0] / max(times[2:]))


def spans():
    columns = ["Learner", "Inputs", "Outputs", "Depth", "Width"]
    table("A step by the length of its span (µs)", [*columns, "1 step", "1,000 steps"])
    cases = [(LocalEhhf(), (10, 1, 5, 64)), (GlobalEhf(), (3, 1, 3, 5))]
    for shape in [(49, 26, 21, 5), (10, 1, 5, 16)]:
        cases += [(learner, shape) for learner in (LocalEhhf(), Sgd(), Adam())]
    for learner, shape in cases:
        run = problem(learner, *shape)
        one, many = seconds(stepper(run, 1), stepper(run, 1000), rounds=4)
        row(learner.kind, *shape, 1e6 * one, 1e3 * many)


def compilation():
    table("`hinfsim run letters`, from an empty cache", ["Run", "Seconds"])
    with tempfile.TemporaryDirectory() as folder:
        runs = {"First": [], "Second": [], "A new shape": ["--set", "model.width=9"]}
        for name, options in runs.items():
            command = [sys.executable, "-m", "hinfsim", "run", "letters", *options]
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            began = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            row(name, time.perf_counter() - began)


def main(arguments):
    sections = {f.__name__: f for f in (decoupled, full, rows, spans)} | {"compile": compilation}
    warnings.simplefilter("ignore")
    with threadpoolctl.threadpool_limits(1):
        for name in arguments or sections:
            sections[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
