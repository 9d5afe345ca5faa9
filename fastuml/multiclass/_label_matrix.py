"""Several labels a row, given as a 0/1 matrix with a column for each label."""

import numpy as np
from scipy import sparse

from fastuml._data import check_features
from fastuml._data.numbers import refuse_cell
from fastuml._data.types import Matrix, MatrixLike


def is_label_matrix(y: MatrixLike) -> bool:
    """A single column is a vector of classes."""
    if isinstance(y, list | tuple):
        return bool(y) and np.ndim(y[0]) == 1 and any(np.size(row) != 1 for row in y)
    shape = (y if hasattr(y, "shape") else np.asarray(y)).shape
    return len(shape) == 2 and shape[1] > 1


def check_label_matrix(y: MatrixLike, n_rows: int) -> Matrix:
    """A CSR matrix that stores just the labels that each row has."""
    try:
        marks = sparse.csr_array(check_features(y, name="y"), copy=True)
    except ValueError as error:
        raise ValueError(
            f"{error} Several labels a row must be a 0/1 matrix, as MultiLabelBinarizer gives."
        ) from None
    marks.eliminate_zeros()
    if (stray := marks.data != 1).any():
        row = marks.indptr.searchsorted(position := stray.argmax(), "right") - 1
        fault = f"{marks.data[position]:g}, where a matrix of labels needs 0 or 1,"
        refuse_cell("y", y, (row, marks.indices[position]), fault)
    if marks.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {marks.shape[0]}.")
    return marks
