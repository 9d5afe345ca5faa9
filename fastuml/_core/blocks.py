"""The protocol between rows that lie in blocks elsewhere and the models that can fit them there.

A model that can defines ``_fit_blocks(blocks)``. It says what to compute on each block and how to
combine the results; a `Pool` decides where that happens. Work must be a pure function of its
arguments, since a pool repeats whatever a lost worker held.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from fastuml._data import (
    Labelling,
    check_labelling,
    check_sample_weight,
    describe_columns,
    encode_labels,
)
from fastuml._data.fingerprint import Fingerprint, merge_fingerprints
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


class Block(NamedTuple):
    """Some rows, as the user gave them. `start` rows of positive weight come before them."""

    X: MatrixLike
    y: VectorLike
    weights: VectorLike
    start: int

    def describe(self, n_features: int, take: Callable[[Fingerprint], Fingerprint]) -> Description:
        """`take` fingerprints these rows, as they follow the earlier ones that it is given."""
        none = np.empty(0, np.uint64)
        fingerprint = take(Fingerprint(n_rows=self.start, tickets=none, hashes=none))
        fingerprint["n_rows"] -= self.start
        return describe_columns(self.X, n_features) | {"_fingerprint": fingerprint}


@dataclass(frozen=True)
class Blocks:
    """Handles on each block's X, y and weights. `counted` or `labelled` comes before any work.

    Attributes
    ----------
    counts : the rows of positive weight in each block
    """

    pool: Pool
    X: Sequence[Deferred]
    y: Sequence[Deferred]
    weights: Sequence[Deferred]
    counts: Sequence[int] = ()

    @property
    def starts(self) -> list[int]:
        return list(accumulate(self.counts[:-1], initial=0))

    def counted(self) -> "Blocks":
        """Count the rows, without reading X."""
        return self._with_counts(self._survey(_count_rows))

    def labelled(self, class_weight: Any = None) -> tuple["Blocks", Labelling, Array]:
        """Count the rows and find the classes, without reading X.

        Returns
        -------
        blocks
        labelling : of one row for each label, which has the weight of all that label's rows
        factors : the weight that `class_weight` gives each label
        """
        counts, labels, totals = zip(*self._survey(_count_labels), strict=True)
        blocks = self._with_counts(counts)
        named, codes = encode_labels(_join_labels([each for each in labels if len(each)]))
        sums = np.bincount(codes, np.concatenate(totals))
        labelling = check_labelling(named, len(named), sums, class_weight=class_weight)
        assert labelling.weights is not None
        return blocks, labelling, labelling.weights / np.where(sums > 0, sums, 1)

    def map(self, work: Callable[..., Any], *each: Sequence[Deferred]) -> list[Deferred]:
        """``work(block, ...)`` with the block's own item of `each`; None where no row counts."""
        places = zip(self.starts, self.counts, strict=True)
        jobs = [partial(_work_on, work, start, count) for start, count in places]
        inputs = zip(jobs, self.X, self.y, self.weights, *each, strict=True)
        return [self.pool.defer(in_block(i, job), *rest) for i, (job, *rest) in enumerate(inputs)]

    def summarise(
        self,
        work: Callable[..., tuple[Description, T]],
        merge: Callable[[T, T], T],
        *each: Sequence[Deferred],
    ) -> tuple[Description, T]:
        """`map`, and then `merge` the results in a tree. `work` also describes its block."""
        total = combine(self.pool, self.map(work, *each), partial(merge_described, merge))
        return self.pool.fetch(total)[0]  # type: ignore[no-any-return]

    def _survey(self, count: Callable[[VectorLike, VectorLike], T]) -> Sequence[T]:
        pairs = enumerate(zip(self.y, self.weights, strict=True))
        return self.pool.fetch(*(self.pool.defer(in_block(i, count), *pair) for i, pair in pairs))

    def _with_counts(self, counts: Sequence[int]) -> "Blocks":
        if not any(counts):
            raise ValueError("There is no row to fit, or sample_weight is zero in every row.")
        return replace(self, counts=counts)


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


def label_block(block: Block, whole: Labelling, factors: Array) -> Labelling:
    """A block's labels among the classes of the `whole`, with the results of `Blocks.labelled`."""
    own = check_labelling(block.y, count_rows(block.y), block.weights, classes=whole.named)
    weights, rows = own.weights, own.rows
    if (factors != 1).any():
        weights = factors[own.codes] * (1 if weights is None else weights)
        rows = None if weights.all() else np.flatnonzero(weights)
    return Labelling(whole.classes, whole.named, whole.codes[own.codes], weights, rows)


def in_block(number: int, function: Callable[..., T], unit: str = "block") -> Callable[..., T]:
    """`function`, whose complaints about its input say which block that was."""
    return partial(_locate_errors, f"In {unit} {number}", function)


def count_rows(values: Any) -> int:
    return int(values.shape[0] if hasattr(values, "shape") else len(values))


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
    start: int,
    count: int,
    X: MatrixLike,
    y: VectorLike,
    weights: VectorLike,
    *rest: Any,
) -> T | None:
    require_same_rows(X, y=y, sample_weight=weights)
    return work(Block(X, y, weights, start), *rest) if count else None


def _merge_all(merge: Callable[[T, T], T], *items: T | None) -> T | None:
    present = [item for item in items if item is not None]
    return reduce(merge, present) if present else None


def _count_rows(y: VectorLike, weights: VectorLike) -> int:
    if weights is None or not (n_rows := count_rows(y)):
        return count_rows(y)
    return int(np.count_nonzero(check_sample_weight(weights, n_rows, allow_all_zero=True)))  # type: ignore[arg-type]


def _count_labels(y: VectorLike, weights: VectorLike) -> tuple[int, Array, Array]:
    if not count_rows(y):
        return 0, np.empty(0), np.empty(0)
    labels, codes = encode_labels(y)
    checked = check_sample_weight(weights, len(codes), allow_all_zero=True)
    return _count_rows(codes, checked), labels, np.bincount(codes, checked)


def _join_labels(parts: list[Array]) -> Array:
    """NumPy would turn numbers beside text into text."""
    is_text = {part.dtype.kind in "US" for part in parts}
    return np.concatenate(parts, dtype=object if len(is_text) > 1 else None)
