"""The paper's three learners: l-EHF, l-EHHF and g-EHF. docs/hinf.md has their equations."""

import abc
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from hinfsim import Array, Data, Probe, Result, Run, require_memory, setting

from . import kernels
from .covariance import decoupled_probes, diagonal_covariance, eigenvalue_range, full_probes
from .kernels.plan import Course, Rule
from .models import Network
from .online import OnlineLearner, workspace


def _gamma(default: float) -> Any:
    text = "The bound on the energy gain; inf gives the Kalman filter."
    return setting(default, above=1, at_most=math.inf, help=text)


@attrs.frozen(kw_only=True)
class Filter(OnlineLearner):
    """A learner that keeps a covariance of the weights."""

    gamma: float = _gamma(1.7)
    epsilon0: float = setting(0.1, above=0, help="The variance that each weight starts with.")
    rho: float = setting(
        1.0, above=0, at_most=1, help="Forgetting factor; the memory is 1 / (1 - rho) steps."
    )
    max_variance: float = setting(
        1e4, above=0, at_most=math.inf, help="A variance above this is halved; inf means never."
    )

    @abc.abstractmethod
    def initial_covariance(self, run: Run) -> Array: ...

    def rule(self) -> Rule:
        c = 1 - self.gamma**-2
        return Rule(r=self.rho, c=c, rho=self.rho, max_variance=self.max_variance)

    def initial_state(self, run: Run) -> dict[str, Any]:
        own = {"covariance": self.initial_covariance(run), "guard_actions": 0}
        return super().initial_state(run) | own

    @classmethod
    def health(cls, result: Result) -> dict[str, float]:
        return {"guard_actions": int(result.state["guard_actions"])}


@attrs.frozen(kw_only=True)
class DecoupledFilter(Filter):
    """A filter with one Σ per neuron."""

    requires: ClassVar[Any] = Network

    def prepare(self, model: Network, data: Data) -> Self:
        stored = sum(layer.triangle * layer.neurons for layer in model.layers)
        require_memory(
            8 * (2 * stored + model.plan.filter_work),  # The state, a checkpoint, the workspace.
            f"{self.kind} with up to {max(layer.fan_in for layer in model.layers):,} weights a "
            "neuron",
            "Use a narrower model, fewer inputs, or the learner adam.",
        )
        return super().prepare(model, data)

    def initial_covariance(self, run: Run) -> Array:
        return diagonal_covariance(run.model.layers, np.full(run.model.size, self.epsilon0))

    def learn(self, run: Run, course: Course) -> tuple[int, int]:
        state, plan = run.state, run.model.plan
        noise = state["noise"] if "noise" in state else np.zeros(())
        work = workspace(run, "filter", plan.filter_work)
        steps, scored, actions = kernels.decoupled.learn(
            plan.table, course, self.rule(), run.weights, state["covariance"], noise, work
        )
        if actions:
            state["guard_actions"] += actions
        return steps, scored

    def probes(self, run: Run) -> Iterator[Probe]:
        yield from super().probes(run)
        yield from decoupled_probes(run.model.layers, run.state["covariance"])

    @classmethod
    def health(cls, result: Result) -> dict[str, float]:
        layers, covariance = result.model.layers, result.state["covariance"]
        work = sum(layer.neurons * layer.fan_in**3 for layer in layers)
        return eigenvalue_range(decoupled_probes(layers, covariance), work) | super().health(result)


@attrs.frozen(kw_only=True)
class LocalEhf(DecoupledFilter):
    """The local extended H∞ filter (Fig. 4): one Σ per neuron, and an estimate of the noise."""

    kind: ClassVar[str] = "l-ehf"

    noise_window: int | None = setting(
        None, at_least=1, help="Steps that the noise estimate averages; by default ten epochs."
    )

    def prepare(self, model: Network, data: Data) -> Self:
        window = self.noise_window or 10 * len(data.train)
        return attrs.evolve(super().prepare(model, data), noise_window=window)

    def rule(self) -> Rule:
        return super().rule()._replace(noise_window=self.noise_window or 0, gamma=self.gamma)

    def initial_state(self, run: Run) -> dict[str, Any]:
        return super().initial_state(run) | {"noise": 0.0}


@attrs.frozen(kw_only=True)
class LocalEhhf(DecoupledFilter):
    """The local extended hyper H∞ filter (Fig. 5): one Σ per neuron, with forgetting."""

    kind: ClassVar[str] = "l-ehhf"

    gamma: float = _gamma(32.0)
    rho: float = setting(
        None, above=0, at_most=1, help="Forgetting factor; by default 1 - 1 / gamma²."
    )

    def prepare(self, model: Network, data: Data) -> Self:
        return attrs.evolve(super().prepare(model, data), rho=self.rho or 1 - self.gamma**-2)


@attrs.frozen(kw_only=True)
class GlobalEhf(Filter):
    """The global extended H∞ filter (eq. 2 to 5): one covariance over all the weights."""

    kind: ClassVar[str] = "g-ehf"

    noise_variance: float = setting(
        1.0, above=0, help="The covariance starts at epsilon0 / noise_variance."
    )

    def prepare(self, model: Any, data: Data) -> Self:
        import scipy.linalg  # noqa: F401 (A run's limit on threads reaches a BLAS that is loaded.)

        return super().prepare(model, data)

    def initial_covariance(self, run: Run) -> Array:
        n, m = run.weights.size, run.data.train.targets.shape[1]
        fits = "l-ehhf, with one Σ per neuron," if isinstance(run.model, Network) else "adam"
        require_memory(
            8 * (2 * n * n + 2 * m * (n + m)),  # The state, a checkpoint, the workspace.
            f"{self.kind} with {n:,} weights",
            f"The learner {fits} needs far less.",
        )
        return np.diag(np.full(n, self.epsilon0 / self.noise_variance))

    def learn(self, run: Run, course: Course) -> tuple[int, int]:
        plan, m, n = run.model.plan, course.Y.shape[1], run.weights.size
        steps, scored, actions = kernels.full.learn(
            plan.table,
            course,
            self.rule(),
            run.weights,
            run.state["covariance"],
            workspace(run, "H", m, n),
            workspace(run, "scratch", m * (n + 2 * m)),
            workspace(run, "sample", plan.sample_work),
        )
        run.state["guard_actions"] += actions
        return steps, scored

    def correct(self, run: Run, H: Array, e: Array) -> None:
        (m, n), P = H.shape, run.state["covariance"]
        scratch = workspace(run, "scratch", m * (n + 2 * m))
        actions = kernels.full.correct(self.rule(), run.weights, P, H, e, scratch)
        run.state["guard_actions"] += actions

    def probes(self, run: Run) -> Iterator[Probe]:
        yield from super().probes(run)
        yield from full_probes(run.state["covariance"])

    @classmethod
    def health(cls, result: Result) -> dict[str, float]:
        P = result.state["covariance"]
        return eigenvalue_range(full_probes(P), len(P) ** 3) | super().health(result)
