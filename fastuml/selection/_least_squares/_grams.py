"""Each fold's Gram matrices of its training and test rows, whole or a few rows at a time."""

from collections.abc import Sequence

import numpy as np

from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml.ridge import RANK_TOLERANCE, Design, Gram


class FoldGrams:
    """The targets are the last columns. Both matrices are centred on the fold's training means.

    `tests` holds each fold's test rows; a single one trains on itself too. `train` and `test` are
    (folds, known rows, columns), and column j has its row at `slots[j]`, or -1 until `extend` has
    computed it. Nothing is subtracted, so a column that is constant in training has exact zeros.
    """

    def __init__(
        self, design: Design, tests: Sequence[Array | None], alpha: float, is_whole: bool
    ) -> None:
        p, n_targets, n_folds = design.n_features, design.y.shape[1], len(tests)
        self.n_folds, self.n_columns, width = n_folds, p, p + n_targets
        first = np.arange(0 if is_whole else p, width)
        self._require_memory(len(first))
        rows, self.weights = np.zeros((n_folds, len(first), width)), np.empty(n_folds)
        means, squares = np.empty((2, n_folds, width))
        self.parts = []
        for fold, (own, test) in enumerate(zip(rows, tests, strict=True)):
            part = design if n_folds == 1 else design.restrict(test)
            if is_whole:
                gram = Gram.of(part)
                own[:p, :p], own[:p, p:], own[p:, :p] = gram.xx, gram.xy, gram.xy.T
                squares[fold, :p] = gram.xx.diagonal()
            else:
                own[:, :p], squares[fold, :p] = part.project(part.y.T), part.squares
                self.parts.append(part)
            squares[fold, p:] = np.einsum("it,it->t", part.y, part.y)
            own[-n_targets:, p:] = np.diag(squares[fold, p:])
            means[fold], self.weights[fold] = np.append(part.x_mean, part.y_mean), part.weight
        self.others = 1 - np.eye(n_folds) if n_folds > 1 else np.ones((1, 1))
        self.means, self.gaps = training_means(means, self.weights)
        train = self.others @ squares + np.einsum(
            "fg,fgj->fj", self.others * self.weights, self.gaps**2
        )
        test = squares + self.weights[:, None] * np.einsum("ffj->fj", self.gaps) ** 2
        self.penalties = np.where(train > 0, alpha, 1.0)  # any will do for a constant column
        self.penalties[:, p:] = 0
        self.diagonals = np.stack([train + self.penalties, test], axis=1)
        # A column that varies only by rounding has an infinite size, and so is never trusted.
        noise = self.weights.sum() * (RANK_TOLERANCE * means[0]) ** 2
        is_noise = (train > 0) & (train + alpha <= noise) & (np.arange(width) < p)
        self.squares = np.where(is_noise, np.inf, self.diagonals[:, 0])
        self.slots = np.full(width, -1, np.intp)
        self.slots[first] = np.arange(len(first))
        self.train, self.test = self._combine(rows, first)

    def extend(self, columns: Array) -> None:
        """Compute the rows of these columns, in one pass over X."""
        self._require_memory(self.train.shape[1] + len(columns))
        blocks = ((part, part.columns(columns).T) for part in self.parts)
        rows = np.array([np.hstack([part.project(own), own @ part.y]) for part, own in blocks])
        train, test = self._combine(rows, columns)
        self.slots[columns] = self.train.shape[1] + np.arange(len(columns))
        self.train = np.concatenate([self.train, train], axis=1)
        self.test = np.concatenate([self.test, test], axis=1)

    def _combine(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The training and test rows of `columns`, from those of each part about its own means."""
        if len(rows) == 1:
            train = rows.copy()
        else:
            gaps, own = self.gaps, np.einsum("ffj->fj", self.gaps)
            train = (self.others @ rows.reshape(len(rows), -1)).reshape(rows.shape)
            shares = (self.others * self.weights)[:, :, None]
            for fold, weight in enumerate(self.weights):
                train[fold] += gaps[fold][:, columns].T @ (shares[fold] * gaps[fold])
                rows[fold] += np.outer(weight * own[fold, columns], own[fold])
        train[:, np.arange(len(columns)), columns] += self.penalties[:, columns]
        return train, rows

    def _require_memory(self, n_rows: int) -> None:
        size, what = 56 * self.n_folds * n_rows * self.n_columns, f"{self.n_columns:,} columns"
        require_memory(size, f"Selection among {what}", "Use fewer folds or columns.")


def training_means(means: Array, weights: Array) -> tuple[Array, Array]:
    """Each fold's training means, and how far each part's `means` are from them."""
    shares = weights * (1 - np.eye(len(means)) if len(means) > 1 else np.ones((1, 1)))
    origins = means[np.arange(len(means)) - 1]  # of a training part, so that constants cancel
    gaps = means - origins[:, None]
    shifts = (shares / shares.sum(axis=1, keepdims=True))[:, None] @ gaps
    return origins + shifts[:, 0], gaps - shifts
