"""The losses by which a model's answers are judged, row by row."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastuml._core.estimator import Estimator
from fastuml._core.foreign import split_pipeline
from fastuml._data import check_choice, check_numbers
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, CostLike, VectorLike
from fastuml.costs import CostMatrix, parse_cost

LossLike: TypeAlias = str | Callable[[Array, Array], VectorLike] | None

Method: TypeAlias = Literal["predict", "predict_log_proba", "scores", "score_samples"]
"""An estimator's method, or "scores" for a classifier's own scores (rows, classes)."""

# As in scikit-learn's log loss. Otherwise one class that a fold lacks makes every risk infinite.
_MIN_LOG_PROBABILITY = float(np.log(np.finfo(float).eps))
_NEGATED_PROFIT = "negated profit"


class Answer(NamedTuple):
    """What a model says of some rows.

    A classifier's decisions are positions in `names`, and its scores and log-probabilities have a
    column for each of them. Other values stand for themselves.
    """

    values: Array
    names: Array | None = None

    def by_label(self, labels: Array) -> Array:
        """Scores with a column for each of `labels`: minus infinity if the model lacks it."""
        columns = locate(labels, self.names)
        if np.array_equal(columns, np.arange(self.values.shape[1])):
            return self.values
        return np.where(columns < 0, -np.inf, self.values[:, columns])


class Loss:
    """Calling it gives the loss of an answer on each of `rows` of the data."""

    name: str
    method: Method = "predict"
    cost: CostMatrix | None = None
    amounts: Array | None = None

    def __init__(self, data: Dataset) -> None:
        self.data = data

    def __call__(self, answer: Answer, rows: Array) -> Array:
        raise NotImplementedError

    def baseline(self) -> float | None:
        """The risk of the best constant answer, where that is known."""
        return None

    def least(self) -> float:
        """The risk of a model that knows every true label or target."""
        return 0.0

    def mean(self, losses: Array, rows: Array) -> float:
        weights = self.data.weights
        return float(losses.mean() if weights is None else np.average(losses, 0, weights[rows]))

    def _class_shares(self) -> Array:
        data = self.data
        totals = np.bincount(data.pick(data.y), data.pick(data.weights), len(data.labels))
        return np.asarray(totals / totals.sum())


class Cost(Loss):
    """`cost` is None for 0-1 costs. One that scales reads its `amounts` from the columns of X."""

    def __init__(self, data: Dataset, cost: CostLike) -> None:
        super().__init__(data)
        self.name, self.outcomes = "error rate", data.labels
        if cost is not None:
            self.cost = whole = parse_cost(cost, data.labels)
            whole.select(data.labels)  # it names a label that is missing
            self.name = _NEGATED_PROFIT if whole.is_payoff else "expected cost"
            self.outcomes, self._truths = whole.outcomes, locate(data.labels, whole.labels)
            self.amounts = whole.amounts(data.X)

    def __call__(self, answer: Answer, rows: Array) -> Array:
        choices = locate(answer.names, self.outcomes)[answer.values]
        if choices.min() < 0:
            stray = np.asarray(answer.names, object)[answer.values[choices.argmin()]]
            remedy = (
                "Give the estimator this cost too, or wrap it in Calibrated(estimator, cost=cost)."
                if stray in self.data.labels.tolist()
                else "If it is an action, pass the model's cost to the validation too."
            )
            raise ValueError(
                f"The model predicted {stray!r}, which is not among the decisions of cost. {remedy}"
            )
        return self.of_choices(choices, rows)

    def baseline(self) -> float:
        if self.cost is None:
            return float(1 - self._class_shares().max())
        if self.amounts is None:
            return float((self._class_shares() @ self.cost.fixed_losses[self._truths]).min())
        return min(self.mean(losses, self.data.rows) for losses in self._of_constants())

    def least(self) -> float:
        if self.cost is None or not self.cost.is_payoff:
            return 0.0
        return self.mean(np.min(self._of_constants(), axis=0), self.data.rows)

    def _of_constants(self) -> list[Array]:
        rows = self.data.rows
        return [self.of_choices(np.full(len(rows), k), rows) for k in range(len(self.outcomes))]

    def of_choices(self, choices: Array, rows: Array) -> Array:
        if self.cost is None:
            return np.asarray(choices != self.data.y[rows], np.float64)
        amounts = None if self.amounts is None else self.amounts[rows]
        return self.cost.losses(self._truths[self.data.y[rows]], choices, amounts)


class SquaredError(Loss):
    """With several targets, the mean over them."""

    name = "squared error"

    def __call__(self, answer: Answer, rows: Array) -> Array:
        truth = self.data.y[rows].reshape(len(rows), -1)
        return np.asarray(np.square(answer.values.reshape(truth.shape) - truth).mean(axis=1))

    def baseline(self) -> float:
        y, weights = self.data.pick(self.data.y), self.data.pick(self.data.weights)
        return float(np.average((y - np.average(y, 0, weights)) ** 2, 0, weights).mean())


class LabelLogLoss(Loss):
    name = "log loss"
    method = "predict_log_proba"

    def __call__(self, answer: Answer, rows: Array) -> Array:
        logs = answer.by_label(self.data.labels)[np.arange(len(rows)), self.data.y[rows]]
        return np.asarray(-np.maximum(logs, _MIN_LOG_PROBABILITY, dtype=np.float64))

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

    def __init__(self, data: Dataset, function: Callable[[Array, Array], VectorLike]) -> None:
        super().__init__(data)
        self.function = function

    def __call__(self, answer: Answer, rows: Array) -> Array:
        truth, predicted = self.data.y[rows], answer.values
        if answer.names is not None:
            truth, predicted = self.data.labels[truth], answer.names[predicted]
        losses = check_numbers(self.function(truth, predicted), "The result of loss")
        if losses.shape[:1] != (len(rows),):
            raise ValueError(
                f"loss must return a value for each of the {len(rows)} rows, as "
                f"`lambda y, predicted: abs(y - predicted)` does, but gave shape {losses.shape}."
            )
        return np.asarray(losses.reshape(len(rows), -1).mean(axis=1))


def choose_loss(
    data: Dataset, cost: CostLike = None, loss: LossLike = None, estimator: Any = None
) -> Loss:
    """The loss that the arguments describe. No `cost` means that of `estimator`, or else 0-1."""
    task = (
        "density" if data.y is None else "regression" if data.labels is None else "classification"
    )
    allowed = {"classification": ("cost", "log"), "regression": ("squared",), "density": ("log",)}
    if callable(loss) and task != "density":
        name = "a function"
    else:
        given = allowed[task][0] if loss is None else loss
        name = check_choice(given, f"For {task}, loss", allowed[task])
    if name == "cost":
        return Cost(data, own_cost(estimator) if cost is None else cost)
    if cost is not None:
        raise ValueError(f"cost has no use when the loss is {name}. Give one or the other.")
    if callable(loss):
        return UserLoss(data, loss)
    kinds = {"classification": LabelLogLoss, "regression": SquaredError, "density": RowLogLoss}
    return kinds[task](data)


def own_cost(estimator: Any) -> CostLike:
    """The cost that `estimator` was given, looking through pipelines, searches and wrappers."""
    if estimator is None:
        return None
    model = split_pipeline(estimator)[-1]
    cost = getattr(model, "cost", None) if isinstance(model, Estimator) else None
    return own_cost(getattr(model, "estimator", None)) if cost is None else cost


def shown_as(loss: str) -> tuple[str, int]:
    """The name under which a risk is printed, and its sign. People think in profit."""
    return ("profit", -1) if loss == _NEGATED_PROFIT else (loss, 1)


def locate(names: Any, known: Any) -> Array:
    """The position of each of `names` in `known`, or -1."""
    if names is known or np.array_equal(names, known[: len(names)]):
        return np.arange(len(names))
    positions = {name: position for position, name in enumerate(known.tolist())}
    return np.array([positions.get(name, -1) for name in names.tolist()])
