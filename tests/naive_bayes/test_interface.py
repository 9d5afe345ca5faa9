"""scikit-learn's conventions, bad input, and `top_features`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml.multiclass import MulticlassSGD
from fastuml.naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MultinomialNB,
    top_features,
)
from fastuml.text import BagOfWords

EYE = [[1, 0], [0, 1]]


@parametrize_with_checks(
    [BernoulliNB(), CategoricalNB(), ComplementNB(), GaussianNB(), MultinomialNB()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_containers_give_one_model_and_stay_unchanged(Model, counts):
    X, y, _ = counts
    expected = Model().fit(X, y).predict_proba(X)
    rows, columns = np.nonzero(np.ones_like(X))
    halves = np.repeat(X[:, ::-1].ravel() / 2, 2)
    messy = sparse.csr_array((halves, np.repeat(10 - columns, 2), np.arange(301) * 22), X.shape)
    stored_zeros = sparse.coo_array((X.ravel(), (rows, columns)))
    frame = pd.DataFrame(X).astype("Int64")
    for held in (X.tolist(), np.asfortranarray(X, np.uint8), frame, messy, stored_zeros):
        assert_allclose(Model().fit(held, y).predict_proba(held), expected, atol=1e-12)
    assert messy.nnz == 2 * X.size


def test_reordered_columns_are_refused(Model):
    frame = pd.DataFrame(EYE, columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        Model().fit(frame, [0, 1]).predict(frame[["b", "a"]])


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (MultinomialNB(), [[1, 0], [0, -2]], "-2 .* at row 1, column 1"),
        (ComplementNB(), sparse.csr_array([[1, 0], [-2, 0]]), "-2 .* at row 1, column 0"),
        (BernoulliNB(binarize=None), [[1, 3], [0, 1]], "3 .*binarize=None.* row 0, column 1"),
        (MultinomialNB(), [[1e308, 1e308], [0, 1]], "overflow"),
        (GaussianNB(), [[0, 1e200], [1, -1e200]], "column 1 of X overflows"),
        (MultinomialNB(alpha=-1), EYE, "alpha must be"),
        (MultinomialNB(alpha=[1, 2, 3]), EYE, "alpha has shape"),
        (BernoulliNB(alpha=[1, -2]), EYE, "alpha contains a negative"),
        (MultinomialNB(class_prior=[1]), EYE, "class_prior has shape"),
        (ComplementNB(class_prior=[0.9, 0.1], norm=True), EYE, "cannot be used with norm"),
        (GaussianNB(priors=[0.2, 0.2]), EYE, "sum to 1"),
        (CategoricalNB(min_categories=1.5), EYE, "min_categories must be an integer"),
    ],
)
def test_refusals(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, [0, 1])


@pytest.mark.parametrize("store", [np.array, sparse.csr_array, sparse.csc_array, pd.DataFrame])
@pytest.mark.parametrize("n_rows", [2, 40_000])
@pytest.mark.parametrize(
    ("model", "value"),
    [
        (MultinomialNB(), -1),
        (ComplementNB(), -1),
        (BernoulliNB(binarize=None), 2),
        (BernoulliNB(), np.nan),
        (MultinomialNB(), np.inf),
    ],
)
def test_predict_refuses_what_fit_refuses(model, value, n_rows, store):
    X = np.ones((n_rows, 2))
    X[1, 0] = value
    for method in (model.fit(EYE, [0, 1]).predict, model.predict_proba):
        with pytest.raises(ValueError, match="row 1, column 0"):
            method(store(X))


def test_an_unforced_alpha_is_reported():
    with pytest.warns(UserWarning, match="raises alpha"):
        MultinomialNB(alpha=0, force_alpha=False).fit(EYE, [0, 1])


def test_the_complement_model_uses_a_given_prior():
    model = ComplementNB(class_prior=[0.9, 0.1]).fit(EYE, [0, 1])
    assert_allclose(model.predict_proba([[1, 1], [0, 1]]), [[0.9, 0.1], [9 / 11, 2 / 11]])


@pytest.mark.parametrize("Model", [BernoulliNB, ComplementNB, MultinomialNB])
def test_public_weights_give_the_scores(Model, counts):
    X, y, _ = counts
    model, X = Model().fit(X, y), X > 0 if Model is BernoulliNB else X
    assert_allclose(X @ model.coef_.T + model.intercept_, model.predict_joint_log_proba(X))


@pytest.mark.parametrize("Model", [BernoulliNB, ComplementNB, GaussianNB, MultinomialNB])
def test_a_model_too_large_is_refused(Model):
    with pytest.raises(MemoryError, match=r"5,000 classes and 2,000,000,000 features needs .* GiB"):
        Model().fit(sparse.eye_array(5000, 2 * 10**9, format="csr"), np.arange(5000))


@pytest.mark.parametrize(
    "model",
    [
        BernoulliNB(),
        ComplementNB(),
        GaussianNB(),
        MultinomialNB(),
        MultinomialNB(alpha=0),
        MulticlassSGD(random_state=0),
        LogisticRegression(),
    ],
    ids=repr,
)
def test_top_features_skips_words_that_all_classes_share(model):
    documents = ["the the cat", "the the cat purrs", "the the dog", "the the dog barks"]
    pipeline = make_pipeline(BagOfWords(), model).fit(documents, ["c", "c", "d", "d"])
    expected = {"c": ["cat", "purrs"], "d": ["dog", "barks"]}
    assert top_features(pipeline, n=2) == expected
    assert top_features(model, pipeline[0].vocabulary_, n=2) == expected
    assert len(top_features(pipeline)["c"]) == 5


@pytest.mark.parametrize(
    "model",
    [BernoulliNB(alpha=0.01), GaussianNB(), MultinomialNB(alpha=0.01), RidgeClassifier(1e-4)],
    ids=repr,
)
def test_a_feature_of_two_rows_does_not_lead(model, rng):
    y = np.arange(2000) % 2
    X = np.c_[rng.random(2000) < 0.3 + 0.4 * y, np.isin(np.arange(2000), [1, 3]), np.ones(2000)]
    assert top_features(model.fit(X, y), ["cause", "rare", "one"], 1, X=X)[1] == ["cause"]


def test_top_features_refusals():
    with pytest.raises(ValueError, match="names has 1 entries, but the model has 2"):
        top_features(MultinomialNB().fit(EYE, [0, 1]), ["a"])
    with pytest.raises(TypeError, match="no weight for each class"):
        top_features(Ridge().fit(EYE, [0, 1]))
