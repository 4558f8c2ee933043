"""The restricted Boltzmann machine as a transformer."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from ..data.encoding import Array
from ..support.settings import Table
from .base import Estimator, seed_of, stacked


class GaussianRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A Gaussian-Bernoulli restricted Boltzmann machine: features, and a density.

    Args:
        n_components: Hidden units; by default, the model's own number.
        batch_size: Rows in a step; by default the learner's setting, or else 32.

    The other parameters are `HInfRegressor`'s, with gb-rbm as the model.
    """

    _model_kind = "gb-rbm"
    _shortcuts: ClassVar[Mapping[str, str]] = {
        "model__hidden": "n_components",
        "learner__batch_size": "batch_size",
    }
    _defaults: ClassVar[Table] = {"learner__batch_size": 32}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        model: Any = None,
        learner: Any = None,
        batch_size: int | None = None,
        epochs: int = 40,
        early_stopping: bool = False,
        patience: int = 10,
        validation_fraction: float = 0.1,
        standardize: bool = True,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.model = model
        self.learner = learner
        self.batch_size = batch_size
        self.epochs = epochs
        self.early_stopping = early_stopping
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.standardize = standardize
        self.shuffle = shuffle
        self.random_state = random_state

    def transform(self, X: Any) -> Array:
        """The probability that each hidden unit is on; in float32 if X is."""
        run, X = self.run_, self._inputs(X)
        weights = run.estimate.astype(np.float32 if X.dtype == np.float32 else float)
        return run.model.predict(weights, self._features(X).inputs)

    def reconstruct(self, X: Any) -> Array:
        """The mean of each row given its likeliest hidden state, in the data's units."""
        return self._outputs(X, "reconstruction")

    def score_samples(self, X: Any) -> Array:
        """The log density of each row, in the data's units."""
        run = self.run_
        return run.model.log_likelihood(run.estimate, self._features(self._inputs(X)).inputs)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Rows drawn from the model, in the data's units."""
        run, rng = self.run_, np.random.default_rng(seed_of(random_state))
        return stacked(run.model.sample(run.estimate, n_samples, rng))

    @property
    def components_(self) -> Array:
        """The couplings to the scaled inputs, with axes (hidden, visible)."""
        return self.run_.model.machine(self.run_.estimate).W.T

    @property
    def _n_features_out(self) -> int:
        return self.run_.model.hidden

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
