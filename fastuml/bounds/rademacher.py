"""Rademacher complexity, Rad = E supₕ (1/n)·Σ σᵢ·lossᵢ(h): no absolute value and no factor 2."""

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import LN2, Values, formula, log_level, plain
from fastuml.bounds.finite import hoeffding

_BLOCK = 1 << 22  # numbers held at once by the Monte-Carlo estimate


@formula
def massart(n: ArrayLike, log_size: ArrayLike, *, radius: ArrayLike = 0.5) -> Values:
    """Bound the Rademacher complexity of a finite class.

    The bound is radius·√(2·log_size/n). The bound is deterministic. Assumes that the
    exp(`log_size`) loss vectors lie within `radius` of one centre, in root mean square; 1/2 suits
    any loss in [0, 1].

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    log_size : array-like
        The log of the number of hypotheses.
    radius : array-like, default=0.5
        The radius of a ball that holds all loss vectors.

    Returns
    -------
    float or ndarray
        A bound on the Rademacher complexity.

    See Also
    --------
    rademacher_bound : Bound a risk by the Rademacher complexity of its class.

    References
    ----------
    Massart's lemma.

    Examples
    --------
    >>> massart(1000, log_size=7.0)
    0.0591...
    """
    rate = check.non_negative(log_size, "log_size") / check.count(n, "n")
    return check.positive(radius, "radius") * np.sqrt(2 * rate)


@formula
def rademacher_l2(n: ArrayLike, weight_norm: ArrayLike, feature_norm: ArrayLike) -> Values:
    """Bound the Rademacher complexity of linear scores of bounded ℓ2 norm.

    For ‖w‖₂ ≤ W and ‖x‖₂ ≤ X, the bound is W·X/√n. The bound is deterministic, and is for
    **scores**: multiply it by the Lipschitz constant of the loss. The 0-1 loss has none.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    weight_norm : array-like
        A limit on the norm of the weights (W).
    feature_norm : array-like
        A limit on the norm of every possible row (X).

    Returns
    -------
    float or ndarray
        A bound on the Rademacher complexity.

    See Also
    --------
    rademacher_l1 : Bound the Rademacher complexity of linear scores of bounded ℓ1 norm.
    rademacher_bound : Bound a risk by the Rademacher complexity of its class.

    References
    ----------
    The Rademacher complexity of linear classes, by the Cauchy-Schwarz inequality.

    Examples
    --------
    >>> rademacher_l2(10_000, weight_norm=2.0, feature_norm=3.0)
    0.06
    """
    reach = check.positive(weight_norm, "weight_norm") * check.positive(
        feature_norm, "feature_norm"
    )
    return reach / np.sqrt(check.count(n, "n"))


@formula
def rademacher_l1(
    n: ArrayLike, dim: ArrayLike, weight_norm: ArrayLike, feature_norm: ArrayLike
) -> Values:
    """Bound the Rademacher complexity of linear scores of bounded ℓ1 norm.

    For ‖w‖₁ ≤ W and ‖x‖∞ ≤ X, the bound is W·X·√(2·ln(2·dim)/n). As with `rademacher_l2`, the bound
    is deterministic and is for scores.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    dim : array-like
        The number of features.
    weight_norm : array-like
        A limit on the norm of the weights (W).
    feature_norm : array-like
        A limit on the norm of every possible row (X).

    Returns
    -------
    float or ndarray
        A bound on the Rademacher complexity.

    See Also
    --------
    rademacher_l2 : Bound the Rademacher complexity of linear scores of bounded ℓ2 norm.

    References
    ----------
    The Rademacher complexity of linear classes, by Massart's lemma.

    Examples
    --------
    >>> rademacher_l1(1000, 10**6, weight_norm=2.0, feature_norm=3.0)
    1.022...
    """
    log_corners = np.log(check.count(dim, "dim")) + LN2
    return rademacher_l2(n, weight_norm, feature_norm) * np.sqrt(2 * log_corners)


def rademacher_estimate(
    losses: ArrayLike,
    n_draws: int = 1000,
    delta: ArrayLike = 0.05,
    *,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
) -> tuple[float, Values]:
    """Estimate the Rademacher complexity of a finite class on a sample.

    It draws T = `n_draws` vectors of signs.

    Parameters
    ----------
    losses : array-like of shape (n, hypotheses)
        The loss of **every** hypothesis of the class on every row.
    n_draws : int, default=1000
        The number of vectors of signs (T).
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    random_state : int or Generator, optional
        Seeds the signs.

    Returns
    -------
    estimate : float
        The mean of maxₕ (1/n)·Σ σᵢ·lossᵢₕ, after each row is centred on its midrange.
    upper : float
        The estimate + √(ln(1/δ)·Σwᵢ²/(2T))/n, where row i has the range wᵢ. With probability 1 − δ
        over the signs, the sample's Rad is at most this. This δ adds to `rademacher_bound`'s.

    See Also
    --------
    rademacher_bound : Bound a risk by the Rademacher complexity of its class.

    References
    ----------
    McDiarmid's inequality.

    Examples
    --------
    >>> import numpy as np
    >>> thresholds = np.tri(100)
    >>> estimate, upper = rademacher_estimate(thresholds, random_state=0)
    >>> round(estimate, 2), upper < massart(100, np.log(100))
    (0.08, True)
    """
    losses = check.finite.sequence(losses, "losses", ndim=2)
    n_draws, level = int(check.count.scalar(n_draws, "n_draws")), log_level(delta)
    n, rng = len(losses), np.random.default_rng(random_state)
    low, high = losses.min(axis=1) / 2, losses.max(axis=1) / 2
    centred = losses - (low + high)[:, None]
    block, total = max(_BLOCK // max(losses.shape), 16), 0.0
    for start in range(0, n_draws, block):
        random_bytes = rng.integers(256, size=(min(block, n_draws - start), -(-n // 8)), dtype="u1")
        signs = 2 * np.unpackbits(random_bytes, axis=1, count=n).view(np.int8) - 1
        total += float((signs.astype(np.float64) @ centred).max(axis=1).sum())
    estimate = total / n_draws / n
    margin = np.hypot.reduce(high - low) * np.sqrt(2 * level / n_draws) / n
    return estimate, plain(np.maximum(estimate + margin, 0.0))


@formula
def rademacher_bound(
    risk: ArrayLike,
    rademacher: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_range: ArrayLike = 1.0,
    empirical: bool = True,
) -> Values:
    """Bound a risk by the Rademacher complexity of its class.

    The bound is risk + 2·Rad + 3B·√(ln(2/δ)/(2n)). With probability 1 − δ it holds for the whole
    class. Assumes independent rows, a loss in [0, B], a class fixed in advance, and that
    `rademacher` bounds the complexity of its losses on this sample. If it bounds the expectation
    over samples, pass ``empirical=False``: the last term is then B·√(ln(1/δ)/(2n)).

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    rademacher : array-like
        Rad, a bound on the complexity of the class's losses.
    n : array-like
        The number of independent rows.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    loss_range : array-like, default=1.0
        The largest possible loss (B). The least is 0.
    empirical : bool, default=True
        Whether `rademacher` is for this sample, and not for the expectation over samples.

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    massart : Bound the Rademacher complexity of a finite class.
    rademacher_l2 : Bound the Rademacher complexity of linear scores of bounded ℓ2 norm.

    References
    ----------
    The Rademacher generalisation theorem, by McDiarmid's inequality.

    Examples
    --------
    >>> rademacher_bound(0.1, rademacher=0.02, n=10_000)
    0.1807...
    """
    risk, loss_range = check.bounded_risk(risk, loss_range)
    deviation = hoeffding(n, delta, loss_range=loss_range, two_sided=empirical)
    margin = 2 * check.non_negative(rademacher, "rademacher") + (3 if empirical else 1) * deviation
    return np.minimum(risk + margin, loss_range)


@formula
def multiclass_hinge_bound(
    risk: ArrayLike,
    n: ArrayLike,
    n_classes: ArrayLike,
    weight_norm: ArrayLike,
    feature_norm: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    log_size: ArrayLike = 0.0,
    loss_range: ArrayLike = 1.0,
) -> Values:
    """Bound the expected cost of k linear scores by their hinge loss.

    The bound is risk + 4WX·√(k/n) + B·√(L/(2n)). `risk` is the mean of min(B, hinge), with
    hinge = maxⱼ(cost[y, j] + scoreⱼ − score_y). With probability 1 − δ the bound holds for all
    weight matrices of Frobenius norm at most W. Assumes independent rows, costs in [0, B] with a
    zero diagonal, and ‖x‖₂ ≤ X on the whole distribution. An intercept counts in both norms.

    W must not be the fitted norm. Round that up to the j-th point of a grid fixed beforehand and
    pass log_size = −ln wⱼ (`srm_weights`), or let `fastuml.certificates.training_bounds` do it.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    n : array-like
        The number of independent rows.
    n_classes : array-like
        The number of classes (k).
    weight_norm : array-like
        A limit on the norm of the weights (W).
    feature_norm : array-like
        A limit on the norm of every possible row (X).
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
    rademacher_bound : Bound a risk by the Rademacher complexity of its class.

    References
    ----------
    The Rademacher generalisation theorem, with Maurer's vector contraction.

    Examples
    --------
    >>> multiclass_hinge_bound(0.1, 10**6, n_classes=3, weight_norm=5.0, feature_norm=2.0)
    0.1705...
    """
    risk, loss_range = check.bounded_risk(risk, loss_range)
    root_k = np.sqrt(check.several(n_classes, "n_classes"))
    capacity = 4 * root_k * rademacher_l2(n, weight_norm, feature_norm)
    deviation = hoeffding(n, delta, log_size=log_size, loss_range=loss_range, two_sided=False)
    return np.minimum(risk + capacity + deviation, loss_range)
