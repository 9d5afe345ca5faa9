"""The reverse of `certify`: how large a holdout a target needs."""

import math
from statistics import NormalDist

import numpy as np

from fastuml import bounds
from fastuml._data import check_integer, check_numbers, check_real
from fastuml._data.types import Array, CostLike
from fastuml.bounds._arguments import least_size
from fastuml.certificates._certify import is_binary
from fastuml.costs import is_labelled, parse_cost

_MOST_ROWS = 1e12
_MOST_TEETH = 4096  # where more are in doubt, the sample is so large that a dip is negligible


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
    """How many held-out rows `certify` needs to show that the risk is at most `target`.

    This is a plan, not a guarantee: a wrong guess costs rows, never the truth of the certificate.
    It is exact where all mistakes cost the same. For betting it is a normal approximation that
    assumes the least favourable skew, and so errs on the large side.

    Parameters
    ----------
    target : float
        The bound that you want.
    risk : float
        The true risk that you expect, say from cross-validation. It must be below `target`.
    cost, delta, n_models
        As you will give them to `certify`.
    std : float, optional
        The standard deviation that you expect of a row's cost. By default it is the largest
        possible, as if every mistake were the worst one. Giving it plans for the betting bound, so
        with that of a group's mean cost the answer is a number of groups.
    power : float
        The chance that a holdout of this size, or any larger, meets the target.

    Examples
    --------
    >>> holdout_size(0.05, risk=0.0)
    59
    >>> holdout_size(0.05, risk=0.03)
    694
    """
    possible = _possible_costs(cost)
    worst, risk = float(possible.max()), check_real(risk, "risk", at_least=0)
    if check_real(target, "target") <= risk:
        raise ValueError(f"No holdout can certify {target:g} for a model whose risk is {risk:g}.")
    delta, power = (
        check_real(*pair, above=0, below=1) for pair in [(delta, "delta"), (power, "power")]
    )
    log_size = math.log(check_integer(n_models, "n_models"))
    if target >= worst:
        return 1
    target, risk = target / worst, risk / worst
    if bounds.kl_upper(risk, _MOST_ROWS, delta, log_size=log_size) > target:
        raise ValueError(f"target is so close to risk that it needs over {_MOST_ROWS:.0e} rows.")
    if std is None and is_binary(possible):
        return _binomial_size(target, risk, delta, log_size, power)
    variance = risk * (1 - risk)
    if std is not None:
        variance = min(variance, (check_real(std, "std", at_least=0) / worst) ** 2)
    return _betting_size(target, risk, variance, log_size - math.log(delta), power)


def _possible_costs(cost: CostLike) -> Array:
    if cost is None:
        return np.array([0.0, 1.0])
    n_labels = 0 if is_labelled(cost) else len(np.atleast_1d(check_numbers(cost, "cost")))
    return np.asarray(parse_cost(cost, np.arange(n_labels)).values)


def _binomial_size(target: float, risk: float, delta: float, log_size: float, power: float) -> int:
    """Power is a sawtooth in n, lowest just before one more error can be forgiven."""

    def rows_forgiving(errors: Array) -> Array:
        return errors + least_size(
            lambda right: (
                bounds.binomial_upper(errors, errors + right, delta, log_size=log_size) <= target
            )
        )

    def is_powerful(too_many: Array) -> Array:
        # P(Bin(n, risk) ≥ too_many) ≤ 1 − power, at the last n that cannot forgive so many.
        n = np.maximum(rows_forgiving(too_many) - 1, too_many)
        return np.asarray(bounds.binomial_lower(too_many, n, 1 - power) >= risk)

    # Rounding n makes the teeth uneven too, so a few later ones may still dip below `power`.
    n_later = min(math.ceil(4 * target / (target - risk)), _MOST_TEETH)
    teeth = least_size(is_powerful) + np.arange(n_later)
    return int(rows_forgiving(teeth[~is_powerful(teeth)].max(initial=teeth[0] - 1)))


def _betting_size(target: float, risk: float, variance: float, level: float, power: float) -> int:
    """The log wealth at `target` is a sum of independent gains, and so is nearly normal."""
    # Of all laws with this mean and variance, the worst for the gambler has two values, one at 1.
    at_worst = variance / (variance + (1 - risk) ** 2)
    margins = target - np.array([risk - variance / (1 - risk), 1])
    progress, quantile = (np.arange(256) + 0.5) / 256, NormalDist().inv_cdf(power)

    # The gambler's estimate of the variance starts from 1/4, and that of the mean from 1/2.
    head_start = 0.25 + (0.5 - risk) ** 2

    def suffices(n: Array) -> Array:
        bets = np.sqrt(2 * level / n / (variance + head_start / (0.5 + n * progress))).clip(max=1)
        usual, worst = np.log1p(np.outer(margins, bets))
        mean = n * np.mean(usual + at_worst * (worst - usual))
        spread = np.sqrt(n * at_worst * (1 - at_worst) * np.mean((worst - usual) ** 2))
        return np.asarray(mean - quantile * spread >= level)

    return int(least_size(suffices))
