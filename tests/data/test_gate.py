import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastuml._data import check_features, encode_labels
from fastuml._data.fingerprint import SAMPLE_SIZE, take_fingerprint
from fastuml._data.hashing import hash_rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ready_input_is_not_copied(rng, dtype):
    X = rng.random((5, 4)).astype(dtype)
    assert check_features(X) is X
    unsorted = sparse.csr_array(X)[:, ::-1]
    assert check_features(unsorted) is unsorted


def test_some_rows_of_a_frame_are_copied_in_the_order_that_they_lie_in(rng):
    rows = np.asfortranarray(rng.random((40, 5)))[10:30]
    by_column, by_row = check_features(rows, allow_fortran=True), check_features(rows)
    assert by_column.flags.f_contiguous
    assert by_row.flags.c_contiguous
    assert_array_equal(by_column, rows)
    assert_array_equal(by_row, rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_value_is_found_in_every_position(dtype, value):
    for position in range(39):
        X = np.full((3, 13), np.finfo(dtype).max)
        check_features(X)
        X.flat[position] = value
        for stored in (X, np.asfortranarray(X), sparse.csr_array(X), sparse.csc_array(X)):
            with pytest.raises(ValueError, match=f"row {position // 13}, column {position % 13}"):
                check_features(stored)


@pytest.mark.parametrize("n_rows", [3, 100])
@pytest.mark.parametrize(
    ("last", "dtype", "message"),
    [
        (None, "Int64", "NaN"),
        (None, "boolean", "NaN"),
        (None, object, "None"),
        ("1,5", "str", "the text '1,5'"),
        ("n/a", object, "the text 'n/a'"),
        (datetime.date(2020, 1, 1), object, "a date"),
        (1j, object, "a complex"),
    ],
)
def test_a_bad_cell_of_a_frame_is_named(n_rows, last, dtype, message):
    frame = pd.DataFrame({"a": 1.5, "price": pd.Series([1] * (n_rows - 1) + [last], dtype=dtype)})
    with pytest.raises(ValueError, match=f"{message}.* at row {n_rows - 1}, column 'price'"):
        check_features(frame)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], [3]], "rectangular"),
        ([[1, 2], [3, "x"]], "'x' .* row 1, column 1"),
        ([1, 2], "Reshape"),
        (np.zeros((2, 2, 2)), "2D"),
        (np.ma.masked_equal([[1, 2]], 2), "masked value at row 0, column 1"),
        (np.array([["2020-01-01"]], "datetime64[ns]"), "datetime64"),
        (pd.DataFrame({"a": [1], "when": pd.to_datetime(["2020-01-01"])}), "column 'when'"),
        (pl.DataFrame({"a": [1, 2], "b": [1, None]}), "row 1, column 'b'"),
        (pl.DataFrame({"a": [1, 2], "b": ["3", "x"]}), "row 1, column 'b'"),
        (pl.DataFrame({"a": [1], "when": [datetime.date(2020, 1, 1)]}), "column 'when'"),
        (sparse.csr_array((1, 2**31)), "limit"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(ValueError, match=message):
        check_features(X)


def test_numbers_in_unusual_clothes():
    expected = np.array([[1.0, 0.0], [0.0, 2.0]] * 40)
    unaligned = np.frombuffer(b"\0" + expected.tobytes(), offset=1).reshape(-1, 2)
    for X in [
        expected.astype(">f8"),
        expected.astype(np.float16),
        expected.astype(np.longdouble),
        unaligned,
        [[decimal.Decimal(int(x)) for x in row] for row in expected],
        pd.DataFrame(expected).astype("category"),
        pd.DataFrame(expected).astype("double[pyarrow]"),
        pd.DataFrame(expected).astype(pd.SparseDtype(float, 2.0)),
    ]:
        checked = check_features(X)
        assert checked.dtype == np.float64
        assert checked.flags.c_contiguous and checked.flags.aligned  # noqa: PT018
        assert_array_equal(checked, expected)
    frame = pd.DataFrame(expected).astype(pd.SparseDtype(float, 0.0))
    assert_array_equal(check_features(frame).toarray(), expected)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr"])
def test_any_corruption_of_a_sparse_matrix_is_refused_or_harmless(rng, format):
    refused = 0
    for _ in range(400):
        X = sparse.coo_array(rng.random((6, 5)) * (rng.random((6, 5)) < 0.5)).asformat(format)
        array = getattr(X, rng.choice(["row", "col"] if format == "coo" else ["indices", "indptr"]))
        array[rng.integers(len(array))] = rng.choice([-(2**31), -1, 0, 1, 3, 5, 6, 99, 2**31 - 1])
        try:
            checked = check_features(X)
        except ValueError:
            refused += 1
            continue
        for row in np.split(checked.indices, checked.indptr[1:-1]):
            assert len(set(row)) == len(row)
            assert set(row) <= set(range(5))
        assert (np.diff(checked.indptr) >= 0).all()
    assert 100 < refused < 400


def test_repeated_narrow_entries_do_not_wrap_around():
    data = np.array([200, 200], np.uint8)
    for X in [sparse.coo_array((data, ([0, 0], [0, 0]))), sparse.csr_array((data, [0, 0], [0, 2]))]:
        assert check_features(X).toarray().tolist() == [[400]]


@pytest.mark.parametrize(
    "dtype", ["i1", "u2", "i4", "i8", ">i8", "f4", "f8", "U1", "U9", "S5", "O", "?"]
)
@pytest.mark.parametrize("n_labels", [1, 7, 3000])
def test_labels_equal_numpy_unique(rng, dtype, n_labels):
    y = rng.integers(-3, n_labels - 3, size=10_000).astype(dtype)[::2]
    for ours, theirs in zip(encode_labels(y), np.unique(y, return_inverse=True), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", np.nan, "b"], "missing label .* row 1"),
        (["a", "b", None], "missing label .* row 2"),
        ([None, "b"], "missing label .* row 0"),
        ([0.0, np.inf], "infinity.* row 1"),
        (pd.array([1, None], "Int64"), "row 1"),
        (pd.array(["a", None], "string"), "row 1"),
        (pd.Categorical(["a", None]), "row 1"),
        (["a", 1], "mixes int and str"),
        ([0, 0.5], "continuous .* row 1"),
        ([[0, 1], [1, 0]], "1d array"),
        ([], "1d array"),
        ("ab", "1d array"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y)


def test_a_rows_hash_depends_on_its_values_alone(rng):
    X = rng.integers(2, size=(3000, 10)).astype(float)
    hashes = hash_rows(X)
    assert len(set(hashes)) == len(np.unique(X, axis=0))
    unsorted = sparse.csr_array(X[:, ::-1])[:, ::-1]
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    for same in (np.float32(X), np.asfortranarray(X), unsorted, unaligned, np.where(X, X, -0.0)):
        assert_array_equal(hash_rows(same), hashes)


def test_the_fingerprint_of_a_stream_is_that_of_the_whole(rng):
    X, streamed = rng.random((20_000, 2)), None
    for batch in np.split(X, [1, 2, 700, 15_000]):
        streamed = take_fingerprint(batch, earlier=streamed)
    assert_array_equal(streamed["hashes"], take_fingerprint(X)["hashes"])
    sampled = np.isin(hash_rows(X), streamed["hashes"]).reshape(8, -1).sum(axis=1)
    assert abs(sampled - SAMPLE_SIZE / 8).max() < 5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make", [np.array, np.asfortranarray, sparse.coo_array, pd.DataFrame])
def test_gaps_may_be_allowed_but_never_infinity(make, dtype):
    X = np.array([[np.nan, 1, 0], [2, np.nan, np.finfo(dtype).max]], dtype)
    checked = check_features(make(X), allow_gaps=True)
    assert_array_equal(sparse.csr_array(checked).toarray(), X)
    X[1, 0] = -np.inf
    with pytest.raises(ValueError, match="infinity at row 1, column 0"):
        check_features(make(X), allow_gaps=True)


def test_any_missing_value_is_an_allowed_gap():
    assert_array_equal(check_features([[None, pd.NA, 1]], allow_gaps=True), [[np.nan, np.nan, 1]])
