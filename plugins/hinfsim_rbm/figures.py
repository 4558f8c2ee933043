"""What an RBM has learned, drawn from the exhibits of a stored run."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from hinfsim import Array, Drawing, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FILTERS = 64
FILTERS_ACROSS = 16
DENSITIES = {
    "": "this RBM",
    "unit_gaussian_": "Normal(0, I)",
    "full_gaussian_": "full-covariance Gaussian",
    "independent_": "independent bits",
}


def paint(result: Result) -> Iterator[Drawing]:
    exhibits = result.exhibits
    if "couplings" not in exhibits:
        return
    shape = None if result.schema.inputs.has_labels else result.schema.image_shape
    yield _filters(exhibits["couplings"], shape)
    yield _pictures(exhibits, shape) if shape else _profiles(exhibits)
    if "log_likelihood" in result.metrics:
        yield _likelihoods(result.metrics)


def _figure(height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(7.5, height), layout="constrained")


def _filters(couplings: Array, shape: tuple[int, int] | None) -> Drawing:
    strongest = np.argsort(-np.linalg.norm(couplings, axis=0), kind="stable")[:MOST_FILTERS]
    filters = couplings.T[strongest]
    caption = "What each hidden unit adds to a scaled row, strongest first"
    if len(filters) < couplings.shape[1]:
        caption += f" ({len(filters)} of {couplings.shape[1]:,})"
    if shape:
        image = _mosaic(filters, shape, min(len(filters), FILTERS_ACROSS))
        figure = _figure(min(6.5 * len(image) / image.shape[1] + 0.3, 5))
        axes = figure.subplots()
        axes.set_axis_off()
    else:
        image, figure = filters, _figure(3.5)
        axes = figure.subplots()
        axes.set(xlabel="visible unit", ylabel="hidden unit, by rank")
        axes.locator_params(integer=True)
        axes.grid(visible=False)
    limit = np.abs(filters).max() or 1
    shown = axes.imshow(image, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
    axes.set_aspect("equal" if shape else "auto")
    figure.colorbar(shown, aspect=12)
    return Drawing("filters", f"{caption}.", figure)


def _pictures(exhibits: Mapping[str, Array], shape: tuple[int, int]) -> Drawing:
    examples = exhibits["examples"]
    names = [name for name in ("examples", "reconstructions", "samples") if name in exhibits]
    figure = _figure(0.95 * len(names))
    for name, axes in zip(names, figure.subplots(len(names)), strict=True):
        image = _mosaic(exhibits[name], shape, len(exhibits[name]))
        axes.imshow(
            image, cmap="gray", vmin=examples.min(), vmax=examples.max(), interpolation="nearest"
        )
        axes.set_title(name, loc="left", fontsize="medium")
        axes.set_axis_off()
    caption = "Rows of the data and their reconstructions."
    if "samples" in names:
        caption += " The samples are the model's own, without the visible units' noise."
    return Drawing("reconstructions", caption, figure)


def _profiles(exhibits: Mapping[str, Array]) -> Drawing:
    """A few rows as lines across the first columns."""
    examples, reconstructions = (exhibits[k][::4, :64] for k in ("examples", "reconstructions"))
    figure = _figure(1.2 * len(examples) + 0.9)
    panels = figure.subplots(len(examples), sharex=True, squeeze=False)[:, 0]
    for axes, example, reconstruction in zip(panels, examples, reconstructions, strict=True):
        axes.plot(example, ".-", linewidth=1, label="data")
        axes.plot(reconstruction, "o", fillstyle="none", markersize=5, label="reconstruction")
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    panels[-1].set_xlabel(f"column, of {exhibits['examples'].shape[1]:,}")
    panels[-1].locator_params(axis="x", integer=True)
    return Drawing("reconstructions", "Rows of the data and their reconstructions.", figure)


def _likelihoods(metrics: Mapping[str, float]) -> Drawing:
    densities = [name for name in DENSITIES if f"{name}log_likelihood" in metrics]
    figure = _figure(1.1 + 0.35 * len(densities))
    axes = figure.subplots()
    for prefix, label, marker in ("", "training rows", "o"), ("test_", "test rows", "x"):
        if f"{prefix}log_likelihood" in metrics:
            values = np.array([metrics[f"{prefix}{n}log_likelihood"] for n in densities], float)
            axes.plot(values, [DENSITIES[name] for name in densities], marker, label=label)
    axes.set(xlabel="log-likelihood, nats per row", ylim=(len(densities) - 0.5, -0.5))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    error = metrics["log_likelihood_error"]
    method = f"has a standard error of {error:.2g}" if error else "is exact"
    caption = f"The likelihood beside simpler densities; higher is better. The RBM's {method}."
    return Drawing("likelihood", caption, figure)


def _mosaic(rows: Array, shape: tuple[int, int], across: int) -> Array:
    """Rows as pictures in a grid, with NaN between them."""
    down, (height, width) = -(-len(rows) // across), shape
    tiles = np.full((down * across, height + 1, width + 1), np.nan)
    tiles[: len(rows), :-1, :-1] = rows.reshape(-1, height, width)
    grid = tiles.reshape(down, across, height + 1, width + 1).swapaxes(1, 2)
    return grid.reshape(down * (height + 1), -1)[:-1, :-1]
