"""Choose how least squares scores subsets: from Gram matrices, from R factors or from the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastuml._data import require_memory
from fastuml._data.types import Array
from fastuml.ridge import Design, RFactor
from fastuml.selection._least_squares._folded import FoldedDesign
from fastuml.selection._least_squares._grams import FoldGrams
from fastuml.selection._least_squares._held_out import (
    Coefficients,
    Fits,
    standard_errors,
    tie_breakers,
)
from fastuml.selection._least_squares._qr import QRScorer
from fastuml.selection._least_squares._sweep import SweepScorer
from fastuml.selection._problem import Problem
from fastuml.selection._scorer import SubsetScorer, moved

# A summary of the rows takes as long as this many steps on them, for each feature.
_STEPS_PER_GRAM, _STEPS_PER_FACTOR = 1 / 60, 1 / 5
_MIN_ROWS_PER_FOLD = 200  # with fewer, the Gram rows of a search would outgrow X
_MAX_GRAM_FOLDS = 50
_SMALL_CELLS = 1 << 21


def least_squares_scorer(problem: Problem, alpha: float, centred: bool) -> SubsetScorer:
    data, folds, criterion = problem.data, problem.folds, problem.criterion
    X, (y, costs), shrinks = problem.features, _targets(problem), problem.shrinks
    design = Design(X, y, data.weights, data.subset, centred=centred)
    n, p, n_folds = design.n_rows, design.n_features, len(folds)
    n_steps = np.inf if shrinks else problem.n_steps
    is_summable = criterion != "loo" and (criterion != "cv" or folds.is_partition)
    is_summable &= n_folds <= _MAX_GRAM_FOLDS and (costs is None or problem.is_grouped)
    cells = n_folds * (p + y.shape[1]) ** 2
    is_tall = X.size >= _MIN_ROWS_PER_FOLD * n_folds * p and not shrinks
    max_cells = 0 if is_tall else 8 * X.nnz if design.is_thin and not shrinks else 2 * n * p
    is_whole = cells <= max(max_cells, _SMALL_CELLS) and n_steps > _STEPS_PER_GRAM * p

    if not (is_summable and (is_whole or is_tall)):
        return _RowsScorer(problem, design, alpha, costs)
    tests = folds.tests if criterion == "cv" else [design.rows]

    def make_fallback() -> QRScorer:
        if is_whole and n >= 1.5 * n_folds * p and n_steps > _STEPS_PER_FACTOR * p:
            factors = [RFactor.of(design.restrict(rows)) for rows in tests]
            return factor_scorer(factors, alpha, criterion, shrinks)
        return _RowsScorer(problem, design, alpha, costs)

    grams = FoldGrams(design, tests, alpha, is_whole)
    inner = SweepScorer(grams, centred, criterion, shrinks, make_fallback)
    add_up = partial(Fits.sums, data=replace(data, X=X), tests=folds.tests, costs=costs)
    return (SummaryScorer if costs is None else _DecisionScorer)(inner, grams.means, add_up)


def factor_scorer(
    factors: Sequence[RFactor], alpha: float, criterion: str, shrinks: bool
) -> QRScorer:
    """From the R factor of each fold's held-out rows alone."""
    weight = sum(factor.means.weight for factor in factors)
    return QRScorer(FoldedDesign.from_factors(factors), alpha, criterion, weight, shrinks)


@dataclass
class SummaryScorer(SubsetScorer):
    """`inner` works on summaries of the rows, and `add_up` goes back to them for `Fits.sums`.

    `means` holds each fold's training means. A single fold holds out no rows.
    """

    inner: SweepScorer | QRScorer
    means: Array
    add_up: Callable[[Fits], Array]

    def risk(self, subset: Array) -> float:
        return self.inner.risk(subset)

    def scan_columns(self, subset: Array, columns: Array, sign: int) -> Array:
        return self.inner.scan_columns(subset, columns, sign)

    def scan_groups(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        return self.inner.scan_groups(subset, groups, sign)

    def snapshot(self, subset: Array) -> Coefficients | None:
        return None if len(self.means) == 1 else self.inner.coefficients(subset)

    def standard_errors(self, snapshots: Sequence[Coefficients]) -> Array:
        if len(self.means) == 1:
            return np.zeros(len(snapshots))
        return standard_errors(self.add_up(Fits.of(snapshots, self.means)))


class _DecisionScorer(SummaryScorer):
    """For classes, where columns move in groups: the summaries fit, and the rows are decided."""

    scan_columns = SubsetScorer.scan_columns

    def risk(self, subset: Array) -> float:
        return float(self.scan_groups(subset, [subset[:0]], 1)[0])

    def scan_groups(self, subset: Array, groups: Sequence[Array], sign: int) -> Array:
        fits = [self.inner.coefficients(moved(subset, group, sign)) for group in groups]
        _, weights, _, totals, *_ = self.add_up(Fits.of(fits, self.means)).sum(axis=2)
        return np.asarray(totals / weights)


class _RowsScorer(QRScorer):
    """On the data's own rows, so that it has the loss of each."""

    def __init__(self, problem: Problem, design: Design, alpha: float, costs: Array | None) -> None:
        self.problem, criterion, truth = problem, problem.criterion, None
        if costs is not None:
            rows = design.positions
            truth = (design.Y[rows] + tie_breakers(costs)).T * design.roots
            costs = costs[rows].T * problem.weights[rows]
        folds = problem.folds if criterion == "cv" else None
        folded = FoldedDesign.from_rows(design, folds, criterion == "loo", truth, costs)
        weight = problem.layout.fold_weights.sum()
        super().__init__(folded, alpha, criterion, weight, problem.shrinks)

    def snapshot(self, subset: Array) -> float:
        weighted = [self.folded.row_losses(*each) for each in enumerate(self._fits(subset))]
        losses = np.concatenate(weighted) / self.n_averaged / self.problem.held_out_weights
        return self.problem.standard_error(losses)


def _targets(problem: Problem) -> tuple[Array, Array | None]:
    """What to regress on, and for a classifier each row's loss of each outcome.

    The fit is linear in its targets, so fitting the costs of the outcomes is the same as fitting
    class indicators and then taking the outcome of least expected cost.
    """
    data = problem.data
    if problem.cost is None:
        return data.y.reshape(len(data.y), -1), None
    costs = problem.costs
    size = 16 * (len(data.y) + data.n_features) * costs.shape[1]
    n_folds = len(problem.folds) if problem.criterion == "cv" else 1
    require_memory(size * (n_folds + 2), f"{len(costs):,} classes", "Is this a regression?")
    if problem.criterion in ("aic", "bic"):
        return np.eye(len(costs))[data.codes], None
    if costs.shape[1] == 1:  # the kernel needs a second outcome
        costs = costs.repeat(2, axis=1)
    return (costs[:, 1:] - costs[:, :1])[data.codes], costs[data.codes]
