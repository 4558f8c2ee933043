"""Scalar probes over time, the loss first: for a run, a sweep's points, or several folders."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hinfsim import Drawing

from . import style
from .groups import Curve, Group
from .view import View

# Dashes too, so that curves stay apart in grey. Seven colours and four dashes give 28 pairs.
_LOOKS = list(zip(("-", "--", "-.", ":") * 7, style.COLOURS * 4, strict=True))
_STATUS_COLOURS = {
    "converged": style.BLUE,
    "finished": style.ORANGE,
    "running": style.GREEN,
    "interrupted": style.PINK,
    "diverged": style.RED,
    "failed": style.BLACK,
}


def draw_curves(groups: Sequence[Group], view: View, *, compare: bool = False) -> Iterator[Drawing]:
    """For each scalar probe, the groups in one panel, in a panel each, or both."""
    has_trials = any(len(group.statuses) > 1 for group in groups)
    overlaid = len(groups) <= len(_LOOKS) and (compare or not has_trials)
    for probe in dict.fromkeys(probe for group in groups for probe in group.probes):
        for name, chart in _charts(probe, groups, view):
            if overlaid:
                yield chart.overlay(name)
            if not (overlaid and (compare or len(groups) == 1)):
                yield from chart.panels(f"{name}-panels" if overlaid else name)


def _charts(probe: str, groups: Sequence[Group], view: View) -> Iterator[tuple[str, _Chart]]:
    runs = sum(len(group.statuses) for group in groups)
    stretches = min(1200, max(50, 300_000 // runs))  # So that all curves together stay small.
    read = [(group, group.curves(probe, view, stretches)) for group in groups]
    epochs = [c.time[-1] / (g.steps_per_epoch or np.nan) for g, curves in read for c in curves]
    if not epochs:
        return
    unit = view.clock(1, np.max(epochs)).label
    if unit == "epoch":
        read = [
            (group, [attrs.evolve(c, time=c.time / (group.steps_per_epoch or 1)) for c in curves])
            for group, curves in read
        ]
    chart = _Chart(probe, read, unit, view.log_time)
    # A few stalled trials would squeeze the rest into a corner, so they get a second figure.
    ends = np.array([curve.time[-1] for curve in chart.sound()])
    usual = ends[ends <= 8 * np.median(ends)].max()
    if view.log_time or not 0 < 2 * usual < ends.max():
        yield probe, chart
    else:
        yield probe, attrs.evolve(chart, cut=1.15 * usual)
        yield f"{probe}-whole", attrs.evolve(chart, log_time=True)


@attrs.frozen
class _Chart:
    """One probe's curves, and the axes that suit them all."""

    probe: str
    groups: list[tuple[Group, list[Curve]]]
    unit: str
    log_time: bool
    cut: float | None = None  # Where the time axis ends, if some curves go on.

    def curves(self) -> list[Curve]:
        return [curve for _, curves in self.groups for curve in curves]

    def sound(self) -> list[Curve]:
        """The curves that the axes must hold: one that diverged would flatten the others."""
        return [curve for curve in self.curves() if curve.status != "diverged"] or self.curves()

    def overlay(self, name: str) -> Drawing:
        figure, (ax,) = self._axes(1)
        handles = []
        for (group, curves), (dashes, colour) in zip(self.groups, _LOOKS, strict=False):
            look: dict[str, Any] = {"color": colour, "linestyle": dashes}
            if curves:
                self._draw(ax, curves, look)
                handles.append(Line2D([], [], label=style.plain(group.label, 60), **look))
        targets = self._draw_targets(ax, [group for group, _ in self.groups])
        if handles := (handles if len(self.groups) > 1 else []) + targets:
            style.legend(figure, handles)
        return Drawing(name, self._caption(""), figure)

    def panels(self, name: str) -> Iterator[Drawing]:
        statuses = {curve.status for curve in self.curves()}
        colours = {status: c for status, c in _STATUS_COLOURS.items() if status in statuses}
        if "finished" in statuses and "converged" not in statuses:
            colours["finished"] = style.BLUE
        for page, groups in style.pages(name, self.groups):
            figure, axes = self._axes(len(groups))
            targets = []
            for ax, (group, curves) in zip(axes, groups, strict=True):
                ax.set_title(_title(group))
                for status, colour in colours.items():
                    if alike := [curve for curve in curves if curve.status == status]:
                        self._draw(ax, alike, {"color": colour})
                targets += self._draw_targets(ax, [group])
            handles = [
                Line2D([], [], color=colour, label=status.replace("finished", "ran to the limit"))
                for status, colour in colours.items()
            ]
            style.legend(figure, handles + targets[:1])
            yield Drawing(page, self._caption(", a curve for each trial"), figure)

    def _axes(self, count: int) -> tuple[Figure, list[Axes]]:
        label = style.plain(self.probe.replace("_", " "), 28)
        figure, axes = style.panels(count, self.unit, label, sharex=True, sharey=True)
        ax, targets = axes[0], self._targets([group for group, _ in self.groups])
        # Every page has the same limits, with some room to see a diverged curve leave.
        values = np.concatenate([*(curve.values for curve in self.sound()), targets])
        values = style.drawable(values[np.isfinite(values)])
        if values.size:
            peak = np.fmax.reduce([np.fmax.reduce(curve.values) for curve in self.curves()])
            values = np.append(values, np.fmin(peak, 30 * abs(values.max())))
        start = min(curve.time[0] for curve in self.curves())
        end = max(curve.time[-1] for curve in self.curves())
        ax.update_datalim([(start, 0), (end, 0)], updatey=False)
        ax.update_datalim(np.column_stack([values, values]), updatex=False)
        style.scale_for(ax, values)
        style.scale_time(ax, self.log_time)
        if self.cut:
            ax.set_xlim(start - 0.01 * (self.cut - start), self.cut)
        return figure, axes

    def _draw(self, ax: Axes, curves: list[Curve], look: dict[str, Any]) -> None:
        crowd = {"alpha": max(0.1, len(curves) ** -0.3), "linewidth": 0.6}
        lines = [(curve.time, curve.values) for curve in curves]
        style.draw_lines(
            ax, lines, fit=False, **look | (crowd if len(lines) > 1 else {"zorder": 3})
        )
        for curve in curves:
            if curve.status == "diverged":
                end = curve.time[-1:], style.drawable(curve.values[-1:])
                ax.add_artist(Line2D(*end, marker="x", color=look["color"], in_layout=False))

    def _draw_targets(self, ax: Axes, groups: Sequence[Group]) -> list[Line2D]:
        look: dict[str, Any] = {"color": "0.3", "linewidth": 0.7, "linestyle": (0, (4, 3))}
        return [ax.axhline(y, label="loss target", **look) for y in self._targets(groups)][:1]

    def _targets(self, groups: Sequence[Group]) -> list[float]:
        return sorted({g.loss_target for g in groups if g.loss_target and self.probe == "loss"})

    def _caption(self, detail: str) -> str:
        subject = "The loss on the training data" if self.probe == "loss" else self.probe
        caption = f"{subject} by {self.unit}{detail}."
        if self.cut:
            caption += " Some curves go on far longer; a later figure has the whole of them."
        if any(curve.status == "diverged" for curve in self.curves()):
            caption += " A run that diverged ends in a cross, or leaves the axes."
        return caption


def _title(group: Group) -> str:
    title, counts = style.plain(group.label, 28, 3), collections.Counter(group.statuses.values())
    if group.loss_target is None or counts.total() == 1:
        return title
    return f"{title}\n{counts['converged']:,} of {counts.total():,} converged"
