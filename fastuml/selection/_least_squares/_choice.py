"""Choose how least squares scores subsets of columns: from scatters, roots or the rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from fastuml._data import require_memory
from fastuml._data.targets import Targets
from fastuml._data.types import Array
from fastuml.ridge._design import Design
from fastuml.ridge._statistics import Root, Scatter
from fastuml.selection._least_squares._careful import CarefulScorer
from fastuml.selection._least_squares._layout import Layout
from fastuml.selection._least_squares._sweeping import SweepScorer
from fastuml.selection._scorer import TIE, Problem, SubsetScorer

# A summary of the rows takes as long as this many steps on them, for each feature.
_SCATTER_STEPS, _ROOT_STEPS = 1 / 60, 1 / 5
_SMALL_CELLS = 1 << 21


def subset_scorer(problem: Problem, alpha: float, centred: bool) -> SubsetScorer:
    folds, criterion, (y, truth, paid) = problem.folds, problem.criterion, _targets(problem)
    design = Design(problem.features, y, problem.truth.weights, problem.truth.rows, centred=centred)
    n, p, n_parts = design.n_rows, design.n_features, len(folds)
    summable = paid is None and criterion != "loo" and (criterion != "cv" or folds.is_partition)
    if design.is_thin and not problem.shrinks:
        summable &= n_parts * p * p < max(8 * design.X.nnz, _SMALL_CELLS)
    n_steps = np.inf if problem.shrinks else problem.n_steps

    def parts() -> Iterable[Design]:
        return map(design.restrict, folds.tests) if criterion == "cv" else [design]

    def make_careful() -> CarefulScorer:
        if summable and n >= 1.5 * n_parts * p and n_steps > _ROOT_STEPS * p:
            roots = [Root.of(part) for part in parts()]
            return root_scorer(roots, alpha, centred, criterion, problem.shrinks)
        own = folds if criterion == "cv" else None
        layout = Layout.from_rows(design, own, criterion == "loo", truth, paid)
        return CarefulScorer(layout, alpha, criterion, problem.fold_weights, problem.shrinks)

    cells = n_parts * (p + y.shape[1]) ** 2
    compact = cells <= max(2 * n * p, _SMALL_CELLS) and n_parts <= 50
    if not (summable and compact and n_steps > _SCATTER_STEPS * p):
        return make_careful()
    require_memory(56 * cells, f"Selection among {p:,} columns", "Use fewer folds or columns.")
    scatters = [Scatter.of(part) for part in parts()]
    return SweepScorer(scatters, alpha, centred, criterion, problem.shrinks, make_careful)


def root_scorer(
    roots: Sequence[Root], alpha: float, centred: bool, criterion: str, shrinks: bool
) -> CarefulScorer:
    """From the statistics of each fold's held-out rows alone."""
    weights = np.array([root.means.weight for root in roots])
    return CarefulScorer(Layout.from_roots(roots, centred), alpha, criterion, weights, shrinks)


def _targets(problem: Problem) -> tuple[Array, Array | None, Array | None]:
    """What to regress on, and for a classifier the `truth` and `paid` of a `Layout`.

    The fit is linear in its targets, so fitting the costs of the outcomes is the same as fitting
    class indicators and then taking the outcome of least expected cost.
    """
    if isinstance(problem.truth, Targets):
        return problem.truth.values, None, None
    assert problem.cost is not None
    codes, cost, rows = problem.truth.codes, problem.cost.values, problem.folds.rows
    size = 16 * (len(codes) + problem.features.shape[1]) * cost.shape[1]
    n_folds = len(problem.folds) if problem.criterion == "cv" else 1
    require_memory(size * (n_folds + 2), f"{len(cost):,} classes", "Is this a regression?")
    if problem.criterion in ("aic", "bic"):
        return np.eye(len(cost))[codes], None, None
    if cost.shape[1] == 1:  # one class: a second outcome, as free as the first
        cost = np.zeros((1, 2))
    y, weights = (cost[:, 1:] - cost[:, :1])[codes], problem.weights[rows]
    later = TIE * cost.max() * np.arange(1, cost.shape[1])
    truth, paid = (y[rows] + later).T * np.sqrt(weights), cost[codes[rows]].T * weights
    return y, np.ascontiguousarray(truth), np.ascontiguousarray(paid)
