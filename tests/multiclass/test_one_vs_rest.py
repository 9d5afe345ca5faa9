import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml import cross_validate
from fastuml.multiclass import MulticlassSGD, OneVsRest
from tests.reference import svm as reference

IRIS = load_iris(return_X_y=True)


class Echo(ClassifierMixin, BaseEstimator):
    """Fitted to the identity matrix, member k says yes where column k is positive."""

    def fit(self, X, y):
        self.column_, self.classes_ = y.argmax(), np.arange(2)
        return self

    def predict(self, X):
        return np.asarray(X)[:, self.column_] > 0


def _expected_failures(model):
    if model.estimator is not None:
        return {}
    reason = "SGD takes one long step for a weighted row, and several for its copies."
    return {f"check_sample_weight_equivalence_on_{s}_data": reason for s in ("dense", "sparse")}


@parametrize_with_checks(
    [OneVsRest(), OneVsRest(LogisticRegression(tol=1e-12, solver="newton-cholesky"))],
    expected_failed_checks=_expected_failures,
)
@pytest.mark.filterwarnings("ignore:::sklearn.linear_model")
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_features", "n_classes"), [(5, 2), (40, 3), (6, 21)])
def test_one_pass_equals_a_loop_over_classes(rng, storage, n_features, n_classes):
    X = rng.normal(size=(90, n_features)) * (rng.random((90, n_features)) < 0.6)
    y, weights = np.arange(90) % n_classes, rng.uniform(0.5, 2, 90)
    model = OneVsRest(alpha=0, learning_rate=0.07, epochs=3, shuffle=False)
    model.fit(storage(X), y, weights)
    coef, intercept = reference.one_vs_rest_sgd(X, y, 0.07, 3, weights)
    np.testing.assert_allclose(model.coef_, coef, atol=1e-10)
    np.testing.assert_allclose(model.intercept_, intercept, atol=1e-10)


def test_it_nears_the_optimum_of_the_stated_objective():
    X, y = IRIS
    model, found, best = OneVsRest(alpha=0.05, epochs=300, random_state=0).fit(X, y), 0, 0
    for k in range(3):
        # As two classes, the weights are ±w/2, whose squared norm is half that of w.
        binary, halves = (y == k).astype(int), np.array([-0.5, 0.5])
        problem = X, binary, reference.row_costs(binary), 0.1
        ours = np.outer(halves, model.coef_[k]), halves * model.intercept_[k]
        found += reference.objective(*problem, *ours)
        best += reference.objective(*problem, *reference.optimum(*problem))
    assert best <= found <= 1.05 * best


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_defaults_need_no_scaler(load):
    X, y = load(return_X_y=True)
    assert OneVsRest(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("member", [LogisticRegression(max_iter=999), RidgeClassifier()])
def test_wrapping_equals_scikit_learn(member, n_classes):
    X, y = (part[-50 * n_classes :] for part in IRIS)
    ours, theirs = OneVsRest(member).fit(X, y), OneVsRestClassifier(member).fit(X, y)
    for method in ("predict", "decision_function", "predict_proba"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(ours, method):
            np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X))


def test_yes_or_no_members_tie_to_the_first_class():
    model = OneVsRest(Echo()).fit(np.eye(3), ["a", "b", "c"])
    assert model.predict([[0, 0, 1], [0, 1, 1], [1, 1, 1], [0, 0, 0]]).tolist() == list("cbaa")


def test_probabilities_survive_extreme_scores():
    model = OneVsRest(LogisticRegression()).fit(np.eye(3), [0, 1, 2])
    for member, coef in zip(model.estimators_, np.eye(3), strict=True):
        member.coef_, member.intercept_ = coef[None], np.zeros(1)
    scores = np.array([[-900, -800, -1000], [50, 60, -5], [800, 700, 900]])
    probabilities, logarithms = model.predict_proba(scores), model.predict_log_proba(scores)
    np.testing.assert_allclose(probabilities[0], softmax(scores[0]))
    np.testing.assert_allclose(logarithms[0], [-100, 0, -200], atol=1e-9)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    for choices in (model.predict(scores), probabilities.argmax(1), logarithms.argmax(1)):
        assert choices.tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    "member",
    [
        GaussianNB(),
        DecisionTreeClassifier(),
        SGDClassifier(loss="modified_huber"),
        MulticlassSGD("logistic"),
    ],
)
def test_probabilities_agree_with_predict(rng, member):
    model = OneVsRest(member, random_state=0).fit(*IRIS)
    X = rng.normal(size=(300, 4)) * rng.choice([1, 10, 1000], (300, 1))
    probabilities = model.predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(X))
    np.testing.assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))


def test_scores_decide_where_clipped_probabilities_tie():
    model = OneVsRest(SGDClassifier(loss="modified_huber"), random_state=0).fit(*IRIS)
    scores = np.column_stack([member.decision_function(IRIS[0]) for member in model.estimators_])
    assert (scores.max(axis=1) < -1).any()
    np.testing.assert_array_equal(model.predict(IRIS[0]), scores.argmax(axis=1))


def test_members_may_read_text_and_never_see_rows_of_weight_zero():
    documents, y = ["red apple", "blue sea", "green leaf"], ["fruit", "water", "plant"]
    model = OneVsRest(make_pipeline(CountVectorizer(), MultinomialNB())).fit(documents, y)
    assert model.predict(["the sea"]).tolist() == ["water"]
    X, y = IRIS
    model = OneVsRest(GaussianNB()).fit(np.where(y[:, None], X, np.nan), y, y > 0)
    assert model.classes_.tolist() == [1, 2]


def test_one_seed_gives_one_result_with_any_n_jobs():
    fits = [OneVsRest(SGDClassifier(), random_state=1, n_jobs=n).fit(*IRIS) for n in (1, 2)]
    np.testing.assert_array_equal(*(fit.decision_function(IRIS[0]) for fit in fits))


def test_a_refit_forgets_the_other_kind_of_member():
    model = OneVsRest(GaussianNB()).fit(*IRIS).set_params(estimator=None).fit(*IRIS)
    assert not hasattr(model, "estimators_")
    assert not hasattr(model, "predict_proba")


def test_built_in_parameters_are_not_ignored():
    with pytest.raises(ValueError, match="alpha is for the built-in members"):
        OneVsRest(GaussianNB(), alpha=1).fit(*IRIS)


def test_folds_pass_text_to_members_and_numbers_to_the_built_in_ones():
    documents, y = ["red apple", "blue sea", "green leaf"] * 5, ["fruit", "water", "plant"] * 5
    model = OneVsRest(make_pipeline(CountVectorizer(), MultinomialNB()))
    assert cross_validate(model, documents, y).validation_risk == 0
    X, y = load_wine(return_X_y=True)
    assert cross_validate(OneVsRest(random_state=0), X.tolist(), y).validation_risk < 0.06
