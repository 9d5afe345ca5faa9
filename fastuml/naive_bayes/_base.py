"""The design that every naive Bayes model shares.

    rows --_count--> statistics --_estimate--> likelihood --joint--> log p(x, class)

Statistics are all that a model keeps of its rows, and `_combine` adds two sets of them exactly.
The steps read no attribute of the model: its checked parameters arrive as `settings`, so a caller
can count once and then estimate under many settings.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from sklearn.base import clone

from fastuml._core.blocks import Blocks
from fastuml._core.decisions import describe_decisions
from fastuml._core.derived import Deriving, derived
from fastuml._core.estimator import Classifier
from fastuml._core.parts import Shortcut
from fastuml._data import (
    Labelling,
    check_columns,
    check_features,
    check_integer,
    check_labelling,
    check_numbers,
    declared_classes,
    describe_columns,
    draw_seed,
    encode_labels,
    locate_labels,
    require_memory,
)
from fastuml._data.fingerprint import Fingerprint, merge_fingerprints, take_fingerprint
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml._kernels.gate import all_finite
from fastuml.costs import fit_cost

Settings: TypeAlias = dict[str, Any]
"""Checked parameters. "prior" holds the probability of each class, or None to count it."""

Statistics: TypeAlias = dict[str, Any]
"""Sums over rows. "class_count" holds each class's weight; every array has a row for each class."""


class Likelihood(Protocol):
    """A model's parameters, in the form that scores rows quickest."""

    def joint(self, features: Any) -> Array:
        """A new array (rows, classes) of log p(x, class), up to a term that classes share."""

    def highest(self, features: Any) -> Array | None:
        """Each row's best class, if that is quicker to find without `joint`."""


class NaiveBayes(Classifier, Deriving):
    """Fitting, streaming, merging and deciding, over the steps that each model supplies."""

    cost: CostLike
    n_features_in_: int
    _settings: Settings
    _statistics: Statistics
    _fingerprint: Fingerprint
    _column_names: list[str] | None

    def _check_settings(self, n_classes: int, n_features: int) -> Settings:
        raise NotImplementedError

    def _check_features(self, X: MatrixLike) -> Any:
        """`X` in the form that `_count` and `Likelihood.joint` read. It has a `shape`."""
        return check_features(X)

    def _check_stored(self, X: MatrixLike) -> Any:
        """`_check_features` without the conversions that `_count` and the likelihood can spare."""
        return self._check_features(X)

    def _check_training(self, X: MatrixLike) -> Any:
        """`_check_stored` without the scan for NaN, where `_count` refuses it in its own pass."""
        return self._check_stored(X)

    def _count(self, features: Any, labelling: Labelling, settings: Settings) -> Statistics:
        raise NotImplementedError

    def _combine(self, first: Statistics, second: Statistics) -> Statistics:
        """New statistics for the rows of both, which have the same classes."""
        raise NotImplementedError

    def _estimate(self, statistics: Statistics, settings: Settings) -> Likelihood:
        raise NotImplementedError

    def _estimates(self, statistics: Statistics, grid: Sequence[Settings]) -> Iterator[Likelihood]:
        """`_estimate` under several settings, which differ in nothing that `_count` reads."""
        return (self._estimate(statistics, settings) for settings in grid)

    def fit(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Fit in one pass over the rows of `X`. A row of weight 3 counts as three rows."""
        features = self._check_training(X)
        labelling = check_labelling(y, features.shape[0], sample_weight)
        try:
            state = self._first_state(X, features, labelling)
        except ValueError:
            self._check_stored(X)  # if the cause is NaN, this names its row and column
            raise
        likelihood = self._estimate(state["_statistics"], state["_settings"])
        self._replace_fit(**state, _derived={"_likelihood": likelihood})
        return self

    def partial_fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        classes: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> Self:
        """Add rows, with the result of one `fit` on all the rows so far.

        The first call needs `classes`, every label that can occur. Probabilities are worked out
        only when next needed.
        """
        fitted = self.__sklearn_is_fitted__()
        features = self._check_known(X) if fitted else self._check_features(X)
        classes = declared_classes(classes, self.classes_ if fitted else None)
        labelling = check_labelling(y, features.shape[0], sample_weight, classes=classes)
        if not fitted:
            self._replace_fit(**self._first_state(X, features, labelling))
            return self
        state = self._describe(labelling, features.shape[1])
        state["_fingerprint"] = self._take_fingerprint(features, labelling, self._fingerprint)
        self._absorb(features, labelling, state)
        return self

    def _absorb(self, features: Any, labelling: Labelling, state: dict[str, Any]) -> None:
        """Add a batch to the statistics, and install `state` with them."""
        batch = self._count(features, labelling, state["_settings"])
        self._update_fit(**state, _statistics=self._combine(self._statistics, batch))

    def merge(self, *others: Self) -> Self:
        """Return a new model, as if fitted on the rows of this one and of `others`.

        They need the same parameters and columns, but may have met different classes. None of
        them changes.
        """
        models = [self, *others]
        for model in models:
            self._check_mergeable(model)
        labels = [label for model in models for label in model.classes_.tolist()]
        classes = encode_labels(labels, name="classes_")[0]
        if len(classes) == len(self.classes_):
            classes = self.classes_
        statistics, fingerprint = _spread(self, classes, copy=not others), self._fingerprint
        for model in others:
            statistics = self._combine(statistics, _spread(model, classes))
            fingerprint = merge_fingerprints(fingerprint, model._fingerprint)
        labelling = Labelling(classes, classes, np.empty(0, np.int32), None, None)
        merged: Self = clone(self)
        merged._replace_fit(
            **{name: vars(self)[name] for name in vars(self)["_fitted_names"] if name != "_derived"}
            | self._describe(labelling, self.n_features_in_)
            | {"_statistics": statistics, "_fingerprint": fingerprint}
        )
        return merged

    def _check_mergeable(self, other: "NaiveBayes") -> None:
        if type(other) is not type(self):
            raise TypeError(f"A {type(self).__name__} cannot merge a {type(other).__name__}.")
        other._require_fit()
        for name, value in self.get_params().items():
            if not np.array_equal(value, theirs := getattr(other, name)):
                raise ValueError(f"Cannot merge {name}={value!r} with {name}={theirs!r}.")
        if other.n_features_in_ != self.n_features_in_:
            widths = f"{self.n_features_in_} and {other.n_features_in_}"
            raise ValueError(f"Cannot merge models of {widths} features.")
        names = self._column_names, other._column_names
        if None not in names and names[0] != names[1]:
            raise ValueError("Cannot merge models whose columns differ in name or order.")

    def _first_state(self, X: MatrixLike, features: Any, labelling: Labelling) -> dict[str, Any]:
        n_features = features.shape[1]
        require_tables(len(labelling.classes), n_features)
        state = describe_columns(X, n_features) | self._describe(labelling, n_features)
        state["_statistics"] = self._count(features, labelling, state["_settings"])
        state["_fingerprint"] = self._take_fingerprint(features, labelling, None)
        state["_fitted_on_sparse"] = hasattr(features, "indptr")
        return state

    def _describe(self, labelling: Labelling, n_features: int) -> dict[str, Any]:
        """The fitted attributes that come from the parameters."""
        settings = self._check_settings(len(labelling.named), n_features)
        if settings["prior"] is not None and len(labelling.classes) < len(labelling.named):
            kept = settings["prior"][locate_labels(labelling.classes, labelling.named)]
            if not kept.any():
                raise ValueError("The prior is zero for every class that has any weight.")
            settings["prior"] = kept / kept.sum()
        decisions = describe_decisions(labelling.classes, fit_cost(self.cost, labelling))
        return decisions | {"_settings": settings}

    def _fold_shortcut(self) -> Shortcut:
        from fastuml.naive_bayes._folds import fold_shortcut

        return fold_shortcut(self)

    def _fit_blocks(self, blocks: Blocks) -> None:
        from fastuml.naive_bayes._gathering import fit_blocks

        self._replace_fit(**fit_blocks(self, blocks))

    def _take_fingerprint(
        self, features: Any, labelling: Labelling, earlier: Fingerprint | None
    ) -> Fingerprint:
        return take_fingerprint(features, labelling.rows, earlier)

    @derived
    def _likelihood(self) -> Likelihood:
        return self._estimate(self._statistics, self._settings)

    @derived
    def class_count_(self) -> Array:
        return np.array(self._statistics["class_count"])

    @derived
    def class_log_prior_(self) -> Array:
        return log_prior(self._statistics, self._settings)

    def _check_known(self, X: MatrixLike, *, as_stored: bool = False) -> Any:
        """`_check_features` for a fitted model, which also knows the columns."""
        self._require_fit()
        features = self._check_stored(X) if as_stored else self._check_features(X)
        check_columns(self, X, features.shape[1])
        return features

    def _scores(self, X: MatrixLike) -> Array:
        features = self._check_known(X, as_stored=True)
        return fall_back_on_prior(self._likelihood.joint(features), self.class_log_prior_)

    def _highest(self, X: MatrixLike) -> Array:
        features, likelihood = self._check_known(X, as_stored=True), self._likelihood
        if (choices := likelihood.highest(features)) is not None:
            return choices
        scores = fall_back_on_prior(likelihood.joint(features), self.class_log_prior_)
        return np.asarray(scores.argmax(axis=1))

    def predict_proba(self, X: MatrixLike) -> Array:
        """Return p(class | x) for each row, in the order of `classes_`. Costs play no part."""
        return self._probabilities(X)

    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Return log p(class | x) for each row, exact even where the probability underflows."""
        return self._log_probabilities(X)

    def predict_joint_log_proba(self, X: MatrixLike) -> Array:
        """Return log p(class) + log p(x | class) for each row and class."""
        features = self._check_known(X, as_stored=True)
        return self._likelihood.joint(features)

    def _log_density(self, X: MatrixLike) -> Array:
        return np.asarray(np.logaddexp.reduce(self.predict_joint_log_proba(X), axis=1))

    def _draw_classes(
        self, n_samples: int, random_state: Seed
    ) -> tuple[Array, np.random.Generator]:
        """The position in `classes_` of each new row, and the generator for its features."""
        prior = np.exp(self.class_log_prior_)
        rng = np.random.default_rng(draw_seed(random_state))
        size = check_integer(n_samples, "n_samples")
        return rng.choice(len(prior), size, p=prior / prior.sum()), rng

    def _like_training_rows(self, X: Matrix) -> Matrix:
        return X if vars(self)["_fitted_on_sparse"] else X.toarray()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _spread(model: NaiveBayes, classes: Array, *, copy: bool = False) -> Statistics:
    """The model's statistics, with a row of zeros for each of `classes` that it has not met."""
    if len(classes) == len(model.classes_) and not copy:
        return model._statistics
    positions = locate_labels(model.classes_, classes)

    def spread(values: Array) -> Array:
        wider = np.zeros_like(values, shape=(len(classes), *values.shape[1:]))
        wider[positions] = values
        return wider

    return {
        name: spread(value) if isinstance(value, np.ndarray) else value
        for name, value in model._statistics.items()
    }


def require_tables(n_classes: int, n_columns: int, columns: str = "features") -> None:
    require_memory(
        3 * 8 * n_classes * n_columns,
        f"Naive Bayes on {n_classes:,} classes and {n_columns:,} {columns}",
        f"Use fewer {columns}; for text, raise min_df or lower n_buckets.",
    )


def check_prior(prior: VectorLike, name: str, n_classes: int) -> Array:
    values = check_numbers(prior, name)
    if values.shape != (n_classes,):
        raise ValueError(f"{name} has shape {values.shape}, but there are {n_classes} classes.")
    if values.min() < 0 or not values.any():
        raise ValueError(f"{name} must be non-negative and not all zero, but is {values}.")
    return np.asarray(values / values.sum())


def log_prior(statistics: Statistics, settings: Settings) -> Array:
    """Minus infinity for a declared class that has no row yet; uniform if no class has one."""
    weights = statistics["class_count"] if settings["prior"] is None else settings["prior"]
    if not weights.any():
        weights = np.ones(len(weights))
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(weights / weights.sum()))


def fall_back_on_prior(scores: Array, log_prior: Array) -> Array:
    """Give the prior, in place, to rows that are impossible under every class."""
    if not all_finite(scores):
        scores[~np.isfinite(scores.max(axis=1))] = log_prior
    return scores
