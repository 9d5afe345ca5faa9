"""TRANSITIONAL: replaced by `Dataset` and `Estimator._fit_each`.

The protocol between validation and the models that can answer a fold without a plain refit.

Such a model defines ``_fold_shortcut()``, which returns a `Shortcut`, or None if its parameters
rule it out. The answers must be those of a clone that was fitted on a copy of the training rows.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from fastuml._data import Labelling, check_features, weigh_classes
from fastuml._data.memo import Memo
from fastuml._data.rows import take_rows
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._kernels.rows import choose, normalise

T = TypeVar("T")

Method: TypeAlias = Literal["predict", "predict_log_proba", "scores", "score_samples"]
"""An estimator's method, or "scores" for a classifier's own scores (rows, classes)."""

_CELLS_A_BLOCK = 1 << 20


class _Kept(Memo):
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | super().__getstate__()


class Sample(_Kept):
    """Rows as an estimator would be given them. All but `X` have been checked.

    Attributes
    ----------
    y : the targets, the positions of the labels in `labels`, or None for a density
    labels : the sorted labels of the whole data set; None unless the task is classification
    """

    def __init__(
        self,
        X: MatrixLike,
        y: Array | None,
        labels: Array | None,
        weights: Array | None,
        groups: Array | None,
    ) -> None:
        super().__init__()
        self.X = X.tocsr() if sparse.issparse(X) else X
        self.y, self.labels, self.weights, self.groups = y, labels, weights, groups

    def features(self, *, allow_bytes: bool = False) -> Matrix:
        """`X` through the gate, once."""
        if allow_bytes and getattr(self.X, "dtype", None) in (np.uint8, np.bool_):
            return self.remember("bytes", lambda: check_features(self.X, allow_bytes=True))
        return self.remember("features", lambda: check_features(self.X))


class Part(_Kept):
    """Some rows of a sample, by position.

    `pieces`, if any, partition the rows, and are shared with the training parts of other folds:
    a statistic that a piece remembers serves them all.
    """

    def __init__(self, sample: Sample, rows: Array, pieces: Sequence["Part"] = ()) -> None:
        super().__init__()
        self.sample, self.rows, self.pieces = sample, rows, pieces

    def __len__(self) -> int:
        return len(self.rows)

    def pick(self, values: Array | None) -> Any:
        """These rows of an array that is aligned with the sample."""
        return None if values is None else values[self.rows]

    def copy_rows(self) -> MatrixLike:
        return take_rows(self.sample.X, self.rows)

    def map_rows(self, function: Callable[[Matrix], Array], X: Matrix) -> Array:
        """Apply a function of each row to these rows of `X`, copying only a block at a time."""
        n_blocks = min(len(self), X.size * len(self) // X.shape[0] // _CELLS_A_BLOCK + 1)
        if type(X) is np.ndarray and 2 * len(self) > len(
            X
        ):  # views of all rows beat copies of most
            return np.concatenate([function(b) for b in np.array_split(X, n_blocks)])[self.rows]
        return np.concatenate([function(X[rows]) for rows in np.array_split(self.rows, n_blocks)])

    def labelling(self, class_weight: Any = None) -> Labelling:
        """Labels for the whole sample, in which only these rows and their classes count."""
        named, codes, weights = self.sample.labels, self.sample.y, self.sample.weights
        assert named is not None
        assert codes is not None
        rows = self.rows
        if class_weight is not None:
            own = weigh_classes(class_weight, named, codes[rows], self.pick(weights))
            weights = np.zeros(len(codes))
            weights[rows] = own
            if not len(rows := rows[weights[rows] > 0]):
                raise ValueError("class_weight leaves a weight of zero in every row.")
        present = np.bincount(codes[rows], minlength=len(named)) > 0
        if not present.all():
            codes = np.maximum(present.cumsum() - 1, 0).astype(np.int32)[codes]
        return Labelling(named[present], named, codes, weights, rows)


class Answer(NamedTuple):
    """What a model says of each row of a part.

    A classifier's decisions are positions in `names`, and its scores and log-probabilities have a
    column for each of them. Other values stand for themselves.
    """

    values: Array
    names: Array | None = None


def answer_from_scores(scores: Array, decisions: dict[str, Any], method: Method) -> Answer:
    """What a `Classifier` with these `describe_decisions` makes of `scores`, in place."""
    cost = decisions["_decision_cost"]
    if method != "predict":
        if method == "predict_log_proba":
            normalise(scores, True)
        return Answer(scores, decisions["classes_"])
    if cost is None:
        choices = np.empty(len(scores), np.intp)
        choose(scores, np.zeros(scores.shape[1]), choices)
        return Answer(choices, decisions["_outcomes"])
    normalise(scores, False)
    return Answer((scores @ cost).argmin(axis=1), decisions["_outcomes"])


def wants_highest(decisions: dict[str, Any], method: Method) -> bool:
    """Whether the answer is just the class of highest score."""
    return method == "predict" and decisions["_decision_cost"] is None


@dataclass(frozen=True)
class Request:
    """Fit on `train`, and apply `method` to each of `queries`."""

    train: Part
    queries: Sequence[Part]
    method: Method
    may_use_threads: bool


class Shortcut(NamedTuple):
    """`answer(models, request)` gives, for each unfitted model, an answer to each query.

    Models of one type and `family` arrive together, so that they can share work. `suits_threads`
    says that folds gain from running side by side, which they do not if BLAS has every core.
    """

    answer: Callable[[Sequence[Any], Request], Iterable[list[Answer]]]
    family: Hashable
    suits_threads: bool = True
