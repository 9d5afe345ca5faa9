"""Finite and countable classes: Hoeffding's inequality, the union bound, Occam and SRM."""

import math
import sys

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import LN2, Floats, Values, formula, log_level, plain, whole_size
from fastuml.bounds.holdout import kl_upper


@formula
def hoeffding(
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: ArrayLike = 1.0,
    two_sided: bool = True,
) -> Values:
    """Bound how far a mean of n losses can lie from the risk.

    The deviation is ε = B·√((L + ln s)/(2n)). With probability 1 − δ, ``|R − R̂|`` ≤ ε for all
    exp(`log_size`) hypotheses at once. With ``two_sided=False`` (s = 1, not 2) the claim is
    R ≤ R̂ + ε or its mirror image, not both. Assumes independent rows and a class fixed before
    seeing them. B is the width of the loss's range: 2c for a loss in [−c, c].

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.
    two_sided : bool, default=True
        Whether the claim covers both directions. s is 2 if so, and otherwise 1.

    Returns
    -------
    float or ndarray
        A deviation, which is to be added to the measured risk.

    See Also
    --------
    hoeffding_delta : Bound the chance that some deviation exceeds ε.
    hoeffding_sample_size : Compute how many rows keep every deviation within ε.

    References
    ----------
    Hoeffding's inequality, with a union bound.

    Examples
    --------
    >>> import numpy as np
    >>> hoeffding(1000)
    0.0429...
    >>> hoeffding([100, 10_000], log_size=np.log(50)).round(3)
    array([0.195, 0.019])
    """
    n, loss_range = check.count(n, "n"), check.positive(loss_range, "loss_range")
    return loss_range * np.sqrt(log_level(delta, log_size, two_sided) / n / 2)


@formula
def hoeffding_delta(
    n: ArrayLike,
    epsilon: ArrayLike,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: ArrayLike = 1.0,
    two_sided: bool = True,
) -> Values:
    """Bound the chance that some deviation exceeds ε.

    The bound is min(1, s·exp(log_size − 2nε²/B²)). This is `hoeffding` solved for δ, under the same
    assumptions. It never underflows to 0.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    epsilon : array-like
        The precision (ε).
    log_size : array-like, default=0.0
        The log of the number of hypotheses.
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.
    two_sided : bool, default=True
        Whether the claim covers both directions. s is 2 if so, and otherwise 1.

    Returns
    -------
    float or ndarray
        A probability.

    See Also
    --------
    hoeffding : Bound how far a mean of n losses can lie from the risk.

    References
    ----------
    Hoeffding's inequality, with a union bound.

    Examples
    --------
    >>> hoeffding_delta(1000, 0.05)
    0.0134...
    """
    n, log_size = check.count(n, "n"), check.non_negative(log_size, "log_size")
    share = check.non_negative(epsilon, "epsilon") / check.positive(loss_range, "loss_range")
    exponent = log_size - n * share * share * 2 + (LN2 if two_sided else 0.0)
    return np.clip(np.exp(exponent), sys.float_info.min, 1.0)


@formula
def hoeffding_sample_size(
    epsilon: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: ArrayLike = 1.0,
    two_sided: bool = True,
) -> Values:
    """Compute how many rows keep every deviation within ε.

    They number ⌈B²(L + ln s)/(2ε²)⌉. This is `hoeffding` solved for n, under the same assumptions.

    Parameters
    ----------
    epsilon : array-like
        The precision (ε).
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.
    two_sided : bool, default=True
        Whether the claim covers both directions. s is 2 if so, and otherwise 1.

    Returns
    -------
    float or ndarray
        A number of rows.

    See Also
    --------
    hoeffding : Bound how far a mean of n losses can lie from the risk.

    References
    ----------
    Hoeffding's inequality, with a union bound.

    Examples
    --------
    >>> hoeffding_sample_size(0.01)
    18445.0
    """
    ratio = check.positive(loss_range, "loss_range") / check.positive(epsilon, "epsilon")
    return whole_size(ratio * ratio * log_level(delta, log_size, two_sided) / 2)


def union_bound(deltas: ArrayLike) -> float:
    """Bound the chance that any of several claims fails.

    The bound is min(1, Σδᵢ). Claim i fails with probability at most δᵢ. They may depend on each
    other in any way.

    Parameters
    ----------
    deltas : array-like
        The chance that each claim fails.

    Returns
    -------
    float or ndarray
        A probability.

    See Also
    --------
    srm_weights : Share δ among the levels of a nested sequence of classes.

    References
    ----------
    The union bound (Boole's inequality).

    Examples
    --------
    >>> union_bound([0.01, 0.02, 0.005])
    0.035
    """
    return min(1.0, math.fsum(check.unit.sequence(deltas, "deltas", empty=True)))


def erm_excess_risk(
    n: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0, loss_range: ArrayLike = 1.0
) -> Values:
    """Bound how far the best hypothesis on the sample is from the best of its class.

    The bound is 2·`hoeffding`. With probability 1 − δ, R − min R is at most this, since it is at
    most 2·sup|R − R̂|. Assumes independent rows and an exact minimiser of R̂ over exp(`log_size`)
    hypotheses fixed in advance.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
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
        An excess risk, which is to be added to the best true risk of the class.

    See Also
    --------
    hoeffding : Bound how far a mean of n losses can lie from the risk.

    References
    ----------
    Agnostic learnability of finite classes, by uniform convergence.

    Examples
    --------
    >>> erm_excess_risk(10_000, log_size=7.0)
    0.0462...
    """
    return 2 * hoeffding(n, delta, log_size=log_size, loss_range=loss_range)


@formula
def realizable(n: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0) -> Values:
    """Bound the risk of a hypothesis of a finite class that made no mistake.

    The bound is ε = 1 − exp(−L/n), which is at most L/n. With probability 1 − δ, every hypothesis
    with R̂ = 0 has R ≤ ε. Assumes independent rows, a loss in [0, 1] and exp(`log_size`) hypotheses
    fixed in advance.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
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
    realizable_sample_size : Compute how many rows without a mistake show a risk of at most ε.

    References
    ----------
    PAC learnability of finite classes.

    Examples
    --------
    >>> realizable(300)
    0.0099...
    """
    return -np.expm1(-log_level(delta, log_size) / check.count(n, "n"))


@formula
def realizable_sample_size(
    epsilon: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0
) -> Values:
    """Compute how many rows without a mistake show a risk of at most ε.

    They number ⌈L/−ln(1 − ε)⌉, which is at most the usual ⌈L/ε⌉. This is `realizable` solved for n,
    under the same assumptions.

    Parameters
    ----------
    epsilon : array-like
        The precision (ε).
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    log_size : array-like, default=0.0
        The log of the number of hypotheses for which the claim holds at once.
        L = log_size + ln(1/δ).

    Returns
    -------
    float or ndarray
        A number of rows.

    See Also
    --------
    realizable : Bound the risk of a hypothesis of a finite class that made no mistake.

    References
    ----------
    PAC learnability of finite classes.

    Examples
    --------
    >>> realizable_sample_size(0.01)
    299.0
    """
    return whole_size(log_level(delta, log_size) / -np.log1p(-check.open_unit(epsilon, "epsilon")))


def occam(risk: ArrayLike, n: ArrayLike, bits: ArrayLike, delta: ArrayLike = 0.05) -> Values:
    """Bound the risk of a hypothesis by its description length.

    The bound is `kl_upper` at log_size = bits·ln 2. With probability 1 − δ it holds for every
    hypothesis of a prefix-free code fixed in advance, given independent rows and a loss in [0, 1].
    For a prior p, bits = −log₂ p(h). The minimum description length rule picks the hypothesis with
    the least value.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    n : array-like
        The number of independent rows.
    bits : array-like
        The length of the hypothesis's description.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    srm_select : Choose among nested classes by structural risk minimisation.

    References
    ----------
    Occam's razor, by Kraft's inequality.

    Examples
    --------
    >>> occam(0.05, 10_000, bits=256)
    0.1023...
    """
    return kl_upper(risk, n, delta, log_size=check.non_negative(bits, "bits") * LN2)


def srm_weights(n_levels: int) -> Floats:
    """Share δ among the levels of a nested sequence of classes.

    Level j = 1, 2, ... gets wⱼ = 6/(π²j²). They sum to less than 1 however many there are, so
    levels can be added later.

    Parameters
    ----------
    n_levels : int
        The number of levels.

    Returns
    -------
    ndarray
        The share of each level.

    See Also
    --------
    srm_select : Choose among nested classes by structural risk minimisation.

    References
    ----------
    Structural risk minimisation.

    Examples
    --------
    >>> srm_weights(3).round(3)
    array([0.608, 0.152, 0.068])
    """
    levels = np.arange(1, check.count.scalar(n_levels, "n_levels") + 1)
    return np.asarray(6 / (np.pi * levels) ** 2)


def srm_select(
    risks: ArrayLike,
    n: ArrayLike,
    log_sizes: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    weights: ArrayLike | None = None,
    loss_range: ArrayLike = 1.0,
) -> tuple[Values, Floats]:
    """Choose among nested classes by structural risk minimisation.

    The level with the least riskⱼ + εⱼ wins. εⱼ is the two-sided `hoeffding` at
    log_size = log_sizesⱼ − ln wⱼ. With probability 1 − δ every score bounds the risk of its
    hypothesis. If riskⱼ is the least in level j, the winner has R ≤ minⱼ(best R in level j + 2εⱼ).
    Assumes independent rows, and levels and `weights` (positive, summing to at most 1; by default
    `srm_weights`) fixed in advance.

    Parameters
    ----------
    risks : array-like
        The least sample risk in each level.
    n : array-like
        The number of independent rows.
    log_sizes : array-like
        The log of the number of hypotheses in each level.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    weights : array-like, optional
        Each level's share of δ.
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.

    Returns
    -------
    index : int
        The first level with the least score.
    scores : ndarray
        A bound on the risk for each level, along the last axis. They are not clipped.

    See Also
    --------
    srm_weights : Share δ among the levels of a nested sequence of classes.

    References
    ----------
    The theorem of structural risk minimisation, by Hoeffding's inequality.

    Examples
    --------
    >>> index, scores = srm_select([0.3, 0.12, 0.02], 2000, log_sizes=[1, 10, 1000])
    >>> index, scores.round(2)
    (1, array([0.34, 0.18, 0.52]))
    """
    risks = check.non_negative.sequence(risks, "risks")
    log_sizes = check.non_negative.sequence(log_sizes, "log_sizes")
    weights = srm_weights(len(risks)) if weights is None else weights
    weights = check.positive.sequence(weights, "weights")
    if not len(risks) == len(log_sizes) == len(weights):
        raise ValueError("risks, log_sizes and weights must have one entry for each level.")
    total = math.fsum(weights)
    if total > 1 + 1e-12:
        raise ValueError(f"weights must sum to at most 1, not {total}.")
    n, delta, loss_range = (np.expand_dims(value, -1) for value in (n, delta, loss_range))
    check.bounded_risk(risks, loss_range)
    log_sizes = log_sizes - np.log(weights / max(total, 1))
    scores = risks + hoeffding(n, delta, log_size=log_sizes, loss_range=loss_range)
    return plain(scores.argmin(axis=-1)), scores
