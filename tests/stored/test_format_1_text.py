"""`BagOfWords` and naive Bayes as release 0.1.0 stored them, beside that release's answers."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastuml import certify


@pytest.fixture
def stored():
    return pickle.loads(Path(__file__).with_name("format-1-text.pickle").read_bytes())


@pytest.mark.parametrize("name", ["learned", "hashed_unfitted", "given"])
def test_a_vectorizer_keeps_its_tokens(stored, name):
    model, counts = stored["words"][name]
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_array_equal(each.transform(stored["documents"]).toarray(), counts)


@pytest.mark.parametrize(
    "name", ["multinomial", "bernoulli", "complement", "gaussian", "categorical"]
)
def test_naive_bayes_predicts_goes_on_and_knows_its_rows(stored, name):
    model, X, y, probabilities, after_a_batch = stored["bayes"][name]
    assert_allclose(model.predict_proba(X), probabilities)
    assert_allclose(model.partial_fit(X[:9], y[:9]).predict_proba(X), after_a_batch)
    with pytest.raises(ValueError, match="fitted on"):
        certify(pickle.loads(pickle.dumps(model)), X, y)
