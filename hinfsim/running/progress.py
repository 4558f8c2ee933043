"""Progress on standard error: a bar in a terminal, and now and then a line in a log."""

import datetime
import math
import sys
import time
from typing import Any

from ..data.encoding import Array
from ..engine.components import Watcher
from ..engine.run import Run

BAR_DELAY = 0.5  # A run that ends sooner needs no bar, nor the time that importing rich takes.
LOG_SECONDS = 30.0


class Progress(Watcher):
    """Shows a run as its watcher, or a sweep through `show_trials`."""

    def __init__(self, visible: bool) -> None:
        self._first: tuple[float, float] | None = None
        self._is_terminal = sys.stderr.isatty()
        delay = BAR_DELAY if self._is_terminal else LOG_SECONDS
        self._next = time.monotonic() + delay if visible else math.inf
        self._bar: Any = None

    def due(self, run: Run) -> None:
        return None

    def after_span(self, run: Run, steps: Array, losses: Array) -> None:
        if self._is_time(run.step):
            stop = run.scenario.stop
            loss = "" if math.isnan(run.latest_loss) else f", loss {run.latest_loss:.4g}"
            bound = "at most " if stop.loss is not None or stop.patience else ""
            self._show(run.step, run.last_step, f"epoch {run.epochs:,.0f}{loss}", bound)

    def show_trials(self, done: int, total: int) -> None:
        if self._is_time(done):
            self._show(done, total, f"{done:,} of {total:,} trials", "")

    def stop(self) -> None:
        if self._bar:
            self._bar.stop()

    def _is_time(self, done: float) -> bool:
        now = time.monotonic()
        self._first = self._first or (now, done)
        return now >= self._next

    def _show(self, done: float, total: float, text: str, bound: str) -> None:
        now = time.monotonic()
        self._next = now + (0.1 if self._is_terminal else LOG_SECONDS)
        if self._first and done > self._first[1]:
            left = (total - done) * (now - self._first[0]) / (done - self._first[1])
            text += f", {bound}{datetime.timedelta(seconds=round(min(left, 1e12)))} left"
        if not self._is_terminal:
            print(text, file=sys.stderr, flush=True)
            return
        self._bar = self._bar or _start_bar()
        self._bar.update(
            self._bar.task_ids[0], completed=done, total=total, description=text, refresh=True
        )


def _start_bar() -> Any:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(bar_width=24),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )
    bar.add_task("")
    bar.start()
    return bar
