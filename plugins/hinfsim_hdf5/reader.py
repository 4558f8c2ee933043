"""Reads a trace a block at a time, and checks each row that it hands out.

trace = hinfsim.load("runs/letters").trace
trace["loss"].steps, trace["loss"]["value"][:]
trace["covariance"]["layer_3"][:, 0]       # neuron 0: (step, row, column)
"""

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from hinfsim import Array, suggest

from . import layout
from .layout import Group, Part, Rows


@attrs.frozen
class Timeline:
    """The step of each row, in no memory: multiples of an interval, but for the last."""

    count: int
    interval: int
    last: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, key: Any) -> Any:
        rows = _chosen(key, self.count)
        return np.where(rows == self.count - 1, self.last, rows * self.interval)[()]


def _chosen(key: Any, count: int) -> Array:
    """`np.arange(count)[key]`, without the whole range."""
    if isinstance(key, slice):
        return np.arange(*key.indices(count))
    rows = np.asarray(key)
    if rows.dtype.kind not in "iu":
        return np.arange(count)[key]
    if ((rows < -count) | (rows >= count)).any():
        raise IndexError(f"There are {count} rows.")
    return np.where(rows < 0, rows + count, rows)


class Series:
    """One part of a probe over time. Index it like an array whose first axis is the row."""

    def __init__(self, part: Part, timeline: Timeline, read: Callable[[int, int], Array]) -> None:
        self.timeline = timeline
        self.axes = ("step", *part.axes)
        self.shape = (len(timeline), *part.shape)
        self.dtype = part.dtype
        self._part = part
        self._read = read

    @property
    def steps(self) -> Array:
        return self.timeline[:]

    def __len__(self) -> int:
        return len(self.timeline)

    def __repr__(self) -> str:
        return f"Series({', '.join(map('{}: {}'.format, self.axes, self.shape, strict=True))})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) else (key,)
        if first is Ellipsis:
            first, rest = slice(None), [first, *rest]
        rows = _chosen(first, len(self))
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
        if isinstance(rows, slice) and rows.step is None:
            start, stop, _ = rows.indices(len(self))
            yield from (self._read(*block) for block in self._part.blocks(start, stop))
            return
        rows = _chosen(rows, len(self))
        # Skipping costs a call, so short gaps are read through.
        gaps = np.diff(rows)
        breaks = (gaps < 0) | ((gaps - 1) * self._part.row_bytes > 1 << 16)
        for stretch in np.split(rows, np.flatnonzero(breaks) + 1) if len(rows) else ():
            for start, stop in self._part.blocks(int(stretch[0]), int(stretch[-1]) + 1):
                wanted = stretch[np.searchsorted(stretch, start) : np.searchsorted(stretch, stop)]
                yield self._read(start, stop)[wanted - start]


class _Named[Item](Mapping[str, Item]):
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

    def __init__(
        self, group: Group, timeline: Timeline, read: Callable[[str, int, int], Array]
    ) -> None:
        self.timeline = timeline
        self._items = {
            name: Series(part, timeline, functools.partial(read, name))
            for name, part in group.parts.items()
        }

    @property
    def steps(self) -> Array:
        return self.timeline[:]


class TraceReader(_Named[Track]):
    """A `Track` for each probe. It shows the rows that there were when it was opened."""

    def __init__(self, tracks: Mapping[str, Track]) -> None:
        self._items = tracks

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open a trace.h5, or the one in a run folder. The run may still be writing it."""
        path = Path(path, layout.FILE_NAME) if Path(path).is_dir() else Path(path)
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
        wanted = capacity if last_step is None else last_step // group.interval + 1
        timeline = self._timeline(name, min(wanted, capacity))
        if last_step is not None and timeline.last != last_step - last_step % group.interval:
            raise layout.damage(self.path, f"{name} lacks rows up to step {last_step}")
        track = Track(group, timeline, functools.partial(self._read, name, datasets, timeline))
        if timeline:
            next(iter(track.values()))[-1]  # Only its row's checksum can vouch for the last step.
        return track

    def _timeline(self, name: str, most: int) -> Timeline:
        group, _, datasets = self.groups[name]
        count, last, first_stray = 0, layout.UNWRITTEN, most
        for start, stop in datasets["step"].part.blocks(0, most):
            steps = datasets["step"].read(start, stop)
            steps = steps[np.logical_and.accumulate(steps != layout.UNWRITTEN)]
            strays = np.flatnonzero(steps != np.arange(start, start + len(steps)) * group.interval)
            first_stray = min([first_stray, *(start + strays[:1])])
            count, last = start + len(steps), int(steps[-1]) if len(steps) else last
            if count < stop:
                break
        if first_stray < count - 1:
            raise layout.damage(self.path, f"the steps of {name} are out of order")
        return Timeline(count, group.interval, last)

    def _read(
        self,
        name: str,
        datasets: dict[str, Rows],
        timeline: Timeline,
        part: str,
        start: int,
        stop: int,
    ) -> Array:
        values, steps = datasets[part].read(start, stop), timeline[start:stop]
        column, table = list(datasets).index(part), datasets["checksum"]
        stored = [table.read(*block)[:, column].copy() for block in table.part.blocks(start, stop)]
        wrong = layout.checksums(steps, values) != np.concatenate(stored)
        if wrong.any():
            step = steps[wrong.argmax()]
            raise layout.damage(self.path, f"{name}/{part} at step {step} fails its checksum")
        return values
