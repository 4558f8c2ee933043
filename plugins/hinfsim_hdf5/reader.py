"""Reads a trace a block at a time, and checks each row that it hands out.

trace = hinfsim.load("runs/letters").trace
trace["loss"].steps, trace["loss"]["value"][:]
trace["covariance"]["layer_3"][:, 0]       # neuron 0: (step, row, column)
"""

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from hinfsim import Array, suggest

from . import layout
from .layout import Group, Part, Rows

Item = TypeVar("Item")


class Series:
    """One part of a probe over time. Index it like an array whose first axis is the row."""

    def __init__(self, part: Part, steps: Array, read: Callable[[int, int], Array]) -> None:
        self.steps = steps
        self.axes = ("step", *part.axes)
        self.shape = (len(steps), *part.shape)
        self.dtype = part.dtype
        self._part = part
        self._read = read

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        return f"Series({', '.join(map('{}: {}'.format, self.axes, self.shape))})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) else (key,)
        if first is Ellipsis:
            first, rest = slice(None), [first, *rest]
        rows = np.arange(len(self))[first]
        if rows.ndim == 0:
            return self._read(int(rows), int(rows) + 1)[(0, *rest)]
        within = (slice(None), *rest)
        shape = np.empty((0, *self._part.shape))[within].shape[1:]
        selected, filled = np.empty((len(rows), *shape), self.dtype), 0
        for block in self.blocks(rows):
            selected[filled : filled + len(block)] = block[within]
            filled += len(block)
        return selected

    def blocks(self, rows: Any = slice(None)) -> Iterator[Array]:
        """The chosen rows in order, a few megabytes at a time."""
        rows = np.arange(len(self))[rows]
        # Skipping costs a call, so short gaps are read through.
        gaps = np.diff(rows)
        breaks = (gaps < 0) | ((gaps - 1) * self._part.row_bytes > 1 << 16)
        for stretch in np.split(rows, np.flatnonzero(breaks) + 1) if len(rows) else ():
            for start, stop in self._part.blocks(int(stretch[0]), int(stretch[-1]) + 1):
                wanted = stretch[np.searchsorted(stretch, start) : np.searchsorted(stretch, stop)]
                yield self._read(start, stop)[wanted - start]


class _Named(Mapping[str, Item], Generic[Item]):
    """A mapping that answers a wrong name with the right ones."""

    _items: Mapping[str, Item]

    def __getitem__(self, name: str) -> Item:
        if name not in self._items:
            raise KeyError(f"{name} is not in the trace. {suggest(str(name), self._items)}")
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


class Track(_Named[Series]):
    """One probe: its `steps`, and a `Series` for each part. A sole part is called "value"."""

    def __init__(self, group: Group, steps: Array, read: Callable[[str, int, int], Array]) -> None:
        self.steps = steps
        self._items = {
            name: Series(part, steps, functools.partial(read, name))
            for name, part in group.parts.items()
        }


class TraceReader(_Named[Track]):
    """A `Track` for each probe. It shows the rows that there were when it was opened."""

    def __init__(self, tracks: Mapping[str, Track]) -> None:
        self._items = tracks

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open a trace.h5, or the one in a run folder. The run may still be writing it."""
        path = Path(path, "trace.h5") if Path(path).is_dir() else Path(path)
        stored = StoredTrace(path)
        return cls({name: stored.track(name) for name in stored.groups})


class StoredTrace:
    """An open trace file. It stays readable when the run replaces it with a larger one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        file = path.open("rb")
        weakref.finalize(self, file.close)
        self.groups = layout.survey(file, path)

    def track(self, name: str, last_step: int | None = None) -> Track:
        """A probe's written rows, or exactly those on its interval up to `last_step`."""
        group, capacity, datasets = self.groups[name]
        if last_step is None:
            steps = datasets["step"].read(0, capacity)
            unwritten = steps == layout.UNWRITTEN
            steps = steps[: unwritten.argmax()] if unwritten.any() else steps
        else:
            steps = np.arange(0, last_step + 1, group.interval)
            if len(steps) > capacity or (datasets["step"].read(0, len(steps)) != steps).any():
                raise layout.damage(self.path, f"{name} lacks rows up to step {last_step}")
        track = Track(group, steps, functools.partial(self._read, name, datasets, steps))
        if len(steps):
            # Only the last step can be off the interval, and its row's checksum covers it.
            if (steps[:-1] != np.arange(len(steps) - 1) * group.interval).any():
                raise layout.damage(self.path, f"the steps of {name} are out of order")
            next(iter(track.values()))[-1]
        return track

    def _read(
        self, name: str, datasets: dict[str, Rows], steps: Array, part: str, start: int, stop: int
    ) -> Array:
        values = datasets[part].read(start, stop)
        column, table = list(datasets).index(part), datasets["checksum"]
        stored = [table.read(*block)[:, column].copy() for block in table.part.blocks(start, stop)]
        wrong = layout.checksums(steps[start:stop], values) != np.concatenate(stored)
        if wrong.any():
            step = steps[start + wrong.argmax()]
            raise layout.damage(self.path, f"{name}/{part} at step {step} fails its checksum")
        return values
