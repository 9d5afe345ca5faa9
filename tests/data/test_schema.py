"""One answer in any container and any batch, and the rules by which columns are read."""

import datetime as dt
import locale
import subprocess
import sys
from collections import namedtuple
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastuml import GaussianNB, Ridge, TableEncoder
from fastuml._data.hashing import hash_rows
from fastuml._data.table import GAP, UNSEEN, Schema, Table, as_rows, take_columns, take_rows
from fastuml._kernels import gate

N = 300
START = dt.datetime(2023, 1, 5, 8, 30)
MOMENTS = [START + dt.timedelta(hours=31 * row) for row in range(N)]


def random_columns(rng):
    def some(cells):
        cells = cells.tolist() if hasattr(cells, "tolist") else cells
        return [None if rng.random() < 0.1 else cells[row] for row in rng.permutation(N)]

    tokyo = ZoneInfo("Asia/Tokyo")
    return {
        "float": some(np.where(rng.random(N) < 0.05, -999, rng.normal(size=N))),
        "integer": some(rng.integers(100, size=N)),
        "truth": some(rng.random(N) < 0.5),
        "store_id": some(rng.integers(5, size=N)),
        "colour": some(rng.choice(["red", "Red ", "blue", "n/a", "grün"], N)),
        "price": some([f"{x:,.2f} €" for x in rng.lognormal(7, 1, N)]),
        "day": some([moment.date() for moment in MOMENTS]),
        "moment": some(MOMENTS),
        "zoned": some([moment.replace(tzinfo=tokyo) for moment in MOMENTS]),
        "written": some([f"{moment:%d/%m/%Y %H:%M}" for moment in MOMENTS]),
        "month": some([moment.replace(day=1, hour=0) for moment in MOMENTS]),
        "clock": some([moment.time() for moment in MOMENTS]),
        "wait": some([moment - START for moment in MOMENTS]),
        "vector": some(rng.normal(size=(N, 3))),
        "note": some([" ".join(rng.choice(list("abcdefgh"), 5)) for _ in range(N)]),
    }


def as_dicts(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


CONTAINERS = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "categorical": lambda c: pd.DataFrame(c).astype({"month": "category", "colour": "category"}),
    "arrow-backed": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda columns: pl.from_arrow(pa.table(columns)),
    "arrow": pa.table,
    "batch": pa.record_batch,
    "dicts": as_dicts,
    "reversed": lambda columns: pd.DataFrame(dict(reversed(columns.items()))),
}


def assert_same_cells(found, expected):
    assert_array_equal(found.numbers, expected.numbers)
    assert_array_equal(found.codes, expected.codes)
    assert [texts.tolist() for texts in found.texts] == [texts.tolist() for texts in expected.texts]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_row_is_read_alike_alone_in_any_batch_and_in_any_container(container, seed):
    rng, make = np.random.default_rng(seed), CONTAINERS[container]
    columns = random_columns(rng)
    whole = Schema.fit_read(pd.DataFrame(columns), {"month": "category"})
    assert "ignore" not in whole.schema.kinds.values()
    if container != "reversed":
        assert_same_cells(Schema.fit_read(make(columns), {"month": "category"}), whole)
    encoder = TableEncoder().fit(whole)
    features = encoder.transform(whole)
    model = Ridge().fit(features, rng.normal(size=N))
    for size in (1, 1, 1, 1, 2, 70, 1000):
        rows = rng.integers(N, size=size)
        batch = make({name: [cells[row] for row in rows] for name, cells in columns.items()})
        assert_same_cells(cells := whole.schema.read(batch), whole[rows])
        assert_allclose(model.predict(encoder.transform(cells)), model.predict(features)[rows])


def test_separate_nan_objects_are_one_cell():
    cells = np.array([*(float("nan") for _ in range(N)), "a", "a"], object)
    assert len(Table(cells).column(0).cells) == 2


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_frame_of_one_row_is_read_as_in_a_batch(rng, container):
    columns = random_columns(rng)
    del columns["vector"]  # it would rule out reading the row as a dict
    X = CONTAINERS[container](columns)
    whole = Schema.fit_read(pd.DataFrame(columns), {"month": "category"})
    for row in np.arange(30)[:, None]:
        assert_same_cells(whole.schema.read(take_rows(X, row)), whole[row])


def test_one_dict_is_read_as_in_a_frame(rng):
    columns = random_columns(rng)
    del columns["vector"]
    whole = Schema.fit_read(pd.DataFrame(columns))
    for row, record in enumerate(as_dicts(columns)):
        assert_same_cells(whole.schema.read(record), whole[row : row + 1])
    assert_same_cells(whole.schema.read(pd.DataFrame(columns).iloc[7]), whole[7:8])


def test_records_need_no_frame_library():
    program = """if True:
        import sys
        sys.modules["pandas"] = sys.modules["polars"] = sys.modules["pyarrow"] = None
        from fastuml._data.table import Schema
        schema = Schema.fit_read([{"a": "$1", "b": "x"}, {"a": "$3", "b": "x"}]).schema
        assert schema.read({"b": "x", "a": "$2"}).numbers.tolist() == [[2]]
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame({"id": range(40), "a": np.arange(40.0), "b": ["x", "y"] * 20})
    schema = Schema.fit_read(frame).schema
    assert schema.read({"b": "z", "a": 3}).codes.tolist() == [[UNSEEN]]
    assert schema.read({"b": None, "a": 3, "c": 0}, ignore_extra=True).codes.tolist() == [[GAP]]
    assert schema.select(["a"]).read({"a": 3}).numbers.tolist() == [[3]]
    assert schema.read({"B": "y", " a": 3}).codes.tolist() == [[1]]
    for X, message in [
        ({"a": 3, "B": "x", "b ": "y"}, "lacks the column 'b'"),
        ({"a": 3}, "lacks the column 'b'"),
        ([{"a": 3, "b": "x"}, {"a": 3}], "Row 1 of X lacks the column 'b'"),
        (frame.assign(c=0), "has the column 'c', which the model was not"),
        ({"a": [1, 2], "b": ["x", "y"]}, "Column '[ab]' of X must hold one"),
        ([[1, 2, 3, 4]], "4 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            schema.read(X)


def test_an_error_gives_the_row_in_the_whole_table():
    cells = [*map(str, range(50)), "many", "51"]
    schema = Schema.fit_read(pd.DataFrame({"a": cells}), rows=np.arange(40)).schema
    with pytest.raises(ValueError, match="'many' among its numbers, at row 50"):
        schema.read(pd.DataFrame({"a": cells}), np.array([51, 50]))


def test_any_estimator_matches_rows_that_carry_names(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    model, turned = GaussianNB().fit(frame, frame.a > 0), frame[["b", "a"]]
    row = namedtuple("row", "b a")
    for X in (
        turned.to_dict("records"),
        turned.to_records(index=False),
        [row(*cells) for cells in turned.to_numpy()],
        [(turned, frame)[j % 2].iloc[j] for j in range(40)],
    ):
        assert_array_equal(model.predict(X), model.predict(frame))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, as_dicts])
def test_rows_and_columns_are_taken_in_their_container(make):
    X = as_rows(make({"a": [1, 2, 3], "b": ["x", "y", "z"]}))
    taken = take_columns(take_rows(X, np.array([2, 0])), np.array([1]))
    assert type(taken) is type(X)
    assert Table(taken).column(0).tolist() == ["z", "x"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_gap_hashes_alike_in_an_array_and_in_a_frame(dtype):
    X = np.array([[1, np.nan], [np.inf, 2]], dtype)
    assert_array_equal(hash_rows(X), hash_rows(pd.DataFrame(X)))
    assert_array_equal(hash_rows(X), hash_rows(np.array([[1.0, 0], [0, 2]])))


def read(cells, name="a"):
    return Schema.fit_read(pd.DataFrame({name: cells, "b": np.arange(len(cells)) / 2}))


def read_later(cells, later):
    return read(cells).schema.read(pd.DataFrame({"a": later, "b": 0})).numbers[:, 0]


@pytest.mark.parametrize(
    "form",
    [
        *("{} m²", "{} km/h", "{} l/100km", "{}°F", "{} µg/m³", "{} sq ft", "{} 円", "{} zł"),
        *("CAD {}", "R$ {}", "Rs. {}", "kr {}", "₪{}", "${}/hr", "€ {} per night", "{} ms"),
        *('{}"', "{} kg (net)", "{} [m]", "{} 1/s", "{}/10", "{}-day", "{},-", "{} lbs", "{}+"),
        *("US ${}", "AUD$ {}", "S/. {}", "Rp {}", "~{} km", "{} miles per gallon of premium fuel"),
    ],
)
@pytest.mark.parametrize("numeral", ["{:,.2f}", "{:.0f}"])
def test_any_constant_unit_is_read(rng, form, numeral):
    amounts = rng.integers(1, 9000, 80)
    assert_allclose(read([form.format(numeral.format(x)) for x in amounts]).numbers[:, 0], amounts)


@pytest.mark.parametrize(
    "form",
    ["A{}", "store {}", "SKU-{}", "v1.{}", "user_{}", "{}@x.org", "{}.jpg", "#{}", "Android 4.{}"],
)
def test_labels_with_digits_are_not_numbers(form):
    if "." not in form:
        assert read([form.format(row) for row in range(N)]).schema.kinds["a"] != "number"
    assert read([form.format(row % 30) for row in range(N)]).schema.kinds["a"] == "category"


@pytest.mark.parametrize("form", ["CAD{}", "R{}", "Rs.{}", "approx. {} km"])
def test_whole_amounts_that_bunch_up_are_not_labels(rng, form):
    amounts = rng.lognormal(7, 0.5, N).astype(int)
    assert_array_equal(read(list(map(form.format, amounts))).numbers[:, 0], amounts)


@pytest.mark.parametrize("negative", ["$({})", "$ ({})", "(${})", "$ - {}", "-${}"])
def test_a_sign_may_stand_on_either_side_of_a_currency(negative):
    cells = ["$1,200.50", negative.format("3.25"), negative.format("4,000")]
    assert_array_equal(read(cells).numbers[:, 0], [1200.5, -3.25, -4000])


@pytest.mark.parametrize(
    "pattern",
    [
        *("%H:%M:%S", "%H:%M", "%I:%M %p", "%Hh%M", "%H:%M:%SZ", "%H:%M Uhr", "%Hh %Mm"),
        *("%H h %M", "T%H:%M:%S+0100", "%H:%M:%S,000"),
    ],
)
def test_a_time_of_day_is_a_fraction_of_a_day(pattern):
    expected = [(moment.hour + 0.5) / 24 for moment in MOMENTS]
    assert_allclose(read([f"{moment:{pattern}}" for moment in MOMENTS]).numbers[:, 0], expected)


@pytest.mark.parametrize(
    ("cells", "later", "message"),
    [
        (["10%", "20%"], [15], "written with '%'"),
        (["10%", "20%"], ["15"], "unit is '%'"),
        ([10, 20], ["15%"], "'15%' among its numbers"),
        (["5 kg", "7 kg"], ["3 lb"], "unit is 'kg'"),
        (["CAD 5.00", "CAD 7.50"], ["AUD 3.00"], "unit is 'cad'"),
        (["CAD 5.00", "CAD 7.50"], ["€3.00"], "unit is 'cad'"),
        (["1,5", "2,25"], ["1.5"], "decimal mark is ','"),
        (["25/01/2024", "01/02/2024"], ["01/25/2024"], "written as d/m/y"),
        (["01/25/2024", "01/02/2024"], ["01.02.2024"], "written as m/d/y"),
        (["2024-01-25", "2024-02-01"], ["01/02/2024"], "written as y-m-d"),
        (["2024-01-25 10:00"], ["2024-01-25 10:00Z"], "no time zone"),
        (["2024-01-25 10:00+09:00"], [START], "this cell has none"),
        (["2024-01-25 10:00+01:00", "2024-07-25 10:00+02:00"], ["2024-01-25 10:00Z"], "local"),
        ([10, 20], [dt.timedelta(seconds=15)], "unit of time"),
        (["08:30", "09:15"], [830], "as times"),
        (["08:30+02:00", "09:15+02:00"], ["08:30Z"], "not written with 'z'"),
        (["2024-01-25 10:00 EST"], ["2024-01-25 10:00Z"], "local"),
        (["2024-01-25 10:00+09:00"], ["2024-01-25 10:00 EST"], "time zone"),
    ],
)
def test_another_notation_is_refused_later(cells, later, message):
    with pytest.raises(ValueError, match=f"Column 'a'.*{message}"):
        read_later(cells, later)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{row} {('kg', 'lb')[row % 3 == 0]}" for row in range(60)], "unit is 'kg'"),
        ([f"{row}00 g" if row % 3 else f"{row}.5 kg" for row in range(60)], "unit is 'g'"),
        ([*map(str, range(1, 60)), "136A"], "'136A' among"),
        ([f"{20 + day % 3}-Aug-{day:02}" for day in range(1, 29)], "the day or the year"),
        (["2 mio", "500000", "3 mio", "750000"], "one unit"),
        ([f"03/25/{year}" for year in range(40, 61)], "the century"),
        (["x" * 10_000_001, "y", "y"], "the limit is 10,000,000"),
    ],
)
def test_a_doubtful_column_is_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "UTC", dt.timezone(dt.timedelta(hours=5.5))])
def test_the_same_instants_are_read_in_the_fitted_zone(zone):
    at = pd.Series(pd.DatetimeIndex(MOMENTS, tz="UTC").tz_convert(zone))
    expected = read(at.dt.tz_localize(None)).numbers[:, 0]
    elsewhere = at.dt.tz_convert("America/Lima")
    for later in (at, elsewhere, elsewhere.astype(str), at.dt.tz_convert("UTC").astype(object)):
        assert_array_equal(read_later(at, later), expected)
    assert_array_equal(read(at.astype(str)).numbers[:, 0], expected)


def test_durations_are_days_as_text_too(rng):
    waits = pd.Series(pd.to_timedelta(rng.integers(-(10**9), 10**9, N), "ms"))
    for text in (waits.astype(str), [str(wait.to_pytimedelta()) for wait in waits]):
        assert_array_equal(read(text).numbers, read(waits).numbers)


def test_minutes_and_seconds_are_not_hours_and_minutes():
    for cells, seconds in [
        (["41:05", "59:30", "1:00:10"], [2465, 3570, 3610]),
        (["1:48.5", "0:59.25"], [108.5, 59.25]),
        (["8:30", "23:15", "09:00:10"], [30600, 83700, 32410]),
        (["3 PM", "11am"], [54000, 39600]),
    ]:
        assert_allclose(read(cells).numbers[:, 0] * 86400, seconds)


@pytest.mark.parametrize(
    "pattern",
    [
        *("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0000 %Y", "%d/%b/%Y:%H:%M:%S +0000"),
        *("%Y-%m-%d %H:%M EST", "%B %d, %Y at %I:%M %p", "%A %d/%m/%Y %H:%M", "%H:%M %d. %m. %Y"),
    ],
)
def test_the_time_may_stand_anywhere_beside_a_date(pattern):
    assert_array_equal(read([f"{at:{pattern}}" for at in MOMENTS]).numbers, read(MOMENTS).numbers)


def test_a_quarter_is_its_first_day():
    assert_array_equal(
        read(["2024Q2", "2024 Q3", "Q4 2024", "2025-Q1"]).numbers,
        read(["2024-04-01", "2024-07-01", "2024-10-01", "2025-01-01"]).numbers,
    )


@pytest.mark.parametrize(("one", "more"), [("yr", "yrs"), ("lb", "lbs"), ("inch", "inches")])
def test_a_plural_is_the_same_unit(one, more):
    assert read([f"1 {one}", f"2 {more}"]).numbers[:, 0].tolist() == [1, 2]


@pytest.mark.parametrize("cells", [["N", "F"], [*"TYNF"], ["0", "1", "N"], ["AA", "Aa", "aa"]])
def test_different_answers_stay_apart(cells):
    assert len(read(cells * 9).schema.categories[0].categories) == len(cells)


@pytest.mark.parametrize("prices", [[19, 29, 49, 99], [9.99, 19.99, 99.99], [199, 299, 349, 999]])
def test_the_highest_price_is_no_sentinel(prices):
    assert not read(prices * 9).schema.sentinels


@pytest.mark.parametrize(
    "cells",
    [
        [*map(str, range(60)), "136A"],
        [f"{month}/{year}" for month in range(1, 13) for year in (86, 87, 88)],
        ["2. Middle Atlantic"],
    ],
)
def test_codes_that_begin_with_a_number_are_categories(cells):
    assert read(cells * 3).schema.kinds["a"] == "category"


def test_an_index_that_measures_is_kept(rng):
    assert read(rng.normal(500, 50, N).astype(int), "index").schema.kinds["index"] == "number"
    assert read(rng.integers(80, 120, N), "index").schema.kinds["index"] == "number"
    assert read(np.arange(N) % 200, "index").schema.kinds["index"] == "ignore"


@pytest.mark.parametrize("first", [2001, 202401, 20240101, 1_700_000_000])
def test_a_date_that_is_stored_as_a_number_does_not_extrapolate(first):
    encoder = TableEncoder().fit([[first + step] for step in range(10)])
    assert encoder.transform([[first + 50]]) == encoder.transform([[first + 9]])


def test_a_new_word_among_a_few_numbers_is_a_gap():
    assert_array_equal(read_later(["4", "6", "8"] * 9, ["5", "rotary"]), [5, np.nan])


def test_a_missing_date_is_an_average_one():
    encoder = TableEncoder().fit(pd.DataFrame({"at": MOMENTS[:40]}))
    assert not encoder.transform({"at": None}).any()


def test_a_pipeline_refuses_labels_in_another_order():
    X = pd.DataFrame({"a": [1.0, 2, 3]})
    for method in (TableEncoder().fit, TableEncoder().fit_transform):
        with pytest.raises(ValueError, match="index of y"):
            method(X[::-1], X.a)


def test_a_categorical_type_may_be_mere_storage(rng):
    prices = [f"${x:.2f}" for x in rng.lognormal(5, 1, N)]
    assert_same_cells(read(pd.Categorical(prices)), read(prices))


def test_a_short_year_is_the_one_near_the_training_dates():
    births = ["25/03/1948", "26/04/1961"]
    assert_array_equal(read_later(births, ["25/03/48", "26/04/61"]), read(births).numbers[:, 0])


def test_month_names_do_not_depend_on_the_locale():
    before = locale.setlocale(locale.LC_TIME)
    with suppress(locale.Error):
        locale.setlocale(locale.LC_TIME, "de_DE.UTF-8")
    try:
        cells = ["3 Oct 2024", "October 3rd, 2024", "Thu, 03-OCT-24", "2024 Oct 3", "2024年10月3日"]
        assert read(cells).numbers[:, 0].tolist() == [19999] * 5
    finally:
        locale.setlocale(locale.LC_TIME, before)


def test_a_third_answer_is_neither_yes_nor_no():
    for cells in (["yes", "no"], [True, False]):
        assert_array_equal(read_later(cells, ["No", "sometimes", "TRUE"]), [0, np.nan, 1])


@pytest.mark.parametrize(
    "name", ["reynolds_number", "price_index", "risk_code", "sort_key", "paid", "row_width", "no"]
)
def test_a_name_alone_does_not_lose_a_column(rng, name):
    cells = np.sort(rng.choice(100_000, N, replace=False))
    assert read(cells, name).schema.kinds[name] == "number"


def test_each_column_left_out_has_its_reason():
    columns = {"index": range(N), "key": [f"k{row}x" for row in range(N)], "none": np.nan, "x": 0.5}
    schema = Schema.fit_read(pd.DataFrame(columns).assign(z=1), {"z": "ignore"}).schema
    assert schema.left_out == {
        "index": "it is a row number",
        "key": "it is an identifier, as every row has its own",
        "none": "it has no values",
        "z": "it was declared so",
    }


@pytest.mark.parametrize("first", [0x4E00, 0x0E01, 0x3041, 0x1F600])
def test_a_script_without_spaces_is_text(rng, first):
    cells = ["".join(map(chr, first + rng.integers(40, size=12))) for _ in range(N)]
    assert read(cells).schema.kinds["a"] == "text"


@pytest.mark.parametrize(
    ("low", "high", "extra", "are_sentinels"),
    [
        (18, 90, [-999], True),
        (18, 90, [99_999_999] * 5, True),
        (0, 500_000, [-999], True),
        (1, 6, [98, 99], True),
        (18, 90, [-99, 9999], True),
        (1000, 1050, [0, 0], True),
        (18, 90, [-9999, -999], True),
        (18, 90, [999, 9999], True),
        (0, 5, [65535] * 3, True),
        (92, 95, [99] * 50, False),
        (18, 90, [99], False),
        (0, 100, [255] * 9, False),
        (1, 20, [99, 999], None),
    ],
)
def test_sentinels_become_gaps(rng, low, high, extra, are_sentinels):
    values = np.append(rng.integers(low, high, N), extra).astype(float)
    cells, given = read(values), values.copy()
    if are_sentinels is None:  # two prices must not become one gap
        assert not np.isnan(cells.numbers[-2:, 0]).all()
        return
    assert cells.schema.sentinels == ({"a": tuple(sorted(set(extra)))} if are_sentinels else {})
    assert np.isnan(cells.numbers).sum() == len(extra) * are_sentinels
    assert np.isnan(cells.schema.read({"a": extra[0], "b": 0}).numbers[0, 0]) == are_sentinels
    Schema.fit_read(values[:, None])
    assert_array_equal(values, given)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_column_kernels_equal_numpy(rng, order, dtype):
    X = np.array(rng.normal(size=(N, 5)).round(1) * [0, 1, 2, 3, 4], dtype, order=order)
    X[rng.random(X.shape) < 0.2] = np.nan
    (lows, highs), n_gaps, sums = np.empty((2, 5, 4)), np.zeros(5, np.intp), np.zeros((5, 3))
    gate.find_extremes(X, lows, highs, n_gaps)
    gate.sum_powers(X, np.ones(5), sums)
    for j, column in enumerate(X.T.astype(float)):
        distinct = np.unique(known := column[~np.isnan(column)])
        assert_array_equal(lows[j], [*distinct, *[np.inf] * 3][:4])
        assert_array_equal(highs[j], [*distinct[::-1], *[-np.inf] * 3][:4])
        assert n_gaps[j] == N - len(known)
        assert_allclose(sums[j], [((known - 1) ** power).sum() for power in range(3)])


@pytest.mark.parametrize("write", [lambda row: str(row.tolist()), str])
def test_vectors_that_were_saved_as_text_are_numbers(rng, write):
    vectors = rng.integers(-99, 99, (N, 30)) / 8
    texts = [*map(write, vectors), None]
    assert_array_equal(read(texts).numbers[:-1, :30], vectors)
    assert_array_equal(read_later(list(vectors), texts), [*vectors[:, 0], np.nan])
    with pytest.raises(ValueError, match="length 30"):
        read_later(texts, ["[1, 2, 3]"])
    assert read(["[1, 2, 3]", "[4]"] * 9).schema.kinds["a"] == "category"


def test_a_name_may_be_spelt_with_spaces_for_underscores():
    schema = Schema.fit_read([{"unit_price": 1, "n": 2}, {"unit_price": 3, "n": 5}]).schema
    assert schema.read({"N": 7, "Unit Price": 4}).numbers.tolist() == [[4, 7]]


@pytest.mark.parametrize(
    ("cells", "later"),
    [([False, True], [0, 1]), ([0, 1], [False, True]), ([0.1, 0.3], np.float32([0.1, 0.3]))],
)
def test_a_category_is_known_in_another_type(cells, later):
    schema = read(pd.Categorical(cells * 5)).schema
    assert schema.read(pd.DataFrame({"a": later, "b": 0})).codes[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize("separator", ",;|\u0f0b")
def test_lists_of_tags_are_text(rng, separator):
    cells = [separator.join(rng.choice([*"abcdefghijklm"], 5)) for _ in range(N)]
    assert read(cells).schema.kinds["a"] == "text"


@pytest.mark.parametrize(
    "cells",
    [pd.period_range("2024-01", periods=3, freq="M"), pd.Categorical(2**60 + np.arange(3))],
    ids=["periods", "large integers"],
)
def test_categories_of_other_types_are_read_alike_in_a_frame_of_one_row(cells):
    X = pd.DataFrame({"c": pd.Series(cells).reindex([0, 1, 2, 3] * 2)})
    batch = Schema.fit_read(X, {"c": "category"})
    alone = [batch.schema.read(X[row : row + 1]).codes.item() for row in range(4)]
    assert alone == batch.codes[:4, 0].tolist() == [0, 1, 2, GAP]
