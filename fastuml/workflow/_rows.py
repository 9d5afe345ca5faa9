"""The data of `learn`, checked and divided into training rows and a holdout."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from fastuml import _data
from fastuml._core.estimator import Estimator
from fastuml._data.table import as_rows, take_rows
from fastuml._data.targets import check_targets, resolve_task
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.certificates._holdout import check_groups, join_copies, join_duplicates, split_holdout
from fastuml.certificates._overlap import remember_distinct_rows, remember_rows

_FEW_CLASSES = 20
_UNJOINED_STREAM = 0xD0B1E  # apart from the stream of the first holdout


@dataclass(frozen=True)
class Rows:
    """`units` is each row's group, text or original, or None if every row stands alone."""

    X: MatrixLike
    y: Array
    units: Array | None

    def __getitem__(self, rows: Array) -> "Rows":
        units = None if self.units is None else self.units[rows]
        return Rows(take_rows(self.X, rows), self.y[rows], units)

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True)
class Division:
    """`whole` is what the user passed as X and y. `unit` names what `Rows.units` counts.

    If duplicates joined rows or groups into larger units, `unjoined` is a second holdout, drawn
    as if they had not. Its rows may have duplicates in `train`, but are not in it themselves.
    """

    whole: Rows
    train: Rows
    test: Rows | None
    test_indices: Array
    unit: str
    unjoined: Rows | None = None


class RowMemory(TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A first step that changes nothing, by which `certify` knows anyone's training rows again.

    With `distinct`, it refuses a holdout whose distinct rows were mostly trained on, however much
    the rows repeat.
    """

    def __init__(self, distinct: bool = False) -> None:
        self.distinct = distinct

    def fit(self, X: MatrixLike, y: VectorLike = None) -> Self:
        self._replace_fit(**remember_distinct_rows(X) if self.distinct else remember_rows(X))
        return self

    def transform(self, X: MatrixLike) -> MatrixLike:
        return X

    def get_feature_names_out(self, input_features: VectorLike = None) -> Any:
        return input_features


def find_task(task: str, y: VectorLike, cost: CostLike, estimator: Any) -> str:
    """`resolve_task`, with two more cases that the type of `y` alone would get wrong."""
    found = resolve_task(task, y, estimator=estimator, cost=cost)
    if task != "auto" or cost is not None or estimator is not None:
        return found
    if found == "regression":
        values = _data.check_numbers(y, "y")
        is_binary = any(np.isin(values, (low, 1)).all() for low in (0, -1))
        return "classification" if is_binary and values.size == len(values) else found
    labels, codes = _data.factorize(y)
    if len(labels) > _FEW_CLASSES:
        is_scattered = labels.dtype.kind in "iu" and labels.max() - labels.min() > 1.2 * len(labels)
        if np.median(np.bincount(codes)) < (10 if is_scattered else 2):
            raise ValueError(
                f"y has {len(labels):,} distinct values in {len(codes):,} rows, such as "
                f"{labels.tolist()[0]!r}. If they are quantities, pass them as numbers with "
                "task='regression'; if they are classes, pass task='classification'."
            )
    return found


def divide(
    task: str,
    X: MatrixLike,
    y: VectorLike,
    groups: VectorLike,
    *,
    test: Any,
    test_size: float,
    joins_duplicates: bool,
    seed: int,
) -> Division:
    whole = _check_rows(task, X, y, groups)
    _refuse_target_column(whole, getattr(y, "name", None))
    given = whole
    if joins_duplicates:
        whole = Rows(whole.X, whole.y, join_duplicates(whole.X, whole.units))
    unit = "group" if groups is not None else "row" if whole.units is None else "distinct text"
    if joins_duplicates and unit == "row" and (copies := join_copies(whole.X)) is not None:
        whole, unit = Rows(whole.X, whole.y, copies), "distinct row"
    if test is not None:
        return Division(whole, whole, _check_test(task, test, groups), np.empty(0, np.intp), unit)
    kept, held = split_holdout(len(whole), test_size, seed, whole.units)
    if not len(held):
        return Division(whole, whole, None, held, unit)
    if (drawn := _draw_unjoined(given, whole.units, held, seed)) is None:
        return Division(whole, whole[kept], whole[held], held, unit)
    return Division(whole, whole[np.setdiff1d(kept, drawn)], whole[held], held, unit, given[drawn])


def _draw_unjoined(given: Rows, units: Array | None, held: Array, seed: int) -> Array | None:
    """The `held` rows or groups that were joined to no other, and a like share of the rest."""
    members = np.arange(len(given)) if given.units is None else given.units
    if units is None or units.max() == members.max():
        return None
    unit_of = units[np.unique(members, return_index=True)[1]]
    is_joined = np.bincount(unit_of)[unit_of] > 1
    joined, share = np.flatnonzero(is_joined), len(np.unique(units[held])) / (units.max() + 1)
    rng = np.random.default_rng([seed, _UNJOINED_STREAM])
    is_drawn = np.isin(members, rng.choice(joined, math.ceil(share * len(joined)), False))
    is_drawn[held] |= ~is_joined[members[held]]
    return np.flatnonzero(is_drawn)


def split_by_unit(splitter: Any, rows: Rows) -> list[tuple[Array, ...]]:
    """The splitter sees the first row of each unit, and the duplicates follow it."""
    units = _data.factorize(rows.units)[1]
    firsts = rows[np.unique(units, return_index=True)[1]]
    splits = splitter.split(firsts.X, firsts.y)
    return [tuple(np.flatnonzero(np.isin(units, side)) for side in split) for split in splits]


def _check_rows(task: str, X: MatrixLike, y: VectorLike, groups: VectorLike) -> Rows:
    X = as_rows(X)
    if task == "regression":
        targets = check_targets(y, X.shape[0])
        y = targets.values[:, 0] if targets.is_vector else targets.values
    else:
        labels, codes = _data.encode_labels(y)
        _data.check_length(codes, X.shape[0], "y")
        _refuse_misspelt(labels.tolist())
        y = labels[codes]
    return Rows(X, y, check_groups(groups, X.shape[0]))


def _check_test(task: str, test: Any, groups: VectorLike) -> Rows:
    form = (
        "(X_test, y_test)" if groups is None else "(X_test, y_test, groups_test), as X has groups"
    )
    if not isinstance(test, tuple | list) or len(test) not in ((2, 3) if groups is None else (3,)):
        raise ValueError(f"test must be {form}.")
    X, y, test_groups = test[0], test[1], test[2] if len(test) == 3 else None
    if groups is not None:
        trained, held = (_data.factorize(each, name="groups")[0] for each in (groups, test_groups))
        if shared := set(trained.tolist()).intersection(held.tolist()):
            raise ValueError(
                f"The group {shared.pop()!r} has rows in both X and test. A certificate needs "
                "whole groups to be held out."
            )
    try:
        return _check_rows(task, X, y, test_groups)
    except ValueError as error:
        raise ValueError(f"In test: {error}") from error


def _refuse_misspelt(labels: list[Any]) -> None:
    """Case alone may tell classes apart, as among letters, but not in whole words."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str):
            key = " ".join(label.split())
            if (twin := seen.setdefault(key.lower() if len(key) > 2 else key, label)) != label:
                raise ValueError(
                    f"y has both {twin!r} and {label!r}. Spell them alike or, if they are "
                    "different classes, tell them apart by more than case and spaces."
                )


def _refuse_target_column(rows: Rows, name: Any) -> None:
    is_column = name is not None and list(getattr(rows.X, "columns", ())).count(name) == 1
    if is_column and rows.X[name].to_list() == rows.y.tolist():
        raise ValueError(f"X still has the target, {name!r}, as a column. Drop it from X.")
