"""Least squares on blocks of rows, from statistics that merge in a tree.

One pass gathers a `Scatter`. Only if that proves too ill-conditioned does a second gather a `Root`.
Sparse rows too wide for either are solved by conjugate gradients, a pass for each step.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from fastuml._core.blocks import Block, Blocks, Deferred, Description, combine
from fastuml._data import check_features
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.folds import draw_folds
from fastuml._data.targets import check_targets
from fastuml._data.types import Array, Matrix
from fastuml.ridge._design import Design
from fastuml.ridge._path import held_out_errors
from fastuml.ridge._solve import solve_scatter
from fastuml.ridge._spectrum import Spectrum
from fastuml.ridge._statistics import Means, Root, Scatter

_WIDEST_SCATTER = 4096  # of sparse rows; it is 128 MB
_TOLERANCE = 1e-11
_MAX_ITERATIONS = 5_000


class _Parts(NamedTuple):
    """A statistic for each fold's held-out rows; None where these blocks have none."""

    folds: list[Any]
    is_vector: bool

    def merge(self, other: "_Parts") -> "_Parts":
        pairs = zip(self.folds, other.folds, strict=True)
        return self._replace(folds=[a.merge(b) if a and b else a or b for a, b in pairs])


class _Share(Design):
    """A block's rows, centred and weighed as part of all the rows, which have `means`."""

    def __init__(self, own: Design, means: Means) -> None:
        super().__init__(own.X, own.Y, own.weights, own.rows, centred=own.centred)
        self.y += np.outer(self.roots, self.y_mean - means.y)
        self.weight, self.y_mean = means.weight, means.y
        vars(self)["x_mean"] = means.x


class BlockProblem:
    """The rows of `blocks`, in the folds that a local fit would draw for `cv`, or else in one."""

    def __init__(self, blocks: Blocks, centred: bool, cv: Any = None) -> None:
        if not isinstance(cv, Integral | None):
            raise ValueError(f"On blocks of rows, cv must be a number of folds, not {cv!r}.")
        self.blocks, self.centred, self.n_folds = blocks.counted(), centred, int(cv or 1)
        self.n_rows, pool = sum(self.blocks.counts), blocks.pool
        self._folds: Sequence[Deferred] = [None] * len(blocks.X)
        if cv is not None:
            drawn = pool.defer(partial(_number_folds, int(cv), self.n_rows))
            places = zip(self.blocks.starts, self.blocks.counts, strict=True)
            self._folds = pool.keep(*(pool.defer(partial(_cut, *p), drawn) for p in places))

    @cached_property
    def scatters(self) -> list[Scatter]:
        """Reading it also sets `description` and `is_vector`."""
        return self._gather(Scatter.of)

    @cached_property
    def roots(self) -> list[Root]:
        quick = list(map(Root.from_scatter, self.scatters))
        return [root for root in quick if root] if all(quick) else self._exact_roots

    def spectrum(self, least_alpha: float, without: int | None = None) -> Spectrum:
        """The decomposition of all rows, or of those outside one fold."""

        def merged(parts: list[Any]) -> Any:
            return reduce(type(parts[0]).merge, (p for i, p in enumerate(parts) if i != without))

        quick = Spectrum.from_scatter(merged(self.scatters), least_alpha)
        return quick or Spectrum.from_root(merged(self._exact_roots))

    def solve(self, alpha: float) -> tuple[Array, Means]:
        """The coefficients (features, targets), and the means."""
        first = next(i for i, count in enumerate(self.blocks.counts) if count)
        pool = self.blocks.pool
        if pool.fetch(pool.defer(_is_too_wide, self.blocks.X[first]))[0]:
            return self._iterate(alpha)
        (scatter,) = self.scatters
        if (coef := solve_scatter(scatter, alpha)) is None:
            coef = Spectrum.from_root(*self._exact_roots).coefficients(np.array([[alpha]]))[:, 0]
        return coef, scatter.means

    def training_errors(self, spectrum: Spectrum, alphas: Array, leave_out: bool) -> Array:
        work = partial(_training_errors, self.centred, alphas, leave_out)
        return self._sum(work, spectrum)

    def held_out_errors(self, alphas: Array) -> Array:
        """Sums of squared errors (alphas, targets) over every fold."""
        spectra = [self.spectrum(alphas.min(), fold) for fold in range(self.n_folds)]
        return self._sum(partial(_held_out_errors, self.centred, alphas), spectra, self._folds)

    @cached_property
    def _exact_roots(self) -> list[Root]:
        return self._gather(Root.of)

    def _gather(self, statistic: Callable[[Design], Any]) -> list[Any]:
        work = partial(_summarise, statistic, self.centred, self.n_folds)
        self.description, parts = self.blocks.summarise(work, _Parts.merge, self._folds)
        self.is_vector = parts.is_vector
        return parts.folds

    def _sum(self, work: Callable[..., Array], value: Any, *each: Sequence[Deferred]) -> Array:
        pool = self.blocks.pool
        terms = self.blocks.map(work, [pool.share(value)] * len(self.blocks.X), *each)
        return np.asarray(pool.fetch(combine(pool, terms, np.add))[0])

    def _iterate(self, alpha: float) -> tuple[Array, Means]:
        """Conjugate gradients on the normal equations, over the columns that are not empty."""
        pool, (centre,) = self.blocks.pool, self._gather(_Centre.of)
        columns, means = np.flatnonzero(centre.squares), centre.means
        coef = np.zeros((len(means.x), len(means.y)))
        if not len(columns):
            return coef, means
        shared = [pool.share((means, columns))] * len(self.blocks.X)
        held = pool.keep(*self.blocks.map(partial(_hold, self.centred), shared))

        def total(work: Callable[..., Array | None], *inputs: Deferred) -> Array:
            terms = [pool.defer(work, block, *inputs) for block in held]
            return np.asarray(pool.fetch(combine(pool, terms, np.add))[0])

        def apply(vector: Array) -> Array:
            sent = pool.share(vector.reshape(len(columns), -1))
            return np.asarray(total(_normal_product, sent).ravel() + alpha * vector)

        cross = total(_cross)
        # All targets go together, so each is scaled to count alike in the test of convergence.
        scales = np.linalg.norm(cross, axis=0) + np.finfo(float).tiny
        # As in a local fit, scaling would leave the least-norm solution, and slows a wide problem.
        scaling = None
        if alpha > 0 and self.n_rows > len(columns):
            scaling = sparse.diags_array(
                np.repeat(1 / (centre.squares[columns] + alpha), len(scales))
            )
        system = LinearOperator((cross.size, cross.size), apply, dtype=np.float64)
        goal = (cross / scales).ravel()
        solution, unfinished = cg(system, goal, rtol=_TOLERANCE, maxiter=_MAX_ITERATIONS, M=scaling)
        if unfinished:
            raise ValueError(
                f"Conjugate gradients did not converge in {_MAX_ITERATIONS:,} passes. Raise alpha, "
                "or scale the columns alike."
            )
        coef[columns] = solution.reshape(cross.shape) * scales
        return coef, means


class _Centre(NamedTuple):
    """The means, and the diagonal of the scatter."""

    means: Means
    squares: Array

    @classmethod
    def of(cls, design: Design) -> "_Centre":
        return cls(Means.of(design), design.squares)

    def merge(self, other: "_Centre") -> "_Centre":
        means, gap, _ = self.means.merge(other.means)
        return _Centre(means, self.squares + other.squares + gap**2)


class _Held(NamedTuple):
    """A block's part of the problem: ``A = S − roots·meanᵀ``, and `y`."""

    S: Matrix
    mean: Array
    roots: Array
    y: Array

    def project(self, values: Array) -> Array:
        return np.asarray(self.S.T @ values - np.outer(self.mean, self.roots @ values))


def _read(block: Block, centred: bool) -> tuple[Design, bool]:
    features = check_features(block.X, allow_fortran=True)
    targets = check_targets(block.y, features.shape[0], block.weights)
    design = Design(features, targets.values, targets.weights, targets.rows, centred=centred)
    return design, targets.is_vector


def _by_fold(design: Design, n_folds: int, folds: Array | None) -> list[Design | None]:
    if folds is None:
        return [design]
    rows = np.arange(design.n_rows) if design.rows is None else design.rows
    tests = (rows[folds == fold] for fold in range(n_folds))
    return [design.restrict(test) if len(test) else None for test in tests]


def _summarise(
    statistic: Callable[[Design], Any],
    centred: bool,
    n_folds: int,
    block: Block,
    folds: Array | None,
) -> tuple[Description, _Parts]:
    design, is_vector = _read(block, centred)
    parts = [part and statistic(part) for part in _by_fold(design, n_folds, folds)]
    description = block.describe(
        design.n_features, partial(take_fingerprint, design.X, design.rows)
    )
    return description, _Parts(parts, is_vector)


def _training_errors(
    centred: bool, alphas: Array, leave_out: bool, block: Block, spectrum: Spectrum
) -> Array:
    share = _Share(_read(block, centred)[0], spectrum.means)
    return spectrum.training_errors(share, alphas, leave_out=leave_out)


def _held_out_errors(
    centred: bool, alphas: Array, block: Block, spectra: list[Spectrum], folds: Array
) -> Array:
    pairs = zip(spectra, _by_fold(_read(block, centred)[0], len(spectra), folds), strict=True)
    return np.asarray(sum(held_out_errors(fit, test, alphas) for fit, test in pairs if test))


def _number_folds(cv: int, n_rows: int) -> Array:
    tests = draw_folds(cv, n_rows).tests
    folds = np.empty(n_rows, np.min_scalar_type(len(tests)))
    for fold, test in enumerate(tests):
        folds[test] = fold
    return folds


def _cut(start: int, count: int, folds: Array) -> Array:
    return folds[start : start + count].copy()


def _is_too_wide(X: Any) -> bool:
    return bool(sparse.issparse(X) and X.shape[1] > _WIDEST_SCATTER)


def _hold(centred: bool, block: Block, whole: tuple[Means, Array]) -> _Held:
    (means, columns), own = whole, _read(block, centred)[0]
    share = _Share(own, means)
    S, mean = share.split
    return _Held(S[:, columns], mean[columns], share.roots, share.y)


def _cross(held: _Held | None) -> Array | None:
    return held and held.project(held.y)


def _normal_product(held: _Held | None, coef: Array) -> Array | None:
    return held and held.project(held.S @ coef - np.outer(held.roots, held.mean @ coef))
