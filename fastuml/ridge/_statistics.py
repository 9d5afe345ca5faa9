"""Mergeable statistics of rows, from which least squares needs no further look at them.

A `Gram` is quick to gather but squares the condition number. An `RFactor` does not, and is itself
a small problem with the same sums of squares as the rows that it replaces.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from fastuml._core.storage import Versioned, require_array
from fastuml._data import require_memory
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels import products
from fastuml.ridge._design import Design, require_no_overflow, sparse_gram

# Normal equations are trusted up to this condition number, which leaves seven digits at worst.
MAX_CONDITION = 1e9


@dataclass(frozen=True, eq=False)
class Means(Versioned):
    """The total weight of some rows, and their means; zeros if there is no intercept."""

    weight: float
    x: Array
    y: Array
    is_centred: bool = True
    is_vector: bool = False  # whether y had one dimension, as predictions then should

    @classmethod
    def of(cls, design: Design) -> "Means":
        return cls(design.weight, design.x_mean, design.y_mean, design.centred, design.Y.ndim == 1)

    def centre(self, data: Dataset) -> Design:
        """The rows of `data` as part of a larger problem, which has this weight and these means."""
        part = Design.of(data, self.is_centred)
        part.y += np.outer(part.roots, part.y_mean - self.y)
        vars(part).update(weight=self.weight, x_mean=self.x, y_mean=self.y)
        return part

    def merge(self, other: "Means") -> tuple["Means", Array, Array]:
        """The means of both, and the row (x, y) that accounts for the gap between the two."""
        if len(self.y) != len(other.y):
            raise ValueError(f"Some rows have {len(self.y)} target(s), and others {len(other.y)}.")
        if self.is_centred != other.is_centred:
            raise ValueError(f"The rows so far had fit_intercept={self.is_centred}. Call fit.")
        weight = self.weight + other.weight
        share, dx, dy = other.weight / weight, other.x - self.x, other.y - self.y
        scale = np.sqrt(self.weight * share)
        x, y = self.x + share * dx, self.y + share * dy
        return Means(weight, x, y, self.is_centred, self.is_vector), scale * dx, scale * dy

    def _check_loaded(self) -> None:
        require_array(self.x, "x", (None,), np.float64)
        require_array(self.y, "y", (None,), np.float64)


@dataclass(frozen=True, eq=False)
class Gram(Versioned):
    """``AᵀA``, ``Aᵀy`` and each target's ``yᵀy``, for the A and y of a `Design`."""

    means: Means
    xx: Array
    xy: Array
    yy: Array

    @classmethod
    def of(cls, design: Design) -> "Gram":
        p, y = design.n_features, design.y
        require_memory_for_gram(p)
        with np.errstate(over="ignore", invalid="ignore"):
            if design.is_thin:
                S, mean = design.split
                xx = sparse_gram(S) - np.outer(design.weight * mean, mean)
                xy = design.project(y.T).T
            elif design.X.dtype == np.float64 and design.is_plain:
                xx, xy = design.X.T @ design.X, design.project(y.T).T
                xx -= np.outer(design.weight * design.x_mean, design.x_mean)
            else:
                xx, xy = np.zeros((p, p)), np.zeros((p, y.shape[1]))
                for span, block in design.blocks(at_least=min(16 * p, 2048)):
                    xx += block.T @ block
                    xy += block.T @ y[span]
            yy = np.einsum("ij,ij->j", y, y)
        require_no_overflow(np.append(xx.diagonal(), yy))
        return cls(Means.of(design), xx, xy, yy)

    def merge(self, other: "Gram") -> "Gram":
        means, dx, dy = self.means.merge(other.means)
        xx = np.empty(self.xx.shape)
        products.merge_grams(self.xx, other.xx, dx, xx)
        xy = self.xy + other.xy + np.outer(dx, dy)
        return Gram(means, xx, xy, self.yy + other.yy + dy**2)

    def gram(self) -> "Gram":
        return self

    def factor(self) -> "RFactor":
        """By Cholesky's method with pivoting. It is no more accurate than this matrix is."""
        lengths = np.sqrt(np.maximum(self.xx.diagonal(), 0))
        scales = np.where(lengths > 0, lengths, 1)
        upper, pivots, rank, _ = lapack.dpstrf(self.xx / scales / scales[:, None])
        upper, order = np.triu(upper[:rank]), pivots - 1
        x, y = np.zeros((rank + 1, len(scales))), np.empty((rank + 1, len(self.yy)))
        x[:-1, order] = upper * lengths[order]
        y[:-1] = np.linalg.solve(x[:-1, order[:rank]].T, self.xy[order[:rank]])
        y[-1] = np.sqrt(np.maximum(self.yy - (y[:-1] ** 2).sum(axis=0), 0))
        return RFactor(self.means, x, y)

    def _check_loaded(self) -> None:
        n_features, n_targets = len(self.means.x), len(self.means.y)
        require_array(self.xx, "xx", (n_features, n_features), np.float64)
        require_array(self.xy, "xy", (n_features, n_targets), np.float64)
        require_array(self.yy, "yy", (n_targets,), np.float64)


@dataclass(frozen=True, eq=False)
class RFactor(Versioned):
    """A few rows `x` and `y` that have the `Gram` of many."""

    means: Means
    x: Array
    y: Array

    @classmethod
    def of(cls, design: Design) -> "RFactor":
        """By Householder QR, a block of rows at a time."""
        n, p = design.n_rows, design.n_features
        what = f"An ill-conditioned problem of {n:,} rows and {p:,} features"
        require_memory(64 * min(n, p) * p, what, "Scale the columns alike, or raise alpha.")
        factor: Array = np.empty((0, p + design.y.shape[1]))
        for span, block in design.blocks(at_least=4 * p):
            factor = _triangular_factor([[factor], [block, design.y[span]]])
        with np.errstate(over="ignore"):
            require_no_overflow((factor**2).sum(axis=0))
        return cls(Means.of(design), factor[:, :p], factor[:, p:])

    def merge(self, other: "RFactor") -> "RFactor":
        means, dx, dy = self.means.merge(other.means)
        factor = _triangular_factor([[self.x, self.y], [other.x, other.y], [dx, dy]])
        return RFactor(means, factor[:, : len(dx)], factor[:, len(dx) :])

    def gram(self) -> Gram:
        return Gram(self.means, self.x.T @ self.x, self.x.T @ self.y, (self.y**2).sum(axis=0))

    def factor(self) -> "RFactor":
        return self

    def _check_loaded(self) -> None:
        require_array(self.x, "x", (None, len(self.means.x)), np.float64)
        require_array(self.y, "y", (len(self.x), len(self.means.y)), np.float64)


Statistics: TypeAlias = Gram | RFactor


def require_memory_for_gram(n_features: int) -> None:
    what = f"Least squares on {n_features:,} features"
    require_memory(40 * n_features**2, what, "Use fewer features, or sparse X.")


def _triangular_factor(blocks: list[list[Array]]) -> Array:
    return np.asarray(np.linalg.qr(np.block(blocks), mode="r"))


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
