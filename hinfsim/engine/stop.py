"""When a run ends: a limit, a loss target, and early stopping."""

from __future__ import annotations  # So that `inspect.signature` needs no type-only import.

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ..data.encoding import Array
from ..support.errors import SettingError
from ..support.settings import setting

if TYPE_CHECKING:
    from .run import Run

_STATE = ("best_weights", "best_validation_loss", "best_step")  # What early stopping keeps.


@attrs.frozen(kw_only=True)
class Stop:
    """The [stop] table. A run ends at whichever of these comes first."""

    epochs: int | None = setting(None, at_least=0, at_most=10**12, help="Passes over the rows.")
    steps: int | None = setting(None, at_least=0, at_most=10**15, help="Updates.")
    loss: float | None = setting(None, at_least=0, help="Loss to reach; tested after each epoch.")
    patience: int | None = setting(
        None,
        at_least=1,
        help="Epochs to wait for a lower validation loss. The best weights predict.",
    )
    validation_fraction: float | None = setting(
        None, above=0, below=1, help="Share of training rows that validate; 0.1 with patience."
    )

    def __attrs_post_init__(self) -> None:
        if self.epochs is None and self.steps is None:
            raise SettingError("epochs", "is missing; a run needs a limit of epochs or steps.")
        if self.patience and self.validation_fraction is None:
            object.__setattr__(self, "validation_fraction", 0.1)

    def last_step(self, steps_per_epoch: int) -> int:
        by_epochs = None if self.epochs is None else self.epochs * steps_per_epoch
        return min(limit for limit in (self.steps, by_epochs) if limit is not None)

    def initial_state(self, run: Run) -> dict[str, Any]:
        if not self.validation_fraction:
            return {}
        return dict(zip(_STATE, (run.weights, 0.0, 0), strict=True))

    def keep_best(self, run: Run) -> None:
        """At the end of an epoch, remember the weights if they validate better than any before."""
        if not self.validation_fraction or run.step_in_epoch:
            return
        loss, state = validation_loss(run), run.state
        if loss < (state["best_validation_loss"] if state["best_step"] else math.inf):
            state["best_weights"] = state.get("estimate", run.weights)
            state["best_validation_loss"] = loss
            state["best_step"] = run.step

    def verdict(self, run: Run) -> tuple[str, str] | None:
        """The status and its reason, if the run ends at this step."""
        if run.step and not run.step_in_epoch:
            if self.loss is not None and run.settled_loss() <= self.loss:
                return "converged", "the loss target was met"
            waited = (run.step - best_step(run.state)) // run.steps_per_epoch
            if self.patience and waited >= self.patience:
                return "finished", f"the validation loss was at its best {waited} epochs before"
        return ("finished", "the limit was reached") if run.step >= run.last_step else None


def validation_loss(run: Run) -> float:
    """The model's loss on the validation rows; for a series, that of a free run."""
    rows, weights = run.data.parts()["validation"], run.state.get("estimate", run.weights)
    if run.data.schema.lags:
        return float(np.square(rows.targets - run.model.simulate(weights, rows.inputs)).sum())
    return run.model.loss(weights, rows)


def best_step(state: Mapping[str, Array]) -> int:
    """The step whose weights validated best; 0 if none were validated."""
    return int(state.get("best_step", 0))


def estimate(state: Mapping[str, Array]) -> Array:
    """The weights that predict: early stopping's best, the learner's estimate, or its own."""
    return state["best_weights"] if best_step(state) else state.get("estimate", state["weights"])


def carried_on(state: Mapping[str, Array]) -> dict[str, Array]:
    """The state to go on with on other rows: any best weights take the place of the learner's."""
    replaced = ("weights", "estimate") if best_step(state) else ()
    kept = (name for name in state if name not in _STATE)
    return {name: estimate(state) if name in replaced else state[name] for name in kept}


def forget_best(state: dict[str, Array]) -> None:
    """Adopt the best weights, so that predictions follow the learner again."""
    if best_step(state):
        for name, array in {**carried_on(state), "best_step": np.array(0)}.items():
            state[name] = array
