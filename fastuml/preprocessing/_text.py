"""The features of one column of text: tf-idf of its words and of its character n-grams."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse

from fastuml._core.storage import Versioned, require_array
from fastuml._data.types import Array, Matrix
from fastuml.text import BagOfWords


class TextFeatures(Versioned):
    """The fitted features of a text column."""

    def __init__(self, vectorizers: list[BagOfWords], weights: list[Array]) -> None:
        self.vectorizers, self.weights = vectorizers, weights

    @classmethod
    def learn(cls, documents: Sequence[str]) -> tuple[Self, Matrix] | None:
        """The features, and those of `documents`. None if no document has a word."""
        if not any(any(map(str.isalnum, document)) for document in documents):
            return None
        words = BagOfWords(ngram_range=(1, 2))
        counts = words.fit_transform(documents)
        uses = np.bincount(counts.indices, minlength=counts.shape[1])
        weights = np.asarray(1 + np.log((1 + counts.shape[0]) / (1 + uses)), np.float32)
        return cls([words], [weights]), _tf_idf(counts, weights)

    @property
    def n_features(self) -> int:
        return sum(map(len, self.weights))

    def transform(self, documents: Sequence[str]) -> Matrix:
        return _tf_idf(self.vectorizers[0].transform(documents), self.weights[0])

    def names(self) -> list[str]:
        return list(self.vectorizers[0].get_feature_names_out())

    def _check_loaded(self) -> None:
        for weights in self.weights:
            require_array(weights, "weights", (None,), np.float32)


def _tf_idf(counts: Matrix, weights: Array) -> Matrix:
    values = (1 + np.log(counts.data)) * weights.take(counts.indices)
    lengths = np.diff(counts.indptr)
    norms = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][lengths > 0]))
    values /= np.where(norms, norms, 1).repeat(lengths[lengths > 0])
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
