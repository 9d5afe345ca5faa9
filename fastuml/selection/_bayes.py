"""The risk of naive Bayes on subsets of columns, by adding or removing one column's terms.

Each fold is counted once. A candidate then costs O(its non-zeros × classes), and a little more
where it changes what absent words, or a document's length, say about the class.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fastuml._data import require_memory
from fastuml._data.types import Array, Matrix
from fastuml._kernels.greedy import Shift, Term
from fastuml.naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MultinomialNB,
    log_prior,
    may_be_zero,
)
from fastuml.selection._bayes_folds import Fold, Tables, hold_out
from fastuml.selection._problem import Problem
from fastuml.selection._scorer import TermScorer

Settings: TypeAlias = dict[str, Any]
Statistics: TypeAlias = dict[str, Any]

_NEGLIGIBLE_SMOOTHING = 1e-6  # as a share of the variance that it is added to


def bayes_scorer(model: Any, problem: Problem, is_foreign: bool) -> "BayesScorer | None":
    """None for probabilities of zero, whose logarithms cannot be subtracted, and for `norm`.

    A `model` that stands for scikit-learn's gets a scorer only where the two agree.
    """
    if type(model) not in _TABLES:
        return None
    data, folds = problem.data.through(model._check_features), problem.folds
    X, n_classes = data.X, len(data.classes)
    size = 48 * len(folds) * n_classes * data.n_features
    if type(model) is GaussianNB:  # it scores zeros too
        size += 20 * X.shape[0] * data.n_features
    what = f"Selection with {len(folds):,} folds of {n_classes:,} × {data.n_features:,} terms"
    require_memory(size, what, "Use fewer folds or features.")
    # Every fold keeps a place for every class, whether it has met it or not.
    aligned = replace(data, y=data.codes, labels=data.classes, keeps_labels=True, pieces=())
    prices, outcomes = problem.decision_cost(model.cost)
    cost, held_out = np.ascontiguousarray(problem.costs[:, outcomes]), []
    for train, test in folds:
        statistics = model._summarise(aligned.view(train))
        settings = model._solve(statistics, data)["_settings"]
        if settings.get("norm") or ("alpha" in settings and may_be_zero(settings)):
            return None
        if is_foreign and not _agrees_with_scikit_learn(model, statistics, X):
            return None
        tables = _TABLES[type(model)](model, statistics, settings, X[test])
        rows = data.codes[test], problem.weights[test]
        held_out.append(hold_out(tables, statistics["class_count"] > 0, *rows, cost, prices))
    return BayesScorer(problem, held_out, outcomes)


def _agrees_with_scikit_learn(model: Any, statistics: Statistics, X: Any) -> bool:
    if type(model) is CategoricalNB:  # theirs refuses or truncates all but whole numbers from zero
        return X.values is None
    if type(model) is not GaussianNB:
        return True
    # Theirs smooths each variance by a share of the subset's largest, and ours by its own.
    counts = statistics["class_count"]
    variances = statistics["squares"][counts > 0] / counts[counts > 0, None]
    largest = (variances.max(axis=0) + np.ptp(statistics["means"][counts > 0], axis=0) ** 2).max()
    return bool(model.var_smoothing * largest < _NEGLIGIBLE_SMOOTHING * variances.min())


class BayesScorer(TermScorer):
    """`outcomes` places the model's decisions among those of the problem's cost."""

    def __init__(self, problem: Problem, folds: Sequence[Fold], outcomes: Array) -> None:
        self.problem, self.folds, self.outcomes = problem, folds, outcomes
        self.subset: Array | None = None
        self.work = sum(fold.work for fold in self.folds)
        self.labels = problem.data.codes[problem.layout.rows]

    def _losses(self, subset: Array) -> Array:
        self._move_to(subset)
        decisions = np.concatenate([fold.decisions for fold in self.folds])
        return np.asarray(self.problem.costs[self.labels, self.outcomes[decisions]])

    def _total_losses(self, subset: Array, columns: Array, sign: int) -> Array:
        self._move_to(subset)
        for fold in self.folds:
            fold.place()

        def score(run: Array) -> Array:
            return np.asarray(sum(fold.losses(run, sign) for fold in self.folds))

        losses = self.problem.scan(score, columns, self.work)
        # A sum of changes can end a rounding error away from zero.
        losses[abs(losses) < 1e-13 * sum(abs(fold.loss) for fold in self.folds)] = 0
        return losses

    def _move_to(self, subset: Array) -> None:
        """Only ever add: subtracting a large term would leave its rounding error for good."""
        known = self.subset
        extends = known is not None and np.array_equal(subset[: len(known)], known)
        new = subset[len(known) :] if known is not None and extends else subset
        if len(new) or not extends:
            for fold in self.folds:
                fold.add(new, restart=not extends)
        self.subset = subset


def _multinomial(model: Any, statistics: Statistics, settings: Settings, X: Matrix) -> Tables:
    masses = np.ascontiguousarray((statistics["feature_count"] + settings["alpha"]).T)
    prior, min_mass = log_prior(statistics, settings), np.min(settings["alpha"])
    return Tables(X, prior, Term.LINEAR, np.log(masses), Shift.LOG_SUM, masses, -1, min_mass)


def _complement(model: Any, statistics: Statistics, settings: Settings, X: Matrix) -> Tables:
    counts = statistics["feature_count"]
    others = statistics | {"feature_count": np.maximum(counts.sum(axis=0) - counts, 0)}
    tables = _multinomial(model, others, settings, X)
    return replace(tables, prior=np.zeros(len(counts)), terms=-tables.terms, polarity=1)


def _bernoulli(model: Any, statistics: Statistics, settings: Settings, X: Matrix) -> Tables:
    counts = np.ascontiguousarray(statistics["feature_count"].T)
    documents, alpha = statistics["class_count"], np.reshape(settings["alpha"], (-1, 1))
    if (threshold := settings["threshold"]) is not None:
        X = threshold < X
    prior, present = log_prior(statistics, settings), counts + alpha
    if not settings["absent_words"]:
        return Tables(X, prior, Term.LINEAR, np.log(present / (documents + alpha)))
    absent = np.maximum(documents - counts, 0) + alpha
    odds, masses = np.log(present / absent), np.log(absent / (documents + 2 * alpha))
    return Tables(X, prior, Term.LINEAR, odds, Shift.SUM, masses)


def _gaussian(model: Any, statistics: Statistics, settings: Settings, X: Matrix) -> Tables:
    fitted = model._estimate(statistics, settings)
    offsets = -0.5 * np.log(fitted.variances) * (fitted.scales > 0)
    terms = np.ascontiguousarray(np.vstack([offsets, fitted.scales, fitted.means]).T)
    values = X.toarray() if sparse.issparse(X) else X
    return Tables(values, log_prior(statistics, settings), Term.QUADRATIC, terms)


def _categorical(model: Any, statistics: Statistics, settings: Settings, X: Any) -> Tables:
    fitted = model._estimate(statistics, settings)
    terms = np.ascontiguousarray(fitted.log_shares.T)
    prior = log_prior(statistics, settings)
    return Tables(fitted.locator(X)(X.codes), prior, Term.INDEXED, terms)


_TABLES: dict[type, Callable[[Any, Statistics, Settings, Any], Tables]] = {
    MultinomialNB: _multinomial,
    ComplementNB: _complement,
    BernoulliNB: _bernoulli,
    GaussianNB: _gaussian,
    CategoricalNB: _categorical,
}
