"""Greedy searches that ask a function for the risk of every subset, and models to refit."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from tests.reference import ridge


def first_least(risks):
    least = min(risks)
    return next(i for i, risk in enumerate(risks) if risk <= least + 1e-9 * abs(least))


def top_k(risk, n_columns, n_steps):
    """Return the order of the columns, and the risk before the first step and after each."""
    alone, order = {j: risk([j]) for j in range(n_columns)}, []
    for _ in range(n_steps):
        order.append(list(alone)[first_least(list(alone.values()))])
        del alone[order[-1]]
    return order, [risk(sorted(order[:k])) for k in range(n_steps + 1)]


def stepwise(risk, n_columns, n_steps, backward=False):
    moved, after = [], _after(risk, n_columns, backward)
    for _ in range(n_steps):
        others = [j for j in range(n_columns) if j not in moved]
        moved.append(others[first_least([after([*moved, j]) for j in others])])
    return moved, [after(moved[:k]) for k in range(n_steps + 1)]


def floating(risk, n_columns, n_steps, backward=False):
    """Return the best set of moved columns that is found at each size, with its risk."""
    moved, after = [], _after(risk, n_columns, backward)
    best = {0: (set(), after([]))}

    def record(moves):
        value = after(moves)
        better = len(moves) not in best or value + 1e-9 * abs(value) < best[len(moves)][1]
        if better:
            best[len(moves)] = set(moves), value
        return better

    while len(moved) < n_steps:
        others = [j for j in range(n_columns) if j not in moved]
        moved.append(others[first_least([after([*moved, j]) for j in others])])
        record(moved)
        while len(moved) > 2:
            options = [[m for m in moved if m != j] for j in sorted(moved[:-1])]
            fewer = options[first_least([after(option) for option in options])]
            if not record(fewer):
                break
            moved = fewer
    return [best[k] for k in range(n_steps + 1)]


def best_subset(risk, n_columns, size):
    subsets = [list(each) for each in combinations(range(n_columns), size)]
    return subsets[first_least([risk(subset) for subset in subsets])]


def held_out_cost(predict, X, codes, splits, cost, weights=None):
    """The risk function of ``predict(X, codes, weights, X_test) -> outcomes``."""
    weights = np.ones(len(codes)) if weights is None else weights

    def risk(columns):
        total = 0.0
        for train, test in splits:
            if columns:
                own = X[:, columns]
                outcomes = predict(own[train], codes[train], weights[train], own[test])
            else:
                outcomes = first_least(list(weights[train] @ cost[codes[train]]))
            total += weights[test] @ cost[codes[test], outcomes]
        return total / sum(weights[test].sum() for _, test in splits)

    return risk


def indicator_model(cost, alpha=0.0):
    def predict(X, codes, weights, X_test):
        coef, intercept = ridge.fit(X, np.eye(len(cost))[codes], alpha, weights)
        return [first_least(list(row)) for row in (X_test @ coef + intercept) @ cost]

    return predict


def table_model(cost):
    def predict(X, codes, weights, X_test):
        cells = defaultdict(float)
        for row, code, weight in zip(X, codes, weights, strict=True):
            cells[tuple(row)] += weight * cost[code]
        return [first_least(list(cells.get(tuple(row), weights @ cost[codes]))) for row in X_test]

    return predict


def _after(risk, n_columns, backward):
    return lambda moved: risk([j for j in range(n_columns) if (j in moved) != backward])
