"""The contract between a learner and the core, as a check for a plugin's own tests."""

import contextlib
import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from . import api
from .assembly.arrays import Arrays
from .assembly.registry import installed
from .assembly.scenario import Scenario
from .assembly.start import start
from .data.encoding import Array
from .engine.components import Dataset, Learner, Model, Span
from .engine.run import Run
from .engine.stop import Stop
from .engine.threads import numerics
from .running.result import Result
from .support.errors import InputError

__all__ = ["check_learner"]

_SMALL_MODELS = {"resnet": {"depth": 5, "width": 3}, "gb-rbm": {"hidden": 4}}
_ROWS = 13  # A prime, so that neither spans nor batches fall in step with the epochs.
_EPOCHS = 8
_FEWEST_STEPS = 24


def check_learner(
    learner: Learner | type[Learner] | str,
    model: Model | None = None,
    dataset: Dataset | None = None,
    *,
    steps: int | None = None,
) -> None:
    """Raise an `AssertionError` that says what to change, unless the learner keeps the contract.

    It must leave the data alone, repeat itself from a seed, and give the same bits however its run
    is cut into spans, observed or resumed. Its `advance` must do what `update` does.

    Args:
        learner: A learner, its class, or the kind of an installed one.
        model: By default, a small one of the first kind that the learner accepts.
        dataset: By default, a few rows of regression, and then of classification.
        steps: The length of each run; by default eight epochs. Raise it to reach a late phase.
    """
    if isinstance(learner, str):
        learner = installed().find("learner", learner)
    if isinstance(learner, type):
        learner = learner()
    if not isinstance(learner, Learner):
        raise InputError(f"{learner!r} is not a Learner, its class or its kind.")
    if steps is not None and steps < 2:
        raise InputError(f"steps = {steps} is too few to interrupt; it must be at least 2.")
    installed().extended([type(learner)])  # Refuses a class that no scenario could name.
    with numerics(threads=1):
        for scenario in _scenarios(learner, model, dataset, steps):
            with _described(scenario):
                for check in _CHECKS:
                    check(scenario)


# The checks. A fault spoils the later ones too, so their order decides the diagnosis.


def _leaves_data_alone(scenario: Scenario) -> None:
    advice = (
        "The learner writes to the data. prepare(), run.sample() and run.batch() give views of the "
        "training rows: write `e = y - prediction`, not `y -= prediction`, or copy them first."
    )
    try:
        run = _Course.taken(scenario).run
    except ValueError as error:
        if "read-only" in str(error):
            raise AssertionError(advice) from error
        raise
    if run.data.digest() != start(attrs.evolve(scenario, learner=_Idle())).data.digest():
        raise AssertionError(advice)


def _learns(scenario: Scenario) -> None:
    run = _Course.taken(scenario).run
    if name := run.state.first_not_finite():
        raise AssertionError(
            f"The state {name!r} is not finite after {run.step} steps. Mend the rule, or check "
            "the learner with gentler settings."
        )
    if np.array_equal(run.weights, start(scenario).weights):
        raise AssertionError(
            f"The weights did not move in {run.step} steps. Assign to run.weights or change it in "
            "place; `w = w + step` only rebinds a local name."
        )


def _repeats_itself(scenario: Scenario) -> None:
    _require_same(
        _Course.taken(scenario).run.state,
        _Course.taken(scenario).run.state,
        "Two runs with one seed differ in {}. Draw random numbers from run.rng only, and keep "
        "nothing on the learner, its class or its module from one run to the next.",
    )


def _ignores_spans(scenario: Scenario) -> None:
    whole = _Course.taken(scenario).run.state
    for lengths in ([1], [2, 7, 1, 19]):
        _require_same(
            whole,
            _Course.taken(scenario, lengths).run.state,
            "Cutting the run into other spans changes {}. In advance(), do nothing once per call: "
            "take rows from run.order(), draw from run.rng step by step, and count from run.step.",
        )


def _advances_as_it_updates(scenario: Scenario) -> None:
    course, plain = _Course.taken(scenario, wants_losses=True), start(scenario)
    losses = Learner.advance(plain.learner, plain, Span(course.run.step, wants_losses=True))
    if plain.step != course.run.step:
        raise AssertionError(_COUNTING)
    for name, array in plain.state.items():
        if not _is_close(course.run.state[name], array, array.dtype):
            raise AssertionError(
                f"advance() and update() disagree on the state {name!r}, by more than rounding. "
                "Make advance() take the steps that update() would, or remove it."
            )
    if not _is_close(np.array(course.losses), np.array(losses), plain.weights.dtype):
        raise AssertionError(
            f"advance() returned the epoch losses {np.array(course.losses)}, but the model's are "
            f"{np.array(losses)}. If span.wants_losses, return run.loss() at each epoch's end."
        )


def _stops_at_the_target(scenario: Scenario) -> None:
    course = _Course.taken(scenario, wants_losses=True)
    if not course.losses:
        return
    run, target = start(scenario), min(course.losses[:2])
    run.take(Span(course.run.step, wants_losses=True, loss_target=target))
    if run.step != (due := (course.losses.index(target) + 1) * run.steps_per_epoch):
        raise AssertionError(
            f"The loss target was met at step {due}, but advance() stopped at step {run.step}. "
            "Return after the first epoch whose loss is at most span.loss_target."
        )


def _ignores_observers(scenario: Scenario) -> None:
    unseen = _Course.taken(scenario).run.state
    _require_same(
        unseen,
        _Course.taken(scenario, [1], wants_losses=True).run.state,
        "Asking for epoch losses changes {}. Let span.wants_losses decide only what advance() "
        "returns; a rule that needs the loss calls run.loss() in any case.",
    )
    probed = _Course(start(scenario))
    while probed.remaining:
        for probe in itertools.chain(*probed.run.probes().values()):
            probe.read()
        probed.take(1)
    _require_same(
        unseen,
        probed.run.state,
        "Reading the probes changes {}. A probe must write to no array of the state, and draw "
        "from run.probe_rng(), not run.rng.",
    )


def _resumes_exactly(scenario: Scenario) -> None:
    steps = scenario.stop.steps or 0
    classes = [type(component) for component in scenario.components()]
    with tempfile.TemporaryDirectory() as folder:
        halted = api.run(attrs.evolve(scenario, stop=Stop(steps=(steps - 1) // 2 or 1)), folder)
        # Running this in between overwrites whatever a module remembers of the halted run.
        unbroken = api.run(scenario)
        if "diverged" in (halted.status, unbroken.status):
            reason = (halted if halted.status == "diverged" else unbroken).summary["reason"]
            raise AssertionError(f"The run diverged: {reason}. Check it with gentler settings.")
        resumed = api.resume(folder, overrides={"stop.steps": steps}, components=classes)
    assert isinstance(unbroken, Result) and isinstance(resumed, Result)
    _require_same(
        unbroken.state,
        resumed.state if resumed.status != "diverged" else {},
        "A run resumed from its checkpoint differs from an unbroken one in {}. Return all that "
        "changes from initial_state() and keep it in run.state: not in run.cached(), on the run "
        "or in a global. No step may depend on the limit in [stop].",
    )


_CHECKS = (
    _leaves_data_alone,
    _learns,
    _repeats_itself,
    _ignores_spans,
    _advances_as_it_updates,
    _stops_at_the_target,
    _ignores_observers,
    _resumes_exactly,
)
_COUNTING = (
    "The steps were miscounted. advance() must take span.steps steps and add them to run.step; "
    "update() must leave run.step alone."
)


@attrs.define
class _Course:
    """A run that is driven by hand, with the epoch losses that its learner returned."""

    run: Run
    losses: list[float] = attrs.Factory(list)

    @classmethod
    def taken(
        cls, scenario: Scenario, lengths: Iterable[float] = (math.inf,), wants_losses: bool = False
    ) -> _Course:
        """The whole run, in spans whose lengths go round `lengths`."""
        course, cycle = cls(start(scenario)), itertools.cycle(lengths)
        while course.remaining:
            course.take(int(min(next(cycle), course.remaining)), wants_losses)
        return course

    @property
    def remaining(self) -> int:
        return self.run.last_step - self.run.step

    def take(self, steps: int, wants_losses: bool = False) -> None:
        end = self.run.step + steps
        self.losses += self.run.take(Span(steps, wants_losses))[1].tolist()
        if self.run.step != end:
            raise AssertionError(_COUNTING)


@attrs.frozen(kw_only=True)
class _Idle(Learner):
    def update(self, run: Run) -> None:
        pass


def _require_same(expected: Mapping[str, Array], actual: Mapping[str, Array], advice: str) -> None:
    changed = [
        repr(name)
        for name, array in expected.items()
        if name not in actual or array.tobytes() != actual[name].tobytes()
    ]
    if changed:
        raise AssertionError(advice.format(f"the state {', '.join(changed)}"))


def _is_close(actual: Array, expected: Array, dtype: np.dtype[Any]) -> bool:
    """Equal to half the digits of `dtype`: compiled code may add up in another order."""
    if actual.shape != expected.shape or dtype.kind != "f":
        return np.array_equal(actual, expected)
    tolerance = math.sqrt(np.finfo(dtype).eps) * np.abs(expected).max(initial=0)
    return np.allclose(actual, expected, rtol=0, atol=tolerance)


# What a learner is checked on


def _scenarios(
    learner: Learner, model: Model | None, dataset: Dataset | None, steps: int | None
) -> list[Scenario]:
    """The first model that the learner accepts, with each dataset that they both accept."""
    refusals = []
    for candidate in [model] if model else _models_for(learner):
        accepted = []
        for rows in [dataset] if dataset else _datasets():
            scenario = Scenario(
                dataset=rows, model=candidate, learner=learner, stop=Stop(steps=0), threads=1
            )
            try:
                with _described(scenario):
                    epoch = start(scenario).steps_per_epoch
            except InputError as error:
                refusals.append(f"With {candidate.kind}: {error}")
            else:
                stop = Stop(steps=steps or max(_EPOCHS * epoch, _FEWEST_STEPS))
                accepted.append(attrs.evolve(scenario, stop=stop))
        if accepted:
            return accepted
    advice = f"{learner.kind} could not be started. Pass a model and a dataset that it accepts."
    raise InputError("\n".join([advice, *dict.fromkeys(refusals)]))


def _models_for(learner: Learner) -> Iterator[Model]:
    registry = installed()
    small = [registry.find("model", kind)(**sizes) for kind, sizes in _SMALL_MODELS.items()]
    others = []
    for cls in (*registry.of_role("model"), learner.requires):
        with contextlib.suppress(TypeError):  # It is abstract, or has a setting with no default.
            others.append(cls())
    return (model for model in (*small, *others) if isinstance(model, learner.requires))


def _datasets() -> list[Dataset]:
    """Inputs between 0 and 1, which suit any model, with one number, two, or classes to learn."""
    X = np.random.default_rng(0).uniform(size=(_ROWS, 3))
    Y = np.column_stack([X[:, 0] * X[:, 1], np.sin(3 * X[:, 2])])
    return [
        Arrays(inputs=X, targets=Y[:, 0]),
        Arrays(inputs=X, targets=Y),
        Arrays(inputs=X, targets=X.argmax(axis=1), classify=True),
    ]


@contextlib.contextmanager
def _described(scenario: Scenario) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        model, dataset = scenario.model, scenario.dataset
        error.add_note(
            f"check_learner was running {scenario.learner!r} on {model!r}, with the dataset "
            f"{dataset.kind}. Its arguments `model` and `dataset` choose others."
        )
        raise
