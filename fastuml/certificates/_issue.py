"""From the losses on a holdout to a certificate."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastuml._data.labels import to_label_array
from fastuml._data.types import Array
from fastuml.certificates._certificate import PROFIT, Certificate
from fastuml.certificates._claims import judge_requirements
from fastuml.certificates._goal import Goal, cost_range, refuse_contradictions
from fastuml.certificates._holdout_size import units_needed, usual_loss
from fastuml.certificates._mean import (
    Bound,
    Level,
    LossRange,
    Sample,
    bound_mix,
    highest,
    lower_bound,
    mirrored,
)
from fastuml.certificates._population import Population
from fastuml.decision import check_distribution

Constant = Callable[[Array], tuple[Any, float] | None]
"""From each row's share of the mean to the best constant decision, and its mean loss, if any
meets the requirements.
"""


def certify_mean(
    goal: Goal,
    population: Population,
    losses: Array,
    level: Level,
    constant: Constant | None = None,
) -> Certificate:
    """The certificate of the mean of `losses`."""
    possible, plain = goal.possible, population.samples[-1]
    if level.method == "binomial" and not (possible.is_binary and plain.is_plain):
        raise ValueError(
            "method='binomial' needs no groups, no weights, and the same cost for every mistake."
        )
    if level.method == "betting" and plain.weights is not None:
        raise ValueError("method='betting' takes no sample_weight.")
    found, sample = highest(losses, population.samples, possible, level)
    lower = lower_bound(losses, population.samples, possible, level)
    return state_bound(goal, population, sample, found, lower, losses, level, constant)


def certify_decisions(
    goal: Goal,
    population: Population,
    truths: Array,
    choices: Array,
    amounts: Array | None,
) -> Certificate:
    """The certificate of a classifier's decisions, with the claims that `goal` requires."""
    plain, *others = population.samples
    if plain.is_plain and plain.mask is None and amounts is None and not others:
        # Such rows differ only in their cell of the confusion matrix, so each is judged once.
        width = len(goal.outcomes) + 1  # an unknown decision is −1
        cells, repeats = np.unique(truths * np.int64(width) + (choices + 1), return_counts=True)
        truths, choices = cells // width, cells % width - 1
        population = replace(population, samples=[replace(plain, repeats=repeats)])
    losses, constant = goal.losses(truths, choices, amounts), best_constant(goal, truths, amounts)
    certificate = certify_mean(goal, population, losses, goal.level, constant)
    if not goal.requirements:
        return certificate
    shares = population.samples[-1].row_shares(len(truths))
    refuse_contradictions(goal, np.bincount(truths, shares, len(goal.classes)))
    return replace(certificate, claims=judge_requirements(goal, population, truths, choices))


def certify_mix(
    goal: Goal,
    population: Population,
    truths: Array,
    choices: Array,
    amounts: Array | None,
    prior: dict[Any, float],
) -> Certificate:
    """The certificate for another mix of classes. `prior` has a share for each of the labels."""
    losses = goal.losses(truths, choices, amounts)
    shares = np.array([prior.get(label, 0.0) for label in goal.classes])
    ranges = [
        goal.possible if goal.cost is None else cost_range(goal.cost, c) for c in range(len(shares))
    ]
    # Weights that restore the mix of classes would be undone at once.
    samples = [s for s in population.samples if s.qualifier == population.samples[-1].qualifier]
    found, sample = max(
        ((bound_mix(losses, truths, each, ranges, shares, goal.level), each) for each in samples),
        key=lambda pair: pair[0].upper,
    )
    negated = list(map(mirrored, ranges))
    lower = -max(bound_mix(-losses, truths, s, negated, shares, goal.level).upper for s in samples)
    words = population.describe(sample, "in the mix of class_prior")
    certificate = describe(goal, population, sample, found, lower + 0.0)
    certificate = replace(certificate, class_prior=prior, population=words)
    row_shares = sample.row_shares(len(truths))
    totals = np.bincount(truths, row_shares, len(shares))
    if shares[totals == 0].any():  # nothing is known of a constant decision's cost there either
        return certificate
    best = best_constant(goal, truths, amounts)(row_shares * (shares / totals.clip(1e-300))[truths])
    return _judge_usefulness(certificate, best, sample, losses, goal.possible, goal.level)


def state_bound(
    goal: Goal,
    population: Population,
    sample: Sample,
    found: Bound,
    lower: float,
    losses: Array,
    level: Level,
    constant: Constant | None = None,
) -> Certificate:
    """The certificate that states `found`, the bound from `sample`, and what else must be said."""
    certificate = describe(goal, population, sample, found, lower)
    if sample.unit == "group":
        shares = replace(population.samples[-1], units=None).row_shares(len(losses))
        per_row = float(shares @ losses) * (-1 if goal.measure == PROFIT else 1)
        note = f"Per row, the measured figure is {per_row:.4g}, which is not certified."
        certificate = replace(certificate, notes=(note, *certificate.notes))
    best = None if constant is None else constant(sample.row_shares(len(losses)))
    return _judge_usefulness(certificate, best, sample, losses, goal.possible, level)


def describe(
    goal: Goal, population: Population, sample: Sample, found: Bound, lower: float
) -> Certificate:
    return Certificate(
        found.risk,
        found.upper,
        found.n,
        goal.delta,
        found.method,
        measure=goal.measure,
        loss_range=goal.possible.greatest,
        n_models=goal.n_models,
        unit=sample.unit,
        lower=lower,
        population=population.describe(sample),
        is_checked=population.is_checked,
        notes=population.notes,
    )


def best_constant(goal: Goal, truths: Array, amounts: Array | None) -> Constant:
    def constant(shares: Array) -> tuple[Any, float] | None:
        totals = np.bincount(truths, shares, len(goal.classes))
        costs = totals.sum() - totals if goal.cost is None else totals @ goal.cost.fixed_losses
        if amounts is not None:
            scaled = np.bincount(truths, shares * amounts, len(totals))
            costs = costs + scaled @ goal.cost.rate.fixed_losses  # type: ignore[union-attr]
        for requirement in goal.requirements:
            counts, fails = goal.judge(requirement, *np.ogrid[: len(totals), : len(costs)])
            costs = np.where(
                totals @ fails < requirement.allowed * (totals @ counts), costs, np.inf
            )
        if costs.min() == np.inf:
            return None
        return goal.outcomes[costs.argmin()], round(float(costs.min()), 12) + 0.0

    return constant


def check_prior(given: Any, labels: Array) -> dict[Any, float]:
    """The share of each class that `given` names, or of each of the sorted `labels`."""
    names = labels.tolist()
    if hasattr(given, "items"):
        named = dict(given.items())
        names, given = to_label_array(list(named)).tolist(), list(named.values())
    shares = check_distribution(given, "class_prior")
    if shares.shape != (len(names),):
        raise ValueError(f"class_prior has shape {shares.shape}, but the labels are {labels}.")
    return dict(zip(names, (shares / shares.sum()).tolist(), strict=True))


def _judge_usefulness(
    certificate: Certificate,
    best: tuple[Any, float] | None,
    sample: Sample,
    losses: Array,
    possible: LossRange,
    level: Level,
) -> Certificate:
    """Say so if a constant decision does as well as the bound, and how many units would beat it."""
    if best is None:
        return certificate
    (decision, constant), risk = best, certificate.risk
    certificate = replace(certificate, constant=constant, constant_decision=decision)
    if certificate.upper < constant or not certificate.n:
        return certificate
    is_profit = certificate.measure == PROFIT
    verb, figure = ("earns", 0 - constant) if is_profit else ("has a mean loss of", constant)
    decision = f"{decision:.4g}" if isinstance(decision, float) else repr(decision)
    note = (
        f"This bound is useless: always deciding {decision} {verb} {figure:.4g} on the same rows."
    )
    if risk >= constant - 1e-9 * (possible.greatest - possible.least):
        return certificate.with_note(
            f"{note} The model did no better, so more rows would not help."
        )
    usual = usual_loss(risk, float(sample.average(losses)[0].var()), *possible[:2])
    rate, upper, target = (
        (each - usual) / (possible.greatest - usual) for each in (risk, certificate.upper, constant)
    )
    needed = units_needed(rate, target, Bound(rate, upper, certificate.n, ""), level)
    rounded = float(f"{needed * 1.2:.2g}")  # with a margin, as a new holdout will differ
    return certificate.with_note(
        f"{note} About {rounded:,.0f} held-out {certificate.unit}s would give a useful one."
    )
