"""From a selector's parameters and data to the quickest scorer that gives their risks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastuml._core.blocks import Blocks
from fastuml._core.threads import count_threads
from fastuml._data import check_choice, check_features, describe_columns
from fastuml._data.dataset import Dataset, Task
from fastuml._data.folds import Folds, draw_folds, split_dataset
from fastuml._data.memo import Memo
from fastuml._data.table.ranges import measure_ranges
from fastuml._data.targets import TASKS, resolve_task
from fastuml._data.types import Array, CostLike, Matrix, MatrixLike, VectorLike
from fastuml.costs import fit_cost, parse_cost
from fastuml.preprocessing import TableEncoder
from fastuml.ridge import BlockFolds, Ridge
from fastuml.selection._bayes import bayes_scorer
from fastuml.selection._encoded import EncodedScorer
from fastuml.selection._equivalents import equivalent
from fastuml.selection._function import function_scorer
from fastuml.selection._least_squares._blocks import block_scorer, count_effective_rows
from fastuml.selection._least_squares._choice import least_squares_scorer
from fastuml.selection._plan import Plan
from fastuml.selection._problem import Problem
from fastuml.selection._refit import RefitScorer
from fastuml.selection._scorer import SubsetScorer
from fastuml.selection._size import ChanceGain
from fastuml.selection._table import LookupTableClassifier
from fastuml.selection._table_scorer import TableScorer
from fastuml.validation import choose_loss, own_cost

CRITERIA = ("cv", "loo", "train", "aic", "bic")

_MAX_UPDATED_WIDTH = 300  # a column of more features, such as a text, is quicker to refit
_MAX_CLASS_RATIO = 3  # of the largest class to any that is not rare
_MIN_ROWS_OF_RARE_CLASS = 10  # fewer are too few to steer a search by


class Scoring(NamedTuple):
    """`scorer` steers the search, and `chance` is what luck gains under it.

    If given, `sizer` replaces both in choosing the size, and `reporter` gives the reported risks.
    `is_numeric` says whether X was taken for plain numbers.
    """

    scorer: SubsetScorer
    chance: ChanceGain
    is_numeric: bool = True
    sizer: tuple[SubsetScorer, ChanceGain] | None = None
    reporter: SubsetScorer | None = None


@dataclass(frozen=True)
class CriterionConfig:
    """The parameters that say how good a subset is, checked against each other."""

    estimator: Any
    criterion: Any
    cv: Any
    cost: CostLike
    task: str
    n_jobs: int | None

    def __post_init__(self) -> None:
        estimator, criterion, cv = self.estimator, self.criterion, self.cv
        check_choice(self.task, "task", TASKS)
        if not callable(criterion):
            check_choice(criterion, "criterion", CRITERIA)
        elif estimator is not None or self.cost is not None or self.task != "auto":
            raise ValueError("A function as criterion replaces estimator, cost and task.")
        if criterion != "cv" and not (isinstance(cv, Integral) and cv == 5):
            raise ValueError(f"cv={cv!r} has no use with criterion={criterion!r}.")
        if criterion in ("aic", "bic") and self.cost is not None:
            raise ValueError(f"cost has no use with criterion={criterion!r}.")
        methods = ("fit", "predict", "get_params")
        is_model = all(hasattr(estimator, m) for m in methods) and not isinstance(estimator, type)
        if estimator is not None and not is_model:
            raise ValueError(
                f"estimator must be a classifier or a regressor, not {estimator!r}. Give the size "
                "of the subset as n_features."
            )

    def find_task(self, y: VectorLike, X: MatrixLike = None) -> Task:
        """A function has no task, so this only says how to check the `y` that it will be given."""
        if not callable(self.criterion):
            return resolve_task(self.task, y, X=X, estimator=self.estimator, cost=self.cost)  # type: ignore[return-value]
        if y is None:
            return None
        is_numeric = np.ndim(y) > 1 or np.asarray(y).dtype.kind == "f"
        return "regression" if is_numeric else "classification"

    def scoring(self, data: Dataset, plan: Plan) -> Scoring:
        """How to score the subsets of this search."""
        if data.groups is not None and self.criterion != "cv":
            raise ValueError(f"groups need criterion='cv', not {self.criterion!r}.")
        if callable(self.criterion):
            return Scoring(function_scorer(self.criterion, data, self.n_jobs), ChanceGain())
        problem = self._problem(data, plan)
        encoding = _encode(data) if self._needs_encoding(problem) else None
        self._require_own_amounts(data, plan.features.kept if encoding is None else [])
        scorer, is_numeric = self._scorer(problem, encoding)
        scoring = Scoring(scorer, ChanceGain.of(problem), is_numeric)
        is_default = self.estimator is None and self.cost is None and problem.holds_out
        if not is_default or problem.cost is None or plan.rule not in ("auto", None):
            return scoring
        # A count of mistakes is too noisy to choose a size by, and it is blind to a column that
        # makes a rare class likelier but not the likeliest. The squared error sees both.
        shares, sizes = problem.class_shares, np.bincount(data.codes[data.rows])
        is_rare = shares.max() > _MAX_CLASS_RATIO * shares[: len(sizes)]
        has_rare_class = bool((sizes[is_rare] >= _MIN_ROWS_OF_RARE_CLASS).any())
        if len(shares) < 2 or not (has_rare_class or plan.rule):
            return scoring
        indicators = problem.on_indicators()
        squared = self._scorer(indicators, encoding)[0]
        chance = ChanceGain.of(indicators, n_independent_targets=len(shares) - 1)
        if has_rare_class:
            return Scoring(squared, chance, is_numeric, reporter=scorer)
        return scoring._replace(sizer=(squared, chance))

    def block_scoring(self, blocks: Blocks, shrinks: bool) -> tuple[Scoring, BlockFolds]:
        """The same for rows that lie elsewhere, with the folds that describe those."""
        model = Ridge(0.0) if self.estimator is None else equivalent(self.estimator)
        if type(model) is not Ridge or self.criterion not in ("cv", "train", "aic", "bic"):
            what = repr(self.criterion) if type(model) is Ridge else "a refitted model"
            raise TypeError(
                f"Selection by {what} cannot be distributed over blocks of rows; least squares by "
                "'cv', 'train', 'aic' or 'bic' can. To refit on a cluster, use "
                "joblib.parallel_config(backend='dask')."
            )
        pool, counts = blocks.pool, blocks.read(check_features, "regression").counts
        first = next(y for y, count in zip(blocks.y, counts, strict=True) if count)
        if pool.fetch(pool.defer(self.find_task, first))[0] != "regression":
            raise TypeError(
                "Selection for class labels cannot be distributed over blocks of rows. If y holds "
                "quantities, set task='regression'."
            )
        alpha, cv = model._check_settings()[0], self.cv if self.criterion == "cv" else None
        folds, chance = BlockFolds(model, blocks, cv, model._factorise), ChanceGain()
        if cv is not None:
            chance = ChanceGain.of_squared_error(count_effective_rows(folds))
        return Scoring(block_scorer(folds, alpha, self.criterion, shrinks), chance), folds

    def _problem(self, data: Dataset, plan: Plan) -> Problem:
        criterion, rows, cost, amounts = self.criterion, data.rows, None, None
        folds = split_dataset(self.cv, data) if criterion == "cv" else Folds(rows, [rows], [rows])
        if criterion == "loo" or (folds.is_partition and len(folds) == len(rows)):
            criterion, folds = "loo", draw_folds("loo", len(data.y), rows=rows)
        if data.labels is not None:
            cost = fit_cost(self._cost, data) or parse_cost(None, data.classes)
            amounts = cost.amounts(data.X)
        search = plan.n_moves, plan.shrinks, 2 * len(plan.features) <= data.n_features
        return Problem(data, folds, criterion, cost, amounts, *search, count_threads(self.n_jobs))

    @property
    def _cost(self) -> CostLike:
        return own_cost(self.estimator) if self.cost is None else self.cost

    def _require_own_amounts(self, data: Dataset, intact: Iterable[int]) -> None:
        """An estimator whose cost scales with a column must find it among the `intact` ones."""
        own = None if data.labels is None else fit_cost(own_cost(self.estimator), data)
        if own is None or (column := own.column) is None:
            return
        if isinstance(column, Integral):  # any earlier column that left would shift it
            needed = list(range(int(column) % data.n_features + 1))
        else:
            names = describe_columns(data.X, data.n_features)["_column_names"] or []
            needed = [j for j, name in enumerate(names) if name == column]
        if not set(needed) <= set(intact):
            raise ValueError(
                f"The estimator's cost scales with column {column!r}, which a subset may lack or "
                "hold elsewhere. Give that cost to the selector, not to its estimator."
            )

    def _needs_encoding(self, problem: Problem) -> bool:
        """Whether X holds more than numbers, and the estimator takes nothing else.

        For the default estimator, a sentinel such as -999 is a gap and not a number. Only the
        training error is always that of the textbook's fit to X as it stands.
        """
        estimator = self.estimator
        is_frame = hasattr(problem.data.X, "columns")
        if isinstance(estimator, Pipeline) or not (is_frame or estimator is None):
            return False
        if hasattr(estimator, "__sklearn_tags__"):
            takes = get_tags(estimator).input_tags
            if takes.string or takes.categorical or takes.allow_nan:
                return False
        try:
            numbers = problem.features
        except (TypeError, ValueError):
            return is_frame
        is_checked = estimator is None and self.criterion != "train" and type(numbers) is np.ndarray
        return is_checked and bool(measure_ranges(numbers)[3])

    def _scorer(
        self, problem: Problem, encoding: tuple[Matrix, Array] | None
    ) -> tuple[SubsetScorer, bool]:
        """The scorer, and whether it takes X for plain numbers."""
        if encoding is not None:
            return self._encoded_scorer(problem, *encoding), False
        estimator = Ridge(0.0) if self.estimator is None else self.estimator
        if (scorer := _updating_scorer(estimator, problem)) is None:
            return self._refit_scorer(estimator, problem), False
        return scorer, not get_tags(equivalent(estimator)).input_tags.string

    def _encoded_scorer(self, problem: Problem, X: Matrix, sources: Array) -> SubsetScorer:
        """The default has a slight penalty, since the indicators of a category are collinear."""
        data, estimator = problem.data, Ridge(1.0) if self.estimator is None else self.estimator
        encoded = replace(
            problem,
            data=replace(data, X=X, _features=Memo()),
            n_steps=problem.n_steps * len(sources) // data.n_features,
            is_grouped=problem.is_grouped or 2 * len(sources) >= 3 * data.n_features,
        )
        is_narrow = np.bincount(sources).max() <= _MAX_UPDATED_WIDTH
        inner = _updating_scorer(estimator, encoded) if is_narrow else None
        inner = inner or self._refit_scorer(estimator, encoded, data)
        return EncodedScorer(inner, sources, data.n_features)

    def _refit_scorer(
        self, estimator: Any, problem: Problem, raw: Dataset | None = None
    ) -> SubsetScorer:
        if self.criterion in ("aic", "bic"):
            raise ValueError(
                f"criterion={self.criterion!r} is for least squares and ridge, not {estimator!r}."
            )
        loss = choose_loss(problem.data if raw is None else raw, self._cost)
        return RefitScorer(estimator, problem, loss, self.n_jobs)


def _encode(data: Dataset) -> tuple[Matrix, Array]:
    """The features of every row, and the column that each came from."""
    encoder = TableEncoder().fit(data.take_X())
    return encoder._encode(encoder.schema_.read(data.X)), encoder.feature_columns_


def _updating_scorer(estimator: Any, problem: Problem) -> SubsetScorer | None:
    """A scorer that updates one model from subset to subset, if `estimator` has one."""
    model = equivalent(estimator)
    if problem.amounts is not None:
        return None
    if type(model) is Ridge and not np.ndim(model.alpha):
        return least_squares_scorer(problem, *model._check_settings())
    if problem.criterion in ("aic", "bic"):
        return None
    if type(model) is LookupTableClassifier:
        return TableScorer(problem, model.cost)
    return bayes_scorer(model, problem, is_foreign=model is not estimator)
