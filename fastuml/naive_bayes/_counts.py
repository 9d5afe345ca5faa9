"""What the multinomial, complement and Bernoulli models share: a table of counts."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastuml._core.decisions import decide
from fastuml._core.derived import derived
from fastuml._core.estimator import State
from fastuml._core.top_features import contrast_log_shares
from fastuml._data import check_features
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml.naive_bayes._base import NumericNB, Statistics, require_tables
from fastuml.naive_bayes._blocks import new_table, read_stored
from fastuml.naive_bayes._counting import (
    DeferredCounts,
    add_counts,
    count_sparsely,
    require_range,
)
from fastuml.naive_bayes._linear import LinearLikelihood, may_be_zero
from fastuml.naive_bayes._smoothing import MAX_COUNT, SmoothedNB
from fastuml.naive_bayes._smoothing_path import CellCounts, Terms, count_cells, pad, score_path

_MAX_USUAL_VALUE = 1e38  # it fits float32


def _read_counts(X: MatrixLike) -> Matrix:
    return read_stored(X, allow_csc=True)


class FeatureCountNB(SmoothedNB, NumericNB):
    """A model whose statistics hold "feature_count", the sum of each class's rows.

    That is an array, but for `DeferredCounts` in a stream, `CellCounts` in a fold of sparse rows,
    and a sparse table on its way from a Dask worker. "is_sparse" says whether the first rows were.
    """

    _likelihood: LinearLikelihood
    _check_features = staticmethod(_read_counts)

    def _threshold(self) -> float | None:
        """A value counts as 1 above it and as 0 otherwise. With None it counts as itself."""
        return None

    def _max_usual_value(self) -> float:
        """From zero up to this, a value is sure to pass `_check_values`."""
        return _MAX_USUAL_VALUE

    def _check_values(self, X: Matrix, threshold: float | None) -> float:
        return require_range(X, np.inf, f"{type(self).__name__} takes counts")

    def _path_terms(self, counts: CellCounts, alphas: Array, priors: Array) -> Terms:
        """The scores under several positive `alphas`, up to a term that classes share."""
        raise NotImplementedError

    def _family(self) -> Hashable:
        return self._threshold(), getattr(self, "absent_words", None), getattr(self, "norm", None)

    def _check_rows(self, data: Dataset) -> None:
        """Check every row, whether it counts or not, once for all folds."""
        check = partial(self._check_values, data.X, self._threshold())
        largest = data._features.remember((type(self).__name__, self._family()), check)
        if max(1.0, largest) * _heaviest(data) > MAX_COUNT:
            raise ValueError("X times sample_weight exceeds 1e100, so sums could overflow.")

    def _summarise(self, data: Dataset) -> Statistics:
        require_tables(len(data.classes), data.n_features)
        table = new_table((len(data.classes), data.n_features), "C", zeroed=True)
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

    @classmethod
    def _fit_each(cls, models: Sequence[Self], data: Dataset) -> Iterator[Self]:
        if data.subset is None or not (sparse.issparse(data.X) and 0 < data.X.nnz < 2**31):
            yield from super()._fit_each(models, data)
            return
        data = data.through(check_features) if data.X.format == "csc" else data
        require_tables(len(data.classes), data.n_features)
        models[0]._check_rows(data)
        statistics = _statistics(data, None)
        cells = count_cells(data, models[0]._threshold(), statistics["class_count"])
        statistics["feature_count"] = cells
        for model in models:
            yield model._unfitted_copy()._as_fold_model(model._state(statistics, data), data)

    @classmethod
    def _apply_each(cls, models: Sequence[Self], method: str, X: MatrixLike) -> Iterator[Array]:
        first, counts = models[0], models[0]._statistics["feature_count"]
        has_cells = isinstance(counts, CellCounts) and len(counts.values) > 0
        is_csr = getattr(X, "format", None) == "csr"
        if not (has_cells and is_csr and all(model._suits_path() for model in models)):
            for model in models:
                yield getattr(model, method)(X)
                model._derived.clear()  # one table of weights at a time
            return

        def find_terms(group: slice) -> Terms:
            """The latest are kept, as validation next asks the same models about other rows."""
            if first._derived.get("path", [None])[0] != (key := list(map(id, models[group]))):
                alphas = pad([model._settings["alpha"] for model in models[group]])
                priors = pad([model._intercept() for model in models[group]])
                first._derived["path"] = key, first._path_terms(counts, alphas, priors)
            terms: Terms = first._derived["path"][1]
            return terms

        has_costs = any(model._decision_cost is not None for model in models)
        rows = first._check_query(X), first._threshold(), method != "_scores" and not has_costs
        outputs = score_path(counts, find_terms, len(models), *rows)
        for model, out in zip(models, outputs, strict=True):
            if method != "_scores" and has_costs:
                cost = model._decision_cost
                out = decide(out, cost, cost.amounts(X) if hasattr(cost, "amounts") else None)
            yield model._outcomes[out] if method == "predict" else out

    def _intercept(self) -> Array:
        """The part of the scores that comes from the prior."""
        return self.class_log_prior_

    def _sparse_coef(self) -> tuple[Array, Array]:
        """Gains (classes, features) and slopes (classes,), for a model with a positive `alpha`.

        ``gains + slopes[:, None]`` is `coef_`, up to a term that classes share. A gain is zero
        unless the word occurs in the class, so a model that holds these is small to store.
        """
        table = self.feature_count_
        words, classes = np.nonzero((table > 0).T)
        starts = np.searchsorted(words, np.arange(table.shape[1] + 1))
        counts = CellCounts(starts, classes, table[classes, words], self.class_count_)
        terms = self._path_terms(
            counts, np.array([self._settings["alpha"]]), self._intercept()[:, None]
        )
        gains = np.zeros(table.shape, np.float32, order="F")
        gains[classes, words] = terms.gains[terms.lines, 0]
        return gains, terms.slopes[:, 0]

    def _suits_path(self) -> bool:
        settings = self._settings
        is_smoothed_evenly = isinstance(settings["alpha"], float) and not may_be_zero(settings)
        return is_smoothed_evenly and not settings.get("norm") and self.n_features_in_ > 1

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
        return contrast_log_shares(self.feature_log_prob_, self.feature_count_), names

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
