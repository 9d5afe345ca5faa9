"""The one look that `learn` takes at its holdout."""

from dataclasses import dataclass, replace

import numpy as np

from fastuml._data.dataset import Dataset
from fastuml._data.table import Cells
from fastuml._data.types import Array, VectorLike
from fastuml.certificates._baseline import Baseline, take_baseline
from fastuml.certificates._certificate import MISS_RATE, Certificate, Claim
from fastuml.certificates._claims import conformal_threshold, judge_requirements, meets_requirements
from fastuml.certificates._goal import Goal, capped_errors, refuse_contradictions
from fastuml.certificates._holdout import Holdout
from fastuml.certificates._issue import best_constant, certify_mean, describe
from fastuml.certificates._mean import ZERO_ONE, highest, lower_bound
from fastuml.certificates._tuning import Forecasts, propose_rules


@dataclass(frozen=True)
class Assessment:
    """What the holdout showed, and what it set.

    Attributes
    ----------
    risk : the weighted mean loss of `predicted`, the final decisions on `Holdout.test`
    penalty : under requirements, what the model must add to its costs, (labels, outcomes)
    threshold : under a coverage, the largest score that an interval or a set takes in
    baseline : what a monitor compares new rows with
    """

    certificate: Certificate | None
    risk: float
    predicted: Array
    baseline: Baseline
    penalty: Array | None = None
    threshold: float | None = None


def assess_classifier(
    goal: Goal,
    holdout: Holdout,
    predicted: VectorLike,
    probabilities: Array | None = None,
    validation: tuple[Array, Array] | None = None,
) -> Assessment:
    """Certify the decisions on `holdout.test`, after tuning them to any requirements.

    Requirements and a coverage need `probabilities`, with a column for each of the dataset's
    labels. Requirements also need `validation`: training rows, and their out-of-fold probabilities.
    """
    held, population, level = holdout.held, holdout.population, goal.level
    amounts, claims, penalty, threshold = _amounts(goal, held), tuple[Claim, ...](), None, None
    if goal.requirements:
        assert probabilities is not None
        assert validation is not None
        own = goal.among(held.labels)
        forecasts = Forecasts(own, probabilities, held.pick(held.y), amounts)
        penalty, claims, n_rules = _learn_then_test(holdout, forecasts, *validation)
        level = level.shared_by(n_rules)  # the holdout chose among them
        outcomes = held.labels if own.cost is None else own.cost.outcomes
        predicted = outcomes[forecasts.decide(penalty)]
    if goal.coverage is not None:
        assert probabilities is not None
        scores = 1 - probabilities[np.arange(len(held)), held.pick(held.y)]
        threshold, claim = conformal_threshold(goal, population, scores)
        claims = (*claims, claim)
    truths, choices = goal.encode(held.with_X(None), predicted)
    losses, constant = goal.losses(truths, choices, amounts), best_constant(goal, truths, amounts)
    certificate = replace(certify_mean(goal, population, losses, level, constant), claims=claims)
    baseline = _baseline(goal, holdout, certificate, choices)
    risk = float(np.average(losses, weights=held.pick(held.weights)))
    return Assessment(certificate, risk, np.asarray(predicted), baseline, penalty, threshold)


def assess_regressor(
    goal: Goal, holdout: Holdout, predicted: Array, spread: Array | float = 1.0
) -> Assessment:
    """Certify the intervals predicted ± q·spread, and any capped squared error.

    With several targets, a row is covered if all of them are.
    """
    held, population = holdout.held, holdout.population
    targets = held.pick(held.y)
    predicted = np.reshape(predicted, targets.shape)
    errors = capped_errors(predicted, targets, np.inf)
    certificate, threshold = None, None
    if (cap := goal.loss_cap) is not None:

        def constant(shares: Array) -> tuple[float, float]:
            mean = float(shares @ targets)
            return mean, float(shares @ np.fmin(np.square(targets - mean), cap))

        rival = constant if targets.ndim == 1 else None
        certificate = certify_mean(goal, population, np.fmin(errors, cap), goal.level, rival)
    if goal.coverage is not None:
        scores = (abs(predicted - targets) / spread).reshape(len(held), -1)
        scores = np.nan_to_num(scores.max(axis=1), nan=np.inf, posinf=np.inf)
        threshold, claim = conformal_threshold(goal, population, scores)
        certificate = replace(
            certificate or _certify_misses(goal, holdout, scores > threshold), claims=(claim,)
        )
    risk = float(np.average(errors, weights=held.pick(held.weights)))
    baseline = _baseline(goal, holdout, certificate, None)
    return Assessment(certificate, risk, predicted, baseline, threshold=threshold)


def _learn_then_test(
    holdout: Holdout, forecasts: Forecasts, rows: Array, probabilities: Array
) -> tuple[Array, tuple[Claim, ...], int]:
    """The cheapest rule that passed, or else the surest; its claims; and the number of rules."""
    goal, population, folds = forecasts.goal, holdout.population, holdout.trained.view(rows)
    truths, weights = folds.pick(folds.y), folds.pick(folds.weights)
    shares = np.bincount(truths, weights, len(goal.classes))
    refuse_contradictions(goal, shares / shares.sum())
    n_units = min(len(sample.average(forecasts.truths)[0]) for sample in population.samples)
    validated = Forecasts(goal, probabilities, truths, _amounts(goal, folds), weights)
    penalties, costs = propose_rules(validated, max(n_units, 1))
    n_passed = 0
    for penalty in penalties:
        if not meets_requirements(goal, population, forecasts.truths, forecasts.decide(penalty)):
            break
        n_passed += 1
    penalty = penalties[int(costs[: max(n_passed, 1)].argmin())]
    claims = judge_requirements(goal, population, forecasts.truths, forecasts.decide(penalty))
    return penalty, claims, len(penalties)


def _certify_misses(goal: Goal, holdout: Holdout, is_missed: Array) -> Certificate:
    assert goal.coverage is not None
    population, misses = holdout.population, is_missed.astype(np.float64)
    found, sample = highest(misses, population.samples, ZERO_ONE, goal.level)
    # The threshold was chosen on these rows, so the bound is the miss rate that it was chosen for.
    upper = 1 - goal.coverage if found.upper <= 1 - goal.coverage else 1.0
    lower = lower_bound(misses, population.samples, ZERO_ONE, goal.level)
    certificate = describe(goal, population, sample, found._replace(upper=upper), lower)
    return replace(certificate, measure=MISS_RATE)


def _amounts(goal: Goal, data: Dataset) -> Array | None:
    if goal.cost is None or goal.cost.column is None:
        return None
    if isinstance(data.X, Cells):
        names = [field.name for field in data.X.schema.numbers]
        return data.pick(goal.cost.amounts(data.X.numbers, names))  # type: ignore[no-any-return]
    return data.pick(goal.cost.amounts(data.X))  # type: ignore[no-any-return]


def _baseline(
    goal: Goal, holdout: Holdout, certificate: Certificate | None, choices: Array | None
) -> Baseline:
    trained, held = zip(holdout.cells, (holdout.train, holdout.test), strict=True)
    return take_baseline(goal, certificate, holdout.population.drawn, trained, held, choices)
