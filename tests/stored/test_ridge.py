"""Ridge models that release 0.1.0 pickled, with their rows, targets and predictions."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

STORED = pickle.loads(Path(__file__).with_name("format-1-ridge.pickle").read_bytes())


@pytest.mark.parametrize("name", STORED["fitted"])
def test_it_predicts_the_same_and_equals_a_new_fit(name):
    model, X, y, predicted = STORED["fitted"][name]
    for same in (model, pickle.loads(pickle.dumps(model)), clone(model).fit(X, y)):
        assert_allclose(same.predict(X), predicted, rtol=1e-9, strict=True)


def test_rows_cannot_be_added_without_statistics():
    model, X, y, _ = STORED["fitted"]["plain"]
    with pytest.raises(ValueError, match="kept no statistics"):
        model.merge(model)
    assert not hasattr(model, "partial_fit")
    assert STORED["unfitted"].partial_fit(X, y).alpha == 2
