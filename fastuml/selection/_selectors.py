"""`TopKSelector`, `ForwardSelector` and `BackwardSelector`."""

from collections.abc import Iterator
from math import comb
from typing import Any, TypeVar

from fastuml._data import check_flag, check_integer
from fastuml._data.types import CostLike
from fastuml.selection._base import Selector
from fastuml.selection._plan import Plan
from fastuml.selection._search import Search

S = TypeVar("S", bound=Selector)

_MAX_PLANS = 10**8

_PARAMETERS = """estimator : estimator or pipeline, optional
        The model whose risk judges a subset. By default it is least squares, which is fitted to
        class indicators if `y` holds labels.
    n_features : int, float or "auto", default="auto"
        How many features to end with, the kept ones included, or what share of all. A group counts
        as one. "auto" takes the size that `rule` picks along the path.
    criterion : {"cv", "loo", "train", "aic", "bic"} or function, default="cv"
        The risk is the mean squared error, or the expected cost, over the held-out rows of `cv`, of
        leave-one-out, or over the training rows. AIC and BIC are for least squares and ridge. A
        function ``(X, y, columns) -> risk`` replaces the estimator; if Numba has compiled it, the
        loop over candidates is compiled too.
    cv : int, splitter or iterable of splits, default=5
        An integer shuffles with a fixed seed, stratifies labels and respects `groups`.
    rule : {"auto", "one_se", "min"}, default="auto"
        "min" takes the subset of least risk. The others charge each feature what the best of so
        many candidates would gain by chance. "one_se" also takes no more than the smallest subset
        within one standard error of the least risk, and so does "auto" if `y` holds labels and
        there is an estimator or a cost. With neither, "auto" judges the size by the squared error
        of the class indicators, which also steers the search if a class is rare.
    max_features : int, optional
        The most features that `rule` may choose.
    cost : array, dict, DataFrame or CostMatrix, optional
        ``cost[true, predicted]``, or a payoff. By default the estimator's own, or else 0-1.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" follows the estimator, then `cost`, and then reads `y` as `learn` does.
    keep : sequence of positions or names, or a mask, optional
        Columns that are in every subset.
    feature_groups : list or dict, optional
        Columns that move together: lists of positions or names, ``{name: columns}``, or a label for
        each column. Columns that no group lists move alone."""

_STEPS = """floating : bool, default=False
        After each step, undo earlier ones while that beats the best known subset of that size.
    lookahead : int, default=1
        With 2, each step begins the best plan of two steps, at features / 2 times the cost."""

_ATTRIBUTES = """n_jobs : int or None, default=-1
        The number of threads or workers. Least squares uses BLAS's threads.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    support_ : bool array of shape (columns,)
        Whether each column was chosen.
    n_features_to_select_ : int
        The number of chosen columns.
    order_ : int array
        The columns as they were added or dropped, along the whole path.
    step_names_ : list of str
        The name of the feature or group that moved at each step.
    risks_ : ndarray of shape (steps + 1,)
        The risk of the starting subset, and then after each step, as `cross_validate` gives it. The
        search has minimised these risks, so they are optimistic.
    standard_errors_ : ndarray of shape (steps + 1,)
        Their standard errors, or zeros if no rows are held out.
    sizes_ : ndarray of shape (steps + 1,)
        The number of columns in each of those subsets. `subset_at` gives the columns themselves.
    best_step_ : int
        The position of the chosen subset in those three arrays.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had names that are all strings."""


def _documented(kind: type[S]) -> type[S]:
    """Fill in the parts of a docstring that all selectors share."""
    margin = "\n    " if "\n    Parameters" in (kind.__doc__ or "") else "\n"  # 3.13 dedents
    parts = {"parameters": _PARAMETERS, "steps": _STEPS, "attributes": _ATTRIBUTES}
    shared = {name: text.replace("\n    ", margin) for name, text in parts.items()}
    kind.__doc__ = (kind.__doc__ or "").format(**shared)
    return kind


@_documented
class TopKSelector(Selector):
    """Keep the features that have the least risk alone, or beside those in `keep`.

    It looks at each feature once, so it is the quickest search, but it keeps redundant features and
    misses those that help only together.

    Parameters
    ----------
    {parameters}
    {attributes}

    See Also
    --------
    ForwardSelector : Adds the feature that helps most beside those already chosen.
    BackwardSelector : Starts from all features, and so finds those that help only together.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> TopKSelector(n_features=3).fit(X, y).step_names_
    ['bmi', 's5', 'bp']
    """

    _is_adaptive = False

    def _walk(self, search: Search, plan: Plan) -> Iterator[None]:
        return search.walk_by_rank(plan.n_moves)


class StepwiseSelector(Selector):
    """A search that makes the best move, and then looks again."""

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
        floating: bool = False,
        lookahead: int = 1,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            n_features,
            criterion=criterion,
            cv=cv,
            rule=rule,
            max_features=max_features,
            cost=cost,
            task=task,
            keep=keep,
            feature_groups=feature_groups,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.floating = floating
        self.lookahead = lookahead

    def _walk(self, search: Search, plan: Plan) -> Iterator[None]:
        floating = check_flag(self.floating, "floating")
        depth, count = check_integer(self.lookahead, "lookahead"), len(plan.features)
        if (n_plans := comb(count, min(depth, plan.n_moves, count // 2))) > max(_MAX_PLANS, count):
            raise ValueError(
                f"lookahead={depth} over {count:,} features scores {n_plans:,} subsets a step; the "
                f"limit is {_MAX_PLANS:,}. Lower it, or first cut the features with TopKSelector."
            )
        return search.walk_greedily(plan.n_moves, floating, depth, must_finish=plan.rule is None)


@_documented
class ForwardSelector(StepwiseSelector):
    """Start from no features, and keep adding the one that leaves the least risk.

    Least squares, ridge, naive Bayes and `LookupTableClassifier` are updated and not refitted, with
    the same result. Ties go to the first feature. In a frame of categories, dates and text, each
    column is chosen or left whole.

    Parameters
    ----------
    {parameters}
    {steps}
    {attributes}

    See Also
    --------
    BackwardSelector : Starts from all features, and so finds those that help only together.
    TopKSelector : Ranks each feature by its risk alone.

    References
    ----------
    D. Foster and E. George, "The risk inflation criterion for multiple regression", 1994.

    P. Pudil, J. Novovičová and J. Kittler, "Floating search methods in feature selection", 1994.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = ForwardSelector().fit(X, y)
    >>> selector.get_feature_names_out().tolist()
    ['sex', 'bmi', 'bp', 's1', 's2', 's5']
    >>> selector.risks_[:5].round()
    array([5943., 3902., 3232., 3109., 3051.])
    """


@_documented
class BackwardSelector(StepwiseSelector):
    """Start from all the features, and keep dropping the one whose loss leaves the least risk.

    It keeps features that help only together, but must begin with a model of every column.

    Parameters
    ----------
    {parameters}
    {steps}
    {attributes}

    See Also
    --------
    ForwardSelector : Adds the feature that helps most beside those already chosen.
    TopKSelector : Ranks each feature by its risk alone.

    References
    ----------
    D. Foster and E. George, "The risk inflation criterion for multiple regression", 1994.

    P. Pudil, J. Novovičová and J. Kittler, "Floating search methods in feature selection", 1994.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> BackwardSelector(criterion="bic").fit(X, y).get_feature_names_out().tolist()
    ['sex', 'bmi', 'bp', 's1', 's2', 's5']
    """

    _shrinks = True
