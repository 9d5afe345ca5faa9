"""`learn`: hold out, cross-validate, diagnose, refit, certify."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastuml import _data
from fastuml._core.threads import count_threads
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml.certificates._overlap import count_leaked, refuse_training_rows
from fastuml.costs import CostMatrix, parse_cost, unite_labels
from fastuml.preprocessing._encoder import TableEncoder
from fastuml.workflow._assess import Judge, certify_holdout
from fastuml.workflow._candidates import given_candidates, refuse_frozen
from fastuml.workflow._report import Report
from fastuml.workflow._rows import Division, RowMemory, Rows, divide, find_task, split_by_unit
from fastuml.workflow._search import choose_model

_TEST_SIZE = 0.2


def learn(
    X: MatrixLike,
    y: VectorLike,
    *,
    cost: CostLike = None,
    task: str = "auto",
    preprocess: Any = None,
    candidates: Any = None,
    test_size: float = _TEST_SIZE,
    test: Any = None,
    groups: VectorLike = None,
    group_duplicates: bool = True,
    cv: Any = 5,
    delta: float = 0.05,
    loss_cap: float | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Report:
    """Find the model of least expected cost, and certify it on rows that it never saw.

    Parameters
    ----------
    X : array, sparse matrix, pandas or polars frame, or sequence of str
        As you hold it: numbers, categories, text and dates, with gaps. Do not scale, select or
        oversample beforehand, which would leak the holdout; use `preprocess`.
    y : labels or targets
    cost : CostMatrix, array, dict or DataFrame, optional
        ``cost[true, predicted]``, which may have actions. By default every mistake costs 1.
    task : {"auto", "classification", "regression"}
        "auto" takes floating `y` for regression, unless it is all 0 and 1, or ±1, or has a `cost`.
    preprocess : transformer or "passthrough", optional
        In place of `TableEncoder`. It is fitted inside each fold, and may use `y`.
    candidates : list or dict of estimators or (estimator, grid) pairs, optional
        From any library. By default, logistic and hinge SGD and naive Bayes, or ridge.
    test_size : float or int
        The share, or number, of rows or groups to hold out. 0 explores, with no certificate.
    test : (X_test, y_test) or (X_test, y_test, groups_test), optional
        Your own holdout, in place of a split.
    groups : sequence, optional
        Rows that depend on each other. They stay together, and the bound counts groups.
    group_duplicates : bool
        Keep exact duplicates of a text, or of a detailed row, together too. Pass False only if
        repeats are part of the traffic to come, not copies.
    cv : int or splitter
    delta : float
        The chance that the certificate is false.
    loss_cap : float, optional
        For regression: certify the mean of the squared errors, each cut off at this value.
    random_state : int, Generator or RandomState
        It draws the holdout. Trying several and keeping the best voids the certificate.
    n_jobs : int, optional
        Threads: by default two for the default classifiers, and else one. The result does not
        depend on it.
    verbose : bool
        Print the leader as the folds go by.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> report = learn(X, y, cost=[[0, 5], [1, 0]])
    >>> report.model.predict(X[:2]), report.certificate.upper < 0.5
    (array([0, 0]), True)
    """
    seed = _data.draw_seed(random_state)
    delta = _data.check_real(delta, "delta", above=0, below=1)
    joins = _data.check_flag(group_duplicates, "group_duplicates")
    count_threads(n_jobs)
    _check_plan(preprocess, cv, test, test_size)
    listed = None if candidates is None else given_candidates(candidates)
    task = find_task(task, y, cost, listed[0].estimator if listed else None)
    if loss_cap is not None:
        if task != "regression":
            raise ValueError("loss_cap is for regression; for classification, give cost.")
        loss_cap = _data.check_real(loss_cap, "loss_cap", above=0)

    division = divide(
        task, X, y, groups, test=test, test_size=test_size, joins_duplicates=joins, seed=seed
    )
    labels, declared = (None, None) if task == "regression" else _declare(cost, division)
    if division.unit.startswith("distinct") and not isinstance(cv, Integral):
        cv = split_by_unit(cv, division.train)
    choice = choose_model(
        task,
        division.train,
        cost=declared,
        preprocess=preprocess,
        candidates=listed,
        cv=cv,
        seed=seed % 2**32,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    model = choice.model
    if division.unit.startswith("distinct") and _has_many_copies(division.train):
        steps = getattr(model, "steps", [("model", model)])
        model = Pipeline([("copies", RowMemory(distinct=True).fit(division.train.X)), *steps])

    certificate, test_risk = None, None
    if division.test is None:
        notes = ["There is no certificate, as no rows were held out (test_size=0)."]
    else:
        judge = Judge(choice.model, labels, declared, loss_cap)
        losses = judge.losses(division.test)
        test_risk = float(losses.mean())
        if test is not None:
            _refuse_leak(choice.model, division)
        if labels is None and loss_cap is None:
            notes = [
                "There is no certificate, as a squared error has no upper limit. Pass loss_cap to "
                "certify the error cut off at that value."
            ]
        else:
            certificate, notes = certify_holdout(judge, division, losses, delta, joins)
    return Report(
        model=model,
        leaderboard=choice.leaderboard,
        diagnosis=choice.diagnosis,
        certificate=certificate,
        test_indices=division.test_indices,
        test_risk=test_risk,
        loss=choice.loss,
        n_train=len(division.train),
        n_test=len(division.test or ()),
        columns=_column_kinds(choice.model),
        notes=tuple(notes),
    )


def _check_plan(preprocess: Any, cv: Any, test: Any, test_size: Any) -> None:
    if test is not None and test_size != _TEST_SIZE:
        raise ValueError("Give test or test_size, not both.")
    if isinstance(preprocess, str):
        _data.check_choice(preprocess, "preprocess", ("passthrough",))
    elif preprocess is not None:
        if not hasattr(preprocess, "transform") or isinstance(preprocess, type):
            raise ValueError(f"preprocess must be a transformer, not {preprocess!r}.")
        refuse_frozen(preprocess, "preprocess")
    if not (isinstance(cv, Integral) or (hasattr(cv, "split") and not isinstance(cv, str))):
        raise ValueError(
            "cv must be a number of folds or a splitter. Fixed positions would not follow the "
            "rows once some are held out."
        )


def _declare(cost: CostLike, division: Division) -> tuple[Array, CostMatrix | None]:
    """Every label, those of the holdout too, and the whole cost with its rows named."""
    labels = _data.encode_labels(division.whole.y)[0]
    if division.test is not None and not len(division.test_indices):
        labels = unite_labels(labels, _data.encode_labels(division.test.y)[0])
    if cost is None:
        return labels, None
    declared = parse_cost(cost, labels)
    declared.select(labels)  # it names any label that the cost lacks
    return labels, declared


def _has_many_copies(rows: Rows) -> bool:
    """So many that they would hide an overlap from `certify`."""
    return rows.units is not None and len(np.unique(rows.units)) < 0.9 * len(rows)


def _refuse_leak(model: Any, division: Division) -> None:
    assert division.test is not None
    # Texts that the two share are allowed for in the bound.
    has_text = "text" in _column_kinds(model).values() or len(division.test.X.shape) == 1
    if not has_text and (count := count_leaked(division.test.X, division.train.X)):
        raise ValueError(
            f"test shares rows with X: {count:,} of its {len(division.test):,} rows occur there, "
            "far more than duplicates explain. A certificate needs rows that were held out."
        )
    try:
        refuse_training_rows(model, division.test.X)
    except ValueError as error:
        raise ValueError(f"test shares rows with X. {error}") from None


def _column_kinds(model: Any) -> dict[Any, str]:
    if isinstance(model, TableEncoder):
        return model.kinds_
    return next(filter(None, (_column_kinds(step) for _, step in getattr(model, "steps", ()))), {})
