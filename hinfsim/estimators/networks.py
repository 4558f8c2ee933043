"""The regressor and the classifier."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d, validate_data

from ..data.encoding import Array, Column, Encoding
from ..data.split import Data
from ..support.errors import InputError
from .base import Estimator, is_numeric


class _Network(Estimator):
    _model_kind = "resnet"
    _shortcuts: ClassVar[Mapping[str, str]] = {"model__depth": "depth", "model__width": "width"}

    def __init__(
        self,
        *,
        depth: int | None = None,
        width: int | None = None,
        model: Any = None,
        learner: Any = None,
        epochs: int = 40,
        early_stopping: bool = False,
        patience: int = 10,
        validation_fraction: float = 0.1,
        standardize: bool = True,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.depth = depth
        self.width = width
        self.model = model
        self.learner = learner
        self.epochs = epochs
        self.early_stopping = early_stopping
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.standardize = standardize
        self.shuffle = shuffle
        self.random_state = random_state


class HInfRegressor(RegressorMixin, _Network):
    """A residual network for one or several numeric targets, trained by any hinfsim learner.

    Args:
        depth, width: The network's size; by default, the model's own. They override `model`.
        model, learner: A kind, a component, or a dict like a scenario's table. By default, resnet
            and its default learner. Their settings are parameters too: `learner__gamma`.
        epochs: Passes over the rows in `fit`.
        early_stopping: In `fit`, set aside `validation_fraction` of the rows, keep the weights
            that predict them best, and stop after `patience` epochs without better ones.
        standardize: Scale inputs and targets by their mean and deviation.
        shuffle: Take the rows in a new order each pass.
        random_state: The run's seed, a `RandomState` to draw it from, or None for a fresh one.
    """

    def predict(self, X: Any) -> Array:
        """The targets, in their own units; a vector if there is only one."""
        Y = self._outputs(X)
        return Y[:, 0] if Y.shape[1] == 1 else Y

    def _first_data(self, X: Any, y: Any, classes: Any) -> Data:
        X, y = validate_data(self, X, y, multi_output=True)
        return Data.of(X, _numbers(y))

    def _later_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        return self._inputs(X), _numbers(y)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class HInfClassifier(ClassifierMixin, _Network):
    """A residual network with an output for each class. Its parameters are `HInfRegressor`'s."""

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Like `HInfRegressor.partial_fit`. The first call must name all the `classes`."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise InputError("The first call to partial_fit needs `classes`: every label.")
        elif classes is not None and set(np.asarray(classes).tolist()) != set(self.classes_):
            raise InputError(f"classes={classes} differs from the first call's, {self.classes_}.")
        return self._take_pass(X, y, classes)

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        return self._outputs(X)[:, 0].astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> Array:
        """The outputs as shares that sum to 1, in the order of `classes_`."""
        return self._outputs(X, "probabilities")

    def _first_data(self, X: Any, y: Any, classes: Any) -> Data:
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_ = unique_labels(y if classes is None else classes)
        labels = Encoding((Column("y", self.classes_.tolist()),))
        schema = attrs.evolve(Data.of(X).schema, targets=labels)
        return Data(schema=schema, train=schema.read(X, y))

    def _later_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        y = np.asarray(y)
        return self._inputs(X), y if y.ndim == 1 else column_or_1d(y, warn=True)


def _numbers(y: Any) -> Array:
    if is_numeric(plain := np.asarray(y)):
        return plain
    return check_array(y, ensure_2d=False, dtype=float, input_name="y")
