"""Errors that are the user's to mend, and the words that help with it."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A scenario, table or stored file cannot be used. The message is all that the user sees."""


class SettingError(InputError):
    """One setting is wrong. A component names its own key; the core adds the table and file."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key} {self.problem}"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them."""
    names = {name.casefold(): name for name in known}
    if nearest := difflib.get_close_matches(word.casefold(), names, n=1):
        return f"Did you mean {names[nearest[0]]}?"
    shown = list(names.values())[:30]
    more = ", …" if len(names) > len(shown) else ""
    return f"Choose from: {', '.join(shown)}{more}." if shown else "There are none."


def returned[Returned](value: Returned, expected: type, owner: object, method: str) -> Returned:
    """What a plugin's method returned, which is None if its author forgot to."""
    if not isinstance(value, expected):
        found = type(value).__name__ if value is not None else None
        raise InputError(
            f"{type(owner).__name__}.{method}() must return a {expected.__name__}, not {found}."
        )
    return value
