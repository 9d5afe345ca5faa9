"""SGD models that release 0.1.0 stored answer as they did then, and go on learning."""

import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.stored.stores import through_pickle

FILE = pickle.loads(Path(__file__).with_name("format-1-sgd.pickle").read_bytes())
FILE["wide"] = sparse.csr_array(FILE["wide"], (90, 8192))


def answer(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", FILE["models"])
def test_a_released_model_answers_the_same_and_goes_on(name):
    stored = FILE["models"][name]
    model, X, y = pickle.loads(zlib.decompress(stored["pickle"])), FILE[stored["X"]], FILE["y"]
    assert_allclose(answer(model, X), stored["answer"], atol=1e-4)
    assert_allclose(answer(through_pickle(model), X), stored["answer"], atol=1e-4)
    if not hasattr(model, "partial_fit"):
        return
    accuracy = model.score(X, y)
    for rows in np.split(np.arange(90), 3):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X, y) > accuracy - 0.05
    assert not np.allclose(answer(model, X), stored["answer"])
    if "next answer" in stored:
        assert_allclose(answer(model, X), stored["next answer"], atol=1e-9)
