"""What a certificate is asked to show: a loss, requirements, a coverage, and how surely."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastuml import _data
from fastuml._core.storage import Versioned
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.certificates._certificate import PROFIT, name_proportion
from fastuml.certificates._mean import METHODS, ZERO_ONE, Level, LossRange
from fastuml.costs import CostMatrix, parse_cost, unite_labels

_PROPORTIONS = ("recall", "precision", "accuracy", "share")


@dataclass(frozen=True)
class Requirement(Versioned):
    """A proportion that must be at least `target` or, if it is a share, at most that."""

    name: str
    label: Any
    target: float

    @property
    def allowed(self) -> float:
        """The largest rate of failure, among the rows that count."""
        return self.target if self.name == "share" else 1 - self.target

    def __str__(self) -> str:
        return name_proportion(self.name, self.label)


@dataclass(frozen=True, eq=False)
class Goal(Versioned):
    """The checked options of a certificate. `labels` is None for regression.

    Without a `cost` every mistake costs 1, and `actions` are the model's decisions that are not
    classes.
    """

    labels: Array | None
    cost: CostMatrix | None
    actions: list[Any]
    requirements: tuple[Requirement, ...]
    coverage: float | None
    loss_cap: float | None
    delta: float
    n_models: int
    method: str

    @property
    def classes(self) -> list[Any]:
        return [] if self.labels is None else self.labels.tolist()

    @property
    def outcomes(self) -> list[Any]:
        return [*self.classes, *self.actions] if self.cost is None else self.cost.outcomes.tolist()

    @property
    def measure(self) -> str:
        if self.cost is not None:
            return PROFIT if self.cost.is_payoff else "expected cost"
        return "capped squared error" if self.labels is None else "error rate"

    @property
    def possible(self) -> LossRange:
        if self.cost is not None:
            return cost_range(self.cost)
        return ZERO_ONE if self.loss_cap is None else LossRange(0.0, self.loss_cap)

    @property
    def level(self) -> Level:
        """The loss, the requirements and the coverage each get an equal share of δ."""
        has_loss = self.labels is not None or self.loss_cap is not None
        n_shares = has_loss + bool(self.requirements) + (self.coverage is not None)
        return Level(self.delta / max(n_shares, 1), math.log(self.n_models), self.method)

    def among(self, labels: Array) -> Self:
        """This goal for a model that only knows `labels`."""
        return replace(
            self, labels=labels, cost=None if self.cost is None else self.cost.select(labels)
        )

    def encode(self, data: Dataset, predicted: VectorLike) -> tuple[Array, Array]:
        """Each row's position among the labels, and its decision's among the outcomes.

        Both cover every row of `data.X`. They are negative, and differ, for unknown names.
        """
        assert self.labels is not None
        if self.cost is None:  # a label that the model does not know counts as an error
            unite_labels(data.labels, self.labels)  # it refuses labels of another type
        else:
            self.cost.select(data.labels)  # it names any label that the cost lacks
        truths = _positions(data.labels, self.classes, -2).take(data.y)
        choices = self.encode_decisions(predicted)
        _data.check_length(truths, len(choices), "y")
        return truths, choices

    def encode_decisions(self, predicted: VectorLike) -> Array:
        name = "The model's prediction"
        if self.cost is not None:
            among = "decisions of the cost"
            return _data.locate_labels(predicted, self.cost.outcomes, name=name, among=among)
        decisions, codes = _data.factorize(predicted, name=name)
        return np.asarray(_positions(decisions, self.outcomes, -1).take(codes))

    def amounts(self, X: MatrixLike) -> Array | None:
        return None if self.cost is None else self.cost.amounts(X)

    def losses(self, truths: Array, choices: Array, amounts: Array | None) -> Array:
        if self.cost is None:
            return np.asarray(truths != choices, np.float64)
        return self.cost.losses(truths, choices, amounts)

    def right_choices(self) -> Array:
        """For each label, the outcome of that name or, if there is none, its best outcome."""
        if self.cost is None:
            return np.arange(len(self.classes))
        largest = np.full(len(self.classes), getattr(self.cost, "up_to", 0.0))
        best = self.cost.expected_regrets(np.eye(len(largest)), largest).argmin(axis=1)
        named = {name: j for j, name in enumerate(self.outcomes)}
        return np.array([named.get(label, j) for label, j in zip(self.classes, best, strict=True)])

    def judge(self, requirement: Requirement, truths: Array, choices: Array) -> tuple[Array, Array]:
        """Which rows count towards `requirement`, and which of those fail it."""
        truths, choices = np.broadcast_arrays(truths, choices)
        if requirement.name == "share":
            return np.ones(truths.shape, bool), choices == self.outcomes.index(requirement.label)
        right = self.right_choices()
        if requirement.name == "accuracy":
            counts = np.isin(choices, right)
            return counts, counts & ((truths < 0) | (choices != right[truths.clip(min=0)]))
        label = self.classes.index(requirement.label)
        is_true, is_chosen = truths == label, choices == right[label]
        counts = is_true if requirement.name == "recall" else is_chosen
        return counts, counts & (is_true != is_chosen)


def capped_errors(predicted: Array, targets: Array, cap: float) -> Array:
    errors = np.square(np.reshape(predicted, targets.shape) - targets)
    return np.asarray(np.fmin(errors.reshape(len(targets), -1).mean(axis=1), cap))


def cost_range(cost: CostMatrix, row: int | None = None) -> LossRange:
    """The losses that `cost` declares, in all or for one true class."""
    if cost.column is not None:
        return LossRange(*cost.loss_limits)
    table = cost.fixed_losses if row is None else cost.fixed_losses[row]
    ends = float(table.min()), float(table.max())
    return LossRange(*ends, is_binary=bool(((table == ends[0]) | (table == ends[1])).all()))


def check_goal(
    labels: Array | None,
    *,
    cost: CostLike = None,
    delta: float = 0.05,
    n_models: int = 1,
    require: Any = None,
    coverage: float | None = None,
    loss_cap: float | None = None,
    method: str = "auto",
    actions: VectorLike = (),
) -> Goal:
    """Check the options of a certificate for these sorted `labels`, or for regression."""
    if labels is None and not (cost is None and require is None):
        raise ValueError(f"{'require' if cost is None else 'cost'} is for classification.")
    if loss_cap is not None:
        if labels is not None:
            raise ValueError("loss_cap is for regression; for classification, give cost.")
        loss_cap = _data.check_real(loss_cap, "loss_cap", above=0)
    if coverage is not None:
        coverage = _data.check_real(coverage, "coverage", above=0, below=1)
    declared = None
    if labels is not None and cost is not None:
        declared = parse_cost(cost, labels)
        declared.select(labels)  # it names any label that the cost lacks
        labels = declared.labels
    goal = Goal(
        labels,
        declared,
        list(actions),
        _parse_requirements(require),
        coverage,
        loss_cap,
        _data.check_real(delta, "delta", above=0, below=1),
        _data.check_integer(n_models, "n_models"),
        _data.check_choice(method, "method", METHODS),
    )
    for requirement in goal.requirements:
        kind, known = (
            ("decision", goal.outcomes) if requirement.name == "share" else ("label", goal.classes)
        )
        if requirement.name != "accuracy" and requirement.label not in known:
            raise ValueError(
                f"require asks for the {requirement}, but there is no such {kind}. The {kind}s are "
                f"{np.array2string(np.fromiter(known, object), threshold=20, separator=', ')}."
            )
    if goal.requirements and (total := _caps(goal).sum()) < 1 - 1e-9:
        raise ValueError(
            f"require is contradictory: it caps the share of every decision, at {total:g} in all."
        )
    return goal


def refuse_contradictions(goal: Goal, shares: Array) -> None:
    """Raise if not even a perfect model could meet the requirements, in this mix of classes."""
    caps, right = _caps(goal), goal.right_choices()
    needed = np.zeros(len(caps))
    for requirement in goal.requirements:
        if requirement.name == "recall":
            label = goal.classes.index(requirement.label)
            needed[right[label]] += requirement.target * shares[label]
            if needed[j := right[label]] > caps[j]:
                raise ValueError(
                    f"require is contradictory: the {requirement} needs the decision "
                    f"{goal.outcomes[j]!r} on {needed[j]:.3g} of all rows, but its share is "
                    f"capped at {caps[j]:g}."
                )
        elif requirement.name == "accuracy":
            most_right = np.minimum(caps, np.bincount(right, shares, len(caps))).sum()
            fewest_answered = 1 - np.delete(caps, right).sum()
            if most_right < requirement.target * fewest_answered:
                raise ValueError(
                    f"require is contradictory: under its caps on shares, the accuracy cannot "
                    f"exceed {most_right / fewest_answered:.3g}."
                )


def _positions(names: Array, known: list[Any], default: int) -> Array:
    position = {name: j for j, name in enumerate(known)}
    return np.array([position.get(name, default) for name in names.tolist()], np.int32)


def _caps(goal: Goal) -> Array:
    caps = {each.label: each.target for each in goal.requirements if each.name == "share"}
    return np.array([caps.get(outcome, 1.0) for outcome in goal.outcomes])


def _parse_requirements(require: Any) -> tuple[Requirement, ...]:
    if require is None:
        return ()
    if not isinstance(require, Mapping):
        raise ValueError(
            f"require must be a dict, such as {{'recall': {{'bad': 0.8}}}}, not {require!r}."
        )
    found = []
    for name, given in require.items():
        _data.check_choice(name, "Each key of require", _PROPORTIONS)
        if hasattr(given, "items") == (name == "accuracy"):
            form = {"accuracy": "a number", "share": "{decision: number}"}.get(
                name, "{label: number}"
            )
            raise ValueError(f"require[{name!r}] must be {form}, not {given!r}.")
        for label, target in [(None, given)] if name == "accuracy" else given.items():
            label = label.item() if isinstance(label, np.generic) else label
            argument = f"The required {name_proportion(name, label)}"
            found.append(
                Requirement(name, label, _data.check_real(target, argument, above=0, below=1))
            )
    return tuple(found)
