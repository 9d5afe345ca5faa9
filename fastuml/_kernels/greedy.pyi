from enum import IntEnum
from typing import Any

from fastuml._data.types import Array

def rank_one_losses(
    directions: Array,
    steps: Array,
    gains: Array,
    first: int,
    residuals: Array,
    one_minus_leverage: Array | None,
    truth: Array | None,
    costs: Array | None,
    full_leverage: float,
    least_left: Array,
    out: Array,
) -> None: ...
def eliminate(table: Array, factors: Array, pivot: int, out: Array) -> None: ...
def sweep(
    train: Array,
    test: Array,
    slots: Array,
    moves: Array,
    n_tracked: int,
    n_known: int,
    history: Array,
    tracked: Array,
) -> None: ...
def swept_errors(
    tracked: Array, squares: Array, subset: Array, min_share: float, out: Array
) -> float: ...
def sweep_changes(
    tracked: Array, squares: Array, columns: Array, adding: bool, min_share: float, out: Array
) -> None: ...
def add_columns(values: Array, columns: Array, terms: Array, sums: Array) -> None: ...
def dense_losses(
    values: Array,
    columns: Array,
    terms: Array,
    shifts: Array,
    sums: Array,
    lengths: Array,
    costs: Array,
    decisions: Array | None,
    out: Array,
) -> None: ...
def add_keys(codes: Array, columns: Array, keys: Array) -> None: ...
def table_losses(
    codes: Array,
    keys: Array,
    columns: Array,
    sign: int,
    rows: Array,
    bounds: Array,
    votes: Array,
    costs: Array,
    defaults: Array,
    tie: float,
    slots: Array,
    cell_keys: Array,
    cells: Array,
    totals: Array,
    row_losses: Array,
    out: Array,
) -> None: ...

class Term(IntEnum):
    LINEAR = 0
    INDEXED = 1
    QUADRATIC = 2

class Shift(IntEnum):
    FIXED = 0
    SUM = 1
    LOG_SUM = 2

class BayesFold:
    def __init__(
        self,
        columns: tuple[Array, Array, Array],
        labels: Array,
        weights: Array,
        cost: Array,
        decision_cost: Array | None,
        tables: Any,
        tie: float,
    ) -> None: ...
    def place(
        self,
        pattern_of: Array,
        scores: Array,
        lengths: Array,
        margins: Array,
        decisions: Array,
        pattern_costs: Array,
        mass: Array,
    ) -> None: ...
    def decide(
        self,
        sums: Array,
        lengths: Array,
        shift: Array,
        scores: Array,
        margins: Array,
        decisions: Array,
        keys: Array,
    ) -> float: ...
    def accumulate(self, columns: Array, sums: Array, lengths: Array) -> None: ...
    def changes(
        self, columns: Array, sign: float, scratch: Array, redecided: Array, out: Array
    ) -> None: ...
