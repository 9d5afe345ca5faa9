"""Choose parameters by validated risk."""

from numbers import Real
from typing import Any, Self

import numpy as np

from fastuml._data import check_choice, check_flag
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.validation._fitting import fit_whole, identify
from fastuml.validation._losses import LossLike
from fastuml.validation._probes import SIMPLER_WHEN_LARGER
from fastuml.validation._results import Validation
from fastuml.validation._sequences import adapt, is_tagger
from fastuml.validation._validator import SAMPLED_TRAIN_ROWS, Validator
from fastuml.validation._wrappers import Search


class RiskSearchCV(Search):
    """Choose the parameters of least validated risk, and refit with them on all rows.

    All candidates meet the same folds. A pipeline's unchanged steps are fitted once a fold, and
    fastuml's models share counts and decompositions across the grid.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model whose parameters are chosen.
    param_grid : dict, list of dicts, or ParameterSampler
        The candidates, as in scikit-learn's searches.
    cv : int, float, "loo", splitter or iterable of splits, default=5
        An integer is that many folds, and a float holds out that share once. Both shuffle with a
        fixed seed, stratify labels and keep groups whole. "loo" leaves out each row, or group.
    cost : CostMatrix, Payoff, array, dict or DataFrame, default=None
        The cost by which decisions are judged. None is the estimator's own `cost` if it has one,
        and otherwise the error rate.
    loss : {"cost", "squared", "log"} or function, default=None
        By default "cost" for a classifier, "squared" for a regressor and "log" for a density. A
        function takes ``(y, predicted)`` and returns the loss of each row.
    rule : {"min", "one_se"}, default="min"
        "one_se" takes the simplest candidate within one standard error of the least risk. Usual
        names (`alpha`, `C`, `degree`, ...) say which is simpler; else the training risk does.
    max_train_rows : int or None, default=1000
        Each fold's training risk is measured on at most this many rows, drawn at random.
    refit : bool, default=True
        Whether to fit the chosen candidate on all rows.
    n_jobs : int, default=-1
        The number of threads, or of workers of an active joblib backend. With -1, fastuml's own
        models use every core, and others run one at a time. The result does not depend on it.

    Attributes
    ----------
    best_params_ : dict
        The chosen parameters.
    best_index_ : int
        Their position in the grid.
    best_estimator_ : estimator
        The estimator with those parameters, fitted on all rows.
    best_risk_ : float
        The winner's validation risk. It is optimistic, as the same folds chose the winner.
    cv_results_ : dict
        An entry for each candidate under "params", "train_risk", "validation_risk",
        "standard_error", "fold_risks" and "rank"; and its paired comparison with the candidate of
        least risk under "difference", "difference_error" and "p_value".
    loss_ : str
        What the risks measure, such as "error rate".

    See Also
    --------
    StructuralRiskSearch : Choose without held-out rows.
    cross_validate : Validate one estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastuml.ridge import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> grid = {"alpha": [0.01, 0.1, 0.3, 1, 10]}
    >>> RiskSearchCV(Ridge(), grid, rule="one_se").fit(X, y).best_params_
    {'alpha': 0.3}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        cv: Any = 5,
        cost: CostLike = None,
        loss: LossLike = None,
        rule: str = "min",
        max_train_rows: int | None = SAMPLED_TRAIN_ROWS,
        refit: bool = True,
        n_jobs: int | None = -1,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.cost = cost
        self.loss = loss
        self.rule = rule
        self.max_train_rows = max_train_rows
        self.refit = refit
        self.n_jobs = n_jobs

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
    ) -> Self:
        """Validate every candidate, choose one and refit it.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence
            The rows, as the estimator takes them.
        y : sequence of shape (rows,), default=None
            The label or target of each row. A density needs none.
        sample_weight : sequence of float, default=None
            Weighs both the fits and the risks. Rows of weight zero are as if absent.
        groups : sequence, default=None
            Rows of one group are never on both sides of a fold.

        Returns
        -------
        self
            The fitted search.
        """
        rule = check_choice(self.rule, "rule", ("min", "one_se"))
        refit = check_flag(self.refit, "refit")
        if rule == "one_se" and self.max_train_rows == 0:
            raise ValueError("rule='one_se' needs the training risk, which max_train_rows=0 skips.")
        points, candidates = self._candidates()
        validator = Validator(
            X,
            y,
            cv=self.cv,
            cost=self.cost,
            loss=self.loss,
            sample_weight=sample_weight,
            groups=groups,
            n_jobs=self.n_jobs,
            max_train_rows=self.max_train_rows,
            keep_steps=False,
        )
        results = validator._validate_variants(self.estimator, candidates)
        table = _tabulate(points, results)
        best = int(table["rank"].argmin()) if rule == "min" else _simplest_near_best(table)
        data = validator._engine(candidates[best]).data
        state = {
            "best_index_": best,
            "best_params_": points[best],
            "best_risk_": float(table["validation_risk"][best]),
            "cv_results_": table,
            "loss_": results[0].loss,
        }
        if refit:
            fitted = fit_whole(adapt(candidates[best]), data)
            state["best_estimator_"] = fitted.estimator_ if is_tagger(self.estimator) else fitted
        return self._install(state, data)


def _tabulate(points: list[dict[str, Any]], results: list[Validation]) -> dict[str, Any]:
    table: dict[str, Any] = {"params": points}
    for name in ("train_risk", "validation_risk", "standard_error"):
        table[name] = np.array([getattr(result, name) for result in results])
    table["fold_risks"] = [result.fold_risks for result in results]  # a list, for pandas' sake
    risks = table["validation_risk"]
    table["rank"] = np.searchsorted(np.sort(risks), risks) + 1
    comparisons = np.array([result.compare(results[risks.argmin()]) for result in results])
    table["difference"], table["difference_error"], table["p_value"] = comparisons.T.copy()
    return table


def _simplest_near_best(table: dict[str, Any]) -> int:
    risks: Array = table["validation_risk"]
    points, least = table["params"], risks.argmin()
    near = np.flatnonzero(risks <= risks[least] + table["standard_error"][least]).tolist()
    simplest = [i for i in near if not any(_is_simpler(points[j], points[i]) for j in near)]
    return int(max(simplest, key=lambda i: (table["train_risk"][i], -risks[i])))


def _is_simpler(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Whether the points differ, and only in parameters known to make the first simpler."""
    if first.keys() != second.keys():
        return False
    differing = [name for name in first if identify(first[name]) != identify(second[name])]

    def favours_first(name: str) -> bool:
        larger_is_simpler = SIMPLER_WHEN_LARGER.get(name.rpartition("__")[2])
        a, b = (np.inf if point[name] is None else point[name] for point in (first, second))
        if larger_is_simpler is None or not (isinstance(a, Real) and isinstance(b, Real)):
            return False
        return bool(b < a if larger_is_simpler else a < b)

    return bool(differing) and all(map(favours_first, differing))
