"""Bags: models of one set of bins, each stopped early on rows of its own, whose mean is the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastuml._core.estimator import State
from fastuml._core.threads import count_threads
from fastuml._data import check_integer, draw_seed, require_memory
from fastuml._data.dataset import Dataset
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array
from fastuml._kernels.trees import Trees
from fastuml.trees._boosting import Boosting, Rows
from fastuml.trees._boosting import Report as Report
from fastuml.trees._categories import Categories
from fastuml.trees._features import Features, bin_rows, cut_columns, empty_bins, pad
from fastuml.trees._forest import FEATURE, Forest
from fastuml.trees._plan import make_plan
from fastuml.trees._targets import Targets
from fastuml.trees._weights import cap_weights, scale_weights

MIN_ROWS_FOR_ONE_BAG = 100_000


@dataclass(frozen=True)
class Bag:
    """One model, with the gain of its splits by column, and its entry of `history_`.

    Its first `n_validated` trees have not trained on its stopping rows.
    """

    forest: Forest
    gains: Array
    history: dict[str, Array]
    bagging: "Bagging"
    own_bins: Array
    n_validated: int

    @property
    def n_trees(self) -> int:
        return len(self.forest.values)

    def scores(self, rows: Array) -> Array:
        """The validated trees' scores (rows, classes), or predictions, of any binned rows."""
        places = np.resize(self.bagging.place_of[rows], pad(len(rows)))
        bins = np.vstack([x.take(places, axis=1) for x in (self.bagging.bins, self.own_bins)])
        outputs = np.empty((len(rows), len(self.forest.intercept)))
        forest, trees = self.forest, slice(self.n_validated)
        kernel = Trees(forest.splits[trees], forest.values[trees], forest.intercept, forest.scale)
        kernel.score(bins, outputs)
        return self.bagging.targets.to_scores(outputs)


class Bagging:
    """Bins the rows of `data` once, for any number of bags of the unfitted `model`.

    Rows are always given by their positions in the whole of ``data.X``, a float matrix. Its columns
    may hold category codes, as in `Cells`; `n_levels` has their numbers of categories, and 0 for
    the other columns.
    """

    def __init__(self, model: Any, data: Dataset, n_levels: Array | None = None) -> None:
        self.model, self.data, X = model, data, data.X
        self.targets: Targets = model._read_targets(data)
        self.seed, self.n_threads = draw_seed(model.random_state), count_threads(model.n_jobs)
        n_bags = 5 if len(data) < MIN_ROWS_FOR_ONE_BAG else 1
        self.n_bags = n_bags if is_auto(model.n_bags) else check_integer(model.n_bags, "n_bags")
        self.n_trees = None if is_auto(model.n_trees) else check_integer(model.n_trees, "n_trees")
        self.task: State = model._describe_task(data)
        self.place_of = np.zeros(X.shape[0], np.intp)
        self.place_of[data.rows] = np.arange(len(data))
        self.weights = self.stopping_weights = np.broadcast_to(1.0, len(data))
        if data.weights is not None:
            self.weights = scale_weights(data.pick(data.weights))
            codes = data.pick(data.codes) if self.targets.is_classes else None
            self.stopping_weights = cap_weights(self.weights, codes)

        require_memory(48 * X.shape[1], f"Binning {X.shape[1]:,} columns", "Use fewer columns.")
        n_levels = np.zeros(X.shape[1], np.intp) if n_levels is None else np.asarray(n_levels)
        self.features = cut_columns(X, data.rows, np.flatnonzero(n_levels == 0), self.n_threads)
        require_memory(len(self.features) * len(data), "A byte for each cell", "Use fewer columns.")
        self.bins = bin_rows(self.features, X, data.subset, self.n_threads)
        self.has_gaps = self.bins.min(axis=1) == 0
        self.categories = Categories(data, n_levels) if n_levels.any() else None

    def fit_bag(
        self,
        train_rows: Array,
        stop_rows: Array | None,
        number: int,
        deadline: float | None = None,
        n_trees: int | None = None,
        report: Report | None = None,
        extends: bool = False,
    ) -> Bag:
        """Fit one bag. Threads may do so at the same time.

        `number` sets its seed, and `deadline` is a time of `time.perf_counter`. With `n_trees`,
        it grows that many, and needs no `stop_rows`. If it `extends`, it goes on after it has
        stopped, and then trains on the `stop_rows` too.
        """
        targets, rows = self.targets, self._gather_rows(train_rows, stop_rows)
        weights, features = rows.weights[: len(self.data)].astype(np.float64), self.features
        if self.categories is not None:
            ranked, bins, n_bins = self.categories.rank(targets.summarise(weights), weights)
            features = Features.join([features, ranked])
            rows = rows._replace(
                own_bins=bins,
                n_bins=np.concatenate([rows.n_bins, n_bins], dtype=np.int32),
                has_gaps=np.concatenate([rows.has_gaps, np.zeros(len(ranked), bool)]),
            )
        n_trees = self.n_trees if n_trees is None else n_trees
        plan = make_plan(self.model, targets, len(train_rows), len(features), n_trees, self.n_bags)
        start, seed = targets.best_constant(weights), (self.seed + (number << 32)) % 2**64
        boosting = Boosting(rows, start, plan, seed, self.n_threads)
        boosting.run(deadline, report)
        losses = targets.to_losses(boosting.losses[: boosting.n_rounds + 1])
        n_validated = boosting.best_round * plan.trees_per_round
        if extends:
            rows.weights[: len(self.data)] = self.weights
            boosting.extend(rows, report)

        splits, values, cover, gains = boosting.best_trees()
        intercept = targets.centre + targets.scale * start
        forest = Forest(features, splits, values, cover, intercept, targets.scale)
        columns = features.columns[splits[..., FEATURE].ravel()]
        gains = np.bincount(columns, gains[:, 1:].ravel(), self.data.n_features)
        history = {
            "n_trees": np.arange(len(losses)) * plan.trees_per_round,
            "training_loss": losses[:, 0].copy(),
            "validation_loss": losses[:, 1].copy(),
        }
        return Bag(forest, gains, history, self, rows.own_bins, n_validated)

    def _gather_rows(self, train_rows: Array, stop_rows: Array | None) -> Rows:
        """A bag's arrays, without its categories. Rows that it does not use have no weight."""
        n_rows = len(self.data)
        targets, *weights = np.zeros((3, pad(n_rows)), np.float32)
        targets[:n_rows] = self.targets.values
        parts = (train_rows, self.weights), (stop_rows, self.stopping_weights)
        for line, (rows, source) in zip(weights, parts, strict=True):
            if rows is not None:
                places = self.place_of[rows]
                line[places] = source[places]
        n_bins = self.features.sizes.astype(np.int32) + 1
        return Rows(self.bins, empty_bins(0, n_rows), n_bins, self.has_gaps, targets, *weights)

    def find_shift(self, bags: Sequence[Bag], stop_rows: Sequence[Array]) -> Array:
        """What to add to the intercept of the mean of `bags`, judged by the rows they held out."""
        places = [self.place_of[rows] for rows in stop_rows]
        scores = (bag.scores(rows) for bag, rows in zip(bags, stop_rows, strict=True))
        return self.targets.find_shift(places, scores, self.stopping_weights)

    def describe(self, bags: Sequence[Bag]) -> State:
        """The fitted attributes of the mean of `bags`."""
        forests = [bag.forest for bag in bags]
        gains = np.sum([bag.gains for bag in bags], axis=0)
        return self.task | {
            "_schema": None,
            "_forest": Forest.average(forests, len(self.features)),
            "feature_importances_": gains / (gains.sum() or 1),
            "n_trees_": np.array([bag.n_trees for bag in bags]),
            "history_": [bag.history for bag in bags],
        }

    def assemble(self, bags: Sequence[Bag]) -> Any:
        """A fitted copy of the model: the mean of `bags`, with no further fitting."""
        return self.model._unfitted_copy()._as_fold_model(self.describe(bags), self.data)
