"""One sample through the network, forward and back, on packed weights (eq. 6, 7 and 16 to 22)."""

import math

from .lanes import (
    Pointer,
    Vector,
    filled,
    first_lanes,
    fma,
    if_above,
    lanes,
    larger,
    load_first,
    power_of_two,
    prefetch,
    root,
    routine,
    scalars,
    stage,
    total,
    transpose_square,
)
from .plan import LANES, Row, Table

LEAST_BERNOULLI_VARIANCE = 1e-4
LOG2_E = 1 / math.log(2)
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest whole number in the lowest bits.


@stage
def sigmoid(s: Vector, slope: float) -> Vector:
    """f(s) = 1 / (1 + exp(-slope · s)), to a few units in the last place. NaN stays NaN.

    With exp(t) = 2^k exp(r), exp(r) is its [6/6] Padé form, so that one division serves both.
    """
    t = s * -slope
    t = if_above(t, 700.0, 700.0, larger(-700.0, t))
    shifted = fma(t, LOG2_E, ROUNDER)
    k = shifted - ROUNDER
    r = fma(k, -LN2_LOW, fma(k, -LN2_HIGH, t))
    r2 = r * r
    even = fma(r2 * r2, fma(r2, 1 / 665280, 1 / 792), fma(r2, 5 / 44, 1.0))
    odd = r * fma(r2, fma(r2, 1 / 15840, 1 / 66), 0.5)
    return (even - odd) / fma(power_of_two(shifted), even + odd, even - odd)


@routine
def transpose(
    source: Pointer,
    source_stride: int,
    rows: int,
    columns: int,
    target: Pointer,
    target_stride: int,
) -> None:
    """target[j, i] = source[i, j], a square at a time, so that each cache line is visited once."""
    for top in range(0, rows, LANES):
        for left in range(0, columns, LANES):
            a, b = source + top * source_stride + left, target + left * target_stride + top
            if min(rows - top, columns - left) >= LANES:
                for i in range(LANES):  # The next band of rows, which may be in main memory.
                    prefetch(lanes(source + (top + LANES) * source_stride) + left + i)
                transpose_square(a, source_stride, b, target_stride)
            else:
                for i in range(min(LANES, rows - top)):
                    for j in range(min(LANES, columns - left)):
                        b[j * target_stride + i] = a[i * source_stride + j]


@routine
def pack_weights(layers: Table, weights: Pointer, work: Pointer) -> None:
    """Make the workspace ready, up to Σ. Lanes that hold no neuron have zero weights."""
    for i in range(layers[0].sigma):
        work[i] = 0.0
    for layer in layers:
        work[layer.z_in - 1] = 1.0
        W, m = scalars(work + layer.W), layer.fan_in
        transpose(weights + layer.weights, m, layer.neurons, m, W, layer.w_length * LANES)


@routine
def unpack_weights(layers: Table, weights: Pointer, work: Pointer) -> None:
    for layer in layers:
        W, m = scalars(work + layer.W), layer.fan_in
        transpose(W, layer.w_length * LANES, m, layer.neurons, weights + layer.weights, m)


@stage
def input_of(layer: Row, work: Pointer) -> Pointer:
    """x: the layer's input, with a leading 1 if it has a bias."""
    return scalars(work + layer.z_in) + -layer.bias


@stage
def forward(layers: Table, x: Pointer, work: Pointer) -> None:
    """Fill in z[1] = x, …, z[L] (eq. 6, 7)."""
    z, inputs = work + layers[0].z_in, layers[0].inputs
    for j in range(0, inputs, LANES):
        z[j // LANES] = load_first(lanes(x + j), inputs - j)
    for n in range(len(layers)):
        layer = layers[n]
        x, W, z, stride = input_of(layer, work), work + layer.W, work + layer.z, layer.w_length
        for group in range(layer.groups):
            s = work[layers[n - 1].z_in + group] if layer.residual else filled(work, 0.0)
            for j in range(layer.fan_in):
                s = fma(W[j * stride + group], x[j], s)
            z[group] = sigmoid(s, layer.slope) if layer.sigmoid else s


@stage
def error_of(last: Row, work: Pointer) -> Pointer:
    return work + last.e


@stage
def diagonal_of(last: Row, work: Pointer) -> Pointer:
    """The last layer's U, which is diagonal."""
    return work + last.e + last.u_length


@stage
def measure_error(last: Row, y: Pointer, work: Pointer) -> float:
    """Set e = y - z[L]. Returns e·e."""
    e, squares = error_of(last, work), filled(work, 0.0)
    for group in range(last.groups):
        count = last.neurons - group * LANES
        e[group] = first_lanes(load_first(lanes(y) + group, count) - work[last.z + group], count)
        squares = fma(e[group], e[group], squares)
    return total(squares)


@stage
def differentiate_outputs(last: Row, work: Pointer) -> None:
    """Set the last layer's U (eq. 20)."""
    for group in range(last.groups):
        z = work[last.z + group]
        derivative = last.slope * z * (1.0 - z) if last.sigmoid else filled(work, 1.0)
        diagonal_of(last, work)[group] = first_lanes(derivative, last.neurons - group * LANES)


@stage
def whiten(last: Row, work: Pointer) -> None:
    """Divide e and U by the deviation of a Bernoulli target whose mean is the prediction p."""
    e, diagonal = error_of(last, work), diagonal_of(last, work)
    for group in range(last.groups):
        p = work[last.z + group]
        floor = larger(0.25 * e[group] * e[group], LEAST_BERNOULLI_VARIANCE)
        deviation = root(larger(p * (1.0 - p), floor))
        e[group] /= deviation
        diagonal[group] = first_lanes(last.slope * deviation, last.neurons - group * LANES)


@stage
def backpropagate(
    layers: Table, n: int, work: Pointer, U: Pointer, U_above: Pointer, length: int
) -> None:
    """U = ∂z[L]/∂s for hidden layer n, from the U of the layers above (eq. 16 to 19).

    A column of U is `length` items long. U of layer n + 2 lies in the same place, so the skip
    connection is what is there already.
    """
    layer, above = layers[n], layers[n + 1]
    z, stride = scalars(work + layer.z), above.w_length
    W = work + above.W + above.bias * stride
    is_last_hidden = n + 2 == len(layers)
    skip = not is_last_hidden and layers[n + 2].residual != 0
    for i in range(layer.neurons):
        derivative = layer.slope * z[i] * (1.0 - z[i]) if layer.sigmoid else 1.0
        if is_last_hidden:  # The U above is diagonal.
            diagonal, u = diagonal_of(above, work), lanes(U + i * length)
            for o in range(above.groups):
                u[o] = diagonal[o] * W[i * stride + o] * derivative
        else:
            w = scalars(W + i * stride)
            for o in range(length):
                part = U[i * length + o] if skip else filled(U, 0.0)
                for j in range(above.neurons):
                    part = fma(U_above[j * length + o], w[j], part)
                U[i * length + o] = part * derivative
