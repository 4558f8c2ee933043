"""`hinfsim new-plugin`: a package with a working learner, for its author to change."""

import click

from hinfsim import hookimpl

from .command import new_plugin


@hookimpl
def hinfsim_commands() -> list[click.Command]:
    return [new_plugin]
