"""Certificates and ensembles that release 0.1.0 stored, with the answers that it gave."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from fastuml import certify


@pytest.fixture
def stored():
    return pickle.loads(Path(__file__).with_name("format-1-certificates.pickle").read_bytes())


@pytest.mark.parametrize("name", ["vote", "average", "text", "hedge"])
def test_an_ensemble_predicts_the_same_and_knows_its_training_rows(stored, name):
    (model, X, predicted), y = stored["models"][name], stored["y"]
    np.testing.assert_array_equal(model.predict(X), predicted)
    assert certify(model, X[200:], y[200:], cost=model.cost).is_checked
    with pytest.raises(ValueError, match="was fitted on"):
        certify(model, X[:200], y[:200], cost=model.cost)


def test_hedge_goes_on(stored):
    (hedge, X, _), y = stored["models"]["hedge"], stored["y"]
    np.testing.assert_allclose(
        hedge.partial_fit(X[200:], y[200:]).weights_, stored["hedge_weights"]
    )
    with pytest.raises(ValueError, match="Hedge was fitted on"):
        certify(hedge, X[200:], y[200:])


def test_certificates_print_the_same_claim(stored):
    for certificate, claim in stored["certificates"]:
        assert str(certificate).splitlines()[0] == claim
        assert json.loads(json.dumps(certificate.to_dict()))["upper"] == certificate.upper
    bounds, upper = stored["training_bounds"]
    assert bounds.upper == upper
    assert "400 training rows" in str(bounds)
