"""Finds what plugins offer. A faulty plugin is noted, and stops nothing else."""

import copy
import functools
import hashlib
import inspect
import logging
import sys
import traceback
from collections.abc import Iterable
from importlib import metadata
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import pluggy

from ..engine.components import Component, Dataset, Learner, Model, Observer
from ..support.errors import InputError, SettingError, suggest
from ..support.settings import spell
from . import hooks
from .arrays import Arrays

if TYPE_CHECKING:
    import click

_HOOKS = [name for name in vars(hooks) if name.startswith("hinfsim_")]


@attrs.frozen
class Problem:
    """Why all or part of a plugin cannot be used."""

    package: str
    cause: str
    kind: str | None = None

    def __str__(self) -> str:
        return f"{self.package}: {self.cause}"


class Registry:
    """Components by role and kind, subcommands, and figures."""

    def __init__(self) -> None:
        self.components: dict[tuple[str, str], Any] = {}
        self.packages: dict[type, str] = {}
        self.commands: dict[str, click.Command] = {}
        self.painters: list[hooks.Painter] = []
        self.problems: list[Problem] = []

    @classmethod
    def discover(cls) -> Registry:
        """Load each entry point on its own. hinfsim's come first, so that none can be replaced."""
        registry = cls()
        registry._add(Arrays, "hinfsim")
        points = [(_package(point), point) for point in metadata.entry_points(group="hinfsim")]
        for package, point in sorted(points, key=lambda p: (p[0] != "hinfsim", p[0], p[1].name)):
            try:
                registry.add_plugin(point.load(), package)
            except (Exception, SystemExit) as error:
                registry.problems.append(Problem(package, f"{type(error).__name__}: {error}"))
        return registry

    def add_plugin(self, plugin: object, package: str) -> None:
        # With a manager for each plugin, a failure and a result are known to be that plugin's.
        manager = pluggy.PluginManager("hinfsim")
        manager.add_hookspecs(hooks)
        manager.register(plugin)
        callers = {caller.name for caller in manager.get_hookcallers(plugin) or ()}
        for name in callers.difference(_HOOKS):
            self.problems.append(Problem(package, f"{name} is not a hook. {suggest(name, _HOOKS)}"))
        if not callers:
            self.problems.append(Problem(package, "No function is marked @hinfsim.hookimpl."))
        for components in manager.hook.hinfsim_components():
            for component in components:
                try:
                    self._add(component, package)
                except InputError as error:
                    kind = str(getattr(component, "kind", ""))
                    self.problems.append(Problem(package, str(error), kind))
        for commands in manager.hook.hinfsim_commands():
            for command in commands:
                if self.commands.setdefault(command.name, command) is not command:
                    self.problems.append(Problem(package, f"The command {command.name} is taken."))
        for painters in manager.hook.hinfsim_figures():
            self.painters += painters

    def extended(self, classes: Iterable[type] = (), files: Iterable[Path] = ()) -> Registry:
        """A copy that also has these classes, and the components that these files define."""
        registry = copy.copy(self)
        registry.components, registry.packages = dict(self.components), dict(self.packages)
        for component in classes:
            registry._add(component, component.__module__)
        for file in files:
            for component in _components_in(file):
                registry._add(component, file.name)
        return registry

    def find(self, role: str, kind: Any) -> Any:
        """The class of that kind, or an error that says what there is and what is broken."""
        if isinstance(kind, str) and (role, kind) in self.components:
            for problem in self.problems:
                if problem.kind == kind:
                    logging.getLogger("hinfsim").warning("Ignoring part of the plugin %s", problem)
            return self.components[role, kind]
        hint = suggest(str(kind), (cls.kind for cls in self.of_role(role)))
        broken = "".join(f"\nA plugin could not be used. {problem}" for problem in self.problems)
        raise SettingError("kind", f"= {spell(kind)} is not a known {role}. {hint}{broken}")

    def of_role(self, role: str) -> list[Any]:
        return [self.components[key] for key in sorted(self.components) if key[0] == role]

    def _add(self, component: Any, package: str) -> None:
        _require_usable(component)
        holder = self.components.setdefault((component.role, component.kind), component)
        if holder is not component:
            raise InputError(
                f"The {component.role} kind {component.kind} of {package} is already taken by "
                f"{self.packages[holder]}. Give the class another `kind`."
            )
        self.packages.setdefault(component, package)


@functools.cache
def installed() -> Registry:
    """What the installed plugins offer. Use `extended` to add to it."""
    return Registry.discover()


def _package(point: metadata.EntryPoint) -> str:
    return point.dist.name if point.dist else point.name


def _require_usable(cls: Any) -> None:
    if not (isinstance(cls, type) and issubclass(cls, Dataset | Model | Learner | Observer)):
        raise InputError(f"{cls!r} is not a subclass of Dataset, Model, Learner or Observer.")
    if inspect.isabstract(cls):
        raise InputError(f"{cls.__name__} must define {', '.join(cls.__abstractmethods__)}.")
    try:
        annotations = inspect.get_annotations(cls, eval_str=True)
    except NameError as error:  # Python evaluates annotations only when they are asked for.
        raise InputError(f"An annotation of {cls.__name__} fails: {error}.") from None
    if annotations and "__attrs_attrs__" not in vars(cls):
        raise InputError(f"{cls.__name__} needs the decorator @attrs.frozen(kw_only=True).")
    for field in attrs.fields(cls):
        if field.name in ("kind", "role", "requires", "threads", "default"):
            raise InputError(f"{cls.__name__}.{field.name} is no setting; drop its annotation.")
        if field.type is None:
            raise InputError(f"{cls.__name__}.{field.name} needs an annotation, such as float.")


def _components_in(file: Path) -> list[type]:
    """Run a scenario's own Python file. Its public component classes need no hook."""
    try:
        source = file.read_bytes()
    except OSError as error:
        raise SettingError("plugins", f"names {file}: {error.strerror}.") from None
    name = f"hinfsim_local_{hashlib.sha256(source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = ModuleSpec(name, SourceFileLoader(name, str(file)), origin=str(file))
        module = sys.modules[name] = module_from_spec(spec)
        module.__file__ = str(file)
        try:
            exec(compile(source, file, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            lines = traceback.format_exception(type(error), error, error.__traceback__.tb_next)  # type: ignore[union-attr]
            raise SettingError(
                "plugins", f"names {file}, which failed:\n{''.join(lines)}"
            ) from None
    classes = [
        cls
        for label, cls in vars(sys.modules[name]).items()
        if isinstance(cls, type) and issubclass(cls, Component)
        if cls.__module__ == name and not label.startswith("_")
    ]
    bases = {base for cls in classes for base in cls.__mro__[1:] if inspect.isabstract(base)}
    return [cls for cls in classes if cls not in bases]
