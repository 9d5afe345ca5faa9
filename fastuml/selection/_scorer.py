"""The protocol between the searches and whatever can give the risk of a subset of columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastuml._data.types import Array
from fastuml.selection._problem import Problem


class SubsetScorer:
    """The risk of subsets of columns, which are intp arrays.

    Only `risk` is required. Answers depend on the arguments alone, but a scorer may be quickest
    when each subset is a step away from the last, with additions at its end.
    """

    def risk(self, subset: Array) -> float:
        raise NotImplementedError

    def snapshot(self, subset: Array) -> Any:
        """What `standard_errors` needs to know of `subset`. It is quickest just after `risk`."""
        return 0.0

    def standard_errors(self, snapshots: Sequence[Any]) -> Array:
        """They take the loss of every row, which some scorers find sooner for many subsets."""
        return np.array(snapshots)

    def scan_columns(self, subset: Array, columns: Array, sign: int) -> Array:
        """The risk of `subset` with (`sign` 1), or without (-1), each one of `columns`."""
        return self.scan_groups(subset, list(columns[:, None]), sign)

    def scan_groups(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        return np.array([self.risk(moved(subset, group, sign)) for group in groups])

    def scan(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        """`scan_groups`, by way of `scan_columns` for the groups of one column."""
        risks, is_single = np.empty(len(groups)), np.array([len(group) == 1 for group in groups])
        if len(singles := np.flatnonzero(is_single)):
            columns = np.concatenate([groups[position] for position in singles.tolist()])
            risks[singles] = self.scan_columns(subset, columns, sign)
        if len(others := np.flatnonzero(~is_single)):
            risks[others] = self.scan_groups(subset, [groups[i] for i in others.tolist()], sign)
        return risks


class RowScorer(SubsetScorer):
    """A scorer that works out the loss of each held-out row."""

    problem: Problem

    def losses(self, subset: Array) -> Array:
        """The loss of each of `problem.layout.rows`."""
        raise NotImplementedError

    def risk(self, subset: Array) -> float:
        return self.problem.risk(self.losses(subset))

    def snapshot(self, subset: Array) -> float:
        return self.problem.standard_error(self.losses(subset))


class TermScorer(RowScorer):
    """For a classifier in which each column has a term of its own, to add or subtract."""

    def losses(self, subset: Array) -> Array:
        return self._losses(subset) if len(subset) else self.problem.baseline

    def scan_columns(self, subset: Array, columns: Array, sign: int) -> Array:
        if len(subset) + sign == 0:
            return super().scan_columns(subset, columns, sign)
        totals = self._total_losses(subset, columns, sign)
        return np.asarray(totals / self.problem.layout.fold_weights.sum())

    def _losses(self, subset: Array) -> Array:
        raise NotImplementedError

    def _total_losses(self, subset: Array, columns: Array, sign: int) -> Array:
        """The weighted sum of the losses when each of `columns` joins or leaves."""
        raise NotImplementedError


def moved(subset: Array, columns: Array, sign: int) -> Array:
    """`subset` followed by `columns` or, if `sign` is -1, less them."""
    if sign > 0:
        return np.concatenate([subset, columns])
    kept = subset != columns[0] if len(columns) == 1 else np.isin(subset, columns, invert=True)
    return np.asarray(subset[kept])
