"""Work in blocks: scratch memory stays small, and Ctrl-C is heard between them."""

import math
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from fastuml._data import Labelling, check_features
from fastuml._data.numbers import is_pandas, to_floats
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml._kernels.rows import Rows

IN_CACHE = 1 << 16  # cells
MOST_CELLS = 1 << 22  # a few milliseconds of work
_LEAST_BAND = 16  # rows; fewer would waste most of each cache line of a table stored by column
_HUGE_PAGE = 1 << 18  # cells


def new_table(shape: tuple[int, ...], order: Literal["C", "F"], *, zeroed: bool = False) -> Array:
    """A float64 table that, if large, lies on whole huge pages.

    Its ends would otherwise take a thousand small page faults, as long as it takes to fill 20 MB.
    """
    allocate, size = np.zeros if zeroed else np.empty, math.prod(shape)
    if size < 2 * _HUGE_PAGE:
        return allocate(shape, order=order)
    memory = allocate(size + 2 * _HUGE_PAGE)
    return memory[-memory.ctypes.data // 8 % _HUGE_PAGE :][:size].reshape(shape, order=order)


def blocks(length: int, width: int, n_cells: int = IN_CACHE) -> Iterator[slice]:
    """Slices of `length` lines of `width` cells each, with about `n_cells` cells in a slice."""
    step = max(1, min(n_cells, MOST_CELLS) // max(1, width))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def check_stored(X: MatrixLike, *, allow_csc: bool = False) -> Matrix:
    """`check_features`, but a large table keeps its order and its integers, and so is not copied.

    Its reader converts a block at a time, in cache.
    """
    X = np.asarray(X) if type(X) is np.memmap else X
    if type(X) is np.ndarray and X.dtype.kind in "biu" and X.ndim == 2 and X.size > IN_CACHE:
        return X if X.dtype.isnative else check_features(X)
    return check_features(X, allow_fortran=True, allow_csc=allow_csc)


def unscanned_floats(X: MatrixLike) -> Array | None:
    """A large dense table as floats that may not be finite, or None for any other `X`."""
    is_floats = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2
    is_frame = is_pandas(X, "DataFrame") and not hasattr(X, "sparse")
    if (is_floats or is_frame) and X.size > IN_CACHE:
        return to_floats(X, "X", allow_fortran=True)
    return None


def is_by_column(X: Matrix) -> bool:
    """Whether checked features are CSC."""
    return type(X) is not np.ndarray and X.format == "csc"


def is_by_row(X: Array) -> bool:
    """Whether `Rows` can read a checked dense table."""
    return X.flags.c_contiguous and X.dtype.char in "Bfd"


def by_row(X: Array) -> Array:
    """A checked dense table, converted if `Rows` cannot read it."""
    return X if is_by_row(X) else X.astype(np.float32 if X.dtype.char == "f" else float, order="C")


def labelled_blocks(
    X: Matrix, labelling: Labelling
) -> Iterator[tuple[Rows, Array, Array, Array | None]]:
    """The rows, order, codes and weights that a counting kernel takes, block by block."""
    codes, weights = labelling.codes, labelling.weights
    if type(X) is not np.ndarray or is_by_row(X):
        rows, order = read_rows(X, labelling)
        yield from ((rows, order[block], codes, weights) for block in row_blocks(X))
        return
    for block in blocks(len(X), X.shape[1], max(IN_CACHE, _LEAST_BAND * X.shape[1])):
        band = by_row(X[block])
        rows, order = read_rows(band, labelling)
        yield rows, order, codes[block], None if weights is None else weights[block]


def read_rows(X: Matrix, labelling: Labelling) -> tuple[Rows, Array]:
    """A cursor that converts nothing, and the order in which to count the rows.

    Sparse rows scatter their additions, so they go a class at a time, which stays in cache.
    """
    rows = Rows(X, X.dtype == np.float32)
    if type(X) is np.ndarray:
        return rows, np.arange(len(X))
    return rows, labelling.codes.astype(np.uint16).argsort(kind="stable")  # a radix sort


def row_blocks(X: Matrix) -> Iterator[slice]:
    """Blocks for a kernel that reads the rows of `X` in place."""
    return blocks(X.shape[0], X.size // X.shape[0], MOST_CELLS)


def map_rows(function: Callable[[Matrix], Array], X: Matrix, n_cells: int = 4 * IN_CACHE) -> Array:
    """``function(X)``, for a function that needs a dense copy of the rows that it is given."""
    n_rows, width = X.shape
    if n_rows * width <= min(n_cells, MOST_CELLS):
        return function(X)
    return np.concatenate([function(X[block]) for block in blocks(n_rows, width, n_cells)])
