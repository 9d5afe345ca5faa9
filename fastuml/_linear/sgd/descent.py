"""The outer loop of every SGD: epochs, blocks, rates, the penalty's steps and averaging.

It knows nothing of rows or losses. A `Lane` brings a kernel that takes loss steps.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastuml._data.types import Array
from fastuml._kernels.gate import all_finite
from fastuml._kernels.sgd import shuffle
from fastuml._linear.sgd.penalties import Penalty
from fastuml._linear.threads import Runner, in_turn

Schedule = Callable[[float], float]
"""The rate after so many steps."""

# Sizes of a block, in multiply-adds.
_MOST_WORK = 1e9  # Ctrl-C waits for a block to end
_LEAST_WORK = 2e5  # below this, Python takes as long as the kernel
_WORK_A_LANE = 2e7  # below this, waking a thread takes a noticeable share
_WORK_A_ROW = 500  # what a row costs besides its multiply-adds


def constant(rate: float) -> Schedule:
    return lambda step: rate


def linear_decay(rate: float, n_steps: int) -> Schedule:
    """Down to zero at a known horizon. The last iterate is then as good as an average."""
    return lambda step: rate * (1 - step / n_steps)


def root_decay(rate: float, delay: float, earlier_steps: int) -> Schedule:
    """For a stream, which has no horizon."""
    return lambda step: rate / math.sqrt(1 + (earlier_steps + step) / delay)


@dataclass(frozen=True)
class Lane:
    """One copy of the parameters, and the kernel that moves it.

    Attributes
    ----------
    parameters : arrays that `step` changes in place; the penalty acts on the first
    step : takes rows, the first rate and its change a row, and returns the sum of their losses
    lags : if averaging, arrays like `parameters` to which `step` adds t times the move of step t
    """

    parameters: Sequence[Array]
    step: Callable[[Array, float, float], float]
    lags: Sequence[Array] = ()


@dataclass(frozen=True)
class Workload:
    """The size of a job. It counts true non-zeros, so that storage never changes a result."""

    n_rows: int
    work_a_row: float  # multiply-adds
    n_weights: int

    @property
    def lane_length(self) -> int:
        """The rows that a lane takes between merges, if there are two."""
        return math.ceil(max(_WORK_A_LANE, 64 * self.n_weights) / (self.work_a_row + _WORK_A_ROW))

    @property
    def n_lanes(self) -> int:
        """Two, if they can still merge several times an epoch."""
        return 2 if self.n_rows >= 8 * self.lane_length else 1

    def block_length(self, n_lanes: int, patience: float, passes: int) -> int:
        """As long as the penalty's `patience`, but long enough to repay its `passes` over W."""
        work = self.work_a_row + _WORK_A_ROW
        shortest = max(_LEAST_WORK, 4 * passes * self.n_weights) / work
        longest = _MOST_WORK / work
        if n_lanes > 1:
            shortest, longest = max(shortest, self.lane_length / 2), n_lanes * self.lane_length
        return max(1, int(min(max(patience, shortest), longest, self.n_rows)))


def descend(
    lanes: Sequence[Lane],
    rows: Array,
    workload: Workload,
    *,
    epochs: int,
    schedule: Schedule,
    penalty: Penalty,
    seed: int | None,
    mean_weight: float = 1.0,
    earlier_steps: int = 0,
    run: Runner = in_turn,
    verbose: bool = False,
) -> tuple[Array, list[Array]]:
    """Run SGD over `rows`, shuffled by `seed` unless that is None, and leave the result in `lanes`.

    Several lanes each take a share of a block, from the same start, and are then averaged.

    Returns
    -------
    losses : the sum of the losses met in each epoch
    averages : the mean of each parameter over all steps, if the lanes have `lags`
    """
    order, n_rows = rows.copy(), len(rows)
    patience = penalty.patience(schedule(0) * mean_weight / len(lanes), epochs * n_rows)
    n_blocks = math.ceil(n_rows / workload.block_length(len(lanes), patience, penalty.passes))
    sums = [np.zeros_like(lag, np.float64) for lag in lanes[0].lags]
    losses = np.zeros(epochs)
    length, waited = 0.0, 0  # of the loss steps that the penalty has not yet matched
    with np.errstate(over="ignore", invalid="ignore"):
        for epoch in count_epochs(epochs, losses, mean_weight * n_rows, verbose):
            if seed is not None:
                shuffle(order, (seed + earlier_steps + epoch * 0x9E3779B9) % 2**64)
            for block in range(n_blocks):
                start, stop = n_rows * block // n_blocks, n_rows * (block + 1) // n_blocks
                first, last = (schedule(epoch * n_rows + t) for t in (start, stop))
                losses[epoch] += _take_block(lanes, order[start:stop], first, last, sums, run)
                length += mean_weight * (first + last) / 2 * (stop - start) / len(lanes)
                waited += stop - start
                if len(lanes) > 1:
                    _average(lanes)
                if 2 * waited > patience or (epoch, stop) == (epochs - 1, n_rows):
                    # Early steps were taken far from the optimum, so only recent ones are recalled.
                    recent = min(
                        (earlier_steps + epoch * n_rows + start) / 3, earlier_steps + n_rows
                    )
                    penalty.step(lanes[0].parameters[0], length, recent / waited)
                    length, waited = 0.0, 0
                _broadcast(lanes)
            if not math.isfinite(losses[epoch]):
                break
    _require_finite([losses, *lanes[0].parameters, *sums], schedule(0))
    return losses, [total / (epochs * n_rows) for total in sums]


def _take_block(
    lanes: Sequence[Lane], block: Array, first: float, last: float, sums: list[Array], run: Runner
) -> float:
    size, count = len(block), len(lanes)
    if count == 1 and not sums:  # on a small set, the lines below take longer than the kernel
        return float(run([partial(lanes[0].step, block, first, (last - first) / size)])[0])
    shares = [block[size * i // count : size * (i + 1) // count] for i in range(count)]
    jobs = [
        partial(lane.step, share, first, (last - first) / max(1, len(share)))
        for lane, share in zip(lanes, shares, strict=True)
    ]
    loss = sum(run(jobs))
    for lane, share in zip(lanes, shares, strict=True):
        for total, parameter, lag in zip(sums, lane.parameters, lane.lags, strict=False):
            total += len(share) * parameter - lag
            lag.fill(0)
    return float(loss)


def _average(lanes: Sequence[Lane]) -> None:
    """Leave the mean of the lanes in the first."""
    for count, lane in enumerate(lanes[1:], 2):
        for mean, parameter in zip(lanes[0].parameters, lane.parameters, strict=True):
            mean += (parameter - mean) / count


def _broadcast(lanes: Sequence[Lane]) -> None:
    for lane in lanes[1:]:
        for source, parameter in zip(lanes[0].parameters, lane.parameters, strict=True):
            parameter[...] = source


def count_epochs(epochs: int, losses: Array, total_weight: float, verbose: bool) -> Iterable[int]:
    if not verbose:
        yield from range(epochs)
        return
    from tqdm.auto import trange

    with trange(epochs, unit="epoch") as bar:
        for epoch in bar:
            yield epoch
            bar.set_postfix(loss=f"{losses[epoch] / total_weight:.4g}", refresh=False)


def _require_finite(arrays: list[Array], rate: float) -> None:
    if not all(map(all_finite, arrays)):
        raise ValueError(
            f"The weights overflowed at a step of {rate:.3g}. Lower learning_rate, or, if it is "
            "'auto', bring X, the costs and the weights nearer to 1."
        )
