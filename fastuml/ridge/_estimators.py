"""`Ridge`, `RidgeCV` and `ridge_path`."""

from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from fastuml._core.blocks import Blocks
from fastuml._core.estimator import Estimator
from fastuml._core.parts import Shortcut
from fastuml._data import (
    check_choice,
    check_columns,
    check_features,
    check_flag,
    check_numbers,
    check_real,
    describe_columns,
    require_memory,
)
from fastuml._data.features import check_as_stored
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.folds import draw_folds
from fastuml._data.targets import check_targets
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml._linear.scoring import linear_scores
from fastuml.ridge import _path
from fastuml.ridge._blocks import BlockProblem
from fastuml.ridge._design import Design, require_room_for_columns
from fastuml.ridge._folds import answer_folds
from fastuml.ridge._product import checked_product
from fastuml.ridge._solve import solve
from fastuml.ridge._spectrum import Spectrum, decompose
from fastuml.ridge._statistics import Means, Scatter


class LinearRegressor(MultiOutputMixin, RegressorMixin, Estimator):
    """Predicts ``X @ coef_.T + intercept_``. Its fit includes `describe_solution`."""

    coef_: Array
    intercept_: Any

    def predict(self, X: MatrixLike) -> Array:
        """Predict float64 targets, shaped like the `y` that was fitted."""
        self._require_fit()
        if (product := checked_product(X, self.coef_)) is not None:
            check_columns(self, X, len(self.coef_))
            return np.asarray(product + self.intercept_)
        features = self._check_query(X, check_as_stored)
        coef = self.coef_.reshape(-1, features.shape[1])
        scores = linear_scores(features, coef, np.array(self.intercept_, np.float64, ndmin=1))
        return scores[:, 0] if self.coef_.ndim == 1 else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Ridge(LinearRegressor):
    """Regularized least squares: minimise ``Σ weight·(y − w·x − b)² + alpha·‖w‖²``.

    There is no solver or tolerance to choose. The normal equations are used where they are
    accurate, an orthogonal factorisation where they are not, and conjugate gradients on large
    sparse problems.

    Parameters
    ----------
    alpha : float, or one for each target, default=1.0
        As in scikit-learn. Zero gives least squares, of least norm if columns are dependent.
    fit_intercept : bool, default=True
        Whether to fit b, which is never penalised.

    Attributes
    ----------
    coef_ : array of shape (features,) or (targets, features)
    intercept_ : float or array of shape (targets,)

    Examples
    --------
    >>> model = Ridge(alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[10]]).round(6)
    array([21.])
    """

    def __init__(self, alpha: Any = 1.0, *, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def fit(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Fit to dense or sparse `X`, and one or several targets a row."""
        design, is_vector = _check_problem(X, y, sample_weight, self.fit_intercept)
        if np.ndim(self.alpha) == 0:
            coef = solve(design, check_real(self.alpha, "alpha", at_least=0))
        else:
            alphas = self._alpha_of_each(design.y.shape[1])
            coef = decompose(design, alphas.min()).coefficients(alphas[None])[:, 0]
        self._replace_fit(
            **describe_solution(coef, Means.of(design), is_vector), **_describe_rows(X, design)
        )
        return self

    def _fit_blocks(self, blocks: Blocks) -> None:
        problem = BlockProblem(blocks, check_flag(self.fit_intercept, "fit_intercept"))
        if np.ndim(self.alpha) == 0:
            coef, means = problem.solve(check_real(self.alpha, "alpha", at_least=0))
        else:
            means = problem.scatters[0].means
            alphas = self._alpha_of_each(len(means.y))
            coef = problem.spectrum(alphas.min()).coefficients(alphas[None])[:, 0]
        self._replace_fit(
            **describe_solution(coef, means, problem.is_vector), **problem.description
        )

    def _alpha_of_each(self, n_targets: int) -> Array:
        alphas = check_alphas(self.alpha, "alpha")
        if len(alphas) not in (1, n_targets):
            raise ValueError(f"alpha has {len(alphas)} values for {n_targets} target(s).")
        return alphas

    def _fold_shortcut(self) -> Shortcut | None:
        shortcut = Shortcut(answer_folds, repr(self.fit_intercept), suits_threads=False)
        return None if np.ndim(self.alpha) else shortcut

    def _check_settings(self) -> tuple[float, bool]:
        alpha = check_real(self.alpha, "alpha", at_least=0)
        return alpha, check_flag(self.fit_intercept, "fit_intercept")


class RidgeCV(LinearRegressor):
    """`Ridge` with the `alpha` of least estimated risk. One decomposition serves them all.

    Parameters
    ----------
    alphas : sequence of float, optional
        By default, 100 values that follow the scale of X, from almost no shrinkage to almost total.
    cv : int, splitter or iterable of splits, optional
        None is exact leave-one-out. An integer shuffles with a fixed seed and respects `groups`.
    criterion : {"cv", "aic", "bic"}, default="cv"
        The last two are ``n·log(training error) + c·degrees of freedom``, with c = 2 or log(n).
    alpha_per_target : bool, default=False
        Whether each target gets its own `alpha`.
    fit_intercept : bool, default=True

    Attributes
    ----------
    alpha_ : float, or array of shape (targets,)
    alphas_ : array of shape (alphas,)
    risks_ : array of shape (alphas,), or (alphas, targets) with `alpha_per_target`
        The mean squared error pooled over the held-out rows, or the information criterion.
    degrees_of_freedom_ : array of shape (alphas,)
        The trace of the hat matrix, the intercept included.
    coef_, intercept_
        Of the fit to all rows at `alpha_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = RidgeCV([0.001, 0.01, 0.1, 1]).fit(*load_diabetes(return_X_y=True))
    >>> model.alpha_, model.risks_.round()
    (0.01, array([3001., 3000., 3005., 3328.]))
    """

    def __init__(
        self,
        alphas: VectorLike = None,
        *,
        cv: Any = None,
        criterion: str = "cv",
        alpha_per_target: bool = False,
        fit_intercept: bool = True,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.criterion = criterion
        self.alpha_per_target = alpha_per_target
        self.fit_intercept = fit_intercept

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
    ) -> Self:
        """Choose `alpha_`, and fit with it. The rows of one of `groups` are held out together."""
        criterion = self._check_criterion()
        if groups is not None and self.cv is None:
            raise ValueError("groups need folds: give cv a number or a splitter.")
        design, is_vector = _check_problem(X, y, sample_weight, self.fit_intercept)
        self._require_rows(design.n_rows, design.weight, design.n_features)
        if self.alphas is None:
            alphas = _path.default_alphas(design.squares, design.n_rows)
        else:
            alphas = check_alphas(self.alphas)
        if self.cv is None:
            spectrum = decompose(design, alphas.min())
            errors = spectrum.training_errors(design, alphas, leave_out=criterion == "cv")
            errors /= design.weight
        else:
            spectrum, errors = self._cross_validate(design, alphas, y, groups)
        self._replace_fit(
            **self._choose(spectrum, alphas, errors, is_vector), **_describe_rows(X, design)
        )
        return self

    def _fit_blocks(self, blocks: Blocks) -> None:
        criterion = self._check_criterion()
        problem = BlockProblem(blocks, check_flag(self.fit_intercept, "fit_intercept"), self.cv)
        whole = reduce(Scatter.merge, problem.scatters)
        self._require_rows(problem.n_rows, whole.means.weight, len(whole.xx))
        if self.alphas is None:
            alphas = _path.default_alphas(whole.xx.diagonal(), problem.n_rows)
        else:
            alphas = check_alphas(self.alphas)
        spectrum = problem.spectrum(alphas.min())
        if self.cv is None:
            errors = problem.training_errors(spectrum, alphas, leave_out=criterion == "cv")
        else:
            errors = problem.held_out_errors(alphas)
        choice = self._choose(spectrum, alphas, errors / whole.means.weight, problem.is_vector)
        self._replace_fit(**choice, **problem.description)

    def _check_criterion(self) -> str:
        criterion = check_choice(self.criterion, "criterion", ("cv", "aic", "bic"))
        check_flag(self.alpha_per_target, "alpha_per_target")
        if criterion != "cv" and self.cv is not None:
            raise ValueError(f"cv={self.cv!r} has no use with criterion={criterion!r}.")
        return criterion

    def _require_rows(self, n_rows: int, weight: float, n_features: int) -> None:
        if n_rows < 2:
            raise ValueError("RidgeCV needs two rows or more, but n_samples=1.")
        if self.criterion != "cv":
            n_parameters = n_features + self.fit_intercept
            _path.require_spare_rows(self.criterion, n_rows, weight, n_parameters)

    def _choose(
        self, spectrum: Spectrum, alphas: Array, errors: Array, is_vector: bool
    ) -> dict[str, Any]:
        """The fit at the best of `alphas`, by their mean squared `errors` (alphas, targets)."""
        separately, means = self.alpha_per_target, spectrum.means
        risks = errors if separately else errors.mean(axis=1, keepdims=True)
        freedom = spectrum.degrees_of_freedom(alphas) + self.fit_intercept
        if self.criterion != "cv":
            risks = _path.information_criterion(
                self.criterion, risks, freedom[:, None], means.weight
            )
        best = alphas[risks.argmin(axis=0)]
        separately = separately and not is_vector
        return {
            "alpha_": best if separately else float(best[0]),
            "alphas_": alphas,
            "risks_": risks if separately else risks[:, 0],
            "degrees_of_freedom_": freedom,
            **describe_solution(spectrum.coefficients(best[None])[:, 0], means, is_vector),
        }

    def _cross_validate(
        self, design: Design, alphas: Array, y: VectorLike, groups: VectorLike
    ) -> tuple[Spectrum, Array]:
        """The decomposition of all rows, and the held-out errors (alphas, targets)."""
        X, least = design.X, alphas.min()
        folds = draw_folds(self.cv, X.shape[0], X=X, y=y, groups=groups, rows=design.rows)
        parts = _path.fold_scatters(design, folds)
        errors, weight = np.zeros((len(alphas), design.y.shape[1])), 0.0
        spectra = _path.fold_spectra(design, folds, least, parts)
        for spectrum, rows in zip(spectra, folds.tests, strict=True):
            test = design.restrict(rows)
            errors += _path.held_out_errors(spectrum, test, alphas)
            weight += test.weight
        scatter = reduce(Scatter.merge, parts) if parts else None
        return decompose(design, least, scatter), errors / weight


def ridge_path(
    X: MatrixLike,
    y: VectorLike,
    alphas: VectorLike,
    *,
    fit_intercept: bool = True,
    sample_weight: VectorLike = None,
) -> tuple[Array, Array]:
    """The `Ridge` solution at each of `alphas`, from one decomposition.

    Returns
    -------
    coefs : array of shape (alphas, features) or (alphas, targets, features)
    intercepts : array of shape (alphas,) or (alphas, targets)

    Examples
    --------
    >>> coefs, intercepts = ridge_path([[-1], [1]], [0, 4], [0, 2, 6])
    >>> coefs.ravel().round(6), intercepts
    (array([2. , 1. , 0.5]), array([2., 2., 2.]))
    """
    design, is_vector = _check_problem(X, y, sample_weight, fit_intercept)
    grid = check_alphas(alphas)
    size = 16 * len(grid) * design.n_features * design.y.shape[1]
    require_memory(size, f"A path of {len(grid):,} solutions", "Use fewer alphas.")
    coefs = decompose(design, grid.min()).coefficients(grid[:, None]).transpose(1, 2, 0)
    intercepts = design.y_mean - coefs @ design.x_mean
    return (coefs[:, 0], intercepts[:, 0]) if is_vector else (coefs, intercepts)


def describe_solution(coef: Array, means: Means, is_vector: bool) -> dict[str, Any]:
    """`coef_` and `intercept_`, from the coefficients (features, targets) of a centred problem."""
    intercept = means.y - means.x @ coef
    if is_vector:
        return {"coef_": coef[:, 0].copy(), "intercept_": float(intercept[0])}
    return {"coef_": np.ascontiguousarray(coef.T), "intercept_": intercept}


def check_alphas(alphas: VectorLike, name: str = "alphas") -> Array:
    grid = np.array(check_numbers(alphas, name), ndmin=1)
    if grid.ndim != 1 or not len(grid) or grid.min() < 0:
        raise ValueError(f"{name} must be a sequence of numbers >= 0, not {alphas!r}.")
    return grid


def _check_problem(
    X: MatrixLike, y: VectorLike, sample_weight: VectorLike, fit_intercept: Any
) -> tuple[Design, bool]:
    centred = check_flag(fit_intercept, "fit_intercept")
    features = check_features(X, allow_fortran=True)
    targets = check_targets(y, features.shape[0], sample_weight)
    require_room_for_columns(features.shape[1], targets.values.shape[1])
    design = Design(features, targets.values, targets.weights, targets.rows, centred=centred)
    return design, targets.is_vector


def _describe_rows(X: MatrixLike, design: Design) -> dict[str, Any]:
    fingerprint = take_fingerprint(design.X, design.rows)
    return describe_columns(X, design.n_features) | {"_fingerprint": fingerprint}
