"""Small components with nothing to compile. Tests name this file in a scenario's `plugins`."""

import os
import signal
import time
from pathlib import Path

import attrs
import numpy as np

from hinfsim import Data, Dataset, Learner, Model, Probe, setting


@attrs.frozen(kw_only=True)
class Plane(Dataset):
    """Noisy points on a plane, or the last column of a NumPy file against the others."""

    rows: int = setting(20, at_least=1, at_most=1000, help="How many.")
    path: Path | None = setting(None, help="A file to read instead.")

    def load(self, rng):
        if self.path:
            table = np.load(self.path)
            return Data.of(table[:, :-1], table[:, -1])
        x = rng.normal(size=(self.rows, 3))
        return Data.of(x, x @ [1.0, -2.0, 3.0] + 10 + 0.1 * rng.normal(size=self.rows))


@attrs.frozen(kw_only=True)
class Line(Model):
    """y = w·x."""

    def initial_weights(self, rng):
        return rng.normal(size=self.schema.input_size)

    def predict(self, weights, inputs):
        return (inputs @ weights)[:, None]


@attrs.frozen(kw_only=True)
class Noisy(Learner):
    """Gradient descent with momentum and noise, so that it has both state and randomness."""

    rate: float = setting(0.01, above=0, help="Step size.")
    pause: float = setting(0.0, at_least=0, at_most=0.01, help="Seconds to sleep in each step.")
    fault: str = setting("", help="What goes wrong at step 150: raise, nan, crash or kill-once.")

    def initial_state(self, run):
        return {"velocity": np.zeros_like(run.weights)}

    def update(self, run):
        x, y = run.sample()
        gradient = (x @ run.weights - y) * x + 0.01 * run.rng.normal(size=len(x))
        run.state["velocity"] = 0.5 * run.state["velocity"] - self.rate * gradient
        run.weights += run.state["velocity"]
        if self.pause:
            time.sleep(self.pause)
        if self.fault and run.step == 150:
            self._go_wrong(run)

    def _go_wrong(self, run):
        if self.fault == "raise":
            raise ZeroDivisionError("a bug in the learner")
        if self.fault == "nan":
            run.weights[0] = np.nan
        if self.fault == "kill-once":
            if (run.folder / "killed").exists():
                return
            (run.folder / "killed").touch()
        if self.fault in ("crash", "kill-once"):
            os.kill(os.getpid(), signal.SIGKILL)

    def probes(self, run):
        for n in (1, 2):
            axes = (f"row_{n}", f"column_{n}")
            yield Probe(
                "outer", lambda n=n: np.outer(run.weights[:n], run.weights), axes, f"layer_{n}"
            )
        yield Probe("dice", lambda: run.probe_rng().random())
