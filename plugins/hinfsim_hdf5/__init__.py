"""Traces and checkpoints in HDF5, the trace reader, and `hinfsim inspect`."""

from typing import Any

from hinfsim import Component, hookimpl

from .checkpoint import Checkpoint
from .inspection import inspect
from .reader import Series, Timeline, TraceReader, Track
from .trace import Trace

__all__ = ["Checkpoint", "Series", "Timeline", "Trace", "TraceReader", "Track"]


@hookimpl
def hinfsim_components() -> list[type[Component]]:
    return [Trace, Checkpoint]


@hookimpl
def hinfsim_commands() -> list[Any]:
    return [inspect]
