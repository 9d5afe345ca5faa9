"""The base of every estimator: checked input, atomic fitted state, and the way to decide."""

from collections.abc import Hashable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from fastuml._core.decisions import decide, softmax
from fastuml._core.storage import Versioned, require_array
from fastuml._data import (
    check_aligned,
    check_columns,
    check_features,
    check_length,
    check_sample_weight,
    declared_classes,
    describe_columns,
    factorize,
    order_records,
)
from fastuml._data.dataset import Dataset, Gate, Task, check_dataset
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.types import Array, MatrixLike, VectorLike

State = dict[str, Any]
"""Fitted attributes by name."""


class Estimator(Versioned, BaseEstimator):
    """A subclass supplies `_fit`, which computes the fitted state and changes nothing.

    `fit` checks the input, records the columns and a fingerprint of the rows, and installs it all
    in one assignment. An error or Ctrl-C therefore leaves the earlier fit whole. A method that
    reads the fit starts from `_fitted()`, and so sees one fit even while another thread makes the
    next.
    """

    n_features_in_: int

    @staticmethod
    def _check_features(X: MatrixLike) -> Any:
        """The gate for X. It depends on no parameter, so all models and folds share its result."""
        return check_features(X)

    def _find_task(self, y: VectorLike) -> Task:
        return None

    def _fit(self, data: Dataset, **options: Any) -> State:
        """The state that is learnt from `data.rows` of `data`, whose X has passed the gate."""
        raise NotImplementedError

    def _partial_fit(self, data: Dataset, **options: Any) -> State:
        """The state that changes after one more batch. The estimator may not be fitted yet."""
        raise NotImplementedError

    def fit(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Fit the model, and forget any earlier fit.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The training rows.
        y : sequence of shape (rows,)
            The label or target of each row.
        sample_weight : sequence of float, optional
            The weight of each row. Rows of weight zero are as if absent.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._check_and_fit(X, y, sample_weight)

    def _check_and_fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
        **options: Any,
    ) -> Self:
        """`fit`, for a subclass that takes further arguments. `options` go to `_fit`."""
        check_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        data = self._check_dataset(self._check_features(X), y, sample_weight, groups)
        self._check_amounts(X)
        state = self._fit(data, **options)
        self._replace_fit(**describe_rows(X, data) | state)
        return self

    def _check_and_partial_fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        classes: VectorLike = None,
        sample_weight: VectorLike = None,
        **options: Any,
    ) -> Self:
        """`partial_fit`, for a subclass that has `_partial_fit`."""
        check_aligned(X, y=y, sample_weight=sample_weight)
        is_fitted = self.__sklearn_is_fitted__()
        features = self._check_query(X) if is_fitted else self._check_features(X)
        if self._find_task(y) == "classification":
            classes = declared_classes(classes, vars(self).get("classes_"))
        data = self._check_dataset(features, y, sample_weight, classes=classes)
        self._check_amounts(X)
        if is_fitted:
            earlier = vars(self)["_fingerprint"]
            described = {"_fingerprint": earlier and take_fingerprint(data.X, data.subset, earlier)}
        else:
            described = describe_rows(X, data)
        if state := self._partial_fit(data, **options):
            self._update_fit(**described | state)
        return self

    def _check_amounts(self, X: MatrixLike) -> None:
        """A cost that scales with a column must find it, and within its limit."""
        cost: Any = self.__dict__.get("cost")
        if getattr(cost, "column", None) is not None:
            cost.amounts(X, self.__dict__.get("_column_names"))

    def _check_dataset(
        self,
        features: Any,
        y: VectorLike,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
        classes: Array | None = None,
    ) -> Dataset:
        task = self._find_task(y)
        return check_dataset(features, y, task, sample_weight, groups, classes=classes)

    def _family(self) -> Hashable | None:
        """Models of one class and family share work in `_fit_each`. None shares with no other."""
        return None

    @classmethod
    def _fit_each(cls, models: Sequence[Self], data: Dataset) -> Iterator[Self]:
        """A fitted copy of each of `models`, for a fold. X has passed the gate, and is not copied.

        The copies equal clones that were fitted on a copy of those rows, but keep no fingerprint.
        """
        for model in models:
            fresh = model._unfitted_copy()
            yield fresh._as_fold_model(fresh._fit(data), data)

    @classmethod
    def _apply_each(cls, models: Sequence[Self], method: str, X: MatrixLike) -> Iterator[Array]:
        """``model.method(X)`` for each of the models from one call of `_fit_each`."""
        return (getattr(model, method)(X) for model in models)

    def _as_fold_model(self, state: State, data: Dataset) -> Self:
        self._replace_fit(**_describe_columns(data.X, data) | state)
        return self

    def _unfitted_copy(self) -> Self:
        """As `clone`, but in a microsecond. It shares every parameter but a random generator."""
        fresh = object.__new__(type(self))
        fresh.__dict__ = self._parameters()
        if "random_state" in vars(fresh):
            fresh.random_state = deepcopy(self.random_state)
        return fresh

    def _parameters(self) -> dict[str, Any]:
        state = self.__dict__
        fitted = {"_fitted_names", *state.get("_fitted_names", ())}
        return {name: value for name, value in state.items() if name not in fitted}

    def _fitted_state(self) -> State:
        state = self.__dict__
        return {name: state[name] for name in state.get("_fitted_names", ())}

    def _replace_fit(self, **state: Any) -> None:
        self.__dict__ = self._parameters() | state | {"_fitted_names": list(state)}

    def _update_fit(self, **state: Any) -> None:
        """`_replace_fit` for `partial_fit`: what `state` does not name stays."""
        self._replace_fit(**self._fitted_state() | state)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted_names" in self.__dict__

    def _fitted(self) -> Self:
        """This estimator as it is fitted now. A later fit replaces the dict that the two share."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = state = self.__dict__
        if "_fitted_names" not in state:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return snapshot

    def _check_query(self, X: MatrixLike, gate: Gate | None = None) -> Any:
        """`X` through the gate, or through a wider one, if it has the columns that were fitted."""
        if type(X) is not np.ndarray or X.dtype.names:
            X = order_records(X, self.__dict__.get("_column_names"))
        features = (gate or self._check_features)(X)
        check_columns(self, X, features.shape[1])
        return features

    def _check_loaded(self) -> None:
        if self.__sklearn_is_fitted__():
            self._fitted_state()  # it fails if an attribute is missing
            self._check_fit()

    def _check_fit(self) -> None:
        """Check the fitted arrays of a stored model with `require_array`, as kernels trust them."""


class Classifier(ClassifierMixin, Estimator):
    """A classifier that scores each class. Its state includes `describe_decisions`."""

    classes_: Array
    _outcomes: Array
    _decision_cost: Any  # None, an array (classes, outcomes) or a `ScaledCost`

    def _find_task(self, y: VectorLike) -> Task:
        return "classification"

    def _scores(self, X: MatrixLike) -> Array:
        """A new float64 array (rows, classes); log-probabilities up to a constant, if any."""
        raise NotImplementedError

    def _highest(self, X: MatrixLike) -> Array:
        """The first position of each row's highest score, for a model that finds it sooner."""
        return decide(self._scores(X), None)

    def _decide(self, X: MatrixLike) -> Array:
        """Each row's decision, as a position in `_outcomes`."""
        if (cost := self._decision_cost) is None:
            return self._highest(X)
        scores, names = self._scores(X), vars(self).get("_column_names")
        return decide(scores, cost, None if type(cost) is np.ndarray else cost.amounts(X, names))

    def _probabilities(self, X: MatrixLike) -> Array:
        return softmax(self._fitted()._scores(X))

    def _log_probabilities(self, X: MatrixLike) -> Array:
        return softmax(self._fitted()._scores(X), log=True)

    def predict(self, X: MatrixLike) -> Array:
        """Decide each row.

        A model with probabilities and a `cost` takes the decision of least expected cost, which
        may be one of the cost's actions. Otherwise the highest score wins. Ties go to the first
        class.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
            A label, or an action, for each row.
        """
        model = self._fitted()
        return model._outcomes[model._decide(X)]

    def score(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> float:
        """Measure the accuracy. An action is never the right label.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows to predict.
        y : sequence of shape (rows,)
            Their true labels.
        sample_weight : sequence of float, optional
            The weight of each row.

        Returns
        -------
        float
            The share of rows that get their true label.

        See Also
        --------
        fastuml.costs.expected_cost : The mean cost of the same decisions.
        """
        check_aligned(X, y=y, sample_weight=sample_weight)
        guesses, guess_codes = factorize(self.predict(X), name="The prediction")
        decisions = getattr(self, "_outcomes", self.classes_).tolist()
        if set(decisions).isdisjoint(self.classes_.tolist()):
            raise ValueError(
                f"This model decides among {decisions}, which are not classes, so it has no "
                "accuracy. Use expected_cost or, in a search, scoring=cost_scorer(cost)."
            )
        truths, true_codes = factorize(y)
        check_length(true_codes, len(guess_codes), "y")
        if isinstance(truths.tolist()[0], str) != isinstance(self.classes_.tolist()[0], str):
            raise ValueError(
                f"y has labels like {truths.tolist()[0]!r}, but the classes are {self.classes_}. "
                "Use one type of label."
            )
        code_of = {label: code for code, label in enumerate(truths.tolist())}
        guessed = np.array([code_of.get(guess, -1) for guess in guesses.tolist()])
        is_right = guessed[guess_codes] == true_codes
        weights = check_sample_weight(sample_weight, len(is_right))
        return float(np.average(is_right, weights=weights))

    def _check_fit(self) -> None:
        require_array(self.classes_, "classes_", (None,))
        if self._decision_cost is None:
            require_array(self._outcomes, "_outcomes", self.classes_.shape)
        else:
            shape = len(self.classes_), len(self._outcomes)
            table = getattr(self._decision_cost, "fixed_losses", self._decision_cost)
            require_array(table, "_decision_cost", shape, np.float64)


class Regressor(RegressorMixin, Estimator):
    """A regressor. A subclass supplies `_predict`."""

    def _find_task(self, y: VectorLike) -> Task:
        return "regression"

    def _predict(self, X: MatrixLike) -> Array:
        raise NotImplementedError

    def predict(self, X: MatrixLike) -> Array:
        """Predict the target of each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
            Predictions in float64, shaped like the `y` that was fitted.
        """
        return self._fitted()._predict(X)


def describe_rows(source: MatrixLike, data: Dataset) -> State:
    """The attributes that record the user's columns, and by which `certify` knows the rows."""
    try:
        fingerprint = take_fingerprint(data.X, data.subset)
    except ValueError:  # a meta-estimator's rows need not be a table: they may be images, say
        fingerprint = None
    return _describe_columns(source, data) | {"_fingerprint": fingerprint}


def _describe_columns(source: MatrixLike, data: Dataset) -> State:
    """Texts have no columns."""
    shape: tuple[int, ...] = getattr(data.X, "shape", ())
    return describe_columns(source, shape[1]) if len(shape) == 2 else {}


def is_native(model: Any) -> bool:
    """Whether `model` follows the protocols of `Estimator`, so that shortcuts are true of it.

    A user's subclass does unless it overrides a public method, which a shortcut would bypass.
    """
    kind: Any = type(model)
    return isinstance(model, Estimator) and _keeps_public_methods(kind)


@cache
def _keeps_public_methods(kind: type) -> bool:
    ours = next(base for base in kind.__mro__ if base.__module__.startswith("fastuml."))
    theirs = kind.__mro__[: kind.__mro__.index(ours)]
    names = (name for base in theirs for name in vars(base) if not name.startswith(("_", "set_")))
    return not any(hasattr(ours, name) for name in names)
