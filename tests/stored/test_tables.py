"""Encoders that release 0.1.0 stored, with the features and row hashes that it gave."""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastuml._data.hashing import hash_rows

STORED = pickle.loads(Path(__file__).with_name("format-1-tables.pickle").read_bytes())
CASES = ["numbers", "numerals", "dates", "mixed"]


@pytest.mark.parametrize("name", CASES)
def test_a_released_encoder_gives_the_same_features(name):
    case = STORED[name]
    encoder = pickle.loads(pickle.dumps(pickle.loads(case["encoder"])))
    frame = pd.DataFrame(case["columns"])
    assert encoder.kinds_ == case["kinds"]
    assert encoder.get_feature_names_out().tolist() == case["names"]
    for rows in (frame, frame.to_dict("records")):
        features = sparse.csr_array(encoder.transform(rows)).toarray()
        assert_allclose(features, case["features"], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_rows_keep_their_hashes(name):
    assert_array_equal(hash_rows(pd.DataFrame(STORED[name]["columns"])), STORED[name]["hashes"])


def test_an_unfitted_encoder_opens():
    assert pickle.loads(STORED["unfitted"]).kinds == {"a": "text"}
