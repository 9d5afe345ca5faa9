"""OneVsRest with several labels a row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from fastuml import OneVsRest
from tests.reference.svm import one_vs_rest_sgd


def tagged(rng, n_rows=400, n_labels=5):
    X = rng.normal(size=(n_rows, 8))
    scores = X @ rng.normal(size=(8, n_labels)) + rng.logistic(scale=0.3, size=(n_rows, n_labels))
    return X, (scores > np.linspace(0, 5, n_labels)).astype(int)


@pytest.mark.parametrize("n_labels", [2, 5, 70])
@pytest.mark.parametrize("hold", [np.ndarray.tolist, np.bool_, pd.DataFrame, sparse.csc_array])
def test_each_label_is_a_binary_problem_of_its_own(rng, n_labels, hold):
    (X, Y), weights = tagged(rng, 60, n_labels), rng.random(60)
    model = OneVsRest(alpha=0, learning_rate=0.07, epochs=2, shuffle=False).fit(X, hold(Y), weights)
    for k in np.flatnonzero(Y.any(axis=0))[-4:]:
        coef, intercept = one_vs_rest_sgd(X, Y[:, k], 0.07, 2, weights)
        assert_allclose(model.decision_function(X)[:, k], X @ coef[1] + intercept[1], atol=1e-9)
    assert sparse.issparse(model.predict(X)) == sparse.issparse(hold(Y))


def test_the_defaults_are_as_good_as_an_exact_svm(rng):
    X, Y = tagged(rng, 4000, 12)
    ours, theirs = (
        f1_score(Y[2000:], model.fit(X[:2000], Y[:2000]).predict(X[2000:]), average="macro")
        for model in (OneVsRest(random_state=0), OneVsRestClassifier(LinearSVC()))
    )
    assert ours > theirs - 0.03


@pytest.mark.filterwarnings("ignore:Label")
def test_members_equal_scikit_learns_with_labels_that_never_vary(rng):
    X, Y = tagged(rng)
    Y[:, 1], Y[:, 3] = 0, 1
    ours, theirs = (
        kind(LogisticRegression()).fit(X, Y) for kind in (OneVsRest, OneVsRestClassifier)
    )
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    assert ours.score(X, Y) == theirs.score(X, Y) < 1


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, [[0, 1], [2, 0]], "2, where .* needs 0 or 1, at row 1, column 0"),
        ({}, [["a", "b"], ["c"]], "MultiLabelBinarizer"),
        ({}, [["a"], ["b", "c"]], "MultiLabelBinarizer"),
        ({}, [[0, 1]], "2 rows, but y has 1"),
        ({"class_weight": "balanced"}, [[0, 1], [1, 0]], "one label a row"),
    ],
)
def test_bad_matrices(options, y, message):
    with pytest.raises(ValueError, match=message):
        OneVsRest(**options).fit([[0], [1]], y)
