"""The targets of a regression problem, and telling regression from classification."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from scipy.special import fdtrc, gammaln

from fastuml._data.labels import FEW_CLASSES, factorize, require_given
from fastuml._data.numbers import check_length, check_numbers, to_array, to_key
from fastuml._data.parameters import check_choice
from fastuml._data.rows import count_rows
from fastuml._data.table import Schema, as_rows, take_columns, take_rows
from fastuml._data.table.column import find_storage
from fastuml._data.table.numerals import is_currency, read_marks, split_numerals
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike

TASKS = ("auto", "classification", "regression")
_MAX_ROWS, _MAX_COLUMNS = 5000, 64  # of X, that are read to tell the task


def check_quantities(y: VectorLike, n_rows: int) -> Array:
    """The float64 targets of a regression, (rows,) or (rows, targets). It may be `y` itself."""
    require_given(y)
    values = check_numbers(y, "y")
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(f"y must be (rows,) or (rows, targets), but has shape {values.shape}.")
    check_length(values, n_rows, "y")
    return values


def resolve_task(
    task: Any, y: VectorLike, *, X: MatrixLike = None, estimator: Any = None, cost: CostLike = None
) -> str:
    """Return "classification" or "regression".

    "auto" follows `estimator`, then `cost`, then `y`. Fractions and floats are quantities, but for
    0 and 1, or ±1. Other values are classes, and are refused if they look like quantities by their
    frequencies or by their rows of `X`.
    """
    task = check_choice(task, "task", TASKS)
    tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
    kind = getattr(tags, "estimator_type", None)
    if task == "auto" and kind in ("classifier", "regressor"):
        task = "classification" if kind == "classifier" else "regression"
    elif task == "auto":
        task = "regression" if cost is None and _holds_quantities(y, X) else "classification"
    if task == "regression" and kind == "classifier":
        raise ValueError(f"task='regression' contradicts the classifier {estimator!r}.")
    if task == "regression" and cost is not None:
        raise ValueError("cost applies to classification, but the task is regression.")
    return str(task)


def _holds_quantities(y: VectorLike, X: MatrixLike) -> bool:
    require_given(y)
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
    if _look_like_quantities(labels, codes, X):
        raise ValueError(
            f"y has {len(labels):,} distinct values in {len(codes):,} rows, such as "
            f"{labels.tolist()[0]!r}. If they are quantities, pass them as numbers with "
            "task='regression'; if they are classes, pass task='classification'."
        )
    return False


def _look_like_quantities(labels: Array, codes: Array, X: MatrixLike) -> bool:
    """Whether the labels might be counts, ages or prices."""
    if len(labels) <= 2:
        return False
    if labels.dtype.kind in "iu":
        return _integers_look_like_quantities(labels, codes, X)
    if labels.dtype.kind in "mM":
        return True
    keys, counts = [to_key(label) for label in labels.tolist()], np.bincount(codes)
    numerals = max((split_numerals(keys, point) for point in ".,"), key=len)
    values = np.array([value for value, _, _ in numerals])
    units = {read_marks(prefix, suffix, True)[1] for _, prefix, suffix in numerals} - {()}
    # "CAD 1.50" is an amount, but "v1.2" and "topic 7" are names.
    is_fractional = bool((values % 1).any())
    names = (prefix if is_fractional else prefix.strip() for _, prefix, _ in numerals)
    if len(values) < 0.9 * len(keys) or len(units) > 1 or any(x[-1:].isalpha() for x in names):
        return bool(np.median(counts) < 2 and len(labels) > 2 * FEW_CLASSES)
    if is_fractional or any(is_currency(mark) for marks in units for mark in marks):
        return True
    if units or len(values) < len(keys):
        return bool(np.median(counts) < 2 or len(labels) > FEW_CLASSES)
    return _integers_look_like_quantities(values, codes, X)


def _integers_look_like_quantities(labels: Array, codes: Array, X: MatrixLike) -> bool:
    order = labels.argsort()
    labels, counts = labels[order].astype(np.float64), np.bincount(codes)[order]
    steps = np.diff(labels).astype(np.int64)
    is_run, is_rounded = steps.mean() < 1.2, np.gcd.reduce(steps) % 5 == 0
    # Codes are numbered from -1, 0 or 1, or up to a hundred of them from 100 or 101, and so on.
    is_numbered = is_run and (
        abs(labels[0]) <= 1 or (len(labels) <= 100 and re.fullmatch("10+[01]", f"{labels[0]:.0f}"))
    )
    if _follow_a_curve(counts) or _are_poisson(labels, counts):
        return True
    # A few grades, such as 1 to 5 stars or deciles, follow X too, and are classes.
    is_uneven = len(labels) > 5 and counts.max() > 4 * counts.min()
    if len(labels) > FEW_CLASSES or is_uneven or (len(labels) > 4 and not is_numbered):
        has_trend, has_jumps = _compare_neighbours(X, order.argsort()[codes])
        # The rows of products jump about too, but their prices are not evenly spaced.
        is_evenly_spaced = len(labels) > FEW_CLASSES and np.median(steps) == steps.min()
        if has_trend or (has_jumps and is_evenly_spaced):
            return has_trend
    if np.median(counts) < 2 and not (is_run and len(labels) <= 2 * FEW_CLASSES):
        return True
    if len(labels) <= FEW_CLASSES:
        is_price_list = is_rounded and len(set(steps)) > 1
        return bool(len(labels) >= 5 and not is_numbered and (is_price_list or counts.min() < 3))
    is_sparse = np.quantile(counts, 0.1) < 3 or np.median(counts) < 5
    return bool(not is_numbered and (is_run or is_rounded or is_sparse))


def _compare_neighbours(X: MatrixLike, ranks: Array) -> tuple[bool, bool]:
    """Whether the columns' means follow the order of the labels, and whether they jump about.

    Rows of ages 40 and 41 are alike. Those of classes 40 and 41 differ as much as any two classes
    do. Both answers are False if the columns of `X` show neither.
    """
    rows = np.random.default_rng(0).choice(len(ranks), min(len(ranks), _MAX_ROWS), replace=False)
    numbers = _sample_columns(X, rows, len(ranks))
    _, ranks, counts = np.unique(ranks[rows], return_inverse=True, return_counts=True)
    n_rows, n_labels = len(rows), len(counts)
    if not numbers.size or not 4 < n_labels < n_rows:
        return False, False
    means = sparse.csr_array((1 / counts[ranks], (ranks, np.arange(n_rows)))) @ numbers
    # Three mean squares of each column, which are equal if it has nothing to do with y.
    between = counts @ means**2 / (n_labels - 1)
    within = (n_rows - (n_labels - 1) * between) / (n_rows - n_labels)
    adjacent = 1 / (1 / counts[1:] + 1 / counts[:-1]) @ np.diff(means, axis=0) ** 2 / (n_labels - 1)
    spread, jumps = (between - within).mean(), (adjacent - within).mean()
    noise = np.sqrt(3 / n_labels)  # the deviation of one column's `jumps`, where it has none
    # The F test of a straight line through each column's means, with Bonferroni's correction.
    positions = np.arange(n_labels) - ranks.mean()
    line = (counts * positions @ means) ** 2 / (counts @ positions**2)
    rest = np.maximum((n_labels - 1) * between - line, 1e-9) / (n_labels - 2)
    has_line = fdtrc(1, n_labels - 2, (line / rest).max()) * len(line) < 1e-3
    is_smooth = jumps < spread / 4 + 2 * noise / np.sqrt(len(line))
    return bool(has_line and is_smooth), bool(jumps > max(spread * 2 / 3, 4 * noise))


def _sample_columns(X: MatrixLike, rows: Array, n_rows: int) -> Array:
    """Some numbers and indicators of categories that vary in these rows, standardised."""
    numbers = np.empty((len(rows), 0))
    with suppress(TypeError, ValueError):  # if it is a fault, whatever reads X will name it
        if count_rows(X) != n_rows:  # this also keeps an iterator from being used up
            return numbers
        if sparse.issparse(X := as_rows(X)):
            X = X[rows]
            numbers = X[:, np.argsort(-np.bincount(X.indices))[:_MAX_COLUMNS]].toarray()
        elif len(X.shape) == 2:
            columns = np.arange(0, X.shape[1], X.shape[1] // _MAX_COLUMNS + 1)
            cells = Schema.fit_read(take_columns(take_rows(X, rows), columns), reads_text=False)
            numbers = np.hstack([cells.numbers, *(cells.codes == code for code in range(3))])
    numbers = numbers[:, np.fmin.reduce(numbers) < np.fmax.reduce(numbers)].astype(np.float64)
    with np.errstate(all="ignore"):  # a column that overflows or underflows becomes zeros
        numbers = np.nan_to_num(numbers - np.nanmean(numbers, axis=0), posinf=0, neginf=0)
        return np.asarray(np.nan_to_num(numbers / numbers.std(axis=0), posinf=0, neginf=0))


def _follow_a_curve(counts: Array) -> bool:
    """Whether the counts of sorted labels depend on their order, as those of codes do not."""
    n_labels, rest = len(counts), counts[1:]  # zero is often a peak of its own
    if n_labels > FEW_CLASSES:
        is_by_frequency = counts.argmax() == 0 and counts[-1] < np.median(counts)
        if is_by_frequency and counts.min() >= max(5, counts[0] / n_labels**2):
            return False  # a tail of quantities would run out
        # An analysis of variance, in which each fifth of the labels is a group.
        within = sum(len(part) * part.var() for part in np.array_split(np.sqrt(rest), 5)) + 1e-9
        between, freedom = len(rest) * np.sqrt(rest).var() - within, len(rest) - 5
        if fdtrc(4, freedom, between / 4 / (within / freedom)) < 0.002 and np.ptp(rest) > min(rest):
            return True
    # Among few labels only a single peak with a thin tail tells.
    runs_out = counts[-1] <= np.clip(counts.max() / 9, 2, 20)
    if n_labels < (4 if runs_out else 7):  # so few classes may well be ordered by their sizes
        return False
    last, *earlier = (third.mean() for third in np.array_split(counts[::-1], 3))
    zigzag = np.abs(np.diff(rest, prepend=0, append=0)).sum() - 2 * rest.max()
    is_thin = last < (0.42 if runs_out else 0.35) * max(earlier)
    return bool(is_thin and zigzag <= 1.5 * np.sqrt(rest).sum())


def _are_poisson(labels: Array, counts: Array) -> bool:
    """Whether a Poisson law explains the rows better than classes do. Few rows can show this."""
    if len(labels) < 5 or labels[0] < 0:
        return False
    n_rows, mean = counts.sum(), np.average(labels, weights=counts)
    as_counts = counts @ (labels * np.log(mean) - mean - gammaln(labels + 1))
    priors = np.array([1, 4, 1e4])  # Dirichlet laws, for classes from uneven to equal in size
    as_classes = (gammaln(counts[:, None] + priors) - gammaln(priors)).sum(axis=0)
    as_classes -= gammaln(len(labels) * priors + n_rows) - gammaln(len(labels) * priors)
    return bool(as_counts > as_classes.max())
