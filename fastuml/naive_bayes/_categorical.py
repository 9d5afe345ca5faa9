"""Naive Bayes for features that each take one of several values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np

from fastuml._core.derived import derived
from fastuml._core.estimator import State
from fastuml._core.threads import chunks
from fastuml._core.top_features import contrast_log_shares
from fastuml._data import check_integer, check_real
from fastuml._data.dataset import Dataset, Gate
from fastuml._data.labels import to_label_array
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml._kernels import bayes
from fastuml._kernels.rows import Rows
from fastuml.naive_bayes._base import Settings, Statistics, log_prior, require_tables
from fastuml.naive_bayes._blocks import CELLS_IN_CACHE, map_rows
from fastuml.naive_bayes._categories import (
    MAX_CODE,
    Categories,
    are_codes,
    check_categories,
    locate,
    one_hot,
    sort_categories,
    starts_of,
)
from fastuml.naive_bayes._linear import linear_likelihood
from fastuml.naive_bayes._smoothing import SmoothedNB, log_shares


class Layout:
    """All the categories end to end, and their counts. An unknown one comes after them all."""

    def __init__(self, statistics: Statistics, settings: Settings) -> None:
        seen, least = statistics["categories"], settings["min_categories"]
        self.categories = [_complete(*column) for column in zip(seen, least, strict=True)]
        self.starts = starts_of(self.categories)
        self.counts = _relocate(statistics, self.categories)
        self.unknown = int(self.starts[-1])

    def split(self, table: Array) -> list[Array]:
        """One array (classes, categories) for each feature."""
        return [table[:, start:stop] for start, stop in pairwise(self.starts)]

    def locator(self, table: Categories) -> Callable[[Array], Array]:
        """A function from rows of the table's codes to their places."""
        if table.values is None and self._takes_codes:
            return lambda codes: locate(codes, self.starts)
        asked = table.categories()
        positions, starts = self._look_up(asked), starts_of(asked)
        return lambda codes: positions.take(locate(codes, starts))

    def _look_up(self, values: Sequence[Sequence[Any]]) -> Array:
        """The position of each of a table's categories."""
        for j, (asked, known) in enumerate(zip(values, self.categories, strict=True)):
            for value in asked if known else ():
                if isinstance(value, str) != isinstance(known[0], str):
                    raise ValueError(
                        f"Column {j} of X has {value!r}, but its categories are like {known[0]!r}."
                    )
        pairs = zip(values, self._positions, strict=True)
        positions = [known.get(value, self.unknown) for asked, known in pairs for value in asked]
        return np.array(positions, np.int32)

    @cached_property
    def _takes_codes(self) -> bool:
        return all(map(are_codes, self.categories))

    @cached_property
    def _positions(self) -> list[dict[Any, int]]:
        return _number(self.categories)


class CategoricalLikelihood:
    """A linear likelihood over one-hot rows, in which unknown categories share a zero weight."""

    def __init__(self, layout: Layout, statistics: Statistics, settings: Settings) -> None:
        self.layout, self.locator = layout, layout.locator
        documents, alpha = statistics["class_count"], settings["alpha"]
        sizes = np.diff(layout.starts)
        sizes = sizes.repeat(sizes)
        self.log_shares = np.zeros((len(documents), layout.unknown + 1), order="F")
        totals = documents[:, None] + alpha * sizes
        self.log_shares[:, :-1] = log_shares(layout.counts + alpha, totals, 1 / sizes)
        self.linear = linear_likelihood(self.log_shares, log_prior(statistics, settings), settings)

    def joint(self, features: Categories) -> Array:
        return self._apply(self.linear.joint, features)

    def highest(self, features: Categories) -> Array | None:
        return None if self.linear.vetoes else self._apply(self.linear.highest, features)

    def _apply(self, function: Any, table: Categories) -> Array:
        find, unknown = self.locator(table), self.layout.unknown

        def score(codes: Array) -> Any:
            return function(one_hot(find(codes), unknown + 1))

        return map_rows(score, table.codes, max(2 * CELLS_IN_CACHE, 2 * unknown))


class CategoricalNB(SmoothedNB):
    """Naive Bayes for categories: strings, booleans or numbers, with no encoder needed.

    p(category | class) = (count + alpha) / (the class's rows + alpha × the feature's categories).
    A feature whose value is not among its categories is skipped in that row.

    As in scikit-learn, a column of integers from 0 to m has m + 1 categories, whether or not all of
    them occur. Any other column, or one whose m is over a million, has those that occur.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count. With 0, a category rules out each class that never had it.
    force_alpha : bool, default=True
        If False, raise `alpha` to at least 1e-10.
    fit_prior : bool, default=True
        Whether the prior follows the classes' weights in the data. If False, it is uniform.
    class_prior : array of shape (classes,), default=None
        The prior, in place of either.
    min_categories : int or array of shape (features,), default=None
        The least number of categories of a column of integers.
    cost : array, dict, DataFrame or CostMatrix, default=None
        With ``cost[true, predicted]``, `predict` takes the class or action of least expected cost.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    class_count_ : ndarray of shape (classes,)
        The total weight of each class's rows.
    class_log_prior_ : ndarray of shape (classes,)
        The logarithm of the prior.
    categories_ : list of ndarray
        The sorted categories of each feature.
    n_categories_ : ndarray of shape (features,)
        The number of categories of each feature.
    category_count_ : list of ndarray of shape (classes, categories)
        For each feature, the weight of the rows of each class and category.
    feature_log_prob_ : list of ndarray of shape (classes, categories)
        For each feature, the values of log p(category | class).

    See Also
    --------
    GaussianNB : Naive Bayes for features that are quantities.

    Examples
    --------
    >>> X = [["red", 4], ["red", 2], ["green", 2]]
    >>> CategoricalNB().fit(X, ["car", "bike", "bike"]).predict([["blue", 2], ["red", 4]])
    array(['bike', 'car'], dtype='<U4')
    """

    _likelihood: CategoricalLikelihood
    _check_features = staticmethod(check_categories)

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: VectorLike = None,
        min_categories: int | VectorLike = None,
        cost: CostLike = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories
        self.cost = cost

    def _check_settings(self, n_classes: int, n_features: int) -> Settings:
        check_real(self.alpha, "alpha", at_least=0)
        least = [0] * n_features
        if self.min_categories is not None:
            given = np.asarray(self.min_categories)
            if given.shape not in ((), (n_features,)):
                raise ValueError(f"min_categories has shape {given.shape}, not ({n_features},).")
            each = np.broadcast_to(given, n_features).tolist()
            least = [check_integer(count, "min_categories") for count in each]
            if max(least) > MAX_CODE + 1:
                raise ValueError(
                    f"min_categories is {max(least):,}; the limit is {MAX_CODE + 1:,}."
                )
        return super()._check_settings(n_classes, n_features) | {"min_categories": least}

    def _check_query(self, X: MatrixLike, gate: Gate | None = None) -> Categories:
        features: Categories = super()._check_query(X, gate)
        is_old = self._statistics.get("has_format_1_hashes", False)
        return replace(features, has_format_1_hashes=True) if is_old else features

    def _summarise(self, data: Dataset) -> Statistics:
        features: Categories = data.X
        values = data._features.remember("categories", features.categories)
        starts, n_classes = starts_of(values), len(data.classes)
        width, codes, weights = int(starts[-1]), data.pick(data.codes), data.pick(data.weights)
        require_tables(n_classes, width, "categories")
        documents = np.bincount(codes, weights, n_classes).astype(np.float64)
        counts = np.zeros((n_classes, width))
        for block in chunks(len(data), data.n_features, CELLS_IN_CACHE):
            cells = features.codes[block if data.subset is None else data.subset[block]]
            rows = Rows(one_hot(locate(cells, starts), width), True)
            labelled = codes[block], None if weights is None else weights[block]
            bayes.add_counts(rows, np.arange(len(cells)), *labelled, None, 1, counts)
        occurs = np.asarray(counts.any(axis=0))
        flags, places = occurs.tolist(), np.flatnonzero(occurs)
        categories = [
            list(compress(column, flags[start:stop]))
            for column, (start, stop) in zip(values, pairwise(starts.tolist()), strict=True)
        ]
        if features.values is not None:  # they are in order of appearance
            found = _number(categories)
            categories = [sort_categories(column, j) for j, column in enumerate(categories)]
            pairs = zip(categories, found, strict=True)
            places = places[[place[value] for column, place in pairs for value in column]]
        return {
            "class_count": documents,
            "counts": counts.take(places, 1),
            "categories": categories,
        }

    def _merge(self, first: Statistics, second: Statistics) -> Statistics:
        pairs = enumerate(zip(first["categories"], second["categories"], strict=True))
        categories = [a if a == b else sort_categories(list({*a, *b}), j) for j, (a, b) in pairs]
        return first | {
            "class_count": first["class_count"] + second["class_count"],
            "counts": _relocate(first, categories) + _relocate(second, categories),
            "categories": categories,
        }

    def _estimate(self, statistics: Statistics, settings: Settings) -> CategoricalLikelihood:
        return CategoricalLikelihood(Layout(statistics, settings), statistics, settings)

    def _solve(self, statistics: Statistics, data: Dataset) -> State:
        state = super()._solve(statistics, data)
        for j, least in enumerate(state["_settings"]["min_categories"]):
            _require_enough(statistics["categories"][j], least, j)
        return state

    @classmethod
    def _apply_each(cls, models: Sequence[Self], method: str, X: MatrixLike) -> Iterator[Array]:
        layouts: dict[tuple[int, ...], Layout] = {}
        for model in models:
            statistics, settings = model._statistics, model._settings
            if (key := tuple(settings["min_categories"])) not in layouts:
                layouts[key] = Layout(statistics, settings)
            model._derived["_likelihood"] = CategoricalLikelihood(
                layouts[key], statistics, settings
            )
        return super()._apply_each(models, method, X)

    def _check_fit(self) -> None:
        super()._check_fit()
        categories = self._statistics["categories"]
        self._require_by_class("counts", sum(map(len, categories)))
        if not len(categories) == len(self._settings["min_categories"]) == self.n_features_in_:
            raise ValueError("it does not have categories for each feature.")

    @derived
    def categories_(self) -> list[Array]:
        return [to_label_array(values) for values in self._likelihood.layout.categories]

    @derived
    def n_categories_(self) -> Array:
        return np.diff(self._likelihood.layout.starts)

    @derived
    def category_count_(self) -> list[Array]:
        return self._likelihood.layout.split(self._likelihood.layout.counts)

    @derived
    def feature_log_prob_(self) -> list[Array]:
        return self._likelihood.layout.split(self._likelihood.log_shares)

    def _evidence(self, names: list[str]) -> tuple[Array, list[str]]:
        """For `top_features`: that of each "feature=category" that occurred."""
        pairs = zip(names, self._likelihood.layout.categories, strict=True)
        labels = np.array([f"{name}={value}" for name, values in pairs for value in values], object)
        occurred = np.flatnonzero(self._likelihood.layout.counts.any(axis=0))
        tables = self._likelihood.log_shares, self._likelihood.layout.counts
        evidence = contrast_log_shares(*(table[:, occurred] for table in tables))
        return evidence, labels[occurred].tolist()

    def score_samples(self, X: MatrixLike) -> Array:
        """Measure how likely each row is. An unknown category is summed out, as if missing.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, features)
            The rows, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
            The values of log p(x). Over all rows of known categories, the p sum to one.
        """
        return self._log_density(X)

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw rows and their labels from the model.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int or generator, default=None
            The seed.

        Returns
        -------
        X : array of shape (n_samples, features)
            The rows, as objects if the columns differ in type.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        model = self._fitted()
        codes, rng = model._draw_classes(n_samples, random_state)
        dtypes = {values.dtype for values in model.categories_}
        X = np.empty(
            (len(codes), model.n_features_in_), dtypes.pop() if len(dtypes) == 1 else object
        )
        for code in np.unique(codes):
            rows = np.flatnonzero(codes == code)
            for j, values in enumerate(model.categories_):
                X[rows, j] = rng.choice(
                    values, len(rows), p=np.exp(model.feature_log_prob_[j][code])
                )
        return X, model.classes_[codes]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _complete(seen: list[Any], least: int) -> list[Any]:
    """All the categories of a column, from those that occurred."""
    if are_codes(seen):
        count = max(int(seen[-1]) + 1 if seen else 0, least)
        is_flag = bool(seen) and isinstance(seen[0], bool) and count <= 2
        return [False, True][:count] if is_flag else list(range(count))
    return seen


def _require_enough(seen: list[Any], least: int, column: int) -> None:
    if least > len(seen) and not are_codes(seen):
        raise ValueError(
            f"min_categories asks for {least} categories in column {column}, which has "
            f"{len(seen)}. Unseen ones can be added only to a column of integers from 0 up."
        )


def _number(categories: list[list[Any]]) -> list[dict[Any, int]]:
    starts = starts_of(categories).tolist()
    return [
        {value: position for position, value in enumerate(values, start)}
        for values, start in zip(categories, starts, strict=False)
    ]


def _relocate(statistics: Statistics, categories: list[list[Any]]) -> Array:
    """The counts (classes, categories) over a wider list of categories."""
    counts, width = statistics["counts"], sum(map(len, categories))
    if width == counts.shape[1]:
        return np.ascontiguousarray(counts)
    require_tables(len(counts), width, "categories")
    occurs: list[bool] = []
    for seen, column in zip(statistics["categories"], categories, strict=True):
        occurs += map(set(seen).__contains__, column)
    wider = np.zeros((len(counts), width))
    wider[:, np.flatnonzero(occurs)] = counts  # both lists are sorted
    return wider
