"""auto-ehf: l-EHHF's filter, with its memory and prior set from the data. See docs/auto-ehf.md."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import attrs
import numpy as np

from hinfsim import Array, Data, Run, SettingError, setting

from . import decay, linear_path
from .filters import Filter
from .forms import FULL, PER_NEURON, Form
from .kernels.plan import Course, Rule
from .models import Network
from .moments import Moments

BLOCK = 128  # Steps between reviews of the noise, the prior and the memory.
JUMP = 4.0  # A change of units by more than this starts the covariance afresh.

# The full covariance is chosen while weights² × outputs, the cost of its step, is below this.
FULL_BUDGET, FULL_BUDGET_IN_SERIES = 2.5e6, 1e7

# Precisions, in the units of `Moments.units`.
LEAST_DAMPING, SERIES_PRECISION, SERIES_DAMPING_PER_NOISE = 1e-3, 100.0, 1e4
GOLDEN_RATIO = (5**0.5 - 1) / 2


@attrs.frozen(kw_only=True)
class AutoEhf(Filter):
    """The H∞ filter that needs no tuning: its memory and weight decay follow the data."""

    kind: ClassVar[str] = "auto-ehf"
    requires: ClassVar[Any] = Network
    threads: ClassVar[int | None] = 1  # A step's BLAS calls are too short to share.

    covariance: Literal["full", "per-neuron"] | None = setting(
        None, help="By default full for a small network with few outputs."
    )
    memory: int = setting(
        None,
        at_least=2 * BLOCK,
        help="Steps remembered while rows are new; by default 1,000, or a quarter of the weights.",
    )
    feedback: bool | None = setting(
        None, help="Train a series on its free run. By default, if it has inputs."
    )

    @property
    def form(self) -> Form:
        return FULL if self.covariance == "full" else PER_NEURON

    def prepare(self, model: Network, data: Data) -> Self:
        can_feed_back = model.fed_back > 0 and not model.layers[-1].sigmoid
        is_driven = can_feed_back and model.schema.inputs.width > 0
        budget = FULL_BUDGET_IN_SERIES if is_driven else FULL_BUDGET
        is_small = model.size**2 * model.schema.output_size < budget
        covariance = self.covariance or ("full" if is_small or self.feedback else "per-neuron")
        if self.feedback and not can_feed_back:
            raise SettingError("feedback", "= true needs a series with lags and a linear output.")
        if self.feedback and covariance != "full":
            raise SettingError("feedback", '= true needs covariance = "full".')
        feedback = (is_driven and covariance == "full") if self.feedback is None else self.feedback
        memory = self.memory or max(1000, model.size // 4)
        filled = attrs.evolve(self, covariance=covariance, memory=memory, feedback=feedback)
        return Filter.prepare(filled, model, data)

    # State

    def initial_variances(self, run: Run) -> Array:
        return 1 / run.cached("first prior", lambda: self._first_prior(run, _batch(run)))

    def initial_state(self, run: Run) -> dict[str, Any]:
        model, batch = run.model, _batch(run)
        state = super().initial_state(run) | {
            "prior_precision": 1 / self.initial_variances(run),
            "moments": np.zeros_like(batch.sums),
            "batch_moments": np.zeros_like(batch.sums),
            "batch_start": 0,
            "block_start_error": 0.0,
            "noise": 1.0,
            "first_pass_noise": 1.0,
            "weight_decay": decay.FIRST_TIMES_ROWS / max(batch.rows, BLOCK / 2),
            "memory": float(self.memory),
            "renewal_phase": 0.0,
        }
        if self.feedback:
            state["fed_back_inputs"] = np.zeros(model.schema.input_size)
            state["fed_back_jacobian"] = np.zeros((model.fed_back, model.size))
        return state

    def inherit(self, run: Run, earlier: Mapping[str, Array]) -> None:
        if earlier["covariance"].shape == run.state["covariance"].shape:  # Else start afresh.
            super().inherit(run, earlier)

    # Learning

    def learn(self, run: Run, course: Course) -> tuple[int, int]:
        if run.step == run.first_step:
            self._meet_rows(run, course.step)
        if _is_lookup_table(run, Moments(run.state["moments"])):
            return self.form.learn(run, course, _rule(run, max(len(course.X), 20), 1e3))

        learn = FULL.learn_fed_back if self.feedback else self.form.learn
        done = scored = 0
        while done < len(course.rows):
            # A review waits for the next step, so that a loss is that of the state as it is left.
            step = course.step + done
            if step and step % BLOCK == 0:
                self._review(run, step)
            block = course.part(done, BLOCK - step % BLOCK, scored)
            steps, losses = learn(run, block, _rule(run, float(run.state["memory"]), math.inf))
            done, scored = done + steps, scored + losses
            if losses and not course.losses[scored - 1] > course.loss_target:
                break
        return done, scored

    def _meet_rows(self, run: Run, step: int) -> None:
        """Note the rows that a run or `partial_fit` brings, unless they are the last ones again."""
        state, model, batch = run.state, run.model, _batch(run)
        if step and batch.rows > 1 and batch.resembles(state["batch_moments"]):
            return
        state["batch_moments"], state["batch_start"] = batch.sums, step
        moments = Moments(state["moments"])
        sizes = moments.sizes()
        # Forgetting applies here too, or one wild row would set the units for good.
        state["moments"] = math.exp(-batch.rows / self.memory) * moments.sums + batch.sums
        if step == 0:
            if self.feedback and linear_path.has_room(model) and not run.scenario.start_from:
                deviation = batch.target_variance(model.schema.output_size) ** 0.5
                linear_path.lay(model, run.weights, run.data.train, deviation)
            return
        # A stream's first rows say little about its scale, and a column's scale may jump.
        has_jumped = (moments.sizes() > JUMP * sizes).any()
        if has_jumped or step < BLOCK:
            prior = self._first_prior(run, moments)
            if has_jumped or np.abs(np.log(prior / state["prior_precision"])).max() > math.log(
                JUMP
            ):
                state["prior_precision"] = prior
                state["covariance"] = self.form.diagonal(model, 1 / prior)

    def _review(self, run: Run, step: int) -> None:
        """Estimate the noise, renew what forgetting took from the prior, and set the memory."""
        state, moments = run.state, Moments(run.state["moments"])
        rows, outputs = run.data.train.targets.shape
        age, memory = step - int(state["batch_start"]), float(state["memory"])

        error = (state["online_error_sum"] - state["block_start_error"]) / (BLOCK * outputs)
        state["block_start_error"] = state["online_error_sum"]
        share = BLOCK / max(BLOCK, min(step, memory) / 4)
        state["noise"] += share * (error / moments.target_variance(outputs) - state["noise"])
        if age <= max(rows, BLOCK):
            state["first_pass_noise"] = state["noise"]

        units = self._units(run, moments)
        state["prior_precision"] *= (1 - 1 / memory) ** BLOCK
        state["weight_decay"] = self._weight_decay(run, moments, units, age > rows)
        # A row that is in memory several times over must not outweigh the prior by as much.
        pull = state["weight_decay"] * max(1.0, min(age, memory) / rows)
        precision = np.maximum(pull, self._damping(run))
        self._renew(run, precision * units, run.weights * (1 - pull / precision))

        lengthened = age / 4 if self.feedback else rows
        state["memory"] = max(self.memory, lengthened) if age > rows else self.memory

    def _weight_decay(self, run: Run, moments: Moments, units: Array, is_replay: bool) -> float:
        state, targets = run.state, run.data.train.targets
        if self.feedback:
            return 0.0
        noise = float(state["noise"])
        if self.form is PER_NEURON or run.model.layers[-1].sigmoid:
            return decay.by_noise(noise, float(state["first_pass_noise"]), len(units), moments.rows)
        return decay.by_evidence(
            noise,
            determined=(1 - state["prior_precision"] * state["covariance"].diagonal())
            .clip(0)
            .sum(),
            size=units @ np.square(run.weights) / moments.target_variance(targets.shape[1]),
            replayed_rows=targets.size if is_replay else math.inf,
            earlier=float(state["weight_decay"]),
        )

    def _renew(self, run: Run, wanted: Array, mean: Array) -> None:
        """Top up the prior of the weights whose turn it is. Each has one turn in a memory."""
        state, advance = run.state, BLOCK / run.state["memory"]
        turns = run.cached("turns", lambda: self._turns(run.model))
        is_due = (turns - state["renewal_phase"]) % 1 < advance
        state["renewal_phase"] = (state["renewal_phase"] + advance) % 1
        missing = np.where(is_due, wanted - state["prior_precision"], 0.0).clip(0)
        if not missing.any():
            return
        state["prior_precision"] += missing
        before = run.weights.copy()
        self.form.renew(run, missing, mean)
        if self.feedback:
            shift = state["fed_back_jacobian"] @ (run.weights - before)
            state["fed_back_inputs"][: len(shift)] += shift

    def _turns(self, model: Network) -> Array:
        """Points spread evenly over [0, 1). Decoupled neurons take their turns side by side."""
        places = np.arange(model.size)
        if self.form is PER_NEURON:
            for layer in model.split(places):
                layer[:] = layer[0].copy()
        return places * GOLDEN_RATIO % 1

    # The prior

    def _first_prior(self, run: Run, moments: Moments) -> Array:
        """The precision that each weight starts with."""
        model = run.model
        if _is_lookup_table(run, moments):
            layers = [0.15 if layer.residual else 0.005 for layer in model.layers]
            precision = np.repeat(layers, [layer.neurons * layer.fan_in for layer in model.layers])
        elif self.form is PER_NEURON:
            precision = _decoupled_precision(model)
        else:
            precision = np.array(SERIES_PRECISION if self.feedback else 1.0)
        return precision * self._units(run, moments)

    def _damping(self, run: Run) -> Array | float:
        """The least precision. What it adds to the weight decay holds a weight where it is."""
        if self.form is PER_NEURON:
            return run.cached("damping", lambda: _decoupled_precision(run.model) / 3)
        if self.feedback:  # Errors of a free run come in long swells, which each count as one.
            damping = SERIES_DAMPING_PER_NOISE * float(run.state["noise"])
            return min(max(damping, LEAST_DAMPING), SERIES_PRECISION)
        return LEAST_DAMPING

    def _units(self, run: Run, moments: Moments) -> Array:
        units = moments.units(run.model)
        if self.feedback and linear_path.has_room(run.model):
            linear_path.stiffen(run.model, units)
        return units


def _rule(run: Run, memory: float, max_variance: float) -> Rule:
    """l-EHHF's coefficients for gamma² = memory."""
    rho = 1 - 1 / memory
    return Rule(rho, rho, rho, max_variance, bernoulli=run.model.layers[-1].sigmoid)


def _batch(run: Run) -> Moments:
    return run.cached("moments", lambda: Moments.of(run.data.train))


def _is_lookup_table(run: Run, seen: Moments) -> bool:
    """Whether all classes are there, with two rows each at most: too few to tell noise."""
    Y = run.data.train.targets
    if not run.model.layers[-1].sigmoid or seen.rows != len(Y) or len(Y) > 2 * max(Y.shape[1], 2):
        return False
    return run.cached("lookup", lambda: bool(np.all((Y.max(axis=0) > 0.5) & (Y.min(axis=0) < 0.5))))


def _decoupled_precision(model: Network) -> Array:
    """Neurons that ignore one another all correct the same error, so wide layers must go gently."""
    width = model.layers[0].neurons
    precision = np.full(model.size, width**2 / 8)
    layers = model.split(precision)
    layers[-1][:] = width / 4
    layers[0][:] = 1.5
    return precision
