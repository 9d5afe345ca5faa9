"""The tf-idf features that `TableEncoder` and `learn` give a column of text."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks import corpora
from fastuml.preprocessing._text import TextFeatures

DOCUMENTS = ["My card, my card!", "", "top up my card", "今天下雨 😀", "a top-up"]


def test_the_values_follow_the_documented_formula():
    documents = corpora.documents(150, 12)
    features, X = TextFeatures.learn(documents)
    words = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True, norm=None)
    characters = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), min_df=2, sublinear_tf=True
    )
    first = words.fit_transform(documents).toarray()
    first[:, [" " in term for term in words.get_feature_names_out()]] /= 2
    first = normalize(first)
    second = characters.fit_transform(documents).toarray()
    assert_allclose(X.toarray(), np.hstack([0.4**0.5 * first, 0.6**0.5 * second]), atol=1e-6)
    assert (features.transform(documents) != X).nnz == 0
    assert len(set(features.names())) == features.n_features == X.shape[1]


def test_texts_with_no_word_in_common_keep_their_characters():
    features, _ = TextFeatures.learn([f"customer{i:05}" for i in range(20_000)])
    assert [vectorizer.analyzer for vectorizer in features.vectorizers] == ["char_wb"]
    assert TextFeatures.learn(["", " "]) is None


@pytest.mark.parametrize("document", [*DOCUMENTS, "my crad ?"])
def test_credits_add_up(document, rng):
    features, _ = TextFeatures.learn(DOCUMENTS)
    amounts = rng.normal(size=features.n_features)
    credits = features.credit_words(document, amounts)
    present = features.transform([document]).indices
    assert sum(credits.values()) == pytest.approx(amounts[present].sum(), abs=1e-5)


def test_credits_go_to_whole_words():
    features, _ = TextFeatures.learn(DOCUMENTS)
    credits = features.credit_words("My card! cardd", np.ones(features.n_features))
    assert set(credits) == {"my", "card", "my card", "cardd"}


def test_short_weights_are_refused_on_loading():
    features, _ = TextFeatures.learn(DOCUMENTS)
    features.weights[1] = features.weights[1][:3]
    with pytest.raises(ValueError, match="damaged"):
        type(features).__new__(type(features)).__setstate__(
            pickle.loads(pickle.dumps(features.__getstate__()))
        )
