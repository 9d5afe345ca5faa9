"""The one look that `learn` takes at its holdout."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastuml import _data
from fastuml._core.decisions import softmax
from fastuml._data.rows import take_rows
from fastuml._data.types import Array
from fastuml.certificates import Assessment, Goal, Holdout, assess_classifier, assess_regressor
from fastuml.workflow._findings import check_other_populations
from fastuml.workflow._model import LearnedModel
from fastuml.workflow._parts import DecisionRule
from fastuml.workflow._performance import Performance, measure_decisions, measure_errors
from fastuml.workflow._search import Search


def assess(
    model: LearnedModel, search: Search, goal: Goal, holdout: Holdout, checked: Any
) -> tuple[Assessment, Performance]:
    """Certify `model`, and give it the thresholds that the holdout sets.

    `checked` is all of the holdout's X, as the model reads it.
    """
    checked = take_rows(checked, holdout.test)
    if goal.labels is None:
        predictions, spreads = model._predict_with_spread(checked)
        result = assess_regressor(goal, holdout, predictions, spread=spreads)
        performance = measure_errors(holdout.held, predictions, 2 * spreads * result.threshold)
    else:
        result = _assess_classifier(model, search, goal, holdout, checked)
        performance = measure_decisions(holdout.held, goal.cost, result.predicted)
    model._update_fit(threshold_=result.threshold)
    identifiers, dates = (
        {name: values[holdout.train] for name, values in columns.items()}
        for columns in (holdout.identifiers, holdout.dates)
    )
    for sentence in check_other_populations(search, identifiers, dates):
        assert result.certificate is not None
        result = replace(result, certificate=result.certificate.with_note(sentence))
    return result, performance


def _assess_classifier(
    model: LearnedModel, search: Search, goal: Goal, holdout: Holdout, checked: Any
) -> Assessment:
    held, winner = holdout.held, search.winner
    known = _data.locate_labels(model.classes_, held.labels)

    def on_all_labels(probabilities: Array) -> Array:
        padded = np.zeros((len(probabilities), len(held.labels)))
        padded[:, known] = probabilities
        return padded

    probabilities = softmax(model.blend_.scores(model.reader_, checked))
    amounts = None if goal.cost is None else held.pick(goal.cost.amounts(held.X))
    predicted, validation = model.rule_.outcomes[model.rule_.choose(probabilities, amounts)], None
    if goal.requirements:
        rows = np.concatenate(search.scorer.folds.tests[: winner.n_folds])
        validation = holdout.train[rows], on_all_labels(winner.held_out)
    result = assess_classifier(goal, holdout, predicted, on_all_labels(probabilities), validation)
    if result.penalty is not None:
        rule = DecisionRule.of(goal.cost, held.labels)
        costs = 1 - np.eye(len(held.labels)) if rule.costs is None else rule.costs
        rates = None if rule.rates is None else rule.rates[known]
        model._update_fit(rule_=DecisionRule(rule.outcomes, (costs + result.penalty)[known], rates))
    return result
