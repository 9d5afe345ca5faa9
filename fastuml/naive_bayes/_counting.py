"""Sum the rows of each class, into a table (classes, features)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from fastuml._core.threads import chunks
from fastuml._data import check_features
from fastuml._data.dataset import Dataset
from fastuml._data.numbers import refuse_cell
from fastuml._data.types import Array, Matrix
from fastuml._kernels import bayes
from fastuml._kernels.rows import Rows
from fastuml.naive_bayes._blocks import (
    CELLS_PER_CALL,
    is_by_column,
    labelled_blocks,
    new_table,
    require_finite_floats,
)

_MIN_WORK_PER_BATCH = 1 << 13  # a batch's fixed cost, in cells of a table
_MAX_ARGMAX_SIZE = 1 << 12  # `argmax` starts sooner than `max`, but may copy its input
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def require_range(X: Matrix, highest: float, why: str) -> float:
    """Refuse NaN, infinity and values outside [0, `highest`], and return the largest value."""
    values = X if type(X) is np.ndarray else X.data
    # As unsigned integers, numbers keep their order, and NaN and negative ones come last.
    bits = values.view(_UNSIGNED[values.itemsize])
    if 0 < values.size <= _MAX_ARGMAX_SIZE:
        most = values.item(bits.argmax())
    else:
        most = bits.max(initial=0).view(values.dtype).item()
    if most == 0 and np.signbit(most):
        most = values.max().item()
    if not 0 <= most <= highest or most == np.inf:
        require_finite_floats(X)
        rows, columns = (most == X).nonzero()
        name = "Negative values in data: X" if most < 0 else "X"
        refuse_cell(
            name,
            X,
            (rows[0], columns[0]),
            f"{'the negative value ' if most < 0 else ''}{most:g} ({why})",
        )
    return float(most)


def add_counts(data: Dataset, threshold: float | None, highest: float, table: Array) -> bool:
    """Add the rows to `table`, and return whether all their values lie in [0, `highest`].

    With a `threshold`, a value counts as 1 above it and as 0 otherwise.
    """
    X, limits = data.X, (threshold, highest)
    if data.subset is None and is_by_column(X):
        # Compare in the type of the values, as the other kernels do.
        limits = threshold and float(X.dtype.type(threshold)), highest
        add = partial(bayes.add_sparse_columns, Rows(X.T, False))
    elif data.subset is None and type(X) is np.ndarray and X.dtype.kind == "f" and np.isfortran(X):
        add = partial(bayes.add_dense_columns, X)
    else:
        blocks = labelled_blocks(data.through(check_features) if is_by_column(X) else data)
        return all([bayes.add_counts(*block, *limits, table) for block in blocks])  # noqa: C419
    # The dense kernel reads eight columns together.
    eighths = chunks(-(-X.shape[1] // 8), 8 * X.size / X.shape[1], CELLS_PER_CALL)
    spans = ((8 * each.start, min(8 * each.stop, X.shape[1])) for each in eighths)
    return all([add(*span, data.codes, data.weights, *limits, table) for span in spans])  # noqa: C419


def count_sparsely(data: Dataset, threshold: float | None) -> Matrix:
    """The table as CSR, for sparse rows that leave most of it empty."""
    X = data.through(check_features).X
    weights = np.ones(len(data)) if data.weights is None else data.pick(data.weights)
    membership = (weights, (data.pick(data.codes), data.rows)), (len(data.classes), X.shape[0])
    return sparse.csr_array(*membership) @ sparse.csr_array(
        X if threshold is None else threshold < X
    )


class DeferredCounts:
    """A table, and batches that are added to a copy of it only when it is read, or outweighed.

    So a batch of a stream costs its own non-zeros on average, and yet never changes the table of
    an earlier fit, which another thread may be reading.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        threshold: float | None,
        table: Array | None = None,
        batches: Sequence[Dataset] = (),
        work: int = 0,
    ) -> None:
        self.shape, self.threshold = shape, threshold
        self._parts = table, batches, work  # replaced as one, as threads share it

    def plus(self, data: Dataset) -> "DeferredCounts":
        table, batches, work = self._parts
        work += max(data.X.size, _MIN_WORK_PER_BATCH)
        if 4 * work > self.shape[0] * self.shape[1]:
            return DeferredCounts(self.shape, self.threshold, self._add(table, [*batches, data]))
        weights = None if data.weights is None else data.weights.copy()  # the caller may reuse them
        own = Dataset(data.X.copy(), data.codes.copy(), data.classes, weights)
        return DeferredCounts(self.shape, self.threshold, table, [*batches, own], work)

    def __array__(self, dtype: None = None, copy: None = None) -> Array:
        table, batches, _ = self._parts
        if table is None or batches:
            self._parts = (table := self._add(table, batches)), (), 0
        return table

    def _add(self, table: Array | None, batches: Sequence[Dataset]) -> Array:
        total = new_table(self.shape, "C", zeroed=table is None)
        if table is not None:
            total[:] = table
        for batch in batches:
            add_counts(batch, self.threshold, np.inf, total)
        return total
