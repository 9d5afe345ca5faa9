"""The risk of ridge at many values of `alpha`."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from fastuml._data.folds import Folds
from fastuml._data.types import Array
from fastuml.ridge._design import Design, spans
from fastuml.ridge._spectrum import Spectrum, decompose
from fastuml.ridge._statistics import Scatter

_MAX_MERGED_FOLDS = 20  # merging costs folds² × features², and holds a scatter for each
_PATH_CELLS = 1 << 23


def default_alphas(squares: Array, n_rows: int) -> Array:
    """100 values, evenly spaced in the logarithm, from almost no shrinkage to almost total.

    `squares` holds the sum of squares of each centred column.
    """
    is_wide, squares = len(squares) >= n_rows, squares[squares > 0]
    if not len(squares):
        return np.ones(1)
    # The directions of a wide problem pool many columns, so even the weakest is not one column's.
    weakest = np.median(squares) * len(squares) / n_rows if is_wide else squares.min()
    return np.geomspace(1e-4 * weakest, 100 * squares.sum(), 100)


def fold_scatters(design: Design, folds: Folds) -> list[Scatter] | None:
    """The scatter of each test set, where merging those beats reading the training rows."""
    if design.is_wide or not folds.is_partition or len(folds) > _MAX_MERGED_FOLDS:
        return None
    return [Scatter.of(design.restrict(test)) for test in folds.tests]


def fold_spectra(
    design: Design, folds: Folds, least_alpha: float, parts: list[Scatter] | None
) -> Iterator[Spectrum]:
    """The decomposition of each fold's training rows; `parts` is from `fold_scatters`."""
    for fold, (train, _) in enumerate(folds):
        scatter = reduce(Scatter.merge, parts[:fold] + parts[fold + 1 :]) if parts else None
        yield decompose(design.restrict(train), least_alpha, scatter)


def held_out_errors(spectrum: Spectrum, test: Design, alphas: Array) -> Array:
    """Sums of squared errors (alphas, targets) on the rows of `test`."""
    n_targets = test.y.shape[1]
    totals = np.empty((len(alphas), n_targets))
    count = max(1, _PATH_CELLS // (n_targets * max(test.n_features, test.n_rows)))
    for span in spans(len(alphas), count):
        coef = spectrum.coefficients(alphas[span, None])
        fitted = test.times(coef.reshape(len(coef), -1)).reshape(test.n_rows, -1, n_targets)
        errors = test.y[:, None] - fitted
        # `test` is centred on its own means, so the error of those is a separate term.
        bias = test.y_mean - spectrum.means.y
        bias = bias - np.tensordot(test.x_mean - spectrum.means.x, coef, 1)
        totals[span] = np.einsum("ikt,ikt->kt", errors, errors) + test.weight * bias**2
    return totals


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
