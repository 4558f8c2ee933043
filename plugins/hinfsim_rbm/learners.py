"""The RBM learners: their settings, their batches and their default step sizes."""

import abc
import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from hinfsim import (
    Array,
    Data,
    InputError,
    Learner,
    Run,
    SettingError,
    Span,
    require_memory,
    setting,
)

from . import rules
from .machine import Machine, Visible, blocks
from .models import Rbm
from .sampler import Phase, Sampler
from .schedule import Schedule, extremes, value_at

PRIOR_ROWS = 32


def _prior_rows_setting() -> Any:
    return setting(
        None,
        at_least=0,
        help="Imaginary rows that steady the step on small batches. "
        f"The default is {PRIOR_ROWS}, or the paper's 0 if gamma is set and batch_size is not.",
    )


@attrs.frozen(kw_only=True)
class RbmLearner(Learner):
    """A rule that takes a batch of rows in each step."""

    requires: ClassVar[Any] = Rbm

    batch_size: int | None = setting(None, at_least=1, help="Rows in a step. The default is all.")

    def rows_per_step(self, rows: int) -> int:
        return min(self.batch_size or rows, rows)

    def prepare(self, model: Rbm, data: Data) -> Self:
        rows = self.rows_per_step(len(data.train))
        require_memory(
            3 * rows * (model.visible + model.hidden) * np.dtype(model.dtype).itemsize,
            f"A batch of {rows:,} rows with {model.visible:,} + {model.hidden:,} units",
            "Set a smaller learner.batch_size.",
        )
        return self

    def update(self, run: Run) -> None:
        sampler, batch = _sampler_and_batch(run)
        self.learn(run, sampler, batch, sampler.excite(batch))

    def advance(self, run: Run, span: Span) -> Sequence[float] | Array:
        """On a constant batch, a step's loss and the next step begin with the same product."""
        if not (span.wants_losses and _has_constant_batch(run)):
            return super().advance(run, span)
        sampler, batch = _sampler_and_batch(run)
        machine, A, losses = sampler.machine, sampler.excite(batch), []
        for _ in range(span.steps):
            self.learn(run, sampler, batch, A)
            run.step += 1
            A = sampler.excite(batch)
            errors = map(
                machine.squared_error, blocks(batch.U, machine), blocks(A, machine), strict=True
            )
            losses.append(sum(errors) / batch.U.size)
            if losses[-1] <= span.loss_target:
                break
        return losses

    @abc.abstractmethod
    def learn(self, run: Run, sampler: Sampler, batch: Visible, A: Array) -> None:
        """Take one step. A is the batch's U @ W, and may be written over."""


@attrs.frozen(kw_only=True)
class Contrastive(RbmLearner):
    """A rule that raises the likelihood by comparing the data with the model's own samples."""

    gibbs_steps: int = setting(1, at_least=1, at_most=10**4, help="Gibbs steps to a sample.")
    persistent: bool = setting(False, help="Carry the chains on, rather than start at the data.")

    def initial_state(self, run: Run) -> Mapping[str, Any]:
        U = run.model.machine(run.weights).scale(run.data.train.inputs[:: _stride(run)])
        state: dict[str, Any] = {"concentration": _concentration(U.astype(float))}
        if self.persistent:
            chains = max(run.rows_per_step, 32)  # A stream's first batch may be a single row.
            state["chains"] = run.rng.integers(2, size=(chains, run.model.hidden), dtype=np.uint8)
        return state

    def learn(self, run: Run, sampler: Sampler, batch: Visible, A: Array) -> None:
        machine, data = sampler.machine, sampler.phase("data", batch, A)
        H = run.state["chains"].view(bool) if self.persistent else sampler.draw_hidden(data.P)
        model = sampler.negative_phase(H, self.gibbs_steps)
        if self.persistent:
            H[:] = sampler.draw_hidden(model.P)

        size = self.step_size(run, machine, data)
        sigma = machine.sigma
        if run.model.learns_sigma:
            sigma = np.maximum(rules.next_sigma(machine, data, model, size), run.model.min_sigma)
        self.move(sampler, data, model, size)
        machine.sigma[:] = sigma

    @abc.abstractmethod
    def step_size(self, run: Run, machine: Machine, data: Phase) -> float: ...

    @abc.abstractmethod
    def move(self, sampler: Sampler, data: Phase, model: Phase, size: float) -> None: ...


@attrs.frozen(kw_only=True)
class Cd(Contrastive):
    """Contrastive divergence: a step along the sampled gradient of the likelihood."""

    rate: float | Schedule | None = setting(
        None, above=0, help="The step size. The default follows the curvature, and is stable."
    )

    def step_size(self, run: Run, machine: Machine, data: Phase) -> float:
        if self.rate is None:
            rows = len(data.visible)
            trust = rows / (rows + PRIOR_ROWS)  # A few rows give a noisy gradient.
            rate = min(0.1, 1 / _curvature(run, data, data.visible.mean_square))
            return trust * rate / machine.variance
        return value_at(self.rate, run.step)

    def move(self, sampler: Sampler, data: Phase, model: Phase, size: float) -> None:
        rules.follow_gradient(sampler.machine, data, model, size)


@attrs.frozen(kw_only=True)
class AuxMl(Contrastive):
    """Maximum likelihood by an auxiliary function (Takamune and Kameoka, eq. 26-28)."""

    gamma: float | Schedule | None = setting(
        None,
        above=0,
        at_most=1,
        help="The step is K^-gamma for K parameters. The default follows the curvature.",
    )
    damped: bool = setting(True, help="Shorten Newton's step to a safe one. The paper does not.")
    prior_rows: float | None = _prior_rows_setting()

    def __attrs_post_init__(self) -> None:
        _check_gamma(self.gamma)

    def step_size(self, run: Run, machine: Machine, data: Phase) -> float:
        if self.gamma is None:
            # Newton's step divides by the mean of x² q, which is about max(u², 1) / 2.
            return min(0.1, 0.5 / _curvature(run, data, np.minimum(data.visible.mean_square, 1)))
        return run.model.size ** -value_at(self.gamma, run.step)

    def move(self, sampler: Sampler, data: Phase, model: Phase, size: float) -> None:
        prior = _prior(self, len(data.visible))
        rules.maximise_likelihood_bound(sampler, data, model, size, self.damped, prior)


@attrs.frozen(kw_only=True)
class Reconstructing(RbmLearner):
    """A rule that fits a decoder, and not a density."""

    def prepare(self, model: Rbm, data: Data) -> Self:
        if model.learns_sigma:
            raise InputError(
                f"{self.kind} fits a decoder and not a density, so it cannot learn sigma. "
                f"Use {Cd.kind} or {AuxMl.kind}, or leave out model.learn_sigma."
            )
        return super().prepare(model, data)


@attrs.frozen(kw_only=True)
class AuxRecon(Reconstructing):
    """Maximum reconstruction probability by an auxiliary function (eq. 32-40)."""

    gamma: float | Schedule | None = setting(
        None, above=0, at_most=1, help="The default is 1. Less lengthens the step past the bound's."
    )
    prior_rows: float | None = _prior_rows_setting()

    def __attrs_post_init__(self) -> None:
        _check_gamma(self.gamma)

    def prepare(self, model: Rbm, data: Data) -> Self:
        # A quadratic bound still gains when its step is stretched by up to 2.
        limit = round(1 - math.log(2) / math.log(max(model.visible, model.hidden) + 1), 2)
        if extremes(self.gamma or 1)[0] < limit:
            logging.getLogger("hinfsim").warning(
                f"At this size, {self.kind} can diverge where gamma is below {limit}."
            )
        return super().prepare(model, data)

    def learn(self, run: Run, sampler: Sampler, batch: Visible, A: Array) -> None:
        gamma = value_at(self.gamma or 1.0, run.step)
        rules.maximise_reconstruction_bound(sampler, batch, A, gamma, _prior(self, len(batch)))


@attrs.frozen(kw_only=True)
class RidgeRecon(Reconstructing):
    """Least squares for the decoder: a low reconstruction error in a few steps, but no density."""

    ridge: float = setting(0.5, at_least=1e-9, help="Penalty on the step, for each row.")

    def prepare(self, model: Rbm, data: Data) -> Self:
        what = f"{self.kind} with {model.hidden:,} hidden units"
        require_memory(3 * 8 * model.hidden**2, what, f"Use {AuxRecon.kind}.")
        return super().prepare(model, data)

    def learn(self, run: Run, sampler: Sampler, batch: Visible, A: Array) -> None:
        rules.fit_decoder(sampler.machine, batch, A, self.ridge, share=1 / run.steps_per_epoch)


def _has_constant_batch(run: Run) -> bool:
    return run.steps_per_epoch == 1 and not run.model.learns_sigma


def _sampler_and_batch(run: Run) -> tuple[Sampler, Visible]:
    sampler = run.cached("sampler", lambda: Sampler(run.model.machine(run.weights), run.rng))

    def scaled() -> Visible:
        return Visible(sampler.machine.scale(run.batch().inputs))

    return sampler, run.cached("batch", scaled) if _has_constant_batch(run) else scaled()


def _check_gamma(gamma: float | Schedule | None) -> None:
    if gamma is not None and extremes(gamma)[1] > 1:
        raise SettingError("gamma", f"reaches {extremes(gamma)[1]}; it must be at most 1.")


def _prior(learner: AuxMl | AuxRecon, rows: int) -> float:
    if learner.prior_rows is not None:
        return learner.prior_rows / rows
    return 0 if learner.gamma and not learner.batch_size else PRIOR_ROWS / rows


def _curvature(run: Run, data: Phase, powers: Array) -> float:
    """About the likelihood's greatest curvature in W; a gradient step over twice 1/this diverges.

    The top eigenvalue of E[h hᵀ] is at most the sum of E[h]. That of E[u uᵀ] acts through sigmoids,
    whose slope is at most 1/4.
    """
    spread = run.state["concentration"] * powers.sum()
    return float(1 + data.hidden.sum() / 2 + spread / 4)


def _stride(run: Run) -> int:
    return max(1, len(run.data.train) // 500)


def _concentration(U: Array) -> float:
    """The share of the rows' power along their strongest direction, by power iteration."""
    if not (power := np.vdot(U, U)):
        return 1.0
    direction = U[np.vecdot(U, U).argmax()]
    for _ in range(10):
        direction = U @ direction / np.linalg.norm(direction) @ U
    return float(np.linalg.norm(direction) / power)
