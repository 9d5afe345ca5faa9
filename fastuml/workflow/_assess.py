"""The one look that `learn` takes at its holdout."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fastuml._data.types import Array
from fastuml.certificates._certificate import Certificate
from fastuml.certificates._old_certify import certify_mean, check_request
from fastuml.certificates._old_holdout import join_copies, join_duplicates, shares_text
from fastuml.certificates._seed import hash_holdout
from fastuml.costs import CostMatrix
from fastuml.decision._models import known_labels, model_costs
from fastuml.workflow._rows import Division, Rows


class Judge:
    """The loss of a fitted model on any rows, and bounds on its mean.

    `labels` is None for regression, where only a `cap` on the squared error allows a bound.
    """

    def __init__(
        self, model: Any, labels: Array | None, cost: CostMatrix | None, cap: float | None
    ) -> None:
        self.model, self.labels, self.cost, self.cap = model, labels, cost, cap

    def losses(self, rows: Rows) -> Array:
        if self.labels is None:
            errors = np.asarray(self.model.predict(rows.X)).reshape(rows.y.shape) - rows.y
            return np.asarray(np.square(errors).reshape(len(rows), -1).mean(axis=1))
        labels = known_labels([self.model], self.labels)
        return model_costs(self.model, rows.X, rows.y, self.cost, labels)

    def bound(self, losses: Array, units: Array | None, X: Any, delta: float) -> Certificate:
        if self.cap is not None:
            possible, measure = np.array([0, 0.5, 1]) * self.cap, "capped squared error"
            losses = np.fmin(losses, self.cap)
        elif self.cost is None:
            possible, measure = np.array([0.0, 1.0]), "error rate"
        else:
            possible, measure = self.cost.values, "expected cost"
        request = check_request(delta, 1, "auto", cache(lambda: hash_holdout(X)))
        return replace(certify_mean(losses, units, possible, request), measure=measure)


def certify_holdout(
    judge: Judge, division: Division, losses: Array, delta: float, joins_duplicates: bool
) -> tuple[Certificate, list[str]]:
    """The certificate from the holdout's `losses`, and any notes on it.

    Repeats may be copies, or may be what new rows are like. Nothing here can tell, so the
    bound is the higher of one for each case.
    """
    test = division.test
    assert test is not None
    certificate = judge.bound(losses, test.units, test.X, delta)
    if (unjoined := division.unjoined) is not None:
        certificate = replace(certificate, unit=division.unit)
        other = judge.bound(judge.losses(unjoined), unjoined.units, unjoined.X, delta)
        reason = "what recurs fares worse than the rest"
    elif not len(division.test_indices) and test.units is None and joins_duplicates:
        new, units = ~shares_text(test.X, division.train.X), join_duplicates(test.X)
        units = join_copies(test.X) if units is None else units
        if new.all() and units is None:
            return certificate, []
        other = judge.bound(losses[new], None if units is None else units[new], test.X, delta)
        reason = "test repeats its own rows or texts, or texts of X, which may be copies"
    else:
        return certificate, []
    if other.upper <= certificate.upper:
        return certificate, []
    note = (
        f"The bound was raised from {certificate.upper:.4g}, as {reason}. If new rows will repeat "
        "just as these do, pass group_duplicates=False."
    )
    return replace(certificate, upper=other.upper), [note]
