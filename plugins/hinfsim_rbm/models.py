"""Restricted Boltzmann machines as models: weights, predictions, samples and metrics."""

import abc
import functools
import logging
from collections.abc import Iterable
from typing import ClassVar, Literal, Self

import attrs
import numpy as np

from hinfsim import (
    Array,
    Evaluation,
    InputError,
    Model,
    Probe,
    Rows,
    Run,
    Schema,
    SettingError,
    require_memory,
    setting,
    suggest,
)

from . import baselines, partition
from .machine import BernoulliMachine, GaussianMachine, Machine, blocks

MODES = ("hidden", "reconstruction", "log_likelihood")
EXAMPLES = 12
DORMANT = -4  # The bias of a hidden unit that is on 2% of the time.
WEIGHT_COPIES = 8  # The weights themselves, a learner's statistics, and a checkpoint.


@attrs.frozen(kw_only=True)
class Rbm(Model):
    """Binary hidden units over the input columns. Any targets are left aside.

    The weights are W (visible × hidden, by rows), b and c, and then sigma if it is learned.
    """

    default_learner: ClassVar[str] = "cd"
    loss_interval: ClassVar[int] = 50

    hidden: int = setting(64, at_least=1, at_most=10**6, help="Hidden units.")
    init_range: float = setting(0.02, at_least=0, help="W, b and c start uniform within ± this.")
    init_activity: float | None = setting(
        None,
        above=0,
        below=1,
        help="Set c so that each hidden unit starts about this often on. "
        "By default c is random, and units past 4 for each visible one (or 16) start mostly off.",
    )
    dtype: Literal["float32", "float64"] = setting("float32", help="Precision of the weights.")
    anneal_steps: int = setting(
        1000,
        at_least=0,
        at_most=10**7,
        help=f"Steps to a likelihood or a sample, above {partition.EXACT_HIDDEN} hidden units. "
        "0 does without them.",
    )

    @property
    def visible(self) -> int:
        return self.schema.input_size

    @property
    def hidden_names(self) -> list[str]:
        return [f"h{j}" for j in range(self.hidden)]

    @property
    def size(self) -> int:
        """The number of parameters in W, b and c: the paper's K."""
        return self.visible * self.hidden + self.visible + self.hidden

    @property
    def learns_sigma(self) -> bool:
        return False

    def build(self, schema: Schema) -> Self:
        if schema.lags:
            raise InputError(f"The model {self.kind} takes independent rows, and not a series.")
        built = attrs.evolve(self, schema=schema)
        require_memory(
            WEIGHT_COPIES * built.size * np.dtype(self.dtype).itemsize,
            f"{built.visible:,} visible by {self.hidden:,} hidden units",
            "Lower model.hidden.",
        )
        return built

    def initial_weights(self, rng: np.random.Generator) -> Array:
        drawn = self.init_range * rng.uniform(-1, 1, self.size)
        sigma = self._given_sigma() if self.learns_sigma else ()
        weights = np.concatenate([drawn, sigma], dtype=self.dtype)
        machine = self.machine(weights)
        if p := self.init_activity:
            all_off = machine.log_normaliser(machine.offset[None])
            one_on = machine.log_normaliser(machine.offset + machine.W.T)
            machine.c[:] = np.log(p / (1 - p)) + all_off - one_on
        else:
            # A crowd of units would share out the work so thinly that each stayed near a coin toss.
            # The likeliest H, in which they all agree, then overshoots the data many times over.
            machine.c[max(4 * self.visible, 16) :] += DORMANT
        return weights

    def _given_sigma(self) -> Array:
        return np.ones(self.visible, self.dtype)

    @abc.abstractmethod
    def machine(self, weights: Array) -> Machine:
        """The parameters, as views of the weights."""

    def _split(self, weights: Array) -> tuple[Array, Array, Array]:
        couplings = self.visible * self.hidden
        W, biases = weights[:couplings], weights[couplings : self.size]
        return W.reshape(self.visible, self.hidden), biases[: self.visible], biases[self.visible :]

    def loss(self, weights: Array, rows: Rows) -> float:
        """The mean squared error of each element's reconstruction."""
        machine = self.machine(weights)
        pieces = map(machine.scale, blocks(rows.inputs, machine))
        return sum(machine.squared_error(U, U @ machine.W) for U in pieces) / rows.inputs.size

    def predict(self, weights: Array, inputs: Array) -> Array:
        """The probability that each hidden unit is on."""
        machine = self.machine(weights)
        return np.vstack([machine.encode(machine.scale(V)) for V in blocks(inputs, machine)])

    def reconstruct(self, weights: Array, inputs: Array) -> Array:
        """The mean of v given each row's likeliest hidden state."""
        machine = self.machine(weights)
        pieces = map(machine.scale, blocks(inputs, machine))
        means = [machine.decode(machine.likeliest(U @ machine.W)) for U in pieces]
        return np.vstack(means) * machine.sigma

    def log_likelihood(self, weights: Array, inputs: Array) -> Array:
        """log p(v) of each row, as a density in the user's units."""
        machine = self.machine(weights)
        found = self._survey(machine, np.random.default_rng(0))
        if np.isinf(found.error):
            raise InputError(self._unsound)
        return self._log_visible(machine, inputs) - found.log_z

    def sample(self, weights: Array, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Rows drawn from the model, as columns in the user's units."""
        require_memory(
            32 * count * (self.visible + self.hidden), f"{count:,} samples", "Ask for fewer."
        )
        machine = self.machine(weights)
        U = machine.draw(machine.drive(self._survey(machine, rng, count).H), rng).U
        return self._columns(U * machine.sigma)

    def outputs(self, weights: Array, rows: Rows, mode: str | None) -> dict[str, Array]:
        if mode in (None, "hidden"):
            columns = dict(
                zip(self.hidden_names, self.predict(weights, rows.inputs).T, strict=True)
            )
        elif mode == "reconstruction":
            columns = self._columns(self.reconstruct(weights, rows.inputs))
        elif mode == "log_likelihood":
            columns = {mode: self.log_likelihood(weights, rows.inputs)}
        else:
            raise InputError(f"This model has no output called {mode}. {suggest(mode, MODES)}")
        numbers = [column for column in columns.values() if column.dtype.kind == "f"]
        if not (is_finite := np.isfinite(numbers).all(axis=0)).all():
            raise InputError(f"The prediction for row {is_finite.argmin() + 1} overflows.")
        return columns

    def probes(self, run: Run) -> Iterable[Probe]:
        axes = {"W": ("visible", "hidden"), "b": ("visible",), "c": ("hidden",)}
        axes |= {"sigma": ("visible",)} if self.learns_sigma else {}
        machine = self.machine(run.weights)
        for part in axes:
            yield Probe("weights", functools.partial(getattr, machine, part), axes[part], part)

    def evaluate(self, run: Run) -> Evaluation:
        """Errors and likelihoods in the user's units, and some rows for the figures."""
        weights, decode = run.estimate, self.schema.inputs.decode
        machine, result = self.machine(weights), Evaluation()
        parts = {
            "" if name == "train" else f"{name}_": rows.inputs
            for name, rows in run.data.parts().items()
        }
        for prefix, V in parts.items():
            result.metrics[f"{prefix}rmse"] = self._rmse(weights, V)
        shown = parts.get("test_", parts[""])
        shown = shown[:: max(1, len(shown) // EXAMPLES)][:EXAMPLES]
        result.exhibits["couplings"] = machine.W * machine.sigma[:, None]
        result.exhibits["examples"] = decode(shown)
        result.exhibits["reconstructions"] = decode(self.reconstruct(weights, shown))

        if self._can_survey:
            found = self._survey(machine, run.probe_rng())
            means = machine.decode(found.H[:EXAMPLES])
            result.exhibits["samples"] = decode(means * machine.sigma)
            result.metrics.update(self._likelihoods(machine, found, parts))
        return result

    @abc.abstractmethod
    def _baselines(self, train: Array) -> dict[str, baselines.MeanLogLikelihood]:
        """Densities to compare with, simplest first; none if such rows have no likelihood."""

    def _likelihoods(
        self, machine: Machine, found: partition.Survey, parts: dict[str, Array]
    ) -> dict[str, float]:
        if not (others := self._baselines(parts[""])):
            return {}
        if np.isinf(found.error):
            logging.getLogger("hinfsim").warning(self._unsound)
            return {}
        metrics = {"log_likelihood_error": found.error}
        for prefix, V in parts.items():
            own = self._log_visible(machine, V).mean() - found.log_z
            metrics[f"{prefix}log_likelihood"] = float(own)
            for name, score in others.items():
                metrics[f"{prefix}{name}_log_likelihood"] = score(V) - self._log_scale
        # A low reconstruction error can hide a model that puts its mass far from the data.
        simplest = metrics[f"{next(iter(others))}_log_likelihood"]
        if (shortfall := simplest - metrics["log_likelihood"]) > 1:
            logging.getLogger("hinfsim").warning(
                f"As a density, this model is {shortfall:.3g} nats a row worse than one of "
                "independent columns. Its samples will not resemble the data."
            )
        return metrics

    @property
    def _can_survey(self) -> bool:
        return self.anneal_steps > 0 or self.hidden <= partition.EXACT_HIDDEN

    def _survey(
        self, machine: Machine, rng: np.random.Generator, draws: int = partition.CHAINS
    ) -> partition.Survey:
        if not self._can_survey:
            raise InputError("With model.anneal_steps = 0 there are no samples or likelihoods.")
        if self.hidden <= partition.EXACT_HIDDEN:
            return partition.enumerate_states(machine, rng, draws)
        return partition.anneal(machine, rng, self.anneal_steps, draws)

    def _log_visible(self, machine: Machine, inputs: Array) -> Array:
        machine = machine.in_float64()
        logs = [machine.log_visible(machine.scale(V)) for V in blocks(inputs, machine)]
        return np.hstack(logs) - self._log_scale

    def _rmse(self, weights: Array, inputs: Array) -> float:
        encoding = self.schema.inputs
        scale = np.repeat(encoding.scale, [column.width for column in encoding.columns])
        pieces = blocks(inputs, self.machine(weights))
        squares = sum(np.square(self.reconstruct(weights, V) - V).sum(axis=0) for V in pieces)
        # Relative to the largest unit, since squares of extreme ones would overflow.
        return float(scale.max() * np.sqrt(np.square(scale / scale.max()) @ squares / inputs.size))

    def _columns(self, features: Array) -> dict[str, Array]:
        return self.schema.inputs.label(self.schema.inputs.decode(features))

    @property
    def _log_scale(self) -> float:
        """What scaling the columns adds to a log density."""
        return float(np.log(self.schema.inputs.scale).sum())

    @property
    def _unsound(self) -> str:
        return (
            f"The likelihood is unknown: after {self.anneal_steps:,} steps of annealing the chains "
            "disagree. Raise model.anneal_steps."
        )


@attrs.frozen(kw_only=True)
class GbRbm(Rbm):
    """A Gaussian-Bernoulli restricted Boltzmann machine, for real-valued columns."""

    sigma: float | tuple[float, ...] = setting(
        1.0, above=0, help="Standard deviation of the visible units: one number, or one for each."
    )
    learn_sigma: bool = setting(False, help="Learn each sigma, starting from that value.")
    min_sigma: float = setting(0.05, above=0, help="The floor of a learned sigma.")

    @property
    def learns_sigma(self) -> bool:
        return self.learn_sigma

    def build(self, schema: Schema) -> Self:
        if isinstance(self.sigma, tuple) and len(self.sigma) != schema.input_size:
            problem = f"has {len(self.sigma)} values for {schema.input_size} visible units."
            raise SettingError("sigma", problem)
        if self.learn_sigma and np.min(self.sigma) < self.min_sigma:
            raise SettingError("min_sigma", f"= {self.min_sigma} is above the starting sigma.")
        return super().build(schema)

    def machine(self, weights: Array) -> Machine:
        sigma = weights[self.size :] if self.learn_sigma else self._given_sigma()
        return GaussianMachine(*self._split(weights), sigma)

    def _given_sigma(self) -> Array:
        return np.full(self.visible, self.sigma, self.dtype)

    def _baselines(self, train: Array) -> dict[str, baselines.MeanLogLikelihood]:
        return baselines.gaussians(train)


@attrs.frozen(kw_only=True)
class BbRbm(Rbm):
    """A Bernoulli-Bernoulli restricted Boltzmann machine, for bits or their probabilities."""

    def build(self, schema: Schema) -> Self:
        return super().build(attrs.evolve(schema, inputs=schema.inputs.unscaled()))

    def encode(self, rows: Rows) -> Rows:
        encoding = self.schema.inputs
        outside = ((rows.inputs < 0) | (rows.inputs > 1)) & ~encoding.is_label
        if outside.any():
            row, column = np.argwhere(outside)[0]
            raise InputError(
                f"Column {encoding.names[column]} holds {rows.inputs[row, column]:g}, but "
                f"{self.kind} needs values from 0 to 1. For real values, use {GbRbm.kind}."
            )
        return super().encode(rows)

    def machine(self, weights: Array) -> Machine:
        return BernoulliMachine(*self._split(weights), self._given_sigma())

    def _baselines(self, train: Array) -> dict[str, baselines.MeanLogLikelihood]:
        return baselines.independent_bits(train) if np.isin(train, (0, 1)).all() else {}
