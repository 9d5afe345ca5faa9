"""Structural risk minimisation: choose among nested families with no held-out rows.

Level j, of dimension d, gets the share w = 6/(π²j²) of δ. Its score, from its training risk R, is

    classification:  R + vc_bound(n, d, wδ)
    regression:      R / (1 − √(p − p·ln p − ln(wδ)/n)),  with p = d/n

The second is Vapnik's practical form for the squared error, which has no range to bound it by.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from fastuml import bounds
from fastuml._data import check_integer, check_real
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.validation._engine import find_task, gather_dataset
from fastuml.validation._fitting import ask, fit_whole
from fastuml.validation._losses import Cost, choose_loss
from fastuml.validation._wrappers import Search


class StructuralRiskSearch(Search):
    """Choose the level of least training risk plus a price for its capacity.

    It fits each level once, on all rows. Its price holds for the worst distribution, so it picks
    simpler models than `RiskSearchCV` does.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The model whose parameters are chosen.
    param_grid : dict or list of dicts
        The levels, simplest first.
    dimensions : sequence of int, or function
        For classifiers, each level's VC or Natarajan dimension (see `bounds.natarajan_linear`); for
        regressors, its number of parameters. Count what every fitted step can choose, too. A
        function takes a level's parameters.
    cost : CostMatrix, Payoff, array, dict or DataFrame, default=None
        The cost by which decisions are judged. None is the estimator's own `cost` if it has one,
        and otherwise the error rate.
    delta : float, default=0.05
        The chance that any level's risk exceeds its score.

    Attributes
    ----------
    best_params_ : dict
        The chosen parameters.
    best_index_ : int
        Their position in the grid.
    best_estimator_ : estimator
        The estimator with those parameters, fitted on all rows.
    results_ : dict
        An entry for each level under "params", "dimension", "train_risk" and "score". If
        `dimensions` are right and rows independent, then with probability 1 − `delta` every
        classifier's risk is at most its score. A regressor's score is only an estimate.

    See Also
    --------
    RiskSearchCV : Choose by validated risk.

    References
    ----------
    Shalev-Shwartz and Ben-David (2014), "Understanding Machine Learning", chapter 7.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import PolynomialFeatures
    >>> from fastuml.ridge import Ridge
    >>> x = np.linspace(-1, 1, 100)
    >>> y = x**3 - x + np.random.default_rng(0).normal(0, 0.1, 100)
    >>> model, degrees = make_pipeline(PolynomialFeatures(), Ridge(alpha=0)), range(1, 10)
    >>> search = StructuralRiskSearch(
    ...     model, {"polynomialfeatures__degree": degrees}, [d + 1 for d in degrees]
    ... )
    >>> search.fit(x[:, None], y).best_params_
    {'polynomialfeatures__degree': 3}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        dimensions: VectorLike | Callable[[dict[str, Any]], int],
        *,
        cost: CostLike = None,
        delta: float = 0.05,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.dimensions = dimensions
        self.cost = cost
        self.delta = delta

    def fit(self, X: MatrixLike, y: VectorLike) -> Self:  # type: ignore[override]
        """Fit and score every level, and keep the best.

        Parameters
        ----------
        X : array, frame, sparse matrix or sequence
            The rows, as the estimator takes them.
        y : sequence of shape (rows,)
            The label or target of each row.

        Returns
        -------
        self
            The fitted search.
        """
        points, candidates = self._candidates()
        dimensions = self._check_dimensions(points)
        deltas = check_real(self.delta, "delta", above=0, below=1) * bounds.srm_weights(len(points))
        if (task := find_task(candidates[0], X, y, self.cost)) is None:
            raise ValueError("A density has no bound on its risk. Use RiskSearchCV.")
        data = gather_dataset(task, X, y)
        loss = choose_loss(data, self.cost, None, self.estimator)
        if isinstance(loss, Cost):
            prices, factors = _deviations(loss, len(data), dimensions, deltas), np.ones(len(points))
        else:
            prices, factors = np.zeros(len(points)), _factors(len(data), dimensions, deltas)

        risks, scores = np.empty(len(points)), np.full(len(points), np.inf)
        for level, candidate in enumerate(candidates):
            fitted = fit_whole(candidate, data)
            answer = ask(fitted, data.X, "predict", data.labels is not None)
            risks[level] = loss(answer, data.rows).mean()
            if np.isfinite(factors[level]) and np.isfinite(risks[level]):
                scores[level] = risks[level] * factors[level] + prices[level]
            if scores.argmin() == level:
                best, winner = level, fitted
        results = {"params": points, "dimension": dimensions, "train_risk": risks, "score": scores}
        state = {"best_index_": best, "best_params_": points[best], "best_estimator_": winner}
        return self._install(state | {"results_": results}, data)

    def _check_dimensions(self, points: list[dict[str, Any]]) -> Array:
        given = list(map(self.dimensions, points)) if callable(self.dimensions) else self.dimensions
        if np.shape(given) != (len(points),):
            raise ValueError(f"dimensions must have an entry for each of the {len(points)} levels.")
        # The bounds give whole numbers as floats.
        whole = [int(d) if isinstance(d, float) and d.is_integer() else d for d in given]
        dimensions = np.array([check_integer(d, "Each of dimensions", at_least=0) for d in whole])
        if (np.diff(dimensions) < 0).any():
            raise ValueError(
                f"Levels must go from simple to rich, but dimensions are {dimensions}."
            )
        return dimensions


def _deviations(loss: Cost, n_rows: int, dimensions: Array, deltas: Array) -> Array:
    n_outcomes = max(2, len(loss.outcomes))
    least, greatest = (0, 1) if loss.cost is None else loss.cost.loss_limits
    return np.asarray(
        (greatest - least) * bounds.vc_bound(n_rows, dimensions, deltas, n_classes=n_outcomes)
    )


def _factors(n_rows: int, dimensions: Array, deltas: Array) -> Array:
    shares = np.minimum(dimensions / n_rows, 1)
    denominators = 1 - np.sqrt(shares - xlogy(shares, shares) - np.log(deltas) / n_rows)
    if denominators[0] <= 0:
        raise ValueError(f"n_samples={n_rows} is too few for even the dimension {dimensions[0]}.")
    factors = np.full(len(denominators), np.inf)
    np.divide(1, denominators, out=factors, where=denominators > 0)
    return factors
