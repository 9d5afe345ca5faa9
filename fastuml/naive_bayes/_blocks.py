"""Read rows in blocks, as they are stored: scratch memory stays small, and Ctrl-C is heard."""

import math
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from fastuml._core.threads import chunks
from fastuml._data import check_features
from fastuml._data.dataset import Dataset
from fastuml._data.numbers import is_pandas, require_finite, to_floats
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._kernels.rows import Rows

CELLS_IN_CACHE = 1 << 16
CELLS_PER_CALL = 1 << 22  # a few milliseconds of work
_MIN_ROWS_PER_BLOCK = 16  # fewer would waste most of each cache line of a table stored by column
_CELLS_PER_HUGE_PAGE = 1 << 18


def new_table(shape: tuple[int, ...], order: Literal["C", "F"], *, zeroed: bool = False) -> Array:
    """A float64 table that, if large, lies on whole huge pages.

    Its ends would otherwise take a thousand small page faults, which add a third to a fit on text.
    """
    allocate, size, page = np.zeros if zeroed else np.empty, math.prod(shape), _CELLS_PER_HUGE_PAGE
    if size < 2 * page:
        return allocate(shape, order=order)
    memory = allocate(size + 2 * page)
    return memory[-memory.ctypes.data // 8 % page :][:size].reshape(shape, order=order)


def read_stored(X: MatrixLike, *, allow_csc: bool = False) -> Matrix:
    """`check_features`, but a large dense table is neither copied nor scanned for NaN.

    Its reader converts a block at a time, in cache. A scan would take nearly as long as a fit, so
    the reader notices NaN in its own pass, and only then calls `require_finite_floats`.
    """
    X = np.asarray(X) if type(X) is np.memmap else X
    is_array = type(X) is np.ndarray and X.ndim == 2
    is_frame = is_pandas(X, "DataFrame") and not hasattr(X, "sparse")
    if (is_array or is_frame) and X.size > CELLS_IN_CACHE:
        if is_frame or X.dtype.kind == "f":
            return to_floats(X, "X", allow_fortran=True)
        if X.dtype.kind in "biu" and X.dtype.isnative:
            return X
    return check_features(X, allow_fortran=True, allow_csc=allow_csc)


def require_finite_floats(X: Matrix) -> None:
    """The scan that `read_stored` leaves out."""
    if type(X) is np.ndarray and X.dtype.kind == "f" and X.size > CELLS_IN_CACHE:
        require_finite(X, X, "X")


def is_by_column(X: Matrix) -> bool:
    """Whether checked features are CSC."""
    return type(X) is not np.ndarray and X.format == "csc"


def is_by_row(X: Array) -> bool:
    """Whether `Rows` can read a checked dense table."""
    return X.flags.c_contiguous and X.dtype.char in "Bfd"


def by_row(X: Array) -> Array:
    """A checked dense table, converted if `Rows` cannot read it."""
    return X if is_by_row(X) else X.astype(np.float32 if X.dtype.char == "f" else float, order="C")


def labelled_blocks(data: Dataset) -> Iterator[tuple[Rows, Array, Array, Array | None]]:
    """The rows, order, codes and weights that a counting kernel takes, block by block."""
    X, codes, weights, order = data.X, data.codes, data.weights, data.rows
    if type(X) is np.ndarray and not is_by_row(X):
        cells_per_block = max(CELLS_IN_CACHE, _MIN_ROWS_PER_BLOCK * X.shape[1])
        for block in chunks(len(order), X.shape[1], cells_per_block):
            part = block if data.subset is None else order[block]
            rows, own_weights = _read(by_row(X[part])), None if weights is None else weights[part]
            yield rows, np.arange(rows.n_rows), codes[part], own_weights
        return
    if type(X) is not np.ndarray:
        # Sparse rows scatter their additions, so they go a class at a time, which stays in cache.
        order = order[data.pick(codes).astype(np.uint16).argsort(kind="stable")]  # a radix sort
    rows, order = _read(X), np.ascontiguousarray(order, np.intp)
    for block in chunks(len(order), X.size / X.shape[0], CELLS_PER_CALL):
        yield rows, order[block], codes, weights


def map_rows(
    function: Callable[[Matrix], Array], X: Matrix, n_cells: int = 4 * CELLS_IN_CACHE
) -> Array:
    """``function(X)``, for a function that needs a dense copy of the rows that it is given."""
    (n_rows, width), n_cells = X.shape, min(n_cells, CELLS_PER_CALL)
    if n_rows * width <= n_cells:
        return function(X)
    return np.concatenate([function(X[block]) for block in chunks(n_rows, width, n_cells)])


def _read(X: Matrix) -> Rows:
    return Rows(X, X.dtype == np.float32)
