import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV

from fastuml import GaussianNB
from fastuml.costs import (
    CostMatrix,
    cost_matrix,
    cost_scorer,
    expected_cost,
    generalized_hinge,
    parse_cost,
)

LABELS = np.array(["a", "b", "c"])
VALUES = np.array([[0, 1, 2], [3, 0, 4], [5, 6, 0]])
FRAME = pd.DataFrame(VALUES, LABELS, LABELS)


@pytest.mark.parametrize(
    "cost",
    [
        VALUES,
        VALUES.tolist(),
        FRAME.loc[["c", "a", "b"], ["b", "c", "a"]],
        {"c": {"a": 5, "b": 6}, "b": {"c": 4, "a": 3, "b": 0}, "a": {"b": 1, "c": 2}},
        cost_matrix(
            "dcba", miss={"b": 3, "c": 5}, pairs={("a", "c"): 2, ("b", "c"): 4, ("c", "b"): 6}
        ),
    ],
)
def test_every_way_to_write_a_cost(rng, cost):
    assert_array_equal(parse_cost(cost, LABELS).select(LABELS).values, VALUES)
    (truth, guess), weights = rng.integers(3, size=(2, 50)), rng.random(50)
    expected = sum(w * VALUES[t, g] for t, g, w in zip(truth, guess, weights, strict=True))
    result = expected_cost(LABELS[truth], LABELS[guess], cost, sample_weight=weights)
    assert result == pytest.approx(expected / weights.sum())


def test_actions_keep_their_type_beside_the_labels():
    cost = cost_matrix([2, 1, 2], actions={"ask": {1: 0.1, 2: 0.4}})
    assert cost.outcomes.tolist() == [1, 2, "ask"]
    assert cost[2, "ask"] == 0.4
    assert expected_cost([1, 2, 2, 2], ["ask", "ask", 1, 2], cost) == pytest.approx(1.5 / 4)
    assert pickle.loads(pickle.dumps(cost)) == cost


def test_a_large_cost_prints_in_short():
    lines = repr(cost_matrix(range(100))).splitlines()
    assert len(lines) == 12
    assert lines[0].startswith("true \\ predicted")


def edited(row, column, value):
    values = VALUES.astype(float)
    values[row, column] = value
    return values


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        (edited(0, 1, np.nan), r"cost\['a', 'b'\] is nan"),
        (edited(2, 1, np.inf), r"cost\['c', 'b'\] is inf"),
        (edited(1, 2, -1), r"cost\['b', 'c'\] is -1.0: .*negative"),
        (edited(1, 1, 2), r"cost\['b', 'b'\] is 2.0: the diagonal"),
        (VALUES[:2, :2], r"shape \(2, 2\)"),
        (np.column_stack([VALUES, [1, 1, 1]]), "extra actions"),
        (FRAME.iloc[:2, :2], "label 'c'"),
        (FRAME.iloc[:, :2], r"cost\['a', 'c'\] is missing"),
        (FRAME.iloc[[0, 1, 1]], "'b' twice"),
        (FRAME.replace(4, np.nan), r"cost\['b', 'c'\]"),
        ({"a": 1}, "true: {predicted: cost}"),
    ],
)
def test_a_bad_cost_is_named(cost, message):
    with pytest.raises(ValueError, match=message):
        expected_cost(LABELS, LABELS, cost)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"miss": {"z": 2}}, "miss names 'z'"),
        ({"pairs": {("a", "z"): 2}}, "pairs names 'z'"),
        ({"pairs": {("a", "a"): 2}}, "diagonal"),
        ({"pairs": {"ab": 2}}, r"\(true, predicted\)"),
        ({"actions": {"a": 2}}, "'a' twice"),
        ({"actions": {"ask": {"a": 1}}}, r"cost\['b', 'ask'\]"),
    ],
)
def test_cost_matrix_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        cost_matrix(LABELS, **options)


def test_an_array_is_never_matched_to_the_wrong_labels():
    with pytest.raises(ValueError, match="shape"):
        expected_cost(["b"], ["c"], VALUES)
    assert expected_cost(["b"], ["c"], VALUES, labels=LABELS) == 4
    with pytest.raises(ValueError, match="one type"):
        expected_cost([1, 2], ["1", "2"])


def test_the_scorer_works_in_a_search_and_on_a_fold_that_lacks_a_class():
    X, y = np.zeros((12, 1)), np.tile(LABELS, 4)
    search = GridSearchCV(DummyClassifier(strategy="constant"), {"constant": list("abc")}, cv=2)
    search.set_params(scoring=pickle.loads(pickle.dumps(cost_scorer(VALUES)))).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], -VALUES.mean(axis=0))
    assert search.score(X[:1], ["b"]) == -4
    search.fit(X, y, sample_weight=np.tile([1, 0, 0], 4))
    assert_allclose(search.cv_results_["mean_test_score"], -VALUES[0])


def test_the_hinge_is_its_formula_and_bounds_the_cost(rng):
    scores, y = rng.normal(scale=3, size=(100, 3)), rng.integers(3, size=100)
    losses = generalized_hinge(scores, LABELS[y], FRAME)
    expected = [
        max(VALUES[t, k] + s[k] - s[t] for k in range(3)) for s, t in zip(scores, y, strict=True)
    ]
    assert_allclose(losses, expected)
    assert (losses >= VALUES[y, scores.argmax(axis=1)]).all()
    assert_allclose(generalized_hinge([0.3, 0.3, 2], ["no", "yes", "yes"]), [1.3, 0.7, 0])


def test_the_hinge_ties_scores_to_their_labels(rng):
    scores, y = rng.normal(size=(20, 3)), rng.choice(LABELS, size=20)
    expected = generalized_hinge(scores, y, VALUES)
    backwards = CostMatrix(VALUES[::-1, ::-1], LABELS[::-1])
    assert_array_equal(generalized_hinge(scores, y, backwards), expected)
    frame = pd.DataFrame(scores, columns=LABELS)[["c", "a", "b"]]
    assert_array_equal(generalized_hinge(frame, y, VALUES), expected)


def test_scoring_the_error_rate_counts_an_action_as_an_error():
    class Asks:
        classes_ = LABELS

        def predict(self, X):
            return ["a", "ask"]

    assert cost_scorer(None)(Asks(), [[0], [0]], ["a", "b"]) == -0.5


def test_miss_may_be_a_series():
    assert cost_matrix(LABELS, miss=pd.Series({"c": 3, "a": 2})) == cost_matrix(
        LABELS, miss={"a": 2, "c": 3}
    )


def test_the_scorer_gets_routed_weights():
    X, y, weights = np.zeros((12, 1)), np.tile(LABELS, 4), np.tile([1, 0, 0], 4)
    with config_context(enable_metadata_routing=True):
        model = DummyClassifier(strategy="constant").set_fit_request(sample_weight=False)
        search = GridSearchCV(model, {"constant": list("abc")}, scoring=cost_scorer(VALUES), cv=2)
        search.fit(X, y, sample_weight=weights)
    assert_allclose(search.cv_results_["mean_test_score"], -VALUES[0])


@pytest.mark.parametrize("cost", [[[0, 9], [1, 0]], cost_matrix(["no", "yes"], miss={"no": 9})])
def test_the_scorer_tunes_a_threshold(rng, cost):
    X = rng.normal(size=(3000, 1))
    y = np.where(2 * X[:, 0] + rng.logistic(size=3000) > 0, "yes", "no")
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=cost_scorer(cost), cv=2)
    assert tuned.fit(X, y).best_threshold_ == pytest.approx(0.9, abs=0.05)


def test_a_labelled_cost_inside_bagging_gives_the_way_out(rng):
    X, y = rng.normal(size=(60, 2)), np.tile(LABELS, 20)
    with pytest.raises(ValueError, match=r"np\.asarray\(cost\)"):
        BaggingClassifier(GaussianNB(cost=FRAME), 2).fit(X, y)
    assert BaggingClassifier(GaussianNB(cost=np.asarray(FRAME)), 2).fit(X, y).predict(X).size == 60
