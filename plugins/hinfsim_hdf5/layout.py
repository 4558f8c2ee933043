"""Where everything is in trace.h5.

Every dataset is contiguous and allocated in advance, so rows are plain writes at known offsets and
HDF5's metadata never changes. No kill can damage such a file, and anyone may read it meanwhile.
"""

import collections
import contextlib
import io
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import attrs
import numpy as np

import hinfsim
from hinfsim import Array, InputError

FORMAT = 1
FILE_NAME = "trace.h5"
BLOCK_BYTES = 1 << 23  # How much of a trace is in memory at a time.
UNWRITTEN = -1


@attrs.frozen
class Part:
    """One dataset of a group: the shape, type and axes of each of its rows."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any] = attrs.field(converter=np.dtype)
    axes: tuple[str, ...] = ()

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def blocks(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Ranges of rows that are small enough to hold."""
        size = max(1, BLOCK_BYTES // max(1, self.row_bytes))
        return ((first, min(first + size, stop)) for first in range(start, stop, size))


@attrs.frozen
class Group:
    """One probe's group."""

    interval: int
    parts: Mapping[str, Part]

    @property
    def datasets(self) -> dict[str, Part]:
        """All that has rows, in the order of writing: a row counts once its step is there."""
        checksum = Part((len(self.parts),), "<u8", ("part",))
        return {**self.parts, "checksum": checksum, "step": Part((), "<i8")}

    @property
    def row_bytes(self) -> int:
        return sum(part.row_bytes for part in self.datasets.values())

    def rows_until(self, last_step: int) -> int:
        """Step 0, each multiple of the interval, and the last step."""
        return 1 - (-last_step // self.interval)


def checksums(steps: Array, values: Array) -> Array:
    """For each row, its step plus the sum of its values' bit patterns, modulo 2⁶⁴."""
    words = values.reshape(len(steps), -1).view(f"u{values.itemsize}")
    return words.sum(axis=1, dtype=np.uint64) + steps.astype(np.uint64)


@attrs.frozen
class Rows:
    """A dataset's rows in an open file."""

    file: BinaryIO
    offset: int
    part: Part

    def read(self, start: int, stop: int) -> Array:
        rows = np.empty((stop - start, *self.part.shape), self.part.dtype)
        self.file.seek(self.offset + start * self.part.row_bytes)
        if self.file.readinto(rows.reshape(-1).view(np.uint8)) != rows.nbytes:  # type: ignore[attr-defined]
            raise damage(self.file.name, "it is cut short")
        return rows

    def write(self, start: int, rows: Array) -> None:
        self.file.seek(self.offset + start * self.part.row_bytes)
        self.file.write(rows.reshape(-1).view(np.uint8).data)

    def fill(self, start: int, stop: int, value: float) -> None:
        block = None
        for first, last in self.part.blocks(start, stop):
            if block is None:
                block = np.full((last - first, *self.part.shape), value, self.part.dtype)
            self.write(first, block[: last - first])


type Places = dict[str, dict[str, Rows]]  # By group, and then by dataset.


def damage(path: object, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged: {cause}. The checkpoint does not depend on it: run the folder's "
        "scenario.toml again, or resume with --set observers.trace=false."
    )


def lay_out(file: BinaryIO, groups: Mapping[str, Group], capacities: Mapping[str, int]) -> Places:
    """Write the metadata of a trace with room for so many rows. The rows are the caller's job."""
    import h5py

    places: Places = {}
    metadata = _Sparse()  # libhdf5 writes to memory only: it can crash when a disk is full.
    with h5py.File(metadata, "w", libver="v110") as root:
        root.attrs["format"] = FORMAT
        root.attrs["probes"] = _text(groups)
        for name, group in groups.items():
            offsets = _lay_out_group(root.create_group(name), group, capacities[name])
            places[name] = {key: Rows(file, offsets[key], p) for key, p in group.datasets.items()}
    for number, page in metadata.pages.items():
        file.seek(number * _Sparse.PAGE)
        file.write(page)
    file.truncate(metadata.size)
    # Else ext4 writes the whole file out when it is renamed. Not every system has the call.
    with contextlib.suppress(AttributeError, OSError):
        os.posix_fallocate(file.fileno(), 0, metadata.size)
    return places


def _lay_out_group(node: Any, group: Group, capacity: int) -> dict[str, int]:
    import h5py

    node.attrs.update(interval=group.interval, parts=_text(group.parts))
    datasets = {}
    for name, part in group.datasets.items():
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        datasets[name] = node.create_dataset(
            name, (capacity, *part.shape), part.dtype, dcpl=creation, fill_time="never"
        )
        datasets[name].attrs["axes"] = _text(part.axes)
    _name_axes(node, group, datasets)
    return {name: dataset.id.get_offset() or 0 for name, dataset in datasets.items()}


def _name_axes(node: Any, group: Group, datasets: Mapping[str, Any]) -> None:
    """Attach a dimension scale to every axis, from which xarray takes its name.

    This writes the attributes of HDF5's convention itself: `attach_scale` rewrites a scale's whole
    list of users each time, which takes minutes for thousands of layers.
    """
    import h5py

    scales = {"step": datasets["step"]}
    users: dict[str, list[tuple[Any, int]]] = {"step": []}
    for name, part in group.datasets.items():
        if name == "step":
            continue
        for axis, size in zip(part.axes, part.shape, strict=True):
            if axis not in scales:
                scales[axis], users[axis] = node.create_dataset(axis, data=np.arange(size)), []
        references = np.empty(1 + len(part.axes), h5py.vlen_dtype(h5py.ref_dtype))
        for i, axis in enumerate(("step", *part.axes)):
            references[i] = np.array([scales[axis].ref], h5py.ref_dtype)
            users[axis].append((datasets[name].ref, i))
        datasets[name].attrs["DIMENSION_LIST"] = references
    user = np.dtype([("dataset", h5py.ref_dtype), ("dimension", "<u4")], align=True)
    for axis, scale in scales.items():
        scale.make_scale(axis)
        scale.attrs["REFERENCE_LIST"] = np.array(users[axis], user)


def survey(file: BinaryIO, path: Path) -> dict[str, tuple[Group, int, dict[str, Rows]]]:
    """Each group of a stored trace, with its capacity and its datasets."""
    import h5py

    found = {}
    try:
        with h5py.File(file, "r") as root:
            hinfsim.require_format(int(root.attrs["format"]), FORMAT, path)
            for name in _names(root.attrs["probes"]):
                node = root[name]
                stored = {key: node[key] for key in _names(node.attrs["parts"])}
                parts = {
                    k: Part(d.shape[1:], d.dtype, _names(d.attrs["axes"]))
                    for k, d in stored.items()
                }
                group = Group(int(node.attrs["interval"]), parts)
                rows = {
                    k: Rows(file, node[k].id.get_offset() or 0, p)
                    for k, p in group.datasets.items()
                }
                found[name] = (group, len(node["step"]), rows)
    except (OSError, KeyError, RuntimeError, OverflowError) as error:
        raise damage(path, str(error)) from None
    return found


def _text(names: Any) -> np.bytes_:
    # HDF5 has checksums for an attribute of fixed length, but none for other strings.
    return np.bytes_(f"/{'/'.join(names)}".encode())


def _names(text: bytes) -> tuple[str, ...]:
    return tuple(filter(None, text.decode().split("/")))


class _Sparse(io.RawIOBase):
    """A file that holds only the pages that were touched, however large its holes."""

    PAGE = 1024

    def __init__(self) -> None:
        self.pages: dict[int, bytearray] = collections.defaultdict(lambda: bytearray(self.PAGE))
        self.position = self.size = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def truncate(self, size: int | None = None) -> int:
        self.size = self.position if size is None else size
        return self.size

    def write(self, data: Any) -> int:
        for theirs, ours in self._pieces(data):
            ours[:] = theirs
        self.size = max(self.size, self.position)
        return len(data)

    def readinto(self, buffer: Any) -> int:
        for theirs, ours in self._pieces(buffer):
            theirs[:] = ours
        return len(buffer)

    def _pieces(self, buffer: Any) -> Iterator[tuple[memoryview, memoryview]]:
        """Matching stretches of a buffer and of the pages, from the present position on."""
        rest = memoryview(buffer).cast("B")
        while len(rest):
            number, start = divmod(self.position, self.PAGE)
            ours = memoryview(self.pages[number])[start : start + len(rest)]
            yield rest[: len(ours)], ours
            self.position, rest = self.position + len(ours), rest[len(ours) :]
