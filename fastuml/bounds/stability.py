"""Regularised loss minimisation (RLM) is stable, and so it generalises.

Every function here assumes independent rows and the **exact** minimiser of R̂(w) + λ‖w‖², for a
convex loss that is ρ-Lipschitz in w, with every coordinate penalised and λ = `lam` fixed in
advance. The penalty is not halved: for fastuml's classifiers λ = alpha/2. The multiclass hinge has
ρ = √2·X on rows with ‖x‖₂ ≤ X.
"""

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import Values, formula
from fastuml.bounds.finite import hoeffding


@formula
def rlm_stability(n: ArrayLike, lam: ArrayLike, lipschitz: ArrayLike) -> Values:
    """Bound how far replacing one training row can move any loss.

    The bound is β = 2ρ²/(λn). Also, E[R − R̂] ≤ β. Assumes the exact minimiser of R̂(w) + λ‖w‖² for
    a convex ρ-Lipschitz loss, with no free intercept and λ fixed in advance.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    lam : array-like
        The strength of the penalty λ‖w‖² (λ).
    lipschitz : array-like
        The Lipschitz constant of the loss (ρ).

    Returns
    -------
    float or ndarray
        A deviation, in expectation.

    See Also
    --------
    rlm_bound : Bound the risk of a regularised minimiser by its stability.

    References
    ----------
    The stability of Tikhonov regularisation.

    Examples
    --------
    >>> rlm_stability(1000, lam=0.5, lipschitz=2.0)
    0.016
    """
    lipschitz = check.positive(lipschitz, "lipschitz")
    return lipschitz / check.positive(lam, "lam") * lipschitz / check.count(n, "n") * 2


@formula
def rlm_excess_risk(
    n: ArrayLike, lam: ArrayLike, lipschitz: ArrayLike, weight_norm: ArrayLike
) -> Values:
    """Bound the expected excess risk of a regularised minimiser.

    E[R] exceeds the least risk over ‖w‖ ≤ W by at most λW² + β. This holds **in expectation only**.
    β is `rlm_stability`, whose assumptions apply.

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    lam : array-like
        The strength of the penalty λ‖w‖² (λ).
    lipschitz : array-like
        The Lipschitz constant of the loss (ρ).
    weight_norm : array-like
        A limit on the norm of the weights (W).

    Returns
    -------
    float or ndarray
        An excess risk, in expectation.

    See Also
    --------
    rlm_lambda : Compute the penalty that minimises the bound on the excess risk.

    References
    ----------
    The oracle inequality for regularised loss minimisation.

    Examples
    --------
    >>> rlm_excess_risk(1000, lam=0.5, lipschitz=2.0, weight_norm=1.0)
    0.516
    """
    penalty = check.positive(lam, "lam") * check.positive(weight_norm, "weight_norm") ** 2
    return penalty + rlm_stability(n, lam, lipschitz)


@formula
def rlm_lambda(n: ArrayLike, lipschitz: ArrayLike, weight_norm: ArrayLike) -> Values:
    """Compute the penalty that minimises the bound on the excess risk.

    It is λ = (ρ/W)·√(2/n), at which `rlm_excess_risk` is ρW·√(8/n).

    Parameters
    ----------
    n : array-like
        The number of independent rows.
    lipschitz : array-like
        The Lipschitz constant of the loss (ρ).
    weight_norm : array-like
        A limit on the norm of the weights (W).

    Returns
    -------
    float or ndarray
        A strength of the penalty.

    See Also
    --------
    rlm_excess_risk : Bound the expected excess risk of a regularised minimiser.

    References
    ----------
    The oracle inequality for regularised loss minimisation.

    Examples
    --------
    >>> rlm_lambda(1000, lipschitz=3.0, weight_norm=2.0)
    0.0670...
    """
    ratio = check.positive(lipschitz, "lipschitz") / check.positive(weight_norm, "weight_norm")
    return ratio * np.sqrt(2 / check.count(n, "n"))


@formula
def rlm_bound(
    risk: ArrayLike,
    n: ArrayLike,
    lam: ArrayLike,
    lipschitz: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_range: ArrayLike,
) -> Values:
    """Bound the risk of a regularised minimiser by its stability.

    The bound is risk + β + (2nβ + B)·√(ln(1/δ)/(2n)). It holds with probability 1 − δ. β is
    `rlm_stability`, whose assumptions apply, and B must bound the loss of every possible minimiser:
    C + ρ·√(C/λ) for the hinge with largest cost C. It needs a strong penalty. At λ = `rlm_lambda`
    it stays above 2ρW·√ln(1/δ) for all n.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    n : array-like
        The number of independent rows.
    lam : array-like
        The strength of the penalty λ‖w‖² (λ).
    lipschitz : array-like
        The Lipschitz constant of the loss (ρ).
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    loss_range : array-like
        The largest possible loss (B). The least is 0.

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    rlm_stability : Bound how far replacing one training row can move any loss.

    References
    ----------
    The uniform stability theorem of Bousquet and Elisseeff.

    Examples
    --------
    >>> rlm_bound(0.2, 10**6, lam=0.1, lipschitz=1.5, loss_range=6.0)
    0.3175...
    """
    risk, loss_range = check.bounded_risk(risk, loss_range)
    n, beta = check.count(n, "n"), rlm_stability(n, lam, lipschitz)
    margin = beta + (n * beta * 2 + loss_range) * hoeffding(n, delta, two_sided=False)
    return np.minimum(risk + margin, loss_range)
