"""Regret and mistake bounds. They hold on every sequence, with no probability involved."""

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import Values, formula


@formula
def hedge_regret(
    n_rounds: ArrayLike,
    log_size: ArrayLike,
    *,
    eta: ArrayLike | None = None,
    loss_range: ArrayLike = 1.0,
) -> Values:
    """Bound how far Hedge's total loss can exceed the best expert's.

    The bound is log_size/η + ηTB²/8. Assumes exp(`log_size`) experts with losses in [0, B], a
    uniform start, and weights ∝ exp(−η·total loss). ``eta=None`` stands for `hedge_eta`, and gives
    B·√(T·log_size/2).

    Parameters
    ----------
    n_rounds : array-like
        The number of rounds (T).
    log_size : array-like
        The log of the number of experts.
    eta : array-like, optional
        The learning rate (η).
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.

    Returns
    -------
    float or ndarray
        A regret, which is a total over the rounds.

    See Also
    --------
    hedge_eta : Compute the rate that minimises the bound on Hedge's regret.

    References
    ----------
    The regret bound of exponential weights.

    Examples
    --------
    >>> hedge_regret(1000, log_size=3.0)
    38.72...
    """
    n_rounds, log_size = check.count(n_rounds, "n_rounds"), check.non_negative(log_size, "log_size")
    loss_range = check.positive(loss_range, "loss_range")
    if eta is None:
        return loss_range * np.sqrt(n_rounds / 2) * np.sqrt(log_size)
    eta = check.positive(eta, "eta")
    return log_size / eta + eta * loss_range * loss_range * n_rounds / 8


@formula
def hedge_eta(n_rounds: ArrayLike, log_size: ArrayLike, *, loss_range: ArrayLike = 1.0) -> Values:
    """Compute the rate that minimises the bound on Hedge's regret.

    It is η = √(8·log_size/T)/B.

    Parameters
    ----------
    n_rounds : array-like
        The number of rounds (T).
    log_size : array-like
        The log of the number of experts.
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.

    Returns
    -------
    float or ndarray
        A learning rate.

    See Also
    --------
    hedge_regret : Bound how far Hedge's total loss can exceed the best expert's.

    References
    ----------
    The regret bound of exponential weights.

    Examples
    --------
    >>> hedge_eta(1000, log_size=3.0, loss_range=2.0)
    0.0774...
    """
    rate = check.non_negative(log_size, "log_size") / check.count(n_rounds, "n_rounds")
    return np.sqrt(8 * rate) / check.positive(loss_range, "loss_range")


@formula
def perceptron_mistakes(
    feature_norm: ArrayLike, margin: ArrayLike, *, hinge: ArrayLike = 0.0
) -> Values:
    """Bound the number of the multiclass perceptron's mistakes.

    The bound is ((√a + √(a + 4H))/2)², with a = 2X²/γ². Assumes a start at zero and rows with
    ‖x‖₂ ≤ X; a mistake adds x to the weights of the true class and subtracts it from those of the
    predicted one. For any comparator of Frobenius norm 1, H = `hinge` is Σ max(0, 1 − (true
    score − best other score)/γ) over all rounds, repeats too. If the comparator separates the rows
    with `margin` γ, H is 0 and the bound is a.

    Parameters
    ----------
    feature_norm : array-like
        A limit on the norm of every possible row (X).
    margin : array-like
        The comparator's margin (γ).
    hinge : array-like, default=0.0
        The comparator's total hinge loss (H).

    Returns
    -------
    float or ndarray
        A number of mistakes.

    See Also
    --------
    hedge_regret : Bound how far Hedge's total loss can exceed the best expert's.

    References
    ----------
    Novikoff's theorem, extended by the hinge loss.

    Examples
    --------
    >>> perceptron_mistakes(3.0, margin=0.25)
    288.0
    """
    ratio = check.positive(feature_norm, "feature_norm") / check.positive(margin, "margin")
    hinge = check.non_negative(hinge, "hinge")
    return hinge + ratio * (ratio + np.hypot(ratio, np.sqrt(2) * np.sqrt(hinge)))
