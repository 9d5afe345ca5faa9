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
from fastuml.trees._plan import Plan

_MIN_SHARE_OF_GAIN = 1e-5  # of all trees so far, that one more must bring
_KEPT_USEFULNESS = 0.96  # after each tree, as the best features change along the way
_SCORES_PER_CHUNK = 1 << 16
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


class Boosting:
    """The trees of one bag as they grow. Its arrays are those that `Booster` describes."""

    def __init__(self, rows: Rows, intercept: Array, plan: Plan, seed: int, n_threads: int) -> None:
        n_rows, n_outputs, n_leaves = len(rows.weights), len(intercept), plan.max_leaves
        self.plan, self.n_threads, self.rng = plan, n_threads, np.random.default_rng(seed)
        self.seed = seed
        self.max_rounds = plan.max_rounds if len(rows.n_bins) else 0
        self.n_rounds = self.best_round = 0
        self.usefulness = np.zeros(len(rows.n_bins))
        # The system provides memory only for the part of these that gets written.
        n_trees = self.max_rounds * plan.trees_per_round
        self.features = np.empty((n_trees, plan.features_per_tree), np.int32)
        self.sketches = np.empty((n_trees, 3, n_outputs), np.float32)
        self.splits = np.empty((n_trees, n_leaves - 1, 4), np.int32)
        self.values = np.empty((n_trees, n_leaves, n_outputs), np.float32)
        self.cover, self.gains = np.empty((2, n_trees, n_leaves), np.float32)
        self.losses = np.empty((self.max_rounds + 1, 2))
        self.scores = intercept.astype(np.float32)[:, None].repeat(n_rows, axis=1)
        self.blocks = list(chunks(n_rows // BLOCK, BLOCK * n_outputs, _SCORES_PER_CHUNK))
        work = n_rows * n_outputs + (n_rows + 100 * n_leaves) * plan.features_per_tree
        self.rounds_per_call = 1 + WORK_PER_CHUNK // (work * plan.trees_per_round)
        self._start(rows)
        if self.max_rounds and len(self.usefulness) > plan.features_per_tree:
            self._try_features()

    def run(self, deadline: float | None, report: Report | None) -> None:
        """Add trees until the stopping rows' loss has not fallen for a while, or the time is up."""
        patience = self.plan.patience
        while self.n_rounds < (
            last := min(self.max_rounds, self.best_round + (patience or self.max_rounds))
        ):
            self._advance(last, report, is_validated=bool(patience))
            losses = self.losses[: self.n_rounds + 1, 1]
            self.best_round = (
                _find_best(losses, self.plan.trees_per_round) if patience else self.n_rounds
            )
            if deadline is not None and perf_counter() > deadline:
                break

    def extend(self, rows: Rows, report: Report | None) -> None:
        """Go back to the best round, and add a third as many trees on `rows`."""
        per_round = self.plan.trees_per_round
        for tree in range(self.best_round * per_round, self.n_rounds * per_round):
            self.values[tree] *= -1
            self.growers[0].add(tree, (self.splits[tree, :, LEAF] >= 0).sum())
            raise_if_interrupted()
        self.n_rounds = self.best_round
        self.best_round = min(self.best_round + -(-self.best_round // 3), self.max_rounds)
        del self.booster, self.growers  # or two sets of residuals would be held at once
        self._start(rows)
        while self.n_rounds < self.best_round:
            self._advance(self.best_round, report, is_validated=False)

    def best_trees(self) -> tuple[Array, Array, Array, Array]:
        """Copies of `splits`, `values`, `cover` and `gains`, up to the best round."""
        kept = slice(self.best_round * self.plan.trees_per_round)
        width = 1 + (self.splits[kept, :, LEAF] >= 0).sum(axis=1).max(initial=1)
        values, cover, gains = (
            x[kept, :width].copy() for x in (self.values, self.cover, self.gains)
        )
        return self.splits[kept, : width - 1].copy(), values, cover, gains

    def _start(self, rows: Rows) -> None:
        names = "scores", "features", "sketches", "splits", "values", "cover", "gains", "losses"
        self.booster = Booster(
            self.plan.kernel | {"seed": self.seed},
            **rows._asdict(),
            **{name: getattr(self, name) for name in names},
        )
        n_growers = min(self.plan.trees_per_round, self.n_threads)
        self.growers = [Grower(self.booster) for _ in range(n_growers)]
        self._update(0)

    def _try_features(self) -> None:
        """Rate every feature, by trees that are not kept.

        The first trees take the longest steps. One that lacked the best features would leave errors
        that the later trees cannot quite undo.
        """
        order, size = self.rng.permutation(len(self.usefulness)), self.plan.features_per_tree
        _draw_sketches(self.sketches[:1], self.rng)
        for start in range(0, len(order), size):
            self.features[0] = order.take(np.arange(start, start + size), mode="wrap")
            self.growers[0].grow(0)
            self._credit_features(slice(1))

    def _advance(self, last: int, report: Report | None, *, is_validated: bool) -> None:
        """Run as many of the rounds before `last` as take a moment."""
        first, per_round = self.n_rounds, self.plan.trees_per_round
        # The first calls are short, so that the choice of features soon learns from them.
        self.n_rounds = stop = min(last, first + self.rounds_per_call, 2 * first + 10)
        trees = slice(first * per_round, stop * per_round)
        _draw_features(self.features[trees], self.usefulness, self.rng)
        _draw_sketches(self.sketches[trees], self.rng)
        if len(self.growers) == 1:  # a small tree takes less time than the calls below
            self.growers[0].boost(first, stop)
        else:
            for number in range(first, stop):
                ordered_map(partial(self._grow, number), range(len(self.growers)), self.n_threads)
                self._update(number + 1)
        self.usefulness *= _KEPT_USEFULNESS ** (trees.stop - trees.start)
        self._credit_features(trees)
        if report is not None:
            report((stop - first) * per_round, self.losses[stop, int(is_validated)])

    def _credit_features(self, trees: slice) -> None:
        split_on, gains = self.splits[trees, :, FEATURE].ravel(), self.gains[trees, 1:].ravel()
        self.usefulness += np.bincount(split_on, gains, len(self.usefulness))
        raise_if_interrupted()

    def _grow(self, number: int, worker: int) -> None:
        per_round = self.plan.trees_per_round
        for slot in range(worker, per_round, len(self.growers)):
            self.growers[worker].grow(number * per_round + slot)

    def _update(self, n_rounds: int) -> None:
        update = partial(self.booster.update, n_rounds)
        ordered_map(lambda blocks: update(blocks.start, blocks.stop), self.blocks, self.n_threads)
        self.booster.finish_round(n_rounds)


def _find_best(losses: Array, trees_per_round: int) -> int:
    """The round of least loss, if each tree has a small price. Separable data must stop too."""
    price = _MIN_SHARE_OF_GAIN * trees_per_round * (losses[0] - losses.min())
    return int((losses + price * np.arange(len(losses))).argmin())


def _draw_features(out: Array, usefulness: Array, rng: np.random.Generator) -> None:
    """Draw each tree's features without replacement. Too few are repeated to fill its line."""
    odds = 1 + 10 * usefulness / (usefulness.mean() or 1)
    order = (rng.standard_exponential((len(out), len(odds))) / odds).argsort()
    out[:] = order.take(np.arange(out.shape[1]), axis=1, mode="wrap")


def _draw_sketches(out: Array, rng: np.random.Generator) -> None:
    """Deal the classes to the corners of a cube, afresh for each tree."""
    n_trees, _, n_outputs = out.shape
    if n_outputs <= 4:
        out[:] = 1 if n_outputs == 1 else _CORNERS[:, :n_outputs]
    else:
        corners = rng.random((n_trees, n_outputs)).argsort() % 8
        out[:] = np.hstack([_CORNERS, -_CORNERS])[:, corners].swapaxes(0, 1)
