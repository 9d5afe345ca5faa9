"""The outer loop of every SGD: epochs, blocks of rows, proximal steps and averaging.

It knows nothing of rows or losses. A `Replica` brings a kernel that takes gradient steps. On large
data two replicas each take half of a block, and are then averaged (local SGD).
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fastuml._core.threads import ordered_map, raise_if_interrupted
from fastuml._data.types import Array
from fastuml._kernels.gate import all_finite
from fastuml._kernels.sgd import shuffle
from fastuml._linear.sgd.penalties import Penalty

Schedule = Callable[[float], float]
"""The learning rate after so many steps."""

Step = Callable[[Array, float, float], float]
"""Takes examples, the first rate and its change per step, and returns the sum of their losses."""

# Sizes of a block, in multiply-adds.
_MAX_WORK = 1e9  # Ctrl-C waits for a block to end
_MIN_WORK = 2e5  # below this, Python takes as long as the kernel
_WORK_PER_REPLICA = 2e7  # below this, waking a thread takes a noticeable share
WORK_PER_ROW = 500  # what a row costs besides its multiply-adds


class Replica(NamedTuple):
    """One copy of the parameters, and the kernel that moves it.

    Attributes
    ----------
    parameters : arrays that `step` changes in place; the penalty acts on the first
    lags : if averaging, arrays like `parameters` to which `step` adds t times the move of step t
    """

    parameters: Sequence[Array]
    step: Step
    lags: Sequence[Array] = ()


class Workload(NamedTuple):
    """The size of a job. It counts true non-zeros, so that storage never changes a result."""

    work_per_step: float  # in multiply-adds
    n_weights: int

    @property
    def steps_per_merge(self) -> int:
        """The steps that a replica takes between merges, if there are two."""
        return math.ceil(max(_WORK_PER_REPLICA, 64 * self.n_weights) / self.work_per_step)

    def count_replicas(self, n_examples: int) -> int:
        """Two, if they can still merge several times an epoch."""
        return 2 if n_examples >= 8 * self.steps_per_merge else 1

    def block_length(self, n_replicas: int, prox_interval: float, passes: int) -> int:
        """As long as `prox_interval`, but long enough to repay the penalty's `passes` over W."""
        shortest = max(_MIN_WORK, 4 * passes * self.n_weights) / self.work_per_step
        longest = _MAX_WORK / self.work_per_step
        if n_replicas > 1:
            shortest = max(shortest, self.steps_per_merge / 2)
            longest = n_replicas * self.steps_per_merge
        return max(1, int(min(max(prox_interval, shortest), longest)))


def descend(
    replicas: Sequence[Replica],
    examples: Array,
    workload: Workload,
    *,
    epochs: int,
    schedule: Schedule,
    penalty: Penalty,
    seed: int | None,
    mean_weight: float = 1.0,
    earlier_steps: int = 0,
    n_threads: int = 1,
    verbose: bool = False,
) -> tuple[Array, list[Array]]:
    """Run SGD over `examples`, shuffled by `seed` unless that is None, and move the `replicas`.

    Returns
    -------
    losses : the sum of the losses met in each epoch
    averages : the mean of each parameter over all steps, if the replicas have `lags`
    """
    order, size, first = examples.copy(), len(examples), replicas[0]
    interval = penalty.prox_interval(schedule(0) * mean_weight / len(replicas), epochs * size)
    n_blocks = math.ceil(size / workload.block_length(len(replicas), interval, penalty.passes))
    sums = [np.zeros_like(lag, np.float64) for lag in first.lags]
    losses = np.zeros(epochs)
    length, waited = 0.0, 0  # of the gradient steps since the last proximal step
    with np.errstate(over="ignore", invalid="ignore"):
        for epoch in count_epochs(losses, mean_weight * size, verbose):
            if seed is not None:
                shuffle(order, (seed + earlier_steps + epoch * 0x9E3779B9) % 2**64)
            for block in range(n_blocks):
                start, stop = size * block // n_blocks, size * (block + 1) // n_blocks
                rates = schedule(epoch * size + start), schedule(epoch * size + stop)
                losses[epoch] += _take_block(replicas, order[start:stop], *rates, sums, n_threads)
                length += mean_weight * sum(rates) / 2 * (stop - start) / len(replicas)
                waited += stop - start
                if 2 * waited > interval or (epoch, stop) == (epochs - 1, size):
                    # Early steps were taken far from the optimum, so only recent ones count.
                    recent = min((earlier_steps + epoch * size + start) / 3, earlier_steps + size)
                    penalty.step(first.parameters[0], length, recent / waited)
                    length, waited = 0.0, 0
                for other in replicas[1:]:
                    for source, copy in zip(first.parameters, other.parameters, strict=True):
                        copy[...] = source
            if not math.isfinite(losses[epoch]):
                break
    if not all(map(all_finite, [losses, *first.parameters, *sums])):
        raise ValueError(
            f"The weights overflowed at a step of {schedule(0):.3g}. Lower learning_rate, or, if "
            "it is 'auto', bring X, the costs and the weights nearer to 1."
        )
    return losses, [total / (epochs * size) for total in sums]


def _take_block(
    replicas: Sequence[Replica],
    block: Array,
    rate: float,
    last_rate: float,
    sums: list[Array],
    n_threads: int,
) -> float:
    """Give each replica a share of `block`, and leave their mean in the first."""
    size, count = len(block), len(replicas)
    if count == 1 and not sums:  # on a small set, the lines below take longer than the kernel
        raise_if_interrupted()
        return replicas[0].step(block, rate, (last_rate - rate) / size)

    def take_share(number: int) -> float:
        share = block[size * number // count : size * (number + 1) // count]
        return replicas[number].step(share, rate, (last_rate - rate) * count / size)

    loss = sum(ordered_map(take_share, range(count), n_threads))
    for number, replica in enumerate(replicas):
        n_steps = size * (number + 1) // count - size * number // count
        for total, parameter, lag in zip(sums, replica.parameters, replica.lags, strict=False):
            total += n_steps * parameter - lag
            lag.fill(0)
    for number, replica in enumerate(replicas[1:], 2):
        for mean, parameter in zip(replicas[0].parameters, replica.parameters, strict=True):
            mean += (parameter - mean) / number
    return loss


def count_epochs(losses: Array, total_weight: float, verbose: bool) -> Iterable[int]:
    """The number of each epoch. If `verbose`, a bar shows what the caller puts in `losses`."""
    if not verbose:
        yield from range(len(losses))
        return
    from tqdm.auto import trange

    with trange(len(losses), unit="epoch") as bar:
        for epoch in bar:
            yield epoch
            bar.set_postfix(loss=f"{losses[epoch] / total_weight:.4g}", refresh=False)
