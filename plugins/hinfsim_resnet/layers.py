"""The shape of a network, and where each layer lies in the flat weights and the flat Σ."""

from collections.abc import Sequence

import attrs

from hinfsim import Array


@attrs.frozen(kw_only=True)
class Layer:
    """z[n+1] = W z[n], plus b if `bias`, plus z[n-1] if `residual`, through any sigmoid."""

    inputs: int
    neurons: int
    bias: bool = True
    residual: bool = False
    slope: float = 0.0  # Of the sigmoid; zero for a layer that has none.

    @property
    def sigmoid(self) -> bool:
        return self.slope > 0

    @property
    def fan_in(self) -> int:
        """The weights of one neuron, its bias among them."""
        return self.inputs + self.bias

    @property
    def triangle(self) -> int:
        """The distinct entries in the Σ of one neuron."""
        return self.fan_in * (self.fan_in + 1) // 2


def split_weights(layers: Sequence[Layer], weights: Array) -> list[Array]:
    """Views of the flat weights (eq. 13), one per layer, with axes (neuron, input)."""
    return _split(weights, [(layer.neurons, layer.fan_in) for layer in layers])


def split_covariance(layers: Sequence[Layer], covariance: Array) -> list[Array]:
    """Views of the flat Σ, one per layer, with axes (entry of the lower triangle, neuron)."""
    return _split(covariance, [(layer.triangle, layer.neurons) for layer in layers])


def _split(flat: Array, shapes: list[tuple[int, int]]) -> list[Array]:
    views, start = [], 0
    for rows, columns in shapes:
        views.append(flat[start : start + rows * columns].reshape(rows, columns))
        start += rows * columns
    return views
