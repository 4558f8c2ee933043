"""How figures look."""

import contextlib
import math
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import cycler, font_manager  # type: ignore[attr-defined]
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from hinfsim import Array, printable

WIDTH = 7.2  # Inches: both columns of a page.
PANELS = 12  # The most in one figure.
LARGEST = 1e200  # Matplotlib overflows when it pads an axis that goes much further.

# Okabe and Ito's colours, which stay apart under colour blindness, without their pale yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
BLUE, ORANGE, GREEN, RED, PINK, SKY, BLACK = COLOURS
ORDERED = ListedColormap(matplotlib.colormaps["viridis"](np.linspace(0, 0.88, 256)))

_CJK_FONTS = (
    "Noto Sans CJK JP", "Noto Sans JP", "Hiragino Sans", "IPAexGothic", "IPAGothic",
    "Arial Unicode MS", "Droid Sans Fallback",
)  # fmt: skip
_SETTINGS = {
    "font.size": 8,
    "figure.figsize": (WIDTH, 3.6),
    "figure.constrained_layout.use": True,
    "figure.labelsize": 9,
    "figure.titlesize": 9,
    "savefig.dpi": 200,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.labelsize": 9,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
}


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]
    with matplotlib.style.context(["default", {**_SETTINGS, "font.family": fonts}]):
        yield


def plain(text: object, width: int = 40, lines: int = 2) -> str:
    """Users' text, wrapped, in a form that matplotlib draws as it is."""
    whole = " ".join(printable(text).split())
    width = width * max(1, len(whole)) // max(1, _breadth(whole))
    if len(whole) > width * lines:  # Labels tend to differ at their ends.
        whole = f"{whole[: width * lines // 2 - 1]}…{whole[-(width * lines // 2) :]}"
    escaped = textwrap.fill(whole, width).replace("$", r"\$")
    # A legend drops a label that starts with an underscore, but not after a zero-width space.
    return f"\u200b{escaped}" if escaped.startswith("_") else escaped


def _breadth(text: str) -> int:
    """In Latin letters, of which a Japanese character is as wide as two."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def pages[Item](name: str, items: Sequence[Item]) -> Iterator[tuple[str, Sequence[Item]]]:
    """Items in groups that fill a figure, each with that figure's name."""
    for number, start in enumerate(range(0, len(items), PANELS), 1):
        yield f"{name}-{number}" if len(items) > PANELS else name, items[start : start + PANELS]


def panels(count: int, xlabel: str, ylabel: str, **shared: Any) -> tuple[Figure, list[Axes]]:
    """A figure of so many panels, whose outer axes are labelled."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    height = 3.4 if count == 1 else 0.7 + 1.85 * rows
    figure = Figure(figsize=(5.4 if count == 1 else WIDTH, height))
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    for i, ax in enumerate(axes[:count]):
        ax.grid()
        ax.locator_params(nbins="auto" if count == 1 else 5, steps=[1, 2, 5, 10])
        if i % columns == 0:
            ax.set_ylabel(ylabel)
        if i + columns >= count:
            ax.set_xlabel(xlabel)
            ax.tick_params(labelbottom=True)
    return figure, axes[:count]


def drawable(values: Array) -> Array:
    return np.where(np.isfinite(values), values.astype(float).clip(-LARGEST, LARGEST), np.nan)


def scale_for(ax: Axes, values: Array, *, signed: bool = False) -> None:
    """Make the y axis logarithmic if these values span decades, without losing zeros.

    Negative values keep it linear, unless it is `signed`.
    """
    values = drawable(values[np.isfinite(values)])
    sizes = np.abs(values[values != 0])
    if not sizes.size:
        return
    if np.ptp(values) < 1e-4 * sizes.max():  # Flat, rather than its rounding errors magnified.
        ax.update_datalim([(0, 0.95 * values[0]), (0, 1.05 * values[0])], updatex=False)
    if sizes.max() < 20 * sizes.min() or (values.min() < 0 and not signed):
        return
    if values.min() > 0:
        ax.set_yscale("log")
        if sizes.max() < 100 * sizes.min():  # It might hold a single power of ten.
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.yaxis.set_minor_formatter("")
        return
    threshold = 10 ** np.floor(np.log10(max(sizes.min(), 1e-20 * sizes.max())))
    decades = np.log10(sizes.max() / threshold)
    ax.set_yscale("symlog", linthresh=threshold, linscale=max(1, decades / 6))
    ax.yaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]


def scale_time(ax: Axes, logarithmic: bool) -> None:
    ax.margins(x=0.01)
    if logarithmic:
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)  # Unlike "log", it has room for step 0.


def draw_lines(
    ax: Axes, lines: Sequence[tuple[Array, Array]], fit: bool = True, **look: Any
) -> None:
    """Many lines at once. Unless they must `fit`, the axes may cut them off."""
    paths = [np.column_stack([x, drawable(y)]) for x, y in lines]
    ax.add_collection(LineCollection(paths, **look), autolim=False)
    points = np.concatenate(paths)
    ax.update_datalim(points, updatex=fit, updatey=fit)
    ax.autoscale_view()
    if len(points) == len(paths):  # A line needs two points.
        ax.scatter(points[:, 0], points[:, 1], s=8, color=look["color"])


def colour_key(figure: Figure, axes: list[Axes], label: str, low: int, high: int) -> Any:
    """A bar that explains ORDERED colours by whole numbers."""
    colours = ScalarMappable(Normalize(low, high), ORDERED)
    ticks = MaxNLocator(6, integer=True, steps=[1, 2, 5, 10])
    shrink = min(1, 2.6 / figure.get_figheight())
    return figure.colorbar(colours, ax=axes, label=label, ticks=ticks, shrink=shrink, pad=0.02)


def legend(figure: Figure, handles: Sequence[Any]) -> None:
    """A legend below the panels, where it hides nothing."""
    labels = [handle.get_label().splitlines() or [""] for handle in handles]
    widest = max(_breadth(line) for label in labels for line in label)
    columns = max(1, min(len(handles), int(figure.get_figwidth() / (0.6 + 0.065 * widest))))
    rows = math.ceil(len(handles) / columns) * max(map(len, labels))
    figure.set_figheight(figure.get_figheight() + 0.17 * rows)
    figure.legend(handles=handles, loc="outside lower center", ncols=columns)
