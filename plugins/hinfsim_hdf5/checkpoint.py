"""checkpoint.h5: a whole run in one sealed file, with no pickle in it."""

import hashlib
import io
import json
import logging
import time
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np

import hinfsim
from hinfsim import Array, Checkpointer, InputError, Run, Schema, Snapshot, Watcher, setting

FORMAT = 1
LATEST, PREVIOUS = "checkpoint.h5", "checkpoint.previous.h5"
USER_BLOCK = 512  # HDF5 leaves this much of the file to us. Its own checksums skip the data.


@attrs.frozen(kw_only=True)
class Checkpoint(Checkpointer):
    """Saves the run at its start, at its end, and at intervals, so that it can be resumed."""

    default: ClassVar[bool] = True

    seconds: float = setting(60.0, at_least=0, at_most=np.inf, help="Time between checkpoints.")
    steps: int | None = setting(None, at_least=1, help="Also save at each multiple of this step.")

    def size(self, run: Run) -> float:
        copies = 2 if run.folder else 0  # The latest and the previous.
        return copies * sum(array.nbytes for array in run.state.values())

    def open(self, run: Run) -> Watcher:
        return _Saver(self, run.folder)

    @classmethod
    def restore(cls, folder: Path) -> Snapshot | None:
        damaged = []
        # The latest is tried again in case a live run renamed both files meanwhile.
        for name in (LATEST, PREVIOUS, LATEST):
            try:
                image = (folder / name).read_bytes()
            except FileNotFoundError, NotADirectoryError:
                continue
            if image[:USER_BLOCK] != _seal(memoryview(image)):
                damaged.append(name)
                continue
            snapshot = _decode(image, folder / name)
            if damaged:
                logging.getLogger("hinfsim").warning(
                    "%s is damaged; using the checkpoint before it, of step %d.",
                    folder / LATEST,
                    snapshot.step,
                )
            return snapshot
        if damaged:
            raise InputError(
                f"{folder / damaged[0]} is damaged, and there is no sound checkpoint before it. "
                f"To repeat the run: hinfsim run {folder / 'scenario.toml'}"
            )
        return None


class _Saver(Watcher):
    def __init__(self, settings: Checkpoint, folder: Path | None) -> None:
        self.settings = settings
        self.folder = folder
        self.saved_at = time.monotonic()
        self.saved_step = -1

    def due(self, run: Run) -> int | None:
        interval = self.settings.steps
        return (run.step // interval + 1) * interval if interval else None

    def observe(self, run: Run) -> None:
        # The last checkpoint waits for `close`, when the metrics' exhibits are ready.
        if run.status != "running" or run.step == self.saved_step:
            return
        if run.step == 0 or not run.is_ruined():  # A good checkpoint is never replaced by a ruin.
            self._save(run)

    def after_span(self, run: Run, steps: Array, losses: Array) -> None:
        if time.monotonic() - self.saved_at >= self.settings.seconds:
            self.observe(run)

    def close(self, run: Run) -> None:
        if run.status not in ("diverged", "failed"):
            self._save(run)

    def _save(self, run: Run) -> None:
        if self.folder is None:
            return
        for watcher in run.watchers:  # A checkpoint must never be ahead of the trace.
            watcher.flush()
        with hinfsim.replacing(self.folder / LATEST, backup=self.folder / PREVIOUS) as file:
            file.write(_encode(run.snapshot()))
        self.saved_at, self.saved_step = time.monotonic(), run.step


def _seal(image: memoryview) -> bytes:
    digest = hashlib.sha256(image[USER_BLOCK:]).hexdigest()
    return f"hinfsim checkpoint, sha256 {digest}\n".encode().ljust(USER_BLOCK, b"\0")


def _encode(snapshot: Snapshot) -> memoryview:
    import h5py

    # libhdf5 writes to memory only: it can crash the process when a disk is full.
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver="v110", userblock_size=USER_BLOCK) as file:
        file.attrs.update(format=FORMAT, step=snapshot.step, data_digest=snapshot.data_digest)
        file["settings"] = json.dumps(snapshot.settings)
        file["schema"] = json.dumps(snapshot.schema.to_table())
        file["generator"] = json.dumps(snapshot.generator)
        file.create_group("state").update(snapshot.state)
        file.create_group("exhibits").update(snapshot.exhibits)
    image = buffer.getbuffer()
    image[:USER_BLOCK] = _seal(image)
    return image


def _decode(image: bytes, path: Path) -> Snapshot:
    import h5py

    with h5py.File(io.BytesIO(image), "r") as file:
        hinfsim.require_format(int(file.attrs["format"]), FORMAT, path)
        return Snapshot(
            step=int(file.attrs["step"]),
            data_digest=file.attrs["data_digest"],
            settings=json.loads(file["settings"][()]),
            schema=Schema.from_table(json.loads(file["schema"][()])),
            generator=json.loads(file["generator"][()]),
            state=_arrays(file["state"]),
            exhibits=_arrays(file["exhibits"]),
        )


def _arrays(group: Any) -> dict[str, Array]:
    return {name: dataset[...] for name, dataset in group.items()}
