"""The multiclass support vector machine, solved to a certified duality gap."""

import warnings
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from fastuml import _data
from fastuml._core.decisions import describe_decisions
from fastuml._core.parts import Shortcut
from fastuml._core.threads import count_threads
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.parameters import is_auto
from fastuml._data.types import CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml._linear.classifier import LinearClassifier
from fastuml._linear.svm.solver import Solution, solve
from fastuml._linear.threads import runner
from fastuml.costs import fit_cost
from fastuml.multiclass._folds import in_place_shortcut
from fastuml.multiclass._problem import hinge_problem


class MulticlassSVM(LinearClassifier):
    """Crammer and Singer's multiclass SVM with any costs, and a proof of how well it is solved.

    With scores s = Wx + b, it minimises

        weighted mean of max over k of (cost[y, k] + s[k] − s[y])  +  (alpha / 2) ‖W‖²

    on the features as given; b is not penalised. This is `MulticlassSGD`'s default objective. X is
    not copied if it is a C-ordered or CSR matrix of float32 or float64.

    Parameters
    ----------
    cost : CostMatrix, array, dict or DataFrame, optional
        ``cost[true, predicted]``; see `fastuml.costs`. By default every mistake costs 1.
    alpha : float or "auto"
        The strength of the penalty; liblinear's C is 1 / (alpha × rows). "auto" follows the scale
        of X and of the costs, and needs no scaler.
    tol : float
        Stop once `duality_gap_` is at most this.
    max_iter : int
        The most iterations, each a few passes' worth of work. If they run out, `fit` warns.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    fit_intercept : bool
    random_state : int, Generator or RandomState, optional
        Sets the order of the steps.
    n_jobs : int, optional
        Threads; a large fit can use two. The result does not depend on it.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    coef_ : array of shape (classes, features)
        Also for two classes. It is float32 if X was, unless reaching `tol` took double precision.
    intercept_ : array of shape (classes,)
    alpha_ : float
    objective_ : float
        The objective at `coef_` and `intercept_`.
    duality_gap_ : float
        No model has an objective below ``objective_ * (1 - duality_gap_)``.
    support_ : array of int
        The positions of the support rows: those with a non-zero dual variable. They lie on or
        inside the margin, as nearly as `tol` resolves it.
    n_iter_ : int
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = MulticlassSVM(random_state=0).fit(X[::2], y[::2])
    >>> model.duality_gap_ <= 0.01, model.score(X[1::2], y[1::2]) > 0.9
    (True, True)
    """

    def __init__(
        self,
        *,
        cost: CostLike = None,
        alpha: float | str = "auto",
        tol: float = 1e-2,
        max_iter: int = 1000,
        class_weight: Any = None,
        fit_intercept: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = 2,
    ) -> None:
        self.cost = cost
        self.alpha = alpha
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        sample_cost: MatrixLike = None,
    ) -> Self:
        """Fit anew.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
        y : sequence of labels
        sample_weight : sequence of float, optional
            Rows of weight zero are as if absent.
        sample_cost : array of shape (rows, classes), optional
            In place of `cost`: what predicting each class costs for each row.
        """
        features = _data.check_features(X, allow_bytes=True)
        labelling = _data.check_labelling(
            y, features.shape[0], sample_weight, class_weight=self.class_weight
        )
        self._replace_fit(
            **self._fit_checked(features, labelling, sample_cost),
            **_data.describe_columns(X, features.shape[1]),
            _fingerprint=take_fingerprint(features, labelling.rows),
        )
        return self

    def _fit_checked(
        self, X: Matrix, labelling: _data.Labelling, sample_cost: MatrixLike = None
    ) -> dict[str, Any]:
        """The fitted attributes that come from training."""
        tol = _data.check_real(self.tol, "tol", above=0, below=1)
        with runner(count_threads(self.n_jobs)) as run:
            solution = solve(
                hinge_problem(X, labelling, fit_cost(self.cost, labelling), sample_cost),
                None if is_auto(self.alpha) else _data.check_real(self.alpha, "alpha", above=0),
                tol=tol,
                max_iter=_data.check_integer(self.max_iter, "max_iter"),
                fit_intercept=_data.check_flag(self.fit_intercept, "fit_intercept"),
                seed=_data.draw_seed(self.random_state),
                run=run,
            )
        if solution.gap > tol:
            warnings.warn(_explain(solution, tol), ConvergenceWarning, stacklevel=3)
        return {
            "coef_": solution.coef,
            "intercept_": solution.intercept,
            "alpha_": solution.alpha,
            "objective_": solution.objective,
            "duality_gap_": solution.gap,
            "support_": solution.support,
            "n_iter_": solution.n_iter,
            **describe_decisions(labelling.classes),
        }

    def _fold_shortcut(self) -> Shortcut:
        return in_place_shortcut(self, allow_bytes=True)


def _explain(solution: Solution, tol: float) -> str:
    """The gap reached, and the likeliest reason that it is no smaller."""
    if solution.n_iter < 50:
        advice = "Raise max_iter."
    elif solution.gap < 1e-9:
        advice = "That is near the limit of double precision: raise tol."
    elif solution.alpha < solution.default_alpha / 10:
        advice = (
            f"alpha={solution.alpha:.2g} is weak for this data, where 'auto' is "
            f"{solution.default_alpha:.2g}: raise alpha or max_iter."
        )
    elif solution.unit_ratio > 100:
        advice = (
            f"The columns' spreads differ {solution.unit_ratio:.2g}-fold, which leaves the widest "
            "almost unpenalised: standardise them, or raise max_iter."
        )
    else:
        advice = (
            "Strongly correlated columns or very uneven weights slow it: raise max_iter or tol."
        )
    return (
        f"The duality gap is {solution.gap:.2g} after max_iter={solution.n_iter} iterations, above "
        f"tol={tol:g}. {advice}"
    )
