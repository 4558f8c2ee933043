"""Predictions and metrics, in the user's units, for models that map inputs to targets."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from ..data.encoding import Array, Encoding
from ..data.schema import Rows
from ..support.errors import InputError, suggest

if TYPE_CHECKING:
    from .components import Model
    from .run import Run

EXHIBIT_ROWS = 5000


@attrs.frozen
class Evaluation:
    """Metrics go in the summary. Exhibits go in the checkpoint, so that figures need no data."""

    metrics: dict[str, float] = attrs.Factory(dict)
    exhibits: dict[str, Array] = attrs.Factory(dict)


def supervised(run: Run) -> Evaluation:
    """`rmse`, `accuracy` and `free_run_rmse`, where they apply, for each part of the data.

    The exhibits are `targets`, `predictions` and `free_run` (the values of at most
    `EXHIBIT_ROWS` rows) and `confusion` (true × predicted, over all rows, for the first column of
    labels). Names for test and validation rows start with `test_` and `validation_`.
    """
    whole = Evaluation()
    for name, rows in run.data.parts().items():
        prefix = "" if name == "train" else f"{name}_"
        part = _evaluate(run.model, run.estimate, rows)
        whole.metrics.update({prefix + key: value for key, value in part.metrics.items()})
        whole.exhibits.update({prefix + key: value for key, value in part.exhibits.items()})
    return whole


def _evaluate(model: Model, weights: Array, rows: Rows) -> Evaluation:
    encoding = model.schema.targets
    truth = encoding.decode(rows.targets)
    predicted = encoding.decode(model.predict(weights, rows.inputs))
    # A series shows an unbroken stretch; a table may be sorted, so it is thinned evenly.
    stride = 1 if model.schema.lags else -(-len(rows) // EXHIBIT_ROWS)
    shown = slice(0, EXHIBIT_ROWS * stride, stride)
    result = Evaluation(exhibits={"targets": truth[shown], "predictions": predicted[shown]})
    if not encoding.is_label.all():
        result.metrics["rmse"] = _rmse((predicted - truth)[:, ~encoding.is_label])
    if encoding.has_labels:
        result.metrics["accuracy"] = float((predicted == truth)[:, encoding.is_label].mean())
        result.exhibits["confusion"] = _confusion(encoding, truth, predicted)
    if model.schema.lags:
        simulated = encoding.decode(model.simulate(weights, rows.inputs))
        result.metrics["free_run_rmse"] = _rmse(simulated - truth)
        result.exhibits["free_run"] = simulated[shown]
    return result


def _rmse(errors: Array) -> float:
    unit = np.abs(errors).max() or 1.0  # Squares of errors in extreme units would overflow.
    return float(unit * np.sqrt(np.square(errors / unit).mean()))


def _confusion(encoding: Encoding, truth: Array, predicted: Array) -> Array:
    column = int(encoding.is_label.argmax())
    classes = encoding.columns[column].width
    cells = (truth[:, column] * classes + predicted[:, column]).astype(int)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def free_run(model: Model, weights: Array, inputs: Array) -> Array:
    """Simulate a series. Only the first row's lagged targets come from the record."""
    schema = model.schema
    fed_back = schema.lags.targets * schema.output_size if schema.lags else 0
    x = inputs[:1].copy()
    simulated = np.empty((len(inputs), schema.output_size))
    for t, row in enumerate(inputs):
        x[0, fed_back:] = row[fed_back:]
        simulated[t] = model.predict(weights, x)[0]
        x[0, :fed_back] = np.concatenate([simulated[t], x[0, :fed_back]])[:fed_back]
    return simulated


def outputs(model: Model, weights: Array, rows: Rows, mode: str | None) -> dict[str, Array]:
    """The targets as predicted; or each class's `probabilities`; or a series' `simulation`."""
    encoding = model.schema.targets
    modes = ["prediction"]
    modes += ["probabilities"] if encoding.has_labels else []
    modes += ["simulation"] if model.schema.lags else []
    if mode is not None and mode not in modes:
        raise InputError(f"This model has no output called {mode}. {suggest(mode, modes)}")
    features = (model.simulate if mode == "simulation" else model.predict)(weights, rows.inputs)
    if not np.isfinite(features).all():
        row = int(np.isfinite(features).all(axis=1).argmin())
        raise InputError(f"The prediction for row {row + 1} overflows.")
    if mode != "probabilities":
        return encoding.label(encoding.decode(features))
    columns = {}
    for column, scores in zip(encoding.columns, encoding.blocks(features), strict=True):
        scores = np.maximum(scores, 1e-300)
        shares = scores / scores.sum(axis=1, keepdims=True)
        for i, label in enumerate(column.categories):
            columns[f"{column.name}={label}"] = shares[:, i]
    return columns
