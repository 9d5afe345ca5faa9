"""A cost that scales with a column reaches the weights, the decisions and the bounds."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fastuml import GaussianNB, GibbsEnsemble, Hedge, cost_matrix, payoff_matrix
from tests.certificates.simulation import DELTA, assert_true_and_useful

RATES = payoff_matrix({0: {0: 0.1, 1: 0}, 1: {0: -0.5, 1: 0}})
PAYOFF = payoff_matrix({0: {0: -1, 1: 0}, 1: {0: -1, 1: 0}}) + RATES.per("amount", up_to=100)
COST = cost_matrix([0, 1]) + cost_matrix([0, 1], miss={0: 0, 1: 0.1}).per("amount", up_to=100)


def loans(rng, n):
    y = (rng.random(n) < 0.3).astype(int)
    return pd.DataFrame({"x": rng.normal(size=n) + 2 * y, "amount": 100 * rng.random(n)}), y


def losses(cost, X, y, predicted):
    return cost.losses(y, predicted, X.amount.to_numpy())


@pytest.mark.parametrize("cost", [COST, PAYOFF], ids=["cost", "payoff"])
@pytest.mark.parametrize("combine", ["vote", "average"])
def test_gibbs_certifies_the_predictions_that_it_makes(rng, cost, combine):
    (X, y), members = loans(rng, 2000), [GaussianNB(cost=cost), LogisticRegression()]
    ensemble = GibbsEnsemble(members, cost=cost, combine=combine).fit(X, y)
    ensemble, held = pickle.loads(pickle.dumps(ensemble)), ensemble.test_indices_
    X, y = X.iloc[held], y[held]
    assert ensemble.certificate_.risk == pytest.approx(
        losses(cost, X, y, ensemble.predict(X)).mean()
    )
    assert ensemble.certificate_.upper < ensemble.certificate_.constant


def test_an_average_decides_by_the_amount(rng):
    ensemble = GibbsEnsemble([GaussianNB(), LogisticRegression()], cost=COST).fit(*loans(rng, 2000))
    assert ensemble.predict(pd.DataFrame({"x": 0.8, "amount": [1, 99]})).tolist() == [0, 1]


def test_the_certificate_is_true(rng):
    (X, y), members, trials = loans(rng, 20_000), [GaussianNB(), GaussianNB(cost=PAYOFF)], []
    for seed in range(30):
        ensemble = GibbsEnsemble(members, cost=PAYOFF, delta=DELTA, random_state=seed)
        found = ensemble.fit(*loans(rng, 1000)).certificate_
        trials.append((found.upper, found.risk, losses(PAYOFF, X, y, ensemble.predict(X)).mean()))
    assert_true_and_useful(trials, slack=5)


@pytest.mark.parametrize("combine", ["draw", "vote"])
def test_hedge_charges_each_row_the_profit_that_was_missed(rng, combine):
    members, (X, y) = (
        [GaussianNB(cost=each).fit(*loans(rng, 500)) for each in (None, PAYOFF)],
        loans(rng, 600),
    )
    hedge = Hedge(members, cost=PAYOFF, combine=combine, shuffle=True, random_state=0)
    hedge.fit(X[:300], y[:300]).partial_fit(X[300:], y[300:])
    best = np.minimum(*(losses(PAYOFF, X, y, 0 * y + decision) for decision in (0, 1)))
    expected = [(losses(PAYOFF, X, y, member.predict(X)) - best).sum() for member in members]
    assert hedge.losses_ == pytest.approx(expected)
    assert hedge.regret_ <= hedge.regret_bound_ < np.inf
    for other in (None, RATES, RATES.per("amount", up_to=100)):
        with pytest.raises(ValueError, match="cost has changed"):
            hedge.set_params(cost=other).partial_fit(X, y)


@pytest.mark.parametrize("kind", [GibbsEnsemble, Hedge])
def test_an_amount_beyond_the_limit_is_named(rng, kind):
    X, y = loans(rng, 200)
    X.loc[7, "amount"] = 101
    with pytest.raises(ValueError, match=r"'amount'.* at row 7"):
        kind([GaussianNB()], cost=COST, random_state=0).fit(X, y)
