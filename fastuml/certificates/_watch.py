"""Sequential tests that a mean stays below a limit, which may be read after every row, for ever.

Each is a mixture of gamblers who bet that the mean exceeds the limit. While it does not, their
wealth is a supermartingale, so by Ville's inequality it ever reaches 1/α with probability at most
α (Podkopaev and Ramdas 2022; Shin, Ramdas and Rinaldo 2022).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from fastuml._core.storage import Versioned, require_array
from fastuml._data.types import Array
from fastuml._kernels import bounded_means as kernels

_N_BETS = 7
_CELLS_PER_BLOCK = 1 << 18


@dataclass(frozen=True, eq=False)
class Watch(Versioned):
    """Tests of one stream, each of which raises an alarm when its evidence reaches `threshold`.

    Attributes
    ----------
    n : the units seen
    evidence : each test's highest in the last batch, as a share of the threshold
    """

    threshold: float
    wealth: Array
    evidence: Array
    n: int = 0

    @classmethod
    def start(cls, n_tests: int, alpha: float) -> Self:
        """The tests share `alpha` equally."""
        return cls(max(n_tests, 1) / alpha, np.zeros((n_tests, _N_BETS)), np.zeros(n_tests))

    def after(self, values: Array, limits: Array) -> tuple[Self, Array]:
        """The tests after more non-negative `values` (units, tests), and where each first alarmed.

        That is a position among the units, or −1.
        """
        limits = np.broadcast_to(limits, len(self.wealth))  # the kernel trusts their number
        wealth, peaks = self.wealth.copy(), np.zeros(len(limits))
        thresholds, firsts = np.full(len(limits), self.threshold), np.full(len(limits), -1, np.intp)
        step = _CELLS_PER_BLOCK // max(len(limits), 1) + 1
        for start in range(0, len(values), step):
            ratios, crossings = values[start : start + step] / limits, np.full_like(firsts, -1)
            kernels.restarted_wealth(ratios, self.n + start, thresholds, wealth, peaks, crossings)
            firsts = np.where((firsts < 0) & (crossings >= 0), start + crossings, firsts)
        evidence = peaks / self.threshold
        return replace(self, wealth=wealth, evidence=evidence, n=self.n + len(values)), firsts

    def _check_loaded(self) -> None:
        require_array(self.evidence, "evidence", (None,), np.float64)
        require_array(self.wealth, "wealth", (len(self.evidence), _N_BETS), np.float64)


def sum_by_group(values: Array, groups: Array | None) -> Array:
    """The sums of (rows, tests) within each group. Groups are numbered as they first appear."""
    if groups is None:
        return values
    rows = np.arange(len(groups))
    return np.asarray(sparse.csr_array((np.ones(len(rows)), (groups, rows))) @ values)
