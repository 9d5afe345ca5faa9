"""What the three selectors share: checking settings, running a search, and using its result."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags

from fastuml._core.blocks import Blocks
from fastuml._core.estimator import Estimator, State
from fastuml._core.storage import require_array
from fastuml._data import check_columns, check_features, describe_columns
from fastuml._data.dataset import Dataset, check_dataset
from fastuml._data.table import as_rows, take_columns
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.ridge import require_memory_for_columns
from fastuml.selection._criterion import CriterionConfig, Scoring
from fastuml.selection._features import Features
from fastuml.selection._plan import Plan
from fastuml.selection._search import Path, Search
from fastuml.selection._size import SizeRule

_PATIENCE = 50  # steps past the best size so far, before a growing search may end early


class Selector(SelectorMixin, Estimator):
    """A search over subsets. Subclasses say which way it goes, and how it walks."""

    _shrinks: ClassVar[bool] = False
    _is_adaptive: ClassVar[bool] = True  # whether each move is chosen in the light of the others

    support_: Array
    order_: Array
    sizes_: Array
    _start: Array
    _floating_subsets: list[Array]
    _column_names: list[str] | None
    _numeric: bool

    def __init__(
        self,
        estimator: Any = None,
        n_features: int | float | str = "auto",
        *,
        criterion: Any = "cv",
        cv: Any = 5,
        rule: str = "auto",
        max_features: int | None = None,
        cost: CostLike = None,
        task: str = "auto",
        keep: Any = None,
        feature_groups: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_features = n_features
        self.criterion = criterion
        self.cv = cv
        self.rule = rule
        self.max_features = max_features
        self.cost = cost
        self.task = task
        self.keep = keep
        self.feature_groups = feature_groups
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _walk(self, search: Search, plan: Plan) -> Iterator[None]:
        raise NotImplementedError

    def fit(
        self,
        X: MatrixLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        groups: VectorLike = None,
    ) -> Self:
        """Search for a subset of the columns.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            The training rows. A frame may hold categories, dates, text and gaps.
        y : sequence of shape (rows,) or (rows, targets)
            The label or targets of each row.
        sample_weight : sequence of float, optional
            The weight of each row, in the fits and in the risks.
        groups : sequence of shape (rows,), optional
            The rows of one group are held out together.

        Returns
        -------
        self
            The fitted selector.
        """
        return self._check_and_fit(X, y, sample_weight, groups)

    def transform(self, X: MatrixLike) -> Any:
        """Keep the chosen columns, in their order in `X`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, columns)
            Rows with the columns that were fitted. A frame, or a list of dicts, may leave out any
            that were not chosen.

        Returns
        -------
        array, frame or sparse matrix of shape (rows, chosen columns)
            A frame stays one if it holds more than numbers, or if the estimator was refitted on it.
        """
        model, table = self._fitted(), self._check_features(X)
        columns = model._locate_chosen(table)
        if model._numeric and not sparse.issparse(table):
            checked = check_features(table, allow_fortran=True)
            is_plain = isinstance(table, np.ndarray) and table.dtype.kind in "biuf"
            table = table if is_plain else checked
        if not len(columns) and not sparse.issparse(table):
            return np.empty((table.shape[0], 0))  # a frame without columns forgets its rows
        return take_columns(table, columns)

    def subset_at(self, step: int) -> Array:
        """Return the subset at any step of the search.

        Parameters
        ----------
        step : int
            A position in `risks_`.

        Returns
        -------
        ndarray of int
            The sorted positions of the columns whose risk is ``risks_[step]``.
        """
        model = self._fitted()
        if model._floating_subsets:
            return np.setxor1d(model._start, model._floating_subsets[step])
        return np.setxor1d(model._start, model.order_[: abs(model.sizes_[step] - model.sizes_[0])])

    @staticmethod
    def _check_features(X: MatrixLike) -> Any:
        if len((table := as_rows(X)).shape) != 2:
            raise ValueError("X must be a 2D array of rows. Reshape your data with reshape(-1, 1).")
        require_memory_for_columns(table.shape[1])
        return table

    def _check_dataset(self, features: Any, y: VectorLike, *given: Any, **options: Any) -> Dataset:
        return check_dataset(features, y, self._config().find_task(y, features), *given)

    def _fit(self, data: Dataset, **options: Any) -> State:
        plan = self._plan(describe_columns(data.X, data.n_features), len(data))
        return self._search(self._config().scoring(data, plan), plan)

    def _fit_blocks(self, blocks: Blocks) -> State:
        scoring, folds = self._config().block_scoring(blocks, self._shrinks)
        return folds.description | self._search(
            scoring, self._plan(folds.description, folds.n_rows)
        )

    def _config(self) -> CriterionConfig:
        settings = self.criterion, self.cv, self.cost, self.task, self.n_jobs
        return CriterionConfig(self.estimator, *settings)

    def _plan(self, columns: State, n_rows: int) -> Plan:
        names, n_columns = columns["_column_names"], columns["n_features_in_"]
        return Plan.of(self, Features.of(n_columns, names, self.keep, self.feature_groups), n_rows)

    def _search(self, scoring: Scoring, plan: Plan) -> State:
        """Run the search, and return the fitted attributes that describe it."""
        scorer, chance, is_numeric, sizer, reporter = scoring
        search = Search(scorer, plan.features, plan.shrinks)
        path, steps = search.path, self._walk(search, plan)
        rule = SizeRule(plan.rule, chance, len(plan.features)) if plan.rule else None
        for _ in _with_progress(steps, path, plan, type(self).__name__) if self.verbose else steps:
            if rule and not plan.shrinks and _can_stop_early(path, rule):
                break
        risks, errors = np.array(path.risks), scorer.standard_errors(path.snapshots)
        best, judged = plan.n_moves, risks
        if rule and sizer:
            sizer[0].risk(search.subset(path.moves[-1]))  # one pass gets all the Gram rows
            judged = np.array([sizer[0].risk(search.subset(moves)) for moves in path.moves])
            rule = replace(rule, chance=sizer[1])
        if rule:
            by_size = np.arange(len(risks))[:: -1 if plan.shrinks else 1][: plan.max_size + 1]
            best = int(by_size[rule.choose(judged[by_size], errors[by_size])])
        if not np.isfinite(risks[best]):
            raise ValueError(f"The risk of the best subset is {risks[best]}.")
        if rule and plan.is_capped_by_n_samples and rule.best(judged) == plan.n_moves:
            warnings.warn(
                f"The risk was still falling after {plan.n_moves} steps, where a search among more "
                "features than rows ends. Set max_features to go further.",
                stacklevel=5,
            )
        if reporter is not None:
            risks, errors = search.measure_path(reporter)
        figures = {"risks_": risks, "standard_errors_": errors, "_numeric": is_numeric}
        return _describe_path(search, best) | figures

    def _locate_chosen(self, table: MatrixLike) -> Array:
        """The positions in `table` of the chosen columns. It has every column, or fewer by name."""
        chosen, fitted = self.support_.nonzero()[0], self._column_names
        if fitted and table.shape[1] < len(fitted):
            names = describe_columns(table, table.shape[1])["_column_names"]
            if names and set(names) <= set(fitted):
                if missing := [fitted[j] for j in chosen if fitted[j] not in names]:
                    raise ValueError(f"X lacks the chosen column {missing[0]!r}.")
                return np.array([names.index(fitted[j]) for j in chosen], np.intp)
        check_columns(self, table, table.shape[1])
        return chosen

    def _get_support_mask(self) -> Array:
        return self._fitted().support_

    def _check_fit(self) -> None:
        require_array(self.support_, "support_", (self.n_features_in_,), np.bool_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        if hasattr(self.estimator, "__sklearn_tags__"):
            inputs = get_tags(self.estimator).input_tags
            for name in ("sparse", "allow_nan", "positive_only", "categorical", "string"):
                setattr(tags.input_tags, name, getattr(inputs, name))
        return tags


def _can_stop_early(path: Path, rule: SizeRule) -> bool:
    """Whether the path is twice as long as its best size, and `_PATIENCE` steps longer."""
    length = len(path.risks) - 1
    if length % max(10, 10 ** (len(str(length)) - 2)):  # looking costs the length of the path
        return False
    best = rule.best(np.array(path.risks))
    return length >= best + max(best, _PATIENCE)


def _with_progress(steps: Iterator[None], path: Path, plan: Plan, title: str) -> Iterator[None]:
    from tqdm.auto import tqdm

    with tqdm(desc=title, total=plan.n_moves, unit="step") as bar:
        for _ in steps:
            last = plan.features.name(path.moves[-1][-1])
            bar.set_postfix_str(f"{last}: risk {path.risks[-1]:.6g}", refresh=False)
            bar.update(len(path.risks) - 1 - bar.n)
            yield


def _describe_path(search: Search, best: int) -> State:
    path, features = search.path, search.features
    chosen, last = path.moves[best], path.moves[-1]
    order = np.concatenate([chosen, last[~np.isin(last, chosen, kind="table")]])[: len(last)]
    start, sign = search.subset(chosen[:0]), -1 if search.shrinks else 1
    sizes = len(start) + sign * np.append(0, features.widths(order).cumsum())
    floating_subsets = []  # after a floating step, subsets are no longer beginnings of one order
    if not path.is_nested:
        floating_subsets = [features.columns(moves) for moves in path.moves]
        sizes = len(start) + sign * np.array([len(columns) for columns in floating_subsets])
    support = np.zeros(features.n_columns, bool)
    support[search.subset(chosen)] = True
    return {
        "support_": support,
        "n_features_to_select_": int(support.sum()),
        "order_": features.columns(order),
        "sizes_": sizes,
        "step_names_": [features.name(feature) for feature in order.tolist()],
        "best_step_": best,
        "_start": start,
        "_floating_subsets": floating_subsets,
    }
