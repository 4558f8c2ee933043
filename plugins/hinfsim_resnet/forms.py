"""The two forms of a filter's covariance, each with the kernels that work on it."""

import abc
from collections.abc import Iterator
from typing import Any

import numpy as np

from hinfsim import Array, Probe, Result, Run, require_memory

from . import kernels
from .covariance import decoupled_probes, diagonal_covariance, eigenvalue_range, full_probes
from .kernels.plan import Course, Rule, full_work
from .models import Network
from .online import workspace


class Form(abc.ABC):
    """How `run.state["covariance"]` is laid out and updated."""

    def load(self) -> None:  # noqa: B027
        """Import the libraries that a run's limit on threads must reach."""

    @abc.abstractmethod
    def require_memory(self, run: Run) -> None:
        """Refuse a covariance for which, with a checkpoint and a workspace, there is no room."""

    @abc.abstractmethod
    def diagonal(self, model: Any, variances: Array) -> Array:
        """The covariance in which each weight has its given variance, and none are correlated."""

    @abc.abstractmethod
    def learn(self, run: Run, course: Course, rule: Rule) -> tuple[int, int]:
        """Run the kernel over a course. Returns the steps that it took and epochs it scored."""

    @abc.abstractmethod
    def renew(self, run: Run, precision: Array, mean: Array) -> None:
        """Learn that each weight is its `mean`, with its `precision`, which may be zero."""

    @abc.abstractmethod
    def probes(self, run: Run) -> Iterator[Probe]: ...

    @abc.abstractmethod
    def eigenvalue_range(self, result: Result) -> dict[str, float]: ...


class PerNeuron(Form):
    """One Σ per neuron."""

    def require_memory(self, run: Run) -> None:
        layers = run.model.layers
        stored = sum(layer.triangle * layer.neurons for layer in layers)
        require_memory(
            8 * (2 * stored + run.model.plan.filter_work),
            f"{run.learner.kind} with up to {max(layer.fan_in for layer in layers):,} weights a "
            "neuron",
            "Use a narrower model, fewer inputs, or the learner adam.",
        )

    def diagonal(self, model: Network, variances: Array) -> Array:
        return diagonal_covariance(model.layers, variances)

    def learn(self, run: Run, course: Course, rule: Rule) -> tuple[int, int]:
        state, plan = run.state, run.model.plan
        noise = state["noise"] if rule.noise_window else np.zeros(())
        work = workspace(run, "filter", plan.filter_work)
        counts = kernels.decoupled.learn(
            plan.table, course, rule, run.weights, state["covariance"], noise, work
        )
        return _count_guard_actions(run, *counts)

    def renew(self, run: Run, precision: Array, mean: Array) -> None:
        scratch = workspace(run, "renewal", 2 * run.model.size)
        kernels.prior.renew_decoupled(
            run.model.plan.table, run.weights, run.state["covariance"], precision, mean, scratch
        )

    def probes(self, run: Run) -> Iterator[Probe]:
        return decoupled_probes(run.model.layers, run.state["covariance"])

    def eigenvalue_range(self, result: Result) -> dict[str, float]:
        layers = result.model.layers
        work = sum(layer.neurons * layer.fan_in**3 for layer in layers)
        return eigenvalue_range(decoupled_probes(layers, result.state["covariance"]), work)


class Full(Form):
    """One covariance P over all weights."""

    def load(self) -> None:
        import scipy.linalg  # noqa: F401

    def require_memory(self, run: Run) -> None:
        n, m = run.weights.size, run.data.train.targets.shape[1]
        fits = "l-ehhf, with one Σ per neuron," if isinstance(run.model, Network) else "adam"
        require_memory(
            8 * (2 * n * n + full_work(m, n)),
            f"{run.learner.kind} with {n:,} weights",
            f"The learner {fits} needs far less.",
        )

    def diagonal(self, model: Any, variances: Array) -> Array:
        return np.diag(variances)

    def learn(self, run: Run, course: Course, rule: Rule) -> tuple[int, int]:
        return _count_guard_actions(run, *kernels.full.learn(*self._arguments(run, course, rule)))

    def learn_fed_back(self, run: Run, course: Course, rule: Rule) -> tuple[int, int]:
        """Like `learn`, on a series whose lagged targets are the model's own outputs."""
        history = run.state["fed_back_inputs"], run.state["fed_back_jacobian"]
        earlier = workspace(run, "earlier", run.model.size)
        counts = kernels.feedback.learn(*self._arguments(run, course, rule), *history, earlier)
        return _count_guard_actions(run, *counts)

    def correct(self, run: Run, H: Array, e: Array, rule: Rule) -> None:
        """One step, given any model's Jacobian and error."""
        P, scratch = run.state["covariance"], workspace(run, "full", full_work(*H.shape))
        run.state["guard_actions"] += kernels.full.correct(rule, run.weights, P, H, e, scratch)

    def renew(self, run: Run, precision: Array, mean: Array) -> None:
        chosen, P = np.flatnonzero(precision), run.state["covariance"]
        scratch = np.empty(full_work(len(chosen), len(P)))
        kernels.prior.renew_full(run.weights, P, chosen, precision, mean, scratch)

    def probes(self, run: Run) -> Iterator[Probe]:
        return full_probes(run.state["covariance"])

    def eigenvalue_range(self, result: Result) -> dict[str, float]:
        P = result.state["covariance"]
        return eigenvalue_range(full_probes(P), len(P) ** 3)

    def _arguments(
        self, run: Run, course: Course, rule: Rule
    ) -> tuple[Array, Course, Rule, Array, Array, Array, Array]:
        plan, P = run.model.plan, run.state["covariance"]
        scratch = workspace(run, "full", full_work(course.Y.shape[1], len(P)))
        work = workspace(run, "sample", plan.sample_work)
        return plan.table, course, rule, run.weights, P, scratch, work


PER_NEURON, FULL = PerNeuron(), Full()


def form_of(covariance: Array) -> Form:
    return FULL if covariance.ndim == 2 else PER_NEURON


def _count_guard_actions(run: Run, steps: int, scored: int, actions: int) -> tuple[int, int]:
    if actions:
        run.state["guard_actions"] += actions
    return steps, scored
