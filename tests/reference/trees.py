"""Gradient boosting with no sampling, no bins and no histograms, and a walk through a forest."""

import numpy as np
from scipy.special import expit, softmax


def derivatives(loss, y, scores, quantile):
    """Minus the gradient, and the curvature, each (rows, outputs)."""
    if loss in ("logistic", "softmax"):
        is_binary = loss == "logistic"
        chances = expit(scores) if is_binary else softmax(scores, axis=1)
        truth = y[:, None] if is_binary else np.eye(scores.shape[1])[y.astype(int)]
        return truth - chances, chances * (1 - chances)
    errors = y[:, None] - scores
    if loss == "quantile":
        errors = quantile * (errors > 0) + (quantile - 1) * (errors < 0)
    return errors, np.ones_like(errors)


def best_split(X, rows, residuals, curvatures, l2, min_curvature):
    """The gain, the column and the rows that move, over every threshold and both sides for gaps."""

    def merit(part):
        return (residuals[part].sum(axis=0) ** 2).sum() / (curvatures[part].sum() + l2)

    best = 0, None, None
    for column, x in enumerate(X.T):
        for threshold in [-np.inf, *np.unique(x[rows & ~np.isnan(x)])]:
            for gaps_move in (False, True):
                moved = rows & np.where(np.isnan(x), gaps_move, x > threshold)
                parts = moved, rows & ~moved
                if min(curvatures[part].sum() for part in parts) >= min_curvature:
                    gain = sum(map(merit, parts)) - merit(rows)
                    best = (gain, column, moved) if gain > best[0] + 1e-9 else best
    return best


def boost(X, y, weights, intercept, loss, n_trees, n_leaves, settings):
    """The rows' scores, and the columns that each tree splits on, in order."""
    scores, columns = np.tile(intercept, (len(y), 1)), []
    for _ in range(n_trees):
        residuals, curvatures = derivatives(loss, y, scores, settings["quantile"])
        residuals, curvatures = residuals * weights[:, None], curvatures * weights[:, None]
        dispersion = (residuals**2 / np.maximum(weights, 1)[:, None]).sum() / curvatures.sum()
        l2 = settings["l2"] + settings["l2_per_dispersion"] * dispersion
        leaves = [np.ones(len(y), bool)]
        columns.append([])
        while len(leaves) < n_leaves:
            splits = [
                best_split(X, rows, residuals, curvatures, l2, settings["min_curvature"])
                for rows in leaves
            ]
            leaf = np.argmax([gain for gain, _, _ in splits])
            _, column, moved = splits[leaf]
            if column is None:
                break
            leaves[leaf] &= ~moved
            leaves.append(moved)
            columns[-1].append(column)
        for rows in leaves:
            if loss == "quantile":
                errors, level = y[rows] - scores[rows, 0], settings["quantile"]
                step = np.quantile(errors, level, weights=weights[rows], method="inverted_cdf")
            else:
                step = residuals[rows].sum(axis=0) / (curvatures[rows].sum(axis=0) + l2)
                step = step.clip(-settings["max_step"], settings["max_step"])
            scores[rows] += settings["learning_rate"] * step
    return scores, columns


def moves(forest, split, row):
    """Whether a split moves a row of raw values, by the documented meaning of the arrays."""
    _, feature, threshold, gaps_move = split
    features = forest.features
    table = features.tables[features.starts[feature] : features.starts[feature + 1]]
    value = row[features.columns[feature]]
    if features.is_categorical[feature]:
        return table[int(value)] > threshold
    if np.isnan(value):
        return bool(gaps_move)
    return threshold == 0 or value > table[threshold - 1]


def explain(forest, row):
    """A row's scores, and each column's contribution (columns, outputs) along its paths."""
    scores, contributions = forest.intercept.copy(), np.zeros((len(row), len(forest.intercept)))
    for splits, values, cover in zip(forest.splits, forest.values, forest.cover, strict=True):
        splits, values = splits[splits[:, 0] >= 0], values.astype(float) * forest.scale

        def mean(leaf, first, splits=splits, values=values, cover=cover):
            """Over the leaves that come from `leaf` by the splits from `first` on."""
            family = [leaf]
            for number in range(first, len(splits)):
                family += [number + 1] * (splits[number, 0] in family)
            return np.average(values[family], axis=0, weights=cover[family].astype(float))

        leaf = 0
        for number, split in enumerate(splits):
            if split[0] == leaf:
                before = mean(leaf, number)
                leaf = number + 1 if moves(forest, split, row) else leaf
                contributions[forest.features.columns[split[1]]] += mean(leaf, number + 1) - before
        scores += values[leaf]
    return scores, contributions
