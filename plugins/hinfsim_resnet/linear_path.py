"""A start for dynamic systems: the best linear model, laid through the network itself.

One first-layer neuron for each output gets weights so small that its sigmoid is a straight line.
The skips carry it to the last layer, which scales it up again. That spares the kernels a bypass,
and since a sigmoid is bounded, so is every free run.
"""

import numpy as np

from hinfsim import Array, Rows

from .models import Network, Resnet

SHRINK = 0.02  # The sum in such a neuron, for an output of one standard deviation.


def has_room(model: Network) -> bool:
    """Whether the first layer reaches the last, and half of it is left for the nonlinear part."""
    return (
        isinstance(model, Resnet)
        and (model.skip or model.depth == 3)
        and 2 * model.schema.output_size <= model.width
    )


def lay(model: Resnet, weights: Array, rows: Rows, deviation: float) -> None:
    """Change the weights so that the network is the least-squares fit (ARX) of these rows."""
    m, mean = rows.targets.shape[1], rows.targets.mean(axis=0)
    regressors = np.column_stack([np.ones(len(rows)), rows.inputs])
    fit = np.linalg.lstsq(regressors, rows.targets - mean)[0]
    first, *_, last = layers = model.split(weights)
    first[:m] = fit.T * (SHRINK / deviation)
    for layer, W in zip(model.layers, layers, strict=True):
        if layer.residual:
            W[:m] = 0
    gain = _gain(model) * deviation
    last[:] = 0
    last[:, 0] = mean - gain / 2
    last[:, 1 : m + 1] = gain * np.eye(m)


def stiffen(model: Resnet, units: Array) -> None:
    """Raise the precision of each weight that the last layer amplifies, by as much."""
    m, layers = model.schema.output_size, model.split(units)
    layers[0][:m] /= SHRINK**2
    for layer, part in zip(model.layers, layers, strict=True):
        if layer.residual:
            part[:m] *= _gain(model) ** 2


def _gain(model: Resnet) -> float:
    return 4 / (model.slope * SHRINK)  # The sigmoid rises by slope / 4 at zero.
