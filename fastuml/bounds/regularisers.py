"""The error of an estimator whose penalty is a decomposable norm: ℓ1, group or nuclear."""

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import Values, formula


@formula
def m_estimator_error(
    lam: ArrayLike,
    curvature: ArrayLike,
    compatibility: ArrayLike,
    *,
    tolerance: ArrayLike = 0.0,
    misfit: ArrayLike = 0.0,
) -> Values:
    """Bound the distance of a regularised estimate from the true parameter.

    For the minimiser θ̂ of loss + λ·r, ‖θ̂ − θ*‖ ≤ (b + √(b² + 4κ(τ² + 2λm)))/(2κ). Here b = 3λΨ/2.
    The argument is that of Negahban, Ravikumar, Wainwright and Yu, and the bound is deterministic.
    It assumes a convex, differentiable loss, a norm r that is decomposable over (M, M̄⊥) with
    M ⊆ M̄, and the conditions below. None of them can be checked from data.

    Parameters
    ----------
    lam : array-like
        The penalty λ, which must be at least twice the dual norm of the loss's gradient at θ*.
    curvature : array-like
        The curvature κ. The loss's first-order remainder at θ* must be at least κ‖Δ‖² − τ², with no
        factor ½, wherever r(Δ on M̄⊥) ≤ 3·r(Δ on M̄) + 4m.
    compatibility : array-like
        The largest r(u)/‖u‖ on M̄ (Ψ). For ℓ1 it is the root of the number of non-zeros.
    tolerance : array-like, default=0.0
        The slack in that condition (τ).
    misfit : array-like, default=0.0
        The misfit m = r(θ* on M⊥), which is 0 if θ* lies in M.

    Returns
    -------
    float or ndarray
        A distance between parameters, which is neither a risk nor a deviation.

    See Also
    --------
    rlm_excess_risk : Bound the expected excess risk of a regularised minimiser.

    References
    ----------
    The theorem of Negahban, Ravikumar, Wainwright and Yu on decomposable regularisers.

    Examples
    --------
    >>> m_estimator_error(0.125, curvature=0.25, compatibility=3.0)
    2.25
    """
    lam, curvature = check.positive(lam, "lam"), check.positive(curvature, "curvature")
    b = 1.5 * lam * check.positive(compatibility, "compatibility")
    slack = check.non_negative(tolerance, "tolerance") ** 2
    slack = slack + check.non_negative(misfit, "misfit") * lam * 2
    return (b + np.hypot(b, 2 * np.sqrt(curvature * slack))) / curvature / 2
