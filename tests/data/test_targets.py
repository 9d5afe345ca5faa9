from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fastuml._data import check_aligned, declared_classes, encode_labels, memory
from fastuml._data.leaks import find_target_columns
from fastuml._data.table import Table
from fastuml._data.table.ranges import refuse_totals_row
from fastuml._data.targets import resolve_task


def task_of(y, X=None):
    try:
        return resolve_task("auto", y, X=X)
    except ValueError as error:
        return "asks" if "task=" in str(error) else error


QUANTITIES = {
    "counts": lambda rng, n: rng.poisson(3, n),
    "large counts": lambda rng, n: rng.poisson(40, n),
    "overdispersed counts": lambda rng, n: rng.negative_binomial(1, 0.2, n),
    "counts with many zeros": lambda rng, n: rng.poisson(5, n) * (rng.random(n) < 0.5),
    "ages": lambda rng, n: rng.normal(45, 12, n).round().astype(int),
    "even ages": lambda rng, n: rng.integers(18, 80, n),
    "prices": lambda rng, n: rng.normal(2e5, 5e4, n).round(-3).astype(int),
    "even prices": lambda rng, n: rng.integers(5, 60, n) * 100,
    "ages from birth": lambda rng, n: rng.normal(40, 22, n).clip(0, 90).astype(int),
    "marks out of 100": lambda rng, n: rng.normal(75, 18, n).clip(0, 100).astype(int),
    "a price list": lambda rng, n: rng.choice([199, 299, 499, 799, 999, 1499], n),
    "weights as text": lambda rng, n: [f"{x} kg" for x in rng.integers(1, 30, n)],
    "fares as text": lambda rng, n: [f"${x}" for x in rng.choice([5, 10, 20], n)],
    "fees as text": lambda rng, n: [f"CAD {x:.2f}" for x in rng.integers(40, 70, n) / 4],
    "durations": lambda rng, n: rng.integers(1, 30, n).astype("m8[D]"),
    "prices from 100": lambda rng, n: rng.integers(100, 1000, n),
    "stars as text": lambda rng, n: [str(x / 2) for x in rng.integers(2, 11, n)],
    "prices as text": lambda rng, n: [f"${x:.2f}" for x in rng.integers(500, 560, n) / 4],
}
CLASSES = {
    "three": lambda rng, n: rng.integers(3, size=n),
    "ten": lambda rng, n: rng.integers(10, size=n),
    "sixty": lambda rng, n: rng.integers(60, size=n),
    "sixty from 101": lambda rng, n: 101 + rng.integers(60, size=n),
    "sixty scattered": lambda rng, n: rng.choice(rng.choice(9999, 60, replace=False), n),
    "sixty uneven": lambda rng, n: rng.choice(60, n, p=rng.dirichlet(np.ones(60))),
    "statuses": lambda rng, n: rng.choice([200, 301, 404, 500], n, p=[0.7, 0.1, 0.15, 0.05]),
    "one rare": lambda rng, n: np.append(rng.integers(3, size=n), 3),
    "versions": lambda rng, n: rng.choice(["v1.1", "v1.2", "v2.5"], n),
    "stars": lambda rng, n: rng.choice(["1 star", "2 stars", "3 stars"], n),
    "numbered words": lambda rng, n: [f"{k} topic{k}" for k in rng.integers(20, 50, n)],
    "words": lambda rng, n: [f"topic {k}" for k in rng.integers(60, size=n)],
}


@pytest.mark.parametrize("n", [100, 1000, 50_000])
@pytest.mark.parametrize("name", QUANTITIES)
def test_quantities_are_never_classes_in_silence(name, n):
    for seed in range(5):
        assert task_of(QUANTITIES[name](np.random.default_rng(seed), n)) == "asks"


@pytest.mark.parametrize("n", [1000, 50_000])
@pytest.mark.parametrize("name", CLASSES)
def test_class_codes_are_classes(name, n):
    for seed in range(5):
        assert task_of(CLASSES[name](np.random.default_rng(seed), n)) == "classification"


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("n", [500, 20_000])
@pytest.mark.parametrize("values", [range(90), range(1, 18), range(18, 25)])
def test_even_ages_are_told_from_codes_by_their_rows(rng, values, n, container):
    y, noise = rng.choice(values, n), rng.normal(size=(n, 4))
    assert task_of(y, container(noise + np.outer(y / y.std(), [2, 0, 0, -1]))) == "asks"
    assert task_of(y, container(noise + rng.normal(size=(90, 4))[y])) == "classification"


@pytest.mark.parametrize("write", ["${:.2f}".format, lambda age: "abcdef"[int(age // 18)]])
def test_ages_are_told_by_text_too(rng, write):
    y = rng.integers(90, size=1000)
    assert task_of(y, pd.DataFrame({"a": map(write, y + 10 * rng.random(1000)), "b": 1})) == "asks"


@pytest.mark.parametrize("codes", [np.arange(500, 560), 10 * np.arange(60)])
def test_codes_that_look_like_quantities_are_told_by_their_rows(rng, codes):
    k, noise = rng.integers(60, size=1000), rng.normal(size=(1000, 5))
    assert task_of(codes[k], noise + rng.normal(size=(60, 5))[k]) == "classification"
    assert task_of(codes[k], noise) == "asks"


def test_grades_and_codes_sorted_beside_an_identifier_are_classes(rng):
    x = rng.normal(size=1000)
    assert task_of(pd.qcut(x, 10, labels=False), x[:, None]) == "classification"
    X = pd.DataFrame({"id": range(1000), "text": "words"})
    assert task_of(np.arange(1000) // 25, X) == task_of(np.arange(1000) // 25, X.text)
    assert task_of(np.arange(1000) // 25, X) == "classification"


def test_finding_the_task_does_not_use_up_an_iterator():
    documents = iter(["some words"] * 600)
    assert task_of(np.arange(600) % 60, documents) == "classification"
    assert len(list(documents)) == 600


def test_few_rows_of_counts_are_told_from_few_rows_of_classes(rng):
    assert sum(task_of(rng.poisson(3, 50)) == "asks" for _ in range(100)) >= 85
    assert sum(task_of(rng.integers(7, size=50)) == "asks" for _ in range(100)) <= 5


def test_codes_may_be_numbered_by_falling_frequency():
    assert task_of(np.repeat(np.arange(60), 1000 // np.arange(1, 61))) == "classification"


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([0.0, 1.0, 1.0], "classification"),
        ([-1.0, 1.0], "classification"),
        ([0, 1, 2], "classification"),
        ([0.0, 1.0, 2.0], "regression"),
        ([Decimal("1.5"), Decimal("2.5")] * 9, "regression"),
        ([120, 340, 95, 610], "asks"),
        (pd.DataFrame({"y": [0, 1, 2] * 300}), "classification"),
        (pl.DataFrame({"y": [0.5, 1.5]}), "regression"),
        (pd.Series(np.arange(50) * 1000, dtype="category"), "classification"),
        (np.eye(3), "asks"),
        (np.eye(3, dtype=bool), "asks"),
        (np.arange(6).reshape(3, 2), "regression"),
    ],
)
def test_the_task_follows_the_values_in_any_container(y, task):
    assert task_of(y) == task


@pytest.mark.parametrize(
    "labels",
    [
        ["No", "no"],
        ["Y", "N", "y"],
        ["a b", "ab"],
        ["a b", "a  b"],
        ["a", "a "],
        ["caf\xe9", "cafe\u0301"],
        [b"Up", b"UP"],
    ],
)
def test_labels_that_are_one_are_refused(labels):
    with pytest.raises(ValueError, match="Spell them alike"):
        encode_labels(labels)


@pytest.mark.parametrize("empty", ["", " ", "\t "])
def test_an_empty_label_is_refused(empty):
    with pytest.raises(ValueError, match=r"empty label .* at row 2"):
        encode_labels(["cat", "dog", empty])


def test_the_characters_of_an_alphabet_are_classes_as_they_stand():
    assert encode_labels([*"abcdefghijA "])[0].tolist() == [*" Aabcdefghij"]


def test_declared_classes_may_grow_but_not_shrink():
    fitted = np.array(["a", "c"])
    assert declared_classes(["c", "b", "a"], fitted).tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="not dropped"):
        declared_classes(["a", "b"], fitted)


def test_indexes_must_not_hold_the_same_rows_in_another_order():
    X = pd.DataFrame({"a": [1, 2, 3]}, index=[5, 3, 4])
    check_aligned(X, y=X.a, groups=X.a.reset_index(drop=True), sample_weight=[1, 1, 1])
    with pytest.raises(ValueError, match="index of sample_weight"):
        check_aligned(X, y=X.a, sample_weight=X.a.sort_index())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("labels", [["a", "b"], [0, 1], [0.5, 2.5], [False, True]])
def test_a_copy_of_the_target_is_found_under_any_name(rng, frame, labels):
    y = rng.choice(labels, 500)
    nearly = np.append(y[:-1], labels[int(labels[0] == y[-1])])
    assert not find_target_columns(Table(frame({"x": rng.random(500), "nearly": nearly})), y)
    with pytest.raises(ValueError, match="target, 'copy'"):
        find_target_columns(Table(frame({"nearly": nearly, "copy": y})), y)


def test_a_column_whose_squares_underflow_does_not_tell_the_task(rng):
    X = rng.normal(size=(240, 2)) * [1, 1e-300]
    assert resolve_task("auto", np.arange(240) % 12, X=X) == "classification"


def test_a_copy_of_the_target_is_found_in_another_type_or_among_several(rng):
    X = pd.DataFrame({"x": rng.random(50), "flag": rng.random(50) < 0.5})
    for y in (X.flag.astype(int), np.c_[rng.random(50), X.flag]):
        with pytest.raises(ValueError, match="target, 'flag'"):
            find_target_columns(Table(X), y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_recoded_target_is_reported(rng, frame):
    y, price = rng.integers(3, size=300), rng.lognormal(size=300)
    words, codes = np.array(["b", "c", "a"])[y], np.array([5, 9, 2])[y]
    X = frame({"price": price, "word": words, "code": codes, "coarser": y % 2, "z": price + y})
    assert find_target_columns(Table(X), y) == ["code", "word"]
    assert find_target_columns(Table(X), -np.log(price)) == ["price"]
    assert find_target_columns(Table(X), price > 1) == []
    assert find_target_columns(Table(np.c_[price, y]), y) == [1]


def test_classes_that_were_made_from_a_column_are_refused(rng):
    X = pd.DataFrame(
        {"x": rng.random(300), "churn": rng.choice(["yes", "no"], 300, p=[0.02, 0.98])}
    )
    assert find_target_columns(Table(X), X.x > 0.5) == []
    with pytest.raises(ValueError, match="target, 'churn'"):
        find_target_columns(Table(X), X.churn == "yes")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("row", [0, 200])
def test_a_row_of_totals_is_refused(rng, frame, row):
    sales = rng.lognormal(3, 1, 200).round(2)
    columns = {"x": rng.normal(size=201), "sales": np.insert(sales, row, sales.sum().round(2))}
    with pytest.raises(ValueError, match=f"Row {row} of X is a row of totals: in column 'sales'"):
        refuse_totals_row(Table(frame(columns)))
    columns["sales"][row] *= 1.01
    refuse_totals_row(Table(frame(columns)))


def test_no_total_is_seen_among_rare_counts_powers_or_signed_numbers(rng):
    refuse_totals_row(Table(rng.poisson(0.05, (30, 5000))))
    for _ in range(5):
        refuse_totals_row(Table(rng.poisson(rng.lognormal(1, 2, (20, 5000)))))
    refuse_totals_row(Table(2 ** np.arange(30)[:, None]))
    refuse_totals_row(Table(rng.integers(-3, 4, (30, 5000))))


@pytest.mark.skipif("sys.platform == 'win32'")
@pytest.mark.parametrize(
    ("line", "limit"),
    [("0::/jobs/7", "jobs/memory.max"), ("4:memory:/jobs/7", "memory/jobs/memory.limit_in_bytes")],
)
def test_the_limit_of_an_enclosing_cgroup_counts(tmp_path, monkeypatch, line, limit):
    (tmp_path / "cgroup").write_text(f"3:cpu:/other\n{line}\n")
    (tmp_path / limit).parent.mkdir(parents=True)
    (tmp_path / limit).write_text("123456\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.memory_limit() == 123456
