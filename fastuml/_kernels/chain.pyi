from fastuml._data.types import Array
from fastuml._kernels.rows import Rows, Weights

class ChainStepper:
    def __init__(
        self,
        rows: Rows,
        weights: Weights,
        links: Array,
        pieces: Array,
        labels: Array,
        sample_weight: Array | None,
        *,
        longest: int,
        cost: Array | None,
        intercept_gain: float,
        link_gain: float,
        clipped: bool,
        lag: Weights | None,
        link_lag: Array | None,
    ) -> None: ...
    def __call__(self, order: Array, rate: float, rate_change: float) -> float: ...

def decode(scores: Array, links: Array, starts: Array, path: Array) -> None: ...
