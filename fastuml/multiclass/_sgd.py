"""Cost-sensitive multiclass learning by stochastic gradient descent."""

from dataclasses import replace
from typing import Any, Self

from sklearn.utils.metaestimators import available_if

from fastuml import _data
from fastuml._core.blocks import Blocks
from fastuml._core.decisions import describe_decisions
from fastuml._core.parts import Shortcut
from fastuml._core.threads import count_threads
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, Seed, VectorLike
from fastuml._kernels.sgd import Loss
from fastuml._linear.classifier import LinearClassifier, require_two_classes
from fastuml._linear.problem import Problem
from fastuml._linear.sgd.penalties import PENALTIES
from fastuml._linear.sgd.plan import Settings, read_settings
from fastuml._linear.sgd.progress import Progress
from fastuml._linear.sgd.training import train, train_online
from fastuml.costs import fit_cost
from fastuml.multiclass._folds import in_place_shortcut
from fastuml.multiclass._problem import check_start, hinge_problem

_LOSSES = {"hinge": Loss.HINGE, "logistic": Loss.LOGISTIC, "perceptron": Loss.PERCEPTRON}


def _has_probabilities(model: "MulticlassSGD") -> bool:
    if model.loss != "logistic":
        raise AttributeError(f"Probabilities need loss='logistic', not {model.loss!r}.")
    return True


class MulticlassSGD(LinearClassifier):
    """A linear classifier that knows what each mistake costs, fitted by SGD.

    With scores s = Wx + b, it minimises the weighted mean loss plus ``alpha`` times a penalty on
    W, on the features as given. A step costs O(non-zeros × classes), and X is not copied if it is
    a C-ordered or CSR matrix of float32 or float64. The defaults need no scaler and no tuning.

    Parameters
    ----------
    loss : {"hinge", "logistic", "perceptron"}
        "hinge" is max over k of (cost[y, k] + s[k] − s[y]). "logistic" is −log softmax(s)[y]: it
        learns probabilities without the costs, and predicts the class or action of least expected
        cost. "perceptron" is the hinge with no margin, and takes no cost and no penalty.
    cost : CostMatrix, array, dict or DataFrame, optional
        ``cost[true, predicted]``; see `fastuml.costs`. By default every mistake costs 1.
    alpha : float or "auto"
        The strength of the penalty. "auto" is light, and follows the scale of X and of the costs.
    penalty : {"l2", "l1", "group", "nuclear"}
        ‖W‖²/2; Σ|W[k, j]|, for sparse weights; Σ‖W[:, group]‖, to drop whole features; or the
        sum of the singular values, for low rank.
    feature_groups : sequence, optional
        For "group": a group label for each feature. By default each feature stands alone.
    epochs : int or "auto"
        Passes over the data in `fit`. "auto" gives from 60 for small sets down to 3.
    learning_rate : float or "auto"
        A number is the textbook algorithm: that constant step times the row's weight. "auto"
        centres and preconditions the rows, and sizes and decays the step itself.
    average : bool
        Return the mean of the weights over all steps, instead of the last.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    fit_intercept, shuffle : bool
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; a large fit can use two. The result does not depend on it.
    verbose : bool
        Show a progress bar with the mean loss.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    coef_ : array of shape (classes, features)
        Also for two classes. It is float32 if X was.
    intercept_ : array of shape (classes,)
    alpha_ : float
    n_iter_ : int
        The epochs of the latest call; `partial_fit` makes one.
    history_ : array of shape (epochs,)
        The mean loss met in each of them, without the penalty.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = MulticlassSGD(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    _progress: Progress

    def __init__(
        self,
        loss: str = "hinge",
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
        n_jobs: int | None = 2,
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
        """Fit anew.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
        y : sequence of labels
        sample_weight : sequence of float, optional
            Rows of weight zero are as if absent.
        sample_cost : array of shape (rows, classes), optional
            For the hinge, in place of `cost`: what predicting each class costs for each row.
        coef_init, intercept_init : arrays shaped like `coef_` and `intercept_`, optional
        """
        features = _data.check_features(X, allow_bytes=True)
        labelling = _data.check_labelling(
            y, features.shape[0], sample_weight, class_weight=self.class_weight
        )
        if intercept_init is not None and not self.fit_intercept:
            raise ValueError("intercept_init needs fit_intercept=True.")
        start = check_start(coef_init, intercept_init, (len(labelling.classes), features.shape[1]))
        self._replace_fit(
            **self._fit_checked(features, labelling, sample_cost, start),
            **_data.describe_columns(X, features.shape[1]),
            _fingerprint=take_fingerprint(features, labelling.rows),
        )
        return self

    def partial_fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        classes: VectorLike = None,
        sample_weight: VectorLike = None,
        sample_cost: MatrixLike = None,
    ) -> Self:
        """Make one pass over a batch, which may be one row, going on from any earlier fit.

        The first call needs all the `classes`. Batches should arrive in no particular order of
        class. A batch that is refused leaves the model as it was.
        """
        fitted = self.__sklearn_is_fitted__()
        features = _data.check_features(X, allow_bytes=True)
        if fitted:
            _data.check_columns(self, X, features.shape[1])
        settings = self._settings(features.shape[1])
        if isinstance(self.class_weight, str):
            raise ValueError(
                "partial_fit cannot see the whole class mix: give class_weight a dict."
            )
        classes = _data.declared_classes(classes, self.classes_ if fitted else None)
        labelling = _data.check_labelling(
            y, features.shape[0], sample_weight, class_weight=self.class_weight, classes=classes
        )
        problem, decisions = self._problem(features, labelling, sample_cost)
        if not len(problem.rows):
            return self
        earlier = None
        if fitted:
            earlier = self._progress.copy()
            earlier["coef"], earlier["intercept"] = self._weights()
        self._update_fit(
            **_describe(train_online(problem, settings, earlier)),
            **decisions,
            **({} if fitted else _data.describe_columns(X, features.shape[1])),
            _fingerprint=take_fingerprint(features, labelling.rows, vars(self).get("_fingerprint")),
        )
        return self

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: MatrixLike) -> Array:
        """The probability of each class (rows, classes). Costs play no part in it."""
        return self._probabilities(X)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: MatrixLike) -> Array:
        """The logarithm of `predict_proba`, computed without underflow."""
        return self._log_probabilities(X)

    def _fit_checked(
        self,
        X: Matrix,
        labelling: _data.Labelling,
        sample_cost: MatrixLike = None,
        start: list[Array] | None = None,
    ) -> dict[str, Any]:
        """The fitted attributes that come from training."""
        settings = self._settings(X.shape[1])
        problem, decisions = self._problem(X, labelling, sample_cost)
        return _describe(train(problem, settings, start)) | decisions

    def _fit_blocks(self, blocks: Blocks) -> None:
        from fastuml.multiclass._blocks import fit_sgd

        self._replace_fit(**fit_sgd(self, blocks))

    def _fold_shortcut(self) -> Shortcut:
        return in_place_shortcut(self, allow_bytes=True)

    def _problem(
        self, X: Matrix, labelling: _data.Labelling, sample_cost: MatrixLike
    ) -> tuple[Problem, dict[str, Any]]:
        """What to train on, and the fitted attributes by which to decide."""
        cost = fit_cost(self.cost, labelling)
        if self.loss == "hinge":
            return hinge_problem(X, labelling, cost, sample_cost), describe_decisions(
                labelling.classes
            )
        if sample_cost is not None:
            raise ValueError(f"sample_cost needs loss='hinge', not {self.loss!r}.")
        require_two_classes(labelling)
        return Problem(X, labelling), describe_decisions(labelling.classes, cost)

    def _settings(self, n_features: int) -> Settings:
        loss = _LOSSES[_data.check_choice(self.loss, "loss", _LOSSES)]
        penalty = _data.check_choice(self.penalty, "penalty", PENALTIES)
        groups = None
        if self.feature_groups is not None:
            if penalty != "group":
                raise ValueError(f"feature_groups needs penalty='group', not {penalty!r}.")
            groups = _data.factorize(self.feature_groups, name="feature_groups")[1]
            if len(groups) != n_features:
                raise ValueError(
                    f"feature_groups has {len(groups)} labels for {n_features} features."
                )
        settings = read_settings(
            self,
            loss,
            penalty=penalty,
            groups=groups,
            average=_data.check_flag(self.average, "average"),
            fit_intercept=_data.check_flag(self.fit_intercept, "fit_intercept"),
            n_threads=count_threads(self.n_jobs),
        )
        if loss != Loss.PERCEPTRON:
            return settings
        if settings.alpha or penalty != "l2" or self.cost is not None:
            raise ValueError("loss='perceptron' takes no alpha, penalty or cost; 'hinge' does.")
        return replace(settings, alpha=0.0)


def _describe(progress: Progress) -> dict[str, Any]:
    return {
        "coef_": progress["coef"],
        "intercept_": progress["intercept"],
        "alpha_": progress["alpha"],
        "n_iter_": len(progress["losses"]),
        "history_": progress["losses"],
        "_progress": progress,
    }
