"""`learn`: hold out, race, blend, diagnose, certify."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastuml import _data
from fastuml._core.threads import count_threads
from fastuml._data.dataset import Dataset, check_dataset
from fastuml._data.leaks import find_target_columns
from fastuml._data.numbers import to_array
from fastuml._data.table import Cells, Schema, as_rows
from fastuml._data.table.ranges import refuse_totals_row
from fastuml._data.targets import resolve_task
from fastuml._data.types import CostLike, MatrixLike, Seed, VectorLike
from fastuml.certificates import check_goal, given_holdout, make_holdout
from fastuml.costs import unite_labels
from fastuml.preprocessing import TableEncoder
from fastuml.validation import own_cost
from fastuml.workflow._assembly import DEFAULT_COVERAGE, assemble, open_table
from fastuml.workflow._candidates import parse_candidates, refuse_frozen
from fastuml.workflow._findings import describe_reading, diagnose_winner, make_leaderboard
from fastuml.workflow._folds import splits_in_time_order, training_rows
from fastuml.workflow._holdout import assess
from fastuml.workflow._model import LearnedModel
from fastuml.workflow._report import Report
from fastuml.workflow._search import Search, refuse_many_classes

_TEST_SIZE = 0.2


def learn(
    X: MatrixLike,
    y: VectorLike,
    *,
    cost: CostLike = None,
    task: str = "auto",
    require: Any = None,
    coverage: float | None = None,
    preprocess: Any = None,
    candidates: Any = None,
    sample_weight: VectorLike = None,
    groups: VectorLike = None,
    time: Any = None,
    test_size: float = _TEST_SIZE,
    test: Any = None,
    group_duplicates: bool = True,
    cv: Any = 5,
    delta: float = 0.05,
    n_models: int = 1,
    loss_cap: float | None = None,
    time_budget: float | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
    verbose: bool | None = None,
) -> Report:
    """Find the model of least expected cost, and certify it on rows that it never saw.

    `learn` holds some rows out. On the rest, it races linear models, naive Bayes and boosted trees
    on the same folds, and blends the best of them where that lowers the risk. It then measures that
    one model on the holdout, once.

    Parameters
    ----------
    X : frame, array, sparse matrix, or list of dicts or texts
        The rows as you hold them: numbers, categories, text and dates, with gaps. Do not scale,
        select or oversample beforehand, which would leak the holdout; use `preprocess`.
    y : sequence of shape (rows,)
        The label or the target of each row.
    cost : CostMatrix, Payoff, array, dict or DataFrame, default=None
        What each decision costs or earns for each true class. By default every mistake costs 1.
    task : {"auto", "classification", "regression"}, default="auto"
        What to predict. "auto" reads it from `y`, and refuses whole numbers that look like
        quantities.
    require : dict, default=None
        What the decisions must provably meet, such as ``{"recall": {"bad": 0.8}}``. The keys are
        "recall", "precision", "accuracy" and "share".
    coverage : float, default=None
        The share of rows whose truth `LearnedModel.predict_interval` or `LearnedModel.predict_set`
        must contain. By default it is 0.9 for regression, and classes get no sets.
    preprocess : transformer or "passthrough", default=None
        A step before the candidates. Each fold fits its own, so it may use `y`. A `TableEncoder`
        declares the kinds of columns, and "passthrough" gives your candidates `X` as it is.
    candidates : list or dict, default=None
        Estimators from any library, or (estimator, grid) pairs. The entry "default" stands for
        fastuml's own candidates, which are otherwise left out.
    sample_weight : sequence of float, default=None
        The weight of each row, in the fits, the folds and the certificate.
    groups : sequence, default=None
        A label for rows that depend on each other. They stay together, and the bound counts groups.
    time : str or sequence, default=None
        The name of a column of dates or numbers, or a time for each row. The latest rows are then
        held out, and every fold validates on later rows than it trains on.
    test_size : float or int, default=0.2
        The share, or the number, of rows or groups to hold out. With 0 there is no certificate.
    test : tuple, default=None
        Your own holdout, as ``(X_test, y_test)`` or ``(X_test, y_test, groups_test)``.
    group_duplicates : bool, default=True
        Keep copies of a row together, and count them once. Pass False only if the repeats are part
        of the traffic to come.
    cv : int or splitter, default=5
        The folds of the training rows. A time-series splitter also puts the holdout in time order.
    delta : float, default=0.05
        The chance that the certificate is false.
    n_models : int, default=1
        How many calls on this same holdout you will choose among. Their certificates then hold
        together.
    loss_cap : float, default=None
        For regression, also certify the mean of the squared errors, each cut off at this value.
    time_budget : float, default=None
        The seconds after which the search starts nothing new. The result then depends on the speed
        of the machine.
    random_state : int, Generator or RandomState, default=0
        It draws the holdout. Trying several and keeping the best voids the certificate.
    n_jobs : int, default=-1
        The number of threads. The result does not depend on it.
    verbose : bool, default=None
        True prints each round of the search, and False nothing. By default, a long search reports
        its progress on standard error, at most once in ten seconds.

    Returns
    -------
    Report
        The model, its certificate, the leaderboard and a diagnosis.

    See Also
    --------
    fastuml.certificates.certify : Certify a model that is already fitted.
    fastuml.validation.cross_validate : Estimate the risk of one estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> report = learn(X, y, cost=[[0, 5], [1, 0]])
    >>> report.model.predict(X[:2]), report.certificate.upper < 0.5
    (array([0, 0]), True)
    """
    seed = _data.draw_seed(random_state)
    _check_plan(preprocess, cv, test, test_size, n_jobs)
    given = [each.estimator for each in parse_candidates(candidates)[1]]
    cost = own_cost(given[0]) if cost is None and len(given) == 1 else cost
    _data.check_aligned(X, y=y, sample_weight=sample_weight, groups=groups, time=time)
    if (whole := open_table(X := as_rows(X))) is not None:
        refuse_totals_row(whole)
    task = resolve_task(task, y, X=X, estimator=next(iter(given), None), cost=cost)
    data = check_dataset(X, _flatten(y, task), task, sample_weight, groups)  # type: ignore[arg-type]
    refuse_many_classes(data)
    like_target = [] if whole is None else find_target_columns(whole, y)
    own_test = None
    if test is not None:
        data, own_test = _check_test(test, data, groups)
    if data.labels is None and coverage is None:
        coverage = DEFAULT_COVERAGE
    claims = {"require": require, "coverage": coverage, "loss_cap": loss_cap}
    goal = check_goal(data.labels, cost=cost, delta=delta, n_models=n_models, **claims)
    if goal.cost is not None:
        goal.cost.amounts(data.X)  # it names the user's own row, if one is out of range
    if time is None and splits_in_time_order(cv, data):
        time = np.arange(data.X.shape[0])

    declared = _declared(data, preprocess)
    options = {"time": time, "group_duplicates": group_duplicates, "schema": declared}
    if own_test is None:
        holdout = make_holdout(data, test_size=test_size, seed=seed, table=whole, **options)
    else:
        holdout = given_holdout(own_test, data, **options)
    if require is not None and not len(holdout.test):
        raise ValueError("require is tested on the holdout, so test_size cannot be 0.")

    model = LearnedModel(
        task,
        cost=goal.cost,
        preprocess=preprocess,
        candidates=candidates,
        cv=cv,
        coverage=coverage,
        time_budget=time_budget,
        random_state=random_state if isinstance(random_state, Integral) else seed % 2**32,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    train, table = training_rows(replace(holdout.trained, groups=holdout.units), whole)
    times = None if holdout.times is None else holdout.times[holdout.train]
    search = Search(model, train, table, times, uses_all_folds=require is not None)
    with search.limit_blas():
        model._replace_fit(**assemble(model, search))
        diagnosis = diagnose_winner(search)
    checked = model._check_query(data.X if model.schema_ is None else whole)
    model._update_fit(**holdout.remember(checked))

    schema = search.inputs.schema if search.inputs.preprocess is None else None
    if (needed := model.reader_.needed) is not None and schema is not None:
        schema = schema.select(needed)
    notes = list(describe_reading(schema, like_target))
    if search.is_late:
        notes.append(f"The search stopped at time_budget={time_budget:g} seconds.")
    report = Report(
        model=model,
        leaderboard=make_leaderboard(search),
        diagnosis=diagnosis,
        certificate=None,
        test_indices=holdout.indices,
        test_risk=None,
        loss=search.judge.loss.name,
        n_train=len(train),
        n_test=len(holdout.indices if own_test is None else own_test),
        columns={} if schema is None else schema.kinds,
        notes=tuple(notes),
    )
    if not len(holdout.test):
        return replace(report, notes=("There is no certificate, as test_size is 0.", *notes))
    checked = checked if own_test is None else model._check_query(own_test.X)
    if schema is not None:
        needed = [name for name, kind in schema.kinds.items() if kind != "ignore"]
    if needed is not None:  # the monitor asks for no more columns than the model does
        cells: Any = (c.select(needed) if isinstance(c, Cells) else c for c in holdout.cells)
        holdout = replace(holdout, cells=tuple(cells))
    with search.limit_blas():
        result, performance = assess(model, search, goal, holdout, checked)
    return replace(
        report,
        certificate=result.certificate,
        test_risk=result.risk,
        performance=performance,
        baseline=result.baseline,
    )


def _check_plan(preprocess: Any, cv: Any, test: Any, test_size: Any, n_jobs: Any) -> None:
    count_threads(n_jobs)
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


def _flatten(y: VectorLike, task: str) -> VectorLike:
    """Labels in a frame of one column, as that column."""
    is_column = task == "classification" and getattr(y, "shape", ())[1:] == (1,)
    return to_array(y, "y")[:, 0] if is_column else y


def _check_test(test: Any, data: Dataset, groups: VectorLike) -> tuple[Dataset, Dataset]:
    """`data` and the user's holdout, on the labels of both."""
    if not isinstance(test, tuple | list) or len(test) not in ((2, 3) if groups is None else (3,)):
        form = (
            "(X_test, y_test)"
            if groups is None
            else "(X_test, y_test, groups_test), as X has groups"
        )
        raise ValueError(f"test must be {form}.")
    X, y, test_groups = test[0], test[1], test[2] if len(test) == 3 else None
    if groups is not None:
        trained, held = (_data.factorize(each, name="groups")[0] for each in (groups, test_groups))
        if shared := set(trained.tolist()).intersection(held.tolist()):
            raise ValueError(
                f"The group {shared.pop()!r} has rows in both X and test. A certificate needs "
                "whole groups to be held out."
            )
    try:
        _data.check_aligned(X, y=y, groups=test_groups)
        task: Any = "regression" if data.labels is None else "classification"
        own = check_dataset(as_rows(X), _flatten(y, task), task, groups=test_groups)
    except ValueError as error:
        raise ValueError(f"In test: {error}") from error
    if data.labels is None:
        return data, own
    labels = unite_labels(data.labels, own.labels)
    first, second = (
        replace(each, labels=labels, y=_data.locate_labels(each.labels, labels)[each.y])
        for each in (data, own)
    )
    return first, second


def _declared(data: Dataset, preprocess: Any) -> Schema | None:
    """The columns as the user declared them. The holdout then finds copies as the model would."""
    if type(preprocess) is TableEncoder and preprocess.kinds and not sparse.issparse(data.X):
        return Schema.fit_read(data.X, preprocess.kinds).schema
    return None
