"""How members' predictions are read and pooled, and what they cost.

A pooled prediction has the form of a member's. Fitting and predicting take the same three steps, so
the loss that is certified is that of the very predictions that users get.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np

from fastuml import _data
from fastuml._core.decisions import cheapest, decide
from fastuml._core.foreign import class_scores
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml._kernels import ensemble as kernels
from fastuml.costs import CostMatrix, ScaledCost, parse_cost
from fastuml.decision import known_labels
from fastuml.ensemble._ranking import RANKING_LOSSES, count_below

Judge: TypeAlias = Callable[[Array], Array]

_FEW_ROWS = 16  # up to here, a dict finds labels sooner than the gate does


@dataclass
class Task:
    """`worst` is the largest possible loss. `groups`, where given, are consecutive codes."""

    worst: float

    @property
    def bytes_per_row(self) -> int:
        return 8

    def on(self, X: MatrixLike, rows: Array | slice = slice(None)) -> Self:
        """This task, ready to judge and to answer these `rows` of `X`."""
        return self

    def read(self, member: Any, X: MatrixLike, groups: Array | None) -> Array:
        """The member's prediction of each row."""
        raise NotImplementedError

    def judge(self, y: VectorLike, groups: Array | None) -> Judge:
        """A function from a prediction to the loss of each row."""
        raise NotImplementedError

    def pool(self, predictions: Iterable[Array], weights: Array) -> Array:
        """Combine predictions by `weights`, of shape (members,) or (rows, members).

        BLAS would round the sum differently from one batch to the next, and so move ties.
        """
        terms = (
            weight * prediction for weight, prediction in zip(weights.T, predictions, strict=True)
        )
        total = next(terms)
        for term in terms:
            total += term
        return np.asarray(total)

    def answer(self, prediction: Array) -> Array:
        """What `predict` returns."""
        return prediction

    def store(self) -> dict[str, Any]:
        """Plain state, for `restore`."""
        return {"kind": type(self).__name__, **vars(self)}


@dataclass
class Votes(Task):
    """A prediction is a position in `outcomes`. `costs` is (labels, outcomes).

    `is_binary` says that every declared mistake costs `worst`, whichever labels were seen. If
    the cost is `scaled`, a row's amount times `rates` is added to `costs`.
    """

    is_binary: bool
    labels: Array
    classes: Array
    outcomes: Array
    costs: Array
    scaled: CostMatrix | None = field(default=None, kw_only=True)
    rates: Array | None = field(default=None, kw_only=True)
    counts_regrets: bool = field(default=False, kw_only=True)
    amounts: Any = field(default=None, kw_only=True)

    def on(self, X: MatrixLike, rows: Array | slice = slice(None)) -> Self:
        amounts = None if self.scaled is None else self.scaled.amounts(X)
        return self if amounts is None else replace(self, amounts=amounts[rows])

    def read(self, member: Any, X: MatrixLike, groups: Array | None) -> Array:
        predicted = member.predict(X)
        if np.ndim(predicted) == 1 and len(predicted) <= _FEW_ROWS:
            names = self.outcomes.tolist()
            if all(label in names for label in predicted):
                return np.array([names.index(label) for label in predicted], np.int32)
        name = f"The prediction of {type(member).__name__}"
        among = "ensemble's classes and the actions of its cost,"
        return _data.locate_labels(predicted, self.outcomes, name=name, among=among)

    def judge(self, y: VectorLike, groups: Array | None) -> Judge:
        rows, costs = _data.locate_labels(y, self.labels).astype(np.intp), self.costs
        if self.rates is not None:  # each row has costs of its own
            costs = costs[rows] + self.amounts[:, None] * self.rates[rows]
            costs -= self.counts_regrets * costs.min(axis=1, keepdims=True)
            rows = np.arange(len(rows))
        offsets = rows * len(self.outcomes)
        return lambda prediction: costs.take(offsets + self._choose(prediction))

    def pool(self, predictions: Iterable[Array], weights: Array) -> Array:
        choices = np.array(list(predictions))
        winners = np.empty(choices.shape[1], np.int32)
        weights = np.broadcast_to(weights, choices.T.shape)
        kernels.plurality(choices, weights, np.zeros(len(self.outcomes)), winners)
        return winners

    def answer(self, prediction: Array) -> Array:
        return self.outcomes[self._choose(prediction)]

    def _choose(self, prediction: Array) -> Array:
        return prediction


@dataclass
class Scores(Votes):
    """A prediction is a score for each class, and the highest wins."""

    pool = Task.pool

    @property
    def bytes_per_row(self) -> int:
        return 8 * len(self.classes)

    def read(self, member: Any, X: MatrixLike, groups: Array | None) -> Array:
        if member.classes_.tolist() != self.classes.tolist():
            raise ValueError(
                f"Scores can be averaged only over the same classes, but a "
                f"{type(member).__name__} has {member.classes_}, not {self.classes}."
            )
        scores = class_scores(member, X)
        return _data.check_numbers(scores, f"{type(member).__name__}.decision_function")

    def _choose(self, prediction: Array) -> Array:
        return decide(prediction, None)


@dataclass
class Probabilities(Scores):
    """A prediction is a probability for each class. `decision_costs` is (classes, outcomes)."""

    decision_costs: Array | None

    def read(self, member: Any, X: MatrixLike, groups: Array | None) -> Array:
        own = _numbers(member, "predict_proba", X)
        if member.classes_.tolist() == self.classes.tolist():
            return own
        probabilities = np.zeros((len(own), len(self.classes)))
        probabilities[:, _data.locate_labels(member.classes_, self.classes)] = own
        return probabilities

    def _choose(self, prediction: Array) -> Array:
        if self.scaled is not None:
            return cheapest(self.scaled.expected_regrets(prediction, self.amounts))
        if self.decision_costs is None:
            return super()._choose(prediction)
        return cheapest(prediction @ self.decision_costs)


@dataclass
class Values(Task):
    """A prediction is a number, and its loss the squared error, capped at `worst`."""

    def read(self, member: Any, X: MatrixLike, groups: Array | None) -> Array:
        return check_vector(
            _numbers(member, "predict", X), f"The prediction of {type(member).__name__}"
        )

    def judge(self, y: VectorLike, groups: Array | None) -> Judge:
        targets = check_vector(y, "y")
        return lambda prediction: np.minimum((prediction - targets) ** 2, self.worst)


@dataclass
class Rankings(Task):
    """A prediction is a score that orders the rows of a group; with `borda`, the rows it beats."""

    loss: str
    borda: bool

    def read(self, member: Any, X: MatrixLike, groups: Array | None) -> Array:
        if hasattr(member, "predict_proba"):  # the expected relevance
            grades = _data.check_numbers(member.classes_, "A ranker's classes_")
            scores = _numbers(member, "predict_proba", X) @ grades
        else:
            is_binary = (
                hasattr(member, "decision_function") and len(getattr(member, "classes_", ())) <= 2
            )
            scores = _numbers(member, "decision_function" if is_binary else "predict", X)
        scores = check_vector(scores, f"The score of {type(member).__name__}")
        if not self.borda:
            return scores
        return count_below(scores, _queries(groups, len(scores))).astype(np.float64)

    def judge(self, y: VectorLike, groups: Array | None) -> Judge:
        relevance = check_vector(y, "y")
        queries = _queries(groups, len(relevance))
        losses = RANKING_LOSSES[self.loss](relevance, queries)
        return lambda prediction: losses(prediction)[queries]


_KINDS = {kind.__name__: kind for kind in (Votes, Scores, Probabilities, Values, Rankings)}


def restore(stored: dict[str, Any]) -> Task:
    fields = dict(stored)
    return _KINDS[fields.pop("kind")](**fields)


def classification(
    members: Sequence[Any], labels: Array, cost: CostLike, combine: str, *, regrets: bool = False
) -> Votes:
    """The task of classifiers, for rows whose `labels` they need not all know.

    Decisions are made among the members' own classes, if any, and so do not depend on those rows.
    A payoff's losses count from the least of all or, with `regrets`, from that of each class.
    """
    named = [np.asarray(getattr(member, "classes_", labels)) for member in members] or [labels]
    own = {label for classes in named for label in classes.tolist()}
    labels = known_labels(list(members), labels)
    known = np.flatnonzero([label in own for label in labels.tolist()])
    declared = parse_cost(cost, labels)
    matrix = declared.select(labels)
    decided = matrix.select(labels[known])
    columns = _data.locate_labels(decided.outcomes, matrix.outcomes)
    least, greatest = declared.loss_limits
    costs, scaling = matrix.fixed_losses - least, dict[str, Any]()
    if isinstance(matrix, ScaledCost):
        rates = matrix.rate.fixed_losses.take(columns, axis=1)
        scaling = {"scaled": decided, "rates": rates, "counts_regrets": regrets}
    elif regrets:
        costs = matrix.values
    if not (worst := 1.0 if cost is None else greatest - least):
        raise ValueError("Every cost is 0, so no member is better than another.")
    is_binary = not scaling and bool(np.isin(declared.fixed_losses - least, (0, worst)).all())
    fields = worst, is_binary, labels, decided.labels, decided.outcomes, costs.take(columns, axis=1)
    if combine != "average":
        return Votes(*fields, **scaling)
    if all_have(members, "predict_proba"):
        is_table = cost is not None and not scaling
        return Probabilities(*fields, decided.values if is_table else None, **scaling)
    if not all_have(members, "decision_function"):
        raise ValueError(
            "combine='average' needs predict_proba in every member, or decision_function in every "
            "member. Use combine='vote'."
        )
    if matrix.actions:
        raise ValueError(
            f"An average of scores cannot choose the action {matrix.actions[0]!r} in cost: that "
            "needs predict_proba in every member."
        )
    return Scores(*fields, **scaling)


def all_have(members: Sequence[Any], method: str) -> bool:
    return all(hasattr(member, method) for member in members)


def check_predictions(members: Sequence[Any], predictions: Sequence[Array], n_rows: int) -> None:
    """A lone prediction would be broadcast, and judged as if it had been made for every row."""
    for member, prediction in zip(members, predictions, strict=True):
        if len(prediction) != n_rows:
            raise ValueError(
                f"A {type(member).__name__} gave {len(prediction)} predictions for {n_rows} rows."
            )


def _numbers(member: Any, method: str, X: MatrixLike) -> Array:
    return _data.check_numbers(getattr(member, method)(X), f"{type(member).__name__}.{method}")


def check_vector(values: VectorLike, name: str) -> Array:
    vector = _data.check_numbers(values, name)
    if vector.ndim != 1 and vector.shape[1:] != (1,):
        raise ValueError(f"{name} must be one number a row, but has shape {vector.shape}.")
    return vector.ravel()


def _queries(groups: Array | None, n_rows: int) -> Array:
    return np.zeros(n_rows, np.int32) if groups is None else groups
