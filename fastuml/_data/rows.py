"""Count and take the rows of any container."""

from collections.abc import Set, Sized

from scipy import sparse

from fastuml._data.types import Array, MatrixLike


def count_rows(X: MatrixLike) -> int:
    shape = X.shape if hasattr(X, "shape") else (len(X),) if isinstance(X, Sized) else ()
    if not shape or isinstance(X, Set):
        raise ValueError(f"X must be a sequence of rows, not a {type(X).__name__}.")
    return int(shape[0])


def take_rows(X: MatrixLike, rows: Array) -> MatrixLike:
    """A copy of these rows, in the kind of container that they came in; CSR if sparse."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows.tolist()]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X.take(rows) if hasattr(X, "to_pylist") else X[rows]
