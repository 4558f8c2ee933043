"""What the learners here share: a row a step, whole spans in compiled code, the online error."""

import abc
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from hinfsim import Array, Data, Differentiable, InputError, Learner, Probe, Run, Span

from .kernels.plan import Course, read_only
from .models import Network, checked


@attrs.frozen(kw_only=True)
class OnlineLearner(Learner):
    """Learns one row at a time: by `learn` on a `Network`, and by `correct` on any other model."""

    requires: ClassVar[Any] = Differentiable

    @abc.abstractmethod
    def learn(self, run: Run, course: Course) -> tuple[int, int]:
        """Run a kernel over the course. Returns the steps that it took and epochs it scored."""

    def correct(self, run: Run, H: Array, e: Array) -> None:
        """Take one step from a Jacobian and an error. Not needed if a `Network` is required."""
        raise NotImplementedError

    def prepare(self, model: Any, data: Data) -> Self:
        if isinstance(model, Network) and model.layers[-1].sigmoid:
            low, high = data.train.targets.min(), data.train.targets.max()
            if low < 0 or high > 1:
                raise InputError(
                    f"The targets range from {low:.6g} to {high:.6g}, but a sigmoid output lies "
                    'between 0 and 1. Use model.output = "linear".'
                )
        return self

    def initial_state(self, run: Run) -> dict[str, Any]:
        weights = run.weights
        if weights.dtype != np.float64 or weights.ndim != 1:
            raise InputError(
                f"{self.kind} needs the weights as one vector of float64, but the model "
                f"{run.model.kind} has {weights.dtype} of shape {weights.shape}."
            )
        return {"online_error_sum": 0.0, "online_rows": 0}

    def update(self, run: Run) -> None:
        if isinstance(run.model, Network):
            self._take(run, Span(1))
            return
        x, y = run.sample()
        prediction, H = run.model.linearize(run.weights, x)
        e = y - checked("the model's output", prediction, len(y))
        run.state["online_error_sum"] += e @ e
        run.state["online_rows"] += 1
        self.correct(run, checked("the model's Jacobian", H, len(y), run.weights.size), e)

    def advance(self, run: Run, span: Span) -> Sequence[float] | Array:
        if not isinstance(run.model, Network):
            return super().advance(run, span)
        steps, losses = self._take(run, span)
        run.step += steps
        return losses

    def _take(self, run: Run, span: Span) -> tuple[int, Array]:
        rows, state = run.data.train, run.state
        losses = np.empty(span.steps // len(rows) + 1 if span.wants_losses else 0)
        course = Course(
            X=read_only(rows.inputs),
            Y=read_only(rows.targets),
            rows=run.order(span.steps),
            step=int(state["online_rows"]),  # Unlike run.step, it carries on after start_from.
            to_epoch_end=len(rows) - run.step_in_epoch,
            losses=losses,
            loss_target=float(span.loss_target),
            error_sum=state["online_error_sum"],
            rows_work=np.empty(run.model.plan.rows_work),
        )
        steps, scored = self.learn(run, course)
        state["online_rows"][()] += steps
        return steps, losses[:scored]

    def probes(self, run: Run) -> Iterator[Probe]:
        total, rows = run.state["online_error_sum"], run.state["online_rows"]
        yield Probe("online_error", lambda: total / rows if rows else np.nan, ())


def workspace(run: Run, name: str, *shape: int) -> Array:
    """Memory that a kernel overwrites, kept from span to span since fresh pages are slow."""
    return run.cached((name, shape), lambda: np.empty(shape))
