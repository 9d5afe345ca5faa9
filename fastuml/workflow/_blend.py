"""Calibrate and blend models, by their out-of-fold scores.

    p(k | x) = softmax(Σ slope[m] · score[m][k] + prior_weight · log prior[k])

For one model of two classes this is Platt's scaling. For more classes it is temperature scaling,
with the share of the prior that a temperature takes away put back. So few numbers need few rows,
and the blend stays a sum, whose terms can be traced to the columns. Regressors are averaged.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from fastuml._data.types import Array

_MAX_SCORES = 1 << 17  # of one model, to fit so few numbers
_MIN_ROWS = 1000
_MAX_STEPS = 25
_TOLERANCE = 1e-4  # of the log loss


def log_shares(codes: Array, weights: Array | None, n_classes: int) -> Array:
    totals = np.bincount(codes, weights, n_classes)
    return np.asarray(np.log(np.maximum(totals / totals.sum(), 0.5 / len(codes))))


def calibrate(
    scores: Sequence[Array], codes: Array, weights: Array | None, log_prior: Array
) -> tuple[Array, float]:
    """The non-negative slopes and the prior weight of least log loss, by projected Newton steps.

    One row's worth of doubt is spread over all classes, which keeps the slopes finite where the
    held-out rows happen to hold no mistake.
    """
    rows, shares = _sample(codes, weights, len(log_prior))
    codes, n_rows, n_terms = codes[rows], len(rows), len(scores) + 1
    terms = np.empty((n_terms, len(log_prior), n_rows))  # rows last, as classes may be just two
    terms[:-1], terms[-1] = [each[rows].T for each in scores], log_prior[:, None]
    terms -= terms.max(axis=1, keepdims=True)
    flat, doubt = terms.reshape(n_terms, -1), 1 / (n_rows + 1)
    mean_gaps = terms.mean(axis=1) @ shares
    target = (1 - doubt) * terms[:, codes, np.arange(n_rows)] @ shares + doubt * mean_gaps
    is_slope = np.arange(n_terms) < len(scores)
    penalty = ~is_slope / n_rows  # among balanced classes nothing else fixes the prior weight

    def evaluate(point: Array) -> tuple[float, Array]:
        logits = (point @ flat).reshape(terms.shape[1:])
        highest = logits.max(axis=0)
        odds = np.exp(np.subtract(logits, highest, out=logits), out=logits)
        sums = odds.sum(axis=0)
        loss = (highest + np.log(sums)) @ shares - point @ target + penalty @ point**2 / 2
        return loss, np.divide(odds, sums, out=odds)

    point = is_slope * 8 / np.maximum(-mean_gaps, 8) / len(scores)
    loss, probabilities = evaluate(point)
    for _ in range(_MAX_STEPS):
        weighted = terms * probabilities
        means = weighted.sum(axis=1)
        weighted *= shares
        curvature = weighted.reshape(n_terms, -1) @ flat.T - (means * shares) @ means.T
        curvature += np.diag(penalty + 1e-9 * mean_gaps**2 + 1e-300)
        gradient = means @ shares - target + penalty * point
        is_free = ~(is_slope & (point <= 0) & (gradient > 0))
        step = np.zeros(n_terms)
        step[is_free] = np.linalg.solve(curvature[is_free][:, is_free], gradient[is_free])
        if step @ gradient < _TOLERANCE * loss:
            break
        for length in 0.5 ** np.arange(20):
            trial = point - length * step
            trial[is_slope & (trial < 0)] = 0
            if (found := evaluate(trial))[0] < loss:
                point, (loss, probabilities) = trial, found
                break
        else:
            break
    return point[:-1], float(point[-1])


def weigh_predictions(predictions: Sequence[Array], y: Array, weights: Array | None) -> Array:
    """The non-negative weights of least squared error that add up to one."""
    if len(predictions) == 1:
        return np.ones(1)
    roots = 1 if weights is None else np.sqrt(weights)
    errors = np.stack([(each - y).T * roots for each in predictions])
    errors = errors.reshape(len(predictions), -1).T
    errors /= np.linalg.norm(errors) or 1
    # The objective is homogeneous, so any penalty on the sum gives the right direction.
    found = nnls(np.vstack([errors, np.ones(len(predictions))]), np.r_[np.zeros(len(errors)), 1])[0]
    return np.asarray(found / found.sum())


def _sample(codes: Array, weights: Array | None, n_classes: int) -> tuple[Array, Array]:
    """Rows to calibrate on, and their shares of the weight. Only frequent classes are thinned."""
    rows, shares = np.arange(len(codes)), np.ones(len(codes)) if weights is None else weights
    if len(codes) > (limit := max(_MIN_ROWS, _MAX_SCORES // n_classes)):
        chances = np.minimum(limit / n_classes / np.bincount(codes)[codes], 1)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(codes)) < chances)
        shares = shares[rows] / chances[rows]
    return rows, shares / shares.sum()
