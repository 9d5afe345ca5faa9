"""Estimators that need only sufficient statistics of their rows.

    rows --_summarise--> statistics --_solve--> fitted state
                         statistics + statistics --_merge--> statistics

From those three steps follow `fit`, cross-validation that reads each row once, `merge`, an exact
`partial_fit` and fitting on Dask. The other methods of `StatisticsEstimator` have defaults.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.utils.metaestimators import available_if

from fastuml._core.blocks import Blocks
from fastuml._core.estimator import Estimator, State
from fastuml._data import encode_labels, locate_labels
from fastuml._data.dataset import Dataset
from fastuml._data.fingerprint import merge_fingerprints
from fastuml._data.types import Array, MatrixLike, VectorLike

S = TypeVar("S")

MAX_MERGED_FOLDS = 20  # k folds take k² merges, and hold k summaries


class StatisticsEstimator(Estimator, Generic[S]):
    """A subclass supplies `_summarise`, `_merge` and `_solve`; a classifier also `_take_classes`.

    Its `_family` must name every parameter that `_summarise` reads. The statistics are stored as
    `_statistics`, unless `_solve` returns that name itself: None says that they are not kept.
    """

    _statistics: S

    def _summarise(self, data: Dataset) -> S:
        """The statistics of `data.rows`. A classifier's follow `data.classes`."""
        raise NotImplementedError

    def _merge(self, first: S, second: S) -> S:
        """New statistics for the rows of both, which have the same classes."""
        raise NotImplementedError

    def _solve(self, statistics: S, data: Dataset) -> State:
        """The fitted state. `data` gives `n_features`, `labels` and `classes`.

        It also holds the rows in `fit` and in a fold. Elsewhere they are gone, and its length is 0.
        """
        raise NotImplementedError

    def _take_classes(self, statistics: S, positions: Array) -> S:
        """New statistics for the classes at `positions`, where -1 is a class with no rows."""
        raise NotImplementedError

    @classmethod
    def _solve_each(cls, models: Sequence[Self], statistics: S, data: Dataset) -> Iterator[State]:
        """`_solve` for models of one family. Override it to share work along a path of `alpha`."""
        return (model._solve(statistics, data) for model in models)

    def _summarise_view(self, data: Dataset) -> S:
        """`_summarise` for `fit` or a fold, whose pieces are read only once for all folds."""
        if (family := self._family()) is None or not 0 < len(data.pieces) <= MAX_MERGED_FOLDS:
            return self._summarise(data)

        def summarise(piece: Dataset) -> S:
            has_classes = piece.labels is not None
            return self._summarise(replace(piece, keeps_labels=True) if has_classes else piece)

        key: Any = type(self), family
        parts = (piece.memo.remember(key, partial(summarise, piece)) for piece in data.pieces)
        return self._align(reduce(self._merge, parts), data.labels, _classes(data))

    def _summarise_batch(self, data: Dataset) -> S:
        """`_summarise` for rows that cannot be read again: a batch of a stream, or a block."""
        return self._summarise(data)

    def _fit(self, data: Dataset, **options: Any) -> State:
        return self._state(self._summarise_view(data), data)

    @classmethod
    def _fit_each(cls, models: Sequence[Self], data: Dataset) -> Iterator[Self]:
        copies = [model._unfitted_copy() for model in models]
        statistics = copies[0]._summarise_view(data)
        for model, state in zip(copies, cls._solve_each(copies, statistics, data), strict=True):
            yield model._as_fold_model({"_statistics": statistics} | state, data)

    def _fit_blocks(self, blocks: Blocks) -> State:
        model = self._unfitted_copy()
        blocks = blocks.read(self._check_features, self._find_task(None))
        description, statistics = blocks.summarise(model._summarise_batch, model._merge)
        n_features, labels = description["n_features_in_"], blocks.label_totals
        if labels is None:
            return description | self._state(statistics, without_rows(n_features))
        data = without_rows(n_features, labels.labels, labels.classes)
        return description | self._state(statistics, data)

    def _partial_fit(self, data: Dataset, **options: Any) -> State:
        statistics = self._summarise_batch(data)
        if self.__sklearn_is_fitted__():
            statistics = self._merge(self._statistics_for(data.labels), statistics)
        return self._state(statistics, without_rows(data.n_features, data.labels, data.labels))

    def _require_statistics(self) -> bool:
        if vars(self).get("_statistics", ()) is None:
            raise ValueError(
                f"This {type(self).__name__} of {self.n_features_in_:,} features kept no "
                "statistics, so no rows can be added to it. Use partial_fit from the first batch."
            )
        return True

    @available_if(_require_statistics)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Add rows, with the result of one `fit` on all the rows so far.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The new rows.
        y : sequence of shape (rows,)
            The target of each row.
        sample_weight : sequence of float, optional
            The weight of each row. Rows of weight zero are as if absent.

        Returns
        -------
        self
            The fitted estimator. If the batch is refused, it stays as it was.
        """
        return self._check_and_partial_fit(X, y, None, sample_weight)

    def merge(self, *others: Self) -> Self:
        """Combine models that were fitted on different rows.

        Parameters
        ----------
        *others : estimators of the same class
            Fitted models with the same parameters and columns. Classifiers may have met different
            classes. None of the models changes.

        Returns
        -------
        estimator
            A new model, as if it had been fitted on the rows of this one and of `others`.
        """
        first = self._fitted()
        models = [first, *(first._check_mergeable(other) for other in others)]
        classes = _all_classes(models)
        statistics = reduce(first._merge, (model._statistics_for(classes) for model in models))
        fingerprints: list[Any] = [vars(model).get("_fingerprint") for model in models]
        fingerprint = reduce(merge_fingerprints, fingerprints) if all(fingerprints) else None
        state = first._state(statistics, without_rows(first.n_features_in_, classes, classes))
        first._update_fit(**state, _fingerprint=fingerprint)  # `first` is a snapshot, not `self`
        return first

    def _check_mergeable(self, other: Self) -> Self:
        if type(other) is not type(self):
            raise TypeError(f"A {type(self).__name__} cannot merge a {type(other).__name__}.")
        other = other._fitted()
        for name, value in self.get_params().items():
            if not _are_equal(value, theirs := getattr(other, name)):
                raise ValueError(f"Cannot merge {name}={value!r} with {name}={theirs!r}.")
        if other.n_features_in_ != self.n_features_in_:
            widths = f"{self.n_features_in_} and {other.n_features_in_}"
            raise ValueError(f"Cannot merge models of {widths} features.")
        names = vars(self)["_column_names"], vars(other)["_column_names"]
        if None not in names and names[0] != names[1]:
            raise ValueError("Cannot merge models whose columns differ in name or order.")
        return other

    def _state(self, statistics: S, data: Dataset) -> State:
        return {"_statistics": statistics} | self._solve(statistics, data)

    def _statistics_for(self, classes: Array | None) -> S:
        """The stored statistics, laid out for `classes`, which include the fitted ones."""
        self._require_statistics()
        return self._align(self._statistics, vars(self).get("classes_"), classes)

    def _align(self, statistics: S, present: Any, wanted: Any) -> S:
        """From the `present` classes to the `wanted` ones. One of the two includes the other."""
        if wanted is None or len(wanted) == len(present):
            return statistics
        if len(wanted) < len(present):
            return self._take_classes(statistics, locate_labels(wanted, present))
        positions = np.full(len(wanted), -1)
        positions[locate_labels(present, wanted)] = np.arange(len(present))
        return self._take_classes(statistics, positions)


def _classes(data: Dataset) -> Array | None:
    return None if data.labels is None else data.classes


def _all_classes(models: Sequence[Any]) -> Array | None:
    if (own := vars(models[0]).get("classes_")) is None:
        return None
    labels = [label for model in models for label in model.classes_.tolist()]
    classes = encode_labels(labels, name="classes_")[0]
    return np.asarray(own if len(classes) == len(own) else classes)


def _are_equal(first: Any, second: Any) -> bool:
    """Parameters may be arrays, or lists of lists of unequal lengths."""
    return bool(np.array_equal(np.asarray(first, object), np.asarray(second, object)))


def without_rows(n_features: int, labels: Any = None, classes: Any = None) -> Dataset:
    """What `_solve` is given once the rows are gone."""
    data = Dataset(np.empty((0, n_features)), np.empty(0, np.int32), labels)
    vars(data)["classes"] = classes  # there are no rows to find them in
    return data
