"""Gaffke's bound on the mean of bounded losses, which depends on the losses alone."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastuml._kernels import bounded_means as kernels
from fastuml._kernels.bounds import binomial_upper
from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import OUTWARD, Floats, Values, elementwise, formula, log_level


@formula
def cost_upper(
    costs: ArrayLike, counts: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0
) -> Values:
    """Bound an expected cost from a confusion matrix, by Gaffke's method.

    Add one to the count of the largest cost, and draw W from the Dirichlet law with these counts.
    The bound is the u with P(Σ costⱼ·Wⱼ > u) = e⁻ᴸ. It does not depend on the order of the rows, is
    usually the tightest bound here, and equals `binomial_upper` for 0-1 costs.

    With probability 1 − δ the expected cost is at most u, given independent rows and `costs` that
    list **every possible** cost, seen or not. Gaffke conjectured this in 2005, and Vlassis and
    Thomas proved it.

    Parameters
    ----------
    costs : array-like
        Every possible cost. They are non-negative, and of any shape.
    counts : array-like
        How often each cost was paid; shaped like `costs`. If both have labels, as a
        ``pandas.crosstab`` has, cells are matched by label, and absent ones count 0.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    gaffke_upper : Bound a risk from each row's loss and weight, by Gaffke's method.
    binomial_upper : Bound an error rate from above, exactly.

    References
    ----------
    Gaffke's bound, proved by Vlassis and Thomas (arXiv:2607.08415).

    Examples
    --------
    >>> cost_upper([0, 0.2, 1], [90, 10, 0])
    0.0509...
    """
    counts = _matched_counts(costs, counts)
    costs, counts = check.non_negative(costs, "costs"), check.whole(counts, "counts")
    if costs.shape != counts.shape:
        raise ValueError(f"counts must be shaped like costs, {costs.shape}, not {counts.shape}.")
    if not counts.any():
        raise ValueError("counts must hold at least one row.")
    values, codes = np.unique(costs.ravel(), return_inverse=True)
    merged = np.bincount(codes, counts.ravel()).astype(np.float64)
    return _from_counts(values, merged, log_level(delta, log_size))


@formula
def gaffke_upper(
    losses: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: float = 1.0,
    weights: ArrayLike | None = None,
    max_weight: float = 1.0,
) -> Values:
    """Bound a risk from each row's loss and weight, by Gaffke's method.

    Without weights it is `cost_upper` of the distinct losses. With them, the risk is the ratio
    E[weight·loss]/E[weight]. At the true risk R, weight·(loss − R) has mean zero, so the bound is
    the least R that Gaffke's test of that mean rejects. Nothing is assumed of the mean weight.

    With probability 1 − δ, R is at most this. Assumes independent rows, losses in [0, B], and that
    no possible weight exceeds `max_weight`.

    Parameters
    ----------
    losses : array-like
        The loss of each row.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).
    loss_range : float, default=1.0
        The largest possible loss (B). The least is 0.
    weights : array-like, optional
        The positive weight of each row.
    max_weight : float, default=1.0
        The largest weight that any row could have.

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    cost_upper : Bound an expected cost from a confusion matrix, by Gaffke's method.

    References
    ----------
    Gaffke's bound, proved by Vlassis and Thomas (arXiv:2607.08415).

    Examples
    --------
    >>> round(gaffke_upper([0] * 90 + [0.2] * 10), 4)
    0.0509
    """
    top = check.positive.scalar(loss_range, "loss_range")
    losses, level = check.bounded_losses(losses, top)[0], log_level(delta, log_size)
    if weights is None:
        values, counts = np.unique(np.append(losses, top), return_counts=True)
        return _from_counts(values, counts - 1.0 * (values == top), level)
    weights = check.positive.sequence(weights, "weights")
    largest = check.positive.scalar(max_weight, "max_weight")
    check.require(weights <= largest, weights, "weights", "at most max_weight")
    if weights.shape != losses.shape:
        raise ValueError(f"weights must be shaped like losses, {losses.shape}.")
    if (least := losses.min()) == top:
        return np.full(level.shape, top)
    # Complex numbers sort by both parts, and so give the distinct pairs.
    pairs = np.append((losses - least) / (top - least) + 1j * weights / largest, 1 + 1j)
    pairs, counts = np.unique(pairs, return_counts=True)
    share = _dirichlet_roots(pairs.real, pairs.imag, counts.astype(np.float64), level)
    return np.minimum((least + (top - least) * share) * OUTWARD, top)


def gaffke_log_p_value(values: Floats, greatest: float) -> float:
    """Gaffke's test of a mean of zero or more, for values that cannot exceed `greatest` > 0."""
    values, counts = np.unique(np.append(values, greatest), return_counts=True)
    return kernels.dirichlet_log_tail(values, counts.astype(np.float64)) if values[0] < 0 else 0.0


def _from_counts(values: Floats, counts: Floats, level: Floats) -> Floats:
    """The bound from ascending `values`, of which the last is the largest that is possible."""
    n, at_worst = counts.sum(), counts[-1]
    counts = np.append(counts[:-1], at_worst + 1.0)
    values, counts = values[counts > 0], counts[counts > 0]
    least, worst = values[0], values[-1]
    if len(values) <= 2:
        share = elementwise(binomial_upper, at_worst, n, level)
    else:
        scaled = (values - least) / (worst - least)
        share = _dirichlet_roots(scaled, np.ones(len(values)), counts, level)
    return np.asarray(np.minimum((least + (worst - least) * share) * OUTWARD, worst))


def _dirichlet_roots(values: Floats, weights: Floats, counts: Floats, levels: Floats) -> Floats:
    """Each u with ln P(Σ weightⱼ·(valueⱼ − u)·Wⱼ > 0) = −level, for values from 0 to 1."""
    from scipy.optimize import brentq

    masses = counts * weights / (counts @ weights)
    mean = float(values @ masses)
    spread = math.sqrt((masses * (values - mean)) ** 2 @ (1 / counts))

    def root(level: float) -> float:
        @cache
        def excess(u: float) -> float:
            gaps = weights * (values - u)
            order = gaps.argsort()
            log_tail = kernels.dirichlet_log_tail(gaps[order], counts[order])
            # Square roots make it nearly linear in u. The quadrature's error is relative to the
            # tail, so a tail near 1 needs an absolute allowance.
            return math.sqrt(level + 1e-14) - math.sqrt(max(-log_tail, 0))

        low, high = mean, mean + spread * math.sqrt(2 * level)
        while excess(high := min(high, 1 / OUTWARD)) >= 0:
            if high == 1 / OUTWARD:
                return 1.0
            low, high = high, max(2 * high - mean, high * OUTWARD)
        while low > 1e-200 and excess(low := min(low, high)) <= 0:
            low, high = low / 2, low
        if low <= 1e-200:
            return high
        return float(brentq(excess, low, high, xtol=1e-300, rtol=1e-14, maxiter=500))

    return np.asarray(np.vectorize(root, otypes=[float])(levels))


def _matched_counts(costs: Any, counts: Any) -> Any:
    """Counts from pandas, in the order of `costs` if that is from pandas or is a `CostMatrix`."""
    axes = (
        (costs.labels, costs.outcomes) if hasattr(costs, "outcomes") else getattr(costs, "axes", ())
    )
    if not (hasattr(counts, "reindex") and len(axes) == counts.ndim):
        return counts
    for axis, names in enumerate(axes):
        if len(unknown := counts.axes[axis].difference(list(names), sort=False)):
            raise ValueError(f"counts has the label {unknown.tolist()[0]!r}, which costs lacks.")
        counts = counts.reindex(list(names), axis=axis, fill_value=0)
    return counts
