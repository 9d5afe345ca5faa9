"""Reports, calibrated models and searches as release 0.1.0 stored them, beside its answers."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastuml import GaussianNB, certify, cross_validate


@pytest.fixture
def stored():
    return pickle.loads(Path(__file__).with_name("format-1-workflow.pickle").read_bytes())


@pytest.mark.parametrize("name", ["mixed", "given", "copied texts", "regression"])
def test_a_report_predicts_prints_and_knows_its_rows(stored, name):
    first, X, y, predicted = stored["reports"][name]
    for report in (first, pickle.loads(pickle.dumps(first))):
        (assert_allclose if y is None else assert_array_equal)(report.model.predict(X), predicted)
        assert report.leaderboard[0].name in str(report)
        assert "<table" in report._repr_html_()
        if y is not None:
            with pytest.raises(ValueError, match="fitted on"):
                certify(report.model, X, y, cost=getattr(report.model[-1], "cost", None))
            assert len(clone(report.model).fit(X, y).predict(X)) == len(y)
        with pytest.raises(ValueError, match="Run learn again"):
            report.monitor()


@pytest.mark.parametrize("name", ["Calibrated", "RiskSearchCV"])
def test_a_wrapper_predicts_and_refits_alike(stored, name):
    (model, probabilities), X, y = stored["models"][name], stored["X"], stored["y"]
    assert_allclose(model.predict_proba(X), probabilities)
    assert model.n_features_in_ == 3
    assert_allclose(model.fit(X, y).predict_proba(X), probabilities, atol=0.1)


def test_an_unfitted_calibrator_keeps_its_slope(stored):
    assert stored["unfitted"].fit(stored["X"], stored["y"]).slope_ == 1


def test_a_validation_compares_with_a_new_one(stored):
    old, risk, error = stored["validation"]
    assert (old.validation_risk, old.standard_error) == pytest.approx((risk, error))
    new = cross_validate(GaussianNB(), stored["X"], stored["y"], groups=np.arange(60) // 2)
    assert new.compare(old).difference == pytest.approx(0)
