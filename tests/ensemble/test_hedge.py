import math
import pickle

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDRegressor

from fastuml import GaussianNB, MulticlassSGD, MultinomialNB, Ridge, bounds, certify, cost_matrix
from fastuml.ensemble import Hedge
from tests.ensemble.rules import Guess, Memoriser, Rule
from tests.reference import ensemble as reference

COST = np.array([[0, 1, 2], [3, 0, 3], [1, 1, 0]])
ROWS = np.arange(500)[:, None]


@pytest.fixture
def stream(rng):
    y = rng.integers(3, size=500)
    skills = np.array([[0.2], [0.5], [0.55], [0.4]])
    return np.where(rng.random((4, 500)) < skills, y, rng.integers(3, size=(4, 500))), y


@pytest.fixture
def blobs(rng):
    y = np.arange(900) // 300
    return rng.normal(size=(900, 3)) + 4 * np.eye(3)[y], y


@pytest.mark.parametrize("eta", ["auto", 0.2])
@pytest.mark.parametrize("size", [1, 7])
def test_fit_equals_the_reference_and_partial_fit(stream, eta, size):
    guesses, y = stream
    members, starts = [Rule(guess) for guess in guesses], np.arange(0, 500, size)
    losses = np.add.reduceat(COST[y, guesses].T, starts).astype(float)
    weights, _ = reference.hedge(losses, None if eta == "auto" else eta)
    online = Hedge(members, cost=COST, eta=eta)
    for rows in np.split(np.arange(500), starts[1:]):
        online.partial_fit(ROWS[rows], y[rows], classes=[0, 1, 2])
    for hedge in (online, Hedge(members, cost=COST, eta=eta, batch_size=size).fit(ROWS, y)):
        np.testing.assert_allclose(hedge.weights_, weights[-1], atol=1e-9)
        np.testing.assert_array_equal(hedge.losses_, losses.sum(axis=0))
        assert hedge.loss_ == pytest.approx((weights[:-1] * losses).sum())
        assert hedge.n_rounds_ == len(starts)


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("kind", ["vote", "average", "draw"])
def test_loss_is_what_predicting_before_each_batch_costs(stream, kind, size):
    guesses, y = stream
    members = [(Guess if kind == "average" else Rule)(guess) for guess in guesses]
    hedge = Hedge(members, combine=kind, random_state=0).partial_fit(ROWS[:1], y[:1], [0, 1, 2])
    paid = hedge.loss_
    for rows in np.split(np.arange(1, 500), range(size, 499, size)):
        errors = hedge.predict(ROWS[rows]) - y[rows]
        paid += errors @ errors if kind == "average" else np.count_nonzero(errors)
        hedge.partial_fit(ROWS[rows], y[rows])
    assert hedge.loss_ == pytest.approx(paid, abs=20 if kind == "draw" else 1e-9)


@pytest.mark.parametrize("eta", ["auto", 0.05, 5.0])
@pytest.mark.parametrize("combine", ["draw", "vote"])
def test_the_bound_holds_when_each_label_is_the_least_expected(combine, eta):
    hedge = Hedge([Rule([0]), Rule([1])], combine=combine, eta=eta).partial_fit([[0]], [1], [0, 1])
    for _ in range(299):
        hedge.partial_fit([[0]], [1 - hedge.weights_.argmax()])
        assert hedge.regret_ <= hedge.regret_bound_
    if combine == "vote":
        assert hedge.regret_ == 150  # no repeatable rule escapes this
    elif eta == "auto":
        assert hedge.regret_bound_ <= math.sqrt(300 * math.log(2)) + 4 / 3 * math.log(2) + 2
    else:
        assert hedge.regret_bound_ == pytest.approx(bounds.hedge_regret(300, math.log(2), eta=eta))


@pytest.mark.parametrize("seed", range(10))
def test_the_bound_holds_on_erratic_streams(seed):
    rng = np.random.default_rng(seed)
    settings = {"eta": ["auto", 10 ** rng.uniform(-3, 1)][seed % 2], "batch_size": 1 + seed % 3}
    y, guesses = rng.integers(3, size=500), rng.integers(3, size=(5, 500))
    guesses[0, :200], guesses[1, 300:] = y[:200], y[300:]
    for combine in ("draw", "vote"):
        hedge = Hedge([*map(Rule, guesses)], combine=combine, cost=COST, **settings).fit(ROWS, y)
        assert hedge.regret_ <= hedge.regret_bound_ < math.inf
    wild = [Guess(values) for values in rng.standard_cauchy((5, 500))]
    for combine in ("draw", "average"):
        hedge = Hedge(wild, combine=combine, **settings).fit(ROWS, y)
        assert hedge.regret_ <= hedge.regret_bound_ < math.inf


def test_members_that_agree_have_no_regret(rng):
    hedge = Hedge([Guess(np.full(500, 0.1))] * 3).fit(ROWS, rng.random(500))
    assert hedge.regret_ <= hedge.regret_bound_ < 1e-8


def test_the_unit_of_cost_does_not_matter(stream):
    members = [*map(Rule, stream[0])]
    small, large = (Hedge(members, cost=COST * k).fit(ROWS, stream[1]) for k in (1e-6, 1e6))
    np.testing.assert_allclose(small.weights_, large.weights_, rtol=1e-6)


def test_members_are_charged_before_they_learn(rng):
    y = rng.integers(2, size=500)
    hedge = Hedge([Memoriser()], shuffle=False, batch_size=10).fit(ROWS, y)
    assert (hedge.losses_[0], hedge.n_rounds_) == (y[10:].sum(), 49)
    assert hedge.score(ROWS, y) == 1


def test_a_learner_overtakes_a_stale_model_on_sorted_rows(blobs):
    X, y = blobs
    stale = GaussianNB().fit(X + np.array([3, 0, -3]), y)
    hedge = Hedge({"stale": stale, "new": MulticlassSGD()}, random_state=0).fit(X, y)
    assert dict(zip(hedge.names_, hedge.weights_, strict=True))["new"] > 0.99
    assert hedge.score(X, y) > 0.97


def test_fitted_members_learn_only_if_asked_and_originals_never(blobs):
    X, y = blobs
    member = GaussianNB().fit(X[::9], y[::9])
    for keep_learning, counts in [(False, [100, 100]), (True, [1000, 100])]:
        hedge = Hedge([member, FrozenEstimator(member)], keep_learning=keep_learning).fit(X, y)
        assert [m.class_count_.sum() for m in hedge.estimators_] == counts
    assert member.class_count_.sum() == 100


def test_regressors_learn(rng):
    X = rng.normal(size=(2000, 2))
    hedge = Hedge([SGDRegressor(), Ridge().fit(X, X[:, 1])], random_state=0).fit(X, X[:, 0])
    assert hedge.score(X, X[:, 0]) > 0.99


def test_a_refused_batch_changes_nothing(blobs):
    X, y = np.abs(blobs[0]), blobs[1]
    hedge = Hedge([GaussianNB(), MultinomialNB()], combine="vote").partial_fit(X, y, [0, 1, 2])
    before = hedge.partial_fit(X, y).losses_.copy()
    for batch, labels in [(-X, y), (X, y + 1), (X, y[1:]), (X[:, :2], y)]:
        with pytest.raises(ValueError, match=r"[Nn]egative|label 3|inconsistent|features"):
            hedge.partial_fit(batch, labels)
    np.testing.assert_array_equal(hedge.losses_, before)
    assert hedge.estimators_[0].class_count_.sum() == 1800


def test_a_labelled_cost_declares_classes_and_actions():
    cost = cost_matrix(["a", "b"], actions={"ask": 0.2})
    hedge = Hedge([Rule(["a"]), Rule(["ask"])], cost=cost).partial_fit([[0]], ["b"])
    assert hedge.losses_.tolist() == [1, 0.2]
    assert hedge.classes_.tolist() == ["a", "b"]


def test_certify_refuses_rows_that_set_the_weights(blobs):
    X, y = blobs
    hedge = Hedge([LogisticRegression().fit(X + 1, y)])
    for rows in np.split(np.arange(900), 30):
        hedge.partial_fit(X[rows], y[rows])
    with pytest.raises(ValueError, match="Hedge was fitted on"):
        certify(hedge, X[::2], y[::2])


@pytest.mark.parametrize(
    ("members", "settings", "message"),
    [
        ([LogisticRegression()], {}, "not fitted, and has no partial_fit"),
        ([GaussianNB(), SGDRegressor()], {}, "all classifiers or all regressors"),
        ([GaussianNB()], {"combine": "average"}, "does not cover an average"),
        ([SGDRegressor()], {"cost": COST}, "for classifiers"),
        ([Guess(np.full(99, 1e200))], {}, "Has it diverged"),
        ([GaussianNB()], {"eta": 0}, "eta must be"),
        ([Rule([0])], {"keep_learning": True}, "needs a member with partial_fit"),
    ],
)
def test_bad_settings(blobs, members, settings, message):
    with pytest.raises(ValueError, match=message):
        Hedge(members, **settings).fit(*blobs)


def test_a_stream_needs_its_classes_and_keeps_its_eta(blobs):
    with pytest.raises(ValueError, match="classes must be passed"):
        Hedge([GaussianNB()]).partial_fit(*blobs)
    with pytest.raises(ValueError, match="eta has changed"):
        Hedge([GaussianNB()]).fit(*blobs).set_params(eta=1).partial_fit(*blobs)


@pytest.mark.parametrize("change", [{"cost": [[0, 1], [100, 0]]}, {"combine": "vote"}, {"eta": 1}])
def test_the_rules_cannot_change_within_a_stream(change):
    X, y = [[0], [1]], [0, 1]
    hedge = Hedge([Rule([0, 0]), Rule([1, 1])]).partial_fit(X, y, classes=y).set_params(**change)
    with pytest.raises(ValueError, match=f"{next(iter(change))} has changed"):
        hedge.partial_fit(X, y)
    assert hedge.n_rounds_ == 1
    assert hedge.fit(X, y).partial_fit(X, y).n_rounds_ == 3


def test_a_weight_counts_like_copies_within_a_round(rng):
    members = [Rule(rng.integers(2, size=20)) for _ in range(3)]
    weighted, copied = Hedge(members), Hedge(members)
    for _ in range(10):
        X, y, counts = (
            rng.integers(20, size=(8, 1)),
            rng.integers(2, size=8),
            rng.integers(4, size=8),
        )
        weighted.partial_fit(X, y, [0, 1], sample_weight=counts)
        copied.partial_fit(X.repeat(counts, axis=0), y.repeat(counts), [0, 1])
    np.testing.assert_allclose(weighted.weights_, copied.weights_)
    assert weighted.regret_ == pytest.approx(copied.regret_)
    assert weighted.regret_ <= weighted.regret_bound_


class Picky(GaussianNB):
    def partial_fit(self, X, y, classes=None):
        if len(y) < 3:
            raise ValueError("too few")
        return super().partial_fit(X, y, classes)


@pytest.mark.parametrize("width", [5, 10_000])
def test_members_that_learnt_before_another_refused_are_put_back(rng, width):
    X, y = rng.random((60, width)) * (rng.random((60, width)) < 50 / width), np.arange(60) % 2
    hedge = Hedge([MulticlassSGD(), GaussianNB(), Picky()])
    for rows in np.split(np.arange(50), 5):
        hedge.partial_fit(X[rows], y[rows], [0, 1])
    twin = pickle.loads(pickle.dumps(hedge))
    with pytest.raises(ValueError, match="too few"):
        hedge.partial_fit(X[50:52], y[50:52])
    for ours, untouched in zip(hedge.estimators_[:2], twin.estimators_, strict=False):
        for model in (ours, untouched):
            model.partial_fit(X[52:], y[52:])
        np.testing.assert_allclose(ours._scores(X), untouched._scores(X), rtol=1e-6)
