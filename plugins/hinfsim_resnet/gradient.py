"""First-order learners to race the filters against. Both descend e·e / 2, a row at a time."""

import abc
from typing import Any

import attrs
import numpy as np

from hinfsim import Array, Run, setting

from . import kernels
from .kernels.plan import Course, Descent
from .online import OnlineLearner, workspace


@attrs.frozen(kw_only=True)
class GradientLearner(OnlineLearner):
    """A learner that keeps one or two moments of the gradient."""

    @abc.abstractmethod
    def rule(self) -> Descent: ...

    @abc.abstractmethod
    def moments(self, run: Run) -> tuple[Array, Array]: ...

    def learn(self, run: Run, course: Course) -> tuple[int, int]:
        plan, (m, v) = run.model.plan, self.moments(run)
        work = workspace(run, "descent", 4 * plan.sample_work)
        return kernels.descent.learn(plan.table, course, self.rule(), run.weights, m, v, work)

    def correct(self, run: Run, H: Array, e: Array) -> None:
        k = int(run.state["online_rows"])
        kernels.descent.correct(self.rule(), k, run.weights, -e @ H, *self.moments(run))


@attrs.frozen(kw_only=True)
class Sgd(GradientLearner):
    """Stochastic gradient descent with momentum: v = momentum · v + gradient; w -= rate · v."""

    rate: float = setting(0.01, above=0, help="The learning rate.")
    momentum: float = setting(0.9, at_least=0, below=1, help="Share of the velocity that is kept.")

    def rule(self) -> Descent:
        return Descent(adaptive=False, rate=self.rate, beta1=self.momentum)

    def initial_state(self, run: Run) -> dict[str, Any]:
        return super().initial_state(run) | {"velocity": np.zeros(run.weights.size)}

    def moments(self, run: Run) -> tuple[Array, Array]:
        return run.state["velocity"], np.empty(0)


@attrs.frozen(kw_only=True)
class Adam(GradientLearner):
    """Adam (Kingma and Ba, 2015): steps scaled by running moments of the gradient."""

    rate: float = setting(0.001, above=0, help="The learning rate.")
    beta1: float = setting(0.9, at_least=0, below=1, help="Decay of the gradient's mean.")
    beta2: float = setting(0.999, at_least=0, below=1, help="Decay of its mean square.")
    epsilon: float = setting(1e-8, above=0, help="Added to the root of that mean square.")

    def rule(self) -> Descent:
        return Descent(True, self.rate, self.beta1, self.beta2, self.epsilon)

    def initial_state(self, run: Run) -> dict[str, Any]:
        zeros = np.zeros(run.weights.size)
        return super().initial_state(run) | {"first_moment": zeros, "second_moment": zeros}

    def moments(self, run: Run) -> tuple[Array, Array]:
        return run.state["first_moment"], run.state["second_moment"]
