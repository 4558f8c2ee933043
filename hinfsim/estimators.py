"""scikit-learn estimators over hinfsim's components. They need the `sklearn` extra."""

import contextlib
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .components import Component
from .data import Data
from .encoding import Array, Column, Encoding
from .errors import InputError
from .fitting import Fitting, Given
from .registry import installed
from .schema import Rows
from .settings import Table, from_table, settings_of, within
from .state import Run
from .stop import Stop

__all__ = ["GaussianRBM", "HInfClassifier", "HInfRegressor"]

_ROLES = ("model", "learner")
_BLOCK = 1 << 18  # Inputs scaled at a time, so that the model finds them in the cache.


class _Estimator(BaseEstimator):
    """Turns parameters into components, and scikit-learn's inputs into a run's rows."""

    _model_kind: ClassVar[str]
    _shortcuts: ClassVar[Mapping[str, str]]  # The parameter that stands for a nested setting.
    _defaults: ClassVar[Table] = {}  # Nested settings that differ from a scenario's defaults.

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the beginning. If that fails, the estimator stays as it was."""
        stop = Stop(
            epochs=self.epochs,
            patience=self.patience if self.early_stopping else None,
            validation_fraction=self.validation_fraction if self.early_stopping else None,
        )
        with self._undone_on_error():
            self._begin(self._first_data(X, y, None), stop).finish()
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take one pass over these rows, carrying on the weights and the learner's state.

        The first call fixes the scaling. A call that is refused or diverges changes nothing.
        """
        return self._take_pass(X, y, None)

    def get_params(self, deep: bool = True) -> Table:
        params = super().get_params(deep)
        for role in _ROLES if deep else ():
            with contextlib.suppress(InputError):  # It is for `fit` to refuse parameters.
                component = self._component(role)
                for field in settings_of(type(component)):
                    if (key := f"{role}__{field.name}") not in self._shortcuts:
                        params[key] = getattr(component, field.name)
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, among them the components' own, such as `learner__gamma`."""
        params = {self._shortcuts.get(key, key): value for key, value in params.items()}
        nested = [key for key in params if key.startswith(("model__", "learner__"))]
        super().set_params(**{key: value for key, value in params.items() if key not in nested})
        for key in nested:
            role, _, name = key.partition("__")
            setattr(self, role, {**_as_table(getattr(self, role)), name: params[key]})
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitting")

    @property
    def run_(self) -> Run:
        """The run, with its `model`, `learner`, `state` and `probes()`, and without its rows."""
        return self._fitted.run

    @property
    def loss_curve_(self) -> list[float]:
        """The loss after each epoch or `partial_fit`, on its rows as the model sees them."""
        return self._fitted.losses

    @property
    def best_epoch_(self) -> int | None:
        """The epoch whose weights were kept, with early stopping."""
        return self._fitted.best_epoch

    @property
    def _fitted(self) -> Fitting:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # Raises the usual error, but is too slow to call each time.
        return self._fitting

    def _first_data(self, X: Any, y: Any, classes: Any) -> Data:
        """The rows that begin a run. They fix the columns."""
        return Data.of(validate_data(self, X))

    def _later_rows(self, X: Any, y: Any) -> tuple[Any, Any]:
        return self._inputs(X), None

    def _take_pass(self, X: Any, y: Any, classes: Any) -> Self:
        if self.__sklearn_is_fitted__():
            self._fitting.run.feed(*self._later_rows(X, y))
            self._fitting.take_pass()
            return self
        with self._undone_on_error():
            self._begin(self._first_data(X, y, classes), Stop(epochs=1)).take_pass()
        return self

    def _begin(self, data: Data, stop: Stop) -> Fitting:
        dataset = Given(data=data, standardize=self.standardize, shuffle=self.shuffle)
        model, learner = map(self._component, _ROLES)
        self._fitting = Fitting(dataset, model, learner, stop, _seed(self.random_state))
        return self._fitting

    @contextlib.contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _component(self, role: str) -> Any:
        table = _as_table(getattr(self, role))
        with within(role):
            if (kind := table.pop("kind", None)) is None:
                kind = self._default_kind(role)
            is_class = isinstance(kind, type) and getattr(kind, "role", None) == role
            cls = kind if is_class else installed().find(role, kind)
            for field in settings_of(cls):
                if (key := f"{role}__{field.name}") in self._defaults:
                    table.setdefault(field.name, self._defaults[key])
            for key, parameter in self._shortcuts.items():
                if key.startswith(role) and (value := getattr(self, parameter)) is not None:
                    table[key.partition("__")[2]] = value
            return from_table(cls, table, cls.kind)

    def _default_kind(self, role: str) -> str | None:
        return self._model_kind if role == "model" else self._component("model").default_learner

    def _inputs(self, X: Any) -> Array:
        """X as a matrix of the fitted columns."""
        matrix = self._plain(X)
        return validate_data(self, X, reset=False) if matrix is None else matrix

    def _plain(self, X: Any) -> Array | None:
        """X's numbers, if it is plainly valid. `validate_data` costs ten steps of a filter."""
        if hasattr(self, "feature_names_in_"):
            if list(getattr(X, "columns", ())) != self.feature_names_in_.tolist():
                return None
            X = X.to_numpy()
        return X if _is_numeric(X) and X.shape[1:] == (self.n_features_in_,) else None

    def _features(self, X: Array) -> Rows:
        return self.run_.model.encode(Rows(X, np.empty((len(X), 0))))

    def _outputs(self, X: Any, mode: str | None = None) -> Array:
        run, X = self.run_, self._inputs(X)
        size = max(1, _BLOCK // X.shape[1])
        with np.errstate(all="ignore"):
            blocks = (self._features(X[i : i + size]) for i in range(0, len(X), size))
            return np.vstack([_stacked(run.model.outputs(run.estimate, b, mode)) for b in blocks])


class _Network(_Estimator):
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


class GaussianRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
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
        run, rng = self.run_, np.random.default_rng(_seed(random_state))
        return _stacked(run.model.sample(run.estimate, n_samples, rng))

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


def _as_table(component: Any) -> Table:
    """A kind, class, component or table as a new table. Its kind may be a class, or absent."""
    if not isinstance(component, Component):
        return dict(component) if isinstance(component, Mapping) else {"kind": component}
    values = {field.name: getattr(component, field.name) for field in settings_of(type(component))}
    return {"kind": type(component)} | {
        k: value for k, value in values.items() if value is not None
    }


def _seed(random_state: Any) -> Any:
    if isinstance(random_state, numbers.Integral):
        return random_state
    return check_random_state(random_state).randint(2**31)


def _is_numeric(X: Any) -> bool:
    is_real = type(X) is np.ndarray and X.dtype.kind in "fiu"
    return is_real and X.size > 0 and bool(np.isfinite(X).all())


def _numbers(y: Any) -> Array:
    if _is_numeric(plain := np.asarray(y)):
        return plain
    return check_array(y, ensure_2d=False, dtype=float, input_name="y")


def _stacked(columns: Mapping[str, Array]) -> Array:
    return np.array(list(columns.values())).T
