"""What the multinomial, complement and Bernoulli models share: a table of counts."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastuml._core.decisions import decide
from fastuml._core.derived import derived
from fastuml._core.estimator import State
from fastuml._core.top_features import contrast_log_shares
from fastuml._data.dataset import Dataset, Gate
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._linear.narrowing import columns_in_use, narrow
from fastuml.naive_bayes._base import Settings, Statistics, log_prior, require_tables
from fastuml.naive_bayes._counting import (
    DeferredCounts,
    add_counts,
    count_sparsely,
    naming_columns,
    read_counts,
    require_range,
)
from fastuml.naive_bayes._linear import LinearLikelihood, may_be_zero
from fastuml.naive_bayes._smoothing import MAX_COUNT, SmoothedNB

_MAX_USUAL_VALUE = 1e38  # it fits float32


class Counts:
    """The counts of all the columns, or of some, with the sums over all that estimates need."""

    def __init__(self, statistics: Statistics, columns: Array | None = None) -> None:
        self.documents: Array = statistics["class_count"]
        self.whole = np.ascontiguousarray(statistics["feature_count"])
        self.table = self.whole if columns is None else self.whole.take(columns, axis=1)
        self.n_features = self.whole.shape[1]

    @cached_property
    def by_class(self) -> Array:
        return np.asarray(np.einsum("kj->k", self.whole))  # several times quicker than `sum`

    @cached_property
    def by_feature(self) -> Array:
        return np.asarray(self.table.sum(axis=0))

    @cached_property
    def distinct(self) -> tuple[Array, Array, Array]:
        """The distinct pairs of a class and a count above zero, and how many features have each."""
        found = (np.unique(line.compress(line > 0), return_counts=True) for line in self.whole)
        values, repeats = zip(*found, strict=True)
        classes = np.arange(len(values)).repeat(list(map(len, values)))
        return classes, np.concatenate(values), np.concatenate(repeats)


class FeatureCountNB(SmoothedNB):
    """A model whose statistics hold "feature_count", the sum of each class's rows.

    That is an array, but for `DeferredCounts` in a stream and a sparse table on its way from a
    Dask worker. "is_sparse" says whether the first rows were.
    """

    _likelihood: LinearLikelihood
    _check_features = staticmethod(read_counts)

    def _threshold(self) -> float | None:
        """A value counts as 1 above it and as 0 otherwise. With None it counts as itself."""
        return None

    def _max_usual_value(self) -> float:
        """From zero up to this, a value is sure to pass `_check_values`."""
        return _MAX_USUAL_VALUE

    def _check_values(self, X: Matrix, threshold: float | None) -> float:
        """Refuse values that the model cannot count, and return the most that one adds."""
        return require_range(X, np.inf, f"{type(self).__name__} takes counts")

    def _weigh(self, counts: Counts, prior: Array, settings: Settings) -> LinearLikelihood:
        """The likelihood of rows that have only the columns of ``counts.table``."""
        raise NotImplementedError

    def _family(self) -> Hashable:
        return (self._threshold(),)

    def _check_query(self, X: MatrixLike, gate: Gate | None = None) -> Matrix:
        features = super()._check_query(X, gate)
        with naming_columns(X):
            self._check_values(features, self._settings.get("threshold"))
        return features

    def _check_and_fit(self, X: MatrixLike, *arguments: Any, **options: Any) -> Self:
        with naming_columns(X):
            return super()._check_and_fit(X, *arguments, **options)

    def _check_rows(self, data: Dataset) -> None:
        """Check every row, whether it counts or not, once for all folds."""
        check = partial(self._check_values, data.X, self._threshold())
        largest = data._features.remember((type(self), self._family()), check)
        if max(1.0, largest) * _heaviest(data) > MAX_COUNT:
            raise ValueError("X times sample_weight exceeds 1e100, so sums could overflow.")

    def _summarise(self, data: Dataset) -> Statistics:
        require_tables(len(data.classes), data.n_features)
        table = np.zeros((len(data.classes), data.n_features))
        is_usual = add_counts(data, self._threshold(), self._max_usual_value(), table)
        if not is_usual or data.subset is not None or _heaviest(data) > _MAX_USUAL_VALUE:
            self._check_rows(data)
        return _statistics(data, table)

    def _summarise_view(self, data: Dataset) -> Statistics:
        """Merging tables is quicker than counting only where the rows outweigh them."""
        merges = data.X.size > len(data.pieces) * len(data.labels) * data.n_features
        return super()._summarise_view(data) if merges else self._summarise(data)

    def _summarise_batch(self, data: Dataset) -> Statistics:
        if not sparse.issparse(data.X) or 8 * data.X.nnz > len(data.classes) * data.n_features:
            return self._summarise(data)
        require_tables(len(data.classes), data.n_features)
        self._check_rows(data)
        return _statistics(data, count_sparsely(data, self._threshold()))

    def _merge(self, first: Statistics, second: Statistics) -> Statistics:
        tables = [each["feature_count"] for each in (first, second)]
        tables = [table if sparse.issparse(table) else np.asarray(table) for table in tables]
        documents = first["class_count"] + second["class_count"]
        return first | {"class_count": documents, "feature_count": tables[0] + tables[1]}

    def _partial_fit(self, data: Dataset, **options: Any) -> State:
        shape, threshold = (len(data.labels), data.n_features), self._threshold()
        self._check_rows(data)
        statistics = _statistics(data, DeferredCounts(shape, threshold))
        if len(vars(self).get("classes_", ())) != shape[0]:
            require_tables(*shape)
        if self.__sklearn_is_fitted__():
            earlier = self._statistics_for(data.labels)
            statistics = earlier | {
                "class_count": earlier["class_count"] + statistics["class_count"]
            }
        if not isinstance(counts := statistics["feature_count"], DeferredCounts):
            counts = DeferredCounts(shape, threshold, counts)
        statistics["feature_count"] = counts.plus(data)
        return self._state(statistics, data)

    def _solve(self, statistics: Statistics, data: Dataset) -> State:
        state = super()._solve(statistics, data)
        if sparse.issparse(table := statistics["feature_count"]):
            state["_statistics"] = statistics | {"feature_count": table.toarray()}
        return state

    def _estimate(self, statistics: Statistics, settings: Settings) -> LinearLikelihood:
        return self._weigh(Counts(statistics), log_prior(statistics, settings), settings)

    @classmethod
    def _apply_each(cls, models: Sequence[Self], method: str, X: MatrixLike) -> Iterator[Array]:
        """A fold's rows lack most words, so each model estimates the weights of the rest only."""
        first = models[0]
        X = first._check_query(X)
        can_narrow = getattr(X, "format", None) == "csr" and all(m._can_narrow() for m in models)
        if (columns := columns_in_use(X) if can_narrow else None) is not None:
            X = narrow(X, columns)
        counts = Counts(first._statistics, columns)
        for model in models:
            likelihood = model._weigh(counts, model.class_log_prior_, model._settings)
            if method == "_scores":
                yield model._score_with(likelihood, X)
                continue
            if (cost := model._decision_cost) is None:
                choices = model._choose_with(likelihood, X)
            else:
                choices = decide(model._score_with(likelihood, X), cost)
            yield choices if method == "_decide" else model._outcomes[choices]

    def _can_narrow(self) -> bool:
        settings = self._settings
        is_uniform = isinstance(settings["alpha"], float)
        return is_uniform and not may_be_zero(settings) and not settings.get("norm")

    @derived
    def feature_count_(self) -> Array:
        return np.asarray(self._statistics["feature_count"])

    @derived
    def coef_(self) -> Array:
        return self._finite_likelihood().weights

    @derived
    def intercept_(self) -> Array:
        return self._finite_likelihood().intercept

    def _finite_likelihood(self) -> LinearLikelihood:
        if self._likelihood.vetoes is not None:
            raise AttributeError("With alpha=0 some weights are infinite, so there is no coef_.")
        return self._likelihood

    def _evidence(self, names: list[Any]) -> tuple[Array, list[Any]]:
        return contrast_log_shares(self.feature_log_prob_, self.feature_count_), names  # type: ignore[attr-defined]

    def _like_training_rows(self, X: Matrix) -> Matrix:
        return X if self._statistics["is_sparse"] else X.toarray()

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if statistics := state.get("_statistics"):
            table = np.asarray(statistics["feature_count"])
            state["_statistics"] = statistics | {"feature_count": table}
        return state

    def _check_fit(self) -> None:
        super()._check_fit()
        self._require_by_class("feature_count", self.n_features_in_)


def _statistics(data: Dataset, table: Any) -> Statistics:
    documents = np.bincount(data.pick(data.codes), data.pick(data.weights), len(data.classes))
    return {
        "class_count": documents.astype(np.float64),
        "feature_count": table,
        "is_sparse": sparse.issparse(data.X),
    }


def _heaviest(data: Dataset) -> float:
    return 1.0 if data.weights is None else float(data.weights.max())
