import numpy as np
import pytest

from fastuml import GaussianNB, payoff_matrix
from fastuml._core.estimator import is_native

X, y = np.arange(8.0)[:, None], np.repeat(["bad", "good"], 4)
PAYOFF = payoff_matrix({"good": {"lend": 1, "decline": 0}, "bad": {"lend": -5, "decline": 0}})


def test_decisions_that_are_not_classes_have_no_accuracy():
    with pytest.raises(ValueError, match="cost_scorer"):
        GaussianNB(cost=PAYOFF).fit(X, y).score(X, y)


def test_a_batch_with_an_amount_beyond_its_limit_is_refused():
    model = GaussianNB(cost=PAYOFF.per(0, up_to=7)).fit(X, y)
    with pytest.raises(ValueError, match="8 at row 7"):
        model.partial_fit(X + 1, y)
    assert model.class_count_.sum() == 8


def test_a_subclass_keeps_the_shortcuts_unless_it_overrides_a_public_method():
    class Extended(GaussianNB):
        def describe(self):
            return "naive Bayes"

    class Changed(GaussianNB):
        def predict(self, X):
            return super().predict(X)[::-1]

    assert is_native(Extended())
    assert not is_native(Changed())
