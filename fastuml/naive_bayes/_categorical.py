"""Naive Bayes for features that each take one of several values."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np

from fastuml._core.derived import derived
from fastuml._data import Labelling, check_integer, check_real
from fastuml._data.fingerprint import Fingerprint, take_fingerprint
from fastuml._data.labels import to_label_array
from fastuml._data.types import Array, CostLike, MatrixLike, Seed, VectorLike
from fastuml._kernels import bayes
from fastuml._kernels.rows import Rows
from fastuml.naive_bayes._base import Likelihood, Settings, Statistics, log_prior, require_tables
from fastuml.naive_bayes._blocks import IN_CACHE, blocks, map_rows
from fastuml.naive_bayes._categories import (
    MAX_CODE,
    Table,
    are_codes,
    check_table,
    locate,
    one_hot,
    sort_categories,
    starts_of,
)
from fastuml.naive_bayes._counts import SmoothedNB, log_shares
from fastuml.naive_bayes._linear import linear_likelihood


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

    def locator(self, table: Table) -> Callable[[Array], Array]:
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

    def joint(self, features: Table) -> Array:
        return self._apply(self.linear.joint, features)

    def highest(self, features: Table) -> Array | None:
        return None if self.linear.vetoes else self._apply(self.linear.highest, features)

    def _apply(self, function: Any, table: Table) -> Array:
        find, unknown = self.locator(table), self.layout.unknown

        def score(codes: Array) -> Any:
            return function(one_hot(find(codes), unknown + 1))

        return map_rows(score, table.codes, max(2 * IN_CACHE, 2 * unknown))


class CategoricalNB(SmoothedNB):
    """Naive Bayes for categories: strings, booleans or numbers, with no encoder needed.

    p(category | class) = (count + alpha) / (the class's rows + alpha × the feature's categories).
    A feature whose value is not among its categories is skipped in that row.

    As in scikit-learn, a column of integers from 0 to m has m + 1 categories, whether or not all of
    them occur. Any other column, or one whose m is over a million, has those that occur.

    Parameters
    ----------
    alpha : float, default=1.0
    force_alpha, fit_prior, class_prior, cost
        As in `MultinomialNB`.
    min_categories : int or array of shape (features,), optional
        The least number of categories of a column of integers.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : arrays of shape (classes,)
    categories_ : list of arrays
        The sorted categories of each feature.
    n_categories_ : array of shape (features,)
    category_count_, feature_log_prob_ : lists of arrays of shape (classes, categories)

    Examples
    --------
    >>> X = [["red", 4], ["red", 2], ["green", 2]]
    >>> CategoricalNB().fit(X, ["car", "bike", "bike"]).predict([["blue", 2], ["red", 4]])
    array(['bike', 'car'], dtype='<U4')
    """

    _likelihood: CategoricalLikelihood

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

    def _check_features(self, X: MatrixLike) -> Table:
        return check_table(X)

    def _check_query(self, X: MatrixLike, as_stored: bool = False) -> Array:
        """The numbers by which the fingerprint knows these rows."""
        return np.asarray(self._check_known(X).as_numbers())

    def _take_fingerprint(
        self, features: Table, labelling: Labelling, earlier: Fingerprint | None
    ) -> Fingerprint:
        return take_fingerprint(features.as_numbers(), labelling.rows, earlier)

    def _count(self, features: Table, labelling: Labelling, settings: Settings) -> Statistics:
        values = features.categories()
        starts, n_classes = starts_of(values), len(labelling.classes)
        width, weights = int(starts[-1]), labelling.weights
        require_tables(n_classes, width, "categories")
        documents, counts = np.zeros(n_classes), np.zeros((n_classes, width))
        for block in blocks(*features.shape):
            positions = locate(features.codes[block], starts)
            rows = Rows(one_hot(positions, width), True)
            labelled = labelling.codes[block], None if weights is None else weights[block]
            bayes.add_counts(rows, np.arange(len(positions)), *labelled, None, 1, documents, counts)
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
        for j, least in enumerate(settings["min_categories"]):
            _require_enough(categories[j], least, j)
        return {
            "class_count": documents,
            "counts": counts.take(places, 1),
            "categories": categories,
        }

    def _combine(self, first: Statistics, second: Statistics) -> Statistics:
        pairs = enumerate(zip(first["categories"], second["categories"], strict=True))
        categories = [a if a == b else sort_categories(list({*a, *b}), j) for j, (a, b) in pairs]
        return {
            "class_count": first["class_count"] + second["class_count"],
            "counts": _relocate(first, categories) + _relocate(second, categories),
            "categories": categories,
        }

    def _estimate(self, statistics: Statistics, settings: Settings) -> CategoricalLikelihood:
        return CategoricalLikelihood(Layout(statistics, settings), statistics, settings)

    def _estimates(self, statistics: Statistics, grid: Sequence[Settings]) -> Iterator[Likelihood]:
        layout = Layout(statistics, grid[0])
        return (CategoricalLikelihood(layout, statistics, settings) for settings in grid)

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
        """For `top_features`: the log probability of each "feature=category" that occurred."""
        pairs = zip(names, self._likelihood.layout.categories, strict=True)
        labels = np.array([f"{name}={value}" for name, values in pairs for value in values], object)
        occurred = np.flatnonzero(self._likelihood.layout.counts.any(axis=0))
        return self._likelihood.log_shares[:, occurred], labels[occurred].tolist()

    def score_samples(self, X: MatrixLike) -> Array:
        """Return log p(x) for each row: over all rows of known categories, these sum to one.

        A value that is not a known category is summed out, as if it were missing.
        """
        return self._log_density(X)

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw rows, as an array of objects if the columns differ in type, and their labels."""
        codes, rng = self._draw_classes(n_samples, random_state)
        dtypes = {values.dtype for values in self.categories_}
        X = np.empty(
            (len(codes), self.n_features_in_), dtypes.pop() if len(dtypes) == 1 else object
        )
        for code in np.unique(codes):
            rows = np.flatnonzero(codes == code)
            for j, values in enumerate(self.categories_):
                X[rows, j] = rng.choice(
                    values, len(rows), p=np.exp(self.feature_log_prob_[j][code])
                )
        return X, self.classes_[codes]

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
