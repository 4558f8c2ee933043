"""All of a run's randomness follows from its seed: the streams, and the order of the rows."""

import enum

import numpy as np

from ..data.encoding import Array

# Shuffles are drawn for about this many rows at once, since seeding costs more than a short epoch.
_SHUFFLE_BLOCK = 1024


class Stream(enum.IntEnum):
    """Independent random streams, so that a change of learner changes nothing else."""

    DATA = 0
    TEST = 1
    VALIDATION = 2
    WEIGHTS = 3
    ORDER = 4
    LEARNER = 5
    PROBES = 6

    def generator(self, seed: int, *position: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self, *position)))


class RowOrder:
    """The rows of one epoch after another, without end. Any stretch can be had at any time."""

    def __init__(self, rows: int, shuffle: bool, seed: int, first_step: int) -> None:
        self._rows = rows
        self._is_shuffled = shuffle and rows > 1
        self._seed, self._first_step = seed, first_step
        self._latest: tuple[int, Array] | None = None

    def stretch(self, position: int, count: int) -> Array:
        if not self._is_shuffled:
            return np.arange(position, position + count) % self._rows
        size = max(1, _SHUFFLE_BLOCK // self._rows) * self._rows
        first, start = divmod(position, size)
        last = first + max(start + count - 1, 0) // size
        pieces = [self._shuffled(block, size) for block in range(first, last + 1)]
        return (pieces[0] if first == last else np.concatenate(pieces))[start : start + count]

    def _shuffled(self, block: int, size: int) -> Array:
        if self._latest is None or self._latest[0] != block:
            rng = Stream.ORDER.generator(self._seed, self._first_step, block)
            epochs = np.arange(size).reshape(-1, self._rows) % self._rows
            self._latest = (block, rng.permuted(epochs, axis=1, out=epochs).ravel())
        return self._latest[1]
