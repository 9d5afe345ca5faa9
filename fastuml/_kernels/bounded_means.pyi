import numpy as np
from numpy.typing import NDArray

_Vector = NDArray[np.float64]

def betting_stretch(
    losses: _Vector,
    bets: _Vector,
    level: float,
    top: float,
    reach: float,
    start: int,
    out: _Vector,
) -> int: ...
def dirichlet_log_tail(gaps: _Vector, counts: _Vector) -> float: ...
def restarted_wealth(
    ratios: NDArray[np.float64],
    n_earlier: int,
    thresholds: NDArray[np.float64],
    wealth: NDArray[np.float64],
    peaks: NDArray[np.float64],
    crossings: NDArray[np.intp],
) -> None: ...
