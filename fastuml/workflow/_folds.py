"""The folds of `learn`: shuffled, a splitter's, or forward in time."""

from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from fastuml._data import check_integer, factorize
from fastuml._data.dataset import Dataset
from fastuml._data.folds import Folds, split_dataset
from fastuml._data.rows import take_rows
from fastuml._data.table import Table
from fastuml._data.types import Array

_MIN_UNITS = 3


def training_rows(data: Dataset, table: Table | None) -> tuple[Dataset, Table | None]:
    """The rows that count, alone and on their own classes; and a table that knows their places."""
    table = None if table is None else table[data.rows]
    train = data.with_X(data.take_X() if table is None else table.source)
    if train.labels is not None:
        train = replace(train, y=train.codes, labels=train.classes, subset=None)
    return train, table


def draw_training_folds(cv: Any, data: Dataset, times: Array | None) -> Folds:
    """No more folds than there are units, and none that leaves a single class to train on.

    With `times`, the rows are in their order. The latest fold then comes first, as it is most like
    the final fit.
    """
    if (n_units := count_units(data)) < _MIN_UNITS:
        what = "rows" if data.groups is None else "groups or distinct rows"
        raise ValueError(f"There are too few {what}: {n_units} to train on, where 3 are needed.")
    if data.labels is not None and len(data.labels) < 2:
        raise ValueError(
            f"Only 1 class, {data.labels.tolist()[0]!r}, is among the {len(data):,} training "
            "rows; a classifier needs two."
        )
    if not isinstance(cv, Integral):
        folds = _split_units(cv, data)
    elif times is None:
        folds = split_dataset(min(int(cv), n_units), data)
    else:
        shares = np.arange(1, check_integer(cv, "cv", at_least=2) + 2) / (int(cv) + 1)
        folds = forward_folds(data, times, shares)
    splits = [
        (train, test) for train, test in folds if data.labels is None or np.ptp(data.y[train])
    ]
    if not splits:
        raise ValueError(
            "No fold is left: each needs two classes to train on and, in time order, later rows "
            "that are of no earlier group."
        )
    if times is None and len(splits) == len(folds):
        return folds
    trains, tests = zip(*splits[:: 1 if times is None else -1], strict=True)
    return Folds(data.rows, list(tests), list(trains))


def count_units(data: Dataset) -> int:
    return len(data) if data.groups is None else len(np.unique(data.pick(data.groups)))


def forward_folds(data: Dataset, times: Array, shares: Array) -> Folds:
    """Each fold tests the rows between two `shares` of the time order, and trains on the earlier.

    Rows of one time stay together. Held-out rows of a group that occurred earlier are left out.
    """
    ordered = np.sort(times)
    cuts = np.append(ordered, np.inf)[(shares * len(times)).round().astype(int)]
    trains, tests = [], []
    for start, stop in pairwise(cuts):
        train = np.flatnonzero(times < start)
        test = np.flatnonzero((times >= start) & (times < stop))
        if data.groups is not None:
            test = test[~np.isin(data.groups[test], data.groups[train])]
        if len(train) and len(test):
            trains.append(train)
            tests.append(test)
    return Folds(data.rows, tests, trains)


def splits_in_time_order(cv: Any, data: Dataset) -> bool:
    """Whether `cv` is a splitter that always trains on earlier rows than it holds out."""
    if isinstance(cv, Integral):
        return False
    groups = (data.groups,) if _takes_groups(cv) and data.groups is not None else ()
    splits = cv.split(data.X, data.labels[data.y] if data.labels is not None else data.y, *groups)
    return all(np.max(train) < np.min(test) for train, test in splits)


def _split_units(splitter: Any, data: Dataset) -> Folds:
    """A splitter that knows no groups sees the first row of each, and the others follow it."""
    if data.groups is None or _takes_groups(splitter):
        return split_dataset(splitter, data)
    units = factorize(data.groups)[1]
    firsts = np.unique(units, return_index=True)[1]
    splits = splitter.split(take_rows(data.X, firsts), data.take_y()[firsts])
    return split_dataset([[np.isin(units, side) for side in split] for split in splits], data)


def _takes_groups(splitter: Any) -> bool:
    """scikit-learn's splitters say so. Any other is given them."""
    if not hasattr(splitter, "get_metadata_routing"):
        return True
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
