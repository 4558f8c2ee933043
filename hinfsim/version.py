"""The version of the code, and of the formats that the core stores."""

from typing import Any

from .support.errors import InputError

__version__ = "0.1.0"

SCENARIO_FORMAT = 1
SUMMARY_FORMAT = 1


def require_format(found: Any, known: int, what: object) -> None:
    """Refuse a stored file from a later release."""
    if type(found) is not int or found < 1:
        raise InputError(f"{what} has the format {found!r}; it must be a whole number from 1.")
    if found > known:
        raise InputError(
            f"{what} has format {found}, and hinfsim {__version__} reads up to format {known}. "
            "Upgrade hinfsim."
        )
