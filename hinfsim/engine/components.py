"""The four interfaces that plugins fill in: Dataset, Model, Learner and Observer.

A component is a frozen attrs class that holds settings only. All that changes lives on the `Run`.
"""

from __future__ import annotations  # So that `inspect.signature` needs no type-only import.

import abc
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, runtime_checkable

import attrs
import numpy as np

from ..data.encoding import Array
from ..data.schema import Rows, Schema
from ..data.split import Data
from ..support.errors import InputError
from ..support.settings import setting
from . import evaluation

if TYPE_CHECKING:
    from ..running.result import Result
    from .run import Run
    from .state import Snapshot


@attrs.frozen
class Probe:
    """One array that can be traced, computed on demand.

    Probes that share a `name` are traced together, each as a `part` of it: one for each layer,
    say. `axes` names the array's axes; within a probe, axes of one name have one length.
    """

    name: str
    read: Callable[[], Any]
    axes: tuple[str, ...] | None = None
    part: str = "value"


@attrs.frozen
class Span:
    """A stretch of steps in which nobody needs to see the run."""

    steps: int
    wants_losses: bool = False  # Whether to compute the loss at the end of each epoch.
    loss_target: float = -math.inf  # The span ends early at such a loss that is no greater.


class Component(abc.ABC):
    """Something that a scenario can name. Its `kind` defaults to its class name in kebab case."""

    __slots__ = ()
    role: ClassVar[str]
    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" not in vars(cls):
            cls.kind = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", cls.__name__).lower()


@attrs.frozen(kw_only=True)
class Dataset(Component):
    """A source of rows. The core splits, scales and shuffles them."""

    role: ClassVar[str] = "dataset"

    test_fraction: float = setting(0.0, at_least=0, below=1, help="Share of rows kept for testing.")
    standardize: bool = setting(True, help="Scale each column by its training mean and deviation.")
    shuffle: bool = setting(True, help="Take the rows in a new order each epoch.")

    @abc.abstractmethod
    def load(self, rng: np.random.Generator) -> Data:
        """The rows in the user's units; see `Data.of`."""

    def load_like(self, schema: Schema, rng: np.random.Generator) -> Data:
        """The rows under an earlier run's schema, for `start_from`."""
        return self.load(rng).recoded(schema)


@attrs.frozen(kw_only=True)
class Model(Component):
    """A function of one flat weight vector. Write `initial_weights`, and `predict` or `loss`."""

    role: ClassVar[str] = "model"
    default_learner: ClassVar[str | None] = None
    loss_interval: ClassVar[int] = 1  # Steps between traced losses when a step is a whole epoch.

    schema: Schema = attrs.field(default=None, eq=False, repr=False, metadata={"setting": False})

    def build(self, schema: Schema) -> Self:
        """This model for data of that schema.

        Override it to refuse unsuitable data, to fill in settings that follow the data, or to
        change the scaling. It is called again on its own result when a run is loaded.
        """
        return attrs.evolve(self, schema=schema)

    def encode(self, rows: Rows) -> Rows:
        """Values as the features that the methods below take."""
        return self.schema.encode(rows)

    @abc.abstractmethod
    def initial_weights(self, rng: np.random.Generator) -> Array: ...

    def predict(self, weights: Array, inputs: Array) -> Array:
        """A row of outputs for each row of inputs."""
        raise InputError(f"The model {self.kind} does not predict.")

    def loss(self, weights: Array, rows: Rows) -> float:
        """The sum of squared errors, unless overridden."""
        return float(np.square(rows.targets - self.predict(weights, rows.inputs)).sum())

    def simulate(self, weights: Array, inputs: Array) -> Array:
        """Like `predict` on a series, with the model's own outputs fed back as lagged targets."""
        return evaluation.free_run(self, weights, inputs)

    def outputs(self, weights: Array, rows: Rows, mode: str | None) -> dict[str, Array]:
        """What `hinfsim predict` writes: columns in the user's units and labels."""
        return evaluation.outputs(self, weights, rows, mode)

    def evaluate(self, run: Run) -> evaluation.Evaluation:
        """Metrics, and the arrays that figures need. Called once, when a run ends."""
        predicts = type(self).predict is not Model.predict and self.schema.output_size
        return evaluation.supervised(run) if predicts else evaluation.Evaluation()

    def probes(self, run: Run) -> Iterable[Probe]:
        """Probes beyond `loss`. One named `weights` replaces the flat vector."""
        return ()


@runtime_checkable
class Differentiable(Protocol):
    """A model with a Jacobian, from a method `linearize`."""

    def linearize(self, weights: Array, x: Array) -> tuple[Array, Array]:
        """The outputs for one row of inputs, and their Jacobian: (outputs,), (outputs, weights)."""


@attrs.frozen(kw_only=True)
class Learner(Component):
    """A rule that changes a run's weights. Write `update`; the rest is optional."""

    role: ClassVar[str] = "learner"
    requires: ClassVar[Any] = Model  # A class or runtime protocol that the model must satisfy.
    threads: ClassVar[int | None] = None  # Its default BLAS threads, where all cores would hinder.

    def prepare(self, model: Any, data: Data) -> Self:
        """This learner for that model and data: refuse them, or fill in settings that are None."""
        return self

    def rows_per_step(self, rows: int) -> int:
        """How many of the training rows one step takes."""
        return 1

    def initial_state(self, run: Run) -> Mapping[str, Any]:
        """Named arrays of fixed shape. They are saved, restored and traceable as `run.state`.

        One named "estimate" replaces the weights in predictions and metrics.
        """
        return {}

    def inherit(self, run: Run, earlier: Mapping[str, Array]) -> None:
        """Take over, for `start_from`, what a learner of this kind kept beside the weights."""
        for name, array in earlier.items():
            if name in run.state and array.shape == run.state[name].shape:
                run.state[name] = array

    @abc.abstractmethod
    def update(self, run: Run) -> None:
        """Take one step, changing `run.weights` and `run.state`. The core counts it."""

    def advance(self, run: Run, span: Span) -> Sequence[float] | Array:
        """Take a span's steps, add them to `run.step`, and return any epoch losses asked for.

        Override it for speed only: how steps are cut into spans must not change a bit.
        """
        losses = []
        for _ in range(span.steps):
            self.update(run)
            run.step += 1
            if span.wants_losses and run.step_in_epoch == 0:
                losses.append(run.loss())
                if losses[-1] <= span.loss_target:
                    break
        return losses

    def probes(self, run: Run) -> Iterable[Probe]:
        """Derived quantities to trace. One named like a state array replaces that array's probe."""
        return ()

    @classmethod
    def health(cls, result: Result) -> Mapping[str, float]:
        """Numbers that tell whether a stored state is sound, for `hinfsim inspect`."""
        return {}


class Watcher:
    """An observer at work on one run. It may keep files and buffers, but never changes the run."""

    __slots__ = ()

    def wants_losses(self) -> bool:
        """Whether `after_span` needs the loss of every epoch."""
        return False

    def due(self, run: Run) -> int | None:
        """The next step, after this one, at which to `observe`. The default is each epoch's end."""
        return run.next_epoch_step

    def observe(self, run: Run) -> None:
        """Called at step 0, at each due step, and at the last step."""

    def after_span(self, run: Run, steps: Array, losses: Array) -> None:
        """Called about ten times a second, with the span's epoch losses if they were computed."""

    def flush(self) -> None:
        """Make all that was observed durable. Called before each checkpoint."""

    def close(self, run: Run) -> None:
        """Called once, when `run.status` says how the run ended."""


@attrs.frozen(kw_only=True)
class Observer(Component, Watcher):
    """Looks at a run. Write `observe`, or `open` if you need to keep something."""

    role: ClassVar[str] = "observer"
    default: ClassVar[bool] = False  # Whether every scenario has it unless switched off.

    def prepare(self, run: Run) -> Self:
        """Refuse what cannot work, and fill in settings. Nothing may be written yet."""
        return self

    def size(self, run: Run) -> float:
        """The bytes that it will have stored if the run goes to its limit."""
        return 0

    def open(self, run: Run) -> Watcher:
        """Begin to watch. If `run.resumed`, forget anything recorded after `run.step`."""
        return self

    @classmethod
    def recall(cls, folder: Path) -> Any:
        """What this observer left in a run folder, for `Result.records`; None if nothing."""


@attrs.frozen(kw_only=True)
class Checkpointer(Observer):
    """An observer that stores whole runs. It sees each step after all other observers."""

    @classmethod
    @abc.abstractmethod
    def restore(cls, folder: Path) -> Snapshot | None:
        """The latest sound snapshot in a run folder; None if it never stored one."""
