"""The published types open the results of validation too. tests/stored covers the estimators."""

import pytest

from fastuml import GaussianNB, cross_validate, diagnose, learning_curve
from tests.stored.stores import through_skops


@pytest.mark.parametrize("validate", [cross_validate, learning_curve, diagnose])
def test_a_result_of_validation(validate, rng):
    X = rng.normal(size=(200, 2))
    result = validate(GaussianNB(), X, X[:, 0] > 0)
    assert repr(through_skops(result)) == repr(result)
