"""Infinite classes that a finite set approximates: covering numbers and chaining."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import LN2, Values, formula
from fastuml.bounds.finite import hoeffding, hoeffding_delta


@formula
def covering_bound(
    n: ArrayLike,
    radius: ArrayLike,
    log_cover: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_range: ArrayLike = 1.0,
    two_sided: bool = True,
) -> Values:
    """Bound the deviation over a class that has a finite cover.

    The deviation is 2·radius + `hoeffding` at `log_cover`. With probability 1 − δ, no hypothesis
    deviates by more. Assumes independent rows, and exp(`log_cover`) functions, chosen without the
    sample, that come within `radius` of every **loss function** in sup norm. For a loss that is
    ρ-Lipschitz in its parameter, cover the parameters at radius/ρ.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    radius : array-like
        The radius of the cover.
    log_cover : array-like
        The log of the number of functions in the cover.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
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
    covering_delta : Bound the chance that some deviation in a covered class exceeds ε.
    log_cover_ball : Bound the log covering number of a ball.

    References
    ----------
    Hoeffding's inequality, with a union bound over the cover.

    Examples
    --------
    >>> covering_bound(100_000, 0.01, log_cover_ball(0.01, dim=10))
    0.0368...
    """
    log_cover = check.non_negative(log_cover, "log_cover")
    deviation = hoeffding(n, delta, log_size=log_cover, loss_range=loss_range, two_sided=two_sided)
    return 2 * check.non_negative(radius, "radius") + deviation


def covering_delta(
    n: ArrayLike,
    epsilon: ArrayLike,
    log_cover_third: ArrayLike,
    *,
    loss_range: ArrayLike = 1.0,
    two_sided: bool = True,
) -> Values:
    """Bound the chance that some deviation in a covered class exceeds ε.

    The bound is min(1, s·N(ε/3)·exp(−2nε²/(9B²))). Assumes what `covering_bound` does, of a cover
    with radius **ε/3**. With N(ε) the claim is false: one constant covers all functions into [0, 1]
    at radius 1/2, yet they overfit any sample.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    epsilon : array-like
        The precision (ε).
    log_cover_third : array-like
        The log of N(ε/3), the size of a cover of radius ε/3.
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
    covering_bound : Bound the deviation over a class that has a finite cover.

    References
    ----------
    Hoeffding's inequality, with a union bound over the cover.

    Examples
    --------
    >>> covering_delta(100_000, 0.06, log_cover_third=46.0)
    3.4278...e-15
    """
    return hoeffding_delta(
        n,
        check.non_negative(epsilon, "epsilon") / 3,
        log_size=check.non_negative(log_cover_third, "log_cover_third"),
        loss_range=loss_range,
        two_sided=two_sided,
    )


@formula
def log_cover_ball(
    radius: ArrayLike,
    dim: ArrayLike,
    *,
    norm_bound: ArrayLike = 1.0,
    kind: Literal["norm", "cube", "l1_in_l2"] = "norm",
) -> Values:
    """Bound the log covering number of a ball.

    That is the log of the number of balls of `radius` that cover one of radius `norm_bound`. With
    t = norm_bound/radius it is 0 for t ≤ 1, and otherwise, by `kind`:

    - "norm", a ball of any norm, in that norm: dim·ln(1 + 2t);
    - "cube", a ball of the sup norm, in that norm: dim·ln⌈t⌉;
    - "l1_in_l2", an ℓ1 ball in Euclidean distance: ⌈t²⌉·ln(2·dim + 1).

    Parameters
    ----------
    radius : array-like
        The radius of the cover.
    dim : array-like
        The dimension of the space.
    norm_bound : array-like, default=1.0
        The radius of the ball that is covered.
    kind : {"norm", "cube", "l1_in_l2"}, default="norm"
        The ball, and the distance.

    Returns
    -------
    float or ndarray
        A bound on the log covering number.

    See Also
    --------
    covering_bound : Bound the deviation over a class that has a finite cover.
    dudley : Bound a Rademacher complexity by chaining.

    References
    ----------
    The volume argument and, for an ℓ1 ball, Maurey's lemma.

    Examples
    --------
    >>> log_cover_ball(0.01, dim=10)
    53.03...
    """
    t = check.positive(norm_bound, "norm_bound") / check.positive(radius, "radius")
    dim = check.count(dim, "dim")
    if kind == "norm":
        log_cover = dim * np.log1p(2 * t)
    elif kind == "cube":
        log_cover = dim * np.log(np.ceil(t))
    elif kind == "l1_in_l2":
        log_cover = np.ceil(t * t) * (np.log(dim + 0.5) + LN2)
    else:
        raise ValueError(f"kind must be 'norm', 'cube' or 'l1_in_l2', not {kind!r}.")
    return np.where(t <= 1, 0.0, log_cover)


@formula
def dudley(n: ArrayLike, radius: ArrayLike, log_covers: ArrayLike) -> Values:
    """Bound a Rademacher complexity by chaining.

    The bound is c·minₘ[2⁻ᵐ + (6/√n)·Σⱼ≤ₘ 2⁻ʲ·√log_coversⱼ]. The bound is deterministic. Distances
    between loss vectors are **root mean square**, ‖a‖₂/√n. Assumes that the vectors lie within
    c = `radius` of one centre, and that log_coversⱼ, for j = 1, 2, ..., bounds the log of their
    covering number at c·2⁻ʲ.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    radius : array-like
        The radius of a ball that holds all loss vectors (c).
    log_covers : array-like
        The log covering numbers, at radii that halve.

    Returns
    -------
    float or ndarray
        A bound on the Rademacher complexity.

    See Also
    --------
    rademacher_bound : Bound a risk by the Rademacher complexity of its class.

    References
    ----------
    Dudley's chaining lemma.

    Examples
    --------
    >>> dudley(100_000, 0.5, [8.0, 11.0, 14.5, 17.5, 21.0, 24.5])
    0.0381...
    """
    log_covers = check.non_negative.sequence(log_covers, "log_covers", empty=True)
    scales = 0.5 ** np.arange(1, len(log_covers) + 1)
    links = np.multiply.outer(
        6 / np.sqrt(check.count(n, "n")), np.cumsum(scales * np.sqrt(log_covers))
    )
    return check.positive(radius, "radius") * (scales + links).min(axis=-1, initial=1.0)
