"""Any ``cv=`` argument, as folds that are drawn once and checked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastuml._data.dataset import Dataset
from fastuml._data.labels import factorize
from fastuml._data.parameters import check_integer, check_real
from fastuml._data.rows import count_rows
from fastuml._data.types import Array

_SEED = 0
_MAX_PLACED_GROUPS = 1000


@dataclass(frozen=True)
class Folds:
    """Iterating gives each fold's ``(train, test)`` row positions: intp, disjoint, never empty.

    Attributes
    ----------
    rows : the positions of the rows that count
    tests : each fold's held-out rows
    trains : each fold's training rows, or None if `tests` partition `rows` and each fold trains
        on all the others. Statistics of the test sets can then be merged into training sets.
    """

    rows: Array
    tests: list[Array]
    trains: list[Array] | None = None

    @property
    def is_partition(self) -> bool:
        return self.trains is None

    @cached_property
    def train_sizes(self) -> Array:
        if self.trains is not None:
            return np.array(list(map(len, self.trains)))
        return np.array([len(self.rows) - len(test) for test in self.tests])

    def train(self, fold: int) -> Array:
        if self.trains is not None:
            return self.trains[fold]
        kept = np.zeros(self.rows.max() + 1, bool)
        kept[self.rows] = True
        kept[self.tests[fold]] = False
        return self.rows[kept[self.rows]]

    def __len__(self) -> int:
        return len(self.tests)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        return ((self.train(fold), test) for fold, test in enumerate(self.tests))


def draw_folds(
    cv: Any,
    n_rows: int,
    *,
    codes: Array | None = None,
    groups: Array | None = None,
    rows: Array | None = None,
) -> Folds:
    """Draw folds among `rows`, which are all by default. `groups` are numbered from 0.

    An integer `cv` shuffles with a fixed seed, stratifies the class `codes` and keeps each of
    `groups` in one fold. A float holds out that share once, in the same way, and "loo" holds out
    each row, or group, in turn. Anything else lists ``(train, test)``, as positions or masks.
    """
    rows = np.arange(n_rows) if rows is None else rows
    if isinstance(cv, Integral):
        return _shuffle(check_integer(cv, "cv", at_least=2), rows, codes, groups)
    if isinstance(cv, Real):
        return _hold_out(check_real(cv, "A share as cv", above=0, below=1), rows, codes, groups)
    if isinstance(cv, str) and cv == "loo":
        return _leave_one_out(rows, groups)
    if not isinstance(cv, Iterable) or isinstance(cv, str | bytes):
        raise ValueError(
            "cv must be a number of folds, a splitter or an iterable of splits, a share to hold "
            f"out or 'loo', not {cv!r}."
        )
    return _collect(cv, n_rows, rows, groups)


def split_dataset(cv: Any, data: Dataset) -> Folds:
    """`draw_folds` among the rows of `data` that count. The positions are in the whole of its X.

    A splitter sees the rows as the caller gave them or, within a fold, that fold's rows alone.
    """
    n_rows, codes = count_rows(data.X), None if data.labels is None else data.y
    if hasattr(cv, "split") and not isinstance(cv, str | bytes):
        n_weighted = n_rows if data.weights is None else np.count_nonzero(data.weights)
        shown = replace(data, subset=None) if len(data) == n_weighted else data
        groups = () if data.groups is None else (shown.pick(data.groups),)
        cv = cv.split(shown.take_X(), shown.take_y(), *groups)
        if shown.subset is not None:
            cv = ((shown.rows[train], shown.rows[test]) for train, test in cv)
    return draw_folds(cv, n_rows, codes=codes, groups=data.groups, rows=data.rows)


def stable_order(codes: Array) -> Array:
    """The stable `argsort` of small non-negative integers, by radix where they fit 16 bits."""
    return codes.astype(np.min_scalar_type(codes.max())).argsort(kind="stable")


def arrival_order(n_rows: int, codes: Array | None, members: Array | None) -> Array:
    """A fixed shuffle in which every beginning has the classes in proportion, group by group."""
    units = np.arange(n_rows) if members is None else members
    _, firsts, unit_of = np.unique(units, return_index=True, return_inverse=True)
    classes = np.zeros(len(firsts), np.intp) if codes is None else codes[firsts]
    ranks = np.random.default_rng(_SEED).permutation(len(firsts))
    counts = np.bincount(classes)
    # How far through its class each unit comes. It is zero for one of each, so those lead.
    progress = np.empty(len(firsts))
    starts = np.repeat(counts.cumsum() - counts, counts)
    progress[np.lexsort((ranks, classes))] = np.arange(len(firsts)) - starts
    progress /= counts[classes]
    return np.lexsort((ranks[unit_of], progress[unit_of]))


def _hold_out(share: float, rows: Array, codes: Array | None, members: Array | None) -> Folds:
    units = rows if members is None else members[rows]
    order = arrival_order(len(rows), None if codes is None else codes[rows], units)
    if not len(cuts := np.flatnonzero(np.diff(units[order])) + 1):
        raise ValueError(f"cv={share} needs two rows, or groups, but n_samples=1.")
    cut = cuts[abs(cuts - (1 - share) * len(rows)).argmin()]
    return Folds(rows, [np.sort(rows[order[cut:]])], [np.sort(rows[order[:cut]])])


def _leave_one_out(rows: Array, members: Array | None) -> Folds:
    tests = list(rows[:, None])
    if members is not None:
        ordered = rows[members[rows].argsort(kind="stable")]
        tests = np.split(ordered, np.flatnonzero(np.diff(members[ordered])) + 1)
    if len(tests) < 2:
        raise ValueError("Leave-one-out needs two rows, or groups, but n_samples=1.")
    return Folds(rows, tests)


def _shuffle(n_folds: int, rows: Array, codes: Array | None, members: Array | None) -> Folds:
    if len(rows) < n_folds:
        raise ValueError(f"cv={n_folds} needs as many rows, but n_samples={len(rows)}.")
    order = np.random.default_rng(_SEED).permutation(len(rows))
    classes = np.zeros(len(rows), np.int32) if codes is None else codes[rows]
    if members is None:
        # Dealing the rows class by class, like cards, evens out both the classes and the sizes.
        fold_of = np.empty(len(rows), np.intp)
        fold_of[order[stable_order(classes[order])]] = np.arange(len(rows)) % n_folds
    else:
        members = factorize(members[rows][order])[1][order.argsort()]
        fold_of = _place_groups(n_folds, members, classes)[members]
    by_fold = rows[stable_order(fold_of)]
    return Folds(rows, np.split(by_fold, np.bincount(fold_of).cumsum()[:-1]))


def _place_groups(n_folds: int, members: Array, classes: Array) -> Array:
    """Each group's fold. The largest goes first, to the fold with least of its rarest class.

    The smallest of very many groups cannot unbalance the folds, so they are dealt out like rows.
    """
    sizes = np.bincount(members)
    if len(sizes) < n_folds:
        raise ValueError(f"cv={n_folds} needs as many groups, but there are {len(sizes)}.")
    rarity = np.bincount(classes).argsort(kind="stable").argsort()
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, members, rarity[classes])
    loads = [[0] * n_folds for _ in rarity]
    totals = [0] * n_folds
    fold_of = np.empty(len(sizes), np.intp)
    placed, dealt = np.split((-sizes).argsort(kind="stable"), [_MAX_PLACED_GROUPS])
    fold_of[dealt[rarest[dealt].argsort(kind="stable")]] = np.arange(len(dealt)) % n_folds
    for group in placed.tolist():
        load, size = loads[rarest[group]], int(sizes[group])
        fold_of[group] = fold = min(zip(load, totals, range(n_folds), strict=True))[2]
        load[fold] += size
        totals[fold] += size
    return fold_of


def _collect(splits: Iterable[Any], n_rows: int, rows: Array, members: Array | None) -> Folds:
    counts = np.zeros(n_rows, bool)
    counts[rows] = True
    trains: list[Array | None] = []  # None is "all other rows", which keeps leave-one-out small
    tests: list[Array] = []
    for fold, split in enumerate(splits):
        if not hasattr(split, "__len__") or len(split) != 2:
            raise ValueError(f"Fold {fold} of cv is not a pair (train, test).")
        train, test = (_positions(part, n_rows, fold) for part in split)
        train, test = train[counts[train]], test[counts[test]]
        if not len(test):
            continue
        if not len(train):
            raise ValueError(f"Fold {fold} of cv has no training row of positive weight.")
        _refuse_shared(train, test, fold, "row {} is")
        if members is not None:
            _refuse_shared(train, test, fold, "the group of row {} is", members)
        uses = np.bincount(np.concatenate([train, test]), minlength=n_rows)
        in_order = (train[1:] > train[:-1]).all()
        trains.append(None if in_order and np.array_equal(uses, counts) else train)
        tests.append(test)
    if not tests:
        raise ValueError("cv gave no held-out rows. A generator of splits can be used only once.")
    others = Folds(rows, tests)
    tested = np.bincount(np.concatenate(tests), minlength=n_rows)
    if all(train is None for train in trains) and np.array_equal(tested, counts):
        return others
    return Folds(rows, tests, [others.train(i) if t is None else t for i, t in enumerate(trains)])


def _positions(part: Any, n_rows: int, fold: int) -> Array:
    positions = np.asarray(part)
    if positions.dtype == bool and positions.shape == (n_rows,):
        return np.flatnonzero(positions)
    if positions.ndim != 1 or (len(positions) and positions.dtype.kind not in "iu"):
        raise ValueError(f"Fold {fold} of cv must hold row positions, or a mask of every row.")
    if (outside := (positions < 0) | (positions >= n_rows)).any():
        raise ValueError(
            f"Fold {fold} of cv names row {positions[outside][0]}, but there are {n_rows} rows."
        )
    return positions.astype(np.intp)


def _refuse_shared(
    train: Array, test: Array, fold: int, subject: str, members: Array | None = None
) -> None:
    held, fitted = (test, train) if members is None else (members[test], members[train])
    is_fitted = np.zeros(max(held.max(), fitted.max()) + 1, bool)
    is_fitted[fitted] = True
    if (shared := is_fitted[held]).any():
        raise ValueError(
            f"In fold {fold} of cv, {subject.format(test[shared][0])} in both the training and "
            "the held-out rows, which would understate the risk."
        )
