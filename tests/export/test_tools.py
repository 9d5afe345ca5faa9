"""The ordinary calls of MLflow and SHAP, on local files. Each test skips without its package."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastuml import BoostedClassifier, MulticlassSGD, Ridge, learn, trusted_types
from tests.workflow.problems import WITH_ACTION, checkerboard, frame

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow", "ignore:::shap")


@pytest.fixture
def mlflow(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("mlflow")


@pytest.mark.parametrize(("make", "cost"), [(frame, WITH_ACTION), (checkerboard, None)])
def test_mlflow_saves_and_serves_a_model(make, cost, mlflow):
    X, y = make(400)
    model = learn(X, y, cost=cost).model
    mlflow.sklearn.save_model(
        model,
        "model",
        input_example=X[:5],
        skops_trusted_types=trusted_types(),
        pip_requirements=["fastuml-learn"],  # finding them takes a process of its own
    )
    assert_array_equal(mlflow.pyfunc.load_model("model").predict(X), model.predict(X))
    assert_array_equal(mlflow.sklearn.load_model("model").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "fit", [lambda X, y: learn(X, y).model, BoostedClassifier(random_state=0).fit]
)
def test_shap_explains_probabilities(fit):
    shap = pytest.importorskip("shap")
    X, y = checkerboard(600)
    model = fit(X, y)
    found = shap.Explainer(model.predict_proba, X[:50])(X[50:70])
    assert_allclose(found.base_values + found.values.sum(axis=1), model.predict_proba(X[50:70]))
    sizes = abs(found.values[..., 1]).mean(axis=0)
    assert sizes[2] < sizes[:2].min() / 3


@pytest.mark.parametrize(
    ("model", "n_classes"), [(Ridge(), 3), (MulticlassSGD(), 2), (MulticlassSGD(), 3)]
)
def test_shap_reads_the_weights_of_a_linear_model(model, n_classes, rng):
    shap = pytest.importorskip("shap")
    X = rng.normal(size=(100, 4))
    model.fit(X, X[:, :n_classes].argmax(axis=1))
    found = shap.Explainer(model, X)(X[:9])
    totals = found.base_values + found.values.sum(axis=1)
    totals = totals[:, 1] - totals[:, 0] if n_classes == 2 else totals
    assert_allclose(totals, getattr(model, "decision_function", model.predict)(X[:9]), atol=1e-5)
