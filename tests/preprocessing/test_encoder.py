import datetime as dt
import io
import pickle
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

from fastuml.preprocessing import Schema, TableEncoder

N = 60
AMOUNTS = np.round(np.linspace(-2500, 1_250_000, N), 2)
MOMENTS = pd.date_range("2023-01-05 08:30", periods=N, freq="127h")


def dense(X):
    return X.toarray() if hasattr(X, "toarray") else X


def encoded(cells):
    return dense(TableEncoder().fit_transform(pd.DataFrame({"a": cells, "b": np.arange(N) % 2})))


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    words = ["the", "app", "is", "slow", "café", "bill", "again"]
    return {
        "customer_id": list(range(500, 500 + N)),
        "email": [f"u{row}@example.org" for row in range(N)],
        "store_id": rng.integers(3, size=N).tolist(),
        "income": [None if row % 7 == 0 else float(x) for row, x in enumerate(AMOUNTS)],
        "plan": [None if row % 9 == 0 else "abc"[row % 3] for row in range(N)],
        "active": [None if row % 11 == 0 else row % 2 == 0 for row in range(N)],
        "joined": [None if row == 4 else t.to_pydatetime() for row, t in enumerate(MOMENTS)],
        "comment": [None if row == 5 else " ".join(rng.choice(words, 6)) for row in range(N)],
    }


def test_kinds(columns):
    kinds = TableEncoder().fit(pd.DataFrame(columns)).kinds_
    assert list(kinds.values()) == [
        *("ignore", "ignore", "category", "number", "category", "number", "date", "text")
    ]


CONTAINERS = {
    "polars": pl.DataFrame,
    "polars categories": lambda c: pl.DataFrame(c).cast({"plan": pl.Categorical}),
    "nullable": lambda c: pd.DataFrame(c).convert_dtypes(),
    "arrow-backed": lambda c: pd.DataFrame(c).convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda c: pd.DataFrame(c, dtype=object),
    "categories": lambda c: pd.DataFrame(c).astype({"plan": "category"}),
    "arrow": pa.table,
    "dicts": lambda c: pd.DataFrame(c).to_dict("records"),
    "csv": lambda c: pd.read_csv(io.StringIO(pd.DataFrame(c).to_csv(index=False))),
    "all text": lambda c: pd.read_csv(io.StringIO(pd.DataFrame(c).to_csv(index=False)), dtype=str),
    "polars csv": lambda c: pl.read_csv(pd.DataFrame(c).to_csv(index=False).encode()),
}


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize("make", CONTAINERS.values(), ids=list(CONTAINERS))
def test_every_container_gives_the_same_features(columns, make, copies):
    encoder = TableEncoder().fit(pd.DataFrame(columns))
    expected = dense(encoder.transform(pd.DataFrame(columns)))
    assert_allclose(dense(TableEncoder().fit_transform(make(columns))), expected, atol=1e-6)
    longer = make({name: cells * copies for name, cells in columns.items()})
    assert_allclose(dense(encoder.transform(longer))[-N:], expected, atol=1e-6)


def test_each_row_alone_is_as_in_a_batch(columns):
    encoder = TableEncoder()
    whole = dense(encoder.fit_transform(pd.DataFrame(columns)))
    encoder = pickle.loads(pickle.dumps(encoder))
    assert len(encoder.get_feature_names_out()) == whole.shape[1]
    for row in range(12):
        for frame in (pd.DataFrame, pl.DataFrame):
            one = frame({name: [cells[row]] for name, cells in columns.items()})
            assert_array_equal(dense(encoder.transform(one))[0], whole[row])


@pytest.mark.parametrize(
    "write",
    [
        "{:,.2f}".format,
        " {:.2f} ".format,
        "${:,.2f}".format,
        "{:.8e}".format,
        "{:.2f} kg".format,
        "{:.2f}%".format,
        lambda x: f"({-x:,.2f})" if x < 0 else f"{x:,.2f}",
        lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
        lambda x: f"{x:,.2f}".translate(str.maketrans(",.-", "\u202f,−")),
        lambda x: Decimal(f"{x:.2f}"),
    ],
)
@pytest.mark.parametrize("gap", ["?", "N/A", "", "#DIV/0!", "unknown", None])
def test_numbers_as_people_write_them(write, gap):
    assert_allclose(encoded([gap, *map(write, AMOUNTS[:-1])]), encoded([np.nan, *AMOUNTS[:-1]]))


def test_one_cell_settles_the_decimal_mark():
    assert_allclose(encoded(["1,250", "950"] * 30), encoded([1250, 950] * 30))
    assert_allclose(encoded(["1,250", "950", "0,5"] * 20), encoded([1.25, 950, 0.5] * 20))


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%b %d, %Y %R"],
)
def test_dates_as_people_write_them(pattern):
    assert_allclose(encoded(MOMENTS.strftime(pattern)), encoded(MOMENTS), atol=1e-6)


def test_the_parts_of_a_date():
    encoder = TableEncoder().fit([[dt.date(2024, 1, day)] for day in range(1, 29)])
    features = encoder.transform([[dt.date(2027, 1, 4)]])[0]
    weekdays = dict(zip(encoder.get_feature_names_out()[-7:], features[-7:], strict=True))
    assert max(weekdays, key=weekdays.get) == "x0: Monday"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"0{1 + row % 9}/0{1 + row % 7}/2024" for row in range(N)], "day or the month"),
        (["about 5", *map(str, AMOUNTS[1:])], "'a' of X has 'about 5' among its numbers"),
        (["$100", "€100", "¥250"] * 20, "mixes the currencies"),
        (MOMENTS.strftime("%y-%m-%d"), "the day or the year"),
        ([f"25/03/{30 + row}" for row in range(N)], "the century"),
        ([f"{row}{'%' * (row % 2)}" for row in range(N)], "among its numbers"),
        ([np.inf, *AMOUNTS[1:]], "infinity in column 'a'"),
        ([["a"]] * N, "Column 'a' of X must hold one"),
    ],
)
def test_doubtful_cells_are_named(cells, message):
    with pytest.raises(ValueError, match=message):
        encoded(cells)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("Unnamed: 0", range(N), "ignore"),
        ("PassengerId", range(N), "ignore"),
        ("ID_client", range(N), "ignore"),
        ("__index_level_0__", range(N), "ignore"),
        ("Unnamed: 0", [*range(40), *range(20)], "ignore"),
        ("index", [*range(40), *range(20)], "ignore"),
        ("idle", range(N), "number"),
        ("house", ["12", "12a", "14"] * 20, "category"),
        ("share", ["12%", "15", "0.4"] * 20, "category"),
        ("colour", [b"caf\xe9", b"red"] * 30, "category"),
        ("userid", range(N), "ignore"),
        ("amount_paid", range(N), "number"),
        ("mass index", AMOUNTS, "number"),
        ("zip", [10001, 94110] * 30, "category"),
        ("area", ["01234", "94110"] * 30, "category"),
        ("children", ["0", "1", "2", "3+"] * 15, "category"),
        ("answer", ["strongly agree with it", "no opinion on it"] * 30, "category"),
        ("empty", [np.nan] * N, "ignore"),
    ],
)
def test_names_and_cells_decide_the_kind(name, cells, kind):
    assert TableEncoder().fit(pd.DataFrame({name: cells, "b": "same"})).kinds_[name] == kind


def test_declared_kinds_and_changed_columns():
    frame = pd.DataFrame({"grade": [1, 2, 3] * 2, "size": np.arange(6.0)})
    encoder = TableEncoder({"grade": "category"}).fit(frame)
    assert_array_equal(encoder.transform(frame.assign(grade=2.0))[0, 1:], [0, 1, 0])
    assert_array_equal(encoder.transform(frame.assign(grade=9))[0, 1:], [0, 0, 0])
    with pytest.raises(ValueError, match="same order"):
        encoder.transform(frame[["size", "grade"]])
    with pytest.raises(ValueError, match="'mark', which X does not have"):
        TableEncoder({"mark": "text"}).fit(frame)


def test_cells_that_were_read_give_the_features_of_their_rows(columns):
    frame, rows = pd.DataFrame(columns), np.arange(25)
    cells = Schema.fit_read(frame)
    from_cells = TableEncoder().fit(cells[rows])
    from_frame = TableEncoder(cells.schema.kinds).fit(frame.iloc[rows])
    assert_allclose(dense(from_cells.transform(cells)), dense(from_frame.transform(frame)))


def test_each_feature_knows_its_column(columns):
    encoder = TableEncoder().fit(pd.DataFrame(columns))
    sources = np.array(list(columns))[encoder.feature_columns_]
    for name, source in zip(encoder.get_feature_names_out(), sources, strict=True):
        assert name.startswith(source)
    assert set(sources) == set(columns) - set(encoder.left_out_) == set(list(columns)[2:])


@pytest.mark.parametrize("n_days", [14, 180, 800])
def test_later_dates_give_no_feature_a_new_size(n_days):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01 09:00", periods=n_days)})
    encoder = TableEncoder()
    seen = encoder.fit_transform(days)
    later = encoder.transform(days + pd.Timedelta(days=1000, hours=7))
    assert (seen.min(axis=0) - 1e-9 <= later).all()
    assert (later <= seen.max(axis=0) + 1e-9).all()
    # Seasons that training never met are those of its last day.
    assert (np.ptp(later[:, 1:3] - seen[-1, 1:3]) == 0) == (n_days < 365)


@pytest.mark.parametrize("wild", [[1e9], [3e7, 5e8, 7e9], [-4e6], [1e300]])
def test_a_few_wild_values_do_not_flatten_a_column(rng, wild):
    ages = rng.normal(45, 12, (1000, 1))
    ages[: len(wild), 0] = wild
    features = TableEncoder().fit_transform(ages)
    assert features[5:].std() > 0.95
    assert np.abs(features).max() < 5


def test_a_long_tail_is_not_clipped(rng):
    incomes = rng.lognormal(10, 1.5, (5000, 1))
    features = TableEncoder().fit(incomes).transform(10 * incomes)
    assert_allclose(features, (10 * incomes - incomes.mean()) / incomes.std())


def test_vectors_are_numbers_beside_text(columns, rng):
    vectors = rng.normal(size=(N, 3))
    spread = pd.DataFrame(vectors).assign(text=columns["comment"]).rename(columns=str)
    packed = pd.DataFrame({"v": list(vectors), "text": columns["comment"]})
    encoder = TableEncoder()
    assert_allclose(
        dense(encoder.fit_transform(packed)), dense(TableEncoder().fit_transform(spread))
    )
    assert encoder.get_feature_names_out()[:2].tolist() == ["v[0]", "v[1]"]


@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize("names", [["income", "plan"], ["income", "comment"]])
def test_set_output_gives_frames(columns, container, names):
    frame = pd.DataFrame(columns)[names]
    encoder = TableEncoder().set_output(transform=container)
    for features in (encoder.fit_transform(frame), encoder.transform(frame)):
        assert list(features.columns) == encoder.get_feature_names_out().tolist()
        assert_allclose(features.to_numpy(), dense(TableEncoder().fit_transform(frame)))


def test_an_encoder_survives_skops(columns):
    frame = pd.DataFrame(columns).assign(price=[f"{row} kg" for row in range(N)])
    encoder = TableEncoder().fit(frame)
    stored = skops.io.dumps(encoder)
    opened = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
    assert repr(opened.schema_.fields) == repr(encoder.schema_.fields)
    assert_array_equal(dense(opened.transform(frame)), dense(encoder.transform(frame)))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["500", "1.2k", "15K"], [500, 1200, 15_000]),
        ([500, "1.2k", "15K"], [500, 1200, 15_000]),
        (["$900,000", "$1.2M", "$2bn"], [9e5, 1.2e6, 2e9]),
        (["5 m", "0", "12 m"], [5, 0, 12]),
        (["5 kg", "7", "12 kg"], [5, 7, 12]),
        (["1.200 €", "950 €", "13.000 EUR"], [1200, 950, 13_000]),
        (["1.200", "950.000", "2.125"], [1.2, 950, 2.125]),
        (["1.200", "950", "2.5"], [1.2, 950, 2.5]),
        (["–5", "3", "4"], [-5, 3, 4]),
    ],
)
def test_cells_keep_their_size(cells, numbers):
    assert_allclose(encoded(cells * 20), encoded(numbers * 20), atol=1e-6)


def test_percentages_beside_stored_numbers():
    cells = [f"{row}%" if row % 2 else row / 100 for row in range(N)]
    assert_allclose(encoded(cells), encoded(np.arange(N)), atol=1e-6)


def test_numpy_dates_among_objects():
    cells = pd.Series(list(MOMENTS.to_numpy()), dtype=object)
    assert_allclose(encoded(cells), encoded(MOMENTS), atol=1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_truths_are_the_same_categories_with_and_without_gaps(frame):
    encoder = TableEncoder({"a": "category"}).fit(pd.DataFrame({"a": [False, True, None] * 2}))
    assert_array_equal(encoder.transform(frame({"a": [False, True]})), np.eye(3)[1:])


@pytest.mark.parametrize("later", [[2134, 10001, 7], ["2134.0", "010001", "7"]])
def test_codes_that_lost_their_zeros_are_still_known(later):
    encoder = TableEncoder({"zip": "category"})
    encoder.fit(pd.DataFrame({"zip": ["02134", "10001", "007", "07"] * 2}))
    names = encoder.get_feature_names_out()
    found = [names[row > 0].tolist() for row in encoder.transform(pd.DataFrame({"zip": later}))]
    assert found == [["zip=02134"], ["zip=10001"], []]


@pytest.mark.parametrize("frame", [pl.DataFrame, partial(pd.DataFrame, dtype="Int64")])
def test_long_codes_stay_apart(frame):
    first = 2**60
    encoder = TableEncoder({"store_id": "category"})
    encoder.fit(frame({"store_id": [first, first + 1, None] * 2}))
    names = [f"store_id={code}" for code in ("", first, first + 1)]
    assert encoder.get_feature_names_out().tolist() == names
    later = encoder.transform(pd.DataFrame({"store_id": [first + 1]}))
    assert later.nonzero()[1].tolist() == [2]


def test_another_currency_is_refused_later():
    encoder = TableEncoder().fit([["$10"], ["$30"]])
    assert_allclose(encoder.transform([["USD 10"], ["30"], [20]]).ravel(), [-1, 1, 0])
    with pytest.raises(ValueError, match=r"fitted on '\$'"):
        encoder.transform([["€10"]])
