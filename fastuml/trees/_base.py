"""What the boosted classifier and regressor share: reading X, drawing the bags, explaining."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from fastuml._core.blocks import Blocks
from fastuml._core.estimator import Estimator, State
from fastuml._core.threads import ordered_map
from fastuml._data import check_columns, check_flag, require_memory
from fastuml._data.dataset import Dataset
from fastuml._data.folds import split_dataset
from fastuml._data.parameters import is_auto
from fastuml._data.rows import check_aligned
from fastuml._data.table import Schema, Table
from fastuml._data.types import Array, Matrix, MatrixLike, Seed, VectorLike
from fastuml.trees._bagging import Bagging, Report
from fastuml.trees._forest import Forest
from fastuml.trees._input import (
    check_numbers,
    check_numeric,
    check_table,
    check_time,
    open_table,
    sum_by_field,
    tree_columns,
    tree_matrix,
)
from fastuml.trees._shards import fit_shards
from fastuml.trees._targets import Targets

ROWS_PER_STOPPING_ROW = 8  # of a single bag


class Boosted(Estimator):
    """A subclass supplies `_read_targets` and `_describe_task`."""

    n_trees: int | str
    n_bags: int | str
    random_state: Seed
    n_jobs: int | None
    verbose: bool
    _forest: Forest
    _schema: Schema | None  # None for a matrix of numbers

    _check_features = staticmethod(check_table)

    def _read_targets(self, data: Dataset) -> Targets:
        raise NotImplementedError

    def _describe_task(self, data: Dataset) -> State:
        return {}

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """Fit the bags, and forget any earlier fit.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            The training rows. They may have gaps, and a frame may have categories and dates.
        y : sequence of shape (rows,)
            The label or target of each row.
        sample_weight : sequence of float, optional
            The weight of each row, relative to the others. Rows of weight zero are as if absent.
        groups : sequence of shape (rows,), optional
            Rows of one group, such as a customer, never both train and stop the same bag.
        time : sequence of numbers or dates, optional
            When each row was observed. The latest eighth of the rows then chooses the number of
            trees, and the bags are fitted with that number on all rows.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_aligned(X, time=time)
        return self._check_and_fit(X, y, sample_weight, groups, time=time)

    def _fit(self, data: Dataset, time: VectorLike = None, **options: Any) -> State:
        times = None if time is None else data.pick(check_time(time, data.X.shape[0]))
        if not isinstance(data.X, Table):
            return self._fit_matrix(data, None, times)
        cells = Schema.fit_read(data.X, rows=data.subset, reads_text=False)
        return self._fit_matrix(data.with_X(tree_matrix(cells)), cells.schema, times)

    def _fit_blocks(self, blocks: Blocks) -> State:
        return fit_shards(self, blocks)

    def _fit_matrix(
        self, data: Dataset, schema: Schema | None, times: Array | None = None
    ) -> State:
        stops_early = is_auto(self.n_trees)
        if times is not None and not stops_early:
            raise ValueError(
                "time serves to choose the number of trees, so it needs n_trees='auto'."
            )
        bagging = Bagging(self, data, None if schema is None else tree_columns(schema)[0])
        with _show_progress(check_flag(self.verbose, "verbose"), bagging.targets) as report:
            splits: list[Any] = [(data.rows, None)] * bagging.n_bags
            trial = None
            if times is not None:
                trial = bagging.fit_bag(*_split_by_time(data, times), 0, report=report)
            elif stops_early or bagging.n_bags > 1:
                splits = _split_into_bags(data, bagging.n_bags, is_auto(self.n_bags))
            n_trees = None if trial is None else trial.n_trees
            extends = len(splits) == 1 and splits[0][1] is not None  # or they would never train
            bags = ordered_map(
                lambda i: bagging.fit_bag(
                    splits[i][0], splits[i][1], i, n_trees=n_trees, report=report, extends=extends
                ),
                range(len(splits)),
                bagging.n_threads,
            )
        state = bagging.describe(bags)
        if splits[0][1] is not None:
            state["_forest"].intercept += bagging.find_shift(bags, [stop for _, stop in splits])
        return state | {
            "_schema": schema,
            "feature_importances_": sum_by_field(state["feature_importances_"], schema),
            "history_": [trial.history] if trial else state["history_"],
        }

    def _read(self, X: MatrixLike) -> Matrix:
        if self._schema is None:
            return self._check_query(X, check_numeric if type(X) is np.ndarray else check_numbers)
        table = open_table(X)
        check_columns(self, table, table.shape[1])
        return tree_matrix(self._schema.read(table))

    def _outputs(self, X: MatrixLike) -> Array:
        """The forest's scores (rows, outputs)."""
        return self._forest.scores(self._read(X), self.n_jobs)

    def contributions(self, X: MatrixLike) -> tuple[Array, Array]:
        """Split each row's score into a base and a part for each column.

        Every split on the row's way through a tree changes the mean score of the training rows
        that are still with it. That change is credited to the column that the split reads.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        contributions : ndarray of shape (rows, columns) or (rows, columns, classes)
            The last axis is there for more than two classes.
        base : ndarray of shape () or (classes,)
            The score of the average training row. ``base + contributions.sum(axis=1)`` equals
            ``decision_function(X)`` for a classifier, and ``predict(X)`` for a regressor.
        """
        model = self._fitted()
        forest, matrix = model._forest, model._read(X)
        base, n_rows = forest.mean_scores(), matrix.shape[0]
        require_memory(8 * n_rows * matrix.shape[1] * len(base), "The result", "Pass fewer rows.")
        parts = forest.contributions(matrix, None, model.n_jobs)
        parts = sum_by_field(parts.swapaxes(1, 2), model._schema).swapaxes(1, 2)
        return (parts[..., 0], base[0]) if len(base) == 1 else (parts, base)

    def _contributions(self, X: MatrixLike, direction: Array | None = None) -> tuple[Array, Array]:
        """`contributions` (rows, columns) and bases (rows,) of ``direction[row] @ scores[row]``."""
        forest, matrix = self._forest, self._read(X)
        if direction is None:
            direction = np.ones((matrix.shape[0], 1))
        elif direction.shape[1] > len(forest.intercept):  # two classes share the log-odds
            direction = np.diff(direction) / 2
        parts = forest.contributions(matrix, direction, self.n_jobs)[..., 0]
        return sum_by_field(parts, self._schema), direction @ forest.mean_scores()

    def _check_forest(self, n_outputs: int) -> None:
        schema = self._schema
        n_columns = self.n_features_in_ if schema is None else len(tree_columns(schema)[0])
        self._forest.check(n_columns, n_outputs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def _split_into_bags(data: Dataset, n_bags: int, may_be_fewer: bool) -> list[tuple[Array, Array]]:
    """Each bag's training and stopping rows."""
    n_units = len(data) if data.groups is None else len(np.unique(data.pick(data.groups)))
    if n_units < (needed := 2 if may_be_fewer else max(2, n_bags)):
        found = f"n_samples={n_units}" if data.groups is None else f"groups has {n_units}"
        raise ValueError(
            f"Each bag holds out rows of its own, which takes {needed} rows, or groups, but "
            f"{found}. To hold out none, pass n_bags=1 and a number for n_trees."
        )
    folds = split_dataset(min(n_units, n_bags if n_bags > 1 else ROWS_PER_STOPPING_ROW), data)
    return [(folds.train(i), test) for i, test in enumerate(folds.tests[:n_bags])]


def _split_by_time(data: Dataset, times: Array) -> tuple[Array, Array]:
    """The earlier rows, and the latest ones of new groups. Rows of one time stay together."""
    position = len(times) - 1 - len(times) // ROWS_PER_STOPPING_ROW
    cut = np.partition(times, position)[position]
    is_late = times > cut if cut < times.max() else times == cut
    if is_late.all():
        raise ValueError("time is the same in every row, so no rows are later than the others.")
    early, late = data.rows[~is_late], data.rows[is_late]
    if data.groups is not None:
        late = late[~np.isin(data.groups[late], data.groups[early])]
        if not len(late):
            raise ValueError(
                "Every group in the latest rows also has earlier rows, so none is left to stop on. "
                "Pass time alone to predict the future of these groups, or groups alone to "
                "predict new ones."
            )
    return early, late


@contextmanager
def _show_progress(verbose: bool, targets: Targets) -> Iterator[Report | None]:
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(unit=" trees") as bar:

        def report(n_trees: int, loss: float) -> None:
            bar.set_postfix(loss=f"{targets.to_losses(np.array(loss)):.4g}", refresh=False)
            bar.update(n_trees)

        yield report
