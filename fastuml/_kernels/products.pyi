from fastuml._data.types import Array

def normal_product(
    data: Array,
    indices: Array,
    indptr: Array,
    roots: Array,
    shift: float,
    vector: Array,
    out: Array,
) -> float: ...
def add_squares(data: Array, indices: Array, indptr: Array, weights: Array, out: Array) -> None: ...
def add_half_gram(data: Array, indices: Array, indptr: Array, out: Array) -> None: ...
def project(X: Array, rows: Array, vector: Array, out: Array) -> None: ...
def project_residuals(
    X: Array, rows: Array, roots: Array, mean: Array, y: Array, coef: Array, out: Array
) -> None: ...
