import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastuml import (
    GaussianNB,
    MulticlassSVM,
    MultinomialNB,
    cost_matrix,
    cross_validate,
    expected_cost,
    payoff_matrix,
)
from fastuml.costs import generalized_hinge, row_costs
from tests.stored.stores import through_skops

LOAN = {"good": {"lend": 10, "decline": 0}, "bad": {"lend": -50, "decline": 0}}
RATE = payoff_matrix({"good": {"lend": 0.1}, "bad": {"lend": -0.6}})
FEES = payoff_matrix({"good": {"lend": -20, "decline": -1}, "bad": {"lend": -20, "decline": -1}})
SCALED = FEES + RATE.per("amount", up_to=1000)


@pytest.fixture
def loans(rng):
    X = pd.DataFrame({"score": rng.normal(size=400), "amount": rng.uniform(0, 1000, 400)})
    return X, np.where(3 * X["score"] + rng.logistic(size=400) > -2, "good", "bad")


@pytest.mark.parametrize("table", [LOAN, pd.DataFrame(LOAN).T])
def test_the_cost_of_a_payoff_is_minus_the_profit(table):
    payoff = payoff_matrix(table)
    assert payoff["bad", "lend"] == -50
    assert_array_equal(payoff.values, [[50, 0], [0, 10]])
    assert expected_cost(["good", "good", "bad"], ["lend", "lend", "decline"], payoff) == -20 / 3


def test_a_model_takes_the_decision_of_most_expected_profit(loans):
    X, y = loans
    model = GaussianNB(cost=payoff_matrix(LOAN)).fit(X, y)
    lends = model.predict_proba(X) @ [-50, 10] > 0
    assert_array_equal(model.predict(X), np.where(lends, "lend", "decline"))


def test_the_amount_reaches_the_decision(loans):
    X, y = loans
    model = through_skops(GaussianNB(cost=SCALED).fit(X, y))
    profit = X["amount"] * (model.predict_proba(X) @ [-0.6, 0.1]) - 20
    expected = np.where(profit > -1, "lend", "decline")
    assert len(set(expected[X["score"] > 1.5])) == 2  # small loans do not repay their fee
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(model.predict(X.to_numpy()), expected)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"x": [0, 0], "amount": [100, 1000]}),
        pl.DataFrame({"x": [0, 0], "amount": [100, 1000]}),
        pa.table({"x": [0, 0], "amount": [100, 1000]}),
        [{"amount": 100}, {"amount": 1000}],
        [pd.Series({"x": 0, "amount": 100}), pd.Series({"amount": 1000, "x": 0})],
        np.array([(0, 100), (0, 1000)], [("x", int), ("amount", int)]),
        pd.DataFrame({"x": [0, 0], "Amount ": [100, 1000]}),
    ],
)
def test_amounts_by_name(X):
    assert_allclose(row_costs(["good", "bad"], ["lend", "lend"], SCALED, X=X), [10, 620])


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_the_amount_of_one_record(container):
    assert_allclose(SCALED.amounts(container({"x": 0, "amount": 100})), [100])


def test_a_position_among_named_columns_is_refused(loans):
    """A model matches columns by name, so a reordered frame would give another one's amounts."""
    with pytest.raises(ValueError, match="a name and not a position"):
        GaussianNB(cost=FEES + RATE.per(1, up_to=1000)).fit(*loans)


@pytest.mark.parametrize("container", [list, np.array, sparse.csr_array])
def test_amounts_by_position(container):
    cost = cost_matrix("ab", miss=0, actions={"ask": 2}) + cost_matrix("ab").per(1, up_to=9)
    X = container([[1, 4], [1, 5], [1, 6]])
    assert_allclose(row_costs(list("aab"), ["a", "b", "ask"], cost, X=X), [0, 5, 2])
    assert cost.loss_limits == (0, 9)
    assert not cost.is_payoff


def test_folds_of_sparse_counts_decide_by_their_amounts(rng):
    y = rng.choice(["good", "bad"], 200, p=[0.8, 0.2])
    X = np.c_[rng.integers(1000, size=200), rng.poisson(np.where(y == "good", 9, 1)[:, None])]
    model = MultinomialNB(cost=FEES + RATE.per(0, up_to=1000))
    dense, stored = (cross_validate(model, rows, y) for rows in (X, sparse.csr_array(X)))
    assert dense.validation_risk < 0
    assert_allclose(stored.fold_risks, dense.fold_risks)


def test_a_cost_added_to_a_payoff_lowers_it():
    gains = payoff_matrix({"a": {"b": 0, "a": 5}, "b": {"b": 2, "a": 0}})
    assert_array_equal((cost_matrix("ab", miss=3) + gains).payoffs, [[5, -3], [-3, 2]])
    assert RATE.per("amount", up_to=1000) + FEES == SCALED
    assert SCALED.loss_limits == (-80, 620)


def test_a_hinge_sees_the_regret(loans):
    X, y = loans
    payoff = payoff_matrix({"good": {"good": 1, "bad": 0}, "bad": {"good": -2, "bad": 1}})
    fits = [MulticlassSVM(cost=c, random_state=0).fit(X, y) for c in (payoff, [[0, 3], [1, 0]])]
    assert_array_equal(fits[0].coef_, fits[1].coef_)
    with pytest.raises(ValueError, match="probabilities"):
        generalized_hinge([0.5], ["good"], payoff_matrix(LOAN))


@pytest.mark.parametrize(
    ("amount", "message"), [(1001, "'amount'.*1,001 at row 7"), (-1, "-1 at row 7")]
)
def test_an_amount_beyond_its_limit_is_named(loans, amount, message):
    X, y = loans
    model = GaussianNB(cost=SCALED).fit(X, y)
    X.loc[7, "amount"] = amount
    with pytest.raises(ValueError, match=message):
        model.predict(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: payoff_matrix({"a": {"x": 1}, "b": {"y": 1}}), r"\['a', 'y'\] is missing"),
        (lambda: payoff_matrix([[1, 2]]), "true: {decision: profit}"),
        (lambda: payoff_matrix({"a": {"x": np.nan}}), r"payoffs\['a', 'x'\]"),
        (lambda: FEES + cost_matrix(["good", "bad"]), "every decision of the other"),
        (lambda: SCALED + RATE.per("age", up_to=9), "one column"),
        (lambda: SCALED.per("age", up_to=9), "one column"),
        (lambda: RATE.per("amount", up_to=0), "up_to"),
        (lambda: np.asarray(SCALED), "scales with the column 'amount'"),
        (lambda: expected_cost(["good"], ["lend"], SCALED), "X is needed"),
        (lambda: expected_cost(["good"], ["lend"], SCALED, X=[[1]]), "X does not have"),
        (lambda: expected_cost([0, 1], [0, 1], [[-1, 1], [1, 0]]), "payoff_matrix"),
        (lambda: expected_cost([0, 1], [0, 1], {0: {0: 1, 1: 2}, 1: {0: 1}}), "payoff_matrix"),
        (lambda: cost_matrix([0, 1], actions={"call": -3}), "payoff_matrix"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
