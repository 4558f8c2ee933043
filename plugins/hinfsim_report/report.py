"""Decides what a report holds, and writes it."""

import functools
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path

import attrs
import jinja2
import matplotlib
import numpy as np

import hinfsim
from hinfsim import Drawing, Result, SweepResult

from . import output, tables
from .covariance import draw_covariance, is_covariance
from .curves import draw_curves
from .gallery import Gallery, Picture
from .groups import Group, groups_of, is_scalar
from .predictions import draw_predictions
from .probes import draw_probe
from .style import house_style
from .thinning import remark
from .view import View

PAGE = "report.html"
_logger = logging.getLogger("hinfsim")


@attrs.define
class Section:
    title: str
    tables: list[tables.Table]
    pictures: list[Picture] = attrs.Factory(list)
    notes: list[str] = attrs.Factory(list)
    scenario: str = ""


class _Notes(logging.Handler):
    """Keeps the warnings that the terminal shows, for the reader of the page."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.messages[record.getMessage()] = None


def write_report(
    paths: Sequence[Path], out: Path, view: View, formats: Sequence[str], *, trust: bool
) -> list[Path]:
    """Write the figures and the page under `out`, and return their paths."""
    gallery = Gallery(formats)
    _logger.addHandler(notes := _Notes())
    try:
        results = {label: hinfsim.load(path, trust=trust) for label, path in _labelled(paths)}
        with house_style(), np.errstate(all="ignore"):
            sections = _sections(results, view, gallery)
    finally:
        _logger.removeHandler(notes)
    if gallery.lacks_glyphs:
        _logger.warning(
            "Some characters in the figures have no font. Install one, such as Noto Sans CJK JP, "
            "and delete the font list in %s.",
            matplotlib.get_cachedir(),
        )
    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=", ".join(results),
        sections=sections,
        warnings=notes.messages,
        version=hinfsim.__version__,
    )
    files = {**gallery.files, PAGE: page.encode(errors="backslashreplace")}
    output.publish(out, files)
    return [out / name for name in files]


def _labelled(paths: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """Each folder, with as much of the end of its path as tells it from the others."""
    parts = {Path(os.path.normpath(path.absolute())).parts: path for path in paths}
    length = 1
    while len({whole[-length:] for whole in parts}) < len(parts):
        length += 1
    return ((str(Path(*whole[-length:])), path) for whole, path in parts.items())


def _sections(
    results: Mapping[str, Result | SweepResult], view: View, gallery: Gallery
) -> list[Section]:
    view.require_match(list(results.values()))
    groups = {label: groups_of(result, label) for label, result in results.items()}
    if len(results) == 1:
        return [
            _section(label, results[label], groups[label], view, gallery, "") for label in groups
        ]
    named = [
        attrs.evolve(group, label=f"{label}: {group.label}") if group.in_sweep else group
        for label, own in groups.items()
        for group in own
    ]
    pictures = gallery.paint(lambda: draw_curves(named, view, compare=True), "")
    return [Section("Comparison", tables.compare(results), pictures)] + [
        _section(label, result, groups[label], view, gallery, f"{number}-{label[-24:]}")
        for number, (label, result) in enumerate(results.items(), 1)
    ]


def _section(
    label: str,
    result: Result | SweepResult,
    groups: list[Group],
    view: View,
    gallery: Gallery,
    prefix: str,
) -> Section:
    scenario = Path(result.folder or "", "scenario.toml").read_text("utf-8-sig")
    section = Section(label, tables.describe(result), scenario=scenario)
    section.pictures += gallery.paint(lambda: draw_curves(groups, view), prefix)
    if isinstance(result, SweepResult):
        if omitted := remark(sum(len(group.statuses) for group in groups), len(result), "trials"):
            section.notes.append(omitted)
        if result.trials:
            trial = result.folder / result.trials[0]["folder"]
            section.notes.append(f"Each trial has figures of its own: hinfsim plot {trial}")
        return section
    section.pictures += gallery.paint(lambda: _draw_run(result, view), prefix)
    for painter in hinfsim.installed().painters:
        name = f"{painter.__module__}.{getattr(painter, '__name__', type(painter).__name__)}"
        section.pictures += gallery.paint(functools.partial(painter, result), prefix, name)
    if "trace" not in result.records:
        section.notes.append("This run has no trace, so nothing is drawn over time.")
    if result.checkpoint is None:
        section.notes.append("This run has no checkpoint, so no predictions are drawn.")
    elif result.status not in ("converged", "finished"):
        section.notes.append("Predictions are drawn once a run has converged or finished.")
    return section


def _draw_run(result: Result, view: View) -> Iterator[Drawing]:
    trace = result.records.get("trace", {})
    last_step = max(
        (track.timeline[-1] for track in trace.values() if len(track.timeline)), default=0
    )
    clock = view.clock(result.summary.get("steps_per_epoch"), last_step)
    for name, track in trace.items():
        if not (is_scalar(track) or is_covariance(name, track)):
            yield from draw_probe(name, track, view, clock)
    yield from draw_covariance(trace, view, clock)
    yield from draw_predictions(result)
