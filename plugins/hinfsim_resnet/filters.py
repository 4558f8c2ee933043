"""The paper's three learners: l-EHF, l-EHHF and g-EHF. docs/hinf.md has their equations."""

import abc
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from hinfsim import Array, Data, Probe, Result, Run, setting

from .forms import FULL, PER_NEURON, Form, form_of
from .kernels.plan import Course, Rule
from .models import Network
from .online import OnlineLearner


@attrs.frozen(kw_only=True)
class Filter(OnlineLearner):
    """A learner that keeps a covariance of the weights."""

    @property
    @abc.abstractmethod
    def form(self) -> Form: ...

    @abc.abstractmethod
    def initial_variances(self, run: Run) -> Array: ...

    def prepare(self, model: Any, data: Data) -> Self:
        self.form.load()
        return super().prepare(model, data)

    def initial_state(self, run: Run) -> dict[str, Any]:
        self.form.require_memory(run)
        covariance = self.form.diagonal(run.model, self.initial_variances(run))
        return super().initial_state(run) | {"covariance": covariance, "guard_actions": 0}

    def probes(self, run: Run) -> Iterator[Probe]:
        yield from super().probes(run)
        yield from self.form.probes(run)

    @classmethod
    def health(cls, result: Result) -> dict[str, float]:
        eigenvalues = form_of(result.state["covariance"]).eigenvalue_range(result)
        return eigenvalues | {"guard_actions": int(result.state["guard_actions"])}


def _gamma(default: float) -> Any:
    text = "The bound on the energy gain; inf gives the Kalman filter."
    return setting(default, above=1, at_most=math.inf, help=text)


@attrs.frozen(kw_only=True)
class PaperFilter(Filter):
    """A filter whose coefficients follow from its settings."""

    gamma: float = _gamma(1.7)
    epsilon0: float = setting(0.1, above=0, help="The variance that each weight starts with.")
    rho: float = setting(
        1.0, above=0, at_most=1, help="Forgetting factor; the memory is 1 / (1 - rho) steps."
    )
    max_variance: float = setting(
        1e4, above=0, at_most=math.inf, help="A variance above this is halved; inf means never."
    )

    def rule(self) -> Rule:
        c = 1 - self.gamma**-2
        rho = self.rho or c  # Left unset in a stored scenario, it still follows a changed gamma.
        return Rule(r=rho, c=c, rho=rho, max_variance=self.max_variance)

    def initial_variances(self, run: Run) -> Array:
        return np.full(run.weights.size, self.epsilon0)

    def learn(self, run: Run, course: Course) -> tuple[int, int]:
        return self.form.learn(run, course, self.rule())


@attrs.frozen(kw_only=True)
class DecoupledFilter(PaperFilter):
    """A filter with one Σ per neuron."""

    requires: ClassVar[Any] = Network

    @property
    def form(self) -> Form:
        return PER_NEURON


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


@attrs.frozen(kw_only=True)
class GlobalEhf(PaperFilter):
    """The global extended H∞ filter (eq. 2 to 5): one covariance over all the weights."""

    kind: ClassVar[str] = "g-ehf"
    threads: ClassVar[int | None] = 1  # A step's BLAS calls are too short to share.

    noise_variance: float = setting(
        1.0, above=0, help="The covariance starts at epsilon0 / noise_variance."
    )

    @property
    def form(self) -> Form:
        return FULL

    def initial_variances(self, run: Run) -> Array:
        return super().initial_variances(run) / self.noise_variance

    def correct(self, run: Run, H: Array, e: Array) -> None:
        FULL.correct(run, H, e, self.rule())
