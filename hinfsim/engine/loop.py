"""The loop: hand the learner spans of steps, and let the observers look in between."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from ..data.encoding import Array
from ..support.errors import returned
from .components import Span, Watcher
from .run import Run
from .threads import numerics

# A span costs a few passes over the state, whatever its length, so a large state gets long spans.
STATE_BYTES_PER_SECOND = 50e6
LEAST_SPAN_SECONDS, MOST_SPAN_SECONDS = 0.1, 2.0  # An interruption waits for the span's end.
MAX_SPAN_STEPS = 1 << 18  # Bounds the memory for a span's sample order.


def drive(run: Run, watchers: Sequence[Watcher], interrupted: Callable[[], bool]) -> None:
    """Take the run to its end, or until `interrupted()`, and set its status."""
    with numerics(run.scenario.threads), contextlib.ExitStack() as closing:
        try:
            run.watchers = list(watchers)
            for observer in run.scenario.observers:
                run.watchers.append(returned(observer.open(run), Watcher, observer, "open"))
                # Last in, first out: the checkpoint is saved before anything else can go wrong.
                closing.callback(run.watchers[-1].close, run)
            take_spans(run, interrupted)
        except BaseException as error:
            if isinstance(error, attrs.exceptions.FrozenInstanceError):
                error.add_note("A component holds settings only. Keep what changes in run.state.")
            run.status = "failed"  # The state may be half updated, so no observer may save it.
            raise
        run.settled_loss()  # For the summary.
        if run.status in ("converged", "finished"):
            run.evaluation = run.model.evaluate(run)


def take_spans(run: Run, interrupted: Callable[[], bool]) -> None:
    """The loop itself, with `run.watchers` already open."""
    stop = run.scenario.stop
    last_step = run.last_step
    target = -math.inf if stop.loss is None else stop.loss
    wants_losses = stop.loss is not None or any(w.wants_losses() for w in run.watchers)

    _judge(run, np.empty(0), interrupted=False)
    if run.status != "diverged" and (not run.resumed or run.status != "running"):
        for watcher in run.watchers:
            watcher.observe(run)
    due = [watcher.due(run) for watcher in run.watchers]

    budget, seconds = 1, _span_seconds(run)
    while run.status == "running":
        validation = run.next_epoch_step if stop.validation_fraction else None
        begin = run.step
        end = min(step for step in (last_step, begin + budget, validation, *due) if step)
        started = time.perf_counter()
        steps, losses = run.take(Span(end - begin, wants_losses, target))
        pace = (run.step - begin) / (time.perf_counter() - started)
        budget = max(1, min(int(pace * seconds), MAX_SPAN_STEPS))
        if not begin < run.step <= end:
            raise RuntimeError(
                f"A span from step {begin} to {end} left run.step at {run.step}. A learner's "
                "advance() must add its steps to run.step, and an observer's due() must be later."
            )

        _judge(run, losses, interrupted())
        if run.status == "diverged":
            sound = np.logical_and.accumulate(np.isfinite(losses))
            steps, losses = steps[sound], losses[sound]
        for i, watcher in enumerate(run.watchers):
            watcher.after_span(run, steps, losses)
            if run.status != "diverged" and (run.status != "running" or due[i] == run.step):
                watcher.observe(run)
                due[i] = watcher.due(run)


def _span_seconds(run: Run) -> float:
    seconds = sum(array.nbytes for array in run.state.values()) / STATE_BYTES_PER_SECOND
    return min(max(seconds, LEAST_SPAN_SECONDS), MOST_SPAN_SECONDS)


def _judge(run: Run, losses: Array, interrupted: bool) -> None:
    """End the run if it should end here."""
    if name := run.state.first_not_finite():
        run.status, run.reason = "diverged", f"the state {name!r} is no longer finite"
        return
    if not np.isfinite(losses).all():
        run.status, run.reason = "diverged", "the loss is no longer finite"
        return
    if run.step:
        run.scenario.stop.keep_best(run)
    if verdict := run.scenario.stop.verdict(run):
        run.status, run.reason = verdict
        if run.is_ruined():
            run.status = "diverged"
            run.reason = f"the loss rose from {run.untrained_loss:.4g} to {run.latest_loss:.4g}"
    elif interrupted:
        run.status, run.reason = "interrupted", "it was told to stop"
