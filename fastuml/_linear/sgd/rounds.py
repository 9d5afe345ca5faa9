"""SGD on blocks that lie elsewhere, in rounds: each shard trains a copy, and those are averaged.

With K shards, an average moves only 1/K as far as one pass over all their rows would. Steps that
are K^(1/3) times as long, and Nesterov's momentum of 1 − K^(−2/3) from round to round, make up
that factor together. Each copy takes its own penalty steps, so the objective is unchanged.
A round sends one model to each worker, and at most one back for each shard.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastuml._core.blocks import (
    Block,
    Blocks,
    Deferred,
    Description,
    Pool,
    combine,
    label_block,
    merge_described,
)
from fastuml._data import Labelling, check_features
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.types import Array, Matrix
from fastuml._linear.moments import Moments, count_columns
from fastuml._linear.problem import Problem
from fastuml._linear.sgd import descent, tuning
from fastuml._linear.sgd.penalties import Penalty, make_penalty
from fastuml._linear.sgd.plan import Plan, Settings
from fastuml._linear.sgd.progress import Progress, widened
from fastuml._linear.sgd.shards import Shard, Survey, make_shards
from fastuml._linear.sgd.training import make_lane, require_room, uncentre

_ROUNDS_A_MEMORY = 6  # momentum recalls 1 / (1 − momentum) rounds, and needs several times as many
_ROUNDS_RECALLED = 2  # by a sparse penalty; with more, weights stay at zero that should leave it
_ALL_RECALL = 1e6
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

    whole: Problem
    plan: Plan
    dtype: Any
    boost: float
    n_slices: int

    @classmethod
    def of(cls, whole: Problem, settings: Settings, moments: Moments, n_shards: int) -> "_Rounds":
        boost, epochs = n_shards ** (1 / 3), settings.epochs
        if epochs is None:
            # A rare column is met by few of the shards, so the average learns it more slowly.
            is_wide = count_columns(moments) * n_shards > moments["n_rows"]
            epochs = round(tuning.default_epochs(moments) * (boost if is_wide else 1))
        n_classes, dtype = len(whole.labelling.classes), whole.X.dtype
        plan = Plan(replace(settings, epochs=epochs), moments, n_classes, whole.loss_scale)
        n_slices = math.ceil(round(_ROUNDS_A_MEMORY * boost**2 / epochs, 9))
        return cls(replace(whole, X=None), plan, dtype, boost, n_slices)

    @property
    def count(self) -> int:
        return self.plan.epochs * self.n_slices

    def penalty(self, coef: Array, subgradient: Array | None) -> Penalty:
        settings, preconditioner = self.plan.settings, self.plan.steps.preconditioner
        strength = self.plan.alpha * (1.0 if preconditioner is None else preconditioner)
        return make_penalty(settings.penalty, strength, coef, settings.groups, subgradient)

    def schedule(self, number: int, n_steps: int) -> descent.Schedule:
        """Round `number`'s stretch of a linear decay to zero."""
        rate = self.plan.steps.rate * self.boost
        if self.plan.settings.learning_rate is not None:
            return descent.constant(rate)
        return lambda step: rate * (1 - (number + step / n_steps) / self.count)


def train_blocks(
    blocks: Blocks,
    whole: Problem,
    factors: Array,
    settle: Callable[[int], Settings],
    *,
    guarded: bool = True,
) -> tuple[Description, Progress]:
    """`train` on all the rows, which `whole` stands for with one row a class.

    `factors` is from `Blocks.labelled`, and `settle` gives the settings for a number of features.
    `guarded` is False for the perceptron, whose steps a wild row must size.
    """
    pool, n_classes = blocks.pool, len(whole.labelling.classes)
    checked = pool.keep(*blocks.map(partial(_check, whole.labelling, factors)))
    surveys = [pool.defer(partial(_survey, n_classes, guarded), block) for block in checked]
    total = combine(pool, surveys, partial(merge_described, Survey.merge))
    (description, survey), *sizes = pool.fetch(total, *(pool.defer(bool, b) for b in checked))
    width = description["n_features_in_"]
    settings, moments = settle(width), survey.features
    if settings.seed is None:
        raise ValueError("shuffle=False cannot be distributed: blocks are trained side by side.")

    dtype = np.dtype(np.float32 if survey.single else np.float64)
    whole = replace(whole, X=np.broadcast_to(dtype.type(0), (whole.X.shape[0], width)))
    require_room(whole, settings)
    columns = np.flatnonzero(np.logical_or(moments["low"], moments["high"]))
    narrows = survey.is_sparse and 0 < 2 * len(columns) < width
    if narrows:  # hashed text leaves most columns empty, and their weights need not travel
        whole, moments = replace(whole, X=whole.X[:, : len(columns)]), _of_columns(moments, columns)
        if settings.groups is not None:
            settings = replace(settings, groups=settings.groups[columns])
    kept = pool.share(columns if narrows else None)
    rows = [pool.defer(_rows, b, kept) for b, size in zip(checked, sizes, strict=True) if size]
    shards = make_shards(pool, rows, survey, settings.seed or 0)
    del checked, surveys, total, rows  # so that the pool can let the first copy go

    progress = _descend(pool, shards, _Rounds.of(whole, settings, moments, len(shards)))
    return description, widened(progress, columns, width) if narrows else progress


def _descend(pool: Pool, shards: Sequence[Deferred], rounds: _Rounds) -> Progress:
    plan, shared = rounds.plan, pool.share(rounds)
    earlier = mean = totals = None
    history, losses = np.zeros(plan.epochs), []
    for epoch in descent.count_epochs(
        plan.epochs, history, plan.moments["weight"], plan.settings.verbose
    ):
        loss = None
        for number in range(epoch * rounds.n_slices, (epoch + 1) * rounds.n_slices):
            copies = [
                pool.defer(partial(_train_copy, number, i), shared, shard, mean, earlier)
                for i, shard in enumerate(shards)
            ]
            earlier, mean = mean, combine(pool, copies, _Sums.add, _FAN_IN)
            loss = pool.defer(_add_loss, mean, loss)
            if plan.settings.average:
                totals = pool.defer(partial(_accumulate, 1 / rounds.count), mean, totals)
            mean, totals, loss = pool.keep(mean, totals, loss)
        losses.append(loss)
        if plan.settings.verbose:  # otherwise the workers need not wait for us between epochs
            history[epoch] = pool.fetch(loss)[0]
    last, average, *history[:] = pool.fetch(mean, totals, *losses)
    iterate, subgradient = [np.array(values) for values in last.iterate[:2]], last.iterate[2:]
    if subgradient:
        iterate = _sharpen(rounds, iterate, subgradient[0], len(shards))
    coef, intercept = average or iterate
    return Progress(
        coef=np.array(coef),
        intercept=np.array(intercept),
        iterate=iterate if average else None,
        alpha=plan.alpha,
        losses=history / plan.moments["weight"],
        n_steps=plan.epochs * plan.moments["n_rows"],
        moments=plan.moments,
        subgradient=subgradient[0] if subgradient else None,
    )


def _train_copy(
    number: int,
    position: int,
    rounds: _Rounds,
    shard: Shard,
    mean: _Sums | None,
    earlier: _Sums | None,
) -> _Sums | None:
    """Round `number` on the shard at `position`. The last two rounds gave `earlier` and `mean`."""
    if not (n_rows := len(shard.codes)):
        return None
    plan, (epoch, part) = rounds.plan, divmod(number, rounds.n_slices)
    settings, moments = plan.settings, plan.moments
    order = np.random.default_rng([settings.seed or 0, epoch, position]).permutation(n_rows)
    # A shard with fewer rows than slices goes through them more than once.
    rows = order[part % n_rows :: rounds.n_slices].astype(np.intp)
    start = mean and _look_ahead(1 - rounds.boost**-2, mean, earlier)
    labelling = replace(rounds.whole.labelling, codes=shard.codes, weights=shard.weights)
    lane = make_lane(
        replace(rounds.whole, X=shard.X, labelling=labelling), plan, start, rounds.dtype
    )
    coef = lane.parameters[0]
    penalty = rounds.penalty(coef, start[2] if start and len(start) > 2 else None)
    work_a_row = len(coef) * moments["non_zeros"] / moments["n_rows"]
    losses, averages = descent.descend(
        [lane],
        rows,
        descent.Workload(len(rows), work_a_row, len(coef) * count_columns(moments)),
        epochs=1,
        schedule=rounds.schedule(number, len(rows)),
        penalty=penalty,
        seed=None,
        mean_weight=moments["weight"] / moments["n_rows"],
        earlier_steps=min(number, _ROUNDS_RECALLED) * len(rows),
    )
    centre = plan.centre(rounds.dtype)
    iterate = uncentre(list(lane.parameters), centre)
    iterate += [] if penalty.subgradient is None else [penalty.subgradient]
    average = averages and uncentre([averages[0].astype(rounds.dtype), averages[1]], centre)
    share = float(n_rows if shard.weights is None else shard.weights.sum()) / moments["weight"]
    return _Sums(
        [share * values for values in iterate],
        [share * values for values in average],
        losses[0] * (part < n_rows),
    )


def _sharpen(rounds: _Rounds, model: list[Array], subgradient: Array, n_shards: int) -> list[Array]:
    """Restore the zeros, or the low rank, that averaging blurs.

    This is a proximal step that is all recall, over about the length of the last round.
    """
    (coef, intercept), centre = model, rounds.plan.centre(np.float64)
    weight = rounds.plan.moments["weight"] / (n_shards * rounds.n_slices)
    length, sharp = weight * rounds.plan.steps.rate * rounds.boost / rounds.count, coef.copy()
    rounds.penalty(sharp, subgradient).step(sharp, length / _ALL_RECALL, _ALL_RECALL)
    return [sharp, intercept if centre is None else intercept + (coef - sharp) @ centre]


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


def _check(whole: Labelling, factors: Array, block: Block) -> tuple[Description, Shard] | None:
    X, labelling = check_features(block.X, allow_bytes=True), label_block(block, whole, factors)
    shard, rows = Shard(X, labelling.codes, labelling.weights), labelling.rows
    if rows is not None and not len(rows):
        return None
    description = block.describe(X.shape[1], partial(take_fingerprint, X, rows))
    return description, shard if rows is None else shard.take(rows)


def _survey(
    n_classes: int, guarded: bool, checked: tuple[Description, Shard] | None
) -> tuple[Description, Survey] | None:
    return checked and (checked[0], Survey.of(checked[1], n_classes, guarded))


def _rows(checked: tuple[Description, Shard], columns: Array | None) -> Shard:
    shard = checked[1]
    return shard if columns is None else shard._replace(X=_keep_columns(shard.X, columns))


def _keep_columns(X: Matrix, columns: Array) -> Matrix:
    return X.take(columns, axis=1) if isinstance(X, np.ndarray) else X[:, columns]


def _of_columns(moments: Moments, columns: Array) -> Moments:
    narrowed = moments.copy()
    for name in ("mean", "scatter", "low", "high"):
        narrowed[name] = moments[name][columns]
    return narrowed
