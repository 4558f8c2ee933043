"""scikit-learn estimators over hinfsim's components. They need the `sklearn` extra."""

from .networks import HInfClassifier, HInfRegressor
from .rbm import GaussianRBM

__all__ = ["GaussianRBM", "HInfClassifier", "HInfRegressor"]
