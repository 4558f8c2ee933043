"""A run as an estimator holds it: trained to its end or batch by batch, and keeping no rows."""

import math

import attrs
import numpy as np

from ..assembly.registry import installed
from ..assembly.scenario import Scenario
from ..assembly.start import start
from ..data.encoding import Array
from ..data.split import Data
from ..engine.components import Dataset, Learner, Model, Span, Watcher
from ..engine.loop import take_spans
from ..engine.run import Run
from ..engine.stop import Stop, best_step, forget_best
from ..engine.threads import numerics
from ..support.errors import InputError

# Times the untrained loss. It is more lenient than for a run's end, because a filter may overshoot
# for a few rows when a stream changes abruptly.
RUINOUS_LOSS = 1e4


@attrs.frozen(kw_only=True)
class Given(Dataset):
    """Data whose schema the caller has settled."""

    data: Data

    def load(self, rng: np.random.Generator) -> Data:
        return self.data


class Fitting:
    """A `Run` without observers, which raises an error where it would diverge."""

    def __init__(
        self, dataset: Given, model: Model, learner: Learner, stop: Stop, seed: int
    ) -> None:
        observers = tuple(cls.kind for cls in installed().of_role("observer"))
        scenario = Scenario(
            dataset=dataset, model=model, learner=learner, stop=stop, seed=seed, without=observers
        )
        self.run = run = start(scenario)
        self.losses: list[float] = []  # Of each epoch, or after each pass over a batch.
        self.best_epoch: int | None = None
        self._untrained = run.weights.copy()
        # Their worst loss on a batch so far. It starts at 1, since one row's may be 0 by luck.
        self._untrained_loss = 1.0
        # A pickled estimator must not carry its training data away.
        no_rows = attrs.evolve(dataset.data, train=dataset.data.train[np.arange(0)])
        run.scenario = attrs.evolve(run.scenario, dataset=attrs.evolve(dataset, data=no_rows))

    def finish(self) -> None:
        """Train until the stopping rule says otherwise."""
        run = self.run
        run.watchers = [_LossCurve(self.losses)]
        with numerics(run.scenario.threads):
            take_spans(run, lambda: False)
        if run.status == "diverged":
            raise self._divergence(run.reason)
        self.best_epoch = best_step(run.state) // run.steps_per_epoch or None
        forget_best(run.state)
        run.forget_rows()

    def take_pass(self) -> None:
        """Learn each of the run's rows once, or else change nothing."""
        run = self.run
        step, generator = run.step, run.rng.bit_generator.state
        before = {name: array.copy() for name, array in run.state.items()}
        threads = run.learner.threads  # Setting them takes as long as a step, so only if asked.
        try:
            with numerics(threads) if threads else np.errstate(all="ignore"):
                run.take(Span(run.steps_per_epoch))
                self.losses.append(self._sound_loss(before["weights"]))
        except BaseException:
            run.step, run.rng.bit_generator.state = step, generator
            for name, array in before.items():
                run.state[name] = array
            raise
        finally:
            run.forget_rows()

    def _sound_loss(self, earlier_weights: Array) -> float:
        """The loss after a pass, unless the pass diverged."""
        run, rows = self.run, self.run.data.train
        if name := run.state.first_not_finite():
            raise self._divergence(f"the state {name!r} is no longer finite")
        loss = run.loss()
        if not math.isfinite(loss):
            raise self._divergence("the loss is no longer finite")
        if loss > self._untrained_loss:
            untrained = max(self._untrained_loss, run.model.loss(self._untrained, rows))
            if loss > RUINOUS_LOSS * untrained and loss > run.model.loss(earlier_weights, rows):
                raise self._divergence(f"the loss rose from {untrained:.4g} to {loss:.4g}")
            self._untrained_loss = untrained
        return loss

    def _divergence(self, reason: str) -> InputError:
        return InputError(
            f"The learner {self.run.learner.kind} diverged: {reason}. The estimator is unchanged. "
            "Look for extreme values in the data, or give the learner gentler settings."
        )


@attrs.frozen
class _LossCurve(Watcher):
    losses: list[float]

    def wants_losses(self) -> bool:
        return True

    def due(self, run: Run) -> None:
        return None

    def after_span(self, run: Run, steps: Array, losses: Array) -> None:
        self.losses.extend(losses.tolist())
