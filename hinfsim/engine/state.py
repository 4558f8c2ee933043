"""A run's arrays, and the snapshot of a run that a checkpoint stores."""

import cmath
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from ..data.encoding import Array
from ..data.schema import Schema
from ..support.errors import InputError
from ..support.settings import Table
from .stop import estimate


class State(dict[str, Array]):
    """Named arrays. Assigning to one copies into it, so its shape and type never change."""

    def __missing__(self, name: str) -> Array:
        raise KeyError(f"{name!r} is not in the state; return it from initial_state().")

    def __setitem__(self, name: str, value: Any) -> None:
        if value is not self[name]:
            try:
                np.copyto(self[name], value)
            except (TypeError, ValueError) as error:
                error.add_note(f"{name!r} keeps its initial shape and type: 0.0 is a float, 0 not.")
                raise

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (dict(self),)

    def declare(self, arrays: Mapping[str, Any]) -> None:
        for name, value in arrays.items():
            if name in self or not str(name).isidentifier():
                raise InputError(f"A state array cannot be called {name!r}.")
            try:
                array = np.array(value, order="C")
            except ValueError:
                array = np.array(None)
            if array.dtype.kind not in "biufc":
                raise InputError(f"The state {name!r} must be one number, or one array of numbers.")
            self.update({name: array})

    def first_not_finite(self) -> str | None:
        for name, array in self.items():
            # A sum of squares is quicker, and only overflow can make it a false alarm.
            size = np.vdot(array, array) if array.ndim else array.item()
            if not cmath.isfinite(size) and not np.isfinite(array).all():
                return name
        return None


@attrs.frozen(kw_only=True, eq=False)
class Snapshot:
    """All that resuming and predicting need."""

    step: int
    state: Mapping[str, Array]
    generator: Table
    schema: Schema
    settings: Table
    data_digest: str
    exhibits: Mapping[str, Array]

    @property
    def estimate(self) -> Array:
        return estimate(self.state)
