"""VC and Natarajan dimension, and the sample sizes of the fundamental theorem.

`dim` is the Natarajan dimension of a class of predictors with k = `n_classes` labels. For k = 2 it
is the VC dimension.
"""

import numpy as np
from numpy.typing import ArrayLike

from fastuml._kernels import bounds as kernels
from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import LN2, Values, elementwise, formula, least_size, log_level
from fastuml.bounds.finite import hoeffding


@formula
def log_growth(n: ArrayLike, dim: ArrayLike, *, n_classes: ArrayLike = 2) -> Values:
    """Bound the log number of ways in which a class can label n points.

    G(n) = min(n·ln k, ln Σᵢ≤dim C(n, i)·(k(k − 1)/2)ⁱ), which is Sauer's lemma for k = 2. It is
    deterministic, and unlike dim·ln(en/dim) it also holds for n < dim.

    Parameters
    ----------
    n : array-like
        The number of points.
    dim : array-like
        The Natarajan dimension, which for two classes is the VC dimension.
    n_classes : array-like, default=2
        The number of classes (k).

    Returns
    -------
    float or ndarray
        A bound on the log of the growth function.

    See Also
    --------
    vc_bound : Bound the deviation over a class of finite VC or Natarajan dimension.

    References
    ----------
    Sauer's lemma and, for more than two classes, Natarajan's.

    Examples
    --------
    >>> import numpy as np
    >>> round(np.e ** log_growth(10, dim=3))
    176
    """
    n, dim, k = check.count(n, "n"), check.whole(dim, "dim"), check.several(n_classes, "n_classes")
    return np.fmin(n * np.log(k), elementwise(kernels.log_binomial_sum, n, dim, k * (k - 1) / 2))


@formula
def vc_bound(
    n: ArrayLike,
    dim: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    n_classes: ArrayLike = 2,
    loss_range: ArrayLike = 1.0,
    two_sided: bool = True,
) -> Values:
    """Bound the deviation over a class of finite VC or Natarajan dimension.

    The deviation is ε = B·[√(2G(n)/n) + √(ln(s/δ)/(2n))]. G is `log_growth`. With probability
    1 − δ, no hypothesis deviates by more than ε. Assumes independent rows, a class fixed in
    advance, and a cost of (label, prediction) in [0, B].

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    dim : array-like
        The Natarajan dimension, which for two classes is the VC dimension.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    n_classes : array-like, default=2
        The number of classes (k).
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
    vc_realizable : Bound the risk of a hypothesis of a VC class that made no mistake.
    vc_sample_size : Compute a number of rows that suffices to learn a class.

    References
    ----------
    Uniform convergence, by symmetrisation, Massart's lemma and McDiarmid's inequality.

    Examples
    --------
    >>> vc_bound(100_000, dim=10)
    0.0490...
    """
    n, loss_range = check.count(n, "n"), check.positive(loss_range, "loss_range")
    capacity = np.sqrt(log_growth(n, dim, n_classes=n_classes) / n * 2)
    return loss_range * (capacity + hoeffding(n, delta, two_sided=two_sided))


@formula
def vc_realizable(
    n: ArrayLike, dim: ArrayLike, delta: ArrayLike = 0.05, *, n_classes: ArrayLike = 2
) -> Values:
    """Bound the risk of a hypothesis of a VC class that made no mistake.

    The bound is min(1, 2(G(2n) + ln(2/δ))/(n·ln 2)). G is `log_growth`. With probability 1 − δ it
    holds for every hypothesis with R̂ = 0. Assumes independent rows, a class fixed in advance and
    the 0-1 loss.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    dim : array-like
        The Natarajan dimension, which for two classes is the VC dimension.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    n_classes : array-like, default=2
        The number of classes (k).

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    vc_bound : Bound the deviation over a class of finite VC or Natarajan dimension.

    References
    ----------
    The double-sample bound of Vapnik and Chervonenkis.

    Examples
    --------
    >>> vc_realizable(10_000, dim=10)
    0.0252...
    """
    n = check.count(n, "n")
    level = log_growth(2 * n, dim, n_classes=n_classes) + log_level(delta) + LN2
    return np.minimum(level / n * (2 / LN2), 1.0)


@formula
def vc_sample_size(
    epsilon: ArrayLike,
    dim: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    n_classes: ArrayLike = 2,
    realizable: bool = False,
) -> Values:
    """Compute a number of rows that suffices to learn a class.

    It is the least n with 2·`vc_bound` ≤ ε. With probability 1 − δ, a minimiser of the training
    error is then within ε of the best of its class. If `realizable`, some hypothesis is assumed
    perfect, and n is the least with `vc_realizable` ≤ ε. Assumes independent rows and an exact
    minimiser of the 0-1 loss, which a minimiser of the hinge or logistic loss is not.

    Parameters
    ----------
    epsilon : array-like
        The precision (ε).
    dim : array-like
        The Natarajan dimension, which for two classes is the VC dimension.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    n_classes : array-like, default=2
        The number of classes (k).
    realizable : bool, default=False
        Whether some hypothesis of the class makes no mistake.

    Returns
    -------
    float or ndarray
        A number of rows.

    See Also
    --------
    vc_sample_size_lower : Compute a number of rows that is necessary to learn a class.

    References
    ----------
    The fundamental theorem of statistical learning, with explicit constants.

    Examples
    --------
    >>> vc_sample_size(0.1, dim=10), vc_sample_size(0.1, dim=10, realizable=True)
    (95743.0, 2075.0)
    """
    epsilon = check.open_unit(epsilon, "epsilon")
    if realizable:
        return least_size(lambda n: vc_realizable(n, dim, delta, n_classes=n_classes) <= epsilon)
    return least_size(lambda n: 2 * vc_bound(n, dim, delta, n_classes=n_classes) <= epsilon)


@formula
def vc_sample_size_lower(
    epsilon: ArrayLike, dim: ArrayLike, delta: ArrayLike = 0.05, *, realizable: bool = False
) -> Values:
    """Compute a number of rows that is necessary to learn a class.

    It holds for any algorithm, and any number of labels. With fewer, every algorithm has a
    distribution on which its error exceeds the best of the class by ε with probability δ or more.
    The result is the largest of the terms whose conditions hold, rounded down, and 0 if none does.
    With d = `dim`:

    ==========  =======================================  ===========================
    Case        Term                                     Conditions
    ==========  =======================================  ===========================
    agnostic    d/(320ε²)                                d ≥ 2, ε ≤ 1/64, δ ≤ 1/64
    agnostic    2⌊(1 − ε²)/(2ε²)·ln(1/(8δ(1 − 2δ)))⌋     d ≥ 1, δ < 1/4
    realizable  (d − 1)/(32ε)                            d ≥ 2, ε ≤ 1/8, δ ≤ 1/100
    realizable  ln(2δ)/ln(1 − ε)                         d ≥ 2, δ < 1/2
    ==========  =======================================  ===========================

    The first three are Theorem 3.23, Lemma 3.21 and Theorem 3.20 of Mohri, Rostamizadeh and
    Talwalkar, *Foundations of Machine Learning*. The limits on ε keep the distributions in their
    proofs legal. In the last, a point of mass ε goes unseen, and its label must be guessed.

    Parameters
    ----------
    epsilon : array-like
        The precision (ε).
    dim : array-like
        The Natarajan dimension, which for two classes is the VC dimension.
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    realizable : bool, default=False
        Whether some hypothesis of the class makes no mistake.

    Returns
    -------
    float or ndarray
        A number of rows.

    See Also
    --------
    vc_sample_size : Compute a number of rows that suffices to learn a class.

    References
    ----------
    The lower bounds of the fundamental theorem of statistical learning.

    Examples
    --------
    >>> vc_sample_size_lower(0.01, dim=1000, delta=0.01)
    31250.0
    """
    epsilon, delta = check.open_unit(epsilon, "epsilon"), check.open_unit(delta, "delta")
    dim = check.whole(dim, "dim")
    if realizable:
        shattered = np.where((epsilon <= 1 / 8) & (delta <= 1 / 100), (dim - 1) / 32 / epsilon, 0)
        confident = np.where(dim >= 2, np.log(2 * delta) / np.log1p(-epsilon), 0)
    else:
        applies = (dim >= 2) & (epsilon <= 1 / 64) & (delta <= 1 / 64)
        shattered = np.where(applies, dim / 320 / epsilon / epsilon, 0)
        delta = np.minimum(delta, 1 / 4)
        tosses = -np.log(8 * delta * (1 - 2 * delta)) * (1 - epsilon**2) / epsilon / epsilon
        confident = np.where(dim >= 1, 2 * np.floor(tosses / 2), 0)
    return np.abs(np.floor(np.maximum(shattered, confident).clip(min=0)))


@formula
def natarajan_linear(
    n_features: ArrayLike, n_classes: ArrayLike, *, intercept: bool = True
) -> Values:
    """Bound the Natarajan dimension of k linear scores.

    The bound is (k − 1)(n_features + intercept). Assumes that the highest score wins, and the first
    of a tie. Subtracting one class's weights from all changes no prediction, hence k − 1.

    Parameters
    ----------
    n_features : array-like
        The number of features.
    n_classes : array-like
        The number of classes (k).
    intercept : bool, default=True
        Whether each score has an intercept.

    Returns
    -------
    float or ndarray
        A bound on the dimension.

    See Also
    --------
    vc_bound : Bound the deviation over a class of finite VC or Natarajan dimension.

    References
    ----------
    The Natarajan dimension of linear multiclass predictors.

    Examples
    --------
    >>> natarajan_linear(10, n_classes=3)
    22.0
    """
    width = check.whole(n_features, "n_features") + bool(intercept)
    return (check.several(n_classes, "n_classes") - 1) * width
