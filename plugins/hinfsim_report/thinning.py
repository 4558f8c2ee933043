"""Takes from a trace of any size as much as a figure can show."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from hinfsim import Array
from hinfsim_hdf5 import Series

from .view import View

MAX_ROWS = 500
MIN_ROWS = 12
READ_BYTES = 1 << 28  # What a figure reads of a probe, unless MIN_ROWS take more.
LARGE_ROW_BYTES = 1 << 22


def spread(count: int, most: int) -> Array:
    """At most so many indices, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def envelope(series: Series, rows: range, stretches: int) -> tuple[Array, Array]:
    """The steps and values that outline a scalar: each stretch's ends, lowest and highest.

    Every row is read, so no spike is lost. Early stretches are shorter, for a logarithmic axis.
    """
    early = np.geomspace(1, len(rows), stretches // 2).astype(int)
    edges = np.union1d(spread(len(rows), stretches), early)
    steps, values, done = [], [], 0
    for block in series.blocks(slice(rows.start, rows.stop)):
        block, last = block.ravel(), len(block) - 1
        starts = np.union1d(0, edges[(edges > done) & (edges <= done + last)] - done)
        sizes = np.diff(starts, append=len(block))
        kept = np.union1d(starts, starts + sizes - 1)
        for extreme in (np.fmin, np.fmax):
            is_extreme = block == extreme.reduceat(block, starts).repeat(sizes)
            places = np.where(is_extreme, np.arange(len(block)), last)
            kept = np.union1d(kept, np.minimum.reduceat(places, starts))
        steps.append(series.timeline[rows.start + done + kept])
        values.append(block[kept])
        done += len(block)
    return np.concatenate(steps), np.concatenate(values)


def sample_rows(rows: range, parts: Iterable[Series]) -> Array:
    """As many of these rows as are worth reading."""
    affordable = READ_BYTES // sum(map(_row_bytes, parts))
    return rows.start + spread(len(rows), min(MAX_ROWS, max(MIN_ROWS, affordable)))


def reduced(series: Series, rows: Array, view: View, reduce: Callable[[Array], Array]) -> Array:
    """`reduce` of these rows of the chosen neuron, applied to a block of rows at a time."""
    axis = view.neuron_axis(series)

    def summarise(block: Array) -> Array:
        chosen = block if axis is None else block.take(view.neuron or 0, axis)
        return np.array(reduce(chosen), float)  # A copy, since a view would keep the block alive.

    if _row_bytes(series) > LARGE_ROW_BYTES:  # One such row at a time, and never a second copy.
        return np.concatenate([summarise(series[row][None]) for row in rows])
    return np.concatenate([summarise(block) for block in series.blocks(rows)])


def remark(shown: int, total: int, things: str) -> str:
    """A caption's sentence about what was left out, if anything was."""
    return f" Drawn for {shown:,} of {total:,} {things}, evenly spaced." if shown < total else ""


def _row_bytes(series: Series) -> int:
    return math.prod(series.shape[1:]) * series.dtype.itemsize
