"""Datasets: the papers' own, scikit-learn's, and the user's tables and time series."""

from collections.abc import Iterable

from hinfsim import hookimpl

from .bundled import Sklearn
from .clusters import Clusters
from .letters import Letters

__all__ = ["Clusters", "Letters", "Sklearn"]


@hookimpl
def hinfsim_components() -> Iterable[type]:
    return Letters, Clusters, Sklearn
