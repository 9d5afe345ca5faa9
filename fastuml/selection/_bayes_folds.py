"""The scores of one fold's held-out rows under naive Bayes, as columns come and go."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from fastuml._core.decisions import TIE
from fastuml._data.types import Array, Matrix
from fastuml._kernels import greedy
from fastuml._kernels.greedy import Shift, Term

_MIN_DENSITY = 1 / 8  # below it, visiting the non-zeros beats vectorising over all rows
_NEVER = 1e90  # beyond any score or cost, yet safe to add up


@dataclass(frozen=True)
class Tables:
    """A model as the kernel reads it, with a row for each column, and the rows that it scores."""

    values: Matrix
    prior: Array
    term: Term
    terms: Array
    shift: Shift = Shift.FIXED
    masses: Array = field(default_factory=lambda: np.empty((0, 0)))
    polarity: float = 0.0
    min_mass: float = 0.0

    def shift_of(self, mass: Array) -> Array:
        """What a unit of a row's length adds to its scores, given the subset's summed masses."""
        if self.shift != Shift.LOG_SUM:
            return mass
        return np.asarray(self.polarity * np.log(np.maximum(mass, self.min_mass)))


class Fold:
    """`decisions` and `loss` are those of the current subset. A candidate costs about `work`."""

    decisions: Array
    loss: float
    work: float

    def add(self, columns: Array, restart: bool) -> None:
        raise NotImplementedError

    def place(self) -> None:
        """Get ready for calls of `losses`, which may then come from several threads."""

    def losses(self, columns: Array, sign: int) -> Array:
        """The loss when each of `columns` joins (`sign` 1) or leaves (-1)."""
        raise NotImplementedError


def hold_out(
    tables: Tables, is_met: Array, labels: Array, weights: Array, cost: Array, prices: Array | None
) -> Fold:
    """The quickest fold for a model that has met some classes, and decides by `prices`."""
    values, linear = tables.values, tables.term == Term.LINEAR
    thin = sparse.issparse(values) or (
        linear and np.count_nonzero(values) < _MIN_DENSITY * values.size
    )
    if prices is None and tables.term != Term.INDEXED and not thin:
        return DenseFold(tables, is_met, cost[labels] * weights[:, None])
    if linear:
        tables = replace(tables, values=sparse.csc_array(values))
    return EntryFold(tables, is_met, labels, weights, cost, prices)


def _possible_prior(prior: Array, is_met: Array, tie: float = TIE) -> Array:
    """Rule out the classes that a fold has not met, and let ties go to the first."""
    possible = np.where(is_met, np.maximum(prior, -_NEVER), -_NEVER)
    return np.asarray(possible - tie * np.arange(len(is_met)))


class DenseFold(Fold):
    """Every row meets every candidate. The highest score decides."""

    def __init__(self, tables: Tables, is_met: Array, costs: Array) -> None:
        self.values, self.costs = np.array(tables.values.T, np.float64, order="C"), costs
        self.prior = _possible_prior(tables.prior, is_met)
        self.sums, self.lengths = np.empty((len(is_met), len(costs))), np.empty(len(costs))
        self.work, self.decisions = self.sums.size, np.empty(len(costs), np.intp)
        self.tables, self.mass = replace(tables, values=None), np.zeros(len(is_met))
        self.terms = np.zeros((len(self.values), len(is_met), 4))
        if tables.term == Term.QUADRATIC:
            self.terms[..., 0], scales, self.terms[..., 3] = np.hsplit(tables.terms, 3)
            self.terms[..., 2] = -(scales**2)
        else:
            self.terms[..., 1] = tables.terms
        if tables.shift == Shift.SUM:
            self.terms[..., 0] = tables.masses

    def add(self, columns: Array, restart: bool) -> None:
        if restart:
            self.sums[:], self.lengths[:], self.mass[:] = self.prior[:, None], 0, 0
        greedy.add_columns(self.values, columns, self.terms[columns], self.sums)
        if self.tables.shift == Shift.LOG_SUM:
            self.mass += self.tables.masses[columns].sum(axis=0)
            self.lengths += self.values[columns].sum(axis=0)
        nothing = np.zeros(1, np.intp), np.zeros((1, len(self.prior), 4))
        self.loss = self._try(*nothing, self.tables.shift_of(self.mass[None]), self.decisions)[0]

    def losses(self, columns: Array, sign: int) -> Array:
        terms, shifts = self.terms[columns], np.zeros((len(columns), len(self.mass)))
        if self.tables.shift == Shift.LOG_SUM:
            shifts = self.tables.shift_of(self.mass + sign * self.tables.masses[columns])
            terms[..., 1] += shifts
        terms[..., :3] *= sign
        return self._try(columns, terms, shifts, None)

    def _try(self, columns: Array, terms: Array, shifts: Array, decisions: Array | None) -> Array:
        losses, rows = np.zeros(len(columns)), (self.sums, self.lengths, self.costs)
        greedy.dense_losses(self.values, columns, terms, shifts, *rows, decisions, losses)
        return losses


class EntryFold(Fold):
    """A candidate meets the rows that have an entry in it, and those close to another decision."""

    def __init__(
        self,
        tables: Tables,
        is_met: Array,
        labels: Array,
        weights: Array,
        cost: Array,
        prices: Array | None,
    ) -> None:
        self.labels, self.weights, self.cost = labels, weights, cost
        n_rows, n_classes = len(labels), len(is_met)
        self.prior = _possible_prior(tables.prior, is_met, TIE if prices is None else 0)
        if prices is not None:
            prices = prices.T.copy()
            prices[:n_classes][~is_met] = _NEVER
        columns = _by_column(tables.values)
        self.tables = replace(tables, values=None)
        self.kernel = greedy.BayesFold(columns, labels, weights, cost, prices, self.tables, TIE)
        self.work = 4 * n_classes * (len(columns[0]) / len(columns[2]) + 20)
        self.sums, self.scores = np.empty((n_rows, n_classes)), np.empty((n_rows + 1, n_classes))
        self.lengths, self.margins = np.empty(n_rows), np.zeros(n_rows)
        self.decisions, self.keys = np.empty(n_rows, np.intp), np.empty(n_rows, np.uint64)
        self.mass = np.zeros((2, n_classes))  # the summed masses, and the shift that they make
        self.loss, self.n_patterns = 0.0, 0

    def add(self, columns: Array, restart: bool) -> None:
        tables, (mass, shift) = self.tables, self.mass
        if restart:
            self.sums[:], self.lengths[:], mass[:] = self.prior, tables.shift == Shift.SUM, 0
        self.kernel.accumulate(columns, self.sums, self.lengths)
        if tables.shift != Shift.FIXED:
            mass += tables.masses[columns].sum(axis=0)
        shift[:] = tables.shift_of(mass)
        outputs = self.scores, self.margins, self.decisions, self.keys
        self.loss = self.kernel.decide(self.sums, self.lengths, shift, *outputs)

    def place(self) -> None:
        """Show the kernel each pattern of scores once, those nearest to another decision first."""
        if self.tables.shift == Shift.FIXED:
            state = self.scores, self.lengths, self.margins, self.decisions, self.cost
            self.kernel.place(np.arange(len(self.labels)), *state, self.mass.ravel())
            return
        order = self.margins.argsort()
        keys, starts = self.keys[order], np.ones(len(order), bool)
        # Rows of other patterns but the same margin can split a run, which only costs time.
        np.not_equal(keys[1:], keys[:-1], out=starts[1:])
        firsts, pattern_of = order[starts], np.empty_like(order)
        pattern_of[order] = starts.cumsum() - 1
        self.n_patterns, n_classes = len(firsts), len(self.cost)
        cells = pattern_of * n_classes + self.labels
        counts = np.bincount(cells, self.weights, len(firsts) * n_classes).reshape(-1, n_classes)
        own = self.scores[firsts], self.lengths[firsts], self.margins[firsts]
        costs = counts @ self.cost
        self.kernel.place(pattern_of, *own, self.decisions[firsts], costs, self.mass.ravel())

    def losses(self, columns: Array, sign: int) -> Array:
        changes, scratch = np.empty(len(columns)), np.full((4, len(self.cost)), np.nan)
        self.kernel.changes(columns, sign, scratch, np.empty(self.n_patterns, np.intp), changes)
        return self.loss + changes


def _by_column(values: Matrix) -> tuple[Array, Array, Array]:
    """The three arrays of CSC. Dense values keep their zeros."""
    if sparse.issparse(values):
        csc = values.tocsc()
        data, indices, indptr = csc.data, csc.indices, csc.indptr
    else:
        n_rows, n_columns = values.shape
        data, indices = values.T.ravel(), np.tile(np.arange(n_rows, dtype=np.int32), n_columns)
        indptr = np.arange(0, values.size + 1, n_rows)
    return np.asarray(data, np.float64), np.asarray(indices, np.int32), np.asarray(indptr, np.intp)
