"""The boosting loop of one bag.

Each round fits trees to the gradient of the loss, and each leaf takes a Newton step (Friedman,
2001). With several classes, splits are chosen on a random projection of the gradient to three
dimensions, so that their cost does not grow with the classes (Iosipoi and Vakhrushev, 2022).
"""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from fastuml._core.threads import WORK_PER_CHUNK, chunks, ordered_map, raise_if_interrupted
from fastuml._data.types import Array
from fastuml._kernels.trees import BLOCK, Booster, Grower
from fastuml.trees._forest import FEATURE, LEAF
from fastuml.trees._plan import P, Plan

# Four classes at the corners of a tetrahedron lose nothing in three dimensions.
_CORNERS = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]], np.float32) / 2

Report = Callable[[int, float], None]
"""Hears of a number of new trees, and of the loss after them."""


class Rows(NamedTuple):
    """The arrays of a bag's rows and features, as `Booster` describes them."""

    shared_bins: Array
    own_bins: Array
    n_bins: Array
    has_gaps: Array
    targets: Array
    weights: Array
    stopping_weights: Array


class Boosted(NamedTuple):
    """The trees up to the best round, and the mean losses (rounds + 1, 2) of every round."""

    splits: Array
    values: Array
    cover: Array
    gains: Array
    losses: Array


def boost(
    rows: Rows,
    intercept: Array,
    plan: Plan,
    seed: int,
    n_threads: int,
    deadline: float | None,
    report: Report | None,
) -> Boosted:
    """Add trees until the stopping rows' loss has not fallen for a while, or the time is up."""
    per_round, n_outputs, n_rows = plan.kernel["trees_per_round"], len(intercept), len(rows.weights)
    max_rounds = plan.max_rounds if len(rows.n_bins) else 0
    n_trees, rng = max_rounds * per_round, np.random.default_rng(seed)
    # The system provides memory only for the part that gets written.
    features = np.empty((n_trees, plan.n_columns), np.int32)
    sketches = np.empty((n_trees, 3, n_outputs), np.float32)
    splits = np.empty((n_trees, plan.max_leaves - 1, 4), np.int32)
    values = np.empty((n_trees, plan.max_leaves, n_outputs), np.float32)
    cover, gains = np.empty((2, n_trees, plan.max_leaves), np.float32)
    losses = np.empty((max_rounds + 1, 2))
    booster = Booster(
        plan.kernel | {"seed": seed},
        **rows._asdict(),
        scores=intercept.astype(np.float32)[:, None].repeat(n_rows, axis=1),
        features=features,
        sketches=sketches,
        splits=splits,
        values=values,
        cover=cover,
        gains=gains,
        losses=losses,
    )
    growers = [Grower(booster) for _ in range(min(per_round, n_threads))]
    parts = list(chunks(n_rows // BLOCK, BLOCK * n_outputs, 1 << 16))

    def update(n_rounds: int) -> None:
        ordered_map(lambda part: booster.update(n_rounds, part.start, part.stop), parts, n_threads)
        booster.finish_round(n_rounds)

    def grow(number: int, worker: int) -> None:
        for slot in range(worker, per_round, len(growers)):
            growers[worker].grow(number * per_round + slot)

    update(0)
    work_per_round = per_round * (n_rows * (n_outputs + plan.n_columns) + 5000 * plan.n_columns)
    totals = np.array([rows.weights.sum(dtype=float), rows.stopping_weights.sum(dtype=float) or np.nan])
    usefulness = np.zeros(len(rows.n_bins))
    done = best = 0
    while done < (end := min(max_rounds, best + (plan.patience or max_rounds))):
        stop = min(end, done + 1 + WORK_PER_CHUNK // work_per_round, 2 * done + 10)
        trees = slice(done * per_round, stop * per_round)
        _draw_features(features[trees], usefulness, rng)
        _draw_sketches(sketches[trees], rng)
        if len(growers) == 1:
            growers[0].boost(done, stop)
        for number in range(done, stop) if len(growers) > 1 else ():
            ordered_map(partial(grow, number), range(len(growers)), n_threads)
            update(number + 1)
        split_on = splits[trees, :, FEATURE].ravel()
        usefulness += np.bincount(split_on, gains[trees, 1:].ravel() ** P['apow'], len(usefulness))
        best = _best_round(losses[: stop + 1, 1], per_round) if plan.patience else stop
        if report is not None:
            watched = int(plan.patience is not None)
            report((stop - done) * per_round, losses[stop, watched] / totals[watched])
        done = stop
        raise_if_interrupted()
        if deadline is not None and perf_counter() > deadline:
            break
    kept = slice(min(done, round(best * (1 + P['extra']))) * per_round)
    width = 1 + (splits[kept, :, LEAF] >= 0).sum(axis=1).max(initial=1)
    by_leaf = (array[kept, :width].copy() for array in (values, cover, gains))
    return Boosted(splits[kept, : width - 1].copy(), *by_leaf, losses[: done + 1] / totals)


def _best_round(losses: Array, trees_per_round: int) -> int:
    """Each round must pay for itself a little, or separable data would never stop."""
    price = P["tol"] / 20 * trees_per_round * (losses[0] - losses.min())
    return int((losses + price * np.arange(len(losses))).argmin())


def _draw_features(out: Array, usefulness: Array, rng: np.random.Generator) -> None:
    """Draw each tree's features, favouring those that have lowered the loss so far."""
    odds = 1 + P["adapt"] * usefulness / (usefulness.mean() or 1)
    waits = rng.standard_exponential((len(out), len(odds))) / odds
    n_drawn = min(out.shape[1], len(odds))
    drawn = np.sort(waits.argpartition(n_drawn - 1)[:, :n_drawn])
    out[:] = drawn.take(np.arange(out.shape[1]), axis=1, mode="wrap")


def _draw_sketches(out: Array, rng: np.random.Generator) -> None:
    """Deal the classes to the corners of a cube, afresh for each tree."""
    n_trees, _, n_outputs = out.shape
    if n_outputs <= 4:
        out[:] = 1 if n_outputs == 1 else _CORNERS[:, :n_outputs]
    else:
        corners = rng.random((n_trees, n_outputs)).argsort() % 8
        out[:] = np.hstack([_CORNERS, -_CORNERS])[:, corners].swapaxes(0, 1)
