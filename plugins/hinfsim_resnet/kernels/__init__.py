"""The compiled code. Every module here but `plan` imports numba, so each loads on first use."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import decoupled, derivatives, descent, feedback, full, prior, rows

__all__ = ["decoupled", "derivatives", "descent", "feedback", "full", "prior", "rows"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return importlib.import_module(f".{name}", __name__)
