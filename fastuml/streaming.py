"""Fit on more rows than memory holds, a chunk at a time."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, count
from typing import Any, TypeAlias, TypeVar

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from fastuml._core.blocks import in_block, require_same_rows
from fastuml._core.foreign import split_pipeline
from fastuml._data import check_integer, check_sample_weight, encode_labels, locate_labels
from fastuml._data.rows import count_rows
from fastuml._data.types import Array, MatrixLike, VectorLike

__all__ = ["fit_chunks"]

Chunks: TypeAlias = Iterable[tuple[Any, ...]] | Callable[[], Iterable[tuple[Any, ...]]]
Model = TypeVar("Model")
T = TypeVar("T")

# A class's rows lie, on average, in the middle of a shuffled stream. In a sorted one, the first
# class's are at least a quarter of its length from there, or else the last class's are.
_MAX_DRIFT = 0.15
_STANDARD_ERRORS = 5
# Classes may also take turns. That shows as chunks that explain much of the labels' variance.
_MAX_EXPLAINED = 0.3
_MIN_LONG_CHUNK = 50  # rows; a shorter run of one class does little harm, and can be chance


def fit_chunks(
    estimator: Model, chunks: Chunks, *, classes: VectorLike = None, epochs: int = 1
) -> Model:
    """Fit `estimator` anew through its `partial_fit`, holding one chunk at a time.

    Parameters
    ----------
    estimator : estimator
        Any estimator with `partial_fit`, or a pipeline that ends in one. Earlier steps must need
        no fitting, like ``BagOfWords(n_buckets=...)``. If the stream fails, the estimator is left
        as it was.
    chunks : iterable or callable
        Tuples ``(X, y)`` or ``(X, y, sample_weight)``, or a function that returns an iterable of
        them. A function or a list can be read several times; a generator only once.
    classes : sequence, optional
        Every label that can occur. By default an extra pass finds them.
    epochs : int, default=1
        Passes over the chunks, for models that learn by steps.

    Returns
    -------
    estimator
        The same `estimator`, fitted.

    Raises
    ------
    ValueError
        If a chunk is refused, or if the chunks are sorted by class and the model would forget the
        early ones.

    See Also
    --------
    fastuml.distributed.fit : Fit on a Dask collection.

    Examples
    --------
    >>> from fastuml.naive_bayes import GaussianNB
    >>> def read():
    ...     yield [[1.0], [3.0]], ["low", "low"]
    ...     yield [[6.0], [8.0]], ["high", "high"]
    >>> fit_chunks(GaussianNB(), read).theta_.ravel()
    array([7., 2.])
    """
    *steps, last = split_estimator(estimator)
    if not hasattr(model := clone(last), "partial_fit"):
        raise TypeError(
            f"{type(last).__name__} has no partial_fit, so it cannot learn from a stream. Fit it "
            "on a memory-mapped array, or see fastuml.distributed.fit."
        )
    for step in steps:
        require_stateless(step)
    # Statistics that merge do not depend on the order of the rows, but would count repeats.
    is_exact = hasattr(last, "merge")
    if check_integer(epochs, "epochs") > 1 and is_exact:
        raise ValueError(f"{type(last).__name__} is exact after one pass; epochs must be 1.")
    finds_classes = classes is None and is_classifier(last)
    if classes is not None and not is_classifier(last):
        raise ValueError(f"classes has no use with {type(last).__name__}.")
    if isinstance(chunks, Iterator) and (finds_classes or epochs > 1):
        need = "pass classes" if finds_classes else "leave epochs at 1"
        raise ValueError(
            f"A generator can be read only once: {need}, or pass the function that makes it."
        )
    if finds_classes and not (classes := set(chain.from_iterable(_map_chunks(_labels, chunks)))):
        raise ValueError("chunks gave no rows.")

    options = {}
    if classes is not None:
        options["classes"] = encode_labels(list(classes), name="classes")[0]
    learn = partial(_learn, model, steps, options)
    for epoch in range(epochs):
        drift = None if is_exact or not options else _Drift(options["classes"])
        if not sum(_map_chunks(partial(learn, drift), chunks)):
            again = f" in pass {epoch + 1 + finds_classes}" * bool(epoch or finds_classes)
            raise ValueError(f"chunks gave no rows{again}.")
        if drift is not None:
            drift.refuse_sorted()
    last.__dict__ = vars(model) | last.get_params(deep=False)
    return estimator


def split_estimator(estimator: Any) -> list[Any]:
    """`split_pipeline`, for an argument that may be no estimator."""
    if not hasattr(estimator, "get_params") or inspect.isclass(estimator):
        raise TypeError(f"estimator must be an instance of an estimator, not {estimator!r}.")
    return split_pipeline(estimator)


def require_stateless(step: Any) -> None:
    """Refuse a transformer that would have to be fitted. A frozen one is its own clone."""
    if get_tags(step).requires_fit and clone(step) is not step:
        raise TypeError(
            f"The step {type(step).__name__} must be fitted on all the rows at once. For text, use "
            "BagOfWords(n_buckets=...); otherwise fit the step on a sample of the training rows, "
            "and wrap it in sklearn.frozen.FrozenEstimator."
        )


class _Drift:
    """Where in the stream each class's rows lie, and how mixed the long chunks are."""

    def __init__(self, classes: Array) -> None:
        self.classes = classes
        self.counts, self.positions = np.zeros((2, len(classes)))
        self.impurity = 0.0  # within chunks: Gini's, times their rows
        self.long_counts = np.zeros(len(classes))

    def add(self, y: VectorLike, weights: VectorLike) -> None:
        codes = locate_labels(y, self.classes)
        counts = np.bincount(codes, _counted(weights, len(codes)), len(self.classes))
        # A chunk is shuffled, so all its rows count as lying in its middle.
        self.positions += counts * (self.counts.sum() + counts.sum() / 2)
        self.counts += counts
        if counts.sum() >= _MIN_LONG_CHUNK:
            self.impurity += _impurity(counts)
            self.long_counts += counts

    def refuse_sorted(self) -> None:
        counts = np.maximum(self.counts, 1)
        places = np.where(self.counts, self.positions / counts / counts.sum(), 0.5)
        allowed = np.maximum(_MAX_DRIFT, _STANDARD_ERRORS / np.sqrt(12 * counts))
        worst = (abs(places - 0.5) - allowed).argmax()
        if abs(places[worst] - 0.5) > allowed[worst]:
            when = "early" if places[worst] < 0.5 else "late"
            sign = f"the rows of {self.classes.tolist()[worst]!r} come mostly {when}"
        elif self.impurity < (1 - _MAX_EXPLAINED) * _impurity(self.long_counts):
            sign = "each has its own mix of classes"
        else:
            return
        raise ValueError(
            f"The chunks are sorted by class: {sign}, and a model that learns by steps forgets "
            "what came first. Shuffle the rows across chunks, or fit on a memory-mapped array or "
            "with fastuml.distributed.fit, which take any order. To follow a stream that drifts, "
            "call partial_fit yourself."
        )


def _impurity(counts: Array) -> float:
    return float(counts.sum() - counts @ counts / max(counts.sum(), 1))


def _map_chunks(function: Callable[[Any], T], chunks: Chunks) -> Iterator[T]:
    """Unlike a loop, `map` lets each chunk go before the next one is made."""

    def apply(number: int, chunk: Any) -> T:
        return in_block(number, function, "chunk")(chunk)

    return map(apply, count(), chunks() if callable(chunks) else chunks)


def _learn(
    model: Any, steps: list[Any], options: dict[str, Any], drift: _Drift | None, chunk: Any
) -> int:
    """Return the number of rows."""
    X, y, weights = _unpack(chunk)
    require_same_rows(X, y=y, sample_weight=weights)
    if not (n_rows := count_rows(X)) or not (options or _counted(weights, n_rows).any()):
        return 0
    weighted = {} if weights is None else {"sample_weight": weights}
    if weighted and options:
        y = _without_absent_labels(y, weights, options["classes"])
    for step in steps:
        X = step.transform(X)
    model.partial_fit(X, y, **options, **weighted)
    if drift is not None:
        drift.add(y, weights)
    return n_rows


def _unpack(chunk: Any) -> tuple[MatrixLike, VectorLike, VectorLike]:
    is_tuple = isinstance(chunk, tuple | list) and len(chunk) in (2, 3)
    if not is_tuple or not all(hasattr(part, "__len__") for part in chunk[:2]):
        raise ValueError(
            "A chunk must be (X, y) or (X, y, sample_weight), with several rows or one."
        )
    return chunk[0], chunk[1], chunk[2] if len(chunk) == 3 else None


def _counted(weights: VectorLike, n_rows: int) -> Array:
    checked = check_sample_weight(weights, n_rows, allow_all_zero=True)
    return np.ones(n_rows, bool) if checked is None else checked > 0


def _without_absent_labels(y: VectorLike, weights: VectorLike, classes: Array) -> VectorLike:
    """A row of weight zero may have a label that is no class, which `partial_fit` would refuse."""
    labels, codes = encode_labels(y)
    counted = _counted(weights, len(codes))
    if not counted.any():
        return classes[:1].repeat(len(codes))
    return labels[np.where(counted, codes, codes[counted.argmax()])]


def _labels(chunk: Any) -> list[Any]:
    _, y, weights = _unpack(chunk)
    if not count_rows(y):
        return []
    labels, codes = encode_labels(y)
    return list(labels[np.bincount(codes, _counted(weights, len(codes))) > 0].tolist())
