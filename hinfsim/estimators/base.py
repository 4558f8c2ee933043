"""What the estimators share: their parameters, their inputs, and fitting."""

import contextlib
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..assembly.registry import installed
from ..data.encoding import Array
from ..data.schema import Rows
from ..data.split import Data
from ..engine.components import Component
from ..engine.run import Run
from ..engine.stop import Stop
from ..support.errors import InputError
from ..support.settings import Table, from_table, settings_of, within
from .fitting import Fitting, Given

_ROLES = ("model", "learner")
_BLOCK = 1 << 18  # Inputs scaled at a time, so that the model finds them in the cache.


class Estimator(BaseEstimator):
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
        self._fitting = Fitting(dataset, model, learner, stop, seed_of(self.random_state))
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
        return X if is_numeric(X) and X.shape[1:] == (self.n_features_in_,) else None

    def _features(self, X: Array) -> Rows:
        return self.run_.model.encode(Rows(X, np.empty((len(X), 0))))

    def _outputs(self, X: Any, mode: str | None = None) -> Array:
        run, X = self.run_, self._inputs(X)
        size = max(1, _BLOCK // X.shape[1])
        with np.errstate(all="ignore"):
            blocks = (self._features(X[i : i + size]) for i in range(0, len(X), size))
            return np.vstack([stacked(run.model.outputs(run.estimate, b, mode)) for b in blocks])


def _as_table(component: Any) -> Table:
    """A kind, class, component or table as a new table. Its kind may be a class, or absent."""
    if not isinstance(component, Component):
        return dict(component) if isinstance(component, Mapping) else {"kind": component}
    values = ((f.name, getattr(component, f.name)) for f in settings_of(type(component)))
    return {"kind": type(component), **{name: v for name, v in values if v is not None}}


def seed_of(random_state: Any) -> Any:
    if isinstance(random_state, numbers.Integral):
        return random_state
    return check_random_state(random_state).randint(2**31)


def is_numeric(X: Any) -> bool:
    is_real = type(X) is np.ndarray and X.dtype.kind in "fiu"
    return is_real and X.size > 0 and bool(np.isfinite(X).all())


def stacked(columns: Mapping[str, Array]) -> Array:
    return np.array(list(columns.values())).T
