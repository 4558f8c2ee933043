"""Predictions and the loss for many rows. Here the lanes hold rows, and the weights stay flat."""

from hinfsim import Array

from .lanes import (
    ZERO,
    Pointer,
    aligned,
    entry,
    filled,
    first_lanes,
    fma,
    routine,
    scalars,
    stage,
    total,
    wide,
)
from .network import sigmoid, transpose
from .plan import WIDE, Course, Row, Table


@routine
def into_lanes(rows: Pointer, count: int, columns: int, z: Pointer) -> None:
    """Put up to WIDE rows into the lanes of z."""
    if count < WIDE:
        for j in range(columns):
            z[j] = 0.0
    transpose(rows, columns, count, columns, scalars(z), ZERO + WIDE)


@stage
def apply_layer(layer: Row, weights: Pointer, x: Pointer, z: Pointer) -> None:
    """Eq. 6 and 7. On entry z holds the layer before x, which is what a skip adds."""
    inputs, bias, neurons = layer.inputs, layer.bias, layer.neurons
    for i in range(0, neurons, 2):  # Two neurons share each load of x.
        k = min(i + 1, neurons - 1)
        w_i, w_k = weights + i * layer.fan_in, weights + k * layer.fan_in
        s_i = z[i] if layer.residual else filled(z, w_i[0] if bias else 0.0)
        s_k = z[k] if layer.residual else filled(z, w_k[0] if bias else 0.0)
        for j in range(inputs):
            s_i = fma(x[j], w_i[bias + j], s_i)
            s_k = fma(x[j], w_k[bias + j], s_k)
        z[i], z[k] = s_i, s_k
    if layer.sigmoid:
        for i in range(neurons):
            z[i] = sigmoid(z[i], layer.slope)


@routine
def propagate(
    layers: Table, weights: Pointer, X: Pointer, count: int, work: Array
) -> tuple[Pointer, Pointer]:
    """The outputs for up to WIDE rows, in one half of the workspace; and its other half."""
    x = aligned(wide(work))
    z = x + len(work) // (2 * WIDE)
    into_lanes(X, count, layers[0].inputs, x)
    for layer in layers:
        apply_layer(layer, weights + layer.weights, x, z)
        x, z = z, x
    return x, z


@entry
def predict(layers: Table, weights: Array, X: Array, Y: Array, work: Array) -> None:
    inputs, outputs = X.shape[1], Y.shape[1]
    for first in range(0, len(X), WIDE):
        count, y = min(WIDE, len(X) - first), scalars(Y) + first * outputs
        z, _ = propagate(layers, scalars(weights), scalars(X) + first * inputs, count, work)
        transpose(scalars(z), ZERO + WIDE, outputs, count, y, outputs)


@routine
def squared_error(layers: Table, weights: Pointer, X: Array, Y: Array, work: Array) -> float:
    inputs, outputs, result = X.shape[1], Y.shape[1], 0.0
    for first in range(0, len(X), WIDE):
        count = min(WIDE, len(X) - first)
        z, y = propagate(layers, weights, scalars(X) + first * inputs, count, work)
        into_lanes(scalars(Y) + first * outputs, count, outputs, y)
        squares = filled(z, 0.0)
        for o in range(outputs):
            squares = fma(y[o] - z[o], y[o] - z[o], squares)
        result += total(first_lanes(squares, count))
    return result


@entry
def loss(layers: Table, weights: Array, X: Array, Y: Array, work: Array) -> float:
    """J, the sum of squared errors."""
    return squared_error(layers, scalars(weights), X, Y, work)


@stage
def sample(course: Course, k: int) -> tuple[Pointer, Pointer]:
    """The inputs and targets of a course's step k."""
    row, X, Y = course.rows[k], course.X, course.Y
    return scalars(X) + row * X.shape[1], scalars(Y) + row * Y.shape[1]


@stage
def is_scored(course: Course, done: int, scored: int) -> bool:
    """Whether the loss is wanted once `done` steps are taken and `scored` epochs are scored."""
    return scored < len(course.losses) and done == course.to_epoch_end + scored * len(course.X)


@stage
def score(layers: Table, weights: Pointer, course: Course, scored: int) -> bool:
    """Note an epoch's loss. Returns whether to go on, which a NaN ends as well."""
    J = course.losses[scored] = squared_error(layers, weights, course.X, course.Y, course.rows_work)
    return course.loss_target < J
