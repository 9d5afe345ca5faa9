"""Greedy searches over any `SubsetScorer`.

A search is a list of moves: features added to the kept ones, or dropped from all. Floating steps
are those of Pudil, Novovičová and Kittler (1994): after each move, undo earlier ones for as long as
that beats the best subset known at the size that results.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from fastuml._core.decisions import TIE
from fastuml._data.types import Array
from fastuml.selection._features import Features
from fastuml.selection._scorer import SubsetScorer


@dataclass
class Path:
    """The best subset found after each number of moves, from none up.

    `moves[k]` holds the k features that lead to it, in the order in which they moved.
    """

    moves: list[Array] = field(default_factory=list)
    risks: list[float] = field(default_factory=list)
    snapshots: list[Any] = field(default_factory=list)
    is_nested: bool = True

    def improves(self, n_moves: int, risk: float) -> bool:
        return n_moves == len(self.risks) or risk + _tolerance(risk) < self.risks[n_moves]

    def record(self, moves: Array, risk: float, snapshot: Any) -> None:
        self.is_nested &= len(moves) == len(self.risks)
        place = slice(len(moves), len(moves) + 1)
        self.moves[place], self.risks[place], self.snapshots[place] = [moves], [risk], [snapshot]


@dataclass(frozen=True)
class Search:
    """Its walks fill `path`, and pause whenever it has grown and the last move stands."""

    scorer: SubsetScorer
    features: Features
    shrinks: bool
    path: Path = field(default_factory=Path)

    def subset(self, moves: Array) -> Array:
        """The columns that are in after `moves`."""
        columns = self.features.columns(moves)
        if not self.shrinks:
            return np.concatenate([self.features.kept, columns])
        return _complement(columns, self.features.n_columns)

    def walk_by_rank(self, n_moves: int) -> Iterator[None]:
        """Add features in the order of their risks alone, beside the kept ones."""
        start, every = np.empty(0, np.intp), np.arange(len(self.features))
        self._visit(start)
        if n_moves:
            order = _rank(self._scan(start, every))
            for count in range(1, n_moves + 1):
                self._visit(order[:count])
                yield

    def walk_greedily(
        self, n_moves: int, floating: bool, lookahead: int, must_finish: bool
    ) -> Iterator[None]:
        """With `must_finish`, only the last subset counts, so the last moves are planned whole."""
        order, count = np.empty(n_moves, np.intp), 0  # nested subsets are views of one order
        self._visit(order[:0])
        while count < n_moves:
            left = n_moves - count
            exact = must_finish and left <= lookahead
            order[count] = self._best_move(order[:count], min(lookahead, left), exact)
            count += 1
            self._visit(order[:count])
            if floating and len(fewer := self._backtrack(order[:count])) < count:
                order, count = np.resize(fewer, n_moves), len(fewer)
            else:
                yield

    def measure_path(self, scorer: SubsetScorer) -> tuple[Array, Array]:
        """The risks and standard errors of the path's subsets under another scorer."""
        subsets = map(self.subset, self.path.moves)
        risks, snapshots = zip(
            *((scorer.risk(s), scorer.snapshot(s)) for s in subsets), strict=True
        )
        return np.array(risks), scorer.standard_errors(snapshots)

    def _visit(self, moves: Array) -> None:
        risk = self.scorer.risk(subset := self.subset(moves))
        if self.path.improves(len(moves), risk):
            self.path.record(moves, risk, self.scorer.snapshot(subset))

    def _best_move(self, moves: Array, depth: int, exact: bool) -> int:
        """The first move of the best plan of up to `depth` moves, or with `exact` of that many."""
        candidates = _complement(moves, len(self.features))
        alone = planned_risks = self._scan(moves, candidates)
        if depth > 1:
            planned_risks = np.full(len(alone), np.inf) if exact else alone.copy()
        for length in range(max(2, depth * exact), depth + 1):
            for start in map(list, combinations(range(len(candidates) - 1), length - 1)):
                rest = slice(start[-1] + 1, None)
                risks = self._scan(np.append(moves, candidates[start]), candidates[rest])
                planned_risks[start] = np.minimum(planned_risks[start], risks.min())
                planned_risks[rest] = np.minimum(planned_risks[rest], risks)
        planned = _least(planned_risks)
        return int(candidates[planned[_least(alone[planned])[0]]])

    def _backtrack(self, moves: Array) -> Array:
        """Undo moves other than the last, while that finds a better subset than any of its size."""
        while len(moves) > 2:
            candidates = np.sort(moves[:-1])
            risks = self._scan(moves, candidates, undo=True)
            best = _least(risks)[0]
            fewer = moves[moves != candidates[best]]
            if not self.path.improves(len(fewer), risks[best]):
                break
            self._visit(fewer)
            if self.path.moves[len(fewer)] is not fewer:  # the gain was rounding, or chance
                break
            moves = fewer
        return moves

    def _scan(self, moves: Array, candidates: Array, *, undo: bool = False) -> Array:
        """The risk after making, or undoing, the move of each of `candidates`."""
        features, subset = self.features, self.subset(moves)
        sign = 1 if self.shrinks == undo else -1
        if not features.groups:
            return self.scorer.scan_columns(subset, features.firsts[candidates], sign)
        return self.scorer.scan(subset, list(map(features.members, candidates.tolist())), sign)


def _tolerance(risk: float) -> float:
    """Risks this close tie. The first feature then wins, and not rounding."""
    return TIE * min(abs(risk), 1e300)


def _least(risks: Array) -> Array:
    """The positions that tie for the least risk."""
    least = float(risks.min())
    return np.flatnonzero(risks <= least + _tolerance(least))


def _rank(risks: Array) -> Array:
    order = risks.argsort(kind="stable")
    ordered = risks[order]
    rises = ordered[1:] > ordered[:-1] + TIE * np.minimum(abs(ordered[:-1]), 1e300)
    return order[np.lexsort((order, np.append(0, rises.cumsum())))]


def _complement(positions: Array, count: int) -> Array:
    others = np.ones(count, bool)
    others[positions] = False
    return others.nonzero()[0]
