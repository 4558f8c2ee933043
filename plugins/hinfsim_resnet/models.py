"""The residual network, and the linear model as its one-layer case."""

import abc
import functools
from collections.abc import Iterator
from typing import ClassVar, Literal, NamedTuple, Self

import attrs
import numpy as np

from hinfsim import (
    Array,
    InputError,
    Model,
    Probe,
    Rows,
    Run,
    Schema,
    SettingError,
    require_memory,
    setting,
)

from . import kernels
from .kernels.plan import Plan, plan, read_only
from .layers import Layer, split_weights


class Factors(NamedTuple):
    """One layer at one row. The Jacobian by neuron i's weights is `outer(U[:, i], x)` (eq. 31)."""

    W: Array  # (neuron, input): a view of the weights, with the bias first where there is one.
    U: Array  # (output, neuron)
    x: Array  # (input,), with a leading 1 where there is a bias.


@attrs.frozen(kw_only=True)
class Network(Model):
    """A model made of layers of neurons, as resnet and linear are."""

    default_learner: ClassVar[str | None] = "auto-ehf"

    init_range: float = setting(
        0.2, at_least=0, at_most=1e6, help="Weights start uniform between minus and plus this."
    )

    @abc.abstractmethod
    def arrange(self) -> Iterator[Layer]:
        """The layers, from the first to the last."""

    @functools.cached_property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(self.arrange())

    @functools.cached_property
    def plan(self) -> Plan:
        return plan(self.layers)

    @functools.cached_property
    def size(self) -> int:
        """The number of weights."""
        return sum(layer.neurons * layer.fan_in for layer in self.layers)

    @property
    def fed_back(self) -> int:
        """How many of the first inputs are earlier outputs, in a series."""
        return self.schema.lags.targets * self.schema.output_size if self.schema.lags else 0

    def build(self, schema: Schema) -> Self:
        if not schema.output_size:
            raise InputError(f"The model {self.kind} needs targets, and the data has none.")
        built = attrs.evolve(self, schema=schema)
        # The weights, a kernel's packed copy of them, and a checkpoint's.
        require_memory(3 * 8 * built.size, f"{built.size:,} weights", "Use a smaller model.")
        return built

    def initial_weights(self, rng: np.random.Generator) -> Array:
        return rng.uniform(-self.init_range, self.init_range, self.size)

    def split(self, weights: Array) -> list[Array]:
        """Views of the flat weights, one per layer, with axes (neuron, input)."""
        return split_weights(self.layers, weights)

    def predict(self, weights: Array, inputs: Array) -> Array:
        weights = checked("weights", weights, self.size)
        X = checked("inputs", inputs, len(inputs), self.layers[0].inputs)
        Y = np.empty((len(X), self.layers[-1].neurons))
        kernels.rows.predict(self.plan.table, weights, X, Y, np.empty(self.plan.rows_work))
        return Y

    def loss(self, weights: Array, rows: Rows) -> float:
        weights = checked("weights", weights, self.size)
        X = checked("inputs", rows.inputs, len(rows), self.layers[0].inputs)
        Y = checked("targets", rows.targets, len(rows), self.layers[-1].neurons)
        return kernels.rows.loss(self.plan.table, weights, X, Y, np.empty(self.plan.rows_work))

    def simulate(self, weights: Array, inputs: Array) -> Array:
        weights = checked("weights", weights, self.size)
        X = checked("inputs", inputs, len(inputs), self.layers[0].inputs)
        Y, x = np.empty((len(X), self.layers[-1].neurons)), np.empty(X.shape[1])
        work = np.empty(self.plan.sample_work)
        kernels.feedback.simulate(self.plan.table, weights, X, self.fed_back, Y, x, work)
        return Y

    def linearize(self, weights: Array, x: Array) -> tuple[Array, Array]:
        """The outputs for one row, and their Jacobian H, with axes (output, weight) (eq. 11)."""
        values, columns, work = self._factorize(weights, x)
        H = np.empty((columns.shape[1], self.size))
        kernels.derivatives.jacobian(self.plan.table, columns, H, work)
        return values[-len(H) :], H

    def factorize(self, weights: Array, x: Array) -> tuple[Array, list[Factors]]:
        """The outputs for one row, and each layer's weights with the factors of its Jacobian."""
        values, columns, _ = self._factorize(weights, x)
        factors = []
        for W in self.split(weights):
            neurons, fan_in = W.shape
            factors.append(Factors(W, columns[:neurons].T, values[:fan_in]))
            columns, values = columns[neurons:], values[fan_in:]
        return values, factors

    def _factorize(self, weights: Array, x: Array) -> tuple[Array, Array, Array]:
        weights, x = checked("weights", weights, self.size), checked("x", x, self.layers[0].inputs)
        outputs, plan = self.layers[-1].neurons, self.plan
        values, columns = np.empty(plan.fan_in + outputs), np.empty((plan.neurons, outputs))
        work = np.empty(plan.sample_work)
        kernels.derivatives.factorize(plan.table, weights, x, values, columns, work)
        return values, columns, work

    def probes(self, run: Run) -> Iterator[Probe]:
        for n, W in enumerate(self.split(run.weights), 1):
            yield Probe("weights", W.view, (f"neuron_{n}", f"input_{n}"), f"layer_{n}")


@attrs.frozen(kw_only=True)
class Resnet(Network):
    """A deep residual network of sigmoid neurons, with a skip around each pair of hidden layers."""

    depth: int = setting(5, at_least=3, at_most=9999, help="Layers, the input among them; odd.")
    width: int = setting(
        None,
        at_least=1,
        at_most=10_000,
        help="Neurons in a hidden layer: 16; 8 for a series of one target; 64 from five classes.",
    )
    init_range: float = setting(
        None,
        at_least=0,
        at_most=1e6,
        help="Weights start uniform within ± this; by default 0.2, or less in a large network.",
    )
    slope: float = setting(2.5, above=0, help="The sigmoid is 1 / (1 + exp(-slope · s)).")
    output: Literal["sigmoid", "linear"] | None = setting(
        None, help="The last layer. By default sigmoid for classes, and linear for numbers."
    )
    skip: bool = setting(True, help="Whether there are skip connections; false is a plain network.")

    def __attrs_post_init__(self) -> None:
        if self.depth % 2 == 0:
            raise SettingError(
                "depth",
                f"= {self.depth} is not allowed; it must be odd, such as {self.depth - 1} or "
                f"{self.depth + 1}.",
            )

    def build(self, schema: Schema) -> Self:
        output = self.output or ("sigmoid" if schema.is_classification else "linear")
        if output == "sigmoid":  # Standardised targets would lie outside its range.
            schema = attrs.evolve(schema, targets=schema.targets.unscaled())
        width = self.width or _default_width(schema)
        init_range = self.init_range
        if init_range is None:  # The paper's, until sums over more inputs would saturate a sigmoid.
            init_range = round(min(0.2, 0.8 / width**0.5, 1.4 / schema.input_size**0.5), 12)
        filled = attrs.evolve(self, output=output, width=width, init_range=init_range)
        return Network.build(filled, schema)

    def arrange(self) -> Iterator[Layer]:
        inputs, width = self.schema.input_size, self.width
        for n in range(1, self.depth - 1):
            if self.skip and n > 1 and n % 2:
                yield Layer(inputs=width, neurons=width, bias=False, residual=True)  # Eq. 7.
            else:
                yield Layer(inputs=width if n > 1 else inputs, neurons=width, slope=self.slope)
        slope = self.slope if self.output == "sigmoid" else 0.0
        yield Layer(inputs=width, neurons=self.schema.output_size, slope=slope)


@attrs.frozen(kw_only=True)
class Linear(Network):
    """y = W x + b. On it the filters are exact: recursive least squares, and its H∞ form."""

    init_range: float = setting(
        0.0, at_least=0, at_most=1e6, help="Weights start uniform between minus and plus this."
    )
    bias: bool = setting(True, help="Whether each output has a bias.")

    def arrange(self) -> Iterator[Layer]:
        yield Layer(inputs=self.schema.input_size, neurons=self.schema.output_size, bias=self.bias)


def _default_width(schema: Schema) -> int:
    if schema.lags and schema.output_size == 1:  # A record holds few independent samples.
        return 8
    return 64 if schema.is_classification and schema.output_size >= 5 else 16


def checked(name: str, array: Array, *shape: int) -> Array:
    """An array fit for a kernel, which would read past the end of one that is too small."""
    array = read_only(array)
    if array.shape != shape:
        raise InputError(f"The shape of {name} is {array.shape}, where {shape} is needed.")
    return array
