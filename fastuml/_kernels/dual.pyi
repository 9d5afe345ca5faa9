from typing import Any

from fastuml._data.types import Array
from fastuml._kernels.rows import Rows, Weights

BLOCK: int

class Hinge:
    def __init__(self, labels: Array, shares: Array, margins: Any, n_classes: int) -> None: ...
    def loss(self, order: Array, rows: Rows, weights: Weights) -> float: ...
    def sweep(
        self,
        order: Array,
        rows: Rows,
        weights: Weights,
        duals: Array,
        active_classes: Array | None,
        is_active: Array,
        gain: float,
        margin: float,
        n_replicas: int,
        shrunk: bool,
    ) -> tuple[float, float]: ...
    def count_flows(
        self, order: Array, duals: Array, inflow: Array, outflow: Array, masses: Array
    ) -> None: ...
    def collect(
        self, order: Array, rows: Rows, total: Weights, duals: Array, cut: Array, portion: Array
    ) -> float: ...

def extrapolate(
    first: Array, second: Array, anchor: Array, momentum: Array, factors: Array, by_feature: bool
) -> tuple[float, float, float]: ...
