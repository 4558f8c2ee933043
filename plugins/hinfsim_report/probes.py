"""Any probe's entries over time, with a panel for each part: the weights, layer by layer."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from hinfsim import Array, Drawing
from hinfsim_hdf5 import Series, Track

from . import style
from .thinning import reduced, remark, sample_rows, spread
from .view import Clock, View, layer_number, stem

MAX_LINES = 60


def draw_probe(name: str, track: Track, view: View, clock: Clock) -> Iterator[Drawing]:
    parts, chosen = list(view.parts(track).items()), view.rows(track.timeline)
    if not (parts and chosen):
        return
    omitted = ""
    if not view.layers and len(parts) > style.PANELS and layer_number(parts[0][0]):
        omitted = remark(style.PANELS, len(parts), "layers") + " --layer chooses others."
        parts = [parts[i] for i in spread(len(parts), style.PANELS)]
    for page, shown in style.pages(name, parts):
        rows = sample_rows(chosen, (series for _, series in shown))
        label = "weight" if name == "weights" else style.plain(name.replace("_", " "), 28)
        figure, axes = style.panels(len(shown), clock.label, label, sharex=True)
        sizes = [_sizes(series, view) for _, series in shown]
        for ax, (part, series), size in zip(axes, shown, sizes, strict=True):
            title = [] if part == "value" else [part.replace("_", " ")]
            title += [f"neuron {view.neuron}"] if view.neuron_axis(series) else []
            ax.set_title(style.plain(", ".join(title), 28))
            shape = [length for _, length in size]
            entries = spread(math.prod(shape), MAX_LINES)
            values = reduced(series, rows, view, functools.partial(_outline, entries))
            # The first axis sets the colour.
            shades = entries // math.prod(shape[1:]) / max(1, math.prod(shape[:1]) - 1)
            _draw(ax, track.timeline[rows] / clock.steps_per_unit, values, shades, view)
        if keys := dict.fromkeys(size[0] for size in sizes if size and size[0][1] > 1):
            meaning = style.plain(" or ".join(dict.fromkeys(axis for axis, _ in keys)))
            lengths = {length for _, length in keys}
            bar = style.colour_key(figure, axes, meaning, 0, max(lengths) - 1)
            if len(lengths) > 1:
                bar.set_ticks([0, max(lengths) - 1], labels=["first", "last"])
        caption = f"{'The weights' if name == 'weights' else name} by {clock.label}."
        if any(math.prod(length for _, length in size) > MAX_LINES for size in sizes):
            caption += f" A panel has at most {MAX_LINES} lines; the grey band holds all entries."
        yield Drawing(page, caption + omitted + remark(len(rows), len(chosen), "rows"), figure)


def _sizes(series: Series, view: View) -> list[tuple[str, int]]:
    """The name and length of each axis that is left in a row once the neuron is chosen."""
    axes = enumerate(zip(map(stem, series.axes), series.shape, strict=True))
    return [axis for i, axis in axes if i not in (0, view.neuron_axis(series))]


def _outline(entries: Array, block: Array) -> Array:
    """For each row, its least and greatest entry, and then the chosen ones."""
    flat = block.reshape(len(block), -1)
    return np.column_stack([np.fmin.reduce(flat, 1), np.fmax.reduce(flat, 1), flat[:, entries]])


def _draw(ax: Axes, time: Array, outline: Array, shades: Array, view: View) -> None:
    low, high, *lines = style.drawable(outline).T
    style.scale_for(ax, outline)
    style.scale_time(ax, view.log_time)
    if len(lines) == MAX_LINES:
        ax.fill_between(time, low, high, color="0.9", linewidth=0)
    paths = [(time, line) for line in lines]
    style.draw_lines(ax, paths, color=style.ORDERED(shades), lw=0.6 if len(lines) > 10 else 1.1)
