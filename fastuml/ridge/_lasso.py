"""`Lasso` and `LassoCV`."""

import warnings
from collections.abc import Hashable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastuml._core.estimator import State
from fastuml._core.threads import chunks, count_threads, single_threaded_blas
from fastuml._data import check_integer, check_real, factorize
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, VectorLike
from fastuml.ridge._base import CELLS_PER_PRODUCT, PenalisedLeastSquares, Solutions, check_alphas
from fastuml.ridge._coordinate_descent import (
    DenseColumns,
    GramColumns,
    Groups,
    Path,
    SparseColumns,
    solve_path,
)
from fastuml.ridge._design import Design
from fastuml.ridge._folds import BlockFolds, LocalFolds, PathSearch
from fastuml.ridge._statistics import Gram, Means

_TOL = 1e-8


class Lasso(PenalisedLeastSquares):
    r"""Fit a linear regression with a penalty that sets some weights to exactly zero.

    As in scikit-learn, the objective is
    :math:`\frac{1}{2n} \sum_i (y_i - w \cdot x_i - b)^2 + \alpha \|w\|_1`. With `feature_groups`,
    the penalty is :math:`\alpha \sum_g \sqrt{|g|} \, \|w_g\|_2`, so that the features of a group
    are kept or dropped together. Standardise the columns first if their units differ.

    Parameters
    ----------
    alpha : float or sequence of shape (targets,), default=1.0
        The strength of the penalty. A larger value keeps fewer features.
    feature_groups : sequence of shape (features,), optional
        A label for each column. Columns with one label form a group, such as the indicators of one
        categorical variable. By default each column stands alone.
    fit_intercept : bool, default=True
        Whether to fit the intercept b, which is never penalised.
    tol : float, default=1e-8
        The solver stops when the duality gap is at most `tol` times the mean square of the centred
        y. This is scikit-learn's meaning, with a stricter default.
    max_iter : int, default=10000
        The most passes over the features. A `ConvergenceWarning` says if they were too few.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (targets, features)
        The weights w. Each target is fitted separately.
    intercept_ : float or ndarray of shape (targets,)
        The intercept b.
    dual_gap_ : float or ndarray of shape (targets,)
        The objective is at most this far above its minimum.
    n_iter_ : int
        The passes that were made at `alpha`.
    n_features_in_ : int
        The number of columns of X.

    See Also
    --------
    LassoCV : Choose `alpha` by cross-validation.
    Ridge : A penalty that keeps every feature.

    Notes
    -----
    `merge` and `partial_fit` need statistics of size features². `fit` keeps those for up to 256
    features. A wider model has them if it was fitted by `partial_fit` from the start.

    References
    ----------
    Tibshirani (1996), "Regression shrinkage and selection via the lasso".

    Yuan and Lin (2006), "Model selection and estimation in regression with grouped variables".

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = Lasso(alpha=1).fit(*load_diabetes(return_X_y=True))
    >>> model.coef_.round()
    array([  0.,   0., 368.,   6.,   0.,   0.,   0.,   0., 308.,   0.])
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        feature_groups: VectorLike = None,
        fit_intercept: bool = True,
        tol: float = _TOL,
        max_iter: int = 10_000,
    ) -> None:
        self.alpha = alpha
        self.feature_groups = feature_groups
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def _family(self) -> Hashable | None:
        numbers = self._number_groups()
        groups = None if numbers is None else numbers.tobytes()
        return (family := super()._family()) and (family, groups, *self._check_limits())

    def _solve_path(self, statistics: Any, data: Dataset, alphas: Array) -> Iterator[Solutions]:
        source: Any = statistics or Design.of(data, self._is_centred)
        means = statistics.means if statistics else Means.of(source)
        kind = GramColumns if statistics else SparseColumns if source.is_thin else DenseColumns
        groups, (tol, max_iter) = self._check_groups(data.n_features), self._check_limits()
        penalties = np.broadcast_to(means.weight * alphas, (len(alphas), len(means.y)))
        paths = []
        for target, own in enumerate(penalties.T):
            while not (path := solve_path(kind(source, target), groups, own, tol, max_iter)):
                kind, source = GramColumns, Gram.of(source)
            paths.append(path)
        if not all(path.has_converged for path in paths):
            message = f"The lasso missed tol={tol:g} in max_iter={max_iter} passes. Raise either."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        for span in chunks(len(alphas), len(means.x) * len(means.y), CELLS_PER_PRODUCT):
            yield _gather(paths, span, means)

    def _check_limits(self) -> tuple[float, int]:
        return check_real(self.tol, "tol", above=0), check_integer(self.max_iter, "max_iter")

    def _number_groups(self) -> Array | None:
        if self.feature_groups is None:
            return None
        return factorize(self.feature_groups, name="feature_groups")[1]

    def _check_groups(self, n_features: int) -> Groups:
        if (numbers := self._number_groups()) is not None and len(numbers) != n_features:
            raise ValueError(
                f"feature_groups has {len(numbers)} labels, but X has {n_features} features. Give "
                "the label of each column's group."
            )
        return Groups(numbers, n_features)


class LassoCV(PathSearch):
    """Fit `Lasso` with the `alpha` of least cross-validated risk.

    Parameters
    ----------
    alphas : int or sequence of float, default=100
        The values to try, or how many. Those are then evenly spaced in the logarithm, down from
        the least value that drops every feature.
    eps : float, default=1e-3
        The last of those values over the first.
    cv : int, splitter or iterable of splits, default=5
        The folds. An integer shuffles with a fixed seed, and keeps each of `groups` in one fold.
    feature_groups : sequence of shape (features,), optional
        A label for each column. Columns with one label are kept or dropped together.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is never penalised.
    tol : float, default=1e-4
        The duality gap within the folds, as in `Lasso`. The final fit reaches 1e-8 or `tol`,
        whichever is less.
    max_iter : int, default=10000
        The most passes over the features, for each fold and value.
    n_jobs : int, default=-1
        The threads that share out the folds. -1 is every core. It does not change the result.

    Attributes
    ----------
    alpha_ : float
        The chosen value.
    alphas_ : ndarray of shape (alphas,)
        The values that were tried, from largest to least.
    risks_ : ndarray of shape (alphas,)
        The mean squared error over the held-out rows, as `cross_validate` gives it.
    mse_path_ : ndarray of shape (alphas, folds)
        The same for each fold.
    coef_ : ndarray of shape (features,) or (targets, features)
        The weights of the fit to all rows at `alpha_`.
    intercept_ : float or ndarray of shape (targets,)
        The intercept of that fit.
    dual_gap_ : float or ndarray of shape (targets,)
        Its objective is at most this far above the minimum.
    n_iter_ : int
        The passes that it made at `alpha_`.
    n_features_in_ : int
        The number of columns of X.

    See Also
    --------
    RidgeCV : The same choice for ridge.
    fastuml.selection.ForwardSelector : Choose features one at a time.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010), "Regularization paths for generalized linear models via
    coordinate descent".

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 1000))
    >>> model = LassoCV().fit(X, 3 * X[:, 7] - 2 * X[:, 42] + rng.normal(size=100))
    >>> np.flatnonzero(abs(model.coef_) > 0.5)
    array([ 7, 42])
    """

    def __init__(
        self,
        alphas: Any = 100,
        *,
        eps: float = 1e-3,
        cv: Any = 5,
        feature_groups: VectorLike = None,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        n_jobs: int | None = -1,
    ) -> None:
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.feature_groups = feature_groups
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    @property
    def _cv(self) -> Any:
        return 5 if self.cv is None else self.cv  # as in scikit-learn

    def _model(self) -> Lasso:
        shared = "feature_groups", "fit_intercept", "tol", "max_iter"
        return Lasso(**{name: getattr(self, name) for name in shared})

    # BLAS threads spin after each call, on the cores that the folds need.
    @single_threaded_blas()
    def _fit(self, data: Dataset, **options: Any) -> State:
        return self._search(LocalFolds(self._model(), data, self._cv, count_threads(self.n_jobs)))

    def _search(self, folds: LocalFolds | BlockFolds) -> State:
        n_threads, alphas = count_threads(self.n_jobs), self._find_alphas(folds)
        errors = folds.held_out_errors(alphas, n_threads)
        risks = np.average(errors, 0, folds.weights).mean(axis=1)
        best, final = float(alphas[risks.argmin()]), self._model()
        final.alpha, final.tol = best, min(self.tol, _TOL)
        search = {"alpha_": best, "alphas_": alphas, "risks_": risks}
        return final._solve(folds.statistics, folds.data) | search | {"mse_path_": errors.mean(2).T}

    def _find_alphas(self, folds: LocalFolds | BlockFolds) -> Array:
        eps = check_real(self.eps, "eps", above=0, below=1)
        if not isinstance(self.alphas, Integral):
            return np.sort(check_alphas(self.alphas))[::-1].copy()
        if gram := folds.statistics:
            crosses = gram.xy.T / gram.means.weight
        else:
            crosses = folds.design.project(folds.design.y.T) / folds.design.weight
        largest = self._model()._check_groups(crosses.shape[1]).least_empty_penalty(crosses)
        return largest * np.geomspace(1, eps, check_integer(self.alphas, "alphas"))


def _gather(paths: list[Path], span: slice, means: Means) -> Solutions:
    """The solutions at some positions of the path of each target."""
    coefs = np.zeros((len(means.x), span.stop - span.start, len(paths)))
    for target, path in enumerate(paths):
        coefs[path.columns, :, target] = path.coefs[span].T
    gaps = np.maximum([path.gaps[span] for path in paths], 0).T / means.weight
    epochs = np.max([path.epochs[span] for path in paths], axis=0)
    pairs = zip(gaps[:, 0].tolist() if means.is_vector else gaps, epochs.tolist(), strict=True)
    return Solutions(means, coefs, [{"dual_gap_": gap, "n_iter_": count} for gap, count in pairs])
