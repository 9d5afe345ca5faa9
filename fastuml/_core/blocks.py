"""The protocol between rows that lie in blocks elsewhere and the models that can fit them there.

A model that can defines ``_fit_blocks(blocks) -> state``. It says what to compute on each block,
which it sees as a `Dataset`, and how to combine the results; a `Pool` decides where that happens.
Work must be a pure function of its arguments, since a pool repeats whatever a lost worker held.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from fastuml._data import check_aligned, check_sample_weight, describe_columns, encode_labels
from fastuml._data.dataset import Dataset, Gate, Task, check_dataset
from fastuml._data.fingerprint import merge_fingerprints, take_fingerprint
from fastuml._data.rows import count_rows
from fastuml._data.types import Array, MatrixLike, VectorLike

T = TypeVar("T")

Deferred: TypeAlias = Any
"""A pool's handle on a value that it will compute, or already holds."""

Description: TypeAlias = dict[str, Any]
"""The fitted attributes that record the columns and the fingerprint of some rows."""


class Pool(Protocol):
    def defer(self, function: Callable[..., Any], *inputs: Deferred) -> Deferred:
        """``function`` of the values of `inputs`. Bind anything else with `functools.partial`."""

    def share(self, value: Any) -> Deferred:
        """Hand over a value that many tasks read."""

    def keep(self, *handles: Deferred) -> Sequence[Deferred]:
        """Start computing these, and hold them for as long as the new handles live."""

    def fetch(self, *handles: Deferred) -> Sequence[Any]:
        """Bring the values here."""


@dataclass(frozen=True)
class Blocks:
    """Handles on each block's X, y and weights. `read` comes before any work.

    Attributes
    ----------
    counts : the rows of positive weight in each block
    label_totals : for classification, a `Dataset` with one row for each label, which has the weight
        of all that label's rows. Its `labels` and `classes` are those of a fit on all the rows.
    """

    pool: Pool
    X: Sequence[Deferred]
    y: Sequence[Deferred]
    weights: Sequence[Deferred]
    counts: Sequence[int] = ()
    label_totals: Dataset | None = None
    reader: Any = None

    @property
    def starts(self) -> list[int]:
        """How many rows of positive weight come before each block."""
        return list(accumulate(self.counts[:-1], initial=0))

    def read(self, gate: Gate, task: Task, class_weight: Any = None) -> "Blocks":
        """Count the rows and find the classes, without reading X, which `gate` will check.

        Each block's `Dataset` then has the classes of all the rows, and `class_weight` applied.
        """
        pairs = enumerate(zip(self.y, self.weights, strict=True))
        scans = (self.pool.defer(in_block(i, partial(_scan, task)), *pair) for i, pair in pairs)
        counts, parts, totals = zip(*self.pool.fetch(*scans), strict=True)
        if not any(counts):
            raise ValueError("There is no row to fit, or sample_weight is zero in every row.")
        if task != "classification":
            return replace(self, counts=counts, reader=_Reader(gate, task))
        labels, codes = encode_labels(_join_labels([each for each in parts if len(each)]))
        sums = np.bincount(codes, np.concatenate(totals))
        whole = check_dataset(np.empty((len(sums), 0)), labels, task, sums)
        whole = whole.with_class_weight(class_weight)
        factors = whole.weights / np.where(sums > 0, sums, 1)
        reader = _Reader(gate, task, whole, None if class_weight is None else factors)
        return replace(self, counts=counts, label_totals=whole, reader=reader)

    def map(self, work: Callable[..., Any], *each: Sequence[Deferred]) -> list[Deferred]:
        """``work(data, ...)`` with the block's own item of `each`; None where no row counts."""
        return self._map(work, each, describes=False)

    def map_described(self, work: Callable[..., Any], *each: Sequence[Deferred]) -> list[Deferred]:
        """`map`, with results ``(description, result)`` that `merge_described` can merge."""
        return self._map(work, each, describes=True)

    def summarise(
        self, work: Callable[..., T], merge: Callable[[T, T], T], *each: Sequence[Deferred]
    ) -> tuple[Description, T]:
        """Describe all the rows, and `merge` the results of `work` in a tree."""
        results = self.map_described(work, *each)
        total = combine(self.pool, results, partial(merge_described, merge))
        return self.pool.fetch(total)[0]  # type: ignore[no-any-return]

    def total(self, work: Callable[..., T], value: Any, *each: Sequence[Deferred]) -> T:
        """The sum over the blocks of ``work(data, value, ...)``."""
        terms = self.map(work, [self.pool.share(value)] * len(self.X), *each)
        return self.pool.fetch(combine(self.pool, terms, add))[0]  # type: ignore[no-any-return]

    def _map(
        self, work: Callable[..., Any], each: Sequence[Sequence[Deferred]], describes: bool
    ) -> list[Deferred]:
        places = zip(self.starts, self.counts, strict=True)
        jobs = [
            partial(_work_on, work, self.reader, start if describes else None, count)
            for start, count in places
        ]
        inputs = zip(jobs, self.X, self.y, self.weights, *each, strict=True)
        return [self.pool.defer(in_block(i, job), *rest) for i, (job, *rest) in enumerate(inputs)]


class _Reader(NamedTuple):
    """Checks one block as part of all the rows. `class_factors` has a weight for each label."""

    gate: Gate
    task: Task
    label_totals: Dataset | None = None
    class_factors: Array | None = None

    def __call__(self, X: MatrixLike, y: VectorLike, weights: VectorLike) -> Dataset:
        if (whole := self.label_totals) is None:
            return check_dataset(self.gate(X), y, self.task, weights)
        data = check_dataset(self.gate(X), y, self.task, weights, classes=whole.labels)
        if self.class_factors is not None:
            weights = self.class_factors[data.y] * (1 if data.weights is None else data.weights)
            subset = None if weights.all() else np.flatnonzero(weights)
            data = replace(data, weights=weights, subset=subset)
        return replace(data, y=whole.codes[data.y], labels=whole.classes)


def combine(
    pool: Pool, items: Sequence[Deferred], merge: Callable[[T, T], T], fan_in: int = 4
) -> Deferred:
    """Merge `items` in order, `fan_in` to a task, by a tree that depends on their number alone.

    A value of None is skipped.
    """
    while len(items) > 1:
        runs = (items[i : i + fan_in] for i in range(0, len(items), fan_in))
        items = [pool.defer(partial(_merge_all, merge), *run) for run in runs]
    return items[0]


def merge_described(
    merge: Callable[[T, T], T], first: tuple[Description, T], second: tuple[Description, T]
) -> tuple[Description, T]:
    """Merge two results, once their blocks are known to have the same columns."""
    ours, theirs = first[0], second[0]
    if ours["n_features_in_"] != theirs["n_features_in_"]:
        raise ValueError(
            f"One block of X has {ours['n_features_in_']} columns and another has "
            f"{theirs['n_features_in_']}. Every block needs the same columns."
        )
    if ours["_column_names"] != theirs["_column_names"]:
        raise ValueError("The columns of two blocks of X differ in name or order.")
    fingerprint = merge_fingerprints(ours["_fingerprint"], theirs["_fingerprint"])
    return ours | {"_fingerprint": fingerprint}, merge(first[1], second[1])


def in_block(number: int, function: Callable[..., T], unit: str = "block") -> Callable[..., T]:
    """`function`, whose complaints about its input say which block that was."""
    return partial(_locate_errors, f"In {unit} {number}", function)


def require_same_rows(X: MatrixLike, **others: VectorLike) -> None:
    for name, values in others.items():
        if values is not None and count_rows(values) != count_rows(X):
            raise ValueError(
                f"X has {count_rows(X)} rows and {name} has {count_rows(values)}. They must be cut "
                "into blocks at the same rows."
            )


def _locate_errors(place: str, function: Callable[..., T], *arguments: Any) -> T:
    try:
        return function(*arguments)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def _work_on(
    work: Callable[..., T],
    reader: _Reader,
    start: int | None,
    count: int,
    X: MatrixLike,
    y: VectorLike,
    weights: VectorLike,
    *rest: Any,
) -> T | tuple[Description, T] | None:
    """With a `start`, the result comes with a description of the block."""
    require_same_rows(X, y=y, sample_weight=weights)
    check_aligned(X, y=y, sample_weight=weights)
    if not count or not len(data := reader(X, y, weights)):
        return None
    result = work(data, *rest)
    return result if start is None else (_describe(X, data, start), result)


def _describe(source: MatrixLike, data: Dataset, start: int) -> Description:
    """Fingerprint the rows as they follow `start` others, so that the sample is a local fit's."""
    earlier = take_fingerprint(data.X, data.rows[:0])
    earlier["n_rows"] = start
    fingerprint = take_fingerprint(data.X, data.subset, earlier)
    fingerprint["n_rows"] -= start
    return describe_columns(source, data.n_features) | {"_fingerprint": fingerprint}


def _merge_all(merge: Callable[[T, T], T], *items: T | None) -> T | None:
    present = [item for item in items if item is not None]
    return reduce(merge, present) if present else None


def _scan(task: Task, y: VectorLike, weights: VectorLike) -> tuple[int, Any, Any]:
    """The rows of positive weight; and for classification, the labels and the weight of each."""
    if not (n_rows := count_rows(y)):
        return 0, (), ()
    checked = check_sample_weight(weights, n_rows, allow_all_zero=True)
    count = n_rows if checked is None else int(np.count_nonzero(checked))
    if task != "classification":
        return count, (), ()
    labels, codes = encode_labels(y)
    return count, labels, np.bincount(codes, checked)


def _join_labels(parts: list[Array]) -> Array:
    """NumPy would turn numbers beside text into text."""
    is_text = {part.dtype.kind in "US" for part in parts}
    return np.concatenate(parts, dtype=object if len(is_text) > 1 else None)
