"""Makes a scenario's run, or refuses to. Nothing is written here."""

import collections
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import attrs

from ..data.schema import Schema
from ..data.split import Data
from ..engine.chance import Stream
from ..engine.components import Dataset, Learner, Model, Observer
from ..engine.run import Run
from ..engine.state import Snapshot
from ..engine.stop import Stop, carried_on
from ..engine.threads import default_threads, numerics
from ..storage.document import differences
from ..storage.folder import bytes_in
from ..support.errors import InputError, SettingError, returned
from ..support.limits import require_disk, require_memory
from ..support.settings import spell, to_table, within
from .checkpoints import restore_trained
from .registry import installed
from .scenario import Scenario


def start(scenario: Scenario, folder: Path | None = None, snapshot: Snapshot | None = None) -> Run:
    """A run at step 0, or at the snapshot's step. Its `scenario` has every default filled in."""
    threads = scenario.threads or scenario.learner.threads or default_threads()
    _require_fit(scenario.learner, scenario.model)
    with numerics(threads):
        earlier = snapshot
        if scenario.start_from and not snapshot:
            earlier = restore_trained(scenario.start_from)
        like = earlier.schema if earlier and scenario.start_from else None
        data, digest = load_data(scenario.dataset, scenario.seed, scenario.stop, like, snapshot)
        schema = data.standardizing_schema() if scenario.dataset.standardize else data.schema
        with within("model"):
            model = scenario.model.build(earlier.schema if earlier else schema)
        model = returned(model, Model, scenario.model, "build")
        data = data.transformed(model.schema, model.encode)
        with within("learner"):
            learner = scenario.learner.prepare(model, data)
        learner = returned(learner, Learner, scenario.learner, "prepare")

        run = Run(
            attrs.evolve(scenario, model=model, learner=learner, threads=threads), data, folder
        )
        run.data_digest = digest
        _initialize(run)
        if snapshot:
            run.restore(snapshot)
        elif earlier:
            _inherit(run, earlier)
        _prepare_observers(run)
    return run


def load_data(
    dataset: Dataset, seed: int, stop: Stop, like: Schema | None, snapshot: Snapshot | None
) -> tuple[Data, str]:
    """A run's values, split, and their digest, which must equal any snapshot's."""
    with within("dataset"):
        path = getattr(dataset, "path", None)
        if snapshot and isinstance(path, Path) and not path.exists():
            raise SettingError("path", f"names {path}, which is gone. Use --set dataset.path=…")
        rng = Stream.DATA.generator(seed)
        data = dataset.load_like(like, rng) if like else dataset.load(rng)
        data = returned(data, Data, dataset, "load")
        if dataset.test_fraction:
            data = data.hold_out("test", dataset.test_fraction, Stream.TEST.generator(seed))
    with within("stop"):
        if share := stop.validation_fraction:
            data = data.hold_out("validation", share, Stream.VALIDATION.generator(seed))
    digest = data.digest()
    if snapshot and snapshot.data_digest != digest:
        source = getattr(dataset, "path", None) or dataset.kind
        raise SettingError("dataset", f"has changed: {source} is not the data of this run.")
    return data, digest


def require_room(runs: Iterable[Run], folder: Path | None, copies: int = 1) -> None:
    """Refuse runs whose records cannot fit."""
    sizes: collections.Counter[str] = collections.Counter()
    largest = 0
    for run in runs:
        for observer in run.scenario.observers:
            sizes[observer.kind] += copies * (size := int(observer.size(run)))
            largest = max(largest, size)
    if largest:
        what = f"By the limit in [stop], the {sizes.most_common()[0][0]}"
        advice = "Record less, or less often, or lower the limit; `resume` can raise it later."
        total = sizes.total() + largest  # A file exists twice while it is being replaced.
        if folder:
            require_disk(total - bytes_in(folder), folder, what, advice)
        else:
            require_memory(total, what, advice)


def _require_fit(learner: Learner, model: Model) -> None:
    if not isinstance(model, learner.requires):
        known = installed().of_role("model")
        fitting = [cls.kind for cls in known if isinstance(cls.__new__(cls), learner.requires)]
        ways = [f"the model {' or '.join(fitting)}"] if fitting else []
        ways += [f"the learner {model.default_learner}"] if model.default_learner else []
        raise SettingError(
            "learner.kind",
            f'= "{learner.kind}" cannot train the model {model.kind}: it requires '
            f"{learner.requires.__name__}. Use {', or '.join(ways) or 'another learner'}.",
        )


def _initialize(run: Run) -> None:
    with within("model"):
        weights = run.model.initial_weights(Stream.WEIGHTS.generator(run.scenario.seed))
    run.state.declare({"weights": weights})
    with within("learner"):
        arrays = run.learner.initial_state(run)
    run.state.declare(returned(arrays, Mapping, run.learner, "initial_state"))
    run.state.declare(run.scenario.stop.initial_state(run))
    run.untrained_loss = run.settled_loss()


def _inherit(run: Run, earlier: Snapshot) -> None:
    model = {"kind": run.model.kind, **to_table(run.model)}
    for key, old, new in differences(earlier.settings["model"], model):
        raise SettingError(
            ".".join(("model", *key)),
            f"= {spell(new)}, but start_from names a run with {spell(old)}. "
            "Leave out [model] to take that run's.",
        )
    if earlier.estimate.shape != run.weights.shape:
        raise InputError("start_from names a run whose weights do not fit this model.")
    state = carried_on(earlier.state)
    if earlier.settings["learner"]["kind"] == run.learner.kind:
        run.learner.inherit(run, state)
        run.weights = state["weights"]
    else:
        logging.getLogger("hinfsim").info("The learner differs, so only the weights carry over.")
        for name in {"weights", "estimate"}.intersection(run.state):
            run.state[name] = earlier.estimate
    run.forget_loss()


def _prepare_observers(run: Run) -> None:
    observers = []
    for observer in run.scenario.observers:
        with within(f"observers.{observer.kind}"):
            observers.append(returned(observer.prepare(run), Observer, observer, "prepare"))
    if observers:
        run.scenario = attrs.evolve(run.scenario, observers=tuple(observers))
