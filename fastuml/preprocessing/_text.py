"""The features of one column of text: the tf-idf of its words and of its character n-grams.

Words say most about a topic. Character n-grams survive a typo, and tell languages and word forms
apart. The settings here were chosen on validation rows of short queries, quotations and long posts.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastuml._core.storage import Versioned, require_array
from fastuml._data.scripts import count_words
from fastuml._data.types import Array, Matrix
from fastuml._kernels.text import append_tf_idf
from fastuml.text import BagOfWords, EmptyVocabularyError

_MAX_SHORT_TEXT = 400  # characters on average; beyond, pairs of words cost far more than they add
_MAX_SMALL_CORPUS = 4_000_000  # characters; beyond, so do n-grams of several lengths
# From these sizes up, n-grams and words that one document alone has are left out.
_MIN_DOCUMENTS_TO_PRUNE_NGRAMS, _MIN_CHARACTERS_TO_PRUNE_WORDS = 100, 200_000
_MAX_TERMS = 1 << 18  # of each kind
_PAIR_WEIGHT = 0.5  # pairs are rare, so at full weight they would drown the words
_SHARES = {"word": 2, "char_wb": 3}  # of a row's squared length
_PUNCTUATION_AT_ENDS = re.compile(r"^[^\w\x80-\U0010ffff]+|(?<=\w)[^\w\x80-\U0010ffff]+$")


class TextFeatures(Versioned):
    """The fitted features of a column of text.

    A term's value is (1 + log count) × its weight. The values of each vectorizer are then scaled
    to the Euclidean length in `norms`, and laid side by side.

    Parameters
    ----------
    vectorizers : list of BagOfWords
        The fitted counters: usually one of words, and one of character n-grams.
    weights : list of ndarray
        For each vectorizer, the float32 weight of each of its terms.
    """

    def __init__(self, vectorizers: list[BagOfWords], weights: list[Array]) -> None:
        self.vectorizers, self.weights = vectorizers, weights
        shares = np.array([_SHARES[vectorizer.analyzer] for vectorizer in vectorizers])
        self.norms: list[float] = np.sqrt(shares / shares.sum()).tolist()

    @classmethod
    def learn(cls, documents: Sequence[str]) -> tuple[Self, Matrix] | None:
        """The features, and their values for `documents`. None if those have no term to keep."""
        vectorizers, counts = [], []
        for vectorizer in _choose_vectorizers(documents):
            with suppress(EmptyVocabularyError):
                counts.append(vectorizer.fit_transform(documents))
                vectorizers.append(vectorizer)
        if not vectorizers:
            return None
        features = cls(vectorizers, list(map(_weigh_terms, vectorizers, counts)))
        return features, features._tf_idf(counts)

    @property
    def n_features(self) -> int:
        return sum(map(len, self.weights))

    def transform(self, documents: Sequence[str]) -> Matrix:
        """A float32 CSR array, with a row for each document."""
        return self._tf_idf([vectorizer.transform(documents) for vectorizer in self.vectorizers])

    def names(self) -> list[str]:
        """The name of each feature. A character n-gram stands in brackets, as "[ing ]"."""
        return [
            term if vectorizer.analyzer == "word" else f"[{term}]"
            for vectorizer in self.vectorizers
            for term in vectorizer.get_feature_names_out()
        ]

    def credit_words(self, document: str, amounts: Array) -> dict[str, float]:
        """Sum `amounts`, one for each feature, by the words and pairs of words of `document`.

        A character n-gram's amount is shared among the words that have it. The result adds up to
        the amounts of all the features that occur in `document`.
        """
        credits: dict[str, float] = defaultdict(float)
        ends = np.cumsum([len(weights) for weights in self.weights])
        for vectorizer, own in zip(self.vectorizers, np.split(amounts, ends[:-1]), strict=True):
            pieces = [document] if vectorizer.analyzer == "word" else document.split() or [""]
            counts, terms = vectorizer.transform(pieces).tocoo(), vectorizer.terms_
            shares = counts.data / np.bincount(counts.col, counts.data)[counts.col]
            is_one_word = (count_words(pieces) == 1) & (vectorizer.analyzer != "word")
            words = [_PUNCTUATION_AT_ENDS.sub("", piece.lower()) or piece for piece in pieces]
            for row, column, share in zip(counts.row, counts.col, shares, strict=True):
                name = words[row] if is_one_word[row] else terms[column].strip()
                credits[name] += float(share * own[column])
        return dict(credits)

    def _tf_idf(self, counts: list[Matrix]) -> Matrix:
        size = sum(len(part.data) for part in counts)
        index_type: Any = np.int32 if size < 2**31 else np.int64
        starts = [part.indptr.astype(index_type, copy=False) for part in counts]
        indptr, first_column = sum(starts[1:], starts[0]), 0
        outputs = indptr[:-1].copy(), np.empty(size, np.float32), np.empty(size, index_type)
        for part, own, weights, norm in zip(counts, starts, self.weights, self.norms, strict=True):
            indices = part.indices.astype(index_type, copy=False)
            append_tf_idf(part.data, indices, own, weights, norm, first_column, *outputs)
            first_column += len(weights)
        features = sparse.csr_array((*outputs[1:], indptr), (len(indptr) - 1, first_column))
        features.has_canonical_format = True
        return features

    def _check_loaded(self) -> None:
        for vectorizer, weights, _ in zip(self.vectorizers, self.weights, self.norms, strict=True):
            require_array(weights, "weights", (vectorizer.transform([""]).shape[1],), np.float32)


def _choose_vectorizers(documents: Sequence[str]) -> tuple[BagOfWords, BagOfWords]:
    n_characters = sum(map(len, documents))
    is_short = n_characters <= _MAX_SHORT_TEXT * len(documents)
    is_small = n_characters <= _MAX_SMALL_CORPUS
    words = BagOfWords(
        ngram_range=(1, 2 if is_short else 1),
        min_df=2 if n_characters >= _MIN_CHARACTERS_TO_PRUNE_WORDS else 1,
        max_features=_MAX_TERMS,
    )
    characters = BagOfWords(
        analyzer="char_wb",
        ngram_range=(2, 4) if is_short and is_small else (4, 4),
        min_df=2 if len(documents) >= _MIN_DOCUMENTS_TO_PRUNE_NGRAMS else 1,
        max_features=_MAX_TERMS,
    )
    return words, characters


def _weigh_terms(vectorizer: BagOfWords, counts: Matrix) -> Array:
    """The smoothed inverse document frequency, and less for a pair of words."""
    frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
    weights = 1 + np.log((1 + counts.shape[0]) / (1 + frequencies))
    if vectorizer.analyzer == "word" and vectorizer.ngram_range[1] > 1:
        weights[vectorizer._find_phrases()] *= _PAIR_WEIGHT
    return np.asarray(weights, np.float32)
