"""The `BagOfWords` transformer."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import TransformerMixin

from fastuml._core.derived import Deriving, derived
from fastuml._core.estimator import State
from fastuml._core.threads import count_threads, ordered_map
from fastuml._data import check_columns, check_features, describe_columns
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array, Matrix, MatrixLike, VectorLike
from fastuml.text._documents import Documents, check_documents, list_documents
from fastuml.text._matrix import assemble, count
from fastuml.text._settings import (
    Settings,
    Vectorizer,
    check_limits,
    check_settings,
    check_vocabulary,
    scanner_factory,
    terms_per_character,
)
from fastuml.text._vocabulary import (
    EmptyVocabularyError,
    Packed,
    learn_vocabulary,
    pack,
    require_packed,
    unpack,
)

_FINGERPRINTED_DOCUMENTS = 512  # of a stream, which is never held whole


class BagOfWords(TransformerMixin, Deriving, auto_wrap_output_keys=None):
    """Count the words, or the n-grams of words or characters, of each document.

    A word is a run of Unicode letters, digits, combining marks and underscores in the NFC form of
    the text, or an emoji. A script without spaces gives its characters and their adjacent pairs.
    On ASCII text, the character analyzers give the matrix of scikit-learn's `CountVectorizer`, and
    so does the word analyzer with ``min_token_length=2``.

    Parameters
    ----------
    analyzer : {"word", "char_wb", "char"}, default="word"
        What an n-gram is made of. "char_wb" takes characters within each piece of text between
        whitespace, padded with a space on each side. "char" takes them across the whole text.
    lowercase : bool, default=True
        Lowercase the text, and likewise `stop_words` and `vocabulary`.
    segment : bool, default=True
        Whether emoji are words, and Han, kana, Thai, Lao, Khmer and Burmese are cut into
        characters and pairs. Pass False for text that a segmenter has already spaced.
    min_token_length : int, default=1
        Drop words of fewer characters.
    ngram_range : (int, int), default=(1, 1)
        The fewest and most words, or characters, in a term. Dropped words are skipped.
    stop_words : "english" or collection of str, default=None
        Words to drop. "english" is scikit-learn's list without its negations, such as "not".
    min_df : int or float, default=1
        Keep the terms that occur in at least this number (int) or share (float) of the documents.
    max_df : int or float, default=1.0
        Keep the terms that occur in at most this number (int) or share (float) of the documents.
    max_features : int, default=None
        Of those, keep this many with the highest total count. Ties go to the earlier term.
    vocabulary : collection of str, or mapping from str to column, default=None
        Count these terms, in this order. It needs no `fit`.
    binary : bool, default=False
        Give 1 for any count above zero.
    n_buckets : int, default=None
        Hash terms into this many columns, the same in every process. It needs no `fit`.
    dtype : dtype, default=np.float32
        The type of the counts. A count that it cannot hold exactly raises `OverflowError`.
    n_jobs : int or None, default=-1
        The number of threads; -1 is one for each core. The result does not depend on it.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each term. Learned terms are in sorted order.
    terms_ : ndarray of shape (terms,)
        The term of each column.

    See Also
    --------
    fastuml.preprocessing.TableEncoder : The tf-idf of words and characters, beside other columns.
    fastuml.naive_bayes.MultinomialNB : A quick classifier for these counts.

    Examples
    --------
    >>> words = BagOfWords()
    >>> words.fit_transform(["The cat sat on the mat.", "Vitamin C"]).toarray()
    array([[0., 1., 1., 1., 1., 2., 0.],
           [1., 0., 0., 0., 0., 0., 1.]], dtype=float32)
    >>> words.get_feature_names_out().tolist()
    ['c', 'cat', 'mat', 'on', 'sat', 'the', 'vitamin']
    >>> list(BagOfWords(analyzer="char_wb", ngram_range=(3, 3)).fit(["cats"]).vocabulary_)
    [' ca', 'ats', 'cat', 'ts ']
    """

    _settings: Settings
    _terms: Packed | None  # None when hashing
    _given_names: list[str] | None
    _n_columns: int

    def __init__(
        self,
        *,
        analyzer: str = "word",
        lowercase: bool = True,
        segment: bool = True,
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
        n_jobs: int | None = -1,
    ) -> None:
        self.analyzer = analyzer
        self.lowercase = lowercase
        self.segment = segment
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

    _check_features = staticmethod(list_documents)

    def fit(self, X: Documents, y: VectorLike = None) -> Self:  # type: ignore[override]
        """Learn the vocabulary in one pass, in memory that does not grow with the documents.

        Parameters
        ----------
        X : iterable of str, or table with one column of str
            The documents. They are read once.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted transformer.
        """
        return self._read_and_fit(X, None)

    def fit_transform(self, X: Documents, y: VectorLike = None) -> Matrix:
        """Learn the vocabulary and count its terms, in one pass.

        Parameters
        ----------
        X : iterable of str, or table with one column of str
            The documents. They are read once.
        y : None
            Not used.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (documents, terms)
            The counts.
        """
        matrices: list[Matrix] = []
        self._read_and_fit(X, matrices)
        return matrices[0]

    def transform(self, X: Documents) -> Matrix:
        """Count the terms of each document. Unknown terms are left out.

        Parameters
        ----------
        X : iterable of str, or table with one column of str
            The documents. They are read once.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (documents, terms)
            The counts.
        """
        model = self._ready()
        if type(X) is not list:
            check_columns(model, X, 1)
        return model._vectorizer.transform(X, model.n_jobs)

    def inverse_transform(self, X: MatrixLike) -> list[Array]:
        """List the terms that each row of counts holds.

        Parameters
        ----------
        X : array or sparse matrix of shape (documents, terms)
            The counts.

        Returns
        -------
        list of ndarray
            Each document's terms, in the order of the columns.
        """
        names, counts = self.get_feature_names_out(), check_features(X)
        if counts.shape[1] != len(names):
            raise ValueError(f"X has {counts.shape[1]} columns, but there are {len(names)} terms.")
        rows, columns = counts.nonzero()
        terms = names[columns[np.lexsort((columns, rows))]]
        return np.split(terms, np.bincount(rows, minlength=counts.shape[0]).cumsum()[:-1])

    def get_feature_names_out(self, input_features: VectorLike = None) -> Array:
        """Name each column. Hashed columns are named "bucket0", "bucket1" and so on.

        Parameters
        ----------
        input_features : None
            Not used.

        Returns
        -------
        ndarray of shape (terms,)
            The term of each column.
        """
        model = self._ready()
        if model._terms is None:
            return np.array([f"bucket{column}" for column in range(model._n_columns)], dtype=object)
        return np.array(model._given_names or unpack(model._terms), dtype=object)

    @derived
    def terms_(self) -> Array:
        return self.get_feature_names_out()

    @derived
    def vocabulary_(self) -> dict[str, int]:
        if self._terms is None:
            raise AttributeError("A BagOfWords that hashes (n_buckets) keeps no vocabulary_.")
        names = self._given_names or unpack(self._terms)
        return dict(zip(names, range(len(names)), strict=True))

    @derived
    def _vectorizer(self) -> Vectorizer:
        return Vectorizer(self._settings, self._terms)

    def _find_phrases(self) -> Array:
        """The columns whose terms have several words."""
        text, starts = self._terms or pack([])
        return np.asarray(np.searchsorted(starts, np.flatnonzero(text == ord(" ")), "right") - 1)

    def _is_stateless(self) -> bool:
        return self.n_buckets is not None or self.vocabulary is not None

    def _ready(self) -> Self:
        """`_fitted`. Where no fit is needed it is a fitted copy, so that this stays as it was."""
        if self.__sklearn_is_fitted__() or not self._is_stateless():
            return self._fitted()
        return next(self._fit_each([self], Dataset([])))

    def _read_and_fit(self, X: Documents, matrices: list[Matrix] | None) -> Self:
        """The base `fit` needs rows that it can count, so of a stream it gets the first ones."""
        held = check_documents(X)
        rest: Iterable[Any] = ()
        if self._is_stateless():  # it learns from no row
            held, rest = [], held
        elif not (type(X) in (list, tuple) or hasattr(X, "__array__")):
            held = list(islice(rest := iter(held), _FINGERPRINTED_DOCUMENTS))
        return self._check_and_fit(held, None, source=X, rest=rest, matrices=matrices)

    def _fit(  # type: ignore[override]
        self,
        data: Dataset,
        source: Documents = None,
        rest: Iterable[Any] = (),
        matrices: list[Matrix] | None = None,
    ) -> State:
        """Learn from `data` and then from the `rest` of `source`. `matrices` gets their counts."""
        settings, limits = check_settings(self), check_limits(self)
        names, terms, n_threads = None, None, count_threads(self.n_jobs)
        documents, n_columns = chain(data.take_X(), rest), settings["n_buckets"]
        if self._is_stateless():
            if self.vocabulary is not None:
                names, terms = check_vocabulary(self.vocabulary, settings)
                n_columns = len(names)
            if matrices is not None:
                matrices.append(Vectorizer(settings, terms).transform(documents, n_threads))
        else:
            scanning = scanner_factory(settings, grows=True), terms_per_character(settings)
            terms, scans = learn_vocabulary(
                documents, *scanning, limits, n_threads, keep_scans=matrices is not None
            )
            if not (n_columns := len(terms[1]) - 1):
                raise EmptyVocabularyError(
                    "The vocabulary is empty: the documents hold no term that min_token_length, "
                    "ngram_range and stop_words allow."
                )
            if matrices is not None:
                parts = ordered_map(lambda scan: count(*scan, n_columns), scans, n_threads)
                matrices.append(assemble(parts, n_columns, settings["dtype"], settings["binary"]))
        return describe_columns(source, 1) | {
            "_settings": settings,
            "_terms": terms,
            "_given_names": names,
            "_n_columns": n_columns,
        }

    def _check_fit(self) -> None:
        n_buckets, (shortest, _) = self._settings["n_buckets"], self._settings["ngram_range"]
        if self._terms is not None:
            require_packed(self._terms, self._n_columns)
        expected = self._n_columns if self._terms is None else 0
        if n_buckets != expected or not 0 < self._n_columns < 2**31 or shortest < 1:
            raise ValueError("its settings do not match its columns.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.requires_fit = not self._is_stateless()
        tags.transformer_tags.preserves_dtype = []
        return tags
