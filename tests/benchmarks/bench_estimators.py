"""The estimators beside scikit-learn's MLP of the same size: one-row partial_fit, and predict.

python tests/benchmarks/bench_estimators.py
"""

import itertools
import math
import time

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from hinfsim.estimators import HInfClassifier, HInfRegressor

# Inputs, depth, width, and classes (0 for regression).
SHAPES = [(10, 5, 16, 0), (4, 3, 8, 0), (20, 11, 16, 0), (30, 5, 32, 0), (64, 5, 16, 10)]
MANY_ROWS = 100_000
ROUNDS = 7


def race(ours, theirs, calls):
    """The best time of each for one call, over alternating rounds."""
    best = [math.inf, math.inf]
    for _, (i, work) in itertools.product(range(ROUNDS), enumerate((ours, theirs))):
        started = time.process_time()
        for call in range(calls):
            work(call)
        best[i] = min(best[i], (time.process_time() - started) / calls)
    return best


def contestants(X, y, depth, width, classes):
    """Both with the same layers, after a first batch. The MLP has its fastest activation, ReLU."""
    ours = (HInfClassifier if classes else HInfRegressor)(
        depth=depth, width=width, learner="l-ehhf"
    )
    hidden = (width,) * (depth - 2)
    mlp = (MLPClassifier if classes else MLPRegressor)(hidden_layer_sizes=hidden, random_state=0)
    labels = {"classes": np.arange(classes)} if classes else {}
    return [estimator.partial_fit(X[:200], y[:200], **labels) for estimator in (ours, mlp)]


def measure(inputs, depth, width, classes, wrap):
    X = np.random.default_rng(0).normal(size=(MANY_ROWS, inputs))
    y = X[:, :classes].argmax(axis=1) if classes else np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    X = wrap(X)
    pair = contestants(X, y, depth, width, classes)
    stream = [(X[i : i + 1], y[i : i + 1]) for i in range(100)]
    yield "partial_fit, 1 row", race(*(lambda i, e=e: e.partial_fit(*stream[i]) for e in pair), 100)
    for method in ["predict", "predict_proba"] if classes else ["predict"]:
        calls = [lambda _, e=e, method=method: getattr(e, method)(X) for e in pair]
        yield f"{method}, {MANY_ROWS:,} rows", race(*calls, 1)


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def main():
    print("| call | inputs, depth, width | task | X | hinfsim, µs | MLP, µs | times faster |")
    print("|---|---|---|---|---:|---:|---:|")
    cases = [(shape, np.asarray) for shape in SHAPES] + [(SHAPES[0], frame)]
    for (*size, classes), wrap in cases:
        task = f"{classes} classes" if classes else "regression"
        case = f"{str(size)[1:-1]} | {task} | {'DataFrame' if wrap is frame else 'array'}"
        for call, (ours, mlp) in measure(*size, classes, wrap):
            print(f"| {call} | {case} | {ours * 1e6:,.0f} | {mlp * 1e6:,.0f} | {mlp / ours:.1f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
