"""Categories as ordered features: each is ranked by the mean target of a bag's training rows.

The rank of a rare category would give away the targets of its own rows. Those rows therefore train
on ranks that were computed without their fold, as the rows that are predicted later always are.
"""

import numpy as np

from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml.trees._features import Features, empty_bins

N_FOLDS = 4
MAX_AXES = 3
MAX_RANKS = 255
MAX_PRIOR_ROWS = 10  # of the mean target, that are added to each level
ROWS_PER_FREQUENT_LEVEL = 100


class Categories:
    """The categorical columns of `data`, with all their levels numbered in one sequence.

    A column's levels are its categories, then "unseen", then "gap". `cells` (columns, rows) has
    each row's level within its column, times `N_FOLDS`, plus the row's fold.
    """

    def __init__(self, data: Dataset, n_levels: Array) -> None:
        self.columns = np.flatnonzero(n_levels)
        self.sizes = n_levels[self.columns] + 2
        self.starts = self.sizes.cumsum() - self.sizes
        self.column_of = np.arange(len(self.columns)).repeat(self.sizes)
        # Multiples of the golden ratio follow no period of the data.
        units = np.arange(len(data)) if data.groups is None else data.pick(data.groups)
        folds = (units.astype(np.uint32) * np.uint32(0x9E3779B9) >> 30).astype(np.int32)
        self.cells = np.empty((len(self.columns), len(data)), np.int32)
        for cells, column, size in zip(self.cells, self.columns, self.sizes.tolist(), strict=True):
            codes = data.pick(data.X[:, column]).astype(np.int32)
            cells[:] = np.where(codes < 0, codes + size, codes) * N_FOLDS + folds

    def rank(self, summaries: Array, weights: Array) -> tuple[Features, Array, Array]:
        """A bag's features, the bins of all rows, and one more than each feature's highest bin.

        `summaries` (a few, rows) are the centred targets, and `weights` are zero outside the bag.
        """
        counts, means = self._find_means(summaries, weights)
        n_seen = np.add.reduceat(counts > 0, self.starts, dtype=np.intp)
        n_ranks, first = n_seen[self.column_of, None], (n_seen.cumsum() - n_seen)[self.column_of]
        # A row outside the bag reads the last entry of its level, like a row that is predicted.
        skips = (weights == 0) * (N_FOLDS * len(counts))
        features, bins = [], []
        for axis in range(means.shape[2]):
            # Adding the column's number to a bounded key lets one search rank the levels of all.
            keys = np.arctan(means[..., axis]) + 4 * self.column_of[:, None]
            seen = np.sort(keys[counts > 0, -1])
            nearest = ((seen[:-1] + seen[1:]) / 2).searchsorted(keys) - first[:, None]
            table = 1 + nearest.clip(0, n_ranks - 1) * np.minimum(n_ranks, MAX_RANKS) // n_ranks
            by_cell = np.append(table[:, :-1], table[:, -1].repeat(N_FOLDS)).astype(np.uint8)
            varies = n_seen > axis + 1
            features.append(
                Features.of(self.columns, True, self.sizes, table[:, -1]).select(varies)
            )
            bins.append(empty_bins(len(features[-1]), len(weights)))
            for line, j in zip(bins[-1], np.flatnonzero(varies), strict=True):
                line[: len(weights)] = by_cell[N_FOLDS * self.starts[j] :].take(
                    self.cells[j] + skips
                )
        joined = Features.join(features)
        n_bins = np.minimum(n_seen[self.columns.searchsorted(joined.columns)], MAX_RANKS) + 1
        return joined, np.vstack(bins), n_bins

    def _find_means(self, summaries: Array, weights: Array) -> tuple[Array, Array]:
        """Each level's weight, and its means (levels, folds + 1, axes) for each fold and in all."""
        terms = [weights, *(summaries * weights)]
        sums = np.empty((len(self.column_of), N_FOLDS, len(terms)))
        for cells, start, size in zip(self.cells, self.starts, self.sizes, strict=True):
            positions = cells.astype(np.intp)
            found = [np.bincount(positions, term, size * N_FOLDS) for term in terms]
            sums[start : start + size] = np.transpose(found).reshape(size, N_FOLDS, -1)
        totals = sums.sum(axis=1, keepdims=True)
        counts = totals[:, 0, 0]
        # A frequent level keeps one rank in all folds, so that trees can single it out.
        places = np.lexsort((-counts, self.column_of)).argsort() - self.starts[self.column_of]
        n_frequent = min(max(np.count_nonzero(weights) // ROWS_PER_FREQUENT_LEVEL, 4), MAX_RANKS)
        sums = np.hstack([totals - sums * (places >= n_frequent)[:, None, None], totals])
        prior = self._choose_prior(totals[:, 0], (summaries * terms[1:]).sum())
        means = sums[..., 1:] / (sums[..., :1] + prior[self.column_of, None, None])
        if len(summaries) > 1:  # keep the directions in which each column's levels differ most
            products = np.einsum("l,li,lj->lij", counts, means[:, -1], means[:, -1])
            axes = np.linalg.eigh(np.add.reduceat(products, self.starts))[1][..., :0:-1]
            means = means @ axes[self.column_of, :, :MAX_AXES]
        return counts, means

    def _choose_prior(self, totals: Array, squares: float) -> Array:
        """For each column, the variance within its levels over that between them.

        Where the level all but decides the target, even a rare level thus keeps its own mean.
        """
        counts, tiny = totals[:, 0], 1e-30
        explained = np.add.reduceat((totals[:, 1:] ** 2).sum(axis=1) / (counts + tiny), self.starts)
        chance = np.add.reduceat(np.minimum(counts, 1), self.starts) / counts[: self.sizes[0]].sum()
        within = (1 - explained / (squares + tiny)) / np.maximum(1 - chance, 1e-6)
        return np.asarray(within / np.maximum(1 - within, tiny)).clip(1e-3, MAX_PRIOR_ROWS)
