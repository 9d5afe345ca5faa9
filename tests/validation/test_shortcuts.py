"""Every shortcut gives the answers of a clone that is fitted on a copy of the training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fastuml.costs import cost_matrix
from fastuml.multiclass import MulticlassSGD, MulticlassSVM, OneVsRest
from fastuml.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from fastuml.ridge import Ridge
from fastuml.text import BagOfWords
from fastuml.validation import Validator, cross_validate

LABELS = np.array(["ant", "bee", "cat", "dog"])
COST = cost_matrix(LABELS, miss={"bee": 4.3}, actions={"ask": 0.37})
ALPHAS = np.geomspace(1e-4, 30, 14)  # more than one pass of the kernel takes
SPLITS = {"folds": 4, "overlapping": ShuffleSplit(2, train_size=0.5, random_state=0)}


def counts(n_rows=240, n_words=150):
    """One class has a single row, so some training folds lack it."""
    rng = np.random.default_rng(0)
    codes = np.append(rng.integers(1, 4, n_rows - 1), 0)
    rates = rng.gamma(0.3, 0.5, (4, n_words)) + 0.01
    return rng.poisson(rates[codes]).astype(float), LABELS[codes]


def some_weights(n_rows):
    return np.random.default_rng(1).choice([0, 0.5, 1.3, 2], n_rows)


def assert_like_refitting(models, X, y, method, cv=4, weights=None, tolerance=1e-8):
    validator = Validator(X, y, cv=cv, sample_weight=weights, n_jobs=2)
    answers = validator.predict(models, method)
    for model, by_fold in zip(models, answers, strict=True):
        for (train, test), got in zip(validator.folds, by_fold, strict=True):
            extra = {} if weights is None else {"sample_weight": weights[train]}
            fitted = clone(model).fit(X[train], y[train], **extra)
            wanted = getattr(fitted, "_scores" if method == "scores" else method)(X[test])
            if wanted.dtype.kind != "f":
                assert got.tolist() == wanted.tolist()
                continue
            if hasattr(fitted, "classes_"):
                known = np.isin(np.unique(y), fitted.classes_)
                assert (got[:, ~known] == -np.inf).all()
                got = got[:, known]
            if method == "scores":  # they are defined up to a constant a row
                got, wanted = (each - each[:, :1] for each in (got, wanted))
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("method", ["predict", "predict_log_proba", "scores"])
@pytest.mark.parametrize("form", ["dense", "counts", "weighted", "fractions"])
@pytest.mark.parametrize(
    "model",
    [
        MultinomialNB(),
        MultinomialNB(fit_prior=False, cost=COST),
        ComplementNB(),
        ComplementNB(norm=True),
        BernoulliNB(binarize=0.3),
        BernoulliNB(absent_words=False),
    ],
    ids=lambda model: f"{model}"[:28],
)
def test_counting_models_along_alpha(model, form, method):
    X, y = counts(n_words=40 if form == "dense" else 400)
    if form == "fractions":
        X = (X * np.random.default_rng(2).choice([0.3, 0.7], X.shape)).astype(np.float32)
    X = X if form == "dense" else sparse.csr_array(X)
    models = [clone(model).set_params(alpha=alpha) for alpha in ALPHAS]
    weights = some_weights(len(y)) if form == "weighted" else None
    assert_like_refitting(models, X, y, method, cv=3, weights=weights)


@pytest.mark.parametrize("cv", SPLITS.values(), ids=SPLITS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_mixture_of_naive_bayes_models(container, cv):
    X, y = counts(n_words=12)
    models = [
        MultinomialNB(alpha=0),
        MultinomialNB(alpha=np.linspace(0.1, 2, 12)),
        BernoulliNB(),
        BernoulliNB(binarize=1, cost=COST),
        ComplementNB(alpha=0.5),
        GaussianNB(),
        GaussianNB(var_smoothing=0.1),
    ]
    assert_like_refitting(models, container(X), y, "predict_log_proba", cv, some_weights(len(y)))


@pytest.mark.parametrize("cv", SPLITS.values(), ids=SPLITS)
def test_categories_that_only_held_out_rows_have(cv):
    X, y = counts(n_words=5)
    X[7, 0] = 40
    models = [CategoricalNB(alpha=0.1), CategoricalNB(), CategoricalNB(cost=COST)]
    for table in (X, X.astype(str)):
        assert_like_refitting(models, table, y, "predict_log_proba", cv)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_linear_classifiers(container, weighted):
    X, y = counts(n_words=30)
    X = container(X * np.random.default_rng(3).uniform(1, 2, X.shape))
    models = [
        MulticlassSGD(random_state=np.random.RandomState(0), epochs=4),
        MulticlassSGD(random_state=0, epochs=4, class_weight="balanced", penalty="l1"),
        MulticlassSGD("logistic", cost=COST, random_state=0, epochs=4),
        MulticlassSVM(random_state=0, alpha=0.3),
        OneVsRest(random_state=0, epochs=4),
    ]
    weights = some_weights(len(y)) if weighted else None
    assert_like_refitting(models, X, y, "scores", 3, weights, tolerance=1e-6)
    assert_like_refitting(models[2:3], X, y, "predict", 3, weights)


@pytest.mark.parametrize("n_alphas", [1, 3, 9])
@pytest.mark.parametrize("shape", [(60, 5), (30, 50)], ids=["tall", "wide"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("cv", SPLITS.values(), ids=SPLITS)
def test_ridge(cv, container, shape, n_alphas):
    rng = np.random.default_rng(0)
    X = rng.normal(50, 1, shape)
    X[:, 1] = X[:, 0]
    Y = X[:, 2:4] + rng.normal(size=(len(X), 2))
    alphas = [0, *np.geomspace(0.01, 100, 8)][:n_alphas]
    models = [Ridge(alpha, fit_intercept=flag) for alpha in alphas for flag in (True, False)]
    assert_like_refitting(models, container(X), Y[:, 0], "predict", cv, tolerance=1e-6)
    assert_like_refitting(models, container(X), Y, "predict", cv, some_weights(len(X)), 1e-6)


def test_shortcuts_reach_through_a_pipeline_whose_steps_are_fitted_once_a_fold(monkeypatch):
    X, y = counts()
    words = np.array([f"w{j}" for j in range(X.shape[1])])
    documents = np.array([" ".join(words.repeat(row.astype(int))) for row in X], object)
    models = [
        make_pipeline(BagOfWords(min_df=2), *middle, last)
        for middle in ([], [TfidfTransformer()])
        for last in (MultinomialNB(alpha=0.1), MultinomialNB(), MulticlassSGD(random_state=0))
    ]
    assert_like_refitting(models, documents, y, "predict")

    fits, fit_transform = [], BagOfWords.fit_transform
    monkeypatch.setattr(BagOfWords, "fit_transform", lambda *a: fits.append(1) or fit_transform(*a))
    validator = Validator(pd.Series(documents, index=np.arange(len(y))[::-1]), y, n_jobs=2)
    results = validator.validate(models)
    validator.diagnose(models[3], validation=results[3], refit_steps=False)
    assert len(fits) == 5


def test_a_step_that_changes_its_columns_is_refused_before_any_kernel():
    widen = FunctionTransformer(lambda X: sparse.csr_array(np.ones((len(X), 1000 // len(X)))))
    with pytest.raises(
        ValueError, match=r"In fold 0.*20 features, but MultinomialNB is expecting 5"
    ):
        cross_validate(make_pipeline(widen, MultinomialNB()), *counts())


def test_words_and_classes_that_only_held_out_rows_have():
    X, y = sparse.csr_array([[1.0, 2], [0, 0], [0, 0], [0, 0]]), LABELS[[0, 1, 2, 2]]
    models = [MultinomialNB(), BernoulliNB(), ComplementNB()]
    assert_like_refitting(models, X, y, "predict_log_proba", "loo")


def test_long_rows_of_words_that_every_class_has():
    X, y = counts(60, 700)
    X = sparse.csr_array(X + np.random.default_rng(0).poisson(3, X.shape))
    models = [MultinomialNB(alpha=alpha) for alpha in ALPHAS[:7]]
    assert_like_refitting(models, X, y, "predict_log_proba")


def test_a_subclass_is_refitted():
    class Stubborn(MultinomialNB):
        def predict(self, X):
            return np.full(len(X), "bee")

    X, y = counts()
    assert cross_validate(Stubborn(), X, y).validation_risk == pytest.approx(np.mean(y != "bee"))
