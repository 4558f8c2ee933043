"""Σ over time, from whichever of its probes were traced: per neuron, or as one matrix."""

import functools
import math
from collections.abc import Iterator, Mapping

import attrs
import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hinfsim import Array, Drawing
from hinfsim_hdf5 import Series, Track

from . import style
from .thinning import reduced, remark, sample_rows
from .view import Clock, View, layer_number

MAX_EIGENPROBLEM = 2000  # A larger matrix takes seconds for each row.
MAX_BANDS = 400

LARGEST, SMALLEST, TRACE = "largest eigenvalue", "smallest eigenvalue", "trace"
VARIANCE = "mean variance"
_GIVES = {
    "covariance_trace": (TRACE,),
    "covariance_eigenvalues": (LARGEST, SMALLEST),
    "covariance_diagonal": (TRACE, VARIANCE),
    "covariance": (TRACE, VARIANCE, LARGEST, SMALLEST),
}


@attrs.frozen
class _Measure:
    time: Array
    numbers: Array  # Of the layers; or of the weights, for bands of a single matrix's diagonal.
    values: Array  # (layer, time)
    remark: str


def is_covariance(name: str, track: Track) -> bool:
    """Whether a probe has the name and the shape of one of Σ's."""

    def suits(series: Series) -> bool:
        if name == "covariance":
            return len(series.shape) > 2 and series.shape[-1] == series.shape[-2]
        if name == "covariance_eigenvalues":
            return series.axes[-1] == "extreme"
        return name == "covariance_trace" or len(series.shape) > 1

    is_laid_out = list(track) == ["value"] or all(map(layer_number, track))
    return name in _GIVES and is_laid_out and all(map(suits, track.values()))


def draw_covariance(trace: Mapping[str, Track], view: View, clock: Clock) -> Iterator[Drawing]:
    tracks = {name: track for name, track in trace.items() if is_covariance(name, track)}
    measures: dict[str, _Measure] = {}
    # Each quantity comes from the probe with the most rows.
    for name in sorted(
        tracks, key=lambda name: (-len(tracks[name].timeline), name == "covariance")
    ):
        if not measures.keys() >= set(_GIVES[name]):
            measures = _measure(name, tracks[name], view, clock) | measures
    if not measures:
        return
    is_layered = "value" not in next(iter(tracks.values()))
    subject = "Σ" if view.neuron is None or not is_layered else f"the Σ of neuron {view.neuron}"
    yield _draw_extremes(measures, subject, is_layered, view, clock)

    quantity = next(q for q in (VARIANCE, TRACE, LARGEST) if q in measures)
    measure, axis = measures[quantity], "layer"
    if not is_layered:
        diagonals = [tracks[name] for name in tracks if VARIANCE in _GIVES[name]]
        if quantity != VARIANCE:
            return
        densest = max(diagonals, key=lambda track: len(track.timeline))
        measure, axis = _bands(densest, densest is tracks.get("covariance"), trace, view, clock)
    if (measure.values > 0).any():
        caption = f"The {quantity} of {subject} by {axis} and {clock.label}.{measure.remark}"
        yield Drawing("covariance-map", caption, _heat_map(measure, quantity, axis, clock))


def _measure(name: str, track: Track, view: View, clock: Clock) -> dict[str, _Measure]:
    parts, chosen = view.parts(track), view.rows(track.timeline)
    if not (parts and chosen):
        return {}
    quantities = _GIVES[name]
    if name == "covariance" and max(s.shape[-1] for s in parts.values()) > MAX_EIGENPROBLEM:
        quantities = (TRACE, VARIANCE)
    rows = sample_rows(chosen, parts.values())
    reduce = functools.partial(_summarise, name, quantities)
    values = np.stack([reduced(series, rows, view, reduce) for series in parts.values()])
    time, omitted = (
        track.timeline[rows] / clock.steps_per_unit,
        remark(len(rows), len(chosen), "rows"),
    )
    numbers = np.array([layer_number(part) or 0 for part in parts])
    return {q: _Measure(time, numbers, values[..., i], omitted) for i, q in enumerate(quantities)}


def _summarise(name: str, quantities: tuple[str, ...], block: Array) -> Array:
    """For each row, these quantities over all the neurons of a layer."""

    def flat(array: Array) -> Array:
        return array.reshape(len(block), -1)

    diagonal = _diagonal(block) if name == "covariance" else block
    found = {VARIANCE: flat(diagonal).mean(axis=1)}
    found[TRACE] = found[VARIANCE] * (1 if name == "covariance_trace" else diagonal.shape[-1])
    if LARGEST in quantities:
        eigenvalues = flat(_eigenvalues(block) if name == "covariance" else block)
        found |= {LARGEST: eigenvalues.max(axis=1), SMALLEST: eigenvalues.min(axis=1)}
    return np.column_stack([found[quantity] for quantity in quantities])


def _diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)


def _eigenvalues(matrices: Array) -> Array:
    eigenvalues = np.full(matrices.shape[:-1], np.nan)
    is_finite = np.isfinite(matrices).all(axis=(-2, -1))
    eigenvalues[is_finite] = np.linalg.eigvalsh(matrices[is_finite])
    return eigenvalues


def _bands(
    track: Track, is_matrix: bool, trace: Mapping[str, Track], view: View, clock: Clock
) -> tuple[_Measure, str]:
    """A single matrix's mean variance by layer, if the traced weights show where layers lie."""
    series, chosen = track["value"], view.rows(track.timeline)
    count = series.shape[-1]
    weights: Mapping[str, Series] = trace.get("weights", {})
    sizes = [math.prod(part.shape[1:]) for part in weights.values()]
    if sum(sizes) == count and all(map(layer_number, weights)):
        axis, starts, numbers = "layer", np.cumsum([0, *sizes[:-1]]), np.arange(len(sizes)) + 1
    else:
        axis, starts = "weight", np.arange(0, count, math.ceil(count / MAX_BANDS))
        numbers = starts

    def means(block: Array) -> Array:
        diagonal = (_diagonal(block) if is_matrix else block).reshape(len(block), -1, count)
        return np.add.reduceat(diagonal.mean(axis=1), starts, 1) / np.diff(starts, append=count)

    rows = sample_rows(chosen, [series])
    time, omitted = (
        track.timeline[rows] / clock.steps_per_unit,
        remark(len(rows), len(chosen), "rows"),
    )
    return _Measure(time, numbers, reduced(series, rows, view, means).T, omitted), axis


def _draw_extremes(
    measures: dict[str, _Measure], subject: str, is_layered: bool, view: View, clock: Clock
) -> Drawing:
    shown = {q: measures[q] for q in (LARGEST, SMALLEST, TRACE) if q in measures}
    figure, axes = style.panels(len(shown), clock.label, "", sharex=True)
    layers = np.unique(np.concatenate([measure.numbers for measure in shown.values()]))
    is_few = len(layers) <= len(style.COLOURS)
    shades = style.ORDERED((layers - layers[0]) / max(1, np.ptp(layers)))
    colours = dict(zip(layers, style.COLOURS if is_few else shades, strict=False))
    for ax, (quantity, measure) in zip(axes, shown.items(), strict=True):
        ax.set_ylabel(f"{quantity} of Σ")
        style.scale_for(ax, measure.values, signed=True)
        style.scale_time(ax, view.log_time)
        lines = [(measure.time, line) for line in measure.values]
        own = [colours[layer] for layer in measure.numbers]
        style.draw_lines(ax, lines, color=own, linewidth=1.2 if is_few else 0.7)
    if not is_few:
        style.colour_key(figure, axes, "layer", layers[0], layers[-1])
    elif is_layered:
        handles = [Line2D([], [], color=c, label=f"layer {n}") for n, c in colours.items()]
        style.legend(figure, handles)
    caption = f"The {', '.join(shown)} of {subject}.".replace(", trace", " and trace")
    if is_layered and view.neuron is None:
        caption += " Eigenvalues are a layer's extremes, and a trace is its neurons' mean."
    if LARGEST not in shown:
        caption += " For eigenvalues, trace covariance_eigenvalues."
    remarks = dict.fromkeys(measure.remark for measure in shown.values())
    return Drawing("covariance", caption + "".join(remarks), figure)


def _heat_map(measure: _Measure, quantity: str, axis: str, clock: Clock) -> Figure:
    figure = Figure(figsize=(style.WIDTH, min(4.2, 2.0 + 0.04 * len(measure.numbers))))
    ax = figure.add_subplot(xlabel=clock.label, ylabel=axis)
    values, numbers = style.drawable(measure.values), measure.numbers
    norm = LogNorm() if np.nanmax(values) > 20 * values[values > 0].min() else None
    time = measure.time
    edges = np.concatenate([time[:1], (time[1:] + time[:-1]) / 2, time[-1:] + (len(time) == 1)])
    # A band for each traced layer, even if they are not neighbours.
    mesh = ax.pcolormesh(edges, np.arange(len(numbers) + 1) - 0.5, values, norm=norm)
    mesh.set_rasterized(True)
    ticks = np.arange(len(numbers))
    if len(numbers) > 12:
        nice = MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(*numbers[[0, -1]])
        ticks = np.unique(numbers.searchsorted(np.asarray(nice)[nice <= numbers[-1]]))
    ax.set_yticks(ticks, numbers[ticks])
    figure.colorbar(mesh, label=f"{quantity} of Σ".replace("variance of", "variance in"), pad=0.02)
    return figure
