"""The multiclass support vector machine, solved to a certified duality gap."""

import warnings
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from fastuml._core.decisions import describe_decisions
from fastuml._core.estimator import State
from fastuml._core.threads import count_threads
from fastuml._data import check_flag, check_integer, check_real, draw_seed
from fastuml._data.dataset import Dataset
from fastuml._data.parameters import is_auto
from fastuml._data.types import CostLike, MatrixLike, Seed, VectorLike
from fastuml._linear.classifier import LinearClassifier
from fastuml._linear.margins import check_margins
from fastuml._linear.svm.solver import Settings, fit_svm
from fastuml.costs import fit_cost


class MulticlassSVM(LinearClassifier):
    r"""Fit Crammer and Singer's multiclass SVM with any costs, and prove how well it is solved.

    With scores :math:`s = Wx + b`, it minimises the weighted mean over the rows of

    .. math::

        \max_k \, (\mathrm{cost}[y, k] + s_k - s_y) + \frac{\alpha}{2} \|W\|^2

    on the features as given. The intercept b is not penalised. X is not copied if it is a C-ordered
    or CSR matrix of float32 or float64.

    Parameters
    ----------
    cost : CostMatrix, array, dict or DataFrame, optional
        ``cost[true, predicted]``; see `fastuml.costs`. By default every mistake costs 1.
    alpha : float or "auto", default="auto"
        The strength of the penalty; liblinear's C is 1 / (alpha × rows). "auto" follows the scale
        of X and of the costs, and penalises a column in small units less, so it needs no scaler.
    tol : float, default=0.01
        Stop once `duality_gap_` is at most this.
    max_iter : int, default=1000
        The most iterations, each a few passes over the rows. If they run out, `fit` warns.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    fit_intercept : bool, default=True
        Whether to learn b.
    random_state : int, Generator or RandomState, optional
        Sets the order of the steps.
    n_jobs : int or None, default=-1
        The number of threads, of which a large fit uses two. The result does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    coef_ : ndarray of shape (classes, features)
        The weights W, also for two classes. They are float32 if X was, unless reaching `tol` took
        double precision.
    intercept_ : ndarray of shape (classes,)
        The intercepts b.
    alpha_ : float
        The strength of the penalty that was used.
    penalty_factor_ : ndarray of shape (features,)
        Multiplies `alpha_` for each column. It is 1, except that "auto" lowers it for a column in
        much smaller units than the others.
    objective_ : float
        The objective at `coef_` and `intercept_`.
    duality_gap_ : float
        No model has an objective below ``objective_ * (1 - duality_gap_)``.
    support_ : ndarray of int
        The positions of the support rows: those with a non-zero dual variable. They lie on or
        inside the margin, as nearly as `tol` resolves it.
    n_iter_ : int
        The number of iterations.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had names that are all strings.

    See Also
    --------
    MulticlassSGD : Comes near the same optimum sooner, and can learn from a stream.
    MulticlassLP : Decides whether the classes are separable.

    References
    ----------
    K. Crammer and Y. Singer, "On the algorithmic implementation of multiclass kernel-based vector
    machines", 2001.

    S. Shalev-Shwartz and T. Zhang, "Accelerated proximal stochastic dual coordinate ascent for
    regularized loss minimization", 2014.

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
        n_jobs: int | None = -1,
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
        """Fit the model, and forget any earlier fit.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The training rows.
        y : sequence of shape (rows,)
            The label of each row.
        sample_weight : sequence of float, optional
            Multiplies each row's hinge. Rows of weight zero are as if absent.
        sample_cost : array of shape (rows, classes), optional
            In place of `cost`: what predicting each class costs for each row.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._check_and_fit(X, y, sample_weight, sample_cost=sample_cost)

    def _fit(self, data: Dataset, sample_cost: MatrixLike = None, **options: Any) -> State:
        settings = Settings(
            alpha=None if is_auto(self.alpha) else check_real(self.alpha, "alpha", above=0),
            tol=check_real(self.tol, "tol", above=0, below=1),
            max_iter=check_integer(self.max_iter, "max_iter"),
            fit_intercept=check_flag(self.fit_intercept, "fit_intercept"),
            seed=draw_seed(self.random_state),
            n_threads=count_threads(self.n_jobs),
        )
        data = data.with_class_weight(self.class_weight)
        state = fit_svm(data, check_margins(data, fit_cost(self.cost, data), sample_cost), settings)
        if advice := state.pop("advice"):
            warnings.warn(
                f"The duality gap is {state['duality_gap_']:.2g} after max_iter={self.max_iter} "
                f"iterations, above tol={self.tol:g}. {advice}",
                ConvergenceWarning,
                stacklevel=4,
            )
        return state | describe_decisions(data.classes)
