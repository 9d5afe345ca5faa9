"""The errors of ridge on its training rows, and on each row when that row is left out.

The leave-one-out error of a row is its residual over 1 − h, where h is its leverage. As h nears 1,
subtraction leaves no digit of either. For such a row, both come from v, the part of its indicator
vector that the columns leave unexplained: 1 − h = ‖v‖², and the residual is v·(all residuals).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fastuml._data.types import Array
from fastuml.ridge._design import Design
from fastuml.ridge._spectrum import FULL_LEVERAGE, RANK_TOLERANCE, Spectrum

Total: TypeAlias = Callable[[Callable[[Design, Any], Any], Any], Any]
"""``total(work, value)`` adds ``work(design, value)`` over the blocks of the decomposed rows."""

_MAX_CANCELLED = 1e-4  # of 1 − h; above it, subtraction is accurate under any conditioning


def training_errors(spectrum: Spectrum, total: Total, alphas: Array) -> Array:
    """Sums of squared residuals, (alphas, targets)."""
    return np.asarray(total(partial(_training_errors, alphas), spectrum))


def leave_one_out_errors(spectrum: Spectrum, total: Total, alphas: Array) -> Array:
    """Sums of squared leave-one-out errors, (alphas, targets)."""
    found = total(partial(_by_subtraction, alphas), spectrum)
    if not found.left_out:
        return np.asarray(found.errors)
    rows = np.concatenate(found.left_out)
    return np.asarray(found.errors + _high_leverage_errors(spectrum, total, alphas, rows))


@dataclass
class _Sums:
    """The errors of ordinary rows, and the `_scores` of those of high leverage."""

    errors: Array
    left_out: list[Array]

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.errors + other.errors, self.left_out + other.left_out)


def _residuals(
    design: Design, spectrum: Spectrum, alphas: Array, scored: bool = True
) -> Iterator[tuple[Array, Array, Array]]:
    """Bands of the intercept's column, of A·V, and of the residuals (rows, alphas, targets)."""
    for span, scores, fitted in spectrum.bands(design, spectrum.shrink(alphas[:, None]), scored):
        residuals = design.y[span, None] - fitted.reshape(len(scores), len(alphas), -1)
        yield design.centred * design.roots[span, None], scores, residuals


def _training_errors(alphas: Array, design: Design, spectrum: Spectrum) -> Array:
    bands = _residuals(design, spectrum, alphas, scored=False)
    return np.asarray(sum(_sum_squares(residuals) for _, _, residuals in bands))


def _by_subtraction(alphas: Array, design: Design, spectrum: Spectrum) -> _Sums:
    gains, least = 1 / (spectrum.squares[:, None] + alphas), alphas.argmin()
    condition = spectrum.squares.max(initial=0) * gains.max(initial=0)
    cancelled = np.clip(RANK_TOLERANCE * condition, FULL_LEVERAGE, _MAX_CANCELLED)
    sums, squared = _Sums(np.zeros((len(alphas), design.y.shape[1])), []), None
    for intercept, scores, residuals in _residuals(design, spectrum, alphas):
        squared = np.empty(scores.shape) if squared is None else squared
        leverage = np.square(scores, out=squared[: len(scores)]) @ gains
        one_minus_leverage = 1 - intercept**2 / design.weight - leverage
        if (is_high := one_minus_leverage[:, least] < cancelled).any():
            sums.left_out.append(np.hstack([scores[is_high], intercept[is_high]]))
            one_minus_leverage[is_high] = np.inf
        residuals /= one_minus_leverage[:, :, None]
        sums.errors += _sum_squares(residuals)
    return sums


def _high_leverage_errors(spectrum: Spectrum, total: Total, alphas: Array, rows: Array) -> Array:
    """Find v at the least `alpha`. The change from there on is a sum with no cancellation."""
    least, squares = alphas.min(), spectrum.squares
    penalties = np.append(np.full(len(squares), least), 0)[:, None]
    diagonal = np.append(squares, spectrum.means.weight)[:, None] + penalties
    # The ridge fit to each row's indicator vector, with one step of iterative refinement.
    fits = rows.T / diagonal
    fits += (
        total(partial(_project_unexplained, least), (spectrum, fits)) - penalties * fits
    ) / diagonal
    products = total(partial(_multiply_unexplained, least), (spectrum, fits))
    fits, diagonal = fits[:-1], diagonal[:-1]
    one_minus_leverage = products[:, 0] + least * (fits**2).sum(axis=0)
    residuals = products[:, 1:] + least * fits.T @ (spectrum.cross / diagonal)
    # Where v is only rounding noise, h is 1. Both terms then vanish with alpha, which cancels.
    is_one = np.sqrt(products[:, 0]) <= RANK_TOLERANCE * spectrum.rounding_scale(fits)
    one_minus_leverage[is_one], residuals[is_one] = 0, 0
    increases = np.where(is_one[:, None], 1, alphas - least)
    gains = 1 / (squares[:, None] + alphas)
    one_minus_leverage = one_minus_leverage[:, None] + increases * ((fits**2 * diagonal).T @ gains)
    changes = (fits.T @ spectrum.shrink(alphas[:, None])).reshape(*increases.shape, -1)
    errors = (residuals[:, None] + increases[:, :, None] * changes) / one_minus_leverage[:, :, None]
    return _sum_squares(errors)


def _unexplained(
    alpha: float, design: Design, spectrum: Spectrum, fits: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Bands of the columns, of each v, and of the residuals. A fit is near 1 in its own row."""
    for intercept, scores, residuals in _residuals(design, spectrum, np.array([alpha])):
        columns = np.hstack([scores, intercept])
        fitted = columns @ fits
        yield columns, (fitted > 0.5) - fitted, residuals[:, 0]


def _project_unexplained(alpha: float, design: Design, fit: tuple[Spectrum, Array]) -> Array:
    return np.asarray(sum(columns.T @ v for columns, v, _ in _unexplained(alpha, design, *fit)))


def _multiply_unexplained(alpha: float, design: Design, fit: tuple[Spectrum, Array]) -> Array:
    """For each v, a row of v·v and then v·(each target's residuals)."""
    bands = _unexplained(alpha, design, *fit)
    return np.asarray(sum(np.c_[(v**2).sum(axis=0), v.T @ residuals] for _, v, residuals in bands))


def _sum_squares(errors: Array) -> Array:
    return np.asarray(np.einsum("ikt,ikt->kt", errors, errors))
