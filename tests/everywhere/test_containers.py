"""The same data in any container gives the same model, and bad data a clear error."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastuml import CategoricalNB, LookupTableClassifier


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def with_parts(change, format, X):
    X = sparse.csr_array(X).asformat(format)
    X.data, X.indices, X.indptr = map(change, (X.data, X.indices, X.indptr))
    return X


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def with_duplicates(X):
    X = sparse.csr_array(X)
    halves = np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr
    return sparse.csr_array(halves, X.shape)


def with_stored_zeros(X):
    stored = sparse.csr_array(X + 1)
    stored.data -= 1
    return stored


DENSE = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "fortran-bytes": lambda X: np.asfortranarray(X, np.uint8),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "object": lambda X: X.astype(object),
    "pandas": lambda X: pd.DataFrame(X, np.arange(len(X))[::-1], list("abcdef")),
    "nullable": lambda X: pd.DataFrame(X, columns=list("abcdef")).convert_dtypes(),
    "polars": lambda X: pl.DataFrame(X, list("abcdef")),
}
SPARSE = {
    **{
        f: lambda X, f=f: sparse.coo_array(X).asformat(f)
        for f in ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]
    },
    "matrix": sparse.csr_matrix,
    "integers": lambda X: sparse.csr_array(X.astype(np.uint8)),
    "wide-indices": wide_indices,
    "unsorted": lambda X: sparse.csr_array(X[:, ::-1])[:, ::-1],
    "unaligned-csr": partial(with_parts, unaligned, "csr"),
    "read-only-csr": partial(with_parts, read_only, "csr"),
    "strided-csc": partial(with_parts, lambda a: a.repeat(2)[::2], "csc"),
    "duplicates": with_duplicates,
    "stored-zeros": with_stored_zeros,
}


def contents(X):
    parts = [X.data, X.indices, X.indptr] if hasattr(X, "indptr") else X
    return pickle.dumps(parts.toarray() if sparse.issparse(parts) else parts)


@pytest.mark.parametrize("container", [*DENSE, *SPARSE])
def test_any_container(case, container):
    X = (DENSE | SPARSE)[container](case.X)
    if container in SPARSE and not case.takes_sparse:
        with pytest.raises((TypeError, ValueError), match=r"[Ss]parse"):
            case.fit(X)
        return
    before = contents(X)
    assert_allclose(case.output(case.fit(X), X), case.output(case.fit()), atol=case.tolerance)
    assert contents(X) == before


def test_booleans_and_memory_maps(case, tmp_path):
    flags = case.X > 50
    expected = case.output(case.fit(flags.astype(float)), flags.astype(float))
    np.save(tmp_path / "X.npy", flags.astype(float))
    for X in (flags, np.load(tmp_path / "X.npy", mmap_mode="r")):
        assert_allclose(case.output(case.fit(X), X), expected, atol=1e-12)


@pytest.mark.parametrize("names", [["a", "b", "c"], [-7, 0, 1000], [False, True], [1.0, 2.0, 4.0]])
@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pd.Categorical, pl.Series])
def test_labels_come_back_as_given(case, names, hold):
    if not is_classifier(case.estimator):
        pytest.skip("not a classifier")
    codes = case.labels % len(names)
    model = case.fit(y=hold([names[code] for code in codes]))
    assert model.classes_.tolist() == names
    predicted = model.predict(case.X).tolist()
    assert predicted == [names[code] for code in case.fit(y=codes).predict(case.X)]
    assert type(predicted[0]) is type(names[0])


@pytest.mark.parametrize("value", [np.nan, np.inf, None])
def test_a_bad_cell_is_named(case, value):
    X = case.X.astype(object if value is None else float)
    X[4, 2] = value
    if get_tags(case.estimator).input_tags.allow_nan and value != np.inf:
        gappy = X.astype(float)
        assert_array_equal(case.output(case.fit(X), X), case.output(case.fit(gappy), gappy))
        return
    with pytest.raises(ValueError, match=r"X .*row 4, column 2|Column 2 of X .*row 4"):
        case.fit(X)
    model = case.fit()
    with pytest.raises(ValueError, match=r"X .*row 4, column 2|Column 2 of X .*row 4"):
        case.output(model, X)


def test_text_in_a_numeric_column_is_named(case):
    if isinstance(case.estimator, CategoricalNB | LookupTableClassifier):
        pytest.skip("text is a category")
    if get_tags(case.estimator).input_tags.allow_nan:
        pytest.skip("such text is a gap")
    X = case.X.astype(object)
    X[4, 2] = "n/a"
    with pytest.raises(ValueError, match=r"X .*'n/a'.* row 4, column 2"):
        case.fit(X)


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ([[0, 1, 1], [1, 0, np.nan], [1, 1, 0]], "NaN"),
        ([[0, 1, 1], [1, 0, -1], [1, 1, 0]], "negative"),
        ([[0, 1, 1], [1, 2, 1], [1, 1, 0]], r"cost\[1"),
        ([[0, 1], [1, 0]], "shape|3 labels"),
        ({0: {1: 1}, 1: {0: 1}}, "2"),
    ],
)
def test_a_bad_cost_is_named(case, cost, message):
    if "cost" not in case.estimator.get_params() or is_regressor(case.estimator):
        pytest.skip("no cost")
    with pytest.raises(ValueError, match=message):
        clone(case.estimator).set_params(cost=cost).fit(case.X, case.y)


def test_bad_shapes_and_targets(case):
    missing = np.where(np.arange(90) == 5, np.nan, case.y)
    for X, y, message in [
        (case.X[:0], case.y[:0], r"X has 0 sample|X is empty|y .* shape \(0,\)"),
        (case.X, case.y[1:], "y has 89 rows"),
        (case.X, missing, "y .*row 5"),
    ]:
        with pytest.raises(ValueError, match=message):
            case.fit(X, y)
    with pytest.raises(NotFittedError):
        case.output(case.estimator)


def test_a_sparse_index_out_of_range(case):
    if not case.takes_sparse:
        pytest.skip("dense only")
    X, model = sparse.csr_array(case.X), case.fit()
    X.indices[X.indptr[3]] = 6
    for call in (case.fit, lambda X: case.output(model, X)):
        with pytest.raises(ValueError, match="X has an index out of range in row 3"):
            call(X)


@pytest.mark.parametrize("columns", [list("abcdef"), list(range(6))])
def test_renamed_or_reordered_columns(case, columns):
    frame = pd.DataFrame(case.X, columns=columns)
    model = case.fit(frame)
    for other in (frame[columns[::-1]], frame.rename(columns={columns[0]: "z"})):
        with pytest.raises(ValueError, match="feature names should match"):
            case.output(model, other)


def test_weights(case):
    if not has_fit_parameter(case.estimator, "sample_weight"):
        pytest.skip("no weights")
    with pytest.raises(ValueError, match=r"sample_weight .*negative .*row 7"):
        case.fit(sample_weight=np.where(np.arange(90) == 7, -1, 1))

    # The absent rows hold wild values and a label of their own.
    places = [0, 0, 40, 90]
    X, y = np.insert(case.X, places, 1e6, axis=0), np.insert(case.y, places, -5)
    model = case.fit(X, y, sample_weight=np.insert(np.ones(90), places, 0))
    assert_allclose(case.output(model), case.output(case.fit()), atol=case.tolerance)
    if is_classifier(model):
        assert_array_equal(model.classes_, [0, 1, 2])
