"""Mehrotra's primal-dual interior point method, for small problems that ascent finds hard.

Its Newton steps factor a matrix with a row for each weight, but there are only a few dozen of them
however ill-conditioned the problem is. In the notation of `duality`, each row's `slack` is how far
each hinge lies below a bound on the highest, and the steps take q·slack to zero.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from fastuml._core.threads import raise_if_interrupted
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._linear.margins import Margins
from fastuml._linear.svm.duality import DualPoint

_MAX_CELLS = 1 << 22
_MAX_STEPS = 80
_MIN_ITERATIONS = 10  # of ascent, which is what the calls to NumPy cost
_SHARE_OF_LONGEST_STEP = 0.99


def break_even_iterations(point: DualPoint) -> int | None:
    """How many iterations of ascent take as long as this method, or None if it is too large."""
    n_rows, n_weights = len(point.rows), point.n_classes * (len(point.alphas) + 1)
    if n_weights * (n_rows + n_weights) > _MAX_CELLS:
        return None
    return _MIN_ITERATIONS + int(n_weights**2 * (1 + n_weights / n_rows) / point.work_per_row)


class InteriorPoint:
    """`q` and `slack` are (classes, rows). The intercept is the last column of `weights`."""

    def __init__(self, data: Dataset, margins: Margins, point: DualPoint) -> None:
        rows, n_classes, self.scale = point.rows, point.n_classes, margins.scale
        X = point.X[rows].toarray() if sparse.issparse(point.X) else point.X[rows]
        X = X if point.centre is None else X - point.centre
        self.X = np.column_stack([X, np.full(len(rows), float(point.fit_intercept))])
        self.alphas, self.shares = np.append(point.alphas, 0.0), point.shares[rows]
        self.fit_intercept, codes = point.fit_intercept, data.codes[rows]
        self.is_label = np.arange(n_classes)[:, None] == codes
        values = margins.values
        costs = 1.0 if values is None else values[rows if margins.by_row else codes].T
        self.costs = np.where(self.is_label, 0.0, costs)
        self.weights = np.zeros((n_classes, len(self.alphas)))
        self.q: Array = np.full(self.costs.shape, 1 / n_classes)
        self.slack = self.costs.max(axis=0) + self.scale - self.costs

    def solutions(self, tol: float) -> Iterator[tuple[Array, Array, Array]]:
        """Ever better `coef`, `intercept` and rivals' q, from about a relative gap of `tol` on."""
        for _ in range(_MAX_STEPS):
            raise_if_interrupted()
            with np.errstate(all="ignore"):
                if not self._step():
                    return
            if self._mean(self.q * self.slack) <= tol * self._mean(self.q * self.costs):
                # Mass that is on its way to zero must not make a support row.
                is_rival = ~self.is_label & (self.q * self.scale > tol * self.slack)
                yield self.weights[:, :-1], self.weights[:, -1], (self.q * is_rival).T

    def _step(self) -> bool:
        """Predict, correct and move. Return whether the precision sufficed."""
        q, slack = self.q, self.slack
        ratios = q / slack
        pulls = ratios / ratios.sum(axis=0)
        leaders = ratios.argmax(axis=0), np.arange(q.shape[1])
        factor, failed = lapack.dpotrf(self._hessian(ratios, pulls), lower=False, clean=False)
        if failed:
            return False

        def direction(change: Array) -> tuple[Array, Array, Array, float]:
            """The moves that change q·slack by `change`, and how far they can go, up to 1."""
            push = change / slack
            total = push.sum(axis=0)
            residuals = self.is_label - q - push + pulls * total
            residuals[leaders] = 0  # a leader's ratio is huge, and would magnify any rounding
            residuals[leaders] = -residuals.sum(axis=0)
            gradient = (self.shares * residuals) @ self.X - self.alphas * self.weights
            move = lapack.dpotrs(factor, gradient.ravel())[0].reshape(gradient.shape)
            scores = move @ self.X.T
            scores -= scores[leaders]
            d_slack = total / ratios.sum(axis=0) + (pulls * scores).sum(axis=0) - scores
            d_q = push - ratios * d_slack
            return move, d_q, d_slack, -1 / min((d_q / q).min(), (d_slack / slack).min(), -1)

        gap = self._mean(products := q * slack)
        _, d_q, d_slack, length = direction(-products)
        left = self._mean((q + length * d_q) * (slack + length * d_slack))
        aim = (left / gap) ** 3 * gap / len(q)
        move, d_q, d_slack, length = direction(aim - products - d_q * d_slack)
        length *= _SHARE_OF_LONGEST_STEP
        self.weights = self.weights + length * move
        self.q, self.slack = q + length * d_q, slack + length * d_slack
        return bool(np.isfinite(self.weights).all() and np.isfinite(self.q).all())

    def _hessian(self, ratios: Array, pulls: Array) -> Array:
        """Its upper triangle. Each pair of classes adds a term, so that nothing cancels."""
        n_classes, width = self.weights.shape
        blocks = np.zeros((n_classes, width, n_classes, width))
        for one, other in combinations(range(n_classes), 2):
            term = (self.X.T * (self.shares * ratios[one] * pulls[other])) @ self.X
            blocks[one, :, one] += term
            blocks[other, :, other] += term
            blocks[one, :, other] = -term
        # Moving all classes together changes no hinge, and the solution sums to zero over them. So
        # any curvature will do in that direction, and one like the others' keeps the most digits.
        columns = np.arange(width)
        typical = np.einsum("kjkj->j", blocks) / n_classes**2
        blocks[:, columns, :, columns] += typical[:, None, None]
        hessian = blocks.reshape(n_classes * width, -1)
        penalties = np.append(self.alphas[:-1], float(not self.fit_intercept))
        hessian[np.diag_indices_from(hessian)] += np.tile(penalties, n_classes)
        return hessian

    def _mean(self, values: Array) -> np.float64:
        """The weighted mean over the rows of the sum over the classes."""
        return np.float64(values.sum(axis=0) @ self.shares)
