"""Describes components and their settings, for `hinfsim list` and the reference in the docs."""

import inspect
from operator import attrgetter

import attrs

from ..support.settings import allowed, settings_of, spell

ROLES = ("dataset", "model", "learner", "observer")
SETTINGS_HEADER = ("setting", "default", "allowed", "meaning")


def description(cls: type) -> str:
    return inspect.cleandoc(cls.__doc__ or "")


def headline(cls: type) -> str:
    return " ".join(description(cls).split("\n\n")[0].split())


def settings_rows(cls: type) -> list[tuple[str, str, str, str]]:
    """A row for each setting: the class's own first, then those that it inherits."""
    fields = sorted(settings_of(cls), key=attrgetter("inherited"))
    return [
        (f.name, _default(f.default), allowed(cls, f), f.metadata.get("help", "")) for f in fields
    ]


def _default(value: object) -> str:
    if value is attrs.NOTHING:
        return "required"
    if isinstance(value, attrs.Factory):  # type: ignore[arg-type]
        value = None if value.takes_self else value.factory()  # type: ignore[attr-defined]
    return "-" if value is None else spell(value)
