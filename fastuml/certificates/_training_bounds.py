"""Bounds on a linear model's expected cost from its training rows alone.

Whatever is read off the data (a sparsity, a norm, a distance to the optimum) is first placed on a
grid that is fixed here, and the grid point's share of δ is paid. docs/bounds.md has the arguments.
"""

import math
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

from fastuml import bounds
from fastuml._core.storage import Versioned
from fastuml._data import check_features, check_integer, check_real
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, VectorLike
from fastuml.certificates._certificate import confidence, rounded_up
from fastuml.certificates._certify import is_regressor
from fastuml.certificates._copies import find_originals
from fastuml.certificates._linear_fit import DoesNotApply, LinearFit, read_linear_fit
from fastuml.certificates._reading import read_rows
from fastuml.certificates._regression_bounds import (
    RegressionFit,
    grid_share,
    l1_bound,
    read_regression_fit,
    sparsity_bound,
)

_SCALES_TRIED = 20


class TrainingBound(NamedTuple):
    """One of the bounds that `training_bounds` tries.

    Parameters
    ----------
    upper : float or None
        The bound, or None if it does not apply.
    vacuous : bool
        Whether it is no lower than the largest possible loss.
    note : str
        Why it does not apply, or what was read off the model.

    See Also
    --------
    TrainingBounds : All of them together.

    Examples
    --------
    >>> TrainingBound(0.12, False, "dimension 3").upper
    0.12
    """

    upper: float | None
    vacuous: bool
    note: str


TrainingBound.__module__ = "fastuml.certificates"  # the public path, under which it is stored


@dataclass(frozen=True)
class TrainingBounds(Versioned):
    """Bounds that hold together with probability at least 1 − `delta`. Print it for a table.

    Parameters
    ----------
    risk : float
        The mean cost on the training rows.
    upper : float
        The least of the bounds.
    n : int
        The number of training rows, counting copies once.
    delta : float
        The chance that any of the bounds is false.
    bounds : dict of TrainingBound
        Each bound by name: "natarajan", "rademacher", "stability" and "compression". For a
        regressor they are "sparsity" and "rademacher".
    unit : {"row", "distinct row"}, default="row"
        What `n` counts.

    See Also
    --------
    training_bounds : Compute them.

    Examples
    --------
    >>> TrainingBounds(0.02, 0.12, 5000, 0.05, {}).upper
    0.12
    """

    risk: float
    upper: float
    n: int
    delta: float
    bounds: dict[str, TrainingBound]
    unit: str = "row"

    def __str__(self) -> str:
        useful = any(
            bound.upper is not None and not bound.vacuous for bound in self.bounds.values()
        )
        rows = self.unit.replace("row", "training rows")
        lines = [
            f"With {confidence(self.delta)} confidence, the expected cost on new rows is at most "
            f"{rounded_up(self.upper)}."
            if useful
            else "Every bound that applies is vacuous. Use certify on held-out rows.",
            f"The mean cost on the {self.n:,} {rows} is {self.risk:.4g}.",
        ]
        for name, (upper, vacuous, note) in self.bounds.items():
            value = (
                "does not apply" if upper is None else "vacuous" if vacuous else rounded_up(upper)
            )
            start = f"  {name:13}{value:16}"
            lines += textwrap.wrap(
                note, 92, initial_indent=start, subsequent_indent=" " * len(start)
            )
        lines.append("They assume independent rows, and features and classes fixed beforehand.")
        return "\n".join(lines)


def training_bounds(
    model: Any,
    X: MatrixLike,
    y: VectorLike,
    *,
    cost: CostLike = None,
    delta: float = 0.05,
    feature_norm: float | None = None,
    n_models: int = 1,
    loss_cap: float | None = None,
) -> TrainingBounds:
    """Bound a fitted linear model's expected cost without a holdout.

    The Natarajan and Rademacher bounds hold however the weights were found. Stability and
    compression need a `MulticlassSVM` with a number as `alpha` and no intercept. All four are far
    looser than `certify`, and often vacuous.

    A regressor such as `Lasso` gets two bounds on its capped squared error. They grow with its
    number of non-zero weights and with their ℓ1 norm, and hardly with the number of features.

    Parameters
    ----------
    model : fitted estimator with `coef_`, or a fitted search over such
        The model, from any library.
    X : array, frame or sparse matrix
        Its training rows. The features must not have been scaled, selected or otherwise learned
        from these rows. If some rows are copies, each bound is the higher of those with and
        without them.
    y : sequence of shape (rows,)
        Their labels or targets.
    cost : CostMatrix, array, dict or DataFrame, optional
        The cost of each mistake. None bounds the error rate.
    delta : float, default=0.05
        The chance that any of the bounds is false. Each gets an equal share.
    feature_norm : float, optional
        A limit on ‖x‖₂ for **every possible** row, which only stability needs. The largest norm in
        the sample is no such limit.
    n_models : int, default=1
        How many settings were tried on these rows, besides a search's own candidates. Only
        stability and compression pay for them.
    loss_cap : float, optional
        For a regressor, which needs it: bound the mean of the squared errors, each cut off at this
        value. Choose it before seeing the rows.

    Returns
    -------
    TrainingBounds
        Each bound, and the least of them.

    See Also
    --------
    certify : A far tighter bound, from held-out rows.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import RidgeClassifier
    >>> X = np.random.default_rng(0).normal(size=(50_000, 2))
    >>> y = X[:, 0] > X[:, 1]
    >>> result = training_bounds(RidgeClassifier().fit(X, y), X, y)
    >>> round(result.upper, 2), result.bounds["stability"].upper
    (0.04, None)
    """
    delta = check_real(delta, "delta", above=0, below=1)
    n_models = check_integer(n_models, "n_models")
    if is_regressor(model):
        if cost is not None or feature_norm is not None:
            raise ValueError("cost and feature_norm have no use with a regressor. Give loss_cap.")
        regression = read_regression_fit(model, X, y, loss_cap)
        pair = {"sparsity": sparsity_bound, "rademacher": l1_bound}
        return _gather(regression, regression.features, None, regression.y, pair, delta)
    if loss_cap is not None:
        raise ValueError("loss_cap applies to regression, but the model is not a regressor.")
    fit = read_linear_fit(model, X, y, cost)
    fit.n_candidates *= n_models
    if not fit.worst_cost:
        raise ValueError("Every cost is 0, so there is nothing to bound.")
    if feature_norm is not None:
        feature_norm = check_real(feature_norm, "feature_norm", above=0)
        if (largest := fit.row_norms.max()) > feature_norm * (1 + 1e-6):
            raise ValueError(
                f"feature_norm is {feature_norm:g}, but X has a row of norm {largest:g}."
            )
    families: dict[str, Callable[[LinearFit, float], tuple[float, str]]] = {
        "natarajan": _natarajan,
        "rademacher": _rademacher,
        "stability": lambda fit, share: _stability(fit, share, feature_norm),
        "compression": _compression,
    }
    return _gather(fit, check_features(X), fit.codes, fit.codes, families, delta)


def _gather(
    fit: LinearFit | RegressionFit,
    features: Matrix,
    classes: Array | None,
    targets: Array,
    families: Mapping[str, Callable[[Any, float], tuple[float, str]]],
    delta: float,
) -> TrainingBounds:
    fits, results = [fit], {}
    distinct = rows = np.arange(len(targets))
    if (ends := find_originals(read_rows(features), None, classes, targets)) is not None:
        fits.append(fit.take(distinct := rows[ends[0] == rows]))
    for name, family in families.items():
        try:
            if len(fits) > 1 and name in ("stability", "compression"):
                raise DoesNotApply("some training rows are copies, so they are not independent")
            upper, note = max(family(each, delta / len(families)) for each in fits)
            results[name] = TrainingBound(min(upper, fit.worst_cost), upper >= fit.worst_cost, note)
        except DoesNotApply as reason:
            results[name] = TrainingBound(None, False, str(reason))
    least = min(bound.upper for bound in results.values() if bound.upper is not None)
    unit = "row" if len(fits) == 1 else "distinct row"
    return TrainingBounds(fits[-1].risk, least, len(distinct), delta, results, unit)


def _natarajan(fit: LinearFit, delta: float) -> tuple[float, str]:
    """The best of three bounds: for all linear rules, for sparse ones, and for perfect ones."""
    (k, width), n, delta = fit.coef.shape, len(fit.codes), delta / 3

    def with_features(used: int, log_size: float) -> tuple[float, str]:
        dim = bounds.natarajan_linear(used, k)
        capacity = 2 * bounds.massart(n, bounds.log_growth(n, dim, n_classes=k))
        deviation = bounds.hoeffding(n, delta, log_size=log_size, two_sided=False)
        note = f"dimension {dim:,.0f}" + (
            f", on {used:,} of {width:,} features" if used < width else ""
        )
        return fit.risk + fit.worst_cost * (capacity + deviation), note

    options = [with_features(width, 0.0)]
    if (used := int(fit.coef.any(axis=0).sum())) < width:
        log_supports = -betaln(width - used + 1, used + 1) - math.log(width + 1)
        options.append(with_features(used, math.log(width) + max(log_supports, 0)))
    if np.array_equal(fit.guesses, fit.codes):
        rate = bounds.vc_realizable(n, bounds.natarajan_linear(width, k), delta, n_classes=k)
        options.append((fit.worst_cost * rate, f"{options[0][1]}, with no training error"))
    return min(options)


def _rademacher(fit: LinearFit, delta: float) -> tuple[float, str]:
    """The empirical complexity needs the norms of the sample's rows only.

    The intercept is the weight of a constant feature. Rescaling the scores changes no prediction,
    so the weights are tried at each norm of the grid that could give a useful bound.
    """
    k, n, worst = len(fit.coef), len(fit.codes), fit.worst_cost
    weight_norm, intercept_norm = np.linalg.norm(fit.coef), np.linalg.norm(fit.intercept)
    row_norm = math.sqrt(np.mean(fit.row_norms**2))
    if not (weight_norm and row_norm):
        raise DoesNotApply("the scores do not depend on the features")
    delta /= 2  # half for models without an intercept
    if intercept_norm:
        power = round(math.log2(intercept_norm * row_norm / weight_norm) / 2)
        weight_norm = np.hypot(weight_norm, intercept_norm / 2.0**power)
        row_norm, delta = math.hypot(row_norm, 2.0**power), delta * grid_share(power)
    per_norm = 2 * math.sqrt(k) * bounds.rademacher_l2(n, 1.0, row_norm)

    def at(step: int) -> tuple[float, str]:
        norm = worst * 2 ** (step / 2)
        hinge = min(float(fit.hinge(norm / weight_norm).clip(max=worst).mean()), worst)
        upper = bounds.rademacher_bound(
            hinge, norm * per_norm, n, delta * grid_share(step), loss_range=worst
        )
        return upper, f"weights of norm {norm:.3g}, rows of norm {row_norm:.3g}, hinge {hinge:.3g}"

    last = math.floor(-2 * math.log2(2 * per_norm))
    return min(at(last - back) for back in range(_SCALES_TRIED))


def _stability(fit: LinearFit, delta: float, feature_norm: float | None) -> tuple[float, str]:
    """The exact minimiser is stable, and its hinge is within ρ·distance of the fitted model's."""
    alpha, distance = _distance_to_optimum(fit)
    if feature_norm is None:
        raise DoesNotApply("it needs feature_norm, a limit on the norm of every possible row")
    lam, lipschitz = alpha / 2, math.sqrt(2) * feature_norm * (1 + 1e-6)
    largest_hinge = fit.worst_cost + lipschitz * math.sqrt(fit.worst_cost / lam)
    slack = lipschitz * distance
    hinge = min(fit.hinge().mean() + slack, largest_hinge)
    upper = bounds.rlm_bound(
        hinge, len(fit.codes), lam, lipschitz, delta / fit.n_candidates, loss_range=largest_hinge
    )
    return upper + slack, f"lam = alpha/2 = {lam:.3g}, within {distance:.2g} of the optimum"


def _compression(fit: LinearFit, delta: float) -> tuple[float, str]:
    """Any set that holds the support rows rebuilds the exact minimiser.

    What is bounded is the chance that some model within `radius` of that minimiser errs, which
    covers the fitted one. A row is left out only if it surely is no support row and causes no
    such error.
    """
    _, distance = _distance_to_optimum(fit)
    power = math.ceil(math.log2(distance / fit.worst_cost))
    radius, reach = fit.worst_cost * 2.0**power, math.sqrt(2) * fit.row_norms[:, None]
    is_clear = fit.leads > np.maximum(fit.row_costs, reach * radius) + reach * distance
    n, size = len(fit.codes), int((is_clear.sum(axis=1) < len(fit.coef) - 1).sum())
    rate = bounds.compression_bound(0.0, n, size, delta * grid_share(power) / fit.n_candidates)
    return fit.worst_cost * rate, f"{size:,} rows may be support rows"


def _distance_to_optimum(fit: LinearFit) -> tuple[float, float]:
    """`alpha`, and how far the weights can be from the exact minimiser, by strong convexity."""
    model = fit.model
    if not (hasattr(model, "duality_gap_") and hasattr(model, "objective_")):
        raise DoesNotApply("it needs a duality gap, as MulticlassSVM has")
    if not isinstance(model.alpha, Real):
        raise DoesNotApply("alpha was chosen from the data; give a number")
    if model.fit_intercept:
        raise DoesNotApply("the intercept is not penalised; set fit_intercept=False")
    if getattr(model, "class_weight", None) is not None:
        raise DoesNotApply("the classes were weighted")
    alpha = float(model.alpha)
    objective = fit.hinge().mean() + alpha / 2 * np.sum(fit.coef**2)
    if not (fit.has_own_cost() and math.isclose(objective, model.objective_, rel_tol=1e-5)):
        raise DoesNotApply("the model was fitted with other rows, weights or costs")
    gap = objective - model.objective_ * (1 - model.duality_gap_)
    return alpha, math.sqrt(2 * (max(gap, 0) + 1e-6 * objective) / alpha)
