"""Categories as ordered features: each is ranked by the mean target of a bag's training rows.

The rank of a rare category would give away the targets of its own rows. Those rows therefore train
on ranks that were computed without their fold, as the rows that are predicted later always are.
"""

import numpy as np

from fastuml._data.types import Array
from fastuml.trees._features import Features, empty_bins
from fastuml.trees._plan import P

N_FOLDS = 4
MAX_SUMMARIES = 8
MAX_BIN = 255


class Categories:
    """The categorical columns of some rows, with all their levels numbered in one sequence.

    Each column's levels are its categories, then "unseen", then "gap".
    """

    def __init__(self, codes: Array, columns: Array, n_categories: Array, units: Array) -> None:
        self.columns, self.sizes = columns, n_categories + 2
        self.starts = self.sizes.cumsum() - self.sizes
        self.column_of = np.arange(len(columns)).repeat(self.sizes)
        # A cell is a level within a fold. Multiples of the golden ratio follow no period of the data.
        folds = (units.astype(np.uint32) * np.uint32(0x9E3779B9) >> 30).astype(np.int32)
        levels = codes + (codes < 0) * self.sizes[:, None].astype(np.int32)
        self.cells = (levels + self.starts[:, None].astype(np.int32)) * N_FOLDS + folds

    def rank(self, summaries: Array, weights: Array) -> tuple[Features, Array, Array]:
        """The features, and the bins of the rows.

        `summaries` (a few, rows) are the centred targets, and `weights` are zero outside the bag.
        """
        sums = np.zeros((len(summaries) + 1, len(self.column_of) * N_FOLDS))
        terms = [weights, *(summaries * weights)]
        for cells, start, size in zip(self.cells, self.starts, self.sizes, strict=True):
            own = slice(start * N_FOLDS, (start + size) * N_FOLDS)
            cells = cells.astype(np.intp) - own.start
            for line, term in zip(sums, terms, strict=True):
                line[own] = np.bincount(cells, term, size * N_FOLDS)
        sums = sums.T.reshape(-1, N_FOLDS, len(sums))
        totals = sums.sum(axis=1, keepdims=True)
        counts = totals[:, 0, 0]
        places = np.lexsort((-counts, self.column_of)).argsort() - self.starts[self.column_of]
        is_common = places < np.clip(np.count_nonzero(weights) / P["n_common"], 4, MAX_BIN)
        # The last line of each level, from all folds, is the one that the model keeps.
        sums = np.concatenate([totals - sums * ~is_common[:, None, None], totals], axis=1)
        means = sums[..., 1:] / (sums[..., :1] + P["smooth"])
        if means.shape[2] > 1:
            means = means @ self._principal_axes(means[:, -1], counts)[self.column_of]
        # Adding the column's number to a bounded key lets one search rank the levels of all.
        keys = np.arctan(means) + 4 * self.column_of[:, None, None]
        n_seen = np.add.reduceat(counts > 0, self.starts, dtype=np.intp)
        first, n_ranks = (n_seen.cumsum() - n_seen)[self.column_of, None], n_seen[self.column_of, None]
        features, bins, n_bins = [], [], []
        for axis in range(means.shape[2]):
            ranks = np.sort(keys[counts > 0, -1, axis]).searchsorted(keys[..., axis]) - first
            table = 1 + np.minimum(ranks, n_ranks - 1) * np.minimum(n_ranks, MAX_BIN) // n_ranks
            is_useful = n_seen > axis + 1
            features.append(Features.of(self.columns, True, self.sizes, table[:, -1]).select(is_useful))
            bins.append(empty_bins(len(features[-1]), len(weights)))
            by_cell = table[:, :-1].astype(np.uint8).ravel()
            whole = table[:, -1].astype(np.uint8).repeat(N_FOLDS)
            both = np.concatenate([by_cell, whole])
            shift = (weights == 0) * len(by_cell)
            for line, column in zip(bins[-1], np.flatnonzero(is_useful), strict=True):
                both.take(self.cells[column] + shift, out=line[: len(weights)], mode="clip")
            n_bins.append(np.minimum(n_seen[is_useful], MAX_BIN) + 1)
        return Features.join(features), np.concatenate(bins), np.concatenate(n_bins)

    def _principal_axes(self, means: Array, counts: Array) -> Array:
        """For each column, the directions (summaries, axes) in which its levels differ most."""
        scatter = np.add.reduceat(np.einsum("l,li,lj->lij", counts, means, means), self.starts)
        return np.linalg.eigh(scatter)[1][..., :0:-1][..., : P["axes"]]
