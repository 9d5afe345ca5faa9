"""Fit and read the binary members of a one-vs-rest model, whatever kind of estimator they are."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable

from fastuml._core.blocks import count_rows
from fastuml._data import Labelling, check_length
from fastuml._data.types import Array, MatrixLike

_PROBE_ROWS = 64
_BEYOND_DOUBLES = 1000.0  # log-odds that no probability but 0 or 1 has


def fit_members(
    estimator: Any, X: MatrixLike, labelling: Labelling, seed: int | None, n_jobs: int | None
) -> tuple[list[Any], bool]:
    """One clone for each class, but only the second's for two; and whether they are logistic.

    `X` goes to them as given, so that a member may be a pipeline on text.
    """
    from sklearn.utils.parallel import Parallel, delayed

    (X,), codes, weights = indexable(X), labelling.codes, labelling.weights
    check_length(codes, count_rows(X), "y")
    if (rows := labelling.rows) is not None and weights is not None:
        X, codes, weights = _safe_indexing(X, rows), codes[rows], weights[rows]
    template = clone(estimator)
    if seed is not None:
        names = [name for name in template.get_params() if name.endswith("random_state")]
        template.set_params(**dict.fromkeys(names, seed % 2**32))
    n_classes = len(labelling.classes)
    members = Parallel(n_jobs)(
        delayed(_fit)(template, X, (codes == k).astype(int), weights)
        for k in range(n_classes == 2, n_classes)
    )
    probe = np.linspace(0, len(codes) - 1, min(len(codes), _PROBE_ROWS)).astype(int)
    return members, _are_logistic(members, _safe_indexing(X, probe))


def member_scores(members: list[Any], logistic: bool, X: MatrixLike) -> Array:
    """(rows, members): log-odds if they have probabilities, else their scores, else ±1."""
    has_scores = hasattr(members[0], "decision_function")
    if hasattr(members[0], "predict_proba") and not logistic:
        odds = _log_odds(members, X)
        # Clipped or binned probabilities often tie where scores do not.
        return odds + 1e-9 * np.arctan(_decisions(members, X)) if has_scores else odds
    if has_scores:
        return _decisions(members, X)
    return np.column_stack([2.0 * member.predict(X) - 1 for member in members])


def _fit(template: Any, X: MatrixLike, y: Array, weights: Array | None) -> Any:
    return clone(template).fit(X, y, **({} if weights is None else {"sample_weight": weights}))


def _decisions(members: list[Any], X: MatrixLike) -> Array:
    return np.column_stack([member.decision_function(X) for member in members]).astype(float)


def _log_odds(members: list[Any], X: MatrixLike) -> Array:
    with np.errstate(divide="ignore"):
        logs = [
            m.predict_log_proba(X)
            if hasattr(m, "predict_log_proba")
            else np.log(m.predict_proba(X))
            for m in members
        ]
    odds = np.column_stack([log[:, 1] - log[:, 0] for log in logs]).astype(float)
    finite = np.abs(odds).max(axis=1, keepdims=True, where=np.isfinite(odds), initial=0)
    return np.asarray(np.clip(odds, -finite - _BEYOND_DOUBLES, finite + _BEYOND_DOUBLES))


def _are_logistic(members: list[Any], X: MatrixLike) -> bool:
    """Whether their scores are log-odds, which, unlike their probabilities, never underflow."""
    if not all(hasattr(members[0], name) for name in ("decision_function", "predict_proba")):
        return False
    probabilities = np.column_stack([member.predict_proba(X)[:, 1] for member in members])
    return np.allclose(probabilities, np.exp(-np.logaddexp(0, -_decisions(members, X))), 0, 1e-6)
