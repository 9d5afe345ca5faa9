"""Losses of an ordering, one for each query and each in [0, 1].

`queries` gives each row's query, as consecutive codes. Tied scores are put in their worst order, so
a constant ranker gains nothing from rows that happen to be sorted by relevance.
"""

from collections.abc import Callable

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels import ensemble as kernels


def count_below(values: Array, queries: Array) -> Array:
    """For each row, how many rows of its query have a lower value."""
    order = np.lexsort((values, queries))
    values, queries, places = values[order], queries[order], np.arange(len(order))
    opens_tie = np.append(True, (values[1:] != values[:-1]) | (queries[1:] != queries[:-1]))
    counts = np.empty(len(order), np.intp)
    counts[order] = np.maximum.accumulate(places * opens_tie) - _starts(queries)[queries]
    return counts


def ndcg_loss(relevance: Array, queries: Array) -> Callable[[Array], Array]:
    """1 − DCG/(the best DCG), where DCG = Σ relevance/log₂(1 + position); 0 if all are 0."""
    if relevance.min() < 0:
        raise ValueError(
            f"y has the relevance {relevance.min():g} at row {relevance.argmin()}, but "
            "loss='ndcg' needs none below 0."
        )
    arrange, in_order = _arranger(relevance, queries), np.sort(queries)
    discounts = 1 / np.log2(2 + np.arange(len(queries)) - _starts(queries)[in_order])

    def gains(scores: Array) -> Array:
        return np.bincount(in_order, relevance[arrange(scores)] * discounts)

    best = gains(relevance)
    return lambda scores: ((best - gains(scores)) / np.where(best > 0, best, 1)).clip(0, 1)


def pairwise_loss(relevance: Array, queries: Array) -> Callable[[Array], Array]:
    """The share of wrongly ordered pairs, among those of unequal relevance; 0 if there is none."""
    arrange, starts = _arranger(relevance, queries), _starts(queries)
    grades = count_below(relevance, queries)
    pairs = np.bincount(queries, grades).clip(min=1)

    def losses(scores: Array) -> Array:
        wrong, tree = np.empty(len(pairs)), np.empty(len(grades) + 1, np.intp)
        kernels.count_inversions(grades[arrange(scores)], starts, tree, wrong)
        return np.asarray(wrong / pairs)

    return losses


def _arranger(relevance: Array, queries: Array) -> Callable[[Array], Array]:
    """From scores to the rows in the order shown, query by query."""
    worst_first = np.lexsort((relevance, queries))
    in_order = queries[worst_first]
    return lambda scores: worst_first[np.lexsort((-scores[worst_first], in_order))]


def _starts(queries: Array) -> Array:
    return np.append(0, np.bincount(queries).cumsum())


RANKING_LOSSES = {"ndcg": ndcg_loss, "pairwise": pairwise_loss}
