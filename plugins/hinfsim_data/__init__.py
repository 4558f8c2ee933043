"""Datasets: the papers' own, scikit-learn's, and the user's tables and time series."""

from collections.abc import Iterable

import click

from hinfsim import hookimpl

from .bundled import Sklearn
from .clusters import Clusters
from .letters import Letters
from .predict import predict
from .series import Series
from .synthetic import Friedman, Plant
from .table import Table

__all__ = ["Clusters", "Friedman", "Letters", "Plant", "Series", "Sklearn", "Table"]


@hookimpl
def hinfsim_components() -> Iterable[type]:
    return Letters, Clusters, Friedman, Plant, Sklearn, Table, Series


@hookimpl
def hinfsim_commands() -> Iterable[click.Command]:
    return [predict]
