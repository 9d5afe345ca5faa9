"""The reverse of `certify`: how large a holdout a target needs."""

import math

import numpy as np

from fastuml import bounds
from fastuml._data import check_integer, check_numbers, check_real
from fastuml._data.types import Array, CostLike
from fastuml.bounds import least_size
from fastuml.certificates._mean import Bound, Level
from fastuml.costs import is_labelled, parse_cost

_MAX_ROWS = 1e12
_MAX_ERROR_COUNTS = 4096  # past so many, the sample is so large that a dip is negligible


def holdout_size(
    target: float,
    risk: float,
    *,
    cost: CostLike = None,
    std: float | None = None,
    delta: float = 0.05,
    n_models: int = 1,
    power: float = 0.8,
) -> int:
    """Plan how many held-out rows `certify` needs to show that the risk is at most `target`.

    This is a plan, not a guarantee: a wrong guess costs rows, never the truth of the certificate.
    It is exact where all mistakes cost the same. Otherwise it plans for the most skewed losses
    that have this mean and standard deviation.

    Parameters
    ----------
    target : float
        The bound that you want. Under a payoff, it is minus the profit that you want to show.
    risk : float
        The true risk that you expect, say from cross-validation. It must be below `target`.
    cost : CostMatrix, array, dict or DataFrame, optional
        The cost that you will give to `certify`. By default every mistake costs 1.
    std : float, optional
        The standard deviation that you expect of a row's cost. By default it is the largest
        possible, as if every mistake were the worst one. With that of a group's mean cost, the
        answer is a number of groups.
    delta : float, default=0.05
        The chance that the certificate is false.
    n_models : int, default=1
        How many models you will try on the holdout.
    power : float, default=0.8
        The chance that a holdout of this size, or any larger, meets the target.

    Returns
    -------
    int
        The number of rows.

    See Also
    --------
    certify : Make the certificate.

    Examples
    --------
    >>> holdout_size(0.05, risk=0.0)
    59
    >>> holdout_size(0.05, risk=0.03)
    694
    """
    least, greatest = _loss_limits(cost)
    risk = check_real(risk, "risk", at_least=least)
    if check_real(target, "target") <= risk:
        raise ValueError(f"No holdout can certify {target:g} for a model whose risk is {risk:g}.")
    delta, power = (
        check_real(*pair, above=0, below=1) for pair in [(delta, "delta"), (power, "power")]
    )
    log_size = math.log(check_integer(n_models, "n_models"))
    if target >= greatest:
        return 1
    if std is not None:
        least = usual_loss(risk, check_real(std, "std", at_least=0) ** 2, least, greatest)
    target, risk = ((each - least) / (greatest - least) for each in (target, risk))
    if bounds.kl_upper(risk, _MAX_ROWS, delta, log_size=log_size) > target:
        raise ValueError(f"target is so close to risk that it needs over {_MAX_ROWS:.0e} rows.")
    return _binomial_size(target, risk, delta, log_size, power)


def units_needed(rate: float, target: float, found: Bound, level: Level) -> int:
    """How many units, with a mean loss of `rate` in [0, 1], would bring `found` down to `target`.

    Under weights or in groups, a unit is worth fewer or more plain rows. `found` shows how many.
    """

    def n_rows(rate: float, upper: float) -> float:
        def suffices(n: Array) -> Array:
            errors = np.ceil(rate * n)
            bound = bounds.binomial_upper(errors, n, level.delta, log_size=level.log_size)
            return np.asarray(bound <= upper)

        return float(least_size(suffices))

    needed = n_rows(rate, target)
    if found.method != "binomial" and found.risk < found.upper < 1:
        needed *= found.n / n_rows(found.risk, found.upper)
    return max(math.ceil(needed), (found.n + 1) * (found.risk < target - 1e-12))


def usual_loss(mean: float, variance: float, least: float, greatest: float) -> float:
    """The v for which losses that are v or `greatest` have this mean and variance.

    No losses are more skewed, and on these Gaffke's bound is the binomial one.
    """
    return max(least, mean - variance / (greatest - mean))


def _loss_limits(cost: CostLike) -> tuple[float, float]:
    if cost is None:
        return 0.0, 1.0
    n_labels = 0 if is_labelled(cost) else len(np.atleast_1d(check_numbers(cost, "cost")))
    return parse_cost(cost, np.arange(n_labels)).loss_limits


def _binomial_size(target: float, risk: float, delta: float, log_size: float, power: float) -> int:
    """Power is not monotone in n: it dips just before one more error is allowed."""

    def min_n_for_errors(errors: Array) -> Array:
        return errors + least_size(
            lambda right: (
                bounds.binomial_upper(errors, errors + right, delta, log_size=log_size) <= target
            )
        )

    def is_powerful(too_many: Array) -> Array:
        # P(Bin(n, risk) ≥ too_many) ≤ 1 − power, at the last n that does not allow so many.
        n = np.maximum(min_n_for_errors(too_many) - 1, too_many)
        return np.asarray(bounds.binomial_lower(too_many, n, 1 - power) >= risk)

    # n is whole, so the dips are uneven. Check the next few error counts too.
    n_later = min(math.ceil(4 * target / (target - risk)), _MAX_ERROR_COUNTS)
    errors = least_size(is_powerful) + np.arange(n_later)
    return int(min_n_for_errors(errors[~is_powerful(errors)].max(initial=errors[0] - 1)))
