"""Racing: run every candidate on a few folds, and only those that can still win on the rest.

All candidates meet the same rows, so a paired difference is known far sooner than either risk
(Maron and Moore, 1993, "Hoeffding races"). A surrogate loss, such as the log loss, tells them apart
sooner still, as it changes with every score and not only with the decisions.
"""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np

from fastuml.validation._engine import Engine
from fastuml.validation._results import Validation

_MIN_FIRST_UNITS = 500
_MARGIN = 1.5  # standard errors by which a candidate may yet prove better than it looks
_MAX_TIED_GAP = 0.01  # of the surrogate risk


class Standing(Protocol):
    """A candidate's results on the folds so far. A lower `complexity` is easier to explain."""

    @property
    def risk(self) -> Validation: ...
    @property
    def surrogate(self) -> Validation: ...
    @property
    def complexity(self) -> int: ...


S = TypeVar("S", bound=Standing)


def count_folds_for(engine: Engine, n_units: int = _MIN_FIRST_UNITS) -> int:
    """How many of the first folds it takes to hold out this many independent units."""
    starts = engine.layout(range(len(engine.folds))).starts
    return min(int(np.searchsorted(starts, n_units)), len(engine.folds))


def find_leader(standings: Sequence[S]) -> S:
    """Of those whose risk ties with the least, the one of least surrogate risk."""
    return min(_tied_in_risk(standings), key=lambda each: _rounded(each.surrogate))


def can_still_win(standing: Standing, leader: Standing, share_done: float) -> bool:
    """Whether it is ahead, or might beat `leader` by as much as all the folds could measure."""
    if standing is leader or _rounded(standing.risk) < _rounded(leader.risk):
        return True
    behind, error, _ = standing.surrogate.compare(leader.surrogate)
    if standing.complexity < leader.complexity:  # a tie is enough
        return behind < error
    return bool(_MARGIN * error - behind > leader.surrogate.standard_error * np.sqrt(share_done))


def choose_winner(standings: Sequence[S]) -> S:
    """The simplest of those that tie with the leader, in both the risk and its surrogate."""
    leader = find_leader(standings)

    def is_tied(standing: S) -> bool:
        behind, error, _ = standing.surrogate.compare(leader.surrogate)
        return behind <= min(error, _MAX_TIED_GAP * abs(leader.surrogate.validation_risk))

    tied = filter(is_tied, _tied_in_risk(standings))
    return min(tied, key=lambda each: (each.complexity, _rounded(each.surrogate)))


def _tied_in_risk(standings: Sequence[S]) -> list[S]:
    """A lead of less than a standard error is mostly luck."""
    least = min(standings, key=lambda each: _rounded(each.risk)).risk
    gaps = (each.risk.compare(least) for each in standings)
    return [each for each, gap in zip(standings, gaps, strict=True) if gap[0] <= gap[1]]


def _rounded(result: Validation) -> float:
    """So that a tie goes to the earlier candidate, however the sums fell."""
    return float(f"{result.validation_risk:.12g}")
