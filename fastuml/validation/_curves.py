"""Risk against the number of training rows, or against a parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastuml._core.storage import Versioned
from fastuml._data import check_real
from fastuml._data.labels import to_label_array
from fastuml._data.types import Array, VectorLike
from fastuml.validation._engine import Engine, Trial
from fastuml.validation._losses import Loss
from fastuml.validation._results import Validation

_DEFAULT_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0)
_MIN_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Versioned):
    """Training and validation risk at each of several points.

    Parameters
    ----------
    name : str
        What varies: "training rows", or the name of a parameter.
    values : ndarray of shape (points,)
        The number of rows, or the value of the parameter, at each point.
    train_risk : ndarray of shape (points,)
        The risk on the training rows.
    validation_risk : ndarray of shape (points,)
        The risk on the held-out rows.
    standard_error : ndarray of shape (points,)
        The standard error of `validation_risk`.
    fold_risks : ndarray of shape (points, folds)
        The risk on each fold's held-out rows.
    loss : str
        What the risks measure, such as "error rate".

    See Also
    --------
    learning_curve : Vary the number of rows.
    validation_curve : Vary a parameter.
    """

    name: str
    values: Array
    train_risk: Array
    validation_risk: Array
    standard_error: Array
    fold_risks: Array
    loss: str

    def __repr__(self) -> str:
        columns = self.values.tolist(), self.train_risk, self.validation_risk, self.standard_error
        table = [[self.name, "train", "validation", "standard error"]] + [
            [f"{x:.4g}" if isinstance(x, float) else str(x), f"{a:.4g}", f"{b:.4g}", f"{c:.2g}"]
            for x, a, b, c in zip(*columns, strict=True)
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in table)


def join_curve(name: str, values: Sequence[Any], results: Sequence[Validation]) -> Curve:
    names = "train_risk", "validation_risk", "standard_error", "fold_risks"
    columns = {each: np.array([getattr(result, each) for result in results]) for each in names}
    return Curve(name, to_label_array(list(values), box_text=True), loss=results[0].loss, **columns)


def trace_learning(
    engine: Engine, loss: Loss, estimator: Any, sizes: VectorLike, refit_steps: bool
) -> Curve:
    sizes = usable_shares(engine, _DEFAULT_SHARES) if sizes is None else _check_sizes(engine, sizes)
    results = engine.validate([Trial(estimator, size, refit_steps) for size in sizes], loss)
    return join_curve("training rows", [rows_at(engine, size) for size in sizes], results)


def usable_shares(engine: Engine, shares: Sequence[float]) -> list[float]:
    """Those `shares` of the training rows that leave a model something to learn from."""
    labels = engine.data.labels
    fewest = max(_MIN_ROWS, 0 if labels is None else len(labels))
    return [
        share for share in shares if share == 1 or share * engine.folds.train_sizes.min() >= fewest
    ]


def rows_at(engine: Engine, size: int | float) -> int:
    return size if isinstance(size, int) else max(1, round(size * engine.folds.train_sizes.mean()))


def _check_sizes(engine: Engine, sizes: VectorLike) -> list[int | float]:
    if np.ndim(sizes) != 1 or not len(sizes):
        raise ValueError(f"sizes must be a sequence of row counts or of shares, not {sizes!r}.")
    if not all(isinstance(size, Integral) for size in sizes):
        return sorted({check_real(size, "A share in sizes", above=0, at_most=1) for size in sizes})
    if min(sizes) < 1 or max(sizes) > engine.folds.train_sizes.min():
        most = engine.folds.train_sizes.min()
        raise ValueError(f"sizes must be from 1 to {most}, the rows of the smallest training fold.")
    return sorted(set(map(int, sizes)))
