"""Probabilities, costs, actions and parameters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from benchmarks.datasets import blobs
from fastuml.costs import cost_matrix, expected_cost
from fastuml.multiclass import MulticlassSGD
from tests.reference.sgd import softmax

X6, y6 = [[1, 0], [2, 0], [0, 1], [0, 2], [-1, -1], [-2, -2]], [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_knowing_the_costs_lowers_the_cost(loss):
    X, y, X_test, y_test = blobs(4000, 3, 6)
    cost = cost_matrix(y, miss={0: 10, 3: 10})
    aware, blind = (
        expected_cost(
            y_test, MulticlassSGD(loss, cost=c, random_state=0).fit(X, y).predict(X_test), cost
        )
        for c in (cost, None)
    )
    assert aware < {"hinge": 0.95, "logistic": 0.8}[loss] * blind


def test_logistic_takes_the_action_of_least_expected_cost():
    X, y, X_test, y_test = blobs(2000, 3, 6)
    cost = cost_matrix(y, miss={0: 3}, actions={"ask": 0.2})
    model = MulticlassSGD("logistic", cost=cost, random_state=0).fit(X, y)
    blind = MulticlassSGD("logistic", random_state=0).fit(X, y)
    probabilities = model.predict_proba(X_test)
    assert_array_equal(probabilities, blind.predict_proba(X_test))
    assert_allclose(probabilities, softmax(model.decision_function(X_test)))
    expected = [[*range(6), "ask"][a] for a in (probabilities @ cost.values).argmin(axis=1)]
    assert model.predict(X_test).tolist() == expected
    assert "ask" in expected
    assert model.score(X_test, y_test) == np.mean(
        [a == b for a, b in zip(expected, y_test, strict=True)]
    )


def test_extreme_scores_give_probabilities():
    model = MulticlassSGD("logistic").fit(X6, y6)
    model.coef_, model.intercept_ = np.zeros((3, 2)), [-900, -800, -1000]
    assert_allclose(model.predict_proba([[0, 0]]), [[0, 1, 0]], atol=1e-40)
    assert_allclose(model.predict_log_proba([[0, 0]]), [[-100, 0, -200]], atol=1e-12)


def test_replaced_weights_of_the_wrong_shape_are_refused():
    model = MulticlassSGD().fit(X6, y6)
    model.coef_ = model.coef_[:, :1]
    with pytest.raises(ValueError, match=r"coef_ .* \(3, 2\)"):
        model.predict(X6)


def test_two_classes_keep_two_rows_of_weights():
    model = MulticlassSGD().fit(X6[:4], y6[:4])
    scores = X6 @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(X6), scores[:, 1] - scores[:, 0], atol=1e-12)


def test_only_logistic_has_probabilities():
    assert not hasattr(MulticlassSGD(), "predict_proba")


def test_row_costs_in_a_frame_are_read_by_label(rng):
    costs = rng.random((6, 3)) * (1 - np.eye(3)[y6])
    by_position = MulticlassSGD(random_state=0).fit(X6, y6, sample_cost=costs)
    by_label = MulticlassSGD(random_state=0).fit(X6, y6, sample_cost=pd.DataFrame(costs)[[2, 0, 1]])
    assert_array_equal(by_label.coef_, by_position.coef_)


def test_verbose_shows_progress(capsys):
    MulticlassSGD(epochs=7, verbose=True).fit(X6, y6)
    assert "7/7" in capsys.readouterr().err


def test_a_model_too_large_is_refused():
    X = sparse.csr_array((4000, 2**30))
    with pytest.raises(MemoryError, match=r"2,000 classes × 1,073,741,824 features needs .* GiB"):
        MulticlassSGD().fit(X, np.arange(4000) // 2)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"loss": "log"}, {}, "loss must be one of"),
        ({"penalty": None}, {}, "penalty must be one of"),
        ({"alpha": -1}, {}, "alpha"),
        ({"alpha": np.nan}, {}, "alpha"),
        ({"epochs": 0}, {}, "epochs"),
        ({"learning_rate": "optimal"}, {}, "learning_rate"),
        ({"average": 10}, {}, "average"),
        ({"n_jobs": 0}, {}, "n_jobs"),
        ({"class_weight": {"0": 2}}, {}, "class_weight names '0'"),
        ({"loss": "perceptron", "alpha": 0.1}, {}, "perceptron"),
        ({"loss": "perceptron", "penalty": "l1"}, {}, "perceptron"),
        ({"loss": "perceptron", "cost": 1 - np.eye(3)}, {}, "perceptron"),
        ({"feature_groups": [0, 0]}, {}, "penalty='group'"),
        ({"feature_groups": [0], "penalty": "group"}, {}, "1 labels for 2 features"),
        ({"loss": "hinge", "cost": cost_matrix(y6, actions={"ask": 0.3})}, {}, "'ask'.*logistic"),
        ({"cost": 1 - np.eye(3)}, {"sample_cost": 1 - np.eye(3)[y6]}, "not both"),
        ({"loss": "logistic"}, {"sample_cost": 1 - np.eye(3)[y6]}, "loss='hinge'"),
        ({}, {"sample_cost": np.ones((6, 3))}, "0 for the true class, but row 0"),
        ({}, {"sample_cost": np.eye(3)[y6] - 1}, "negative cost at row 0, column 1"),
        ({}, {"sample_cost": np.zeros((6, 2))}, r"\(6, 3\)"),
        ({}, {"coef_init": np.zeros((2, 3))}, r"coef_init must have shape \(3, 2\)"),
        ({"fit_intercept": False}, {"intercept_init": np.ones(3)}, "fit_intercept"),
        ({}, {"sample_weight": [1, 1, 0, 0, 0, 0]}, "1 class"),
    ],
)
def test_bad_or_contradictory_arguments(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        MulticlassSGD(**options).fit(X6, y6, **arguments)
