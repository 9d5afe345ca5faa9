"""`Ridge` and `ridge_path`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastuml._core.blocks import Blocks
from fastuml._core.estimator import State
from fastuml._core.threads import chunks
from fastuml._data import check_real, require_memory
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.ridge._base import (
    CELLS_PER_PRODUCT,
    MAX_KEPT_FEATURES,
    PenalisedLeastSquares,
    Solutions,
    check_alphas,
)
from fastuml.ridge._design import Design
from fastuml.ridge._iterative import are_too_wide, is_quicker_than_decomposing, iterate_on_blocks
from fastuml.ridge._refinement import (
    consistent_gram,
    refine,
    single_precision_gram,
    suits_refinement,
)
from fastuml.ridge._solve import is_accurate, solve_gram, solve_rows
from fastuml.ridge._spectrum import decompose
from fastuml.ridge._statistics import Gram, Means, RFactor, Statistics

_MAX_FACTORISATIONS = 4  # an eigendecomposition costs about this many of Cholesky's
_MAX_MERGED_GROWTH = 1e3  # of a column's sum of squares, from the gap between two means


class Ridge(PenalisedLeastSquares):
    r"""Fit a linear regression with a penalty on the squares of the weights.

    The objective is :math:`\sum_i s_i (y_i - w \cdot x_i - b)^2 + \alpha \|w\|^2`, where :math:`s`
    is `sample_weight`. There is no solver or tolerance to choose. The normal equations are used
    where they are accurate, an orthogonal factorisation where they are not, and conjugate gradients
    on large sparse problems.

    Parameters
    ----------
    alpha : float or sequence of shape (targets,), default=1.0
        The strength of the penalty, as in scikit-learn. Zero gives least squares, with the weights
        of least norm if columns are dependent.
    fit_intercept : bool, default=True
        Whether to fit the intercept b, which is never penalised.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (targets, features)
        The weights w.
    intercept_ : float or ndarray of shape (targets,)
        The intercept b.
    n_features_in_ : int
        The number of columns of X.

    See Also
    --------
    RidgeCV : Choose `alpha` by cross-validation.
    Lasso : A penalty that sets some weights to zero.

    Notes
    -----
    `merge` and `partial_fit` need statistics of size features². `fit` keeps those for up to 256
    features. A wider model has them if it was fitted by `partial_fit` from the start.

    References
    ----------
    Hoerl and Kennard (1970), "Ridge regression: biased estimation for nonorthogonal problems".

    Examples
    --------
    >>> model = Ridge(alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[10]]).round(6)
    array([21.])
    """

    def __init__(self, alpha: Any = 1.0, *, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def _check_settings(self) -> tuple[float, bool]:
        """`alpha`, which must be one number, and `fit_intercept`."""
        return check_real(self.alpha, "alpha", at_least=0), self._is_centred

    def _summarise_batch(self, data: Dataset) -> Statistics:
        gram = self._summarise(data)
        is_enough = is_accurate(gram, self._check_alpha(len(gram.yy)).min())
        return gram if is_enough else self._factorise(data)

    def _factorise(self, data: Dataset) -> RFactor:
        return RFactor.of(Design.of(data, self._is_centred))

    def _merge(self, first: Statistics, second: Statistics) -> Statistics:
        """A sum is rounded at its own size, so a far larger one would lose what its parts hold."""
        if isinstance(first, Gram) and isinstance(second, Gram):
            merged = first.merge(second)
            parts = first.xx.diagonal() + second.xx.diagonal()
            if (merged.xx.diagonal() <= _MAX_MERGED_GROWTH * parts).all():
                return merged
        return first.factor().merge(second.factor())

    def _solve_path(self, statistics: Any, data: Dataset, alphas: Array) -> Iterator[Solutions]:
        def design() -> Design | None:
            return Design.of(data, self._is_centred) if len(data) else None

        rows = design() if statistics is None else None
        if rows is None:
            means, is_few = statistics.means, len(alphas) <= _MAX_FACTORISATIONS
        else:
            means, is_few = Means.of(rows), len(alphas) == 1 or is_quicker_than_decomposing(rows)
        while is_few and len(alphas) and alphas.shape[1] == 1:
            alpha = alphas[0, 0]
            coef = solve_rows(rows, alpha) if rows else solve_gram(statistics.gram(), alpha)
            if coef is None:
                break
            alphas = alphas[1:]
            yield Solutions(means, coef[:, None])
        if len(alphas):
            spectrum = decompose(statistics, rows or design(), alphas.min())
            for span in chunks(len(alphas), len(means.x) * len(means.y), CELLS_PER_PRODUCT):
                yield Solutions(spectrum.means, spectrum.coefficients(alphas[span]))

    def _fit(self, data: Dataset, **options: Any) -> State:
        if np.ndim(self.alpha) or not suits_refinement(data):
            return super()._fit(data)
        alpha, centred = self._check_settings()
        design = Design.of(data, centred)
        gram = single_precision_gram(design)
        is_kept = data.n_features <= MAX_KEPT_FEATURES
        if (coef := refine(design, gram.copy("F") if is_kept else gram, alpha)) is None:
            return super()._fit(data)
        statistics = consistent_gram(design, gram, coef, alpha) if is_kept else None
        return Solutions(Means.of(design), coef[:, None]).describe() | {"_statistics": statistics}

    def _fit_blocks(self, blocks: Blocks) -> State:
        if np.ndim(self.alpha) or not are_too_wide(blocks):
            return super()._fit_blocks(blocks)
        alpha, centred = self._check_settings()
        blocks = blocks.read(self._check_features, "regression")
        description, means, coef = iterate_on_blocks(blocks, centred, alpha)
        return description | Solutions(means, coef[:, None]).describe() | {"_statistics": None}


def ridge_path(
    X: MatrixLike,
    y: VectorLike,
    alphas: VectorLike,
    *,
    fit_intercept: bool = True,
    sample_weight: VectorLike = None,
) -> tuple[Array, Array]:
    """Find the `Ridge` solution at each of `alphas`, from one decomposition.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (rows, features)
        The training rows.
    y : array of shape (rows,) or (rows, targets)
        The targets.
    alphas : sequence of float
        The strengths of the penalty, in any order.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    sample_weight : sequence of float, optional
        The weight of each row.

    Returns
    -------
    coefs : ndarray of shape (alphas, features) or (alphas, targets, features)
        The weights at each `alpha`.
    intercepts : ndarray of shape (alphas,) or (alphas, targets)
        The intercept at each `alpha`.

    See Also
    --------
    RidgeCV : Choose among the solutions.

    Examples
    --------
    >>> coefs, intercepts = ridge_path([[-1], [1]], [0, 4], [0, 2, 6])
    >>> coefs.ravel().round(6), intercepts
    (array([2. , 1. , 0.5]), array([2., 2., 2.]))
    """
    model, grid = Ridge(fit_intercept=fit_intercept), check_alphas(alphas)
    data = model._check_dataset(model._check_features(X), y, sample_weight)
    size = 16 * len(grid) * data.n_features * data.y[0].size
    require_memory(size, f"A path of {len(grid):,} solutions", "Use fewer alphas.")
    path = list(model._solve_path(None, data, grid[:, None]))
    means, coefs = path[0].means, np.vstack([part.coefs.transpose(1, 2, 0) for part in path])
    intercepts = means.y - coefs @ means.x
    return (coefs[:, 0], intercepts[:, 0]) if means.is_vector else (coefs, intercepts)
