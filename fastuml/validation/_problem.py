"""The data of a validation through the gate, and the loss by which answers are judged."""

from collections.abc import Callable, Iterator, Mapping, Set, Sized
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier, is_regressor

from fastuml._core.parts import Answer, Method, Sample
from fastuml._data import (
    check_choice,
    check_length,
    check_numbers,
    check_sample_weight,
    encode_labels,
    factorize,
)
from fastuml._data.targets import check_targets, resolve_task
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.costs import parse_cost

LossLike: TypeAlias = str | Callable[[Array, Array], VectorLike] | None

# As in scikit-learn's log loss. Otherwise one class that a fold lacks makes every risk infinite.
_LEAST_LOG_PROBABILITY = float(np.log(np.finfo(float).eps))


def find_task(estimator: Any, y: VectorLike, cost: CostLike) -> str:
    """Return "classification", "regression" or "density"."""
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise TypeError(f"estimator must be an instance with a fit method, not {estimator!r}.")
    supervised = is_classifier(estimator) or is_regressor(estimator)
    if not supervised and hasattr(estimator, "score_samples"):
        return "density"
    return resolve_task("auto", y, estimator=estimator, cost=cost)


def check_sample(
    task: str, X: MatrixLike, y: VectorLike, sample_weight: VectorLike, groups: VectorLike
) -> Sample:
    """Check all but the values of X, which only the estimator can judge."""
    if isinstance(X, Iterator):
        X = list(X)
    elif not hasattr(X, "__getitem__") and hasattr(X, "__array__"):
        X = np.asarray(X)
    if isinstance(X, str | bytes | Mapping) and not hasattr(X, "tocsr"):
        raise ValueError(f"X must be a sequence of rows, not a single {type(X).__name__}.")
    n_rows = count_rows(X)
    labels = None
    if task == "classification":
        labels, y = encode_labels(y)
        check_length(y, n_rows, "y")
    elif task == "regression":
        targets = check_targets(y, n_rows)
        y = targets.values[:, 0] if targets.is_vector else targets.values
    if groups is not None:
        groups = factorize(groups, name="groups")[1]
        check_length(groups, n_rows, "groups")
    weights = check_sample_weight(sample_weight, n_rows)
    return Sample(X, None if task == "density" else y, labels, weights, groups)


def count_rows(X: MatrixLike) -> int:
    shape = X.shape if hasattr(X, "shape") else (len(X),) if isinstance(X, Sized) else ()
    if not shape or isinstance(X, Set):
        raise ValueError(f"X must be a sequence of rows, not a {type(X).__name__}.")
    if not shape[0]:
        raise ValueError(f"X has 0 sample(s) (shape={shape}) while a minimum of 1 is required.")
    return int(shape[0])


def counted_rows(sample: Sample) -> Array:
    """The positions of the rows of positive weight."""
    weights = sample.weights
    return np.arange(count_rows(sample.X)) if weights is None else np.flatnonzero(weights)


class Loss:
    """Calling it gives the loss of an answer on each of `rows` of the sample."""

    name: str
    method: Method = "predict"

    def __init__(self, sample: Sample) -> None:
        self.y: Any = sample.y
        self.labels: Any = sample.labels
        self.weights = sample.weights

    def __call__(self, answer: Answer, rows: Array) -> Array:
        raise NotImplementedError

    def baseline(self) -> float | None:
        """The risk of the best constant answer, where that is known."""
        return None

    def _class_shares(self) -> Array:
        totals = np.bincount(self.y, self.weights, len(self.labels))
        return np.asarray(totals / totals.sum())


class Cost(Loss):
    def __init__(self, sample: Sample, cost: CostLike) -> None:
        super().__init__(sample)
        self.name = "error rate" if cost is None else "expected cost"
        self.matrix, outcomes, self.largest = None, self.labels, 1.0
        if cost is not None:
            whole = parse_cost(cost, self.labels)
            whole.select(self.labels)  # it names a label that is missing
            self.matrix, outcomes = whole.values[locate(self.labels, whole.labels)], whole.outcomes
            self.largest = float(whole.values.max())
        self.outcomes = outcomes

    def __call__(self, answer: Answer, rows: Array) -> Array:
        choices = locate(answer.names, self.outcomes)[answer.values]
        if choices.min() < 0:
            stray = np.asarray(answer.names, object)[answer.values[choices.argmin()]]
            raise ValueError(
                f"The model predicted {stray!r}, which is neither a label of y nor a column of "
                "cost. If it is an action, pass the model's cost to the validation too."
            )
        if self.matrix is None:
            return np.asarray(choices != self.y[rows], np.float64)
        return np.asarray(self.matrix[self.y[rows], choices])

    def baseline(self) -> float:
        shares = self._class_shares()
        return float(1 - shares.max() if self.matrix is None else (shares @ self.matrix).min())


class SquaredError(Loss):
    """With several targets, the mean over them."""

    name = "squared error"

    def __call__(self, answer: Answer, rows: Array) -> Array:
        truth = self.y[rows].reshape(len(rows), -1)
        return np.asarray(np.square(answer.values.reshape(truth.shape) - truth).mean(axis=1))

    def baseline(self) -> float:
        deviations = self.y - np.average(self.y, axis=0, weights=self.weights)
        return float(np.average(deviations**2, axis=0, weights=self.weights).mean())


class LabelLogLoss(Loss):
    name = "log loss"
    method = "predict_log_proba"

    def __call__(self, answer: Answer, rows: Array) -> Array:
        columns = locate(self.labels, answer.names)[self.y[rows]]
        logs = np.where(columns < 0, -np.inf, answer.values[np.arange(len(rows)), columns])
        return -np.maximum(logs, _LEAST_LOG_PROBABILITY, dtype=np.float64)

    def baseline(self) -> float:
        shares = self._class_shares()
        return float(-shares[shares > 0] @ np.log(shares[shares > 0]))


class RowLogLoss(Loss):
    name = "log loss"
    method = "score_samples"

    def __call__(self, answer: Answer, rows: Array) -> Array:
        return -np.asarray(answer.values, np.float64)


class UserLoss(Loss):
    name = "loss"

    def __init__(self, sample: Sample, function: Callable[[Array, Array], VectorLike]) -> None:
        super().__init__(sample)
        self.function = function

    def __call__(self, answer: Answer, rows: Array) -> Array:
        truth, predicted = self.y[rows], answer.values
        if answer.names is not None:
            truth, predicted = self.labels[truth], answer.names[predicted]
        losses = check_numbers(self.function(truth, predicted), "The result of loss")
        if losses.shape[:1] != (len(rows),):
            raise ValueError(
                f"loss must return a value for each of the {len(rows)} rows, as "
                f"`lambda y, predicted: abs(y - predicted)` does, but gave shape {losses.shape}."
            )
        return np.asarray(losses.reshape(len(rows), -1).mean(axis=1))


def choose_loss(task: str, sample: Sample, cost: CostLike, loss: LossLike) -> Loss:
    allowed = {"classification": ("cost", "log"), "regression": ("squared",), "density": ("log",)}
    if callable(loss) and task != "density":
        name = "a function"
    else:
        given = allowed[task][0] if loss is None else loss
        name = check_choice(given, f"For {task}, loss", allowed[task])
    if name == "cost":
        return Cost(sample, cost)
    if cost is not None:
        raise ValueError(f"cost has no use when the loss is {name}. Give one or the other.")
    if callable(loss):
        return UserLoss(sample, loss)
    kinds = {"classification": LabelLogLoss, "regression": SquaredError, "density": RowLogLoss}
    return kinds[task](sample)


def locate(names: Any, known: Any) -> Array:
    """The position of each of `names` in `known`, or -1."""
    if np.array_equal(names, known[: len(names)]):
        return np.arange(len(names))
    positions = {name: position for position, name in enumerate(known.tolist())}
    return np.array([positions.get(name, -1) for name in names.tolist()])
