"""Stochastic gradient descent for any joint feature map, given as plain Python functions."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastuml import _data
from fastuml._core.estimator import Estimator
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.types import Array, Matrix, MatrixLike, Seed, VectorLike
from fastuml._linear.moments import count_columns
from fastuml._linear.sgd.descent import Lane, Workload
from fastuml._linear.sgd.plan import Plan, Settings
from fastuml._linear.storage import aligned_zeros
from fastuml._linear.threads import runner
from fastuml.structured._examples import Examples, check_outputs, group_rows
from fastuml.structured._settings import check_settings

if TYPE_CHECKING:
    from fastuml.structured._jit.task import Task

_SAMPLE_SIZE = 256  # examples from which to judge the size of a loss


class StructuredSGD(Estimator):
    """A linear model of any output that you can describe, score and search, fitted by SGD.

    It predicts the y that maximises w · Ψ(x, y), and minimises ``alpha`` times a penalty on w plus
    the weighted mean of the structured hinge,

        max over z of  loss(y, z) + w · Ψ(x, z) − w · Ψ(x, y).

    A step is w ← w − η (Ψ(x, ẑ) − Ψ(x, y)), with ẑ the maximiser. Besides `argmax`, it costs the
    non-zeros of Ψ. Numba compiles the three functions into the loop, once in each process, and
    checks every index. `block_map` and `taxonomy_map` give ready sets of them.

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
    alpha, penalty, epochs, learning_rate, average, shuffle, random_state, n_jobs, verbose
        As in `MulticlassSGD` with no intercept. "group" and "nuclear" need w to be a matrix.

    Attributes
    ----------
    coef_ : array
        w. It is float32 if X was.
    classes_ : array, if `classes` was given
    alpha_ : float
    n_iter_ : int
    history_ : array of shape (epochs,)
        The mean hinge met in each epoch, without the penalty.
    n_features_in_, feature_names_in_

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
        n_jobs: int | None = 2,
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

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        lengths: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> Self:
        """Fit anew.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
        y : array of shape (rows,) or (rows, outputs)
        lengths : sequence of int, optional
            Groups consecutive rows into examples of these sizes, whose x and y are then slices of
            X and y. By default each row is an example.
        sample_weight : sequence of float, optional
            One for each example. Those of weight zero are as if absent.
        """
        features = _data.check_features(X)
        settings = check_settings(self, fit_intercept=False)
        shape, classes = self._shape(features, settings), self._classes()
        inputs = group_rows(features, lengths)
        weights = _data.check_sample_weight(sample_weight, len(inputs))
        rows = inputs.rows_that_count(weights)
        outputs = check_outputs(y, classes, inputs, rows)
        coef, alpha, losses = _train(self._task(), inputs, outputs, weights, shape, settings)
        self._replace_fit(
            coef_=coef,
            alpha_=alpha,
            n_iter_=len(losses),
            history_=losses,
            **({} if classes is None else {"classes_": classes}),
            _no_outputs=outputs.values[:0].copy(),
            _gives_bools=classes is None and np.asarray(y).dtype == bool,
            _needs_lengths=lengths is not None,
            **_data.describe_columns(X, features.shape[1]),
            _fingerprint=take_fingerprint(features, rows),
        )
        return self

    def predict(self, X: MatrixLike, lengths: VectorLike = None) -> Array:
        """The output of highest score for each example, laid out as y was in `fit`."""
        outputs = self._predict(X, lengths).values
        if "classes_" in vars(self):
            return self.classes_[outputs]  # type: ignore[no-any-return]
        return outputs.astype(bool) if self._gives_bools else outputs  # type: ignore[no-any-return]

    def score(
        self,
        X: MatrixLike,
        y: VectorLike,
        lengths: VectorLike = None,
        sample_weight: VectorLike = None,
    ) -> float:
        """Minus the mean `loss` of the predictions, so that higher is better."""
        predicted = self._predict(X, lengths)
        truth = check_outputs(y, vars(self).get("classes_"), predicted)
        if truth.values.shape != predicted.values.shape:
            raise ValueError(
                f"y has shape {truth.values.shape}, but predictions have {predicted.values.shape}."
            )
        weights = _data.check_sample_weight(sample_weight, len(truth))
        return 0 - float(np.average(self._task().compare(truth, predicted), weights=weights))

    def _predict(self, X: MatrixLike, lengths: VectorLike) -> Examples:
        features = self._fitted()._check_query(X)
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
        a_weight = X.dtype.itemsize + 32 * settings.average + 32 * (settings.penalty != "l2")
        _data.require_memory(
            math.prod(shape) * a_weight + 160 * shape[-1],
            f"A model of {math.prod(shape):,} weights",
            "Use float32, or hash the features into fewer weights.",
        )
        return shape

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _train(
    task: "Task",
    X: Examples,
    Y: Examples,
    weights: Array | None,
    shape: tuple[int, ...],
    settings: Settings,
) -> tuple[Array, float, Array]:
    """The weights, `alpha`, and the mean loss of each epoch."""
    dtype, size = X.values.dtype, math.prod(shape)

    def zeros() -> Array:
        order = "C" if isinstance(X.values, np.ndarray) else "F"
        return aligned_zeros(size, dtype).reshape(shape, order=order)  # type: ignore[call-overload, no-any-return]

    def new_lane() -> Lane:
        lag = zeros() if settings.average else None
        return task.lane(X, Y, weights, zeros(), plan.scale(dtype), lag)

    rows = np.arange(len(X)) if weights is None else np.flatnonzero(weights)
    origin = zeros()
    moments = task.survey(X, Y, rows, weights, origin)
    # At w = 0 the hinge is the largest loss, and a step of 0 measures it.
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_SIZE), dtype=np.intp)]
    loss_scale = task.lane(X, Y, None, origin).step(sample, 0, 0) / len(sample) or 1.0
    plan = Plan(settings, moments, size // shape[-1], loss_scale)
    # As for a classifier, argmax is taken to score Ψ once for each value that y can have.
    values = Y.values.ravel()
    n_choices = 2 if values.dtype.kind == "f" else len(_data.factorize(values)[0])
    n_weights = size // shape[-1] * count_columns(moments)
    workload = Workload(len(rows), n_choices * moments["non_zeros"] / len(rows), n_weights)
    with runner(settings.n_threads) as run:
        result = plan.descend(new_lane, rows, workload, run)
    return result.model[0].reshape(shape), plan.alpha, result.losses / moments["weight"]
