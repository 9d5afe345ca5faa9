"""A paired certificate for the difference between two models."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastuml._core.storage import Versioned
from fastuml._data.types import CostLike, MatrixLike, VectorLike
from fastuml.certificates._certificate import (
    PROFIT,
    confidence,
    count,
    rounded_down,
    rounded_up,
    to_plain,
    wrap,
)
from fastuml.certificates._certify import (
    check_holdout,
    find_goal,
    find_population,
    require_classifier,
)
from fastuml.certificates._mean import LossRange, highest, lower_bound


@dataclass(frozen=True)
class Comparison(Versioned):
    """Bounds on the new model's true risk less the old one's. A negative figure favours the new.

    `upper` and `lower` are separate statements, each false with probability at most `delta`. The
    printed claim is `upper`, unless the new model is worse: then it is both, at twice `delta`.

    Parameters
    ----------
    difference : float
        The difference on the holdout.
    lower : float
        The lower bound. If it is above zero, the new model is worse.
    upper : float
        The upper bound. If it is below zero, the new model is better.
    n : int
        The number of independent units.
    delta : float
        The chance that a bound is false, for each of the two.
    measure : str
        What is compared: "error rate", "expected cost" or "expected profit". Profits are negated.
    population : str
        The rows that the bounds are true for, in words.
    unit : str
        What `n` counts.
    is_checked : bool
        Whether the holdout was compared with the training rows of both models.
    notes : tuple of str
        Further assumptions, as sentences.

    See Also
    --------
    compare : Make a comparison.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> ham, spam = (DummyClassifier().fit([[0]], [label]) for label in ["ham", "spam"])
    >>> compare(ham, spam, [[0]] * 100, ["ham"] * 70 + ["spam"] * 30).is_better
    True
    """

    difference: float
    lower: float
    upper: float
    n: int
    delta: float
    measure: str = field(repr=False)
    population: str = field(repr=False)
    unit: str = field(repr=False)
    is_checked: bool = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)

    @property
    def is_better(self) -> bool:
        """Whether the new model was shown to be better."""
        return self.upper < 0

    def to_dict(self) -> dict[str, Any]:
        """Convert the comparison to plain data, which `json.dumps` accepts.

        Returns
        -------
        dict
            Every field, and the printed comparison as "text".
        """
        return {**to_plain(self), "text": " ".join(str(self).split())}

    def __str__(self) -> str:
        better, worse = ("higher", "lower") if self.measure == PROFIT else ("lower", "higher")
        delta = self.delta
        if self.is_better:
            verdict = "The new model is better."
            gap = f"at least {rounded_down(-self.upper)} {better}"
        elif self.lower > 0:  # the rows chose this claim over the other, so either may have failed
            verdict, delta = "The new model is worse.", min(2 * delta, 1)
            gap = f"between {rounded_down(self.lower)} and {rounded_up(self.upper)} {worse}"
        else:
            verdict = "Neither model could be shown to be better."
            gap = f"at most {rounded_up(self.upper)} {worse}"
        side = better if self.difference < 0 else worse
        units = count(self.n, f"held-out {self.unit}" if self.is_checked else self.unit)
        notes = [f"Measured: {abs(self.difference):.4g} {side} on {units}.", *self.notes]
        if not self.is_checked:
            notes.append("fastuml could not check that both models were fitted on other rows.")
        notes.append(
            f"It assumes that {self.unit}s are independent, that future ones are like these, and "
            "that they played no part in making or choosing either model."
        )
        claim = (
            f"With {confidence(delta)} confidence, the new model's {self.measure} "
            f"{self.population} is {gap} than the old one's. {verdict}"
        )
        return f"{wrap(claim)}\n{wrap(' '.join(notes))}"


def compare(
    new: Any,
    old: Any,
    X: MatrixLike,
    y: VectorLike,
    *,
    cost: CostLike = None,
    groups: VectorLike = None,
    delta: float = 0.05,
    n_models: int = 1,
    sample_weight: VectorLike = None,
    X_train: MatrixLike = None,
    group_duplicates: bool = True,
) -> Comparison:
    """Bound how much one fitted classifier's expected cost exceeds another's.

    Both models decide the same rows, and the bound is on the mean of the differences. Rows on which
    they agree add no noise, so this shows far smaller gains than two certificates do.

    Parameters
    ----------
    new : fitted classifier
        The challenger. It needs only `predict`, and may come from any library.
    old : fitted classifier
        The model that it might replace.
    X : array, frame, sparse matrix or sequence of str
        Rows that played no part in making or choosing either model.
    y : sequence of shape (rows,)
        Their true labels.
    cost : CostMatrix, Payoff, array, dict or DataFrame, optional
        Every cost that can arise. By default it is the payoff of `new`, or else of `old`; if
        neither has one, every mistake costs 1.
    groups : sequence, optional
        Rows that depend on each other share a group, and the bounds count groups.
    delta : float, default=0.05
        The chance that a bound is false, for each of the two.
    n_models : int, default=1
        How many new models are compared with `old` on these rows.
    sample_weight : sequence of float, optional
        The weight of each row. The bounds assume that no row weighs more than the largest.
    X_train : array, frame, sparse matrix or sequence of str, optional
        The rows that the models were fitted on, so that the holdout can be checked for them.
    group_duplicates : bool, default=True
        Allow for repeated rows being copies. Pass False only if new rows will repeat alike.

    Returns
    -------
    Comparison
        The `difference`, new less old, with its `lower` and `upper` bound.

    See Also
    --------
    certify : Bound one model's expected cost.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> ham, spam = (DummyClassifier().fit([[0]], [label]) for label in ["ham", "spam"])
    >>> result = compare(ham, spam, [[0]] * 100, ["ham"] * 70 + ["spam"] * 30)
    >>> round(result.difference, 2), round(result.upper, 2)
    (-0.4, -0.23)
    """
    require_classifier(new, "new")
    require_classifier(old, "old")
    data, models = check_holdout(X, y, sample_weight, groups), [new, old]
    predictions = [model.predict(X) for model in models]
    goal = find_goal(models, data.labels, predictions, cost, delta=delta, n_models=n_models)[0]
    population, amounts = find_population(models, data, X_train, group_duplicates), goal.amounts(X)
    losses = [data.pick(goal.losses(*goal.encode(data, each), amounts)) for each in predictions]
    differences, reach = losses[0] - losses[1], goal.possible.greatest - goal.possible.least
    if goal.cost is not None and amounts is None:  # both models meet the same true class
        reach = float(np.ptp(goal.cost.fixed_losses, axis=1).max())
    possible, samples = LossRange(-reach, reach), population.samples
    found, sample = highest(differences, samples, possible, goal.level)
    return Comparison(
        round(found.risk, 14) + 0.0,
        lower_bound(differences, samples, possible, goal.level),
        found.upper,
        found.n,
        goal.delta,
        goal.measure,
        population.describe(sample),
        sample.unit,
        population.is_checked,
        population.notes,
    )
