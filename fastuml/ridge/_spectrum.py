"""One decomposition ``A = U·diag(s)·Vᵀ``, which solves ridge for every `alpha`.

    w(alpha) = V · (Vᵀ Aᵀy) / (s² + alpha)

An eigendecomposition of the smaller of AᵀA and AAᵀ gives it where that is accurate. Otherwise it
comes from an `RFactor`, by Jacobi rotations, whose errors do not depend on the columns' scales.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg

from fastuml._core.threads import chunks
from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml.ridge._design import Design, require_no_overflow, sparse_gram
from fastuml.ridge._statistics import MAX_CONDITION, Gram, Means, RFactor, Statistics

# A direction this short, among columns scaled to length one, is rounding noise.
RANK_TOLERANCE = 1e-13
# Below this, one minus a row's leverage has lost its digits.
FULL_LEVERAGE = 1e-8

Bands: TypeAlias = Iterator[tuple[slice, Array, Array]]


@dataclass(frozen=True)
class Spectrum:
    """`squares` is s², `cross` is ``VᵀAᵀy`` (directions, targets), and `basis` is V."""

    means: Means
    squares: Array
    cross: Array
    basis: Array

    @classmethod
    def from_gram(cls, gram: Gram, least_alpha: float) -> "Spectrum | None":
        """None if the normal equations are too ill-conditioned at `least_alpha`."""
        live = np.flatnonzero(gram.xx.diagonal())
        whole = len(live) == len(gram.xx)
        squares, vectors = np.linalg.eigh(gram.xx if whole else gram.xx[np.ix_(live, live)])
        if len(live) and (squares[0] + least_alpha) * MAX_CONDITION <= squares[-1]:
            return None
        basis = vectors
        if not whole:
            basis = np.zeros((len(gram.xx), len(live)))
            basis[live] = vectors
        return Spectrum(gram.means, np.maximum(squares, 0), basis.T @ gram.xy, basis)

    @classmethod
    def from_factor(cls, factor: RFactor) -> "Spectrum":
        """Directions that are only rounding noise are dropped, which gives the least norm."""
        lengths = np.linalg.norm(factor.x, axis=0)
        lengths[lengths == 0] = 1
        left, values, _ = np.linalg.svd(factor.x / lengths, full_matrices=False)
        offset = np.sqrt(factor.means.weight) * (abs(factor.means.x) / lengths).max()
        left = left[:, values > noise_level(values[0], offset)]
        if not left.size:
            return Spectrum(factor.means, values[:0], factor.y[:0], factor.x[:0].T)
        # 'F': accurate under any scaling of rows and columns.
        values, basis, rotation, work, _, info = linalg.lapack.dgejsv(factor.x.T @ left, joba=2)
        if info:
            raise np.linalg.LinAlgError("The singular value decomposition did not converge.")
        values *= work[0] / work[1]
        cross = values[:, None] * (rotation.T @ (left.T @ factor.y))
        return Spectrum(factor.means, values**2, cross, basis)

    def coefficients(self, alphas: Array) -> Array:
        """(features, alphas, targets). `alphas` is (alphas, 1), or (alphas, targets)."""
        n_targets = self.cross.shape[1]
        return self._lift(self.shrink(alphas)).reshape(-1, len(alphas), n_targets)

    def degrees_of_freedom(self, alphas: Array) -> Array:
        """The trace of the hat matrix at each of `alphas`, the intercept aside."""
        return np.asarray((self.squares / (self.squares + alphas[:, None])).sum(axis=1))

    def shrink(self, alphas: Array) -> Array:
        """The coefficients in the basis V, (directions, alphas × targets)."""
        shrunk = self.cross[:, None] / (self.squares[:, None, None] + alphas)
        return np.asarray(shrunk.reshape(len(shrunk), len(alphas) * self.cross.shape[1]))

    def bands(self, design: Design, shrunk: Array, scored: bool = True) -> Bands:
        """Bands of the rows of A·V, which may be empty unless `scored`, and of A·V·shrunk."""
        width = scored * len(shrunk)
        both = np.hstack([self.basis[:, :width], self._lift(shrunk)])  # one product is quicker
        return ((span, b[:, :width], b[:, width:]) for span, b in design.bands_times(both))

    def rounding_scale(self, coordinates: Array) -> Array:
        """What rounding errors in each column of ``A·V·coordinates`` are in proportion to."""
        lengths = np.sqrt(self.basis**2 @ self.squares)
        return np.asarray(lengths @ abs(self._lift(coordinates)))

    def _lift(self, coordinates: Array) -> Array:
        return np.asarray(self.basis @ coordinates)


@dataclass(frozen=True)
class DualSpectrum(Spectrum):
    """For wide problems: `basis` is U, and ``V = AᵀU / s`` is never formed."""

    design: Design

    @classmethod
    def of(cls, design: Design, least_alpha: float) -> "DualSpectrum | None":
        """None if AAᵀ is too ill-conditioned at `least_alpha`."""
        squares, basis = np.linalg.eigh(row_products(design))
        negligible = squares * MAX_CONDITION <= squares[-1]
        if (squares[0] + least_alpha) * MAX_CONDITION <= squares[-1] or design.centred:
            # Centring and repeated rows leave directions that no column has, which can go.
            traces = (design.project(basis[:, negligible].T) ** 2).max(axis=0, initial=0)
            if (traces <= 1e-18 * design.squares).all():
                squares, basis = squares[~negligible], basis[:, ~negligible]
            elif least_alpha * MAX_CONDITION <= squares[-1]:
                return None
        squares, basis = squares[squares > 0], basis[:, squares > 0]
        cross = np.sqrt(squares)[:, None] * (basis.T @ design.y)
        return cls(Means.of(design), squares, cross, basis, design)

    def _lift(self, coordinates: Array) -> Array:
        dual = self.basis @ (coordinates / np.sqrt(self.squares)[:, None])
        return self.design.project(dual.T).T

    def rounding_scale(self, coordinates: Array) -> Array:
        dual = coordinates / np.sqrt(self.squares)[:, None]
        return np.asarray(self.squares.max(initial=0) * np.linalg.norm(dual, axis=0))

    def bands(self, design: Design, shrunk: Array, scored: bool = True) -> Bands:
        for span in chunks(design.n_rows, 1, 1024):
            scores = self.basis[span] * np.sqrt(self.squares)
            yield span, scores, scores @ shrunk


def decompose(statistics: Statistics | None, design: Any, least_alpha: float) -> Spectrum:
    """The quickest decomposition that is accurate from `least_alpha` up.

    One of `statistics` and the `design` of the rows may be missing.
    """
    spectrum: Spectrum | None
    if statistics is not None:
        spectrum = Spectrum.from_gram(statistics.gram(), least_alpha)
    elif design.is_wide:
        spectrum = DualSpectrum.of(design, least_alpha)
    else:
        spectrum = Spectrum.from_gram(Gram.of(design), least_alpha)
    return spectrum or Spectrum.from_factor(accurate_factor(statistics, design))


def accurate_factor(statistics: Any, design: Design | None) -> RFactor:
    """A `Gram` has lost digits that the rows still have."""
    if design is None or isinstance(statistics, RFactor):
        return statistics.factor()  # type: ignore[no-any-return]
    return RFactor.of(design)


def row_products(design: Design) -> Array:
    """AAᵀ."""
    n = design.n_rows
    require_memory(
        40 * n**2, f"Least squares on {n:,} wide rows", "Use fewer rows, or Ridge on sparse X."
    )
    with np.errstate(over="ignore", invalid="ignore"):
        if design.is_thin:
            S, mean = design.split
            shift = np.outer(S @ mean - design.roots * (mean @ mean / 2), design.roots)
            products = sparse_gram(S.T.tocsr()) - shift - shift.T
        else:
            products = np.zeros((n, n))
            for band in chunks(design.n_features, 1, max(1024, 2 * n)):
                block = design.columns(band)
                products += block @ block.T
    require_no_overflow(products.diagonal())
    return np.asarray(products)


def noise_level(length: Array | float, offset: Array | float) -> Array:
    """What rounding leaves of a dependent column of this centred `length` and removed `offset`."""
    return np.asarray(RANK_TOLERANCE * length + 1e-15 * offset)
