"""Settings: declared once, with their type, range and help, and checked wherever they are set."""

import contextlib
import functools
import json
import numbers
import operator
import types
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np

from .errors import SettingError, suggest

type Table = dict[str, Any]

_BOUNDS = {
    "above": operator.gt,
    "at least": operator.ge,
    "below": operator.lt,
    "at most": operator.le,
}
_NOUNS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
}


def setting(
    default: Any = attrs.NOTHING,
    *,
    help: str,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> Any:
    """Declare a field of a component, which becomes a key of its table in a scenario.

    The annotation may be `bool`, `int`, `float`, `str`, `Path`, a `Literal`, `tuple[T, ...]`,
    `dict[str, T]`, another attrs class, or a union or alias of these. The bounds apply to each
    number in the value, and infinity is allowed only where a bound is `at_most=math.inf`. A default
    of `None` means that the component chooses.
    """
    limits = zip(_BOUNDS, (above, at_least, below, at_most), strict=True)
    return attrs.field(
        default=attrs.Factory(default.copy) if isinstance(default, dict) else default,
        converter=attrs.Converter(
            lambda value, owner, field: _conform_field(value, type(owner), field),
            takes_self=True,
            takes_field=True,
        ),
        metadata={"help": help, "bounds": {word: x for word, x in limits if x is not None}},
    )


def settings_of(cls: type) -> list[attrs.Attribute[Any]]:
    """The fields that a scenario may set."""
    return [field for field in attrs.fields(cls) if field.metadata.get("setting", field.init)]


def allowed(cls: type, field: attrs.Attribute[Any]) -> str:
    """What a setting accepts, in words."""
    bounds = field.metadata.get("bounds", {})
    limits = " and ".join(f"{word} {x:.15g}" for word, x in bounds.items() if x != np.inf)
    noun = _describe(_annotations(cls)[field.name], f" {limits}" if limits else "")
    return noun + (", or inf" if bounds.get("at most") == np.inf else "")


def from_table[Settings](cls: type[Settings], table: Mapping[str, Any], owner: str) -> Settings:
    """Build `cls` from a table of a scenario, refusing unknown and missing keys."""
    fields = {field.name: field for field in settings_of(cls)}
    for key in table:
        if key not in fields:
            raise SettingError(key, f"is not a setting of {owner}. {suggest(str(key), fields)}")
    for key, field in fields.items():
        if field.default is attrs.NOTHING and key not in table:
            raise SettingError(key, f"is missing; {owner} needs {allowed(cls, field)} there.")
    return cls(**{key: _conform_field(value, cls, fields[key]) for key, value in table.items()})


def to_table(settings: Any) -> Table:
    """The inverse of `from_table`. TOML has no null, so a setting that is None is left out."""
    values = {field.name: getattr(settings, field.name) for field in settings_of(type(settings))}
    return {key: _plain(value) for key, value in values.items() if value is not None}


@contextlib.contextmanager
def within(table: str) -> Iterator[None]:
    """Put a table's name in front of the key of any setting error."""
    try:
        yield
    except SettingError as error:
        raise SettingError(f"{table}.{error.key}", error.problem) from None


def spell(value: Any) -> str:
    """A value much as a scenario would write it, cut to a length that suits a message."""
    text = repr(value) if isinstance(value, float) else _json(value)
    return text if len(text) <= 80 else text[:79] + "…"


def _json(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False, default=str)


def _plain(value: Any) -> Any:
    if attrs.has(type(value)):
        return to_table(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


@functools.cache
def _annotations(cls: type) -> dict[str, Any]:
    return typing.get_type_hints(cls)


class _MismatchError(Exception):
    pass


def _conform_field(value: Any, cls: type, field: attrs.Attribute[Any]) -> Any:
    if value is field.default:
        return value
    try:
        with within(field.name):
            return _conform(value, _annotations(cls)[field.name], field.metadata.get("bounds", {}))
    except _MismatchError:
        problem = f"= {spell(value)} is not allowed; it must be {allowed(cls, field)}."
        raise SettingError(field.name, problem) from None


def _conform(value: Any, annotation: Any, bounds: Mapping[str, float]) -> Any:
    """`value` as the annotated type. Nothing is coerced that could change its meaning."""
    if isinstance(annotation, typing.TypeAliasType):
        return _conform(value, annotation.__value__, bounds)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(value, np.generic):
        value = value.item()
    if origin is typing.Union:
        for option in arguments:
            with contextlib.suppress(_MismatchError):
                return _conform(value, option, bounds)
    elif origin is Literal:
        if any(type(value) is type(choice) and value == choice for choice in arguments):
            return value
    elif origin is tuple:
        if isinstance(value, list | tuple | range) or np.ndim(value) > 0:
            return tuple(_conform(item, arguments[0], bounds) for item in value)
        if isinstance(value, str):  # One name can only mean a list of that name.
            return (_conform(value, arguments[0], bounds),)
    elif origin is dict:
        if isinstance(value, Mapping):
            return {key: _conform(item, arguments[1], bounds) for key, item in value.items()}
    elif annotation in (int, float):
        return _conform_number(value, annotation, bounds)
    elif annotation is Path:
        if isinstance(value, str | Path) and "\0" not in str(value):
            return Path(value).absolute()
    elif annotation is Any or isinstance(value, origin or annotation):
        return value
    elif attrs.has(annotation) and isinstance(value, Mapping):
        return from_table(annotation, value, f"a {annotation.__name__.lower()}")
    raise _MismatchError


def _conform_number(value: Any, annotation: type, bounds: Mapping[str, float]) -> Any:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise _MismatchError
    number: Any = value
    is_whole = isinstance(value, int) or annotation is int
    if is_whole and not (abs(number) < 2**63 and number == int(number)):
        raise _MismatchError
    if not np.isfinite(float(number)) and number != bounds.get("at most"):
        raise _MismatchError
    if not all(_BOUNDS[word](number, limit) for word, limit in bounds.items()):
        raise _MismatchError
    return annotation(number)


def _describe(annotation: Any, limits: str) -> str:
    if isinstance(annotation, typing.TypeAliasType):
        return _describe(annotation.__value__, limits)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Union:
        options = [option for option in arguments if option is not types.NoneType]
        return ", or ".join(_describe(option, limits) for option in options)
    if origin is Literal:
        return " or ".join(map(spell, arguments))
    if origin is tuple:
        return f"a list in [brackets] (each item {_describe(arguments[0], limits)})"
    if origin is dict:
        return f"a table, each value {_describe(arguments[1], limits)}"
    if attrs.has(annotation):
        return f"a table with {', '.join(field.name for field in settings_of(annotation))}"
    noun = _NOUNS.get(annotation, "any value" if annotation is Any else annotation.__name__)
    return noun + (limits if annotation in (int, float) else "")
