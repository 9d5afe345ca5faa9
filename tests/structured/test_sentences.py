"""ChainTagger on sequences that are given one by one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import KFold, cross_val_score

from fastuml import ChainTagger, cross_validate


@pytest.fixture
def corpus(rng):
    tags = [list("abcabcab"[start:stop]) for start, stop in rng.integers([0, 3], [3, 9], (30, 2))]
    sentences = [
        [
            {"word": f"{tag}{rng.integers(3)}", "size": rng.random(), "is_a": tag == "a"}
            for tag in row
        ]
        for row in tags
    ]
    return [*sentences, []], [*tags, []]


def test_dicts_equal_dict_vectorizer(corpus):
    sentences, tags = corpus
    vectorizer = DictVectorizer()
    X = vectorizer.fit_transform(word for sentence in sentences for word in sentence)
    flat = ChainTagger(random_state=0).fit(X, np.concatenate(tags[:-1]), list(map(len, tags)))
    nested = ChainTagger(random_state=0).fit(sentences, tags)
    columns = [nested.vocabulary_[name] for name in vectorizer.feature_names_]
    assert_allclose(nested.coef_[:, columns], flat.coef_, atol=1e-8)
    assert nested.predict(sentences) == tags
    assert nested.predict([[{"word": "b1", "new": 1, "size": None}, {}]]) == [["b", "c"]]
    assert nested.predict([[]]) == [[]]


@pytest.mark.parametrize("hold", [np.asarray, np.ndarray.tolist, sparse.csr_array, pd.DataFrame])
def test_a_list_of_matrices_equals_lengths(rng, hold):
    X, y = rng.normal(size=(30, 3)), rng.integers(3, size=30)
    parts, labels = list(map(hold, np.split(X, [4, 20]))), np.split(y, [4, 20])
    flat = ChainTagger(random_state=0).fit(X, y, [4, 16, 10], [1, 2, 3])
    nested = ChainTagger(random_state=0).fit(parts, labels, sequence_weight=[1, 2, 3])
    assert_allclose(nested.coef_, flat.coef_, atol=1e-8)
    assert nested.score(parts, labels) == flat.score(X, y, [4, 16, 10])


def test_folds_hold_whole_sentences(corpus):
    sentences, tags = corpus
    assert cross_val_score(ChainTagger(random_state=0), sentences, tags, cv=KFold(3)).min() > 0.9
    assert cross_validate(ChainTagger(random_state=0), sentences, tags).validation_risk < 0.1


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[{"a": 1}, {"b": 1}]], [["x"]], {}, "Sequence 0 has 2 items"),
        ([[{"a": 1}, {"b": 1}]], ["x", "y"], {}, "1 sequences"),
        ([[{"a": 1}, "b"]], [["x", "y"]], {}, "Sequence 0 holds 'b'"),
        ([["a", "b"]], [["x", "y"]], {}, "Sequence 0 holds 'a'"),
        ([[{"a": 1}, {"b": np.nan}]], [["x", "y"]], {}, "'b' is nan"),
        ([[{"a": 1}, {"b": [1, 2]}]], [["x", "y"]], {}, r"'b' is \[1, 2\]"),
        ([[{"a": 1}, {"b": 1}]], [["x", "y"]], {"lengths": [2]}, "leave lengths out"),
    ],
)
def test_bad_sentences(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        ChainTagger().fit(X, y, **options)
