"""Fold models, which share their counts and a path of `alpha`, equal refitted ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fastuml._core.decisions import softmax
from fastuml._data.dataset import check_dataset
from fastuml.costs import cost_matrix
from fastuml.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB


def assert_equal_to_refits(models, X, y, weights):
    kind, train, test = type(models[0]), np.arange(250), np.arange(250, 300)
    data = check_dataset(X, y, "classification", weights)
    fold = data.view(train, [data.view(rows) for rows in np.array_split(train, 2)])
    fitted = list(kind._fit_each(models, fold.through(kind._check_features)))
    methods = "_scores", "_decide", "predict"
    answers = (kind._apply_each(fitted, method, X[test]) for method in methods)
    for model, scores, choices, labels in zip(models, *answers, strict=True):
        refit = clone(model).fit(X[train], y[train], weights[train])
        assert_allclose(softmax(scores, log=True), refit.predict_log_proba(X[test]), atol=1e-9)
        assert_array_equal(labels, refit.predict(X[test]))
        assert_array_equal(refit._outcomes[choices], labels)


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csr_array])
def test_a_path_of_gaussian_models(store, rng):
    X, y = rng.normal(size=(300, 5)) * [1, 1e6, 1e-6, 0, 3], rng.integers(4, size=300)
    models = [GaussianNB(var_smoothing=share) for share in (0, 0.1, 10)]
    models.append(GaussianNB(priors=[0.1, 0.3, 0.6, 0]))
    assert_equal_to_refits(models, store(X + np.outer(y, [1, 0, 0, 0, 1])), y, rng.random(300))


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
def test_any_storage(Model, store, counts):
    X, y, weights = counts
    y[-1] = 99  # a class that the fold lacks
    cost = cost_matrix(np.unique(y), miss={2: 5})
    assert_equal_to_refits([Model(), Model(cost=cost)], store(X), y, weights)


@pytest.mark.parametrize(
    "model",
    [
        BernoulliNB(),
        BernoulliNB(absent_words=False, binarize=0.5),
        ComplementNB(),
        ComplementNB(norm=True),
        MultinomialNB(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("alphas", [np.geomspace(0.01, 2, 14), (0, 1)])
def test_wide_sparse_rows(model, alphas, counts, rng):
    X, y, weights = counts
    X = sparse.hstack([X, sparse.random_array((300, 9000), density=0.002, random_state=rng)], "csr")
    assert_equal_to_refits([clone(model).set_params(alpha=a) for a in alphas], X, y, weights)


@pytest.mark.parametrize("Model", [BernoulliNB, ComplementNB, MultinomialNB])
def test_sparse_weights_differ_from_the_dense_by_what_classes_share(Model, counts):
    X, y, _ = counts
    model = Model(alpha=0.3).fit(X[:12], y[:12])
    gains, slopes = model._sparse_coef()
    assert_array_equal(gains != 0, model.feature_count_ > 0)
    assert_allclose(np.ptp(gains + slopes[:, None] - model.coef_, axis=0), 0, atol=1e-6)
