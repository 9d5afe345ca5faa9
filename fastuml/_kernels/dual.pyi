from fastuml._data.types import Array
from fastuml._kernels.rows import Rows, Weights

class Duals:
    def __init__(
        self,
        labels: Array,
        shares: Array,
        cost: Array | None,
        cost_by_row: bool,
        sizes: Array,
        members: Array,
        values: Array,
    ) -> None: ...
    def survey(
        self, order: Array, rows: Rows, weights: Weights, margin: float, room: int
    ) -> tuple[float, float]: ...
    def sweep(
        self, order: Array, rows: Rows, weights: Weights, gain: float, margin: float, room: int
    ) -> float: ...
    def count_flows(self, order: Array, inflow: Array, outflow: Array, lent: Array) -> None: ...
    def collect(
        self, order: Array, rows: Rows, total: Weights, cut: Array, portion: Array
    ) -> float: ...

def coast(coef: Array, anchor: Array, momentum: Array, by_feature: bool) -> None: ...
def take_stock(
    coef: Array,
    anchor: Array,
    earlier: Array,
    anchor_factor: Array,
    earlier_factor: Array,
    by_feature: bool,
) -> tuple[float, float, float]: ...
