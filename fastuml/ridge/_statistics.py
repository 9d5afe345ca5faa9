"""Mergeable statistics of rows, from which least squares needs no further look at them.

A `Scatter` is quick to gather but squares the condition number. A `Root` does not, and is itself
a small problem with the same sums of squares as the rows that it replaces.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml.ridge._design import Design, require_no_overflow, sparse_gram

# Normal equations are trusted up to this condition number, which leaves seven digits at worst.
MAX_CONDITION = 1e9


@dataclass(frozen=True)
class Means:
    """The total weight of some rows, and their means; zeros if there is no intercept."""

    weight: float
    x: Array
    y: Array

    @classmethod
    def of(cls, design: Design) -> "Means":
        return cls(design.weight, design.x_mean, design.y_mean)

    def merge(self, other: "Means") -> tuple["Means", Array, Array]:
        """The means of both, and the row (x, y) that accounts for the gap between the two."""
        weight = self.weight + other.weight
        share, dx, dy = other.weight / weight, other.x - self.x, other.y - self.y
        scale = np.sqrt(self.weight * share)
        return Means(weight, self.x + share * dx, self.y + share * dy), scale * dx, scale * dy


@dataclass(frozen=True)
class Scatter:
    """``AᵀA``, ``Aᵀy`` and each target's ``yᵀy``, for the A and y of a `Design`."""

    means: Means
    xx: Array
    xy: Array
    yy: Array

    @classmethod
    def of(cls, design: Design) -> "Scatter":
        p, y = design.n_features, design.y
        require_memory(
            40 * p**2, f"Least squares on {p:,} features", "Use fewer features, or sparse X."
        )
        with np.errstate(over="ignore", invalid="ignore"):
            if design.is_thin:
                S, mean = design.split
                xx = sparse_gram(S) - np.outer(design.weight * mean, mean)
                xy = design.project(y.T).T
            elif design.is_plain:
                xx, xy = design.X.T @ design.X, design.project(y.T).T
                xx -= np.outer(design.weight * design.x_mean, design.x_mean)
            else:
                xx, xy = np.zeros((p, p)), np.zeros((p, y.shape[1]))
                for span, block in design.blocks(at_least=2 * p):
                    xx += block.T @ block
                    xy += block.T @ y[span]
            yy = np.einsum("ij,ij->j", y, y)
        require_no_overflow(np.append(xx.diagonal(), yy))
        return cls(Means.of(design), xx, xy, yy)

    def merge(self, other: "Scatter") -> "Scatter":
        means, dx, dy = self.means.merge(other.means)
        xx = np.outer(dx, dx)
        xx += self.xx
        xx += other.xx
        xy = self.xy + other.xy + np.outer(dx, dy)
        return Scatter(means, xx, xy, self.yy + other.yy + dy**2)


@dataclass(frozen=True)
class Root:
    """A few rows `x` and `y` that have the `Scatter` of many."""

    means: Means
    x: Array
    y: Array

    @classmethod
    def of(cls, design: Design) -> "Root":
        """By Householder QR, a block of rows at a time. A wide problem is its own root."""
        n, p = design.n_rows, design.n_features
        what = f"An ill-conditioned problem of {n:,} rows and {p:,} features"
        require_memory(64 * min(n, p) * p, what, "Scale the columns alike, or raise alpha.")
        if design.is_wide:
            return cls(Means.of(design), design.columns(slice(None)), design.y)
        factor: Array = np.empty((0, p + design.y.shape[1]))
        for span, block in design.blocks(at_least=4 * p):
            factor = triangular_factor(np.block([[factor], [block, design.y[span]]]))
        return cls(Means.of(design), factor[:, :p], factor[:, p:])

    @classmethod
    def from_scatter(cls, scatter: Scatter) -> "Root | None":
        """By Cholesky's method; None if that would lose too many digits."""
        live = np.flatnonzero(scatter.xx.diagonal())
        whole = len(live) == len(scatter.xx)
        lower = cholesky(scatter.xx if whole else scatter.xx[np.ix_(live, live)])
        if lower is None:
            return None
        explained = solve_triangular(lower, scatter.xy[live], lower=True, check_finite=False)
        unexplained = scatter.yy - (explained**2).sum(axis=0)
        if (unexplained < 1e-6 * scatter.yy).any():
            return None
        x = np.zeros((len(live) + 1, len(scatter.xx)))
        x[:-1, slice(None) if whole else live] = lower.T
        return cls(scatter.means, x, np.vstack([explained, np.sqrt(unexplained)]))

    def merge(self, other: "Root") -> "Root":
        means, dx, dy = self.means.merge(other.means)
        rows = np.block([[self.x, self.y], [other.x, other.y], [dx, dy]])
        factor = triangular_factor(rows)
        return Root(means, factor[:, : len(dx)], factor[:, len(dx) :])


def triangular_factor(rows: Array) -> Array:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def cholesky(gram: Array, alpha: float = 0, *, equilibrate: bool = True) -> Array | None:
    """The lower factor of `gram`, or None if its condition number is past `MAX_CONDITION`.

    Cholesky's errors do not depend on the scale of the columns, so by default neither does this.
    `alpha` is what has been added to its diagonal.
    """
    if not len(gram):
        return None
    try:
        lower = np.linalg.cholesky(gram.T)  # the same matrix, in LAPACK's order
    except np.linalg.LinAlgError:
        return None
    if alpha * MAX_CONDITION > gram.trace():
        return lower
    inverse_scale = 1 / np.sqrt(gram.diagonal()) if equilibrate else np.ones(len(gram))
    norm = (abs(gram) @ inverse_scale * inverse_scale).max()
    reciprocal, _ = lapack.dpocon((lower * inverse_scale[:, None]).T, norm)
    return lower if reciprocal * MAX_CONDITION > 1 else None
