"""Tests of proportions: requirements on decisions, and the coverage of intervals and sets."""

import math
from bisect import bisect_left

import numpy as np

from fastuml._data.types import Array
from fastuml.certificates._certificate import Claim
from fastuml.certificates._goal import Goal, Requirement
from fastuml.certificates._holdout_size import units_needed
from fastuml.certificates._mean import ZERO_ONE, highest, is_rate_below
from fastuml.certificates._population import Population


def judge_requirements(
    goal: Goal, population: Population, truths: Array, choices: Array
) -> tuple[Claim, ...]:
    """Test each at the whole level. To claim all of them is then wrong no more often than that."""
    return tuple(
        _claim(goal, each, population, *goal.judge(each, truths, choices))
        for each in goal.requirements
    )


def meets_requirements(goal: Goal, population: Population, truths: Array, choices: Array) -> bool:
    """Whether every claim of `judge_requirements` would be met."""
    for requirement in goal.requirements:
        counts, fails = goal.judge(requirement, truths, choices)
        for sample in population.samples:
            if not is_rate_below(fails, sample.where(counts), requirement.allowed, goal.level):
                return False
    return True


def conformal_threshold(goal: Goal, population: Population, scores: Array) -> tuple[float, Claim]:
    """The least q for which P(score ≤ q) is certified to reach the coverage; infinity if none is.

    The bound falls as q rises, so trying every q costs nothing. For plain rows q is the order
    statistic of Vovk (2012).
    """
    assert goal.coverage is not None
    requirement, candidates = Requirement("coverage", None, goal.coverage), np.unique(scores)

    def covers(threshold: float) -> bool:
        misses, allowed = scores > threshold, requirement.allowed
        return all(is_rate_below(misses, each, allowed, goal.level) for each in population.samples)

    first = bisect_left(candidates, True, key=covers)
    threshold = float(candidates[first]) if first < len(candidates) else math.inf
    return threshold, _claim(goal, requirement, population, None, scores > threshold)


def _claim(
    goal: Goal, requirement: Requirement, population: Population, counts: Array | None, fails: Array
) -> Claim:
    samples = [each if counts is None else each.where(counts) for each in population.samples]
    found, sample = highest(fails, samples, ZERO_ONE, goal.level._replace(method="auto"))
    is_met, n_needed = found.upper <= requirement.allowed, None
    if not is_met:
        rate = found.risk if found.risk < requirement.allowed - 1e-12 else 0.0
        n_needed = units_needed(rate, requirement.allowed, found, goal.level)
    measured = found.risk if requirement.name == "share" else 1 - found.risk
    words = population.describe(sample)
    return Claim(
        requirement.name,
        requirement.label,
        requirement.target,
        measured if found.n else None,
        found.n,
        is_met,
        n_needed,
        "" if words == "on new rows" else words,
        sample.unit,
    )
