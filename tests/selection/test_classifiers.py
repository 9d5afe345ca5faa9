"""The scorers of naive Bayes and the lookup table take the path that refitting takes."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import naive_bayes as theirs
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit

from benchmarks import datasets
from fastuml import naive_bayes as ours
from fastuml.costs import CostMatrix
from fastuml.selection import ForwardSelector, LookupTableClassifier, TopKSelector, _criterion
from tests.reference import selection as reference

PRICES = np.array([[0, 1.1, 4.3, 0.7], [2.3, 0, 1.7, 0.7], [7.1, 3.7, 0, 0.7]])
COST = CostMatrix(PRICES, [0, 1, 2], [3])
FOLDS = KFold(3, shuffle=True, random_state=0)

MODELS = [
    ours.MultinomialNB(alpha=0.3),
    ours.MultinomialNB(cost=COST),
    ours.ComplementNB(),
    ours.BernoulliNB(binarize=1),
    ours.BernoulliNB(cost=COST),
    ours.BernoulliNB(absent_words=False, class_prior=[0.2, 0.3, 0.5]),
    ours.GaussianNB(),
    ours.GaussianNB(cost=COST, var_smoothing=0.1),
    ours.CategoricalNB(),
    ours.CategoricalNB(cost=COST),
    LookupTableClassifier(),
    LookupTableClassifier(cost=COST),
    theirs.MultinomialNB(),
    theirs.ComplementNB(),
    theirs.BernoulliNB(),
    theirs.CategoricalNB(min_categories=20),
]


def counts(rng, n_rows=90, n_columns=5):
    codes = rng.integers(3, size=n_rows)
    return rng.poisson(rng.gamma(1, 0.8, (3, n_columns))[codes]).astype(float), codes


def refitted(model):
    return lambda X, codes, weights, X_test: clone(model).fit(X, codes, weights).predict(X_test)


@pytest.fixture
def no_refits(monkeypatch):
    monkeypatch.delattr(_criterion, "RefitScorer")


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("model", MODELS, ids=lambda m: f"{m.__module__[:7]}.{type(m).__name__}")
def test_equals_refitting(search, rng, model):
    (X, codes), weights = counts(rng), rng.uniform(0.5, 2, 90)
    splits = list(FOLDS.split(X))
    risk = reference.held_out_cost(refitted(model), X, codes, splits, PRICES, weights)
    search.check(risk, X, codes, model, weights=weights, cv=FOLDS, cost=COST)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("model", [*MODELS[:5], MODELS[6]], ids=lambda m: type(m).__name__)
def test_sparse_words(search, rng, model):
    X, codes = counts(rng, 200, 9)
    X *= rng.random(X.shape) < np.geomspace(0.02, 0.6, 9)
    cost = 1 - np.eye(3) if model.cost is None else PRICES
    weights = rng.uniform(0.5, 2, 200)
    risk = reference.held_out_cost(refitted(model), X, codes, list(FOLDS.split(X)), cost, weights)
    search.check(risk, sparse.csr_array(X), codes, model, weights=weights, cv=FOLDS, size=5)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("model", MODELS[:4], ids=lambda m: type(m).__name__)
def test_rare_words_with_equal_counts(rng, model):
    X, codes = counts(rng, 60, 40)
    X[:, 3:] = 2 * (rng.integers(60, size=37) == np.arange(60)[:, None])
    cost = 1 - np.eye(3) if model.cost is None else PRICES
    risk = reference.held_out_cost(refitted(model), X, codes, list(FOLDS.split(X)), cost, None)
    selector = TopKSelector(model, 40, cv=FOLDS, keep=[0, 1]).fit(sparse.csr_array(X), codes)
    risks = [risk([0, 1, column]) for column in selector.order_]
    assert np.diff(risks).min() > -1e-9


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize(
    "model", [MODELS[0], MODELS[7], MODELS[11]], ids=lambda m: type(m).__name__
)
@pytest.mark.parametrize("cv", ["train", LeaveOneOut(), ShuffleSplit(2, random_state=0)], ids=str)
def test_other_criteria(search, rng, model, cv):
    X, codes = counts(rng, 24, 3)
    codes[codes == 2], codes[0] = 1, 2  # a class that one training fold lacks
    splits = [2 * [np.arange(24)]] if cv == "train" else list(cv.split(X))
    risk = reference.held_out_cost(refitted(model), X, codes, splits, PRICES)
    options = {"criterion": cv} if cv == "train" else {"cv": cv}
    search.check(risk, X, codes, model, cost=COST, **options)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("model", [theirs.GaussianNB(), theirs.MultinomialNB()], ids=str)
def test_many_rows_without_weights(search, rng, model):
    X, codes = counts(rng, 1_000, 4)
    risk = reference.held_out_cost(refitted(model), X, codes, list(FOLDS.split(X)), 1 - np.eye(3))
    search.check(risk, X, codes, model, cv=FOLDS)


def test_scikit_learn_is_refitted_where_its_smoothing_differs(search, rng):
    codes = rng.integers(2, size=120)
    X = (rng.normal(size=(120, 5)) + codes[:, None] * [2, 1, 0.5, 1, 0]) * [1e-3, 1, 1e6, 1e3, 1]
    model = theirs.GaussianNB()
    risk = reference.held_out_cost(refitted(model), X, codes, list(FOLDS.split(X)), 1 - np.eye(2))
    search.check(risk, X, codes, model, cv=FOLDS)


@pytest.mark.parametrize("model", [ours.MultinomialNB(alpha=0), ours.ComplementNB(norm=True)])
def test_models_without_an_update_are_refitted(rng, model):
    X, codes = counts(rng, 40, 3)
    risk = reference.held_out_cost(refitted(model), X, codes, list(FOLDS.split(X)), 1 - np.eye(3))
    selector = ForwardSelector(model, cv=FOLDS).fit(X, codes)
    np.testing.assert_allclose(selector.risks_, reference.stepwise(risk, 3, 3)[1])


@pytest.mark.parametrize("cost", [None, COST], ids=["0-1", "costs"])
def test_lookup_table_equals_a_dictionary(rng, cost):
    (X, codes), weights = counts(rng, 200, 3), rng.integers(1, 4, 200).astype(float)
    predict = reference.table_model(1 - np.eye(3) if cost is None else PRICES)
    expected = predict(X[:120], codes[:120], weights[:120], X[120:])
    for form in (X, X - 0.5, X.astype(str)):
        model = LookupTableClassifier(cost=cost).fit(form[:120], codes[:120], weights[:120])
        assert model.predict(form[120:]).tolist() == expected


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("model", [ours.MultinomialNB(), ours.BernoulliNB()], ids=str)
def test_a_hundred_thousand_words(model):
    X, y, *_ = datasets.word_counts(1_500, 100_000, 4)
    selector = ForwardSelector(model, 4, cv=FOLDS, n_jobs=2).fit(X, y)
    risk = reference.held_out_cost(refitted(model), X, y, list(FOLDS.split(X)), 1 - np.eye(4))
    assert selector.risks_[-1] == pytest.approx(risk(sorted(selector.order_)))
    assert selector.risks_[-1] < selector.risks_[0] / 2
    assert (selector.order_ == ForwardSelector(model, 4, cv=FOLDS).fit(X, y).order_).all()
