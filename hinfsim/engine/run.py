"""The run: all that changes while a learner learns."""

from __future__ import annotations  # So that `inspect.signature` needs no type-only import.

import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.encoding import Array
from ..data.schema import Rows
from ..data.split import Data
from ..support.errors import InputError
from .chance import RowOrder, Stream
from .components import Learner, Probe, Span, Watcher
from .evaluation import Evaluation
from .state import Snapshot, State
from .stop import estimate, validation_loss

if TYPE_CHECKING:
    from ..assembly.scenario import Scenario


RUIN_FACTOR = 100  # Times the untrained loss.


class Run:
    """A scenario under way. `hinfsim.start` makes one."""

    def __init__(self, scenario: Scenario, data: Data, folder: Path | None) -> None:
        self.scenario = scenario
        self.model: Any = scenario.model  # Whatever class the learner `requires`.
        self.learner: Learner = scenario.learner
        self.folder = folder  # None for a run in memory.
        self.step = 0
        self.state = State()
        self.rng = Stream.LEARNER.generator(scenario.seed)

        self.status = "running"
        self.reason = ""
        self.resumed = False
        self.data_digest = ""
        self.untrained_loss = np.inf
        self.watchers: list[Watcher] = []
        self.records: dict[str, Any] = {}  # What observers kept in memory, by their kind.
        self.evaluation = Evaluation()
        self._settled: tuple[int, float]  # The latest step whose loss is known, and that loss.
        self._use(data)

    def _use(self, data: Data) -> None:
        self.data, rows = data, len(data.train)
        for part in data.parts().values():  # So that `y -= prediction` cannot rewrite the data.
            part.inputs.flags.writeable = part.targets.flags.writeable = False
        self.rows_per_step = min(self.learner.rows_per_step(rows), rows)
        self.steps_per_epoch = -(-rows // self.rows_per_step)
        self.first_step = self.step  # Epochs count from the step at which these rows arrived.
        self._cache: dict[Any, Any] = {}
        scenario = self.scenario
        self._order = RowOrder(rows, scenario.dataset.shuffle, scenario.seed, self.first_step)
        self.forget_loss()

    def __getstate__(self) -> dict[str, Any]:
        # A cache may hold views of the state, which would come back as copies.
        return {**vars(self), "_cache": {}, "watchers": []}

    # What a learner uses

    @property
    def weights(self) -> Array:
        return self.state["weights"]

    @weights.setter
    def weights(self, value: Array) -> None:
        self.state["weights"] = value

    def sample(self) -> tuple[Array, Array]:
        """The inputs and targets of this step's row."""
        row = self.step_in_epoch
        if self.scenario.dataset.shuffle:
            row = self.order(1)[0]
        return self.data.train.inputs[row], self.data.train.targets[row]

    def batch(self) -> Rows:
        """This step's rows, for a learner that takes several. An epoch's last may be fewer."""
        rows = self.data.train
        if self.steps_per_epoch == 1:
            return rows
        start = self.step_in_epoch * self.rows_per_step
        count = min(self.rows_per_step, len(rows) - start)
        return rows[self._order.stretch(self._epoch * len(rows) + start, count)]

    def order(self, steps: int) -> Array:
        """The row that each of the next steps takes, for a learner that takes one a step."""
        return self._order.stretch(self.step - self.first_step, steps)

    def cached[Cached](self, key: Any, make: Callable[[], Cached]) -> Cached:
        """Work space, or something derived from the rows. It is not saved, so it is not state."""
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def loss(self) -> float:
        """The loss of the current weights on the training rows."""
        return float(self.model.loss(self.weights, self.data.train))

    # Where the run is

    @property
    def step_in_epoch(self) -> int:
        return (self.step - self.first_step) % self.steps_per_epoch

    @property
    def next_epoch_step(self) -> int:
        return self.step - self.step_in_epoch + self.steps_per_epoch

    @property
    def last_step(self) -> int:
        """The limit in [stop]."""
        return self.scenario.stop.last_step(self.steps_per_epoch)

    @property
    def epochs(self) -> float:
        return (self.step - self.first_step) / self.steps_per_epoch

    @property
    def _epoch(self) -> int:
        return (self.step - self.first_step) // self.steps_per_epoch

    # What an observer uses

    @property
    def estimate(self) -> Array:
        """The weights that predict."""
        return estimate(self.state)

    def settled_loss(self) -> float:
        """`loss()`, computed at most once for a step. Use it between spans only."""
        if self._settled[0] != self.step:
            self._settled = (self.step, self.loss())
        return self._settled[1]

    def is_ruined(self) -> bool:
        """Whether the loss is far above that of untrained weights. Failures can stay finite."""
        loss = self.settled_loss()
        return not math.isfinite(loss) or 0 < RUIN_FACTOR * self.untrained_loss < loss

    def forget_loss(self) -> None:
        """Say that the weights or the rows changed without a step."""
        self._settled = (-1, np.nan)

    @property
    def latest_loss(self) -> float:
        """The loss when it was last computed."""
        return self._settled[1]

    def probe_rng(self) -> np.random.Generator:
        """Randomness for probes and metrics. It follows from the seed and the step."""
        return Stream.PROBES.generator(self.scenario.seed, self.step)

    def probes(self) -> dict[str, list[Probe]]:
        """The parts of every probe, by name."""
        declared = [Probe("loss", self.settled_loss)]
        declared += [*self.model.probes(self), *self.learner.probes(self)]
        if self.data.validation is not None:
            declared.append(Probe("validation_loss", functools.partial(validation_loss, self)))
        probes: dict[str, list[Probe]] = {}
        for probe in declared:
            probes.setdefault(probe.name, []).append(probe)
        for name in self.state:
            probes.setdefault(name, [Probe(name, functools.partial(self.state.__getitem__, name))])
        return probes

    # What drives a run

    def take(self, span: Span) -> tuple[Array, Array]:
        """Let the learner advance. Returns the steps and losses of the epochs that it scored."""
        first = self.next_epoch_step
        losses = np.asarray(self.learner.advance(self, span), dtype=float)
        steps = np.arange(first, first + len(losses) * self.steps_per_epoch, self.steps_per_epoch)
        if len(losses):
            self._settled = (int(steps[-1]), float(losses[-1]))
        return steps, losses

    def feed(self, inputs: Any, targets: Any = None) -> None:
        """Go on with other training rows, in the user's units. The scaling and state stay."""
        rows = self.model.encode(self.data.schema.read(inputs, targets))
        if not len(rows):
            raise InputError("The data has no rows.")
        self._use(Data(schema=self.data.schema, train=rows))

    def forget_rows(self) -> None:
        """Let go of the data, and of all that was derived from it, until the next `feed`."""
        nothing = Rows(*(np.empty((0, 0)),) * 2)
        self.data = Data(schema=self.data.schema, train=nothing)
        self._cache, self._order = {}, RowOrder(0, False, 0, 0)

    def snapshot(self) -> Snapshot:
        """The run as it is now. The arrays are not copied."""
        return Snapshot(
            step=self.step,
            state=self.state,
            generator=dict(self.rng.bit_generator.state),
            schema=self.data.schema,
            settings=self.scenario.as_stored(),
            data_digest=self.data_digest,
            exhibits=self.evaluation.exhibits,
        )

    def restore(self, snapshot: Snapshot) -> None:
        """Take a run at step 0 to where the snapshot was made."""
        if _shapes(snapshot.state) != _shapes(self.state):
            raise InputError(
                f"The checkpoint holds the state {_shapes(snapshot.state)}, but the learner "
                f"{self.learner.kind} now keeps {_shapes(self.state)}."
            )
        for name, array in snapshot.state.items():
            self.state[name] = array
        self.rng.bit_generator.state = snapshot.generator
        self._cache.clear()
        self.forget_loss()
        self.step, self.resumed = snapshot.step, True


def _shapes(state: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
    return {name: state[name].shape for name in sorted(state)}
