"""The targets of a regression problem, and telling regression from classification."""

import re
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastuml._data.labels import factorize
from fastuml._data.numbers import check_length, check_numbers, to_array, to_key
from fastuml._data.parameters import check_choice
from fastuml._data.table import Table
from fastuml._data.table.column import find_storage, sample
from fastuml._data.table.numerals import split_numerals
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike

TASKS = ("auto", "classification", "regression")
_FEW_CLASSES = 10


def check_quantities(y: VectorLike, n_rows: int) -> Array:
    """The float64 targets of a regression, (rows,) or (rows, targets). It may be `y` itself."""
    _require(y)
    values = check_numbers(y, "y")
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(f"y must be (rows,) or (rows, targets), but has shape {values.shape}.")
    check_length(values, n_rows, "y")
    return values


def resolve_task(task: Any, y: VectorLike, *, estimator: Any = None, cost: CostLike = None) -> str:
    """Return "classification" or "regression".

    "auto" follows `estimator`, then `cost`, then `y`. Fractions and floats are quantities, but for
    0 and 1, or ±1. Other values are classes, and are refused if they look like quantities.
    """
    task = check_choice(task, "task", TASKS)
    tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
    kind = getattr(tags, "estimator_type", None)
    if task == "auto" and kind in ("classifier", "regressor"):
        task = "classification" if kind == "classifier" else "regression"
    elif task == "auto":
        task = "regression" if cost is None and _holds_quantities(y) else "classification"
    if task == "regression" and kind == "classifier":
        raise ValueError(f"task='regression' contradicts the classifier {estimator!r}.")
    if task == "regression" and cost is not None:
        raise ValueError("cost applies to classification, but the task is regression.")
    return str(task)


def _holds_quantities(y: VectorLike) -> bool:
    _require(y)
    series = nw.from_native(y, pass_through=True, allow_series=True)
    if isinstance(series, nw.DataFrame) and series.shape[1] == 1:
        series = series[:, 0]
    if isinstance(series, nw.Series) and find_storage(series.dtype) == "category":
        return False
    values = to_array(y, "y")
    if values.ndim == 2 and values.shape[1] > 1:
        if values.dtype.kind in "SU" or np.isin(values, (0, 1)).all():
            raise ValueError(
                f"y is a matrix of labels, of shape {values.shape}. Give one label a row, or fit "
                "OneVsRest for several; if these are quantities, pass task='regression'."
            )
        return True
    values = values.ravel()
    kinds = set(map(type, values)) if values.dtype == object else set()
    is_fractional = any(issubclass(kind, float | np.floating | Decimal) for kind in kinds)
    values = check_numbers(values, "y") if is_fractional and str not in kinds else values
    if values.dtype.kind == "f":
        values = check_numbers(values, "y")
        return not any(((values == low) | (values == 1)).all() for low in (0, -1))
    labels, codes = factorize(values)
    if _look_like_quantities(labels, np.bincount(codes)):
        raise ValueError(
            f"y has {len(labels):,} distinct values in {len(codes):,} rows, such as "
            f"{labels.tolist()[0]!r}. If they are quantities, pass them as numbers with "
            "task='regression'; if they are classes, pass task='classification'."
        )
    return False


def _look_like_quantities(labels: Array, counts: Array) -> bool:
    """Whether labels that occur so often might be counts, ages or prices."""
    if len(labels) <= 2:
        return False
    is_mostly_distinct = np.median(counts) < 2
    if labels.dtype.kind not in "iu":
        keys = [to_key(label) for label in labels.tolist()]
        numerals = max((split_numerals(keys, point) for point in ".,"), key=len)
        if len(numerals) < 0.9 * len(keys) or any(prefix.isalpha() for _, prefix, _ in numerals):
            return bool(is_mostly_distinct and len(labels) > 2 * _FEW_CLASSES)
        labels = np.array([value for value, _, _ in numerals])
        if (labels % 1).any():
            return True
        if len(labels) < len(counts):  # some are words
            return bool(is_mostly_distinct or len(labels) > _FEW_CLASSES)
    order = labels.argsort()
    labels, counts = labels[order].astype(np.float64), counts[order]
    if _has_thin_tail(labels, counts):
        return True
    is_run = labels[-1] - labels[0] < 1.2 * len(labels)
    # Codes are numbered from -1, 0 or 1, or up to a hundred of them from 100 or 101, and so on.
    starts_as_codes = abs(labels[0]) <= 1 or (
        len(labels) <= 100 and re.fullmatch("10+[01]", f"{labels[0]:.0f}")
    )
    if len(labels) <= _FEW_CLASSES or (is_run and starts_as_codes):
        return bool(is_mostly_distinct and not (is_run and len(labels) <= 2 * _FEW_CLASSES))
    is_rounded = np.gcd.reduce(np.diff(labels).astype(np.int64)) % 5 == 0
    return bool(is_run or is_rounded or np.quantile(counts, 0.1) < 3 or np.median(counts) < 5)


def _has_thin_tail(labels: Array, counts: Array) -> bool:
    """Whether the counts of sorted labels rise to one peak and then fade away."""
    runs_out = counts[-1] <= np.clip(counts.max() / 9, 2, 20)
    if len(counts) < (4 if runs_out else 7):  # so few classes may well be ordered by their sizes
        return False
    last, *earlier = (third.mean() for third in np.array_split(counts[::-1], 3))
    hump = counts[labels != 0]  # zero is often a peak of its own
    zigzag = np.abs(np.diff(hump, prepend=0, append=0)).sum() - 2 * hump.max()
    return bool(last < 0.35 * max(earlier) and zigzag <= 1.5 * np.sqrt(hump).sum())


def refuse_target_column(X: MatrixLike, y: VectorLike) -> None:
    """Refuse a frame in which a column, under any name, is a copy of `y`."""
    if hasattr(X, "tocsr") or (table := Table(X)).columns is None or table.shape[1] == 1:
        return
    targets = to_array(y, "y").ravel()
    if len(targets) != len(table):
        return
    probes = np.asarray(sample(np.arange(len(table)))[::8])  # type: ignore[arg-type]
    few = table[probes]
    plain = table.numeric_positions
    suspects = sorted(set(range(table.shape[1])) - set(plain))
    if plain and targets.dtype.kind in "biuf":
        suspects += np.compress(
            (targets[probes] == few.numbers(plain).T).all(axis=1), plain
        ).tolist()
    for j in suspects:
        if all(
            list(map(to_key, part.column(j).tolist())) == list(map(to_key, values.tolist()))
            for part, values in ((few, targets[probes]), (table, targets))
        ):
            raise ValueError(
                f"X still has the target, {table.names[j]!r}, as a column. Drop it from X."
            )


def _require(y: VectorLike) -> None:
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
