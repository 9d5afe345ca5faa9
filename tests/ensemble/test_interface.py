import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, SGDRegressor
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml import GaussianNB, MulticlassSGD, MultinomialNB, Ridge, cost_matrix
from fastuml.ensemble import GibbsEnsemble, Hedge
from tests.ensemble.rules import Rule

MEMBERS = [MulticlassSGD(epochs=3), MultinomialNB()]
ENSEMBLES = {
    "gibbs-vote": GibbsEnsemble(MEMBERS, beta=3.0),
    "gibbs-draw": GibbsEnsemble(MEMBERS, beta=3.0, combine="draw"),
    "hedge-vote": Hedge(MEMBERS, combine="vote", random_state=0),
    "hedge-draw": Hedge(MEMBERS, random_state=0),
}
WORDING = [
    "check_dtype_object",
    "check_estimators_empty_data_messages",
    "check_fit2d_1sample",
    "check_supervised_y_2d",
]


@pytest.fixture
def data(rng):
    codes = rng.integers(3, size=300)
    return rng.poisson(2 + 3 * np.eye(4)[codes]).astype(float), np.array(["a", "b", "c"])[codes]


@pytest.fixture(params=ENSEMBLES)
def ensemble(request):
    return clone(ENSEMBLES[request.param])


@parametrize_with_checks(
    [
        GibbsEnsemble([MulticlassSGD("logistic", epochs=10), GaussianNB()]),
        GibbsEnsemble([Ridge(), Ridge(10)], loss_range=1e4),
        Hedge([MulticlassSGD(), GaussianNB()], combine="vote", random_state=0),
    ]
)
def test_scikit_learn_checks(estimator, check):
    if check.func.__name__ in WORDING:
        pytest.skip("these ask for scikit-learn's exact words")
    if "sample_weight_equivalence" in check.func.__name__:
        pytest.skip("repeated rows are split, or dealt into rounds, in another way")
    check(estimator)


@pytest.mark.parametrize("wrap", [np.ndarray.tolist, sparse.coo_array, pd.DataFrame, pl.DataFrame])
def test_containers_agree(ensemble, data, wrap):
    X, y = data
    expected = clone(ensemble).fit(X, y).predict(X)
    np.testing.assert_array_equal(ensemble.fit(wrap(X), pd.Series(y)).predict(wrap(X)), expected)


def test_errors_name_the_row_as_given(ensemble, data):
    X, y = data
    fitted = clone(ensemble).fit(X, y)
    for row in range(290, 296):
        broken = X.copy()
        broken[row, 1] = np.nan
        with pytest.raises(ValueError, match=f"row {row}, column 1"):
            ensemble.fit(broken, y)
        with pytest.raises(ValueError, match=f"row {row}, column 1"):
            fitted.predict(broken)


def test_reordered_columns_are_refused(ensemble, data):
    frame = pd.DataFrame(data[0], columns=list("wxyz"))
    with pytest.raises(ValueError, match="same order"):
        ensemble.fit(frame, data[1]).predict(frame[list("xwyz")])


def test_storage(ensemble, data):
    dumped = skops.io.dumps(ensemble.fit(*data))
    trusted = skops.io.get_untrusted_types(data=dumped)
    assert all(name.startswith(("fastuml.", "numpy.dtype")) for name in trusted)
    for loaded in (pickle.loads(pickle.dumps(ensemble)), skops.io.loads(dumped, trusted=trusted)):
        np.testing.assert_array_equal(loaded.weights_, ensemble.weights_)
        assert loaded.score(*data) == pytest.approx(ensemble.score(*data), abs=0.08)


def test_threads_change_nothing(data):
    one, two = (GibbsEnsemble(MEMBERS * 2, n_jobs=n).fit(*data) for n in (1, 2))
    assert one.certificate_ == two.certificate_
    np.testing.assert_array_equal(one.risks_, two.risks_)


def test_cloning_keeps_only_members_that_stay_fitted(data):
    members = [("nb", MultinomialNB().fit(*data))]
    assert hasattr(clone(Hedge(members)).estimators[0][1], "classes_")
    assert hasattr(clone(GibbsEnsemble(members, prefit=True)).estimators[0][1], "classes_")
    assert not hasattr(clone(GibbsEnsemble(members)).estimators[0][1], "classes_")


def test_averaged_probabilities_choose_the_cheapest_action(data):
    X, y = data
    cost = cost_matrix(y, actions={"ask": 0.2})
    members = {"nb": MultinomialNB(), "lr": LogisticRegression()}
    ensemble = GibbsEnsemble(members, cost=cost, prior={"lr": 3, "nb": 1}, beta=0).fit(X, y)
    nb, lr = (member.predict_proba(X) for member in ensemble.estimators_)
    np.testing.assert_allclose(ensemble.predict_proba(X), (nb + 3 * lr) / 4)
    expected = cost.outcomes[((nb + 3 * lr) @ cost.values).argmin(axis=1)]
    np.testing.assert_array_equal(ensemble.predict(X), expected)
    assert "ask" in expected
    assert ensemble.score(X, y) == pytest.approx(np.mean(expected == y))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_are_averaged_without_probabilities(data, n_classes):
    X, y = data[0], np.unique(data[1], return_inverse=True)[1] % n_classes
    members = [MulticlassSGD(), MulticlassSGD(alpha=1.0)]
    ensemble = GibbsEnsemble(members, combine="average", beta=0).fit(X, y)
    expected = np.mean([member.decision_function(X) for member in ensemble.estimators_], axis=0)
    np.testing.assert_allclose(ensemble.decision_function(X), expected)
    assert not hasattr(ensemble, "predict_proba")


def test_a_vote_of_unlike_members_beats_each(rng):
    X = rng.normal(size=(6000, 10))
    y = X.sum(axis=1) > 0
    trees = [DecisionTreeClassifier(max_features=2) for _ in range(15)]
    ensemble = GibbsEnsemble(trees, combine="vote").fit(X, y)
    assert ensemble.certificate_.upper < ensemble.risks_.min()


def test_a_class_that_only_the_certifying_rows_hold(data):
    X, y = data
    y[GibbsEnsemble(MEMBERS).fit(X, y).test_indices_[0]] = "d"
    cost = (1 - np.eye(4)) * [[1], [1], [1], [90]]
    ensemble = GibbsEnsemble([MultinomialNB(cost=cost)], cost=cost).fit(X, y)
    assert ensemble.certificate_.risk > 1


def test_rankers_order_each_query(rng):
    X, queries = rng.normal(size=(3000, 3)), rng.integers(300, size=3000)
    y = np.digitize(X[:, 0], [0, 1])
    ensemble = GibbsEnsemble([Ridge(), GaussianNB(), SGDRegressor()], loss="ndcg")
    assert ensemble.fit(X, y, groups=queries).certificate_.upper < 0.06
    items = np.array([[2.0, 0, 0], [-1, 0, 0], [0.5, 0, 0]])
    assert ensemble.predict(items).tolist() == [2, 0, 1]
    assert ensemble.predict(items, groups=["p", "q", "q"]).tolist() == [0, 0, 1]


def test_a_ranker_is_drawn_for_a_whole_query():
    members, X = [Rule([0.0, 1]), Rule([11.0, 10])], np.tile([[0], [1]], (100, 1))
    ensemble = GibbsEnsemble(members, combine="draw", loss="ndcg", beta=0, prefit=True)
    scores = ensemble.fit(X, X[:, 0], np.arange(200) // 2).predict(X, np.arange(200) // 2)
    assert set(map(tuple, scores.reshape(-1, 2))) == {(0, 1), (11, 10)}


@pytest.mark.parametrize(
    ("members", "settings", "message"),
    [
        ([], {}, "non-empty list"),
        (GaussianNB(), {}, "non-empty list"),
        ([GaussianNB], {}, "not a model"),
        ([("a", GaussianNB())] * 2, {}, "name twice"),
        (MEMBERS, {"prefit": True}, "is not fitted"),
        (MEMBERS, {"prefit": True, "test_size": 0.5}, "does not apply"),
        (MEMBERS, {"test_size": 0}, "test_size must be"),
        (MEMBERS, {"prior": [1, -1]}, "none negative"),
        (MEMBERS, {"prior": {"x": 1}}, "prior names"),
        (MEMBERS, {"beta": -1}, "beta must be"),
        (MEMBERS, {"delta": 1}, "delta must be"),
        (MEMBERS, {"combine": "average"}, "needs predict_proba in every member"),
        (MEMBERS, {"loss": "ndcg"}, "needs groups"),
        (MEMBERS, {"loss_range": 1}, "is for regressors"),
        (MEMBERS, {"cost": np.zeros((3, 3))}, "Every cost is 0"),
        ([Ridge()], {}, "no upper limit"),
        ([Ridge()], {"combine": "vote"}, "cannot vote"),
        ([Rule(["ask"] * 99)], {}, "actions of its cost"),
    ],
)
def test_bad_settings(data, members, settings, message):
    with pytest.raises(ValueError, match=message):
        GibbsEnsemble(members, **settings).fit(data[0], np.arange(300) % 3)


def test_copies_of_a_row_stay_on_one_side(rng):
    X, y = rng.normal(size=(200, 3)), rng.integers(2, size=200)
    ensemble = GibbsEnsemble([DecisionTreeClassifier()]).fit(np.tile(X, (4, 1)), np.tile(y, 4))
    certificate = ensemble.certificate_
    assert (certificate.unit, certificate.n) == ("distinct row", 60)
    assert certificate.upper > 0.5  # the labels are coin flips


def test_a_ranker_has_no_score(rng):
    X, y = rng.normal(size=(100, 2)), rng.integers(3, size=100)
    ranker = GibbsEnsemble([Ridge()], loss="ndcg").fit(X, y, np.arange(100) // 5)
    with pytest.raises(ValueError, match="no accuracy or R²"):
        ranker.score(X, y)


def test_a_loss_range_makes_plain_rules_regressors(rng):
    X, values = rng.integers(2, size=(100, 1)), np.array([0.5, 1.5])
    ensemble = GibbsEnsemble([Rule(values), Rule(values + 1)], loss_range=4).fit(X, values[X[:, 0]])
    assert ensemble.risks_.tolist() == [0, 1]


@pytest.mark.parametrize("kind", [GibbsEnsemble, Hedge])
def test_a_member_must_predict_each_row(kind):
    class Lone:
        def predict(self, X):
            return np.zeros(1, int)

    with pytest.raises(ValueError, match="A Lone gave 1 predictions for"):
        kind([Lone()]).fit(np.arange(40.0)[:, None], np.arange(40) % 2)
