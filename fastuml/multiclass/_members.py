"""Fit and read the binary members of a one-vs-rest model, whatever kind of estimator they are."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from fastuml._core.estimator import State, is_native
from fastuml._core.foreign import log_probabilities
from fastuml._core.threads import count_threads, ordered_map
from fastuml._data import check_features
from fastuml._data.dataset import Dataset
from fastuml._data.rows import count_rows, take_rows
from fastuml._data.types import Array, MatrixLike

_PROBE_ROWS = 64
_CERTAIN = 1000.0  # log-odds that no probability in double precision has, but for 0 and 1


def as_given(X: MatrixLike) -> MatrixLike:
    """The gate for members, which may be pipelines on text. Kernels hash a sparse matrix's rows."""
    if sparse.issparse(X):
        return check_features(X)
    return X if hasattr(X, "__len__") else np.asarray(X)


def fit_members(estimator: Any, data: Dataset, seed: int | None, n_jobs: int | None) -> State:
    """Fit a clone for each class or label, but only the second's for two classes."""
    X, template = data.take_X(), clone(estimator)
    weights = {} if data.weights is None else {"sample_weight": data.pick(data.weights)}
    if seed is not None:
        names = [name for name in template.get_params() if name.endswith("random_state")]
        template.set_params(**dict.fromkeys(names, seed % 2**32))
    is_multilabel, codes = data.y.ndim == 2, data.pick(data.codes)

    def fit(k: int) -> Any:
        y = (codes[:, [k]].toarray()[:, 0] if is_multilabel else codes == k).astype(int)
        return (clone(template) if np.ptp(y) else DummyClassifier()).fit(X, y, **weights)

    numbers = range(len(data.classes) == 2 and not is_multilabel, len(data.classes))
    n_threads = 1 if n_jobs == -1 and not is_native(template) else count_threads(n_jobs)
    members = ordered_map(fit, numbers, n_threads)
    probe = take_rows(X, np.linspace(0, len(data) - 1, min(len(data), _PROBE_ROWS)).astype(int))
    varying = [member for member in members if not _is_constant(member)]
    state = {"estimators_": members, "_logistic": bool(varying) and _are_logistic(varying, probe)}
    names = [name for name in ("n_features_in_", "feature_names_in_") if hasattr(members[0], name)]
    return state | {name: getattr(members[0], name) for name in names}


def member_scores(members: list[Any], logistic: bool, X: MatrixLike) -> Array:
    """(rows, members): log-odds if they have probabilities, else their scores, else ±1."""
    is_constant = np.array(list(map(_is_constant, members)))
    if not is_constant.any():
        return _scores(members, logistic, X)
    answers = [members[k].classes_[0] if is_constant[k] else 0 for k in range(len(members))]
    scores = np.tile(_CERTAIN * (2.0 * np.array(answers) - 1), (count_rows(X), 1))
    if varying := [member for member in members if not _is_constant(member)]:
        scores[:, ~is_constant] = _scores(varying, logistic, X)
    return scores


def _is_constant(member: Any) -> bool:
    """Whether its label was on every training row, or on none."""
    return isinstance(member, DummyClassifier) and len(member.classes_) == 1


def _scores(members: list[Any], logistic: bool, X: MatrixLike) -> Array:
    has_scores = hasattr(members[0], "decision_function")
    if hasattr(members[0], "predict_proba") and not logistic:
        odds = _log_odds(members, X)
        # Clipped or binned probabilities often tie where scores do not.
        return odds + 1e-9 * np.arctan(_decisions(members, X)) if has_scores else odds
    if has_scores:
        return _decisions(members, X)
    return np.column_stack([2.0 * member.predict(X) - 1 for member in members])


def _decisions(members: list[Any], X: MatrixLike) -> Array:
    return np.column_stack([member.decision_function(X) for member in members]).astype(float)


def _log_odds(members: list[Any], X: MatrixLike) -> Array:
    logs = [log_probabilities(member, X) for member in members]
    odds = np.column_stack([log[:, 1] - log[:, 0] for log in logs]).astype(float)
    finite = np.abs(odds).max(axis=1, keepdims=True, where=np.isfinite(odds), initial=0)
    return np.asarray(np.clip(odds, -finite - _CERTAIN, finite + _CERTAIN))


def _are_logistic(members: list[Any], X: MatrixLike) -> bool:
    """Whether their scores are log-odds, which, unlike their probabilities, never underflow."""
    if not all(hasattr(members[0], name) for name in ("decision_function", "predict_proba")):
        return False
    probabilities = np.column_stack([member.predict_proba(X)[:, 1] for member in members])
    return np.allclose(probabilities, np.exp(-np.logaddexp(0, -_decisions(members, X))), 0, 1e-6)
