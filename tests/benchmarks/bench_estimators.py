"""The estimators beside scikit-learn's MLP of the same size: one-row partial_fit, and predict.

python -m tests.benchmarks.bench_estimators
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from hinfsim.estimators import HInfClassifier, HInfRegressor
from tests.benchmarks.harness import row, seconds, table

# Inputs, depth, width, and classes (0 for regression).
SHAPES = [(10, 5, 16, 0), (4, 3, 8, 0), (20, 11, 16, 0), (30, 5, 32, 0), (64, 5, 16, 10)]
MANY_ROWS = 100_000


def contestants(X, y, depth, width, classes):
    """Both with the same layers, after a first batch. The MLP has its fastest activation, ReLU."""
    ours = (HInfClassifier if classes else HInfRegressor)(
        depth=depth, width=width, learner="l-ehhf"
    )
    hidden = (width,) * (depth - 2)
    mlp = (MLPClassifier if classes else MLPRegressor)(hidden_layer_sizes=hidden, random_state=0)
    labels = {"classes": np.arange(classes)} if classes else {}
    return [estimator.partial_fit(X[:200], y[:200], **labels) for estimator in (ours, mlp)]


def fit_each(estimator, stream):
    for x, y in stream:
        estimator.partial_fit(x, y)


def measure(inputs, depth, width, classes, wrap):
    X = np.random.default_rng(0).normal(size=(MANY_ROWS, inputs))
    y = X[:, :classes].argmax(axis=1) if classes else np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    X = wrap(X)
    pair = contestants(X, y, depth, width, classes)
    stream = [(X[i : i + 1], y[i : i + 1]) for i in range(100)]
    fits = seconds(*(partial(fit_each, estimator, stream) for estimator in pair))
    yield "partial_fit, 1 row", [took / len(stream) for took in fits]
    for method in ["predict", "predict_proba"] if classes else ["predict"]:
        calls = [partial(getattr(estimator, method), X) for estimator in pair]
        yield f"{method}, {MANY_ROWS:,} rows", seconds(*calls)


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def main():
    columns = ["Call", "Inputs, depth, width", "Task", "X", "hinfsim (µs)", "MLP (µs)", "Ratio"]
    table("Beside scikit-learn's MLP", columns)
    cases = [(shape, np.asarray) for shape in SHAPES] + [(SHAPES[0], frame)]
    for (*size, classes), wrap in cases:
        task = f"{classes} classes" if classes else "regression"
        case = str(size)[1:-1], task, "DataFrame" if wrap is frame else "array"
        for call, (ours, mlp) in measure(*size, classes, wrap):
            row(call, *case, 1e6 * ours, 1e6 * mlp, mlp / ours)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
