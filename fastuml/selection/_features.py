"""What a search moves: features, each of which is one column or a group of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastuml._data import factorize
from fastuml._data.types import Array


@dataclass(frozen=True)
class Features:
    """The features that may move, numbered in the order of their first columns.

    Attributes
    ----------
    firsts : each one's first column
    groups : the columns of those that have several
    labels : the names that the user gave to some
    kept, n_kept : the columns that never move, and how many features they make
    names : the name of each column, if they have any
    """

    firsts: Array
    groups: dict[int, Array]
    labels: dict[int, str]
    kept: Array
    n_kept: int
    names: list[str] | None
    n_columns: int

    @classmethod
    def of(cls, n_columns: int, names: list[str] | None, keep: Any, grouping: Any) -> "Features":
        """A group is kept whole if `keep` names any of its columns."""
        index = _Index(n_columns, {name: j for j, name in enumerate(names or ())})
        leaders = np.arange(n_columns)
        listed = [] if grouping is None else _list_groups(grouping, index)
        for _, columns in listed:
            leaders[columns] = columns[0]
        kept, held = np.empty(0, np.intp), np.zeros(n_columns, bool)
        if keep is not None:
            held[leaders[index.locate(keep, "keep")]] = True
            kept = np.flatnonzero(held[leaders])
        firsts = np.flatnonzero((leaders == np.arange(n_columns)) & ~held)
        moving = [
            (int(firsts.searchsorted(c[0])), label, c) for label, c in listed if not held[c[0]]
        ]
        groups = {feature: columns for feature, _, columns in moving if len(columns) > 1}
        labels = {feature: label for feature, label, _ in moving if label is not None}
        return cls(firsts, groups, labels, kept, int(held.sum()), names, n_columns)

    def __len__(self) -> int:
        return len(self.firsts)

    def widths(self, features: Array) -> Array:
        """How many columns each of `features` has."""
        widths = np.ones(len(self), np.intp)
        widths[list(self.groups)] = [len(columns) for columns in self.groups.values()]
        return widths[features]

    def columns(self, features: Array) -> Array:
        """The columns of `features`, in that order."""
        if not self.groups or not len(features):
            return self.firsts[features]
        return np.concatenate(list(map(self.members, features.tolist())))

    def members(self, feature: int) -> Array:
        return self.groups.get(feature, self.firsts[feature : feature + 1])

    def name(self, feature: int) -> str:
        names = (f"x{j}" if self.names is None else self.names[j] for j in self.members(feature))
        return self.labels.get(feature) or " + ".join(names)


@dataclass(frozen=True)
class _Index:
    n_columns: int
    positions: dict[str, int]

    def locate(self, columns: Any, argument: str) -> Array:
        """Sorted positions, from positions, names or a mask."""
        listed = list(columns) if _is_collection(columns) else [columns]
        if listed and all(isinstance(each, bool | np.bool_) for each in listed):
            if len(listed) != self.n_columns:
                raise ValueError(
                    f"{argument} is a mask of {len(listed)}, but X has {self.n_columns} columns."
                )
            return np.flatnonzero(listed)
        return np.unique(np.array([self._position(each, argument) for each in listed], np.intp))

    def _position(self, column: Any, argument: str) -> int:
        if isinstance(column, str) and column in self.positions:
            return self.positions[column]
        if isinstance(column, Integral) and -self.n_columns <= int(column) < self.n_columns:
            return int(column) % self.n_columns
        raise ValueError(
            f"{argument} has {column!r}, which is neither the name nor the position of one of the "
            f"{self.n_columns} columns of X."
        )


def _list_groups(grouping: Any, index: _Index) -> list[tuple[str | None, Array]]:
    """Each group's label and columns, from a dict, lists of columns, or a label for each column."""
    if not _is_collection(grouping):
        raise ValueError(f"feature_groups must be a list or a dict, not {grouping!r}.")
    groups: list[tuple[str | None, Array]]
    if isinstance(grouping, Mapping):
        groups = [(str(k), index.locate(v, "feature_groups")) for k, v in grouping.items()]
    elif any(map(_is_collection, listed := list(grouping))):
        groups = [(None, index.locate(columns, "feature_groups")) for columns in listed]
    elif len(listed) == index.n_columns:
        labels, codes = factorize(listed, name="feature_groups")
        members = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        return list(zip(map(str, labels), members, strict=True))
    else:
        raise ValueError(
            f"feature_groups has {len(listed)} labels, but X has {index.n_columns} columns. Give a "
            "label for each column, or a list of columns for each group."
        )
    seen = np.zeros(index.n_columns, bool)
    for _, columns in groups:
        if not len(columns):
            raise ValueError("feature_groups has an empty group.")
        if seen[columns].any():
            raise ValueError(f"feature_groups has column {columns[seen[columns]][0]} twice.")
        seen[columns] = True
    return groups


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
