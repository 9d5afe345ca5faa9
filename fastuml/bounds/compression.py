"""Hypotheses that a few training rows determine."""

import numpy as np
from numpy.typing import ArrayLike

from fastuml._kernels import bounds as kernels
from fastuml.bounds import _arguments as check
from fastuml.bounds._arguments import Values, elementwise, formula, log_level


@formula
def compression_bound(
    risk: ArrayLike,
    n: ArrayLike,
    size: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    ordered: bool = False,
) -> Values:
    """Bound the risk of a hypothesis that a few of its training rows determine.

    The hypothesis is rebuilt from m = `size` of its n training rows. It is `kl_upper` on n − m rows
    at log_size = ln C(n, m) + ln((m + 1)(m + 2)); the last term lets m depend on the data. If order
    or repeats matter, as with a perceptron's updates, pass ``ordered=True``, which puts m·ln n in
    place of ln C(n, m).

    With probability 1 − δ, R is at most this. Assumes independent rows, a loss in [0, 1], a rule
    fixed in advance that rebuilds the hypothesis from the kept rows **alone**, and that `risk` is
    the mean loss on the **other** rows.

    Parameters
    ----------
    risk : array-like
        The mean loss on the sample (R̂).
    n : array-like
        The number of independent rows.
    size : array-like
        The number of rows that are kept (m).
    delta : array-like, default=0.05
        The chance that the claim is false (δ).
    ordered : bool, default=False
        Whether the order of the kept rows, or their repeats, matter.

    Returns
    -------
    float or ndarray
        A bound on the risk.

    See Also
    --------
    occam : Bound the risk of a hypothesis by its description length.

    References
    ----------
    The sample compression theorem of Littlestone and Warmuth.

    Examples
    --------
    >>> compression_bound(0.0, 10_000, size=20)
    0.0150...
    """
    risk, n, size = check.unit(risk, "risk"), check.count(n, "n"), check.whole(size, "size")
    log_choices = size * np.log(n) if ordered else elementwise(kernels.log_choose, n, size)
    level = log_level(delta) + log_choices + np.log(size + 1) + np.log(size + 2)
    return elementwise(kernels.kl_upper, risk, level / np.maximum(n - size, 0))
