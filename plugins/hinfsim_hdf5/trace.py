"""The trace observer: which probes are recorded, and when."""

import time
from pathlib import Path
from typing import ClassVar, Literal, Self

import attrs
import numpy as np

from hinfsim import Array, Observer, Probe, Run, SettingError, Watcher, setting, suggest

from .layout import BLOCK_BYTES, FILE_NAME, Group, Part
from .reader import TraceReader
from .stores import FileStore, MemoryStore

WRITE_SECONDS = 1.0  # How far a live reader may lag.
BUFFER_ROWS = 4096

type Interval = int | Literal["epoch", False]


@attrs.frozen(kw_only=True)
class Trace(Observer):
    """Records probes over time in trace.h5. The loss is recorded unless it is set to false."""

    default: ClassVar[bool] = True

    every: dict[str, Interval] = setting(
        {}, at_least=1, help="For each probe, the steps between its rows."
    )
    layers: tuple[int, ...] | None = setting(
        None, at_least=1, help="Of probes that have layers, record these only."
    )
    optional: tuple[str, ...] = setting((), help="Probes to pass over if the learner lacks them.")

    def prepare(self, run: Run) -> Self:
        probes = run.probes()
        for name, every in self.every.items():
            if every and name not in probes and name not in self.optional:
                problem = (
                    f"is not a probe of {run.model.kind} or {run.learner.kind}. "
                    f"{suggest(name, probes)} Or list it in optional."
                )
                raise SettingError(f"every.{name}", problem)
        if self.layers is not None:
            parts = dict.fromkeys(probe.part for group in probes.values() for probe in group)
            known = [part.removeprefix("layer_") for part in parts if part.startswith("layer_")]
            if not self.layers or not set(map(str, self.layers)) <= set(known):
                problem = f"= {list(self.layers)} must name layers. {suggest('', known)}"
                raise SettingError("layers", problem)
        interval = run.model.loss_interval
        loss: Interval = interval if interval > 1 and run.steps_per_epoch == 1 else "epoch"
        return attrs.evolve(self, every={"loss": loss, **self.every})

    def size(self, run: Run) -> float:
        last_step = run.last_step
        groups = [buffer.group for buffer in self._buffers(run).values()]
        return sum(group.row_bytes * group.rows_until(last_step) for group in groups)

    def open(self, run: Run) -> Watcher:
        return _Recorder(run, self._buffers(run), self.every["loss"] == "epoch")

    @classmethod
    def recall(cls, folder: Path) -> TraceReader | None:
        return TraceReader.open(folder) if (folder / FILE_NAME).exists() else None

    def _buffers(self, run: Run) -> dict[str, _Buffer]:
        probes, buffers = run.probes(), {}
        layers = self.layers and [f"layer_{number}" for number in self.layers]
        for name, every in self.every.items():
            parts = [
                probe
                for probe in probes.get(name, ())
                if not (layers and probe.part.startswith("layer_")) or probe.part in layers
            ]
            if every and parts:
                buffers[name] = _Buffer(parts, run.steps_per_epoch if every == "epoch" else every)
        return buffers


class _Buffer:
    """One probe's rows, until there are enough to be worth a write."""

    def __init__(self, probes: list[Probe], interval: int) -> None:
        self.probes = probes
        self.group = Group(interval, {probe.part: _describe(probe) for probe in probes})
        self.capacity = max(1, min(BUFFER_ROWS, BLOCK_BYTES // self.group.row_bytes))
        self.arrays = {
            name: np.empty((self.capacity, *part.shape), part.dtype)
            for name, part in self.group.datasets.items()
            if name != "checksum"
        }
        self.count = 0
        self.latest_step = -1

    def record(self, step: int) -> None:
        for probe in self.probes:
            self.arrays[probe.part][self.count] = probe.read()
        self.arrays["step"][self.count] = self.latest_step = step
        self.count += 1

    def drain(self) -> dict[str, Array]:
        count, self.count = self.count, 0
        return {name: rows[:count] for name, rows in self.arrays.items()}


def _describe(probe: Probe) -> Part:
    value = np.asarray(probe.read())
    suffix = "" if probe.part == "value" else f"_{probe.part}"
    axes = probe.axes or tuple(f"axis_{i}{suffix}" for i in range(value.ndim))
    if len(axes) != value.ndim or value.dtype.kind not in "biuf":
        problem = f"must give real numbers on the axes {axes}, not {value.dtype} {value.shape}."
        raise SettingError(f"every.{probe.name}", problem)
    # Always floats, so that an unwritten row can be NaN.
    return Part(value.shape, "<f4" if value.dtype == np.float32 else "<f8", tuple(axes))


class _Recorder(Watcher):
    def __init__(self, run: Run, buffers: dict[str, _Buffer], loss_each_epoch: bool) -> None:
        self.buffers = buffers
        # The learner hands back each epoch's loss, so no span need end for it.
        self.loss_each_epoch = loss_each_epoch
        groups = {name: buffer.group for name, buffer in buffers.items()}
        self.intervals = {
            group.interval
            for name, group in groups.items()
            if not (name == "loss" and loss_each_epoch)
        }
        self.store: FileStore | MemoryStore = MemoryStore(groups)
        if run.folder and groups:
            resume_at = run.step if run.resumed else None
            self.store = FileStore(groups, run.folder / FILE_NAME, run.last_step, resume_at)
        if run.resumed:
            for buffer in buffers.values():
                buffer.latest_step = run.step - run.step % buffer.group.interval
        self.written_at = -np.inf

    def wants_losses(self) -> bool:
        return self.loss_each_epoch

    def due(self, run: Run) -> int | None:
        return min(((run.step // n + 1) * n for n in self.intervals), default=None)

    def observe(self, run: Run) -> None:
        for name, buffer in self.buffers.items():
            is_due = run.step % buffer.group.interval == 0 or run.status != "running"
            if is_due and buffer.latest_step < run.step:
                buffer.record(run.step)
                if buffer.count == buffer.capacity:
                    self._write(name)

    def after_span(self, run: Run, steps: Array, losses: Array) -> None:
        if self.loss_each_epoch and len(losses):
            self._write("loss")
            self.store.append("loss", {"value": losses, "step": steps})
            self.buffers["loss"].latest_step = int(steps[-1])
        if time.monotonic() - self.written_at > WRITE_SECONDS:
            self._write(*self.buffers)
            self.written_at = time.monotonic()

    def flush(self) -> None:
        self._write(*self.buffers)
        self.store.sync()

    def close(self, run: Run) -> None:
        self._write(*self.buffers)
        if reader := self.store.finish():
            run.records["trace"] = reader

    def _write(self, *names: str) -> None:
        for name in names:
            if self.buffers[name].count:
                self.store.append(name, self.buffers[name].drain())
