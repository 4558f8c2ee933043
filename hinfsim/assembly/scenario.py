"""A scenario: the components of one run, and its form as tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from ..engine.components import Checkpointer, Component, Dataset, Learner, Model, Observer
from ..engine.stop import Stop
from ..storage import document
from ..support.errors import SettingError, suggest
from ..support.settings import Table, from_table, setting, settings_of, spell, to_table, within
from ..version import SCENARIO_FORMAT
from .checkpoints import restore_trained
from .registry import Registry, installed

ROLES = ("dataset", "model", "learner")
_SCALARS = ("seed", "threads", "start_from", "plugins")
_KEYS = ("format", *_SCALARS, *ROLES, "stop", "observers", "sweep")


@attrs.frozen(kw_only=True)
class Scenario:
    """All that decides a run's result."""

    dataset: Dataset = setting(help="The rows.")
    model: Model = setting(help="What is trained.")
    learner: Learner = setting(None, help="What trains it; by default, the model's choice.")
    stop: Stop = setting(help="When the run ends.")
    observers: tuple[Observer, ...] = setting((), help="Observers, beside the default ones.")
    without: tuple[str, ...] = setting((), help="Kinds of default observer to switch off.")
    seed: int = setting(0, at_least=0, help="Decides every random draw.")
    threads: int | None = setting(
        None, at_least=1, at_most=4096, help="BLAS threads: all cores, or 1 in a sweep."
    )
    start_from: Path | None = setting(None, help="A run whose weights, scaling and state to take.")
    plugins: tuple[Path, ...] = setting((), help="Python files of components. They are run.")

    def __attrs_post_init__(self) -> None:
        if self.learner is None:
            if self.model.default_learner is None:
                raise SettingError("learner", f"is missing, and {self.model.kind} has no default.")
            object.__setattr__(
                self, "learner", installed().find("learner", self.model.default_learner)()
            )
        named = {observer.kind for observer in self.observers}
        if len(named) < len(self.observers):
            raise SettingError("observers", "has two of one kind.")
        defaults = [
            cls()
            for cls in installed().of_role("observer")
            if cls.default and cls.kind not in named and cls.kind not in self.without
        ]
        observers = [o for o in (*self.observers, *defaults) if o.kind not in self.without]
        observers.sort(key=lambda observer: (isinstance(observer, Checkpointer), observer.kind))
        object.__setattr__(self, "observers", tuple(observers))

    @classmethod
    def from_table(cls, table: Table, registry: Registry) -> Scenario:
        document.require_known_format(table)
        for key in table:
            if key not in _KEYS:
                raise SettingError(key, f"is not a key of a scenario. {_misplaced(key, registry)}")
        for name in ("stop", "observers"):
            for key in set(_SCALARS).intersection(_table_at(table, name, {})):
                raise SettingError(f"{name}.{key}", "belongs at the top, above the first table.")
        values = {key: table[key] for key in _SCALARS if key in table}
        registry = with_plugins(registry, table)
        values["dataset"] = build("dataset", _table_at(table, "dataset"), registry)
        values["model"] = build("model", _with_kind("model", table, None), registry)
        learner = _with_kind("learner", table, values["model"].default_learner)
        values["learner"] = build("learner", learner, registry)
        stop = _table_at(table, "stop")
        with within("stop"):
            values["stop"] = from_table(Stop, stop, "[stop]")
        observers = _table_at(table, "observers", {})
        with within("observers"):
            built = {kind: _observer(kind, observers, registry) for kind in observers}
        return cls(
            observers=tuple(observer for observer in built.values() if observer),
            without=tuple(sorted(kind for kind, observer in built.items() if not observer)),
            **values,
        )

    def to_table(self) -> Table:
        """The scenario with every setting, as `from_table` reads it."""
        values = to_table(self)
        return {
            "format": SCENARIO_FORMAT,
            **{key: values[key] for key in _SCALARS if values.get(key, []) != []},
            **{role: {"kind": getattr(self, role).kind, **values[role]} for role in ROLES},
            "stop": values["stop"],
            "observers": {
                **dict.fromkeys(self.without, False),
                **{observer.kind: to_table(observer) for observer in self.observers},
            },
        }

    def as_stored(self) -> Table:
        """`to_table`, with the names that its arrays and files have in a run folder."""
        return document.detach(self.to_table())[0]

    def components(self) -> list[Component]:
        return [self.dataset, self.model, self.learner, *self.observers]


def as_table(value: Any) -> Any:
    """A dataset, model, learner or stop as its table, and anything else as it is.

    Defaults are left out, since they would not suit another kind that a sweep puts there.
    """
    if not isinstance(value, Dataset | Model | Learner | Stop):
        return value
    table = to_table(value)
    for field in settings_of(type(value)):
        given = getattr(value, field.name)
        if type(given) is type(field.default) and given == field.default:
            table.pop(field.name, None)
    return table if isinstance(value, Stop) else {"kind": value.kind, **table}


def with_plugins(registry: Registry, table: Table) -> Registry:
    """The registry, with the components of the scenario's own Python files. This runs them."""
    files = table.get("plugins", [])
    if not isinstance(files, list) or not all(isinstance(f, str) and "\0" not in f for f in files):
        raise SettingError("plugins", f"= {spell(files)} must be a list of Python files.")
    return registry.extended(files=map(Path, files)) if files else registry


def build(role: str, table: Table, registry: Registry) -> Any:
    """The component that a table with a `kind` describes."""
    settings = dict(table)
    with within(role):
        if "kind" not in settings:
            kinds = suggest("", (cls.kind for cls in registry.of_role(role)))
            raise SettingError("kind", f"is missing. {kinds}")
        cls = registry.find(role, settings.pop("kind"))
        for key in settings.keys() - attrs.fields_dict(cls).keys():
            if owners := [c.kind for c in registry.of_role(role) if key in attrs.fields_dict(c)]:
                raise SettingError(
                    key, f"is not a setting of {cls.kind}, but of {', '.join(owners)}."
                )
        return from_table(cls, settings, cls.kind)


def _with_kind(role: str, table: Table, default: str | None) -> Table:
    """A role's table. One with no kind amends that of `start_from`, or else of the default kind."""
    own = _table_at(table, role, {})
    if "kind" not in own and isinstance(table.get("start_from"), str):
        return restore_trained(Path(table["start_from"]), quietly=True).settings[role] | own
    return {"kind": default, **own} if default else own


def _table_at(table: Table, key: str, default: Table | None = None) -> Table:
    value = table.get(key, default)
    if value is None:
        raise SettingError(key, f"is missing; a scenario needs a [{key}] table.")
    if attrs.has(type(value)):
        raise SettingError(key, f"is a {type(value).__name__} object, and here it must be a table.")
    if not isinstance(value, Mapping):
        hint = f' Did you mean {key}.kind = "{value}"?' if key in ROLES else ""
        raise SettingError(key, f"= {spell(value)} is not allowed; it must be a table.{hint}")
    return dict(value)


def _observer(kind: str, observers: Table, registry: Registry) -> Observer | None:
    try:
        cls = registry.find("observer", kind)
    except SettingError as error:
        raise SettingError(kind, error.problem.removeprefix(f"= {spell(kind)} ")) from None
    if observers[kind] is False:
        return None
    settings = {} if observers[kind] is True else _table_at(observers, kind)
    with within(kind):
        return from_table(cls, settings, kind)


def _misplaced(key: str, registry: Registry) -> str:
    homes = [(Stop, "stop")] + [
        (cls, f"observers.{cls.kind}" if cls.role == "observer" else cls.role)
        for cls in registry.components.values()
    ]
    for cls, home in homes:
        if key in attrs.fields_dict(cls):
            return f"Did you mean {home}.{key}?"
        if home == f"observers.{key}":
            return f"Did you mean {home}?"
    return suggest(key, _KEYS)
