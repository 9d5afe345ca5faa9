"""SGD on blocks that lie elsewhere: in each round, the shards' replicas train and are averaged.

With K shards, an average moves only 1/K as far as one pass over all their rows would. Steps that
are K^(1/3) times as long, and Nesterov's momentum of 1 − K^(−2/3) from round to round, make up
that factor together. Each replica takes its own penalty steps, so the objective is unchanged.
A round sends one model to each worker, and at most one back for each shard.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastuml._core.blocks import Blocks, Deferred, Pool, combine, merge_described
from fastuml._core.estimator import State
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._linear.geometry import uncentre
from fastuml._linear.margins import Margins
from fastuml._linear.moments import Moments
from fastuml._linear.narrowing import widen
from fastuml._linear.sgd import tuning
from fastuml._linear.sgd.descent import count_epochs, descend
from fastuml._linear.sgd.objective import LinearObjective
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.settings import Settings
from fastuml._linear.sgd.shards import BlockSummary, compact, make_shards
from fastuml._linear.sgd.state import new_state
from fastuml._linear.sgd.training import (
    Solution,
    new_replica,
    require_model_memory,
    uncentred,
    workload_of,
)

_ROUNDS_PER_MOMENTUM_SPAN = 6  # momentum spans 1 / (1 − momentum) rounds
_SUBGRADIENT_ROUNDS = 2  # that a sparse penalty remembers; with more, too many weights stay at zero
_SUBGRADIENT_ONLY = 1e6  # a memory so long that the step's own length is nothing beside it
_FAN_IN = 8  # every level of the tree adds a wait to each round


class _Sums(NamedTuple):
    """The results of some shards, each times its share of the weight of all rows."""

    iterate: list[Array]  # coef, intercept and, for a penalty that keeps one, the subgradient
    average: list[Array]  # coef and intercept over the round's steps, if averaging
    loss: float

    def add(self, other: "_Sums") -> "_Sums":
        iterate = list(map(np.add, self.iterate, other.iterate))
        average = list(map(np.add, self.average, other.average))
        return _Sums(iterate, average, self.loss + other.loss)


@dataclass(frozen=True)
class _Rounds:
    """What every task knows. A shard's epoch is cut into `n_slices` rounds."""

    margins: Margins
    plan: Plan
    dtype: Any
    boost: float
    n_slices: int

    @property
    def count(self) -> int:
        return self.plan.epochs * self.n_slices

    def rate(self, number: int, n_steps: int, step: float) -> float:
        """The learning rate after `step` of the `n_steps` of round `number`."""
        return self.boost * self.plan.rate(number + step / n_steps, self.count)


def fit_blocks(blocks: Blocks, margins: Margins, settings: Settings) -> State:
    """`fit_linear` on all the rows of `blocks`, which have been `read`, and their description."""
    if settings.seed is None:
        raise ValueError("shuffle=False cannot be distributed: blocks are trained side by side.")
    whole: Any = blocks.label_totals
    pool, n_classes, class_weights = blocks.pool, len(whole.classes), whole.pick(whole.weights)
    checked = pool.keep(*blocks.map_described(compact))
    summaries = [pool.defer(partial(_summarise, settings), block) for block in checked]
    total = combine(pool, summaries, partial(merge_described, BlockSummary.merge))
    (description, summary), *are_kept = pool.fetch(total, *(pool.defer(bool, b) for b in checked))
    width, moments = description["n_features_in_"], summary.features
    dtype = np.dtype(np.float32 if summary.single else np.float64)
    require_model_memory(n_classes, width, dtype, settings)

    # Hashed text leaves most columns empty, and their weights need not travel.
    columns = (
        np.flatnonzero(moments.is_used)
        if summary.is_sparse and 2 * moments.n_used < width
        else None
    )
    if columns is not None:
        moments = moments.take(columns)
    shared = pool.share(columns)
    kept = [
        pool.defer(_narrow, b, shared) for b, keep in zip(checked, are_kept, strict=True) if keep
    ]
    shards = make_shards(pool, kept, summary, settings.seed)
    del checked, summaries, total, kept  # so that the pool can let the first copy go

    settings = settings.on_columns(columns, width)
    rounds = _plan_rounds(settings, moments, margins, class_weights, dtype, len(shards))
    solution = _run_rounds(pool, shards, rounds)
    state: State = solution.describe() | {
        "_sgd_state": new_state(solution, margins.scale, class_weights, columns)
    }
    if columns is not None:
        state["coef_"] = widen(state["coef_"], columns, width)
    return description | state  # type: ignore[no-any-return]


def _plan_rounds(
    settings: Settings,
    moments: Moments,
    margins: Margins,
    class_weights: Array,
    dtype: Any,
    n_shards: int,
) -> _Rounds:
    n_classes, weight = len(class_weights), float(class_weights.sum())
    boost, epochs = n_shards ** (1 / 3), settings.epochs
    if epochs is None:
        # A rare column is met by few of the shards, so the average learns it more slowly.
        is_wide = moments.n_used * n_shards > moments.n_rows
        epochs = round(tuning.default_epochs(moments) * (boost if is_wide else 1))
    plan = Plan(settings._replace(epochs=epochs), moments, n_classes, margins.scale, weight)
    n_slices = math.ceil(round(_ROUNDS_PER_MOMENTUM_SPAN * boost**2 / epochs, 9))
    return _Rounds(margins, plan, dtype, boost, n_slices)


def _run_rounds(pool: Pool, shards: Sequence[Deferred], rounds: _Rounds) -> Solution:
    plan, shared = rounds.plan, pool.share(rounds)
    earlier = mean = totals = None
    history, losses = np.zeros(plan.epochs), []
    for epoch in count_epochs(history, plan.total_weight, plan.settings.verbose):
        loss = None
        for number in range(epoch * rounds.n_slices, (epoch + 1) * rounds.n_slices):
            replicas = [
                pool.defer(partial(_train_replica, number, i), shared, shard, mean, earlier)
                for i, shard in enumerate(shards)
            ]
            earlier, mean = mean, combine(pool, replicas, _Sums.add, _FAN_IN)
            loss = pool.defer(_add_loss, mean, loss)
            if plan.settings.average:
                totals = pool.defer(partial(_accumulate, 1 / rounds.count), mean, totals)
            mean, totals, loss = pool.keep(mean, totals, loss)
        losses.append(loss)
        if plan.settings.verbose:  # otherwise the workers need not wait for us between epochs
            history[epoch] = pool.fetch(loss)[0]
    last, average, *history[:] = pool.fetch(mean, totals, *losses)
    iterate, subgradient = list(map(np.array, last.iterate[:2])), None
    if len(last.iterate) > 2:
        iterate = _restore_zeros(rounds, iterate, subgradient := last.iterate[2], len(shards))
    model = list(map(np.array, average)) if average else iterate
    return Solution(model, iterate, subgradient, history / plan.total_weight, plan)


def _train_replica(
    number: int,
    position: int,
    rounds: _Rounds,
    shard: Dataset,
    mean: _Sums | None,
    earlier: _Sums | None,
) -> _Sums | None:
    """Round `number` on the shard at `position`. The last two rounds gave `earlier` and `mean`."""
    if not (n_rows := len(shard)):
        return None
    plan, (epoch, part) = rounds.plan, divmod(number, rounds.n_slices)
    order = np.random.default_rng([plan.settings.seed or 0, epoch, position]).permutation(n_rows)
    # A shard with fewer rows than slices goes through them more than once.
    rows = order[part % n_rows :: rounds.n_slices].astype(np.intp)
    start = mean and _look_ahead(1 - rounds.boost**-2, mean, earlier)
    objective = LinearObjective(shard, rounds.margins, rounds.dtype)
    replica = new_replica(objective, plan, start)
    penalty = plan.penalty(replica.parameters[0], start[2] if start and len(start) > 2 else None)
    losses, averages = descend(
        [replica],
        rows,
        workload_of(objective, plan),
        epochs=1,
        schedule=partial(rounds.rate, number, len(rows)),
        penalty=penalty,
        seed=None,
        mean_weight=plan.mean_weight,
        earlier_steps=min(number, _SUBGRADIENT_ROUNDS) * len(rows),
    )
    iterate = uncentred(list(replica.parameters), plan)
    iterate += [] if penalty.subgradient is None else [penalty.subgradient]
    average = averages and uncentred([averages[0].astype(rounds.dtype), averages[1]], plan)
    share = objective.total_weight / plan.total_weight
    return _Sums(
        [share * values for values in iterate],
        [share * values for values in average],
        losses[0] * (part < n_rows),
    )


def _restore_zeros(
    rounds: _Rounds, model: list[Array], subgradient: Array, n_shards: int
) -> list[Array]:
    """Restore the zeros, or the low rank, that averaging blurs.

    This is a proximal step with the accumulated subgradient only, about as long as the last round.
    """
    (coef, intercept), plan = model, rounds.plan
    weight = plan.total_weight / (n_shards * rounds.n_slices)
    length, shrunk = weight * plan.steps.rate * rounds.boost / rounds.count, coef.copy()
    plan.penalty(shrunk, subgradient).step(shrunk, length / _SUBGRADIENT_ONLY, _SUBGRADIENT_ONLY)
    return [shrunk, uncentre(shrunk - coef, intercept, plan.steps.centre)]


def _look_ahead(momentum: float, mean: _Sums, earlier: _Sums | None) -> list[Array]:
    if earlier is None:
        return mean.iterate
    pairs = zip(mean.iterate[:2], earlier.iterate, strict=False)
    return [now + momentum * (now - before) for now, before in pairs] + mean.iterate[2:]


def _accumulate(share: float, mean: _Sums, totals: list[Array] | None) -> list[Array]:
    parts = [share * part for part in mean.average]
    return parts if totals is None else list(map(np.add, totals, parts))


def _add_loss(mean: _Sums, so_far: float | None) -> float:
    return mean.loss + (so_far or 0.0)


def _summarise(settings: Settings, block: tuple[State, Dataset] | None) -> Any:
    return block and (block[0], BlockSummary.of(settings, block[1]))


def _narrow(block: tuple[State, Dataset], columns: Array | None) -> Dataset:
    if columns is None:
        return block[1]
    X = block[1].X
    return replace(block[1], X=X.take(columns, 1) if isinstance(X, np.ndarray) else X[:, columns])
