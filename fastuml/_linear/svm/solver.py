"""Minimise the generalized hinge until a duality gap proves that the minimum is near.

`ascent` works in single precision where it can, and only estimates the gap. What is reported comes
from `duality`, which computes both bounds afresh in double precision. Once ascent has taken as long
as `interior` would, that is tried, and its answer is kept if the same bounds prove it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastuml._core.threads import single_threaded_blas
from fastuml._data import require_memory, working_dtype
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._linear.geometry import Geometry, uncentre
from fastuml._linear.margins import Margins
from fastuml._linear.narrowing import on_used_columns, widen
from fastuml._linear.outliers import robust_moments
from fastuml._linear.storage import new_coef
from fastuml._linear.svm.ascent import Ascent
from fastuml._linear.svm.duality import DualPoint
from fastuml._linear.svm.interior import InteriorPoint, break_even_iterations

_ROUNDING = 1e-13  # of the bounds' sums, relative to them
_MIN_SINGLE_TOL = 1e-6
_ITERATIONS_PER_CHECK = 25  # at most, however large the estimate of the gap
_NEARLY_DONE = 4  # times the gap that is aimed for
_MAX_SINGLE_ITERATIONS = 50  # a problem that takes more is ill-conditioned; rounding may be why


@dataclass(frozen=True)
class Settings:
    """The checked parameters of `MulticlassSVM`. An `alpha` of None stands for "auto"."""

    alpha: float | None
    tol: float
    max_iter: int
    fit_intercept: bool
    seed: int
    n_threads: int


def fit_svm(data: Dataset, margins: Margins, settings: Settings) -> dict[str, Any]:
    """The fitted attributes of `MulticlassSVM`, and under "advice" why the gap is no smaller."""
    width = data.n_features

    def fit(used: Dataset, columns: Array | None) -> dict[str, Any]:
        _require_memory(data, used.n_features)
        state = _solve(used, margins, settings)
        if columns is not None:
            for name, empty in [("penalty_factor_", 1.0), ("_feature_deviations", 0.0)]:
                state[name] = widen(state[name], columns, width, np.full(width, empty))
        return state

    _require_memory(data, n_used=0)  # even finding the columns in use takes memory
    return on_used_columns(fit, data)


def _solve(data: Dataset, margins: Margins, settings: Settings) -> dict[str, Any]:
    moments = robust_moments(data, settings.n_threads)
    geometry = Geometry.of(moments, settings.fit_intercept)
    if (alpha := settings.alpha) is None:
        alpha, factors = _default_penalty(data, margins, geometry)
    else:
        factors = np.ones(data.n_features)
    tol, alphas = settings.tol, alpha * factors
    single = tol >= _MIN_SINGLE_TOL and _suits_single(geometry, alphas, margins.scale)
    dtype = np.float32 if single else np.float64
    # Both precisions must subtract the very same centre, since they share an intercept.
    centre = None if geometry.centre is None else geometry.centre.astype(dtype).astype(np.float64)
    point = DualPoint(
        data, margins, alphas, centre, settings.fit_intercept, dtype, settings.n_threads
    )
    ascent, aim = Ascent(point, geometry, settings.seed), tol
    coef = new_coef(data.X, point.n_classes, np.float64)
    break_even = break_even_iterations(point)
    for n_iter in range(1, settings.max_iter + 1):
        _require_finite(estimate := ascent.iterate(aim))
        if estimate <= aim or n_iter % _ITERATIONS_PER_CHECK == 0 or n_iter == settings.max_iter:
            coef[...], intercept = ascent.coef[: len(coef)], ascent.intercept[: len(coef)]
            objective, gap, support = _certify(point, coef, intercept)
            if gap <= tol:
                break
            if estimate <= aim:
                aim *= 0.75
        # Ascent that is nearly done gets longer, but not for ever.
        if break_even and n_iter >= break_even * (2 if estimate < _NEARLY_DONE * aim else 1):
            if found := _solve_by_newton(data, margins, point, tol):
                point, coef[...], intercept, (objective, gap, support) = found
                break
            break_even = None
        if n_iter == _MAX_SINGLE_ITERATIONS or aim < tol / 10:
            ascent.use_double()
    return {
        "coef_": coef.astype(np.promote_types(point.dtype, working_dtype(data.X)), copy=False),
        "intercept_": uncentre(coef, intercept, centre),
        "alpha_": alpha,
        "penalty_factor_": factors,
        "objective_": objective,
        "duality_gap_": gap,
        "support_": support,
        "n_iter_": n_iter,
        "_feature_deviations": np.sqrt(moments.variance),
        "advice": gap > tol and _advise(data, margins, geometry, alpha, gap, n_iter),
    }


def _solve_by_newton(
    data: Dataset, margins: Margins, point: DualPoint, tol: float
) -> tuple[DualPoint, Array, Array, tuple[float, float, Array]] | None:
    """A dual point, a model and their certificate, if the interior point method reaches `tol`."""
    coef = new_coef(data.X, point.n_classes, np.float64)
    with single_threaded_blas():
        for coef[...], intercept, rivals in InteriorPoint(data, margins, point).solutions(tol):
            found, intercept = point.moved_to(rivals), intercept.copy()
            if (certificate := _certify(found, coef, intercept))[1] <= tol:
                return found, coef, intercept, certificate
    return None


def _certify(point: DualPoint, coef: Array, intercept: Array) -> tuple[float, float, Array]:
    """The objective, its relative gap with an allowance for rounding, and the support rows."""
    objective, lower, support = point.bounds(coef, intercept)
    _require_finite(objective + lower)
    if not objective:
        return 0.0, 0.0, support
    # Undoing the centring rounds the intercept, and a hinge moves by twice what a score does.
    size = np.abs(intercept)
    if point.centre is not None:
        columns = np.flatnonzero(point.centre)
        size += np.abs(coef[:, columns] * point.centre[columns]).sum(axis=1)
    allowance = 2 * np.finfo(float).eps * size.max() / objective + _ROUNDING
    return objective, min(1.0, max(0.0, 1 - lower / objective) + float(allowance)), support


def _suits_single(geometry: Geometry, alphas: Array, loss_scale: float) -> bool:
    """Whether float32 has the range for this problem, and the digits for its centre."""
    scales, centre = geometry.squared_scale, geometry.centre
    sizes = [scales.min(), scales.max(), alphas.min(), alphas.max(), loss_scale]
    resolved = centre is None or (np.abs(centre) < 1e5 * np.sqrt(scales)).all()
    return bool(resolved and min(sizes) > 1e-12 and max(sizes) < 1e12)


def _default_penalty(data: Dataset, margins: Margins, geometry: Geometry) -> tuple[float, Array]:
    """`alpha`, and each column's factor on it.

    `alpha` × rows, or liblinear's 1 / C, is about a row's squared norm, or less for few features.
    That norm is taken as if every column had a smallish scale. A column in smaller units still
    would be silenced, so it is penalised in its own units. One that is merely rare is not spared.
    """
    scales = geometry.squared_scale
    parts, factors = geometry.mean_square / scales, np.ones(len(scales))
    strength = 1.0
    if size := float(parts.sum()):
        reference = float(np.quantile(scales, 0.25, weights=parts, method="inverted_cdf"))
        strength, is_small = reference * size * min(1, size / 50), scales < reference * parts
        np.divide(scales, reference * parts, out=factors, where=is_small & geometry.varies)
    return strength / (_count_copies(data) * margins.scale), factors


def _count_copies(data: Dataset) -> float:
    """The number of rows. Weights that are small whole multiples of the least count as copies."""
    if (weights := data.pick(data.weights)) is None:
        return len(data)
    multiples = weights / weights.min()
    are_counts = multiples.max() <= 100 and np.allclose(multiples, multiples.round())
    return float(multiples.sum()) if are_counts else len(multiples)


def _advise(
    data: Dataset, margins: Margins, geometry: Geometry, alpha: float, gap: float, n_iter: int
) -> str:
    """The likeliest reason that the gap is no smaller."""
    default, scales = _default_penalty(data, margins, geometry)[0], np.sqrt(geometry.squared_scale)
    if n_iter < 50:
        return "Raise max_iter."
    if gap < 1e-9:
        return "That is near the limit of double precision: raise tol."
    if alpha < default / 10:
        return (
            f"alpha={alpha:.2g} is weak for this data, where 'auto' is {default:.2g}: raise alpha "
            "or max_iter."
        )
    if (ratio := scales.max() / scales.min()) > 100:
        return (
            f"The columns' spreads differ {ratio:.2g}-fold, which leaves the widest almost "
            "unpenalised: standardise them, or raise max_iter."
        )
    return "Strongly correlated columns or very uneven weights slow it: raise max_iter or tol."


def _require_finite(value: float) -> None:
    if not np.isfinite(value):
        raise ValueError("The objective overflowed. Bring X, alpha and the costs nearer to 1.")


def _require_memory(data: Dataset, n_used: int) -> None:
    (n_rows, n_features), n_classes = data.X.shape, len(data.classes)
    require_memory(
        (n_classes + 7) * (8 * n_rows + 40 * n_used) + 8 * (n_classes + 1) * n_features,
        f"An SVM of {n_classes:,} classes × {n_features:,} features on {n_rows:,} rows",
        "Use fewer features, or MulticlassSGD, which needs a fraction of that.",
    )
