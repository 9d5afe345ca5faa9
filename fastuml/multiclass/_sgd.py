"""Cost-sensitive multiclass learning by stochastic gradient descent."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from fastuml import _data
from fastuml._core.blocks import Blocks
from fastuml._core.decisions import describe_decisions
from fastuml._core.estimator import State
from fastuml._data.dataset import Dataset
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml._linear.classifier import LinearClassifier, ready_weights
from fastuml._linear.margins import Margins, check_margins
from fastuml._linear.sgd import Loss, Settings, fit_linear, in_place, read_settings, stream
from fastuml._linear.sgd.rounds import fit_blocks
from fastuml._linear.sgd.state import SGDState, check_state, feature_deviations
from fastuml.costs import fit_cost

_LOSSES = {"hinge": Loss.HINGE, "logistic": Loss.LOGISTIC, "perceptron": Loss.PERCEPTRON}


def _has_probabilities(model: "MulticlassSGD") -> bool:
    if (loss := model._loss_name()) != "logistic":
        raise AttributeError(f"Probabilities need loss='logistic', not {loss!r}.")
    return True


class MulticlassSGD(LinearClassifier):
    r"""A linear classifier that knows what each mistake costs, fitted by SGD.

    With scores :math:`s = Wx + b`, it minimises the weighted mean loss plus `alpha` times a penalty
    on :math:`W`, on the features as given. The defaults need no scaler and no tuning. A step costs
    O(non-zeros × classes), and X is not copied if it is a C-ordered or CSR matrix of float32 or
    float64.

    Parameters
    ----------
    loss : {"auto", "hinge", "logistic", "perceptron"}, default="auto"
        "hinge" is :math:`\max_k (\text{cost}_{yk} + s_k - s_y)`. "logistic" is
        :math:`-\log \operatorname{softmax}(s)_y`: it learns probabilities without the costs, and
        predicts the class or action of least expected cost. "perceptron" is the hinge with no
        margin, and takes no cost and no penalty. "auto" is "logistic" if `cost` is given and
        `learning_rate` is "auto", and otherwise "hinge".
    cost : CostMatrix, array, dict or DataFrame, optional
        ``cost[true, predicted]``; see `fastuml.costs`. By default every mistake costs 1.
    alpha : float or "auto", default="auto"
        The strength of the penalty. "auto" is light, and follows the scale of X and of the costs.
    penalty : {"l2", "l1", "group", "nuclear"}, default="l2"
        "l2" keeps the weights small, "l1" sets single weights to zero, "group" drops whole
        features, and "nuclear" lowers the rank of the weights.
    feature_groups : sequence, optional
        For the penalty "group", a group label for each feature. By default each stands alone.
    epochs : int or "auto", default="auto"
        The passes over the data in `fit`. "auto" gives from 60 for small sets down to 3.
    learning_rate : float or "auto", default="auto"
        A number gives the textbook algorithm, whose step is that constant times the row's weight.
        "auto" centres and preconditions the rows, and sizes and decays the step itself.
    average : bool, default=False
        Whether to return the mean of the weights over the steps, instead of the last weights.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    fit_intercept : bool, default=True
        Whether to learn :math:`b`, which is never penalised.
    shuffle : bool, default=True
        Whether to visit the rows in a new random order in each epoch.
    random_state : int, Generator or RandomState, optional
        The seed of that order.
    n_jobs : int or None, default=-1
        The most threads to use; a large fit can use two. The result does not depend on it.
    verbose : bool, default=False
        Whether to show a progress bar with the mean loss.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    coef_ : ndarray of shape (classes, features)
        The weights, with two rows for two classes. They are float32 if X was.
    intercept_ : ndarray of shape (classes,)
        The intercepts.
    alpha_ : float
        The strength of the penalty that was used.
    n_iter_ : int
        The epochs of the latest call; `partial_fit` makes one.
    history_ : ndarray of shape (epochs,)
        The mean loss met in each of them, without the penalty.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (features,)
        Their names, if X was a frame whose column names are all strings.

    See Also
    --------
    fastuml.multiclass.MulticlassSVM : Solves the hinge to a proven accuracy.
    fastuml.multiclass.OneVsRest : One binary classifier for each class or label.

    References
    ----------
    Shalev-Shwartz and Ben-David (2014), *Understanding Machine Learning*, chapters 14 and 17.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = MulticlassSGD(random_state=0).fit(X[::2], y[::2])
    >>> round(model.score(X[1::2], y[1::2]), 2)
    0.98
    """

    _sgd_state: SGDState

    def __init__(
        self,
        loss: str = "auto",
        *,
        cost: CostLike = None,
        alpha: float | str = "auto",
        penalty: str = "l2",
        feature_groups: VectorLike = None,
        epochs: int | str = "auto",
        learning_rate: float | str = "auto",
        average: bool = False,
        class_weight: Any = None,
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.cost = cost
        self.alpha = alpha
        self.penalty = penalty
        self.feature_groups = feature_groups
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.average = average
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        sample_cost: MatrixLike = None,
        coef_init: MatrixLike = None,
        intercept_init: VectorLike = None,
    ) -> Self:
        """Fit the model, and forget any earlier fit.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The training rows.
        y : sequence of shape (rows,)
            The label of each row.
        sample_weight : sequence of float, optional
            The weight of each row. Rows of weight zero are as if absent.
        sample_cost : array of shape (rows, classes), optional
            In place of `cost`, what predicting each class costs for each row. With
            ``loss="hinge"`` these are the margins. With ``loss="auto"`` each row's mean cost
            weights its hinge instead, which also suits very uneven costs.
        coef_init : array of shape (classes, features), optional
            The weights to start from.
        intercept_init : array of shape (classes,), optional
            The intercepts to start from.

        Returns
        -------
        self
            The fitted estimator.
        """
        start = {"coef_init": coef_init, "intercept_init": intercept_init}
        return self._check_and_fit(X, y, sample_weight, sample_cost=sample_cost, **start)

    def partial_fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        classes: VectorLike = None,
        sample_weight: VectorLike = None,
        sample_cost: MatrixLike = None,
    ) -> Self:
        """Make one pass over a batch, going on from any earlier fit.

        Batches should arrive in no particular order of class. A batch that is refused leaves the
        model as it was.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The batch, which may be one row.
        y : sequence of shape (rows,)
            The label of each row.
        classes : sequence, optional
            Every label that may occur. The first call needs it, and a later call may add to it.
        sample_weight : sequence of float, optional
            The weight of each row.
        sample_cost : array of shape (rows, classes), optional
            As in `fit`.

        Returns
        -------
        self
            The updated estimator.

        Notes
        -----
        With 8,192 features or more, the penalty "l2" and no averaging, most batches change `coef_`
        and `intercept_` in place, in time that does not depend on the number of features. A
        `predict` on another thread may then read each weight as it was at any moment of the batch.
        To serve a fixed model meanwhile, give that thread ``copy.copy(model)``.
        """
        if isinstance(self.class_weight, str):
            raise ValueError(
                "partial_fit cannot see the whole class mix: give class_weight a dict."
            )
        return self._check_and_partial_fit(X, y, classes, sample_weight, sample_cost=sample_cost)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: MatrixLike) -> Array:
        """Estimate the probability of each class, under the logistic loss.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            The probabilities, in the order of `classes_`. Costs play no part in them.
        """
        return self._probabilities(X)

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
            The log-probabilities, in the order of `classes_`.
        """
        return self._log_probabilities(X)

    def _fit(self, data: Dataset, sample_cost: MatrixLike = None, **start: Any) -> State:
        settings = self._settings()
        if start.get("intercept_init") is not None and not settings.fit_intercept:
            raise ValueError("intercept_init needs fit_intercept=True.")
        data, margins, decisions = self._apply_costs(
            data.with_class_weight(self.class_weight), sample_cost
        )
        return fit_linear(data, margins, settings, _check_start(data, **start)) | decisions

    def _partial_fit(self, data: Dataset, sample_cost: MatrixLike = None) -> State:  # type: ignore[override]
        settings = self._settings()
        if not len(data := data.with_class_weight(self.class_weight)):
            return {}
        data, margins, decisions = self._apply_costs(data, sample_cost)
        if not self.__sklearn_is_fitted__():
            return stream.fit_batch(data, margins, settings) | decisions
        model, state = list(ready_weights(self)), self._sgd_state
        if len(data.classes) > len(self.classes_):
            positions = _data.locate_labels(self.classes_, data.classes)
            model, state = stream.add_classes(model, state, positions, len(data.classes))
        return stream.fit_batch(data, margins, settings, model, state) | decisions

    def _fit_blocks(self, blocks: Blocks) -> State:
        blocks = blocks.read(self._check_features, "classification", self.class_weight)
        _, margins, decisions = self._apply_costs(blocks.label_totals, None)  # type: ignore[arg-type]
        return fit_blocks(blocks, margins, self._settings()) | decisions

    def _loss_name(self) -> Any:
        """Margins cannot express uneven costs: for two classes they only shift the intercept."""
        if not is_auto(self.loss):
            return self.loss
        return "logistic" if self.cost is not None and is_auto(self.learning_rate) else "hinge"

    def _apply_costs(
        self, data: Dataset, sample_cost: MatrixLike
    ) -> tuple[Dataset, Margins, State]:
        """What to train on, and the fitted attributes by which to decide."""
        cost = fit_cost(self.cost, data)
        if sample_cost is None and self._loss_name() != "hinge":
            return data, check_margins(data), describe_decisions(data.classes, cost)
        if self.loss not in ("auto", "hinge"):
            raise ValueError(f"sample_cost needs loss='hinge', not {self.loss!r}.")
        margins = check_margins(data, cost, sample_cost)
        if margins.by_row and is_auto(self.loss) and is_auto(self.learning_rate):
            data, margins = _weigh_by_cost(data, margins)
        return data, margins, describe_decisions(data.classes)

    def _settings(self) -> Settings:
        _data.check_choice(self.loss, "loss", ["auto", *_LOSSES])
        settings = read_settings(self, _LOSSES[self._loss_name()], self.n_jobs)
        if self.feature_groups is not None:
            if settings.penalty != "group":
                raise ValueError(f"feature_groups needs penalty='group', not {self.penalty!r}.")
            groups = _data.factorize(self.feature_groups, name="feature_groups")[1]
            settings = settings._replace(groups=groups)
        if settings.loss != Loss.PERCEPTRON:
            return settings
        if settings.alpha or settings.penalty != "l2" or self.cost is not None:
            raise ValueError("loss='perceptron' takes no alpha, penalty or cost; 'hinge' does.")
        return settings._replace(alpha=0.0)

    @property
    def _feature_deviations(self) -> Array:
        """By which `top_features` compares weights."""
        return feature_deviations(self._sgd_state, self.n_features_in_)

    def _check_fit(self) -> None:
        super()._check_fit()
        check_state(self._sgd_state, len(self.classes_), self.n_features_in_)

    def __getstate__(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return super().__getstate__()
        detached = self._fitted()
        detached.__dict__ = in_place.detach(detached.__dict__)
        return super(MulticlassSGD, detached).__getstate__()


def _weigh_by_cost(data: Dataset, margins: Margins) -> tuple[Dataset, Margins]:
    """Move each row's mean cost from its margins to its weight."""
    costs: Any = margins.values
    means = costs.sum(axis=1) / (costs.shape[1] - 1)
    if not len(rows := data.rows[means[data.rows] > 0]):
        return data, margins
    weights = means if data.weights is None else means * data.weights
    # A class stays even if its mistakes are all free.
    weighted = replace(data, y=data.codes, labels=data.classes, keeps_labels=True, pieces=())
    relative = costs / np.where(means > 0, means, 1)[:, None]
    return replace(weighted, weights=weights, subset=rows), Margins(relative, by_row=True)


def _check_start(
    data: Dataset, coef_init: MatrixLike = None, intercept_init: MatrixLike = None
) -> list[Array] | None:
    """[coef, intercept] with zeros for the one not given, or None if neither is."""
    if coef_init is None and intercept_init is None:
        return None
    start, shape = [], (len(data.classes), data.n_features)
    for name, given, wanted in [
        ("coef_init", coef_init, shape),
        ("intercept_init", intercept_init, shape[:1]),
    ]:
        values = np.zeros(wanted) if given is None else _data.check_numbers(given, name)
        if values.shape != wanted:
            raise ValueError(f"{name} must have shape {wanted}, not {values.shape}.")
        start.append(values)
    return start
