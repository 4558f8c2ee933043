"""Restricted Boltzmann machines, with the learners of Takamune and Kameoka."""

from collections.abc import Iterable

from hinfsim import hookimpl

from .learners import AuxMl, AuxRecon, Cd, RidgeRecon
from .models import BbRbm, GbRbm
from .schedule import Schedule

__all__ = ["AuxMl", "AuxRecon", "BbRbm", "Cd", "GbRbm", "RidgeRecon", "Schedule"]


@hookimpl
def hinfsim_components() -> Iterable[type]:
    return GbRbm, BbRbm, Cd, AuxMl, AuxRecon, RidgeRecon
