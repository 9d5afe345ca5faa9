"""The checked data of a learning problem. Folds, blocks and shards are views of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from fastuml._data.labels import encode_labels, factorize, locate_labels
from fastuml._data.memo import Memo
from fastuml._data.numbers import check_length
from fastuml._data.rows import count_rows, take_rows
from fastuml._data.targets import check_quantities
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml._data.weights import check_sample_weight, weigh_classes

Task: TypeAlias = Literal["classification", "regression"] | None
"""None is for an estimator that does not read y."""

Gate: TypeAlias = Callable[[MatrixLike], Any]
"""A function that checks X, and returns it in the form that an estimator reads."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with their targets, weights and groups, of which only those at `rows` count.

    `X`, `y`, `weights` and `groups` always cover every row, so a view copies nothing.

    Attributes
    ----------
    X : checked features, or rows as the user holds them if no gate has been applied yet
    y : int32 positions in `labels`; or float64 targets, (rows,) or (rows, targets); or None
    labels : every sorted label, whether or not it counts. A cost array is ordered like these.
    weights : float64, or None for all ones. Rows of weight zero are never among `rows`.
    groups : each row's group, numbered from 0, or None
    subset : the positions of the rows that count, or None for all. `rows` is never None.
    keeps_labels : whether every label is a class even if no row has it, as in `partial_fit`
    pieces : views that partition `rows` and that other folds share, such as the held-out parts
        of a k-fold split. A statistic in a piece's `memo` then serves every fold.
    memo : what has been computed of this view
    """

    X: Any
    y: Any = None
    labels: Any = None
    weights: Array | None = None
    groups: Array | None = None
    subset: Array | None = None
    keeps_labels: bool = False
    pieces: Sequence["Dataset"] = ()
    memo: Memo = field(default_factory=Memo, init=False, repr=False)
    _features: Memo = field(default_factory=Memo, repr=False)  # X by gate, shared among views

    def __len__(self) -> int:
        return count_rows(self.X) if self.subset is None else len(self.subset)

    @cached_property
    def rows(self) -> Array:
        """The positions of the rows that count, as intp."""
        return np.arange(len(self), dtype=np.intp) if self.subset is None else self.subset

    @property
    def n_features(self) -> int:
        return int(self.X.shape[1])

    @cached_property
    def classes(self) -> Array:
        """The sorted labels that a model of these rows can predict."""
        if self.subset is None or self.keeps_labels:
            return self.labels  # type: ignore[no-any-return]
        return self.labels[np.bincount(self.y[self.subset], minlength=len(self.labels)) > 0]  # type: ignore[no-any-return]

    @cached_property
    def codes(self) -> Array:
        """Each row's int32 position in `classes`. It is valid, but arbitrary, outside `rows`."""
        if len(self.classes) == len(self.labels):
            return self.y  # type: ignore[no-any-return]
        positions = np.zeros(len(self.labels), np.int32)
        positions[locate_labels(self.classes, self.labels)] = np.arange(len(self.classes))
        return np.asarray(positions.take(self.y))

    def view(self, rows: Array, pieces: Sequence["Dataset"] = ()) -> "Dataset":
        """The same data, in which only `rows` count. They are positions in the whole of `X`."""
        return replace(self, subset=rows, pieces=pieces)

    def pick(self, values: Array | None) -> Any:
        """The entries that count, of an array that covers every row."""
        return values if values is None or self.subset is None else values[self.subset]

    def take_X(self) -> Any:
        """The rows of `X` that count. This is a copy, unless all of them do."""
        return self.X if self.subset is None else take_rows(self.X, self.subset)

    def take_y(self) -> Any:
        """The labels or targets that count, as a user would pass them."""
        return self.pick(self.y) if self.labels is None else self.labels[self.pick(self.y)]

    def with_X(self, X: Any) -> "Dataset":
        """The rows that count, renumbered from 0, with `X` as their features."""
        y, weights, groups = map(self.pick, (self.y, self.weights, self.groups))
        has_every_label = self.labels is None or len(self.classes) == len(self.labels)
        subset = None if has_every_label else np.arange(len(self), dtype=np.intp)
        return Dataset(X, y, self.labels, weights, groups, subset, self.keeps_labels)

    def through(self, gate: Gate) -> "Dataset":
        """This view with `X` checked by `gate`, which runs once for all views of these rows."""

        def checked() -> Dataset:
            X = self._features.remember(gate, lambda: gate(self.X))
            shared = self._features.remember((gate, "views"), Memo)
            return replace(
                self, X=X, pieces=[piece.through(gate) for piece in self.pieces], _features=shared
            )

        return self.memo.remember(gate, checked)

    def with_class_weight(self, class_weight: Any) -> "Dataset":
        """Multiply the weights by `class_weight`: None, "balanced" or ``{label: weight}``."""
        if class_weight is None:
            return self
        weights = np.zeros(len(self.y))
        weights[self.rows] = weigh_classes(
            class_weight, self.labels, self.pick(self.y), self.pick(self.weights)
        )
        if not weights.any() and not self.keeps_labels:
            raise ValueError("class_weight leaves a weight of zero in every row.")
        subset = self.subset if weights[self.rows].all() else self.rows[weights[self.rows] > 0]
        return replace(self, weights=weights, subset=subset, pieces=())


def check_dataset(
    X: Any,
    y: VectorLike,
    task: Task,
    sample_weight: VectorLike = None,
    groups: VectorLike = None,
    *,
    classes: Array | None = None,
) -> Dataset:
    """Check all that goes with the rows of `X`. `classes` are those declared to `partial_fit`."""
    n_rows, labels = count_rows(X), classes
    if task == "classification":
        labels, y = encode_labels(y) if classes is None else (classes, locate_labels(y, classes))
        check_length(y, n_rows, "y")
    elif task == "regression":
        y = check_quantities(y, n_rows)
    else:
        y = None
    if groups is not None:
        groups = factorize(groups, name="groups")[1]
        check_length(groups, n_rows, "groups")
    weights = check_sample_weight(sample_weight, n_rows, allow_all_zero=classes is not None)
    subset = None if weights is None or weights.all() else np.flatnonzero(weights)
    return Dataset(X, y, labels, weights, groups, subset, keeps_labels=classes is not None)
