"""Reduce many classes, or several labels a row, to one binary problem each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import log_expit
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from fastuml import _data
from fastuml._core.blocks import Blocks
from fastuml._core.decisions import describe_decisions, softmax
from fastuml._core.estimator import Classifier, State
from fastuml._data.dataset import Dataset, Gate, check_dataset
from fastuml._data.parameters import is_auto
from fastuml._data.rows import count_rows
from fastuml._data.types import Array, MatrixLike, Seed, VectorLike
from fastuml._linear.classifier import LinearClassifier, check_rows
from fastuml._linear.margins import check_margins
from fastuml._linear.sgd import Loss, Settings, fit_linear, read_settings
from fastuml._linear.sgd.rounds import fit_blocks
from fastuml._linear.sgd.state import feature_deviations
from fastuml.multiclass._label_matrix import check_label_matrix, is_label_matrix
from fastuml.multiclass._members import as_given, fit_members, member_scores

_BUILT_IN_ONLY = ("alpha", "epochs", "learning_rate", "fit_intercept", "shuffle", "verbose")


def _has_probabilities(model: "OneVsRest") -> bool:
    members = getattr(model, "estimators_", [model.estimator])
    if not all(hasattr(member, "predict_proba") for member in members):
        raise AttributeError("Probabilities need an estimator that has predict_proba.")
    return True


class _GateOfMembers:
    """Only built-in members need numbers. Folds ask the class, and so pass X on as it is given."""

    def __get__(self, model: "OneVsRest | None", kind: type) -> Gate:
        return check_rows if model is not None and model.estimator is None else as_given


class OneVsRest(LinearClassifier):
    r"""One binary classifier for each class, or each label, against the rest.

    With one label a row, the highest score wins, and ties go to the first class. If `y` is a 0/1
    matrix with a column for each label, a row gets every label whose score is positive.

    By default the members are soft-margin linear SVMs, all trained by SGD in the same passes over
    X. With scores :math:`s = Wx + b`, and :math:`t_k = +1` for a row's labels and :math:`-1` for
    the others, they minimise the weighted mean of :math:`\sum_k \max(0, 1 - t_k s_k)` plus
    :math:`\frac{\alpha}{2} \lVert W \rVert^2`.

    Parameters
    ----------
    estimator : binary classifier, optional
        Fit clones of this instead, on X as given. A member's score is its log-odds if it has
        probabilities, and else its `decision_function`. A member with neither says yes or no: the
        first class to say yes wins, and the first class of all if none does.
    alpha : float or "auto", default="auto"
        The strength of the built-in members' penalty, as in `MulticlassSGD`.
    epochs : int or "auto", default="auto"
        The built-in members' passes over the data.
    learning_rate : float or "auto", default="auto"
        The built-in members' step. A number gives the textbook algorithm.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows. It needs one label a row.
    fit_intercept : bool, default=True
        Whether the built-in members learn :math:`b`.
    shuffle : bool, default=True
        Whether the built-in members visit the rows in a new random order in each epoch.
    random_state : int, Generator or RandomState, optional
        The seed. If given, it also replaces the `random_state` of `estimator`.
    n_jobs : int or None, default=-1
        The most threads to use. Another library's members may share state or start threads of
        their own, so they are fitted side by side only if this is above 1.
    verbose : bool, default=False
        Whether to show a progress bar for the built-in members.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels, or the numbers of the columns of a matrix of labels.
    multilabel_ : bool
        Whether `y` was such a matrix.
    estimators_ : list
        With an `estimator`, a member for each class or label. Two classes need only the second's.
    coef_ : ndarray of shape (classes, features)
        Without an `estimator`, the weights.
    intercept_ : ndarray of shape (classes,)
        Without an `estimator`, the intercepts.
    alpha_ : float
        Without an `estimator`, the strength of the penalty that was used.
    n_iter_ : int
        Without an `estimator`, the number of epochs.
    history_ : ndarray of shape (epochs,)
        Without an `estimator`, the mean loss met in each epoch.
    n_features_in_ : int
        The number of columns of X, if it has columns.
    feature_names_in_ : ndarray of shape (features,)
        Their names, if X was a frame whose column names are all strings.

    See Also
    --------
    fastuml.multiclass.MulticlassSGD : One joint model of all classes, which can hold costs.

    References
    ----------
    Shalev-Shwartz and Ben-David (2014), *Understanding Machine Learning*, section 17.1.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_wine(return_X_y=True)
    >>> OneVsRest(GaussianNB()).fit(X, y).predict_proba(X[:1]).round(2)
    array([[1., 0., 0.]])

    With several labels a row:

    >>> X, tags = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> OneVsRest(random_state=0).fit(X, tags).predict([[2, 2], [2, -1]])
    array([[1, 1],
           [1, 0]])
    """

    _check_features = _GateOfMembers()  # type: ignore[assignment]

    multilabel_: bool
    _predicts_sparse: bool
    estimators_: list[Any]
    _logistic: bool

    def __init__(
        self,
        estimator: Any = None,
        *,
        alpha: float | str = "auto",
        epochs: int | str = "auto",
        learning_rate: float | str = "auto",
        class_weight: Any = None,
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Fit the members, and forget any earlier fit.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The training rows. With an `estimator`, anything that it takes.
        y : sequence of shape (rows,), or matrix of shape (rows, labels)
            The class of each row, or a dense or sparse 0/1 matrix that marks each row's labels.
        sample_weight : sequence of float, optional
            The weight of each row. Rows of weight zero are as if absent.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._check_and_fit(X, y, sample_weight, predicts_sparse=sparse.issparse(y))

    def predict(self, X: MatrixLike) -> Array:
        """Predict the class, or the labels, of each row.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,), or matrix of shape (rows, labels)
            The classes or, after a matrix of labels, a 0/1 matrix that is sparse if that was.
        """
        if not (model := self._fitted()).multilabel_:
            return Classifier.predict(model, X)
        chosen = (model._scores(X) > 0).astype(int)
        return sparse.csr_array(chosen) if model._predicts_sparse else chosen

    def score(self, X: MatrixLike, y: VectorLike, sample_weight: VectorLike = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows to predict.
        y : sequence of shape (rows,), or matrix of shape (rows, labels)
            Their true classes or labels.
        sample_weight : sequence of float, optional
            The weight of each row.

        Returns
        -------
        float
            The share of rows that get their true class, or exactly their true labels.
        """
        if not (model := self._fitted()).multilabel_:
            return Classifier.score(model, X, y, sample_weight)
        chosen = model._scores(X) > 0
        if (truth := check_label_matrix(y, len(chosen))).shape != chosen.shape:
            raise ValueError(f"y has {truth.shape[1]} labels, but the model has {chosen.shape[1]}.")
        weights = _data.check_sample_weight(sample_weight, len(chosen))
        return float(np.average((chosen == truth.toarray()).all(axis=1), weights=weights))

    def decision_function(self, X: MatrixLike) -> Array:
        """Compute each member's score.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes) or (rows,)
            The scores. For two classes, just the second's.
        """
        scores = (model := self._fitted())._scores(X)
        return scores[:, 1] if scores.shape[1] == 2 and not model.multilabel_ else scores

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: MatrixLike) -> Array:
        """Estimate the probability of each class or label, if the members have probabilities.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            Each member's probability of yes. With one label a row they are divided by their sum,
            and the highest is that of the class that `predict` gives.
        """
        return self._fitted()._shares(X, log=False)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: MatrixLike) -> Array:
        """Compute the logarithm of `predict_proba`, without underflow.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            The log-probabilities.
        """
        return self._fitted()._shares(X, log=True)

    def _shares(self, X: MatrixLike, log: bool) -> Array:
        logs: Array = log_expit(odds := self._scores(X))
        if self.multilabel_:
            return logs if log else np.exp(logs)
        shares = softmax(logs, log=log)
        # Members that are all but certain round to one probability, yet their odds still differ.
        winners = odds.argmax(axis=1)
        tied = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[tied, winners[tied]] = np.nextafter(shares[tied].max(axis=1), np.inf)
        return shares

    def _scores(self, X: MatrixLike) -> Array:
        if "estimators_" not in vars(self):
            return super()._scores(X)
        scores = member_scores(self.estimators_, self._logistic, X)
        if "_column_names" in vars(self):  # not every member minds their order
            _data.check_columns(self, X, self.n_features_in_)
        return np.hstack([-scores, scores]) if len(self.estimators_) == 1 else scores

    def _highest(self, X: MatrixLike) -> Array:
        return (Classifier if "estimators_" in vars(self) else LinearClassifier)._highest(self, X)

    def _check_dataset(
        self, features: Any, y: VectorLike, *others: VectorLike, **options: Any
    ) -> Dataset:
        if not is_label_matrix(y):
            return super()._check_dataset(features, y, *others, **options)
        if self.class_weight is not None:
            raise ValueError("class_weight needs one label a row. Pass sample_weight instead.")
        data = check_dataset(features, None, None, *others)
        marks = check_label_matrix(y, count_rows(features))
        return replace(data, y=marks, labels=np.arange(marks.shape[1]), keeps_labels=True)

    def _fit(self, data: Dataset, predicts_sparse: bool = False) -> State:  # type: ignore[override]
        if self.estimator is None:
            data = data.with_class_weight(self.class_weight)
            state = fit_linear(data, check_margins(data), self._settings())
        else:
            defaults = OneVsRest()
            for name in _BUILT_IN_ONLY:
                if getattr(self, name) != getattr(defaults, name):
                    raise ValueError(f"{name} is for the built-in members; set it on estimator.")
            check_margins(data := data.with_class_weight(self.class_weight))
            seed = None if self.random_state is None else _data.draw_seed(self.random_state)
            state = fit_members(self.estimator, data, seed, self._n_jobs())
        return _describe(state, data, predicts_sparse)

    @classmethod
    def _fit_each(cls, models: Sequence[Self], data: Dataset) -> Iterator[Self]:
        for model in models:
            rows = data.through(model._check_features)
            yield from super()._fit_each([model], rows)

    def _fit_blocks(self, blocks: Blocks) -> State:
        if self.estimator is not None:
            raise TypeError(
                "OneVsRest with an estimator cannot be distributed over blocks of rows."
            )
        blocks = blocks.read(check_rows, "classification", self.class_weight)
        whole: Any = blocks.label_totals
        return _describe(fit_blocks(blocks, check_margins(whole), self._settings()), whole, False)

    def _settings(self) -> Settings:
        return read_settings(self, Loss.ONE_VS_REST, self._n_jobs())

    def _n_jobs(self) -> int | None:
        return -1 if is_auto(self.n_jobs) else self.n_jobs

    def _check_fit(self) -> None:
        (Classifier if "estimators_" in vars(self) else LinearClassifier)._check_fit(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _describe(state: State, data: Dataset, predicts_sparse: bool) -> State:
    deviations = None
    if sgd_state := state.pop("_sgd_state", None):  # there is no partial_fit to need the rest
        deviations = feature_deviations(sgd_state, state["coef_"].shape[1])
    return (
        state
        | describe_decisions(data.classes)
        | {
            "multilabel_": data.y.ndim == 2,
            "_predicts_sparse": predicts_sparse,
            "_feature_deviations": deviations,
        }
    )
