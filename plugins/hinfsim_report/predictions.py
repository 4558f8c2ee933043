"""Predictions against targets, from the exhibits that a run stored when it ended."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hinfsim import Array, Column, Drawing, Result

from . import style
from .thinning import remark, spread

MAX_NAMED_CLASSES = 40
MAX_SERIES = 4
_EXHIBITS = ("targets", "predictions", "free_run", "confusion")
_PREFIXES = {"training": "", "validation": "validation_", "test": "test_"}
_MARKS = {"training": (style.SKY, "o"), "validation": (style.BLACK, "s"), "test": (style.RED, "^")}


def draw_predictions(result: Result) -> Iterator[Drawing]:
    stored = result.exhibits
    parts = {
        part: {name: stored[prefix + name] for name in _EXHIBITS if prefix + name in stored}
        for part, prefix in _PREFIXES.items()
        if {f"{prefix}targets", f"{prefix}predictions"} <= stored.keys()
    }
    if not parts:
        return
    columns = result.schema.targets.columns
    is_series = all("free_run" in exhibits for exhibits in parts.values())
    numeric = [(i, column) for i, column in enumerate(columns) if not column.categories]
    shown = [numeric[i] for i in spread(len(numeric), MAX_SERIES if is_series else style.PANELS)]
    omitted = remark(len(shown), len(numeric), "target columns")
    if shown and not is_series:
        caption = f"Predictions against targets. On the line, they are equal.{omitted}"
        yield Drawing("predictions", caption, _scatter(parts, shown))
    for part, exhibits in parts.items():
        if shown and is_series:
            caption = (
                f"{len(exhibits['targets']):,} {part} samples. One step ahead, the model sees the "
                "measured past; in free run, it sees its own outputs. An error is the prediction "
                f"less the measurement.{omitted}"
            )
            yield Drawing(f"series-{part}", caption, _series(exhibits, shown))
        if "confusion" in exhibits:
            counts = exhibits["confusion"]
            labelled = next(column for column in columns if column.categories)
            caption = f"Of {counts.sum():,} {part} rows, {counts.trace():,} get the right class."
            yield Drawing(f"confusion-{part}", caption, _confusion(counts, labelled))


def _scatter(parts: Mapping[str, Mapping[str, Array]], columns: list[tuple[int, Column]]) -> Figure:
    figure, axes = style.panels(len(columns), "target", "prediction")
    if len(columns) == 1:
        figure.set_size_inches(3.8, 3.8)
    for ax, (i, column) in zip(axes, columns, strict=True):
        for part, exhibits in parts.items():
            x, y = (style.drawable(exhibits[name][:, i]) for name in ("targets", "predictions"))
            colour, marker = _MARKS[part]
            look = {"markersize": 2 if len(x) > 1000 else 3.2, "markeredgewidth": 0, "alpha": 0.7}
            ax.plot(x, y, marker, color=colour, rasterized=len(x) > 1000, **look)  # type: ignore[arg-type]
        limits = min(ax.get_xlim() + ax.get_ylim()), max(ax.get_xlim() + ax.get_ylim())
        ax.plot(limits, limits, color="0.3", linewidth=0.6)
        ax.set(xlim=limits, ylim=limits, box_aspect=1, title=style.plain(column.name, 28))
    marks = {part: _MARKS[part] for part in parts}
    style.legend(
        figure, [Line2D([], [], color=c, marker=m, ls="", label=p) for p, (c, m) in marks.items()]
    )
    return figure


def _series(exhibits: Mapping[str, Array], columns: list[tuple[int, Column]]) -> Figure:
    figure = Figure(figsize=(style.WIDTH, 0.5 + 3.1 * len(columns)))
    axes = figure.subplots(2 * len(columns), sharex=True, height_ratios=[2, 1] * len(columns))
    for (i, column), (top, bottom) in zip(columns, axes.reshape(-1, 2), strict=True):
        measured = exhibits["targets"][:, i]
        width = 0.9 if len(measured) < 1500 else 0.4
        top.plot(measured, color="0.7", linewidth=3 * width, label="measured")
        for name, label, colour in (
            ("free_run", "free run", style.ORANGE),
            ("predictions", "one step ahead", style.BLUE),
        ):
            predicted = style.drawable(exhibits[name][:, i])
            top.plot(predicted, color=colour, linewidth=width, label=label)
            bottom.plot(predicted - measured, color=colour, linewidth=width)
        # A free run that blows up must not flatten the rest.
        (low, high), reach = top.get_ylim(), 2 * np.ptp(measured) or 1.0
        top.set_ylim(max(low, measured.min() - reach), min(high, measured.max() + reach))
        top.set_ylabel(style.plain(column.name, 28))
        bottom.set_ylabel("error")
    for ax in axes:
        ax.grid()
        ax.margins(x=0)
    axes[-1].set_xlabel("sample")
    figure.align_ylabels()
    style.legend(
        figure, [Line2D([], [], color=l.get_color(), label=l.get_label()) for l in top.lines]
    )
    return figure


def _confusion(counts: Array, column: Column) -> Figure:
    classes = len(counts)
    labels = [style.plain(label, 20, 1) for label in column.categories[:MAX_NAMED_CLASSES]]
    longest = max(map(len, labels))
    side = min(2.4 + 0.11 * classes, 5.6) + 0.06 * longest
    figure = Figure(figsize=(side + 0.8, side))
    ax, name = figure.add_subplot(), style.plain(column.name, 24, 1)
    ax.set(xlabel=f"predicted {name}", ylabel=f"true {name}")
    ax.spines[:].set_visible(True)
    image = ax.imshow(counts, cmap="Blues", vmin=0)
    figure.colorbar(image, label="rows", ticks=MaxNLocator(5, integer=True), shrink=0.7, aspect=25)
    if classes <= MAX_NAMED_CLASSES:
        ax.set_xticks(
            range(classes), labels, rotation=90 if longest * classes > 30 + classes else 0
        )
        ax.set_yticks(range(classes), labels)
        size = min(8, 72 * (side - 1) / classes / max(1.3, 0.7 * len(str(counts.max()))))
        for true, predicted in np.argwhere(counts):
            count = counts[true, predicted]
            colour = "white" if count > 0.55 * counts.max() else "black"
            ax.text(predicted, true, count, color=colour, size=size, ha="center", va="center")
    return figure
