"""The compiled passes between an RBM's matrix products, imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import binary, draws, steps, units

__all__ = ["binary", "draws", "steps", "units"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f".{name}", __name__)
