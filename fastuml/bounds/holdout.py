"""Bounds on a risk from the mean loss on held-out rows.

All are one-sided: for an interval, spend δ/2 at each end.
"""

import numpy as np
from numpy.typing import ArrayLike

from fastuml._kernels import bounds as kernels
from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import LN2, Floats, Values, elementwise, formula, log_level


@formula
def kl_upper(
    risk: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0
) -> Values:
    """Bound a risk from above by Chernoff's inequality, in its kl form.

    The bound is the largest q with n·kl(risk, q) ≤ L, where
    kl(r, q) = r·ln(r/q) + (1 − r)·ln((1 − r)/(1 − q)). With probability 1 − δ, R ≤ q. Assumes
    independent rows and any loss in [0, 1]. It is never above risk + one-sided `hoeffding`, and far
    below that for small risks.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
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
    kl_lower : Bound a risk from below by Chernoff's inequality, in its kl form.
    binomial_upper : Bound an error rate from above, exactly.

    References
    ----------
    The Chernoff-Hoeffding theorem.

    Examples
    --------
    >>> kl_upper(0.1, 1000)
    0.1248...
    """
    budget = log_level(delta, log_size) / check.count(n, "n")
    return elementwise(kernels.kl_upper, check.unit(risk, "risk"), budget)


@formula
def kl_lower(
    risk: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0
) -> Values:
    """Bound a risk from below by Chernoff's inequality, in its kl form.

    The bound is the smallest q with n·kl(risk, q) ≤ L. With probability 1 − δ, R ≥ q. Assumes what
    `kl_upper` does.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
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
        A lower bound on the risk.

    See Also
    --------
    kl_upper : Bound a risk from above by Chernoff's inequality, in its kl form.

    References
    ----------
    The Chernoff-Hoeffding theorem.

    Examples
    --------
    >>> kl_lower(0.1, 1000)
    0.0783...
    """
    budget = log_level(delta, log_size) / check.count(n, "n")
    return elementwise(kernels.kl_lower, check.unit(risk, "risk"), budget)


@formula
def binomial_upper(
    errors: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0
) -> Values:
    """Bound an error rate from above, exactly.

    The bound is the p with P(Bin(n, p) ≤ errors) = e⁻ᴸ. With probability 1 − δ, R ≤ p. Assumes
    independent rows and the 0-1 loss. It is never above `kl_upper`, to which it falls back once
    both the errors and the other rows number over 2⁵³.

    Parameters
    ----------
    errors : array-like
        The number of rows that were wrong.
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
    binomial_lower : Bound an error rate from below, exactly.
    cost_upper : Bound an expected cost from a confusion matrix, by Gaffke's method.

    References
    ----------
    The Clopper-Pearson interval.

    Examples
    --------
    >>> binomial_upper(10, 100)
    0.1637...
    """
    return elementwise(kernels.binomial_upper, *_counts(errors, n), log_level(delta, log_size))


@formula
def binomial_lower(
    errors: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0
) -> Values:
    """Bound an error rate from below, exactly.

    The bound is the p with P(Bin(n, p) ≥ errors) = e⁻ᴸ. With probability 1 − δ, R ≥ p. Assumes what
    `binomial_upper` does.

    Parameters
    ----------
    errors : array-like
        The number of rows that were wrong.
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
        A lower bound on the risk.

    See Also
    --------
    binomial_upper : Bound an error rate from above, exactly.

    References
    ----------
    The Clopper-Pearson interval.

    Examples
    --------
    >>> binomial_lower(10, 100)
    0.0552...
    """
    return elementwise(kernels.binomial_lower, *_counts(errors, n), log_level(delta, log_size))


@formula
def hoeffding_bentkus(
    risk: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05, *, log_size: ArrayLike = 0.0
) -> Values:
    """Bound a risk from its sample mean, by the better of two inequalities.

    The bound is the lesser of `kl_upper` and Bentkus's, which is `binomial_upper` of ⌈n·risk⌉ at
    δ/e. With probability 1 − δ, R is at most this. Assumes independent rows and any loss in [0, 1].
    Both parts bound the same tail, so δ is not split between them.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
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
    kl_upper : Bound a risk from above by Chernoff's inequality, in its kl form.
    gaffke_upper : Bound a risk from each row's loss and weight, by Gaffke's method.

    References
    ----------
    The Chernoff-Hoeffding theorem and Bentkus's inequality.

    Examples
    --------
    >>> hoeffding_bentkus(0.07, 100)
    0.1437...
    """
    risk, n = check.unit(risk, "risk"), check.count(n, "n")
    level = log_level(delta, log_size)
    errors = np.ceil(n * risk * (1 - 2.0**-50))  # 100 × 0.07 is 7, though it rounds above
    return np.minimum(
        elementwise(kernels.kl_upper, risk, level / n),
        elementwise(kernels.binomial_upper, errors, n, level + 1),
    )


@formula
def empirical_bernstein(
    risk: ArrayLike,
    variance: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: ArrayLike = 1.0,
) -> Values:
    """Bound a risk from the sample's mean and variance.

    The bound is risk + √(2V(L + ln 2)/n) + 7B(L + ln 2)/(3(n − 1)). With probability 1 − δ, R is at
    most this. Assumes independent rows and a loss in [0, B]. V is the sample `variance` with
    ``ddof=1``, in the units of the loss.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    variance : array-like
        The sample variance of the losses (V).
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
        A bound on the risk.

    See Also
    --------
    gaffke_upper : Bound a risk from each row's loss and weight, by Gaffke's method.

    References
    ----------
    The empirical Bernstein inequality of Maurer and Pontil.

    Examples
    --------
    >>> empirical_bernstein(0.1, variance=0.02, n=1000)
    0.1207...
    """
    risk, loss_range = check.bounded_risk(risk, loss_range)
    variance, n = check.non_negative(variance, "variance"), check.count(n, "n")
    level = log_level(delta, log_size) + LN2
    margin = np.sqrt(variance / n * level * 2) + level / (n - 1) * loss_range * (7 / 3)
    return np.minimum(risk + margin, loss_range)


def _counts(errors: ArrayLike, n: ArrayLike) -> tuple[Floats, Floats]:
    errors, n = check.whole(errors, "errors"), check.count(n, "n")
    check.require(errors <= n, errors, "errors", "at most n")
    return errors, n
