"""What stochastic gradient descent achieves on a convex function f, in expectation.

f is the true risk only if every step draws a fresh row. With resampled rows it is the training
objective.
"""

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import Values, formula, whole_size


@formula
def sgd_bound(n_steps: ArrayLike, lipschitz: ArrayLike, weight_norm: ArrayLike) -> Values:
    """Bound the expected suboptimality of SGD on a convex function.

    E f(w̄) exceeds the least f over ‖w‖ ≤ W by at most ρW/√T. Assumes convex f, a start at 0, T
    unbiased subgradients of norm at most ρ, the constant step `sgd_step_size`, and that w̄ is the
    **average** iterate.

    Parameters
    ----------
    n_steps : array-like
        The number of steps (T).
    lipschitz : array-like
        The Lipschitz constant of the loss (ρ).
    weight_norm : array-like
        A limit on the norm of the weights (W).

    Returns
    -------
    float or ndarray
        An excess of the objective, in expectation.

    See Also
    --------
    sgd_step_size : Compute the constant step that the bound for SGD requires.
    sgd_iterations : Compute how many steps bring the bound for SGD down to ε.

    References
    ----------
    The convergence of SGD for convex Lipschitz functions.

    Examples
    --------
    >>> sgd_bound(10_000, lipschitz=3.0, weight_norm=2.0)
    0.06
    """
    reach = check.positive(lipschitz, "lipschitz") * check.positive(weight_norm, "weight_norm")
    return reach / np.sqrt(check.count(n_steps, "n_steps"))


@formula
def sgd_step_size(n_steps: ArrayLike, lipschitz: ArrayLike, weight_norm: ArrayLike) -> Values:
    """Compute the constant step that the bound for SGD requires.

    It is W/(ρ√T).

    Parameters
    ----------
    n_steps : array-like
        The number of steps (T).
    lipschitz : array-like
        The Lipschitz constant of the loss (ρ).
    weight_norm : array-like
        A limit on the norm of the weights (W).

    Returns
    -------
    float or ndarray
        A step size.

    See Also
    --------
    sgd_bound : Bound the expected suboptimality of SGD on a convex function.

    References
    ----------
    The convergence of SGD for convex Lipschitz functions.

    Examples
    --------
    >>> sgd_step_size(10_000, lipschitz=4.0, weight_norm=2.0)
    0.005
    """
    ratio = check.positive(weight_norm, "weight_norm") / check.positive(lipschitz, "lipschitz")
    return ratio / np.sqrt(check.count(n_steps, "n_steps"))


@formula
def sgd_iterations(epsilon: ArrayLike, lipschitz: ArrayLike, weight_norm: ArrayLike) -> Values:
    """Compute how many steps bring the bound for SGD down to ε.

    They number ⌈(ρW/ε)²⌉, under the assumptions of `sgd_bound`.

    Parameters
    ----------
    epsilon : array-like
        The precision (ε).
    lipschitz : array-like
        The Lipschitz constant of the loss (ρ).
    weight_norm : array-like
        A limit on the norm of the weights (W).

    Returns
    -------
    float or ndarray
        A number of steps.

    See Also
    --------
    sgd_bound : Bound the expected suboptimality of SGD on a convex function.

    References
    ----------
    The convergence of SGD for convex Lipschitz functions.

    Examples
    --------
    >>> sgd_iterations(0.07, lipschitz=3.0, weight_norm=2.0)
    7347.0
    """
    return whole_size(
        (sgd_bound(1, lipschitz, weight_norm) / check.positive(epsilon, "epsilon")) ** 2
    )


@formula
def sgd_strongly_convex(
    n_steps: ArrayLike, lipschitz: ArrayLike, strong_convexity: ArrayLike
) -> Values:
    """Bound the expected suboptimality of SGD on a strongly convex function.

    For a μ-strongly convex f, E f(w̄) − min f is at most ρ²(1 + ln T)/(2μT). Assumes steps 1/(μt),
    the average iterate w̄, and unbiased subgradients of norm at most ρ, the penalty's part
    included. The penalty λ‖w‖² has μ = **2λ**, which is `alpha`.

    Parameters
    ----------
    n_steps : array-like
        The number of steps (T).
    lipschitz : array-like
        The Lipschitz constant of the loss (ρ).
    strong_convexity : array-like
        The modulus of strong convexity (μ).

    Returns
    -------
    float or ndarray
        An excess of the objective, in expectation.

    See Also
    --------
    sgd_bound : Bound the expected suboptimality of SGD on a convex function.

    References
    ----------
    The convergence of SGD for strongly convex functions.

    Examples
    --------
    >>> sgd_strongly_convex(1000, lipschitz=3.0, strong_convexity=0.2)
    0.1779...
    """
    n_steps, lipschitz = check.count(n_steps, "n_steps"), check.positive(lipschitz, "lipschitz")
    scale = lipschitz / check.positive(strong_convexity, "strong_convexity") * lipschitz
    return scale * ((1 + np.log(n_steps)) / n_steps / 2)
