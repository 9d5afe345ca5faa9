"""Selectors, lookup tables, SVMs and LPs that release 0.1.0 stored, with the answers it gave."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastuml import certify

CASES = pickle.loads(Path(__file__).with_name("format-1-selection.pickle").read_bytes())


def opened(name):
    case = CASES[name]
    X = pd.DataFrame(case["X"]) if isinstance(case["X"], dict) else case["X"]
    return pickle.loads(case["model"]), X, case["y"]


@pytest.mark.parametrize("name", CASES)
def test_it_answers_as_it_did_and_can_be_stored_and_fitted_again(name):
    (model, X, y), subsets = opened(name), CASES[name]["subsets"]
    for copy in (model, pickle.loads(pickle.dumps(model))):
        answer = copy.transform(X) if subsets else copy.predict(X)
        assert np.asarray(answer).tolist() == CASES[name]["answer"]
        assert [copy.subset_at(step).tolist() for step in range(len(subsets))] == subsets
    names = set(vars(model))
    assert set(vars(model.fit(X, y))) >= names - {"_derived", "_reads_raw_rows"}


@pytest.mark.parametrize("name", ["table", "svm", "lp"])
def test_it_still_knows_its_training_rows(name):
    with pytest.raises(ValueError, match="fitted on"):
        certify(*opened(name))
