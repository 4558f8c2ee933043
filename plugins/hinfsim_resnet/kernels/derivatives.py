"""The Jacobian H of the outputs by the weights, and its factors: H = u xᵀ per neuron (eq. 31)."""

from hinfsim import Array

from .lanes import Pointer, aligned, entry, lanes, routine, scalars, stage
from .network import (
    backpropagate,
    diagonal_of,
    differentiate_outputs,
    forward,
    input_of,
    pack_weights,
)
from .plan import LANES, Table


@routine
def collect_columns(layers: Table, columns: Pointer, work: Pointer) -> None:
    """Write u for every neuron, in the order of the weights, once the last layer's U is set."""
    last = layers[-1]
    outputs, length = last.neurons, last.u_length
    u = columns + last.first_neuron * outputs
    for i in range(outputs):
        for o in range(outputs):
            u[i * outputs + o] = scalars(diagonal_of(last, work))[i] if i == o else 0.0
    for n in range(len(layers) - 2, -1, -1):
        layer = layers[n]
        U, u = work + layer.U, columns + layer.first_neuron * outputs
        backpropagate(layers, n, work, U, work + layers[n + 1].U, length)
        for i in range(layer.neurons):
            for o in range(outputs):
                u[i * outputs + o] = scalars(U)[i * length * LANES + o]


@routine
def multiply_factors(layers: Table, columns: Pointer, H: Pointer, work: Pointer) -> None:
    """Write H, with axes (output, weight) (eq. 14, 15)."""
    outputs = layers[-1].neurons
    for o in range(outputs):
        for layer in layers:
            x, m = input_of(layer, work), layer.fan_in
            for i in range(layer.first_neuron, layer.first_neuron + layer.neurons):
                u = columns[i * outputs + o]
                for j in range(m):
                    H[j] = u * x[j]
                H += m


@stage
def copy(source: Pointer, count: int, target: Pointer) -> None:
    for i in range(count):
        target[i] = source[i]


@entry
def factorize(
    layers: Table, weights: Array, x: Array, values: Array, columns: Array, workspace: Array
) -> None:
    """Write every neuron's u, and to `values` every layer's x and then the outputs."""
    work, last, out = aligned(lanes(workspace)), layers[-1], scalars(values)
    pack_weights(layers, scalars(weights), work)
    forward(layers, scalars(x), work)
    differentiate_outputs(last, work)
    collect_columns(layers, scalars(columns), work)
    for layer in layers:
        copy(input_of(layer, work), layer.fan_in, out)
        out += layer.fan_in
    copy(scalars(work + last.z), last.neurons, out)


@entry
def jacobian(layers: Table, columns: Array, H: Array, workspace: Array) -> None:
    """Write H from what `factorize` left in `columns` and the workspace."""
    multiply_factors(layers, scalars(columns), scalars(H), aligned(lanes(workspace)))
