from enum import IntEnum

from fastuml._data.types import Array
from fastuml._kernels.rows import Rows, Weights

class Loss(IntEnum):
    HINGE = 0
    LOGISTIC = 1
    PERCEPTRON = 2
    ONE_VS_REST = 3

class Stepper:
    def __init__(
        self,
        rows: Rows,
        weights: Weights,
        loss: Loss,
        labels: Array,
        sample_weight: Array | None,
        *,
        intercept_gain: float,
        clipped: bool,
        label_starts: Array | None = None,
        cost: Array | None = None,
        cost_by_row: bool = False,
        negligible: Array | None = None,
        lag: Weights | None = None,
    ) -> None: ...
    def __call__(self, order: Array, rate: float, rate_change: float) -> float: ...

def shuffle(order: Array, seed: int) -> None: ...
