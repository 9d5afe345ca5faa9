"""The risk of naive Bayes on subsets of columns, by adding or removing one column's terms.

Each fold is counted once. A candidate then costs O(its non-zeros × classes), and a little more
where it changes what absent words, or a document's length, say about the class.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastuml._data import require_memory
from fastuml._data.types import Array, Matrix
from fastuml._kernels.greedy import Shift, Term
from fastuml.naive_bayes._base import NaiveBayes, Settings, Statistics, log_prior
from fastuml.naive_bayes._bernoulli import BernoulliNB
from fastuml.naive_bayes._categorical import CategoricalNB
from fastuml.naive_bayes._gaussian import GaussianNB
from fastuml.naive_bayes._linear import may_be_zero
from fastuml.naive_bayes._multinomial import ComplementNB, MultinomialNB
from fastuml.selection._held_out import Fold, Tables, hold_out
from fastuml.selection._scorer import Problem, SubsetScorer, TermScorer


def subset_scorer(model: NaiveBayes, problem: Problem) -> SubsetScorer | None:
    """None for probabilities of zero, whose logarithms cannot be subtracted, and for `norm`."""
    if type(model) not in _TABLES:
        return None
    features = model._check_features(problem.X)
    settings, statistics = count_folds(model, features, problem)
    if settings.get("norm") or ("alpha" in settings and may_be_zero(settings)):
        return None
    n_classes, n_columns = len(problem.labelling.classes), features.shape[1]
    size = 48 * len(problem.folds) * n_classes * n_columns
    if type(model) is GaussianNB:  # it scores zeros too
        size += 20 * features.shape[0] * n_columns
    what = f"Selection with {len(problem.folds):,} folds of {n_classes:,} × {n_columns:,} terms"
    require_memory(size, what, "Use fewer folds or features.")
    assert problem.cost is not None
    prices, outcomes = problem.decision_cost(model.cost)
    cost, folds, masses = np.ascontiguousarray(problem.cost.values[:, outcomes]), [], []
    for counted, test in zip(statistics, problem.folds.tests, strict=True):
        tables = _TABLES[type(model)](model, counted, settings, features[test])
        rows = problem.labelling.codes[test], problem.weights[test]
        folds.append(hold_out(tables, counted["class_count"] > 0, *rows, cost, prices))
        masses.append(tables.masses)
    is_sorted = sparse.issparse(features) and tables.shift != Shift.FIXED
    return BayesScorer(problem, folds, _alike_together(masses) if is_sorted else None)


def _alike_together(masses: Sequence[Array]) -> Array:
    """An order of the columns in which those of equal masses, as rare words have, are adjacent."""
    probe = np.sqrt(np.arange(2.0, masses[0].shape[1] + 2) + np.pi)
    keys = np.array([each @ probe for each in masses], np.float32)
    return np.lexsort(keys)


def count_folds(
    model: NaiveBayes, features: Any, problem: Problem
) -> tuple[Settings, Iterator[Statistics]]:
    """The model's settings, and the statistics of each fold's training rows."""
    labelling, folds = problem.labelling, problem.folds
    settings: Settings = model._describe(labelling, features.shape[1])["_settings"]

    def count(rows: Array) -> Statistics:
        weights = np.bincount(rows, minlength=len(problem.weights)) * problem.weights
        own = replace(labelling, weights=weights, rows=weights.nonzero()[0])
        return model._count(features, own, settings)

    return settings, (count(train) for train, _ in folds)


class BayesScorer(TermScorer):
    """`order` lists all the columns, in the order in which they are quickest to score."""

    def __init__(self, problem: Problem, folds: Sequence[Fold], order: Array | None = None) -> None:
        self.problem, self.folds = problem, folds
        self.ranks = None if order is None else order.argsort()
        self.subset: Array | None = None
        self.work = sum(fold.work for fold in self.folds)

    def _fold_losses(self, subset: Array) -> Array:
        self._move_to(subset)
        return np.array([fold.loss for fold in self.folds])

    def _scan(self, subset: Array, columns: Array, sign: int) -> Array:
        self._move_to(subset)
        for fold in self.folds:
            fold.place()

        def score(run: Array) -> Array:
            return np.asarray(sum(fold.losses(run, sign) for fold in self.folds))

        order = slice(None) if self.ranks is None else self.ranks[columns].argsort()
        losses = np.empty(len(columns))
        losses[order] = self.problem.scan(score, columns[order], self.work)
        # A sum of changes can end a rounding error away from zero.
        losses[losses < 1e-13 * sum(fold.loss for fold in self.folds)] = 0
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
    prior, least = log_prior(statistics, settings), np.min(settings["alpha"])
    return Tables(X, prior, Term.LINEAR, np.log(masses), Shift.LOG_SUM, masses, -1, least)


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
