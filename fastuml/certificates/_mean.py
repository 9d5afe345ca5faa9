"""The one way to bound a mean loss: over independent units, by the tightest bound that applies."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fastuml import bounds
from fastuml._data import factorize
from fastuml._data.types import Array

METHODS = ("auto", "binomial", "betting", "gaffke")
_NOMINAL_RISK = 0.1  # of the range; bounds are compared at it, so that no loss affects the choice


class LossRange(NamedTuple):
    """The losses that are possible. If it `is_binary`, only the two ends are."""

    least: float
    greatest: float
    is_binary: bool = False


ZERO_ONE = LossRange(0.0, 1.0, is_binary=True)


class Level(NamedTuple):
    """A bound may fail with probability `delta`, for any of e^`log_size` hypotheses."""

    delta: float
    log_size: float = 0.0
    method: str = "auto"

    def shared_by(self, n_hypotheses: int) -> "Level":
        return self._replace(log_size=self.log_size + math.log(n_hypotheses))


class Bound(NamedTuple):
    risk: float
    upper: float
    n: int
    method: str


@dataclass(frozen=True, eq=False)
class Sample:
    """One way to count the held-out rows as independent units.

    Attributes
    ----------
    unit : what a unit is called
    mask : which held-out rows count, or None for all
    units : the unit of every held-out row, or None if each stands alone
    weights : the weight of every held-out row, or None. No weight exceeds `max_weight`.
    qualifier : what the weights stand for, in the words of the claim
    repeats : how many rows each entry stands for, if plain rows were tallied; None if one
    """

    unit: str = "row"
    mask: Array | None = None
    units: Array | None = None
    weights: Array | None = None
    max_weight: float = 1.0
    qualifier: str = ""
    repeats: Array | None = None

    def where(self, mask: Array) -> Self:
        return replace(self, mask=mask if self.mask is None else mask & self.mask)

    def pick(self, values: Array) -> Array:
        return values if self.mask is None else values.compress(self.mask)

    def average(self, losses: Array) -> tuple[Array, Array | None]:
        """The mean loss, and the mean weight, of each unit."""
        losses = self.pick(losses)
        weights = None if self.weights is None else self.pick(self.weights)
        if self.repeats is not None:
            losses = losses.repeat(self.pick(self.repeats))
        if self.units is None:
            return losses, weights
        order = losses.argsort()  # sums then round alike, whatever the order of the rows
        units, losses = self.pick(self.units)[order], losses[order]
        sizes = np.bincount(units)
        present = sizes > 0
        if weights is None:
            return np.bincount(units, losses)[present] / sizes[present], None
        totals = np.bincount(units, weights[order])[present]
        means = np.bincount(units, losses * weights[order])[present] / totals
        return means, (totals / sizes[present]).clip(max=self.max_weight)

    def row_shares(self, n_rows: int) -> Array:
        """How much each held-out row counts in the sample's mean."""
        shares = np.ones(n_rows) if self.mask is None else self.mask.astype(np.float64)
        if self.units is not None:
            shares /= np.bincount(self.units, shares).clip(min=1)[self.units]
        for factors in (self.weights, self.repeats):
            if factors is not None:
                shares *= factors
        return shares / (shares.sum() or 1)

    @property
    def is_plain(self) -> bool:
        return self.units is None and self.weights is None


def bound_mean(losses: Array, sample: Sample, possible: LossRange, level: Level) -> Bound:
    """An upper bound on the mean of `losses`. For a lower one, see `lower_bound`."""
    least, greatest, is_binary = possible
    method = level.method
    if method in ("auto", "binomial"):
        method = "binomial" if is_binary and sample.is_plain else "gaffke"
    values, weights = sample.average(losses)
    n, width = len(values), greatest - least
    if not (n and width):
        return Bound(greatest, greatest, n, method)
    if method == "binomial":
        errors = int(np.count_nonzero(values > least))
        risk, upper = errors / n, bounds.binomial_upper(errors, n, level[0], log_size=level[1])
    else:
        values = ((values - float(least)) / width).clip(0, 1)
        risk = np.sort(values).mean() if weights is None else np.average(values, weights=weights)
        if method == "betting" and weights is None:
            upper = bounds.betting_mixture(np.sort(values), level.delta, log_size=level.log_size)
        else:
            method = "gaffke"
            upper = bounds.gaffke_upper(
                values,
                level.delta,
                log_size=level.log_size,
                weights=weights,
                max_weight=sample.max_weight,
            )
    risk, upper = (min(least + width * float(each), greatest) for each in (risk, max(risk, upper)))
    return Bound(risk, upper, n, method)


def is_rate_below(fails: Array, sample: Sample, limit: float, level: Level) -> bool:
    """Whether `bound_mean` would be at most `limit`. One test is far quicker than the bound."""
    if sample.is_plain:
        return bound_mean(fails, sample, ZERO_ONE, level._replace(method="auto")).upper <= limit
    values, weights = sample.average(fails)
    gaps = (values - limit) * (1 if weights is None else weights / sample.max_weight)
    return bounds.gaffke_log_p_value(gaps, 1 - limit) < math.log(level.delta) - level.log_size


def lower_bound(losses: Array, samples: list[Sample], possible: LossRange, level: Level) -> float:
    return 0 - highest(-losses, samples, mirrored(possible), level)[0].upper


def mirrored(possible: LossRange) -> LossRange:
    return LossRange(-possible.greatest, -possible.least, possible.is_binary)


def highest(
    losses: Array, samples: list[Sample], possible: LossRange, level: Level
) -> tuple[Bound, Sample]:
    """The highest of the samples' bounds, which holds if any one of the samples is independent."""
    pairs = [(bound_mean(losses, sample, possible, level), sample) for sample in samples]
    return max(pairs, key=lambda pair: pair[0].upper)


def bound_mix(
    losses: Array,
    classes: Array,
    sample: Sample,
    ranges: list[LossRange],
    prior: Array,
    level: Level,
) -> Bound:
    """An upper bound on the mean loss when class c, with losses in `ranges[c]`, has `prior[c]`.

    Given the labels, the units are independent. So one kl bound covers the mean of weight × loss,
    with weight = prior/share. It beats a bound for each class unless some weight is very large.
    """
    if sample.unit.startswith("distinct") and sample.units is not None:
        sample = replace(sample, units=factorize(sample.units * np.int64(len(prior)) + classes)[1])
    wanted = np.flatnonzero(prior)
    parts = [sample.where(classes == c) for c in wanted]
    means = [part.average(losses)[0] for part in parts]
    prior, sizes = prior[wanted], np.array([len(each) for each in means])
    least, greatest = np.array([ranges[c][:2] for c in wanted]).T
    n, seen = len(sample.where(np.isin(classes, wanted)).average(losses)[0]), sizes > 0
    each_level = level.shared_by(len(wanted))

    stakes = (prior * (greatest - least))[seen]
    # A group with several classes would make their means dependent.
    can_pool = level.method == "auto" and sample.weights is None and n == sizes.sum()
    if can_pool and stakes.any():
        top = float((stakes * n / sizes[seen]).max())

        def pooled(excess: float) -> float:
            share = min(excess / top, 1)
            return top * float(bounds.kl_upper(share, n, level.delta, log_size=level.log_size))

        errors = np.rint(_NOMINAL_RISK * sizes[seen])
        apart = bounds.binomial_upper(errors, sizes[seen], level.delta, log_size=each_level[1])
        if pooled(stakes @ (errors / sizes[seen])) < stakes @ apart:
            risk = prior @ [
                each.mean() if len(each) else b for each, b in zip(means, greatest, strict=True)
            ]
            base = prior @ np.where(seen, least, greatest)
            upper = min(base + pooled(max(risk - base, 0)), prior @ greatest)
            return Bound(float(risk), float(max(risk, upper)), n, "weighted kl")
    found = [
        bound_mean(losses, part, ranges[c], each_level)
        for c, part in zip(wanted, parts, strict=True)
    ]
    risk, upper = prior @ np.array([each[:2] for each in found])
    return Bound(float(risk), float(upper), n, "+".join(sorted({each.method for each in found})))
