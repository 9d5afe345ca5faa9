"""`RidgeCV`, and the information criteria."""

from typing import Any

import numpy as np

from fastuml._core.estimator import State
from fastuml._data import check_choice, check_flag
from fastuml._data.types import Array, VectorLike
from fastuml.ridge._base import Solutions, check_alphas
from fastuml.ridge._folds import BlockFolds, LocalFolds, PathSearch
from fastuml.ridge._leave_one_out import leave_one_out_errors, training_errors
from fastuml.ridge._ridge import Ridge
from fastuml.ridge._spectrum import decompose


class RidgeCV(PathSearch):
    """Fit `Ridge` with the `alpha` of least estimated risk.

    One decomposition serves every `alpha`, so a long list costs little more than a short one.

    Parameters
    ----------
    alphas : sequence of float, optional
        The values to try. By default these are 100 values that follow the scale of X, from almost
        no shrinkage to almost total.
    cv : int, splitter or iterable of splits, optional
        The folds. None is exact leave-one-out. An integer shuffles with a fixed seed, and keeps
        each of `groups` in one fold.
    criterion : {"cv", "aic", "bic"}, default="cv"
        How the risk is estimated. The last two are
        ``n·log(training error) + c·degrees of freedom``, with c = 2 or log(n).
    alpha_per_target : bool, default=False
        Whether each target gets its own `alpha`.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is never penalised.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (targets,)
        The chosen value.
    alphas_ : ndarray of shape (alphas,)
        The values that were tried.
    risks_ : ndarray of shape (alphas,), or (alphas, targets) with `alpha_per_target`
        The mean squared error over the held-out rows, as `cross_validate` gives it, or the
        information criterion.
    degrees_of_freedom_ : ndarray of shape (alphas,)
        The trace of the hat matrix, the intercept included.
    coef_ : ndarray of shape (features,) or (targets, features)
        The weights of the fit to all rows at `alpha_`.
    intercept_ : float or ndarray of shape (targets,)
        The intercept of that fit.
    n_features_in_ : int
        The number of columns of X.

    See Also
    --------
    ridge_path : The solution at every `alpha`.
    LassoCV : The same choice for the lasso.

    References
    ----------
    Rifkin and Lippert (2007), "Notes on regularized least squares".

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

    def _model(self) -> Ridge:
        criterion = check_choice(self.criterion, "criterion", ("cv", "aic", "bic"))
        check_flag(self.alpha_per_target, "alpha_per_target")
        if criterion != "cv" and self.cv is not None:
            raise ValueError(f"cv={self.cv!r} has no use with criterion={criterion!r}.")
        least = 0.0 if self.alphas is None else check_alphas(self.alphas).min()
        return Ridge(least, fit_intercept=self.fit_intercept)

    def _search(self, folds: LocalFolds | BlockFolds) -> State:
        statistics, design, n_rows = folds.statistics, folds.design, folds.n_rows
        weight = design.weight if design else statistics.means.weight
        if n_rows < 2:
            raise ValueError("RidgeCV needs two rows or more, but n_samples=1.")
        if self.criterion != "cv":
            n_parameters = folds.data.n_features + self.fit_intercept
            require_spare_rows(self.criterion, n_rows, weight, n_parameters)
        if self.alphas is not None:
            alphas = check_alphas(self.alphas)
        else:
            squares = statistics.gram().xx.diagonal() if statistics else design.squares
            alphas = _default_alphas(squares, n_rows)
        spectrum = decompose(statistics, design, alphas.min())
        if self.cv is not None:
            errors = np.average(folds.held_out_errors(alphas), 0, folds.weights)
        else:
            measure = leave_one_out_errors if self.criterion == "cv" else training_errors
            errors = measure(spectrum, folds.total, alphas) / weight
        risks = errors if self.alpha_per_target else errors.mean(axis=1, keepdims=True)
        freedom = spectrum.degrees_of_freedom(alphas) + self.fit_intercept
        if self.criterion != "cv":
            risks = information_criterion(self.criterion, risks, freedom[:, None], weight)
        best = alphas[risks.argmin(axis=0)]
        is_separate = self.alpha_per_target and not spectrum.means.is_vector
        return Solutions(spectrum.means, spectrum.coefficients(best[None])).describe() | {
            "alpha_": best if is_separate else float(best[0]),
            "alphas_": alphas,
            "risks_": risks if is_separate else risks[:, 0],
            "degrees_of_freedom_": freedom,
        }


def information_criterion(name: str, error: Array, freedom: Array, weight: float) -> Array:
    """``n·log(error) + c·freedom``, with c = 2 for "aic" and log(n) for "bic"; n is `weight`."""
    price = 2 if name == "aic" else np.log(weight)
    return np.asarray(weight * np.log(np.maximum(error, np.finfo(float).tiny)) + price * freedom)


def require_spare_rows(name: str, n_rows: int, weight: float, n_parameters: int) -> None:
    """AIC and BIC estimate the noise from the residuals, and would reward interpolation."""
    if min(n_rows, weight) <= n_parameters:
        raise ValueError(
            f"criterion={name!r} needs more rows than the {n_parameters:,} parameters, but "
            f"n_samples={min(n_rows, weight):g}, counting weights as copies. Cross-validate."
        )


def _default_alphas(squares: Array, n_rows: int) -> Array:
    """100 values, evenly spaced in the logarithm. `squares` is the diagonal of AᵀA."""
    is_wide, squares = len(squares) >= n_rows, squares[squares > 0]
    if not len(squares):
        return np.ones(1)
    # The directions of a wide problem pool many columns, so even the weakest is not one column's.
    weakest = np.median(squares) * len(squares) / n_rows if is_wide else squares.min()
    return np.geomspace(1e-4 * weakest, 100 * squares.sum(), 100)
