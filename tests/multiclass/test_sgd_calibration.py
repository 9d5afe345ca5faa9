"""The default logistic model's confidence matches its accuracy on new rows."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from benchmarks import datasets
from fastuml import MulticlassSGD
from fastuml._linear.sgd.temperature import fit_score_factor


def calibration_error(model, X, y):
    """The expected calibration error, over ten bins of confidence."""
    confidence = model.predict_proba(X).max(axis=1)
    excess = confidence - (model.predict(X) == y)
    return np.abs(np.bincount((10 * confidence).astype(int), excess)).sum() / len(y)


@pytest.mark.parametrize(("name", "accuracy"), [("banking77", 0.885), ("clinc150", 0.905)])
def test_separable_text(name, accuracy):
    X, y, *test = datasets.tfidf(name)
    model = MulticlassSGD("logistic", random_state=0).fit(X, y)
    assert calibration_error(model, *test) < 0.04
    assert model.score(*test) > accuracy


@pytest.mark.parametrize("n_classes", [2, 4])
def test_noisy_labels_on_many_columns(rng, n_classes):
    X = rng.normal(size=(8000, 300))
    y = (X[:, :n_classes] + 2 * rng.gumbel(size=(8000, n_classes))).argmax(axis=1)
    model = MulticlassSGD("logistic", random_state=0).fit(X[:2000], y[:2000])
    assert calibration_error(model, X[2000:], y[2000:]) < 0.07
    exact = MulticlassSGD("logistic", alpha=model.alpha_, random_state=0).fit(X[:2000], y[:2000])
    assert calibration_error(exact, X[2000:], y[2000:]) > 0.1


@pytest.mark.parametrize("factor", [0.2, 0.5, 2, 4])
def test_the_factor_minimises_the_log_loss(rng, factor):
    scores, weights = rng.normal(size=(4000, 5)), rng.random(4000)
    y = (factor * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    best = minimize_scalar(lambda t: -weights @ log_softmax(t * scores, 1)[np.arange(4000), y])
    assert fit_score_factor(scores, y, weights) == pytest.approx(best.x, rel=0.02)


def test_rows_without_the_rare_class_change_nothing(rng):
    scores = np.column_stack([np.zeros(1000), rng.normal(-7.5, 1, 1000)])
    assert fit_score_factor(scores, np.zeros(1000, int), None) == 1
