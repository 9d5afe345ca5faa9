from enum import IntEnum
from typing import Any

from fastuml._data.types import Array

BLOCK: int
GROUP: int
MAX_CUTS: int
MAX_LEAVES: int

class Loss(IntEnum):
    LOGISTIC = 0
    SOFTMAX = 1
    SQUARED = 2
    QUANTILE = 3

def find_cuts(ordered: Array, cuts: Array, n_cuts: Array) -> None: ...

class Binner:
    def __init__(
        self, columns: Array, is_categorical: Array, starts: Array, tables: Array
    ) -> None: ...
    def fill(self, X: Array, bins: Array) -> None: ...
    def fill_sparse(self, indptr: Array, indices: Array, values: Array, bins: Array) -> None: ...

class Trees:
    def __init__(self, splits: Array, values: Array, intercept: Array, scale: float) -> None: ...
    def score(self, bins: Array, scores: Array) -> None: ...
    def score_dense(self, binner: Binner, X: Array, scores: Array) -> None: ...
    def add_contributions(
        self,
        bins: Array,
        cover: Array,
        columns: Array,
        directions: Array | None,
        contributions: Array,
    ) -> None: ...

class Booster:
    def __init__(self, settings: dict[str, Any], **arrays: Array) -> None: ...
    def update(self, n_rounds: int, first_block: int, stop_block: int) -> None: ...
    def finish_round(self, n_rounds: int) -> None: ...

class Grower:
    def __init__(self, booster: Booster) -> None: ...
    def grow(self, tree: int) -> None: ...
    def boost(self, first_round: int, stop_round: int) -> None: ...
