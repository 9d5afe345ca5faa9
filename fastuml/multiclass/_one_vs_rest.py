"""Reduce many classes to one binary problem each."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from fastuml import _data
from fastuml._core.blocks import Blocks
from fastuml._core.decisions import describe_decisions
from fastuml._core.parts import Shortcut
from fastuml._core.threads import count_threads
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array, Matrix, MatrixLike, Seed, VectorLike
from fastuml._kernels.rows import normalise
from fastuml._kernels.sgd import Loss
from fastuml._linear.classifier import LinearClassifier, require_two_classes
from fastuml._linear.problem import Problem
from fastuml._linear.sgd.plan import Settings, read_settings
from fastuml._linear.sgd.training import train
from fastuml.multiclass._folds import in_place_shortcut
from fastuml.multiclass._members import fit_members, member_scores

_BUILT_IN_ONLY = ("alpha", "epochs", "learning_rate", "fit_intercept", "shuffle", "verbose")


def _has_probabilities(model: "OneVsRest") -> bool:
    members = getattr(model, "estimators_", [model.estimator])
    if not hasattr(members[0], "predict_proba"):
        raise AttributeError("Probabilities need an estimator that has predict_proba.")
    return True


class OneVsRest(LinearClassifier):
    """One binary classifier for each class against the rest. The highest score wins.

    By default the members are soft-margin linear SVMs. With scores s = Wx + b, and t[k] = +1 for
    the row's class and −1 for the others, it minimises

        weighted mean of Σ_k max(0, 1 − t[k] s[k])  +  (alpha / 2) ‖W‖²

    by SGD, for all classes in each pass over X. Ties go to the first class in `classes_`.

    Parameters
    ----------
    estimator : binary classifier, optional
        Fit clones of this instead, on X as given. A member's score is its log-odds if it has
        probabilities, and else its `decision_function`. A member with neither says yes or no: the
        first class to say yes wins, and the first class of all if none does.
    alpha, epochs, learning_rate, fit_intercept, shuffle, verbose
        As in `MulticlassSGD`. With an `estimator`, set its own parameters instead.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    random_state : int, Generator or RandomState, optional
        If given, it also replaces the `random_state` of `estimator`.
    n_jobs : int or "auto", optional
        Threads, or with an `estimator` joblib's workers. "auto" is two threads, or no workers.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    coef_, intercept_, alpha_, n_iter_, history_
        Without an `estimator`; as in `MulticlassSGD`.
    estimators_ : list
        With an `estimator`: one member a class, or for two classes just the second's.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> OneVsRest(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    >>> from sklearn.naive_bayes import GaussianNB
    >>> OneVsRest(GaussianNB()).fit(X, y).predict_proba(X[:1]).round(2)
    array([[1., 0., 0.]])
    """

    estimators_: list[Any]
    _logistic: bool

    def __init__(
        self,
        estimator: Any = None,
        *,
        alpha: float | str = "auto",
        epochs: int | str = "auto",
        learning_rate: float | str = "auto",
        class_weight: Any = None,
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Seed = None,
        n_jobs: int | str | None = "auto",
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Fit anew. Rows of weight zero are as if absent."""
        fit = self._fit_hinges if self.estimator is None else self._fit_members
        self._replace_fit(**fit(X, y, sample_weight))
        return self

    def decision_function(self, X: MatrixLike) -> Array:
        """The members' scores (rows, classes); for two classes, just the second's."""
        scores = self._fitted()._scores(X)
        return scores[:, 1] if scores.shape[1] == 2 else scores

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: MatrixLike) -> Array:
        """Each member's probability of yes, over their sum. The highest is what `predict` says."""
        return self._shares(X, logarithm=False)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: MatrixLike) -> Array:
        """The logarithm of `predict_proba`, computed without underflow."""
        return self._shares(X, logarithm=True)

    def _shares(self, X: MatrixLike, logarithm: bool) -> Array:
        odds = self._fitted()._scores(X)
        shares = np.ascontiguousarray(-np.logaddexp(0, -odds))
        normalise(shares, logarithm)
        # Members that are all but certain round to one probability, yet their odds still differ.
        winners = odds.argmax(axis=1)
        tied = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[tied, winners[tied]] = np.nextafter(shares[tied].max(axis=1), np.inf)
        return shares

    def _scores(self, X: MatrixLike) -> Array:
        if "estimators_" not in self.__dict__:
            return super()._scores(X)
        scores = member_scores(self.estimators_, self._logistic, X)
        if "_column_names" in self.__dict__:  # not every member minds their order
            _data.check_columns(self, X, self.n_features_in_)
        return np.hstack([-scores, scores]) if len(self.classes_) == 2 else scores

    def _highest(self, X: MatrixLike) -> Array:
        if "estimators_" not in self.__dict__:
            return super()._highest(X)
        return np.asarray(self._fitted()._scores(X).argmax(axis=1))

    def _label(self, y: VectorLike, n_rows: int, sample_weight: VectorLike) -> _data.Labelling:
        labelling = _data.check_labelling(y, n_rows, sample_weight, class_weight=self.class_weight)
        require_two_classes(labelling)
        return labelling

    def _settings(self) -> Settings:
        return read_settings(
            self,
            Loss.ONE_VS_REST,
            fit_intercept=_data.check_flag(self.fit_intercept, "fit_intercept"),
            n_threads=2 if is_auto(self.n_jobs) else count_threads(self.n_jobs),
        )

    def _fit_hinges(
        self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike
    ) -> dict[str, Any]:
        features = _data.check_features(X, allow_bytes=True)
        labelling = self._label(y, features.shape[0], sample_weight)
        return {
            **self._fit_checked(features, labelling),
            **_data.describe_columns(X, features.shape[1]),
            "_fingerprint": take_fingerprint(features, labelling.rows),
        }

    def _fit_checked(self, X: Matrix, labelling: _data.Labelling) -> dict[str, Any]:
        """The built-in members' fitted attributes that come from training."""
        require_two_classes(labelling)
        progress = train(Problem(X, labelling), self._settings())
        return {
            "coef_": progress["coef"],
            "intercept_": progress["intercept"],
            "alpha_": progress["alpha"],
            "n_iter_": len(progress["losses"]),
            "history_": progress["losses"],
            **describe_decisions(labelling.classes),
        }

    def _fit_blocks(self, blocks: Blocks) -> None:
        from fastuml.multiclass._blocks import fit_one_vs_rest

        self._replace_fit(**fit_one_vs_rest(self, blocks))

    def _fold_shortcut(self) -> Shortcut | None:
        return in_place_shortcut(self, allow_bytes=True) if self.estimator is None else None

    def _fit_members(
        self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike
    ) -> dict[str, Any]:
        defaults = OneVsRest()
        for name in _BUILT_IN_ONLY:
            if getattr(self, name) != getattr(defaults, name):
                raise ValueError(
                    f"{name} is for the built-in members; set it on estimator instead."
                )
        labelling = self._label(y, len(_data.factorize(y)[1]), sample_weight)
        members, logistic = fit_members(
            self.estimator,
            X,
            labelling,
            seed=None if self.random_state is None else _data.draw_seed(self.random_state),
            n_jobs=1 if is_auto(self.n_jobs) else count_threads(self.n_jobs),
        )
        state = {"estimators_": members, "_logistic": logistic}
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(members[0], name):
                state[name] = getattr(members[0], name)
        with suppress(ValueError, TypeError):  # members may take what is not a matrix of numbers
            features = _data.check_features(X)
            state |= _data.describe_columns(X, features.shape[1])
            state["_fingerprint"] = take_fingerprint(features, labelling.rows)
        return state | describe_decisions(labelling.classes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags
