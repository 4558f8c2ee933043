"""Where a trace's rows go: into trace.h5, or into memory."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import attrs
import numpy as np

import hinfsim
from hinfsim import Array

from . import layout
from .layout import Group
from .reader import StoredTrace, Timeline, TraceReader, Track

FIRST_BYTES = 1 << 20  # Room that a trace may claim before it needs it.
GROWTH = 8


class MemoryStore:
    def __init__(self, groups: Mapping[str, Group]) -> None:
        self.groups = groups
        self._blocks: dict[str, list[Mapping[str, Array]]] = {name: [] for name in groups}

    def append(self, name: str, block: Mapping[str, Array]) -> None:
        self._blocks[name].append({key: rows.copy() for key, rows in block.items()})

    def sync(self) -> None:
        pass

    def finish(self) -> TraceReader:
        return TraceReader({name: self._track(name) for name in self.groups if self._blocks[name]})

    def _track(self, name: str) -> Track:
        blocks = self._blocks.pop(name)
        whole = {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
        group, steps = self.groups[name], whole["step"]
        timeline = Timeline(len(steps), group.interval, int(steps[-1]))
        return Track(group, timeline, lambda part, i, j: whole[part][i:j])


class FileStore:
    """Rows are written in place. To change its size, the file is written anew and renamed."""

    def __init__(
        self, groups: Mapping[str, Group], path: Path, last_step: int, resume_at: int | None
    ) -> None:
        self.groups = groups
        self.path = path
        self.last_step = last_step
        self._file: BinaryIO | None = None
        self._places: layout.Places = {}
        self._capacities = dict.fromkeys(groups, 0)
        self._counts = dict.fromkeys(groups, 0)
        if resume_at is not None:
            self._take_over(resume_at)

    def append(self, name: str, block: Mapping[str, Array]) -> None:
        steps, start = block["step"], self._counts[name]
        if start + len(steps) > self._capacities[name]:
            self._rewrite(self._room_for(int(steps[-1])))
        sums = [layout.checksums(steps, block[part]) for part in self.groups[name].parts]
        block = {**block, "checksum": np.column_stack(sums)}
        for key, rows in self._places[name].items():
            rows.write(start, block[key])
        rows.file.flush()
        self._counts[name] += len(steps)

    def sync(self) -> None:
        if self._file:
            os.fsync(self._file.fileno())

    def finish(self) -> None:
        """Leave the file at its exact size."""
        try:
            if self._file and self._counts != self._capacities:
                self._rewrite(dict(self._counts))
            self.sync()
        finally:
            if self._file:
                file, self._file = self._file, None
                file.close()

    def _room_for(self, step: int) -> dict[str, int]:
        """Room up to the limit, or up to an eighth of it, or an eighth of that, and so on.

        A generous limit claims no space, and a run that reaches its limit copies few rows.
        """
        bytes_per_step = sum(group.row_bytes / group.interval for group in self.groups.values())
        horizon = self.last_step
        while horizon * bytes_per_step > FIRST_BYTES and horizon // GROWTH > step:
            horizon //= GROWTH
        return {name: group.rows_until(horizon) for name, group in self.groups.items()}

    def _take_over(self, step: int) -> None:
        """Keep the checked rows up to a checkpoint's step, without a last row off its interval."""
        if not self.path.exists():
            raise layout.damage(self.path, "it is missing")
        stored = StoredTrace(self.path)
        if {name: found[0] for name, found in stored.groups.items()} != self.groups:
            raise layout.damage(self.path, "its probes are not those of this run")
        for name, (_, _, datasets) in stored.groups.items():
            track = stored.track(name, step)
            for series in track.values():
                for _ in series.blocks():  # Reading a row checks it.
                    pass
            self._places[name], self._counts[name] = datasets, len(track.timeline)
        self._rewrite(self._room_for(step))

    def _rewrite(self, capacities: dict[str, int]) -> None:
        with hinfsim.replacing(self.path, sync=False) as new:
            places = layout.lay_out(new, self.groups, capacities)
            for name, datasets in places.items():
                for key, rows in datasets.items():
                    for start, stop in rows.part.blocks(0, self._counts[name]):
                        rows.write(start, self._places[name][key].read(start, stop))
                datasets["step"].fill(self._counts[name], capacities[name], layout.UNWRITTEN)
            new.flush()
            os.fsync(new.fileno())
            # After the sync, so that rows can replace this NaN before it ever reaches the disk.
            for name, group in self.groups.items():
                for part in group.parts:
                    places[name][part].fill(self._counts[name], capacities[name], np.nan)
        if self._file:
            self._file.close()
        self._file = self.path.open("r+b")
        self._capacities = capacities
        self._places = {
            name: {key: attrs.evolve(rows, file=self._file) for key, rows in datasets.items()}
            for name, datasets in places.items()
        }
