"""The held-out errors along a path of `alpha`, on rows in memory or in blocks elsewhere.

`LocalFolds` and `BlockFolds` have one interface, so that `RidgeCV` and `LassoCV` are written once.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np

from fastuml._core.blocks import Blocks, Deferred
from fastuml._core.estimator import State
from fastuml._core.statistics import MAX_MERGED_FOLDS, without_rows
from fastuml._core.threads import ordered_map
from fastuml._data.dataset import Dataset
from fastuml._data.folds import draw_folds, split_dataset
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.ridge._base import LinearRegressor, PenalisedLeastSquares, Solutions
from fastuml.ridge._design import Design
from fastuml.ridge._statistics import Gram, Means

T = TypeVar("T")

_MIN_UNCANCELLED = 1e-6  # the share of a sum of squares that still has ten digits


class PathSearch(LinearRegressor):
    """Chooses `alpha` for a `_model`. A subclass supplies that and `_search`."""

    cv: Any

    @property
    def _cv(self) -> Any:
        return self.cv

    def _model(self) -> PenalisedLeastSquares:
        """The model at the least `alpha` that will be tried, if that is known."""
        raise NotImplementedError

    def _search(self, folds: "LocalFolds | BlockFolds") -> State:
        raise NotImplementedError

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
    ) -> Self:
        """Choose `alpha_`, and fit all the rows with it.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The training rows.
        y : array of shape (rows,) or (rows, targets)
            The targets.
        sample_weight : sequence of float, optional
            The weight of each row, in the fits and in the risks.
        groups : sequence of shape (rows,), optional
            The rows of one group are held out together. This needs folds in `cv`.

        Returns
        -------
        self
            The fitted estimator.
        """
        if groups is not None and self._cv is None:
            raise ValueError("groups need folds: give cv a number or a splitter.")
        return self._check_and_fit(X, y, sample_weight, groups)

    def _fit(self, data: Dataset, **options: Any) -> State:
        return self._search(LocalFolds(self._model(), data, self._cv))

    def _fit_blocks(self, blocks: Blocks) -> State:
        folds = BlockFolds(self._model(), blocks, self._cv)
        return folds.description | self._search(folds)


class LocalFolds:
    """`statistics` and `data` are what `model._solve_path` needs for all the rows.

    `weights` holds the weight of each fold's held-out rows.
    """

    def __init__(
        self, model: PenalisedLeastSquares, data: Dataset, cv: Any, n_threads: int = 1
    ) -> None:
        self.model, self.data, self.n_rows = model, data, len(data)
        if cv is not None:
            self.folds = folds = split_dataset(cv, data)
            self.tests = list(map(data.view, folds.tests))
            self.data = replace(data, pieces=self.tests if folds.is_partition else ())
            weights = np.ones(len(data.y)) if data.weights is None else data.weights
            self.weights = np.array([weights[rows].sum() for rows in folds.tests])
        if model._merges_pieces(self.data) and len(self.tests) <= MAX_MERGED_FOLDS:
            ordered_map(model._summarise, self.tests, n_threads)  # each piece remembers its own
        self.statistics = model._summarise_view(self.data)

    @cached_property
    def design(self) -> Design:
        return Design.of(self.data, self.model._is_centred)

    def total(self, work: Callable[[Design, Any], T], value: Any) -> T:
        return work(self.design, value)

    def held_out_errors(self, alphas: Array, n_threads: int = 1) -> Array:
        """Each fold's mean squared errors, (folds, alphas, targets)."""
        model, pieces = self.model, self.data.pieces

        def errors(fold: int) -> Array:
            test = self.tests[fold]
            train = self.data.view(self.folds.train(fold), [p for p in pieces if p is not test])
            statistics = model._summarise_view(train)
            gram = model._summarise(test) if statistics and len(test) >= test.n_features else None
            path = model._solve_path(statistics, train, alphas[:, None])
            return np.vstack([_errors(test, each, gram) / self.weights[fold] for each in path])

        return np.array(ordered_map(errors, range(len(self.folds)), n_threads))


class BlockFolds:
    """The folds are those of a local fit. One pass gathers the statistics of each, its `parts`.

    Each block has an array of `numbers`, with the fold of each of its rows that counts. With no
    `cv`, all are in one fold. `summarise` replaces the model's own way to gather statistics.
    """

    design: Any = None

    def __init__(
        self, model: PenalisedLeastSquares, blocks: Blocks, cv: Any, summarise: Any = None
    ) -> None:
        if not isinstance(cv, Integral | None):
            raise ValueError(f"On blocks of rows, cv must be a number of folds, not {cv!r}.")
        self.model, self.blocks = model, blocks.read(model._check_features, "regression")
        self.n_rows, self.numbers = sum(self.blocks.counts), _number_folds(self.blocks, cv)
        work = partial(_summarise_each, summarise or model._summarise_batch)
        merge = partial(_merge_each, model._merge)
        self.description, parts = self.blocks.summarise(work, merge, self.numbers)
        self.parts = [parts[fold] for fold in sorted(parts)]
        self.weights = np.array([part.means.weight for part in self.parts])
        self.data = without_rows(self.description["n_features_in_"])

    @cached_property
    def statistics(self) -> Any:
        return reduce(self.model._merge, self.parts)

    def total(self, work: Callable[[Design, Any], T], value: Any) -> T:
        return self.blocks.total(partial(_as_part_of_all, work), (self.statistics.means, value))

    def held_out_errors(self, alphas: Array, n_threads: int = 1) -> Array:
        def solve(fold: int) -> list[Solutions]:
            others = reduce(self.model._merge, self.parts[:fold] + self.parts[fold + 1 :])
            return list(self.model._solve_path(others, self.data, alphas[:, None]))

        paths = ordered_map(solve, range(len(self.parts)), n_threads)
        errors = self.blocks.total(_errors_by_fold, paths, self.numbers)
        return np.asarray(errors / self.weights[:, None, None])


def _errors(test: Dataset, solutions: Solutions, gram: Gram | None = None) -> Array:
    """Sums of squared errors (alphas, targets) on the rows of `test`, which `gram` summarises."""
    means, coefs = solutions.means, solutions.coefs
    flat = coefs.reshape(len(coefs), -1)
    if gram is not None:
        explained = 2 * gram.xy[:, None] - (gram.xx @ flat).reshape(coefs.shape)
        errors = gram.yy - np.einsum("jkt,jkt->kt", coefs, explained)
        # The held-out rows are centred on their own means, so the error of those is added.
        bias = gram.means.y - means.y - np.tensordot(gram.means.x - means.x, coefs, 1)
        terms = np.tensordot(np.sqrt(abs(gram.xx.diagonal())), abs(coefs), 1) ** 2
        if (errors > _MIN_UNCANCELLED * terms).all():
            return np.asarray(errors + gram.means.weight * bias**2)
    design, errors = means.centre(test), np.zeros(coefs.shape[1:])
    for span, fitted in design.bands_times(flat):
        residuals = design.y[span, None] - fitted.reshape(-1, *errors.shape)
        errors += np.einsum("ikt,ikt->kt", residuals, residuals)
    return errors


def _number_folds(blocks: Blocks, cv: Any) -> Sequence[Deferred]:
    pool, places = blocks.pool, zip(blocks.starts, blocks.counts, strict=True)
    drawn = pool.defer(partial(_draw_numbers, cv, sum(blocks.counts)))
    return pool.keep(*(pool.defer(partial(_cut, *place), drawn) for place in places))


def _draw_numbers(cv: int | None, n_rows: int) -> Array:
    numbers = np.zeros(n_rows, np.min_scalar_type(cv or 0))
    for fold, test in enumerate(() if cv is None else draw_folds(cv, n_rows).tests):
        numbers[test] = fold
    return numbers


def _cut(start: int, count: int, numbers: Array) -> Array:
    return numbers[start : start + count].copy()


def _by_fold(data: Dataset, numbers: Array) -> dict[int, Dataset]:
    if len(folds := np.unique(numbers).tolist()) == 1:
        return {folds[0]: data}
    return {fold: data.view(data.rows[numbers == fold]) for fold in folds}


def _summarise_each(summarise: Any, data: Dataset, numbers: Array) -> dict[int, Any]:
    return {fold: summarise(test) for fold, test in _by_fold(data, numbers).items()}


def _merge_each(merge: Any, ours: dict[int, T], theirs: dict[int, T]) -> dict[int, T]:
    return ours | theirs | {fold: merge(ours[fold], theirs[fold]) for fold in ours.keys() & theirs}


def _errors_by_fold(data: Dataset, paths: list[list[Solutions]], numbers: Array) -> Array:
    tests = _by_fold(data, numbers).items()
    errors = {
        fold: np.vstack([_errors(test, each) for each in paths[fold]]) for fold, test in tests
    }
    nothing = 0 * next(iter(errors.values()))
    return np.array([errors.get(fold, nothing) for fold in range(len(paths))])


def _as_part_of_all(work: Callable[..., T], data: Dataset, shared: tuple[Means, Any]) -> T:
    return work(shared[0].centre(data), shared[1])
