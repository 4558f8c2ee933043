"""Restricted Boltzmann machines, with the learners of Takamune and Kameoka."""

from collections.abc import Iterable

import click

from hinfsim import Painter, hookimpl

from . import figures, stored
from .learners import AuxMl, AuxRecon, Cd, RbmLearner, RidgeRecon
from .models import BbRbm, GbRbm, Rbm
from .schedule import Schedule
from .stored import HiddenFeatures

__all__ = [
    "AuxMl",
    "AuxRecon",
    "BbRbm",
    "Cd",
    "GbRbm",
    "HiddenFeatures",
    "Rbm",
    "RbmLearner",
    "RidgeRecon",
    "Schedule",
]


@hookimpl
def hinfsim_components() -> Iterable[type]:
    return GbRbm, BbRbm, Cd, AuxMl, AuxRecon, RidgeRecon, HiddenFeatures


@hookimpl
def hinfsim_commands() -> Iterable[click.Command]:
    return [stored.sample]


@hookimpl
def hinfsim_figures() -> Iterable[Painter]:
    return [figures.paint]
