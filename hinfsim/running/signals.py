"""SIGINT and SIGTERM only set a flag, so that a run stops between spans with a checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


class Interrupted(KeyboardInterrupt):
    """Raised once a run has stopped for a signal and saved itself. `result` is how far it got."""

    def __init__(self, signal_number: int, result: Any) -> None:
        super().__init__(f"Stopped by {signal.Signals(signal_number).name}.")
        self.signal_number = signal_number
        self.result = result


class Signals:
    """Calling it says whether a signal has arrived."""

    def __init__(self) -> None:
        self.received = 0

    def __call__(self) -> bool:
        return bool(self.received)

    def release[Outcome](self, result: Outcome) -> Outcome:
        """The result of the work, or the interruption that was held back until it was saved."""
        if self.received:
            raise Interrupted(self.received, result)
        return result

    def note(self, number: int, _: Any) -> None:
        if self.received == number == signal.SIGINT:  # A second Ctrl-C does not wait.
            raise KeyboardInterrupt
        self.received = number


@contextlib.contextmanager
def deferred_signals() -> Iterator[Signals]:
    signals = Signals()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, signals.note) for number in numbers}
    try:
        yield signals
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
