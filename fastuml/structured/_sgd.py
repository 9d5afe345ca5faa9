"""Stochastic gradient descent for any joint feature map, given as plain Python functions."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastuml import _data
from fastuml._core.estimator import Estimator, State
from fastuml._core.storage import require_array
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix, MatrixLike, Seed, VectorLike
from fastuml._linear.packing import PackedZeros
from fastuml._linear.sgd import Loss, Settings, fit_sgd, read_settings
from fastuml.structured._examples import Examples, check_outputs, group_rows

if TYPE_CHECKING:
    from fastuml.structured._jit.task import Task


class StructuredSGD(PackedZeros, Estimator):
    r"""A linear model of any output that you can describe, score and search, fitted by SGD.

    It predicts the :math:`y` that maximises :math:`w \cdot \Psi(x, y)`, and minimises `alpha` times
    a penalty on :math:`w` plus the weighted mean of the structured hinge,

    .. math:: \max_z \text{loss}(y, z) + w \cdot \Psi(x, z) - w \cdot \Psi(x, y).

    Besides `argmax`, a step costs the non-zeros of :math:`\Psi`. Numba compiles the three functions
    into the loop, once in each process, and checks every index. `block_map` and `taxonomy_map` give
    ready sets of them. There is no intercept.

    Parameters
    ----------
    joint_features : function (x, y, psi)
        Describes Ψ(x, y) by calling ``psi.add(place, values, factor=1)`` for each term. `values` is
        a number, or a vector such as x that starts at `place`. If w is a matrix, `place` is a row
        of it, to be filled by a vector, or (row, column).
    loss : function (y, predicted)
        Returns a number, which is never negative and is 0 if the two are equal.
    argmax : function (w, x, y)
        Returns the z that maximises loss(y, z) + w · Ψ(x, z). In `predict` y is None, and the loss
        is to be left out. ``w @ x`` works for dense and sparse x.
    n_weights : int or (int, int)
        The shape of w, in which -1 stands for the number of features.
    classes : sequence, optional
        The labels that y may hold. The functions then see their sorted positions. By default
        y holds numbers, which they see as they are.
    alpha : float or "auto", default="auto"
        The strength of the penalty. "auto" is light, and follows the scale of the features.
    penalty : {"l2", "l1", "group", "nuclear"}, default="l2"
        The penalty, as in `MulticlassSGD`. "group" and "nuclear" need w to be a matrix.
    epochs : int or "auto", default="auto"
        The passes over the data.
    learning_rate : float or "auto", default="auto"
        A number gives the textbook algorithm. "auto" needs no scaler.
    average : bool, default=False
        Whether to return the mean of the weights over the steps, instead of the last weights.
    shuffle : bool, default=True
        Whether to visit the examples in a new random order in each epoch.
    random_state : int, Generator or RandomState, optional
        The seed of that order.
    n_jobs : int or None, default=-1
        The most threads to use; a large fit can use two. The result does not depend on it.
    verbose : bool, default=False
        Whether to show a progress bar with the mean loss.

    Attributes
    ----------
    coef_ : ndarray
        The weights w, of shape `n_weights`. They are float32 if X was.
    classes_ : ndarray
        The sorted `classes`, if they were given.
    alpha_ : float
        The strength of the penalty that was used.
    n_iter_ : int
        The number of epochs.
    history_ : ndarray of shape (epochs,)
        The mean loss met in each epoch, without the penalty.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (features,)
        Their names, if X was a frame whose column names are all strings.

    See Also
    --------
    fastuml.structured.ChainTagger : Sequences of labels, with nothing to write or compile.
    fastuml.structured.taxonomy_map : The three functions for a tree of classes.

    References
    ----------
    Shalev-Shwartz and Ben-David (2014), *Understanding Machine Learning*, section 17.3.

    Examples
    --------
    Choose the largest of three numbers:

    >>> def joint_features(x, y, psi):
    ...     psi.add(0, x[y])
    >>> def loss(y, predicted):
    ...     return y != predicted
    >>> def argmax(w, x, y):
    ...     scores = w[0] * x
    ...     if y is not None:
    ...         scores[y] -= 1
    ...     return scores.argmax()
    >>> model = StructuredSGD(joint_features, loss, argmax, n_weights=1)
    >>> model.fit([[3, 1, 2], [0, 5, 4]], [0, 1]).predict([[1, 2, 9]])
    array([2])
    """

    coef_: Array
    classes_: Array
    _no_outputs: Array  # with no rows, but the type and further shape of y
    _gives_bools: bool
    _needs_lengths: bool

    def __init__(
        self,
        joint_features: Callable[..., Any],
        loss: Callable[..., Any],
        argmax: Callable[..., Any],
        n_weights: int | tuple[int, int],
        *,
        classes: VectorLike = None,
        alpha: float | str = "auto",
        penalty: str = "l2",
        epochs: int | str = "auto",
        learning_rate: float | str = "auto",
        average: bool = False,
        shuffle: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.joint_features = joint_features
        self.loss = loss
        self.argmax = argmax
        self.n_weights = n_weights
        self.classes = classes
        self.alpha = alpha
        self.penalty = penalty
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.average = average
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(  # type: ignore[override]
        self,
        X: MatrixLike,
        y: VectorLike,
        lengths: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> Self:
        """Fit the model, and forget any earlier fit.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The inputs.
        y : array of shape (rows,) or (rows, outputs)
            The true outputs.
        lengths : sequence of int, optional
            Groups consecutive rows into examples of these sizes, whose x and y are then slices of
            X and y. By default each row is an example.
        sample_weight : sequence of float, optional
            The weight of each example. Those of weight zero are as if absent.

        Returns
        -------
        self
            The fitted estimator.
        """
        gives_bools = self.classes is None and np.asarray(y).dtype == bool
        return self._check_and_fit(X, y, sample_weight, lengths, gives_bools=gives_bools)

    def predict(self, X: MatrixLike, lengths: VectorLike = None) -> Array:
        """Find the output of highest score for each example.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The inputs.
        lengths : sequence of int, optional
            The number of rows in each example, if `fit` was given them.

        Returns
        -------
        ndarray of shape (rows,) or (rows, outputs)
            The outputs, laid out as y was in `fit`.
        """
        outputs: Array = (model := self._fitted())._predict(X, lengths).values
        if "classes_" in vars(model):
            return model.classes_[outputs]
        return outputs.astype(bool) if model._gives_bools else outputs

    def score(
        self,
        X: MatrixLike,
        y: VectorLike,
        lengths: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> float:
        """Measure minus the mean `loss` of the predictions, so that higher is better.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The inputs.
        y : array of shape (rows,) or (rows, outputs)
            The true outputs.
        lengths : sequence of int, optional
            The number of rows in each example, if `fit` was given them.
        sample_weight : sequence of float, optional
            The weight of each example.

        Returns
        -------
        float
            Minus the weighted mean loss.
        """
        predicted = (model := self._fitted())._predict(X, lengths)
        truth = check_outputs(y, vars(model).get("classes_"), predicted)
        if truth.values.shape != predicted.values.shape:
            raise ValueError(
                f"y has shape {truth.values.shape}, but predictions have {predicted.values.shape}."
            )
        weights = _data.check_sample_weight(sample_weight, len(truth))
        return 0 - float(np.average(model._task().compare(truth, predicted), weights=weights))

    def _check_dataset(  # type: ignore[override]
        self, features: Any, y: VectorLike, sample_weight: VectorLike, lengths: VectorLike
    ) -> Dataset:
        """Its `y` holds the outputs as `Examples`, with a weight for each."""
        inputs, classes = group_rows(features, lengths), self._classes()
        weights = _data.check_sample_weight(sample_weight, len(inputs))
        rows = inputs.rows_that_count(weights)
        outputs = replace(check_outputs(y, classes, inputs, rows), weights=weights)
        return Dataset(features, outputs, classes, subset=rows)

    def _fit(self, data: Dataset, gives_bools: bool) -> State:  # type: ignore[override]
        from fastuml.structured._jit.objective import PsiObjective

        settings = read_settings(self, Loss.HINGE, self.n_jobs)._replace(fit_intercept=False)
        shape, outputs = self._shape(data.X, settings), data.y
        objective = PsiObjective(self._task(), Examples(data.X, outputs.starts), outputs, shape)
        state = fit_sgd(objective, settings).describe()
        return state | {
            "coef_": state["coef_"].reshape(shape),
            **({} if data.labels is None else {"classes_": data.labels}),
            "_no_outputs": outputs.values[:0].copy(),
            "_gives_bools": gives_bools,
            "_needs_lengths": outputs.starts is not None,
        }

    def _check_fit(self) -> None:
        shape = (None,) * min(max(np.ndim(self.coef_), 1), 2)
        require_array(self.coef_, "coef_", shape, np.float32, np.float64)

    def _predict(self, X: MatrixLike, lengths: VectorLike) -> Examples:
        features = self._check_query(X)
        if (lengths is not None) != self._needs_lengths:
            raise ValueError("Pass lengths either to both fit and predict, or to neither.")
        inputs, like = group_rows(features, lengths), self._no_outputs
        values = np.empty((features.shape[0], *like.shape[1:]), like.dtype)
        outputs, task = Examples(values, inputs.starts), self._task()
        # Numba multiplies only arrays of one type.
        task.predict(inputs, np.asarray(self.coef_, features.dtype), outputs)
        if (
            "classes_" in vars(self)
            and (bad := (values < 0) | (values >= len(self.classes_))).any()
        ):
            raise IndexError(
                f"{task.argmax.title} returned {values[bad][0]}, which is no position in classes."
            )
        return outputs

    def _task(self) -> "Task":
        from fastuml.structured._jit.task import Task

        return Task(self.joint_features, self.loss, self.argmax)

    def _classes(self) -> Array | None:
        if self.classes is None:
            return None
        classes, codes = _data.factorize(self.classes, name="classes")
        if len(classes) < len(codes):
            raise ValueError(f"classes names {classes.item(np.bincount(codes).argmax())!r} twice.")
        return classes

    def _shape(self, X: Matrix, settings: Settings) -> tuple[int, ...]:
        given = self.n_weights
        sizes = given if isinstance(given, tuple | list) and len(given) == 2 else [given]
        shape = tuple(
            _data.check_integer(X.shape[1] if np.array_equal(size, -1) else size, "n_weights")
            for size in sizes
        )
        if len(shape) == 1 and settings.penalty in ("group", "nuclear"):
            raise ValueError(f"penalty={settings.penalty!r} needs n_weights=(rows, columns).")
        bytes_per_weight = (
            X.dtype.itemsize + 32 * settings.average + 32 * (settings.penalty != "l2")
        )
        _data.require_memory(
            math.prod(shape) * bytes_per_weight + 160 * shape[-1],
            f"A model of {math.prod(shape):,} weights",
            "Use float32, or hash the features into fewer weights.",
        )
        return shape

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags
