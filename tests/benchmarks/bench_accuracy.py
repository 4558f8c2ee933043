"""What auto-ehf learns with no settings, beside published figures and peers.

python -m tests.benchmarks.bench_accuracy [--data FOLDER] [PART ...]

uci, concrete, silverbox and tanks read files from FOLDER; docs/benchmarks.md names their sources.
Each part takes up to a few minutes. Times are processor seconds for one fit, on one thread.
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import hinfsim
from hinfsim import Arrays, Scenario, Span, Stop
from hinfsim_data import Friedman, Letters, Series
from hinfsim_resnet import Adam, Resnet
from tests.benchmarks.harness import row, table

PAPER_EPOCHS = {5: 390, 11: 304, 21: 257, 51: 220, 71: 220}  # Table 1, times 26.
UCI = {"yacht": (0.67, 40), "energy": (0.54, 40), "concrete": (4.82, 40), "kin8nm": (0.08, 5)}


def scenario(dataset, seed, stop, model=None, learner=None):
    return Scenario(
        dataset=dataset,
        model=model or Resnet(),
        learner=learner,
        stop=stop,
        seed=seed,
        without=("trace", "checkpoint"),
    )


def with_seconds(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def mean_and_error(values, digits):
    return (
        f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.{digits}f}"
    )


def scores_by_epoch(split, seed, epochs, classify):
    """Test accuracy in percent, or RMSE, after each number of epochs."""
    X, X_test, y, y_test = split
    rows = Arrays(inputs=X, targets=y, test_inputs=X_test, test_targets=y_test, classify=classify)
    run = hinfsim.start(scenario(rows, seed, Stop(epochs=epochs[-1])))
    scores = []
    for epoch in epochs:
        run.take(Span(epoch * len(X) - run.step))
        metrics = run.model.evaluate(run).metrics
        scores.append(100 * metrics["test_accuracy"] if classify else metrics["test_rmse"])
    return scores


def peer_score(peer, split, classify):
    """The same score for a scikit-learn estimator, on standardised columns."""
    X, X_test, y, y_test = split
    peer = make_pipeline(StandardScaler(), peer)
    if classify:
        return 100 * peer.fit(X, y).score(X_test, y_test)
    peer = TransformedTargetRegressor(peer, transformer=StandardScaler())
    return np.sqrt(np.mean((peer.fit(X, y).predict(X_test) - y_test) ** 2))


def letters(_):
    table("The letters", ["Depth", "Converged", "Median epochs", "Most", "The paper's mean"])
    for depth, paper in PAPER_EPOCHS.items():
        stop, model = Stop(epochs=1000, loss=0.05), Resnet(depth=depth, width=5)
        results = [hinfsim.run(scenario(Letters(), seed, stop, model)) for seed in range(100)]
        epochs = [result.epochs for result in results if result.status == "converged"]
        row(depth, f"{len(epochs)} of 100", f"{np.median(epochs):g}", f"{max(epochs):g}", paper)


def uci_splits(folder, name):
    test_rows = np.load(folder / "uci_test_splits.npz")
    rows = np.loadtxt(folder / f"uci_{name}.txt")
    for seed in range(20):
        test = test_rows[f"{name}_test_{seed}"]
        train = np.delete(rows, test, axis=0)
        yield seed, (train[:, :-1], rows[test, :-1], train[:, -1], rows[test, -1])


def concrete(folder):
    epochs = [40, 80, 120, 160, 200]
    table("Concrete: test RMSE", [f"{count} epochs" for count in epochs])
    scores = [scores_by_epoch(s, seed, epochs, False) for seed, s in uci_splits(folder, "concrete")]
    row(*(mean_and_error(column, 2) for column in np.transpose(scores)))


def uci(folder):
    table(
        "Regression: test RMSE",
        ["Set", "Epochs", "Published", "auto-ehf", "MLP, adam", "MLP, lbfgs"],
    )
    for name, (published, epochs) in UCI.items():
        results = []
        for seed, split in uci_splits(folder, name):
            (ours,), seconds = with_seconds(scores_by_epoch, split, seed, [epochs], False)
            peers = [
                MLPRegressor(
                    hidden_layer_sizes=(50,),
                    solver="adam",
                    learning_rate_init=0.01,
                    tol=1e-5,
                    n_iter_no_change=30,
                    max_iter=1000,
                    random_state=seed,
                ),
                MLPRegressor(
                    hidden_layer_sizes=(50,), solver="lbfgs", max_iter=500, random_state=seed
                ),
            ]
            results.append(
                [(ours, seconds), *(with_seconds(peer_score, p, split, False) for p in peers)]
            )
        digits = 3 if published < 0.1 else 2
        columns = np.transpose(results, (1, 2, 0))
        cells = [f"{mean_and_error(rmse, digits)} ({s.mean():.2f} s)" for rmse, s in columns]
        row(name, epochs, published, *cells)


def digits(_):
    table(
        "Digits: test accuracy",
        ["auto-ehf, 1 epoch", "auto-ehf, 5 epochs", "MLP, 1 epoch", "MLP, 5", "MLP, converged"],
    )
    results = []
    for seed in range(20):
        split = train_test_split(*load_digits(return_X_y=True), test_size=0.2, random_state=seed)
        peers = [
            MLPClassifier(batch_size=32, learning_rate_init=0.01, max_iter=1, random_state=seed),
            MLPClassifier(batch_size=32, learning_rate_init=0.01, max_iter=5, random_state=seed),
            MLPClassifier(random_state=seed),
        ]
        ours = scores_by_epoch(split, seed, [1, 5], True)
        results.append(ours + [peer_score(peer, split, True) for peer in peers])
    row(*(mean_and_error(column, 1) for column in np.transpose(results)))


def small(_):
    table("Small sets", ["Set", "Score", "10 epochs", "40", "200", "Linear, tuned by CV", "MLP"])
    for load in load_diabetes, load_wine, load_breast_cancer, load_iris:
        classify, results = load is not load_diabetes, []
        for seed in range(3):
            split = train_test_split(*load(return_X_y=True), test_size=0.4, random_state=seed)
            linear = LogisticRegressionCV() if classify else RidgeCV(np.logspace(-2, 3, 20))
            mlp = (MLPClassifier if classify else MLPRegressor)(random_state=seed)
            ours = scores_by_epoch(split, seed, [10, 40, 200], classify)
            results.append(ours + [peer_score(peer, split, classify) for peer in (linear, mlp)])
        means = (f"{mean:.1f}" for mean in np.mean(results, axis=0))
        row(load.__name__.removeprefix("load_"), "accuracy, %" if classify else "RMSE", *means)


def stream(_):
    def error(learner, seed):
        rows = Friedman(rows=10_000, drift_at=5000, shuffle=False)
        result = hinfsim.run(scenario(rows, seed, Stop(epochs=1), learner=learner))
        return result.state["online_error_sum"] / result.steps * result.schema.targets.scale[0] ** 2

    grid = itertools.product(
        [0.002, 0.004, 0.008, 0.016], [0, 0.5, 0.9], [0.9, 0.99, 0.999, 0.9999]
    )
    adams = [Adam(rate=rate, beta1=beta1, beta2=beta2) for rate, beta1, beta2 in grid]
    errors = {adam: [error(adam, seed) for seed in range(10)] for adam in adams}
    best = min(adams, key=lambda adam: np.mean(errors[adam]))
    ours = [error(None, seed) for seed in range(10)]
    table(
        "The drifting stream",
        ["auto-ehf", f"Adam (rate {best.rate}, betas {best.beta1}, {best.beta2})", "Ratio"],
    )
    ratio = np.mean(ours) / np.mean(errors[best])
    row(mean_and_error(ours, 2), mean_and_error(errors[best], 2), f"{ratio:.2f}")


def free_runs(title, series, epochs, scale, published):
    table(title, ["Epochs", "Median of 10 seeds", "Best", "Worst", "Published GRU", "Seconds"])
    runs = [
        with_seconds(hinfsim.run, scenario(series, seed, Stop(epochs=epochs))) for seed in range(10)
    ]
    errors = [scale * result.metrics["test_free_run_rmse"] for result, _ in runs]
    figures = (f"{pick(errors):.3f}" for pick in (np.median, min, max))
    row(epochs, *figures, published, f"{np.median([seconds for _, seconds in runs]):.1f}")


def silverbox(folder):
    series = Series(
        path=folder / "silverbox_SNLS80mV.csv",
        inputs=("V1",),
        targets=("V2",),
        rows=(40650, 105712),
        test_rows=(105712, 127400),
    )
    free_runs("Silverbox", series, epochs=1, scale=1000, published="1.49 mV")


def tanks(folder):
    series = Series(
        path=folder / "cascaded_tanks.csv",
        inputs=("uEst",),
        targets=("yEst",),
        test_inputs=("uVal",),
        test_targets=("yVal",),
    )
    free_runs("Cascaded tanks", series, epochs=40, scale=1, published="0.40 V")


def main():
    offline, from_files = [letters, digits, small, stream], [uci, concrete, silverbox, tanks]
    parts = {part.__name__: part for part in offline + from_files}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of data files")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    options = parser.parse_args()
    available = parts if options.data else [part.__name__ for part in offline]
    if unknown := [name for name in options.parts if name not in available]:
        parser.error(f"{unknown[0]} is not a part, or needs --data")
    for category in ConvergenceWarning, FutureWarning:
        warnings.simplefilter("ignore", category)
    hinfsim.run(scenario(Friedman(), 0, Stop(epochs=1)))  # Load the kernels before any timing.
    with threadpool_limits(1):
        for name in options.parts or available:
            parts[name](options.data)


if __name__ == "__main__":
    main()
