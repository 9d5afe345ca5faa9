"""The `BagOfWords` transformer."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import TransformerMixin

from fastuml._core.derived import Deriving, derived
from fastuml._core.threads import count_threads
from fastuml._data import check_columns, check_features, describe_columns
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml._kernels.text import Batch, Scanner, Terms
from fastuml.text._documents import Documents, check_documents, map_batches
from fastuml.text._matrix import Rows, Scan, assemble, count, count_all
from fastuml.text._settings import (
    Settings,
    check_limits,
    check_settings,
    check_vocabulary,
    scanner_factory,
)
from fastuml.text._vocabulary import Packed, learn_vocabulary, unpack


class BagOfWords(TransformerMixin, Deriving, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Count the words, or word n-grams, of each document.

    A word is a run of Unicode letters, digits, combining marks and underscores in the NFC form of
    the text. On ASCII text, ``min_token_length=2`` gives the matrix of scikit-learn's
    `CountVectorizer`.

    Parameters
    ----------
    lowercase : bool, default=True
        Lowercase each word, and likewise `stop_words` and `vocabulary`.
    min_token_length : int, default=1
        Drop words of fewer characters.
    ngram_range : (int, int), default=(1, 1)
        The fewest and most words in a term. Terms join the words that were not dropped.
    stop_words : "english" or collection of str, optional
        Words to drop. "english" is scikit-learn's list.
    min_df, max_df : int or float, default=1 and 1.0
        Keep the terms that occur in at least, and at most, this number (int) or share (float) of
        the documents.
    max_features : int, optional
        Of those, keep this many with the highest total count. Ties go to the earlier term.
    vocabulary : collection of str, or mapping from str to column, optional
        Count these terms, in this order. It needs no `fit`.
    binary : bool, default=False
        Give 1 for any count above zero.
    n_buckets : int, optional
        Hash terms into this many columns, the same in every process. It needs no `fit`.
    dtype : dtype, default=np.float32
        The type of the counts. One that it cannot hold exactly raises `OverflowError`.
    n_jobs : int, optional
        Threads; None is one, and -1 is one for each core. The result does not depend on it.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each term. Learned terms are in sorted order.

    Examples
    --------
    >>> words = BagOfWords()
    >>> words.fit_transform(["The cat sat on the mat.", "Vitamin C"]).toarray()
    array([[0., 1., 1., 1., 1., 2., 0.],
           [1., 0., 0., 0., 0., 0., 1.]], dtype=float32)
    >>> words.get_feature_names_out().tolist()
    ['c', 'cat', 'mat', 'on', 'sat', 'the', 'vitamin']
    """

    _settings: Settings
    _terms: Packed | None  # None when hashing
    _given_names: list[str] | None
    _n_columns: int

    def __init__(
        self,
        *,
        lowercase: bool = True,
        min_token_length: int = 1,
        ngram_range: tuple[int, int] = (1, 1),
        stop_words: str | Collection[str] | None = None,
        min_df: float = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        vocabulary: Collection[str] | Mapping[str, int] | None = None,
        binary: bool = False,
        n_buckets: int | None = None,
        dtype: DTypeLike = np.float32,
        n_jobs: int | None = None,
    ) -> None:
        self.lowercase = lowercase
        self.min_token_length = min_token_length
        self.ngram_range = ngram_range
        self.stop_words = stop_words
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.vocabulary = vocabulary
        self.binary = binary
        self.n_buckets = n_buckets
        self.dtype = dtype
        self.n_jobs = n_jobs

    def fit(self, X: Documents, y: VectorLike = None) -> Self:
        """Learn the vocabulary in one pass, in memory that does not grow with the documents.

        `X` is any iterable of str, or a table with one column of them. `y` is not used.
        """
        self._replace_fit(**self._learn(X, keep_rows=False)[0])
        return self

    def fit_transform(self, X: Documents, y: VectorLike = None) -> Matrix:
        """`fit` and `transform` in one pass over `X`."""
        if self._is_stateless():
            fitted = self._fitted_copy(X)
            matrix, state = fitted.transform(X), {n: vars(fitted)[n] for n in fitted._fitted_names}
        else:
            state, parts = self._learn(X, keep_rows=True)
            settings = state["_settings"]
            matrix = assemble(parts, state["_n_columns"], settings["dtype"], settings["binary"])
        self._replace_fit(**state)
        return matrix

    def transform(self, X: Documents) -> Matrix:
        """Return a CSR matrix with a row for each document. Unknown terms are left out."""
        if not self.__sklearn_is_fitted__() and self._is_stateless():
            return self._fitted_copy(X).transform(X)
        new_scanner, n_columns, settings = self._new_scanner, self._n_columns, self._settings
        if type(X) is not list:
            check_columns(self, X, 1)

        def work(scanner: Scanner, batch: Batch) -> Rows:
            return count(scanner.scan(batch), None, n_columns)

        parts = list(map_batches(work, X, new_scanner, self.n_jobs))
        return assemble(parts, n_columns, settings["dtype"], settings["binary"])

    def inverse_transform(self, X: MatrixLike) -> list[Array]:
        """Return the terms that each row of counts holds, in column order."""
        names, counts = self.get_feature_names_out(), check_features(X)
        if counts.shape[1] != len(names):
            raise ValueError(f"X has {counts.shape[1]} columns, but there are {len(names)} terms.")
        rows, columns = counts.nonzero()
        terms = names[columns[np.lexsort((columns, rows))]]
        return np.split(terms, np.bincount(rows, minlength=counts.shape[0]).cumsum()[:-1])

    def get_feature_names_out(self, input_features: VectorLike = None) -> Array:
        """Return the term of each column. Hashed columns are named "bucket0", "bucket1", ..."""
        if not self.__sklearn_is_fitted__() and self._is_stateless():
            return self._fitted_copy([]).get_feature_names_out()
        self._require_fit()
        if self._terms is None:
            return np.array([f"bucket{column}" for column in range(self._n_columns)], dtype=object)
        return np.array(self._given_names or unpack(self._terms), dtype=object)

    @derived
    def vocabulary_(self) -> dict[str, int]:
        if self._terms is None:
            raise AttributeError("A BagOfWords that hashes (n_buckets) keeps no vocabulary_.")
        names = self._given_names or unpack(self._terms)
        return dict(zip(names, range(len(names)), strict=True))

    @derived
    def _new_scanner(self) -> Callable[[], Scanner]:
        table = None if self._terms is None else Terms.unpack(*self._terms)
        return partial(scanner_factory(self._settings, grows=False), table)

    def _is_stateless(self) -> bool:
        return self.n_buckets is not None or self.vocabulary is not None

    def _fitted_copy(self, X: Documents) -> Self:
        """A stateless transformer works through a copy, so that it stays as it was."""
        return copy(self).fit(X)

    def _learn(self, X: Documents, *, keep_rows: bool) -> tuple[dict[str, Any], list[Rows]]:
        """The fitted state and, if asked for, the rows that were read on the way."""
        settings, limits = check_settings(self), check_limits(self)
        names, terms, n_threads = None, None, count_threads(self.n_jobs)
        scans: list[tuple[Scan, Array]] = []
        if self._is_stateless():
            check_documents(X)
            if self.vocabulary is not None:
                names, terms = check_vocabulary(self.vocabulary, settings)
        else:
            new_scanner = scanner_factory(settings, grows=True)
            terms, scans = learn_vocabulary(
                X, new_scanner, limits, self.n_jobs, keep_scans=keep_rows
            )
        n_columns = settings["n_buckets"] if terms is None else len(terms[1]) - 1
        state = describe_columns(X, 1) | {
            "_settings": settings,
            "_terms": terms,
            "_given_names": names,
            "_n_columns": n_columns,
        }
        return state, count_all(scans, n_columns, n_threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.requires_fit = not self._is_stateless()
        tags.transformer_tags.preserves_dtype = []
        return tags
