"""The hooks that a plugin may implement. They only register things."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import attrs
import pluggy

if TYPE_CHECKING:
    import click
    from matplotlib.figure import Figure

    from ..engine.components import Component
    from ..running.result import Result

hookimpl = pluggy.HookimplMarker("hinfsim")
_hookspec = pluggy.HookspecMarker("hinfsim")


@attrs.frozen
class Drawing:
    """A figure for the report. Its file is named after `name`."""

    name: str
    caption: str
    figure: Figure


type Painter = Callable[[Result], Iterable[Drawing]]


@_hookspec
def hinfsim_components() -> Iterable[type[Component]]:
    """Datasets, models, learners and observers, for scenarios to name by their kind."""
    return ()


@_hookspec
def hinfsim_commands() -> Iterable[click.Command]:
    """Subcommands of `hinfsim`."""
    return ()


@_hookspec
def hinfsim_figures() -> Iterable[Painter]:
    """Functions that draw a stored run, and yield nothing for a run that is not theirs."""
    return ()
