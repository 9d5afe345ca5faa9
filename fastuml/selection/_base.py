"""What the three selectors share: checking settings, running a search, and using its result."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags

from fastuml._core.estimator import Estimator
from fastuml._data import (
    check_choice,
    check_columns,
    check_features,
    check_integer,
    check_real,
    check_sample_weight,
    describe_columns,
)
from fastuml._data.fingerprint import take_fingerprint
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.certificates._overlap import remember_rows
from fastuml.ridge._design import require_room_for_columns
from fastuml.ridge._path import require_spare_rows
from fastuml.ridge._statistics import Root
from fastuml.selection._features import Features
from fastuml.selection._frames import as_table, take_columns
from fastuml.selection._problem import Judging, choose_scorer, scorer_of_roots
from fastuml.selection._scorer import SubsetScorer
from fastuml.selection._search import Path, Search

if TYPE_CHECKING:
    from fastuml._core.blocks import Blocks

_PATIENCE = 50  # steps past the choice so far, before a growing search may end early


@dataclass(frozen=True)
class Plan:
    """`rule` is None if the size is given. `cramped` says that few rows shortened the search."""

    features: Features
    n_moves: int
    rule: str | None
    cramped: bool = False


class Selector(SelectorMixin, Estimator):
    """A search over subsets. Subclasses say which way it goes, and how it walks."""

    _shrinks: ClassVar[bool] = False
    _adaptive: ClassVar[bool] = True  # whether each move is chosen in the light of the others

    n_features_in_: int
    support_: Array
    order_: Array
    sizes_: Array
    _start: Array
    _detours: list[Array]
    _numeric: bool

    def __init__(
        self,
        estimator: Any = None,
        n_features: int | float | str = "auto",
        *,
        criterion: Any = "cv",
        cv: Any = 5,
        rule: str = "one_se",
        max_features: int | None = None,
        cost: CostLike = None,
        task: str = "auto",
        keep: Any = None,
        feature_groups: Any = None,
        n_jobs: int | None = None,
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
        """Search for a subset. The rows of one of `groups` are held out together."""
        table = as_table(X)
        n_rows, n_columns = table.shape
        require_room_for_columns(n_columns)
        columns = describe_columns(X, n_columns)
        judging = self._judging()
        weights = check_sample_weight(sample_weight, n_rows)
        rows = None if weights is None else weights.nonzero()[0]
        plan = self._plan(columns, n_rows if rows is None else len(rows))
        search = plan.n_moves, self._shrinks
        scorer, features = choose_scorer(judging, table, y, weights, groups, *search)
        state = self._search(scorer, plan) | columns | {"_numeric": features is not None}
        if features is None:
            self._replace_fit(**state, **remember_rows(table))
        else:
            self._replace_fit(**state, _fingerprint=take_fingerprint(features, rows))
        return self

    def _fit_roots(self, roots: Sequence[Root], source: Any = None) -> Self:
        """`fit` for least squares, from the statistics of each fold's held-out rows alone.

        A criterion that holds nothing out takes one root. `source` may have names as `columns`.
        """
        columns = describe_columns(source, roots[0].x.shape[1])
        plan = self._plan(columns, round(sum(root.means.weight for root in roots)))
        scorer = scorer_of_roots(self._judging(), roots, self._shrinks)
        self._replace_fit(**self._search(scorer, plan), **columns, _numeric=True)
        return self

    def _fit_blocks(self, blocks: "Blocks") -> None:
        from fastuml.selection._blocks import fit_blocks

        fit_blocks(self, blocks)

    def transform(self, X: MatrixLike) -> Any:
        """Keep the chosen columns, in their order in `X`.

        The result is an array, or sparse like `X`. A frame stays one if the estimator was refitted
        on frames, or takes categories, since its columns may differ in type.
        """
        self._require_fit()
        table = as_table(X)
        check_columns(self, X, table.shape[1])
        if self._numeric and not sparse.issparse(table):
            checked = check_features(table, allow_fortran=True)
            is_plain = isinstance(table, np.ndarray) and table.dtype.kind in "biuf"
            table = table if is_plain else checked
        return take_columns(table, self.support_.nonzero()[0])

    def subset_at(self, step: int) -> Array:
        """The sorted columns of the subset whose risk is ``risks_[step]``."""
        self._require_fit()
        nested = self.order_[: abs(self.sizes_[step] - self.sizes_[0])]
        return np.setxor1d(self._start, self._detours[step] if self._detours else nested)

    def _get_support_mask(self) -> Array:
        self._require_fit()
        return self.support_

    def _judging(self) -> Judging:
        return Judging.of(
            self.estimator, self.criterion, self.cv, self.cost, self.task, self.n_jobs
        )

    def _plan(self, columns: dict[str, Any], n_rows: int) -> Plan:
        names, n_columns = columns["_column_names"], columns["n_features_in_"]
        features = Features.of(n_columns, names, self.keep, self.feature_groups)
        rule, total = check_choice(self.rule, "rule", ("one_se", "min")), len(features)
        if not is_auto(self.n_features):
            if rule != "one_se" or self.max_features is not None:
                raise ValueError(
                    f"rule and max_features apply to n_features='auto', not {self.n_features!r}."
                )
            size = _count_moving(self.n_features, "n_features", features)
            plan = Plan(features, total - size if self._shrinks else size, None)
        elif self.max_features is not None and not self._shrinks:
            plan = Plan(features, self._most_moving(features), rule)
        elif self._adaptive and not self._shrinks and total >= n_rows > 2:
            # Among so many, some column always helps by chance, until the rows are interpolated.
            plan = Plan(features, math.ceil(n_rows / math.log(n_rows)), rule, cramped=True)
        else:
            plan = Plan(features, total, rule)
        if self.criterion in ("aic", "bic"):
            widest = np.sort(features.widths(np.arange(total)))[::-1]
            size = len(features.kept) + widest[: total if self._shrinks else plan.n_moves].sum()
            require_spare_rows(self.criterion, n_rows, n_rows, int(size) + 1)
        return plan

    def _most_moving(self, features: Features) -> int:
        if self.max_features is None:
            return len(features)
        most = min(
            check_integer(self.max_features, "max_features"), len(features) + features.n_kept
        )
        return _count_moving(most, "max_features", features)

    def _search(self, scorer: SubsetScorer, plan: Plan) -> dict[str, Any]:
        """Run the search, and return the fitted attributes that describe it."""
        search = Search(scorer, plan.features, self._shrinks)
        path, first = search.path, 0
        if self._shrinks:
            first = len(plan.features) - self._most_moving(plan.features)
        steps = self._walk(search, plan)
        for _ in _with_progress(steps, path, plan, type(self).__name__) if self.verbose else steps:
            if plan.rule and not self._shrinks and _has_levelled(path, plan.rule):
                break
        best = plan.n_moves
        if plan.rule:
            best = first + Path(risks=path.risks[first:]).choose(plan.rule, self._shrinks)
        if not np.isfinite(path.risks[best].value):
            raise ValueError(f"The risk of the best subset is {path.risks[best].value}.")
        if plan.cramped and path.choose("min", False) == plan.n_moves:
            warnings.warn(
                f"The risk was still falling after {plan.n_moves} steps, as it does by chance when "
                "there are more features than rows. Set n_features, or tune it by validation.",
                stacklevel=3,
            )
        return _describe_path(search, best)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        if hasattr(self.estimator, "__sklearn_tags__"):
            inputs = get_tags(self.estimator).input_tags
            for name in ("sparse", "allow_nan", "positive_only", "categorical", "string"):
                setattr(tags.input_tags, name, getattr(inputs, name))
        return tags


def _count_moving(size: Any, name: str, features: Features) -> int:
    """How many features besides the kept ones make a subset of this size, or this share of all."""
    total = len(features) + features.n_kept
    if isinstance(size, float | np.floating):
        size = max(1, int(total * check_real(size, name, above=0, at_most=1) + 1e-9))
    elif not isinstance(size, Integral):
        raise ValueError(f"{name} must be 'auto', a count or a share, not {size!r}.")
    if (count := check_integer(size, name)) > total:
        raise ValueError(f"{name}={count}, but X has {total} feature(s); a group counts as one.")
    if count < features.n_kept:
        raise ValueError(f"{name}={count}, but keep alone has {features.n_kept} features.")
    return count - features.n_kept


def _has_levelled(path: Path, rule: str) -> bool:
    """Whether the path is twice as long as the choice on it, and `_PATIENCE` steps longer."""
    length = len(path.risks) - 1
    if length % max(10, 10 ** (len(str(length)) - 2)):  # looking costs the length of the path
        return False
    choice = path.choose(rule, False)
    return length >= choice + max(choice, _PATIENCE)


def _with_progress(steps: Iterator[None], path: Path, plan: Plan, title: str) -> Iterator[None]:
    from tqdm.auto import tqdm

    with tqdm(desc=title, total=plan.n_moves, unit="step") as bar:
        for _ in steps:
            last = plan.features.name(path.moves[-1][-1])
            bar.set_postfix_str(f"{last}: risk {path.risks[-1].value:.6g}", refresh=False)
            bar.update(len(path.risks) - 1 - bar.n)
            yield


def _describe_path(search: Search, best: int) -> dict[str, Any]:
    path, features = search.path, search.features
    chosen, last = path.moves[best], path.moves[-1]
    order = np.concatenate([chosen, last[~np.isin(last, chosen, kind="table")]])[: len(last)]
    start, sign = search.subset(chosen[:0]), -1 if search.shrinks else 1
    sizes = len(start) + sign * np.append(0, features.widths(order).cumsum())
    detours = []  # after a floating step, subsets are no longer beginnings of one order
    if not path.nested:
        detours = [features.columns(moves) for moves in path.moves]
        sizes = len(start) + sign * np.array([len(columns) for columns in detours])
    support = np.zeros(features.n_columns, bool)
    support[search.subset(chosen)] = True
    risks, errors = np.array(path.risks).T
    return {
        "support_": support,
        "n_features_to_select_": int(support.sum()),
        "order_": features.columns(order),
        "risks_": risks.copy(),
        "standard_errors_": errors.copy(),
        "sizes_": sizes,
        "step_names_": [features.name(feature) for feature in order.tolist()],
        "best_step_": best,
        "_start": start,
        "_detours": detours,
    }
