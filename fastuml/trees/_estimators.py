"""The boosted classifier and regressor."""

from fastuml._core.decisions import describe_decisions
from fastuml._core.estimator import Classifier, Regressor, State
from fastuml._data import check_choice, check_real
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, CostLike, MatrixLike, Seed
from fastuml.costs import fit_cost
from fastuml.trees._base import Boosted
from fastuml.trees._targets import HALVES, Targets


class BoostedClassifier(Boosted, Classifier):
    """Gradient-boosted trees for classes, with one tree for all of them.

    It reads raw frames, with gaps and categories, and needs no scaling and no tuning. The model is
    the mean of several bags. Each bag minimises the log loss, and stops when the rows that it holds
    out no longer gain.

    Parameters
    ----------
    cost : CostMatrix, array, dict or frame, default=None
        What each mistake costs. `predict` then takes the decision of least expected cost, which
        may be an action. The probabilities do not depend on it.
    n_trees : int or "auto", default="auto"
        The number of trees in each bag. "auto" stops early.
    learning_rate : float or "auto", default="auto"
        The share of its Newton step that each leaf takes, above 0 and at most 1. A lower rate needs
        more trees, and is often a little more accurate.
    max_leaves : int or "auto", default="auto"
        The most leaves in a tree, from 2 to 256. "auto" grows with the number of rows.
    n_bags : int or "auto", default="auto"
        The number of bags, each of which holds out one fold. "auto" is five below 100,000 rows,
        and otherwise one. A single bag stops on an eighth, and then adds a third as many trees on
        all rows. If `n_trees` is a number, it holds out nothing.
    random_state : int, Generator or None, default=None
        The seed for the rows and columns that each tree sees.
    n_jobs : int or None, default=-1
        The number of threads; -1 is every core. The model does not depend on it.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    n_trees_ : ndarray of shape (bags,)
        The number of trees that each bag keeps.
    history_ : list of dict
        For each bag, the arrays "n_trees", "training_loss" and "validation_loss": the mean log loss
        of its training and its held-out rows as trees were added, until it stopped.
    feature_importances_ : ndarray of shape (columns,)
        Each column's share of the gain of all splits.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (columns,)
        Their names, if all are strings.

    See Also
    --------
    BoostedRegressor : The same trees for a numeric target.
    fastuml.workflow.learn : Compare these trees with simpler models, and certify the best.

    References
    ----------
    J. Friedman, "Greedy function approximation: a gradient boosting machine", 2001.

    L. Iosipoi and A. Vakhrushev, "SketchBoost: fast gradient boosted decision tree for multioutput
    problems", 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = BoostedClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.predict_proba(X[1::2]).shape
    (898, 10)
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        *,
        cost: CostLike = None,
        n_trees: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaves: int | str = "auto",
        n_bags: int | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.cost = cost
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.max_leaves = max_leaves
        self.n_bags = n_bags
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _read_targets(self, data: Dataset) -> Targets:
        return Targets.of_classes(data)

    def _describe_task(self, data: Dataset) -> State:
        return describe_decisions(data.classes, fit_cost(self.cost, data))

    def _scores(self, X: MatrixLike) -> Array:
        outputs = self._outputs(X)
        return outputs.dot(HALVES) if len(self.classes_) == 2 else outputs

    def decision_function(self, X: MatrixLike) -> Array:
        """Score each class of each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes) or (rows,)
            Log-probabilities up to a constant or, for two classes, the log-odds of the second.
        """
        model = self._fitted()
        outputs = model._outputs(X)
        return outputs[:, 0] if len(model.classes_) == 2 else outputs

    def predict_proba(self, X: MatrixLike) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            Probabilities, in the order of `classes_`.
        """
        return self._probabilities(X)

    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Estimate the logarithm of the probability of each class.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            Log-probabilities, in the order of `classes_`.
        """
        return self._log_probabilities(X)

    def _check_fit(self) -> None:
        super()._check_fit()
        self._check_forest(1 if len(self.classes_) == 2 else len(self.classes_))


class BoostedRegressor(Boosted, Regressor):
    """Gradient-boosted trees for the mean, the median or a quantile of a number.

    It reads raw frames, with gaps and categories, and needs no scaling and no tuning. The model is
    the mean of several bags, each of which stops when the rows that it holds out no longer gain.

    Parameters
    ----------
    loss : {"squared", "absolute", "quantile"}, default="squared"
        The loss to minimise. They estimate the mean, the median and a quantile.
    quantile : float, default=None
        The quantile, between 0 and 1. It goes with ``loss="quantile"`` alone.
    n_trees : int or "auto", default="auto"
        The number of trees in each bag. "auto" stops early.
    learning_rate : float or "auto", default="auto"
        The share of its best step that each leaf takes, above 0 and at most 1. A lower rate needs
        more trees, and is often a little more accurate.
    max_leaves : int or "auto", default="auto"
        The most leaves in a tree, from 2 to 256. "auto" grows with the number of rows.
    n_bags : int or "auto", default="auto"
        The number of bags, each of which holds out one fold. "auto" is five below 100,000 rows,
        and otherwise one. A single bag stops on an eighth, and then adds a third as many trees on
        all rows. If `n_trees` is a number, it holds out nothing.
    random_state : int, Generator or None, default=None
        The seed for the rows and columns that each tree sees.
    n_jobs : int or None, default=-1
        The number of threads; -1 is every core. The model does not depend on it.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    n_trees_ : ndarray of shape (bags,)
        The number of trees that each bag keeps.
    history_ : list of dict
        For each bag, the arrays "n_trees", "training_loss" and "validation_loss": the mean loss of
        its training and its held-out rows as trees were added, until it stopped.
    feature_importances_ : ndarray of shape (columns,)
        Each column's share of the gain of all splits.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (columns,)
        Their names, if all are strings.

    See Also
    --------
    BoostedClassifier : The same trees for classes.
    fastuml.workflow.learn : Compare these trees with simpler models, and certify the best.

    References
    ----------
    J. Friedman, "Greedy function approximation: a gradient boosting machine", 2001.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-3, 3, size=(2000, 1))
    >>> model = BoostedRegressor(random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.predict([[-2], [1]]).round()
    array([4., 1.])
    """

    def __init__(
        self,
        loss: str = "squared",
        *,
        quantile: float | None = None,
        n_trees: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaves: int | str = "auto",
        n_bags: int | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.max_leaves = max_leaves
        self.n_bags = n_bags
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _read_targets(self, data: Dataset) -> Targets:
        loss = check_choice(self.loss, "loss", ("squared", "absolute", "quantile"))
        if loss == "quantile":
            quantile = check_real(self.quantile, "quantile", above=0, below=1)
            return Targets.of_numbers(data, loss, quantile)
        if self.quantile is not None:
            raise ValueError(f"quantile goes with loss='quantile', not with loss={loss!r}.")
        return Targets.of_numbers(data, loss)

    def _predict(self, X: MatrixLike) -> Array:
        return self._outputs(X)[:, 0]

    def _check_fit(self) -> None:
        self._check_forest(1)
