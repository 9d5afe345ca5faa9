"""From a selector's parameters and data to the quickest scorer that gives their risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from fastuml._core.threads import count_threads
from fastuml._data import Labelling, check_choice, check_labelling
from fastuml._data.folds import Folds, draw_folds
from fastuml._data.targets import TASKS, Targets, check_targets, resolve_task
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, VectorLike
from fastuml.costs import fit_cost, parse_cost
from fastuml.ridge import Ridge
from fastuml.ridge._statistics import Root
from fastuml.selection import _bayes
from fastuml.selection._equivalents import equivalent, setting
from fastuml.selection._least_squares import _choice
from fastuml.selection._least_squares._choice import root_scorer
from fastuml.selection._scorer import Problem, SubsetScorer

CRITERIA = ("cv", "loo", "train", "aic", "bic")


@dataclass(frozen=True)
class Judging:
    """The parameters that say how good a subset is, checked against each other."""

    estimator: Any
    criterion: Any
    cv: Any
    cost: CostLike
    task: str
    n_jobs: int | None

    @classmethod
    def of(
        cls, estimator: Any, criterion: Any, cv: Any, cost: CostLike, task: str, n_jobs: int | None
    ) -> "Judging":
        task = check_choice(task, "task", TASKS)
        if not callable(criterion):
            check_choice(criterion, "criterion", CRITERIA)
        elif estimator is not None or cost is not None or task != "auto":
            raise ValueError("A function as criterion replaces estimator, cost and task.")
        if criterion != "cv" and not (isinstance(cv, Integral) and cv == 5):
            raise ValueError(f"cv={cv!r} has no use with criterion={criterion!r}.")
        if criterion in ("aic", "bic") and cost is not None:
            raise ValueError(f"cost has no use with criterion={criterion!r}.")
        methods = ("fit", "predict", "get_params")
        is_model = all(hasattr(estimator, m) for m in methods) and not isinstance(estimator, type)
        if estimator is not None and not is_model:
            raise ValueError(
                f"estimator must be a classifier or a regressor, not {estimator!r}. Give the size "
                "of the subset as n_features."
            )
        return cls(estimator, criterion, cv, cost, task, n_jobs)

    @property
    def model(self) -> Any:
        """The estimator, or one of ours that scores subsets as it would."""
        return Ridge(0.0) if self.estimator is None else equivalent(self.estimator)


def choose_scorer(
    judging: Judging,
    table: MatrixLike,
    y: VectorLike,
    weights: Array | None,
    groups: VectorLike,
    n_steps: int,
    shrinks: bool,
) -> tuple[SubsetScorer, Matrix | None]:
    """The scorer, and `table` through the gate if the scorer takes it for numbers."""
    criterion, n_threads = judging.criterion, count_threads(judging.n_jobs)
    if groups is not None and criterion != "cv":
        raise ValueError(f"groups need criterion='cv', not {criterion!r}.")
    if callable(criterion):
        from fastuml.selection._function import function_scorer

        if weights is not None:
            raise ValueError("A function as criterion is not given sample_weight.")
        own = function_scorer(criterion, table, y, n_threads)
        return own, own.X

    truth, cost = _check_truth(judging, y, table.shape[0], weights)
    folds = _draw_folds(judging, table, y, truth, groups)
    if criterion == "cv" and folds.is_partition and len(folds) == len(folds.rows):
        criterion, folds = "loo", Folds(folds.rows, list(folds.rows[:, None]))
    problem = Problem(table, truth, cost, criterion, folds, n_steps, shrinks, n_threads)
    model = judging.model
    scorer = _shortcut(model, problem)
    if criterion in ("aic", "bic") and not (scorer and scorer.counts_freedom):
        raise ValueError(
            f"criterion={criterion!r} is for least squares and ridge, not {judging.estimator!r}."
        )
    if scorer is not None:
        takes_text = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.string
        return scorer, None if takes_text else problem.features
    from fastuml.selection._refit import RefitScorer

    return RefitScorer(judging.estimator, problem, judging.n_jobs), None


def scorer_of_roots(judging: Judging, roots: Sequence[Root], shrinks: bool) -> SubsetScorer:
    model, criterion = judging.model, judging.criterion
    is_regression = judging.cost is None and judging.task != "classification"
    if type(model) is not Ridge or np.ndim(model.alpha) or not is_regression:
        raise ValueError("Only regression by least squares or ridge can select from statistics.")
    if criterion not in ("cv", "train", "aic", "bic"):
        raise ValueError(f"criterion={criterion!r} needs the rows, and not just their statistics.")
    return root_scorer(roots, *model._check_settings(), criterion, shrinks)


def _shortcut(model: Any, problem: Problem) -> SubsetScorer | None:
    if type(model) is Ridge and not np.ndim(model.alpha):
        return _choice.subset_scorer(problem, *model._check_settings())
    if (scorer := _bayes.subset_scorer(model, problem)) is not None:
        return scorer
    return model._subset_scorer(problem) if "_subset_scorer" in vars(type(model)) else None


def _check_truth(
    judging: Judging, y: VectorLike, n_rows: int, weights: Array | None
) -> tuple[Targets | Labelling, Any]:
    estimator, cost = judging.estimator, judging.cost
    if resolve_task(judging.task, y, estimator=estimator, cost=cost) == "regression":
        return check_targets(y, n_rows, weights), None
    labelling = check_labelling(y, n_rows, weights)
    if cost is None:
        cost = setting(estimator, "cost", None)
    return labelling, fit_cost(cost, labelling) or parse_cost(None, labelling.classes)


def _draw_folds(
    judging: Judging, X: MatrixLike, y: VectorLike, truth: Targets | Labelling, groups: VectorLike
) -> Folds:
    n_rows = X.shape[0]
    rows = np.arange(n_rows) if truth.rows is None else truth.rows
    if judging.criterion == "cv":
        codes = truth.codes if isinstance(truth, Labelling) else None
        return draw_folds(judging.cv, n_rows, X=X, y=y, codes=codes, groups=groups, rows=rows)
    if judging.criterion != "loo":
        return Folds(rows, [rows], [rows])
    if len(rows) < 2:
        raise ValueError("Leave-one-out needs two rows or more, but n_samples=1.")
    return Folds(rows, list(rows[:, None]))
