"""Figures and the HTML report: `hinfsim plot`."""

import click

from hinfsim import hookimpl

from .command import plot


@hookimpl
def hinfsim_commands() -> list[click.Command]:
    return [plot]
