"""Information criteria. They are scores for comparing models, and guarantee nothing."""

import numpy as np
from numpy.typing import ArrayLike

from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import Values, formula


@formula
def aic(log_likelihood: ArrayLike, n_params: ArrayLike) -> Values:
    """Compute Akaike's information criterion.

    It is 2p − 2ℓ. Lower is better. ℓ is the maximised **total** log-likelihood. p counts the free
    parameters, a fitted variance included, and may be an effective number.

    Parameters
    ----------
    log_likelihood : array-like
        The maximised total log-likelihood (ℓ).
    n_params : array-like
        The number of free parameters (p).

    Returns
    -------
    float or ndarray
        A score, which is neither a risk nor a deviation.

    See Also
    --------
    bic : Compute the Bayesian information criterion.

    References
    ----------
    Akaike's information criterion.

    Examples
    --------
    >>> aic(-123.5, n_params=4)
    255.0
    """
    log_likelihood = check.finite(log_likelihood, "log_likelihood")
    return 2 * (check.non_negative(n_params, "n_params") - log_likelihood)


@formula
def bic(log_likelihood: ArrayLike, n_params: ArrayLike, n: ArrayLike) -> Values:
    """Compute the Bayesian information criterion.

    It is p·ln n − 2ℓ, with ℓ and p as in `aic`. Lower is better.

    Parameters
    ----------
    log_likelihood : array-like
        The maximised total log-likelihood (ℓ).
    n_params : array-like
        The number of free parameters (p).
    n : array-like
        The number of independent rows.

    Returns
    -------
    float or ndarray
        A score, which is neither a risk nor a deviation.

    See Also
    --------
    aic : Compute Akaike's information criterion.

    References
    ----------
    Schwarz's Bayesian information criterion.

    Examples
    --------
    >>> bic(-123.5, n_params=4, n=100)
    265.42...
    """
    penalty = check.non_negative(n_params, "n_params") * np.log(check.count(n, "n"))
    return penalty - 2 * check.finite(log_likelihood, "log_likelihood")
