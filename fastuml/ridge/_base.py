"""What ridge and the lasso share: the linear prediction, and the statistics of least squares."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin

from fastuml._core.blocks import Blocks
from fastuml._core.estimator import Regressor, State
from fastuml._core.statistics import StatisticsEstimator
from fastuml._core.storage import require_array
from fastuml._core.threads import chunks
from fastuml._data import check_features, check_flag, check_numbers, check_real
from fastuml._data.dataset import Dataset
from fastuml._data.features import check_as_stored
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml._kernels import products
from fastuml._kernels.gate import all_finite
from fastuml._linear.scoring import linear_scores
from fastuml.ridge._design import MAX_THIN_ORDER, Design, is_thin
from fastuml.ridge._statistics import Gram, Means

CELLS_PER_PRODUCT = 1 << 23
MAX_KEPT_FEATURES = 256  # up to here, `fit` stores the statistics, so that rows can be added


class Solutions(NamedTuple):
    """The fits at some values of `alpha`. `coefs` is (features, alphas, targets)."""

    means: Means
    coefs: Array
    details: Sequence[State] = ()  # what else each fit records

    def describe(self, position: int = 0) -> State:
        """The fitted attributes of one of them."""
        coef = self.coefs[:, position]
        intercept = self.means.y - self.means.x @ coef
        state = self.details[position] if self.details else {}
        if self.means.is_vector:
            return state | {"coef_": coef[:, 0].copy(), "intercept_": float(intercept[0])}
        return state | {"coef_": np.ascontiguousarray(coef.T), "intercept_": intercept}


class LinearRegressor(MultiOutputMixin, Regressor):
    """Predicts ``X @ coef_.T + intercept_``."""

    fit_intercept: bool
    coef_: Array
    intercept_: Any

    @staticmethod
    def _check_features(X: MatrixLike) -> Matrix:
        return check_features(X, allow_fortran=True)

    @property
    def _is_centred(self) -> bool:
        return check_flag(self.fit_intercept, "fit_intercept")

    def _predict(self, X: MatrixLike) -> Array:
        coef = np.ascontiguousarray(self.coef_, np.float64)
        if (predicted := _finite_product(X, coef)) is None:
            predicted = _finite_product(X := self._check_query(X, check_as_stored), coef)
        if predicted is None:
            scores = linear_scores(X, np.atleast_2d(coef), np.zeros(np.size(self.intercept_)))
            predicted = scores.reshape(len(scores), *coef.shape[:-1])
        predicted += self.intercept_
        return predicted

    @classmethod
    def _apply_each(cls, models: Sequence[Self], method: str, X: MatrixLike) -> Iterator[Array]:
        """One matrix product predicts for many models."""
        first = models[0]
        features = first._check_query(X)
        cells = max(features.shape) * np.size(first.intercept_)
        for span in chunks(len(models), cells, CELLS_PER_PRODUCT):
            coefs = np.vstack([model.coef_ for model in models[span]])
            intercepts = np.hstack([model.intercept_ for model in models[span]])
            scores = linear_scores(features, coefs, intercepts)
            yield from scores.reshape(len(scores), -1, *first.coef_.shape[:-1]).swapaxes(0, 1)

    def _check_fit(self) -> None:
        shape = *np.shape(self.intercept_), self.n_features_in_
        require_array(self.coef_, "coef_", shape, np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class PenalisedLeastSquares(LinearRegressor, StatisticsEstimator[Any]):
    """A subclass supplies `_solve_path`. The statistics are None where the rows serve better."""

    alpha: Any

    def _solve_path(self, statistics: Any, data: Dataset, alphas: Array) -> Iterator[Solutions]:
        """The fits at `alphas`, in order, some at a time. `alphas` is (alphas, 1 or targets)."""
        raise NotImplementedError

    def _family(self) -> Hashable | None:
        return None if np.ndim(self.alpha) else (self._is_centred,)

    def _summarise(self, data: Dataset) -> Gram:
        """Ridge and the lasso share this on the folds that they are both validated on."""
        design = partial(Design.of, data, self._is_centred)
        return data.memo.remember((Gram, self._is_centred), lambda: Gram.of(design()))

    def _merge(self, first: Any, second: Any) -> Any:
        return first.merge(second)

    def _merges_pieces(self, data: Dataset) -> bool:
        is_large_and_thin = is_thin(data.X) and data.n_features > MAX_THIN_ORDER
        return bool(data.pieces) and data.n_features < len(data) and not is_large_and_thin

    def _summarise_view(self, data: Dataset) -> Any:
        return super()._summarise_view(data).gram() if self._merges_pieces(data) else None

    def _fit(self, data: Dataset, **options: Any) -> State:
        is_kept = data.n_features <= MAX_KEPT_FEATURES
        return self._state(self._summarise_batch(data) if is_kept else None, data)

    @classmethod
    def _fit_each(cls, models: Sequence[Self], data: Dataset) -> Iterator[Self]:
        """A fold's statistics may be too inaccurate to add rows to, so its models keep none."""
        for model in super()._fit_each(models, data):
            model._update_fit(_statistics=None)
            yield model

    def _fit_blocks(self, blocks: Blocks) -> State:
        state = super()._fit_blocks(blocks)
        is_kept = state["n_features_in_"] <= MAX_KEPT_FEATURES
        return state if is_kept else state | {"_statistics": None}

    def _solve(self, statistics: Any, data: Dataset) -> State:
        return next(self._solve_each([self], statistics, data))

    @classmethod
    def _solve_each(cls, models: Sequence[Self], statistics: Any, data: Dataset) -> Iterator[State]:
        n_targets = data.y[0].size if statistics is None else len(statistics.means.y)
        alphas = np.array([model._check_alpha(n_targets) for model in models])
        for solutions in models[0]._solve_path(statistics, data, alphas):
            yield from map(solutions.describe, range(solutions.coefs.shape[1]))

    def _check_alpha(self, n_targets: int) -> Array:
        """One value, or one for each target."""
        if np.ndim(self.alpha) == 0:
            return np.array([check_real(self.alpha, "alpha", at_least=0)])
        if len(alphas := check_alphas(self.alpha, "alpha")) not in (1, n_targets):
            raise ValueError(f"alpha has {len(alphas)} values for {n_targets} target(s).")
        return alphas

    def _check_fit(self) -> None:
        super()._check_fit()
        if self._statistics is not None:
            require_array(self._statistics.means.x, "_statistics", (self.n_features_in_,))


def _finite_product(X: MatrixLike, coef: Array) -> Array | None:
    """``X @ coef`` for one target; None unless X is finite, and as the kernels read it.

    The gate would take as long as the product, which NaN or infinity in X cannot leave finite.
    """
    is_csr = sparse.issparse(X) and X.format == "csr"
    if not (is_csr or type(X) is np.ndarray) or X.ndim != 2 or X.shape[1:] != coef.shape:
        return None
    arrays = (X.data, X.indices, X.indptr) if is_csr else (X,)
    if not all(each.flags.aligned and each.size for each in arrays):
        return None
    out = np.zeros(X.shape[0])
    try:
        if is_csr:
            products.sparse_times(X.data, X.indices, X.indptr, coef, out)
        elif X.strides[1] == X.itemsize:
            products.times(X, coef, out)
        else:
            products.project(X.T, np.arange(len(coef)), coef, out)
    except (TypeError, ValueError):  # a type or layout that the kernels lack, or a malformed matrix
        return None
    return out if all_finite(out) else None


def check_alphas(alphas: VectorLike, name: str = "alphas") -> Array:
    grid = np.array(check_numbers(alphas, name), ndmin=1)
    if grid.ndim != 1 or not len(grid) or grid.min() < 0:
        raise ValueError(f"{name} must be a sequence of numbers >= 0, not {alphas!r}.")
    return grid
