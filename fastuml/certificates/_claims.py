"""Tests of proportions: requirements on decisions, and the coverage of intervals and sets."""

import math
from bisect import bisect_left

import numpy as np

from fastuml import bounds
from fastuml._data.types import Array
from fastuml.bounds import least_size
from fastuml.certificates._certificate import Claim
from fastuml.certificates._goal import Goal, Requirement
from fastuml.certificates._mean import ZERO_ONE, Bound, Level, Sample, highest


def judge_requirements(
    goal: Goal, samples: list[Sample], truths: Array, choices: Array
) -> tuple[Claim, ...]:
    """Test each at the whole level. To claim all of them is then wrong no more often than that."""
    claims = []
    for requirement in goal.requirements:
        counts, fails = goal.judge(requirement, truths, choices)
        among = [sample.where(counts) for sample in samples]
        claims.append(_claim(requirement, _bound_rate(fails, among, goal.level), goal.level))
    return tuple(claims)


def conformal_threshold(goal: Goal, samples: list[Sample], scores: Array) -> tuple[float, Claim]:
    """The least q for which P(score ≤ q) is certified to reach the coverage; infinity if none is.

    The bound falls as q rises, so trying every q costs nothing. For plain rows q is the order
    statistic of Vovk (2012).
    """
    assert goal.coverage is not None
    requirement, candidates = Requirement("coverage", None, goal.coverage), np.unique(scores)

    def bound(threshold: float) -> Bound:
        return _bound_rate(scores > threshold, samples, goal.level)

    first = bisect_left(candidates, True, key=lambda q: bound(q).upper <= requirement.allowed)
    threshold = float(candidates[first]) if first < len(candidates) else math.inf
    return threshold, _claim(requirement, bound(threshold), goal.level)


def _bound_rate(fails: Array, samples: list[Sample], level: Level) -> Bound:
    return highest(fails.astype(np.float64), samples, ZERO_ONE, level._replace(method="auto"))[0]


def _claim(requirement: Requirement, found: Bound, level: Level) -> Claim:
    is_met, n_needed = found.upper <= requirement.allowed, None
    if not is_met:
        rate = found.risk if found.risk < requirement.allowed - 1e-12 else 0.0

        def suffices(n: Array) -> Array:
            upper = bounds.binomial_upper(np.ceil(rate * n), n, level[0], log_size=level[1])
            return np.asarray(upper <= requirement.allowed)

        n_needed = int(least_size(suffices))
    measured = found.risk if requirement.name == "share" else 1 - found.risk
    name, label, target = requirement.name, requirement.label, requirement.target
    return Claim(name, label, target, measured if found.n else None, found.n, is_met, n_needed)
