"""`LearnedModel`: the model that `learn` returns, whichever candidates won."""

from typing import Any, Self

import numpy as np
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if

from fastuml._core.decisions import softmax
from fastuml._core.estimator import Classifier, Estimator, Regressor, State
from fastuml._core.storage import require_array
from fastuml._data.dataset import Dataset, Task
from fastuml._data.table import Schema, as_rows
from fastuml._data.targets import resolve_task
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml.workflow._explanation import Explanation, explain, rank_evidence
from fastuml.workflow._members import Blend, Spread
from fastuml.workflow._parts import DecisionRule
from fastuml.workflow._reader import Reader


def _classifies(model: "LearnedModel") -> bool:
    return model.task != "regression" if "reader_" not in vars(model) else "classes_" in vars(model)


def _regresses(model: "LearnedModel") -> bool:
    return model.task != "classification" and "classes_" not in vars(model)


class LearnedModel(Estimator):
    """The best of several candidates, or a blend of them, with all the steps before it.

    `learn` returns one as ``report.model``. Its methods depend on the task alone, and not on which
    candidate won. They all take a frame, an array, one dict or a list of dicts. Columns are matched
    by name, and further ones are ignored. Any cell may be a gap or an unseen category, unless a
    pipeline of your own refuses it.

    Calling `fit` runs the same search on all the rows that it is given, with no holdout and so with
    no certificate.

    Parameters
    ----------
    task : {"auto", "classification", "regression"}, default="auto"
        What to predict, as in `learn`.
    cost : CostMatrix, Payoff, array, dict or DataFrame, default=None
        The cost to decide by. By default every mistake costs 1.
    preprocess : transformer or "passthrough", default=None
        A step before the candidates, which each fold fits anew.
    candidates : list or dict, default=None
        The models to choose among, as in `learn`.
    cv : int or splitter, default=5
        The folds.
    coverage : float, default=None
        The share of rows whose truth `predict_set` or `predict_interval` should contain. By default
        it is 0.9 for intervals, and there are no sets.
    time_budget : float, default=None
        The seconds after which the search starts nothing new.
    random_state : int, Generator or RandomState, default=0
        The seed of the default candidates.
    n_jobs : int, default=-1
        The number of threads. The result does not depend on it.
    verbose : bool, default=None
        True prints each round of the search, and False nothing. By default, a long search reports
        its progress on standard error, at most once in ten seconds.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels, for classification.
    feature_importances_ : ndarray of shape (columns,) or None
        Each column's share of the mean absolute contribution in `explain`. It is None if the model
        holds a candidate or a `preprocess` of your own.
    n_features_in_ : int
        The number of columns in training.
    feature_names_in_ : ndarray of shape (columns,)
        Their names, if they were all strings.

    See Also
    --------
    learn : Fits one, and certifies it on a holdout.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastuml import learn
    >>> iris = load_iris(as_frame=True)
    >>> model = learn(iris.data, iris.target_names[iris.target]).model
    >>> model.predict(dict(zip(iris.feature_names, [5.0, 3.4, 1.5, None]))).tolist()
    ['setosa']
    """

    # docs/internals/learn.md describes these.
    reader_: Reader
    blend_: Blend
    rule_: DecisionRule
    cost_: Any
    spread_: Spread | None
    threshold_: float | None
    classes_: Array
    _is_vector: bool
    _class_shares: Array
    _class_evidence: Array | None
    _reason_scale: float
    _reason_margins: Array | None

    _check_features = staticmethod(as_rows)

    def __init__(
        self,
        task: str = "auto",
        *,
        cost: CostLike = None,
        preprocess: Any = None,
        candidates: Any = None,
        cv: Any = 5,
        coverage: float | None = None,
        time_budget: float | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.task = task
        self.cost = cost
        self.preprocess = preprocess
        self.candidates = candidates
        self.cv = cv
        self.coverage = coverage
        self.time_budget = time_budget
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
    ) -> Self:
        """Race the candidates on all these rows, and fit the winner.

        Parameters
        ----------
        X : frame, array, sparse matrix, or list of dicts or texts
            The training rows.
        y : sequence of shape (rows,)
            The label or target of each row.
        sample_weight : sequence of float, default=None
            The weight of each row.
        groups : sequence, default=None
            Rows of one group stay on one side of each fold.

        Returns
        -------
        self
            The fitted model.
        """
        return self._check_and_fit(X, y, sample_weight, groups)

    def predict(self, X: MatrixLike) -> Array:
        """Take the decision of least expected cost, or predict the target.

        Parameters
        ----------
        X : frame, array, sparse matrix, dict, or list of dicts or texts
            The rows. One dict is one row.

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
            A label, an action or a prediction for each row.
        """
        model = self._fitted()
        outputs = model._outputs(X)
        if "classes_" not in vars(model):
            return outputs[:, 0] if model._is_vector else outputs
        return model.rule_.outcomes[model._choose(outputs, X)]

    @available_if(_classifies)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: MatrixLike) -> Array:
        """Estimate the calibrated probability of each class. Costs play no part in it.

        Parameters
        ----------
        X : frame, array, sparse matrix, dict, or list of dicts or texts
            The rows.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities, in the order of `classes_`.
        """
        return softmax(self._fitted()._outputs(X))

    @available_if(_classifies)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Compute the logarithm of `predict_proba`, without underflow.

        Parameters
        ----------
        X : frame, array, sparse matrix, dict, or list of dicts or texts
            The rows.

        Returns
        -------
        ndarray of shape (rows, classes)
            The log-probabilities, in the order of `classes_`.
        """
        return softmax(self._fitted()._outputs(X), log=True)

    @available_if(_classifies)  # type: ignore[untyped-decorator]
    def decision_function(self, X: MatrixLike) -> Array:
        """Compute the scores whose softmax is `predict_proba`.

        Parameters
        ----------
        X : frame, array, sparse matrix, dict, or list of dicts or texts
            The rows.

        Returns
        -------
        ndarray of shape (rows, classes) or (rows,)
            A score for each class. For two classes, it is the log-odds of the second.
        """
        scores = self._fitted()._outputs(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @available_if(_classifies)  # type: ignore[untyped-decorator]
    def predict_set(self, X: MatrixLike) -> Array:
        """Find a set of classes that holds the true one for a share `coverage` of rows.

        Parameters
        ----------
        X : frame, array, sparse matrix, dict, or list of dicts or texts
            The rows.

        Returns
        -------
        ndarray of bool, of shape (rows, classes)
            Whether each of `classes_` is in the row's set.
        """
        model = self._fitted()
        if model.threshold_ is None:
            raise ValueError("predict_set needs a coverage, as in learn(X, y, coverage=0.9).")
        return np.asarray(1 - softmax(model._outputs(X)) <= model.threshold_)

    @available_if(_regresses)  # type: ignore[untyped-decorator]
    def predict_interval(self, X: MatrixLike) -> Array:
        """Find an interval that holds the target for a share `coverage` of rows.

        It is wider for rows like those on which the model erred more in validation.

        Parameters
        ----------
        X : frame, array, sparse matrix, dict, or list of dicts or texts
            The rows.

        Returns
        -------
        ndarray of shape (rows, 2) or (rows, targets, 2)
            The lower and the upper end.
        """
        model = self._fitted()
        predictions, spreads = model._predict_with_spread(model._check_query(X))
        assert model.threshold_ is not None
        margins = model.threshold_ * spreads
        return np.stack([predictions - margins, predictions + margins], axis=-1)

    def explain(self, X: MatrixLike) -> Explanation:
        """Give the reasons for each row's decision or prediction.

        Parameters
        ----------
        X : frame, array, sparse matrix, dict, or list of dicts or texts
            The rows.

        Returns
        -------
        Explanation
            The contribution of each column, or word, relative to the average training row.
        """
        return explain(self._fitted(), X)

    def score(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> float:
        """Measure the accuracy, or for regression R², as scikit-learn's estimators do.

        Parameters
        ----------
        X : frame, array, sparse matrix, or list of dicts or texts
            The rows.
        y : sequence of shape (rows,)
            Their true labels or targets.
        sample_weight : sequence of float, default=None
            The weight of each row.

        Returns
        -------
        float
            The score. Higher is better.
        """
        kind: Any = Classifier if _classifies(self) else Regressor
        return float(kind.score(self, X, y, sample_weight))

    @property
    def schema_(self) -> Schema | None:
        """How the columns are read, unless a step of your own reads them."""
        reader = self.reader_
        return None if reader.needs_rows else reader.schema

    @property
    def _outcomes(self) -> Array:
        return self.rule_.outcomes

    def _find_task(self, y: VectorLike) -> Task:
        return resolve_task(self.task, y, cost=self.cost)  # type: ignore[return-value]

    def _fit(self, data: Dataset, **options: Any) -> State:
        from fastuml.workflow._assembly import fit_without_holdout  # predicting needs none of it

        return fit_without_holdout(self, data)

    def _check_query(self, X: MatrixLike, gate: Any = None) -> Any:
        return self.reader_.check(X)

    def _outputs(self, X: MatrixLike) -> Array:
        return self.blend_.scores(self.reader_, self.reader_.check(X))

    def _choose(self, scores: Array, X: MatrixLike) -> Array:
        """Each row's position among the outcomes. It may overwrite `scores`."""
        if self.rule_.costs is None:  # the probabilities are not needed
            return np.asarray(scores.argmax(axis=1))
        amounts = None if self.rule_.rates is None else self.cost_.amounts(X, self.reader_.columns)
        return self.rule_.choose(softmax(scores), amounts)

    def _predict_with_spread(self, checked: Any) -> tuple[Array, Any]:
        outputs = self.blend_.scores(self.reader_, checked)
        spreads: Any = 1.0
        if self.spread_ is not None:
            spreads = self.spread_.predict(self.reader_, checked, outputs)
        return outputs[:, 0] if self._is_vector else outputs, spreads

    def _evidence(self, names: list[Any] | None) -> tuple[Array, list[Any]]:
        return rank_evidence(self, names)

    def _check_fit(self) -> None:
        n_outputs = len(self.classes_) if "classes_" in vars(self) else None
        require_array(self.blend_.offsets, "offsets", (n_outputs,), np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if not _regresses(self):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif not _classifies(self):  # until it is fitted, "auto" may be either
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.required = tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
