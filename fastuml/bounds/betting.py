"""Holdout bounds that use every loss, not only the mean: the betting bounds."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastuml._kernels import bounded_means as kernels
from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import OUTWARD, Floats, Values, formula, log_level

_CELLS = 4096  # of the grid on which `betting_mixture` counts the losses


@formula
def betting_upper(
    losses: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: ArrayLike = 1.0,
) -> Values:
    """Bound a risk by betting against each candidate value.

    The bound adapts to the variance of the losses. A gambler who doubts that the risk is m has the
    wealth Kₜ(m) = Πᵢ≤ₜ (1 + λᵢ(m − xᵢ)), with x = loss/B. The bound is B times the least m for
    which some Kₜ(m) reaches eᴸ. The bet is λₜ = min(1, √(2L/(n·vₜ₋₁))), where vₜ₋₁ estimates the
    variance from the earlier rows.

    With probability 1 − δ, R is at most this; it may lie below the sample mean. Assumes independent
    losses in [0, B] **in an order that carries no information**. Sorted losses give false bounds,
    and so does keeping the best of several shuffles.

    Parameters
    ----------
    losses : array-like
        The loss of each row.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    betting_mixture : Bound a risk by constant bets, whatever the order of the losses.
    gaffke_upper : Bound a risk from each row's loss and weight, by Gaffke's method.

    References
    ----------
    The betting bound of Waudby-Smith and Ramdas, by Ville's inequality.

    Examples
    --------
    >>> import numpy as np
    >>> losses = np.random.default_rng(0).choice([0, 0.2, 1], size=300, p=[0.85, 0.12, 0.03])
    >>> round(betting_upper(losses), 2)
    0.12
    """

    def bound(x: Floats, level: float) -> float:
        bets = np.minimum(np.sqrt(level / len(x) * 2 / _earlier_variance(x)), 1.0)
        return float(_running_bound(x, bets, level, bets.max())[-1])

    return _rescaled(bound, losses, delta, log_size, loss_range)


@formula
def betting_mixture(
    losses: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: ArrayLike = 1.0,
) -> Values:
    """Bound a risk by constant bets, whatever the order of the losses.

    The stake is shared equally among the constant bets λ = 1, 1/2, 1/4, ... that exceed √(4L/n),
    one of which suits any variance. With x = loss/B, the bound is B times the least m at which the
    mean of Πᵢ (1 + λ(m − xᵢ)) reaches eᴸ. That mean has expectation 1 at m = R/B, so by Markov's
    inequality R is at most this with probability 1 − δ. Assumes independent losses in [0, B].

    Parameters
    ----------
    losses : array-like
        The loss of each row.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    betting_upper : Bound a risk by betting against each candidate value.

    References
    ----------
    Markov's inequality, for a mixture of the bets of Waudby-Smith and Ramdas.

    Examples
    --------
    >>> betting_mixture([0] * 255 + [0.2] * 36 + [1] * 9)
    0.0910...
    """
    from scipy.optimize import brentq

    def bound(x: Floats, level: float) -> float:
        values, counts = _spread_on_grid(x)
        bets = 0.5 ** np.arange(max(np.ceil((np.log2(len(x) / 4) - np.log2(level)) / 2), 1))

        def excess(m: float) -> float:
            log_wealth = np.log1p(np.outer(bets, m - values)) @ counts
            return max(float(np.logaddexp.reduce(log_wealth) - np.log(len(bets))), -1.0) - level

        if excess(1.0) <= 0:
            return 1.0
        return min((brentq(excess, 0, 1, xtol=1e-17, rtol=1e-14) + 1e-16) * OUTWARD, 1.0)

    return _rescaled(bound, losses, delta, log_size, loss_range)


@formula
def betting_sequence(
    losses: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: ArrayLike = 1.0,
) -> Values:
    """Bound a risk after every row, so that you may stop at any time.

    Entry t bounds the risk from the first t losses. It is `betting_upper` with bets that do not
    know n: λₜ = min(3/4, √(2L/(vₜ₋₁·t·ln(1 + t)))). With probability 1 − δ, R lies below **all**
    entries at once, so you may stop labelling whenever you like. No other bound here allows that.
    Entries never rise, and further losses change no earlier entry. Assumes independent losses in
    [0, B], in their order of arrival. Time is linear in their number.

    Parameters
    ----------
    losses : array-like
        The loss of each row.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.

    Returns
    -------
    ndarray
        A bound on the risk for each t, along the last axis.

    See Also
    --------
    betting_upper : Bound a risk by betting against each candidate value.

    References
    ----------
    The confidence sequence of Waudby-Smith and Ramdas, by Ville's inequality.

    Examples
    --------
    >>> import numpy as np
    >>> betting_sequence(np.zeros(1000))[[9, 99, 999]].round(3)
    array([0.466, 0.041, 0.004])
    """

    def bounds(x: Floats, level: float) -> Floats:
        t = np.arange(1.0, len(x) + 1)
        bets = np.minimum(np.sqrt(level / (t * np.log1p(t)) * 2 / _earlier_variance(x)), 0.75)
        return _running_bound(x, bets, level, 0.75)

    losses, loss_range = check.bounded_losses(losses, loss_range)
    each = np.vectorize(
        lambda level, top: top * bounds(losses / top, level), signature="(),()->(n)"
    )
    return each(log_level(delta, log_size), loss_range)


def _spread_on_grid(x: Floats) -> tuple[Floats, Floats]:
    """Split each loss between two grid points. The log is concave, so wealth can only fall."""
    upper_shares, cells = np.modf(x * _CELLS)
    cells = cells.astype(np.intp)
    counts = np.bincount(cells, 1 - upper_shares, _CELLS + 2)
    counts += np.bincount(cells + 1, upper_shares, _CELLS + 2)
    used = np.flatnonzero(counts)
    return used / _CELLS, counts[used].astype(np.float64)


def _earlier_variance(x: Floats) -> Floats:
    """vₜ₋₁ for each row t. A bet that saw its own row would void the bound."""
    seen = np.arange(2.0, len(x) + 1)
    means = (0.5 + np.cumsum(x[:-1])) / seen
    return np.concatenate([[0.25], (0.25 + np.cumsum((x[:-1] - means) ** 2)) / seen])


def _running_bound(x: Floats, bets: Floats, level: float, largest_bet: float) -> Floats:
    """For each t, the least m whose log wealth has reached `level` by then, or 1."""
    bounds = np.empty(len(x))
    top, row = 1.0, 0
    while row < len(x):
        reach = min(top / 2, (1 / largest_bet - 1 + top) / 8)
        row = kernels.betting_stretch(x, bets, level, top, reach, row, bounds)
        top -= reach
    return np.minimum(np.minimum.accumulate(bounds) * OUTWARD, 1.0)


def _rescaled(
    bound: Callable[[Floats, float], float],
    losses: ArrayLike,
    delta: ArrayLike,
    log_size: ArrayLike,
    loss_range: ArrayLike,
) -> Values:
    """Apply `bound`, which takes losses in [0, 1], at each level and loss range."""
    losses, loss_range = check.bounded_losses(losses, loss_range)
    each = np.vectorize(lambda level, top: top * bound(losses / top, level), otypes=[float])
    return each(log_level(delta, log_size), loss_range)
