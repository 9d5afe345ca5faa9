"""Minimise the generalized hinge until a duality gap proves that the minimum is near.

`ascent` works in single precision where it can, and only estimates the gap. What is reported comes
from `duality`, which computes both bounds afresh in double precision.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastuml._data import require_memory, working_dtype
from fastuml._data.types import Array
from fastuml._linear.geometry import Geometry, survey, uncentre
from fastuml._linear.moments import measure
from fastuml._linear.narrowing import columns_in_use, narrow, widen
from fastuml._linear.problem import Problem
from fastuml._linear.sgd.outliers import without_outliers
from fastuml._linear.svm.ascent import Ascent
from fastuml._linear.svm.duality import DualPoint
from fastuml._linear.threads import Runner

_ROUNDING = 1e-13  # of the bounds' sums, relative to them
_LEAST_SINGLE_TOL = 1e-6
_SINGLE_ITERATIONS = 50  # a problem that takes more is ill-conditioned, and rounding may be why


@dataclass(frozen=True)
class Solution:
    """`gap` bounds (objective − optimum) / objective from above."""

    coef: Array
    intercept: Array
    alpha: float
    objective: float
    gap: float
    n_iter: int
    support: Array
    default_alpha: float
    unit_ratio: float  # of the widest column to the narrowest


def solve(
    problem: Problem,
    alpha: float | None,
    *,
    tol: float,
    max_iter: int,
    fit_intercept: bool,
    seed: int,
    run: Runner,
) -> Solution:
    """Stop at a relative gap of `tol`, or after `max_iter` iterations. None is `alpha="auto"`."""
    _require_room(problem, n_in_use=0)  # even finding the columns in use takes memory
    width, columns = problem.X.shape[1], columns_in_use(problem.X)
    _require_room(problem, width if columns is None else len(columns))
    if columns is not None:
        problem = replace(problem, X=narrow(problem.X, columns))
    moments = measure(problem.X, problem.rows, problem.labelling.weights, run)
    geometry = survey(without_outliers(moments, problem.X, problem.rows), fit_intercept)
    loss_scale = problem.loss_scale
    default_alpha = _default_strength(geometry) / (_count_copies(problem) * loss_scale)
    alpha = default_alpha if alpha is None else alpha
    single = tol >= _LEAST_SINGLE_TOL and _suits_single(geometry, alpha, loss_scale)
    dtype = np.float32 if single else np.float64
    # Both precisions must subtract the very same centre, since they share an intercept.
    centre = None if geometry.centre is None else geometry.centre.astype(dtype).astype(np.float64)
    point = DualPoint(problem, alpha, centre, fit_intercept, run)
    ascent, aim = Ascent(point, geometry, loss_scale, dtype, seed), tol
    for n_iter in range(1, max_iter + 1):
        _require_finite(estimate := ascent.iterate(aim))
        if estimate <= aim or n_iter == max_iter:
            coef, intercept = ascent.best
            objective, gap, support = _certify(point, coef, intercept)
            if gap <= tol:
                break
            if aim < tol:  # the estimate has now misled twice
                ascent.use_double()
            aim *= 0.75
        elif n_iter == _SINGLE_ITERATIONS:
            ascent.use_double()
    coef = coef.astype(np.promote_types(coef.dtype, working_dtype(problem.X)), copy=False)
    intercept = uncentre(coef, intercept, centre)
    return Solution(
        coef if columns is None else widen(coef, columns, width),
        intercept,
        alpha,
        objective,
        gap,
        n_iter,
        support,
        default_alpha,
        float(np.sqrt(geometry.spread.max()) / np.sqrt(geometry.spread.min())),
    )


def _certify(point: DualPoint, coef: Array, intercept: Array) -> tuple[float, float, Array]:
    """The objective, its relative gap with an allowance for rounding, and the support rows."""
    objective = point.upper_bound(coef, intercept)
    lower, support = point.lower_bound()
    _require_finite(objective + lower)
    if not objective:
        return 0.0, 0.0, support
    # Undoing the centring rounds the intercept, and a hinge moves by twice what a score does.
    size = np.abs(intercept)
    if point.centre is not None:
        columns = np.flatnonzero(point.centre)
        size += np.abs(coef[:, columns] * point.centre[columns]).sum(axis=1)
    doubt = 2 * np.finfo(float).eps * size.max() / objective + _ROUNDING
    return objective, min(1.0, max(0.0, 1 - lower / objective) + float(doubt)), support


def _suits_single(geometry: Geometry, alpha: float, loss_scale: float) -> bool:
    """Whether float32 has the range for this problem, and the digits for its centre."""
    spread, centre = geometry.spread, geometry.centre
    sizes = [spread.min(), spread.max(), alpha, loss_scale]
    resolved = centre is None or (np.abs(centre) < 1e5 * np.sqrt(spread)).all()
    return bool(resolved and min(sizes) > 1e-12 and max(sizes) < 1e12)


def _default_strength(geometry: Geometry) -> float:
    """`alpha` × rows, or liblinear's 1 / C: about a row's squared norm, or less for few features.

    That norm is taken as if every column had a smallish spread, so that a few columns in large
    units do not silence the others.
    """
    parts = geometry.power / geometry.spread
    if not (size := float(parts.sum())):
        return 1.0
    spread = np.quantile(geometry.spread, 0.25, weights=parts, method="inverted_cdf")
    return float(spread) * size * min(1, size / 50)


def _count_copies(problem: Problem) -> float:
    """The number of rows. Weights that are small whole multiples of the least count as copies."""
    if (weights := problem.labelling.weights) is None:
        return len(problem.rows)
    multiples = weights[problem.rows] / weights[problem.rows].min()
    are_counts = multiples.max() <= 100 and np.allclose(multiples, multiples.round())
    return float(multiples.sum()) if are_counts else len(multiples)


def _require_finite(value: float) -> None:
    if not np.isfinite(value):
        raise ValueError("The objective overflowed. Bring X, alpha and the costs nearer to 1.")


def _require_room(problem: Problem, n_in_use: int) -> None:
    (n_rows, n_features), n_classes = problem.X.shape, len(problem.labelling.classes)
    require_memory(
        n_classes * (8 * n_features + 48 * n_in_use + 12 * n_rows) + 160 * n_in_use,
        f"An SVM of {n_classes:,} classes × {n_features:,} features on {n_rows:,} rows",
        "Use fewer features, or MulticlassSGD, which needs a fraction of that.",
    )
