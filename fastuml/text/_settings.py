"""The parameters of `BagOfWords`, checked and in plain types."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, TypedDict

import numpy as np

from fastuml._data import check_choice, check_flag, check_integer, check_real
from fastuml._data.features import MAX_FEATURES
from fastuml._data.types import Matrix
from fastuml._kernels.text import Batch, Scanner, Terms
from fastuml.text._alphabet import Alphabet, alphabet
from fastuml.text._documents import Documents, map_batches
from fastuml.text._matrix import Rows, assemble, count
from fastuml.text._vocabulary import (
    Limits,
    Packed,
    check_terms,
    learn_vocabulary,
    pack,
    require_distinct,
    unpack,
)

# scikit-learn's English stop list has these, and without them "not good" would read as "good".
_NEGATIONS = {
    *("cannot", "cant", "couldnt", "hasnt", "neither", "never", "no", "nobody", "none", "noone"),
    *("nor", "not", "nothing", "nowhere", "without"),
}


class Settings(TypedDict):
    """How documents become rows. A fit stores them, so later parameters change no column."""

    analyzer: str
    segment: bool
    lowercase: bool
    min_token_length: int
    ngram_range: list[int]
    stop_words: list[str]
    n_buckets: int  # 0 without hashing
    binary: bool
    dtype: str


def check_settings(model: Any) -> Settings:
    n_buckets = 0 if model.n_buckets is None else check_integer(model.n_buckets, "n_buckets")
    if n_buckets > MAX_FEATURES:
        raise ValueError(f"n_buckets is {n_buckets:,}; the limit is {MAX_FEATURES:,}.")
    settings = Settings(
        analyzer=check_choice(model.analyzer, "analyzer", ["word", "char_wb", "char"]),
        segment=check_flag(model.segment, "segment"),
        lowercase=check_flag(model.lowercase, "lowercase"),
        min_token_length=min(
            check_integer(model.min_token_length, "min_token_length"), MAX_FEATURES
        ),
        ngram_range=_check_ngram_range(model.ngram_range),
        stop_words=[],
        n_buckets=n_buckets,
        binary=check_flag(model.binary, "binary"),
        dtype=_check_dtype(model.dtype),
    )
    if settings["analyzer"] != "word" and (
        model.stop_words is not None or settings["min_token_length"] > 1 or not settings["segment"]
    ):
        raise ValueError(
            "stop_words, min_token_length and segment apply to words, so they cannot be used with "
            f"analyzer={model.analyzer!r}."
        )
    settings["stop_words"] = _check_stop_words(model.stop_words, settings)
    return settings


def check_limits(model: Any) -> Limits:
    """The limits on learned terms, which no other way of choosing columns may join."""
    limits = Limits(
        _check_frequency(model.min_df, "min_df"),
        _check_frequency(model.max_df, "max_df"),
        None if model.max_features is None else check_integer(model.max_features, "max_features"),
    )
    ways = {
        "n_buckets": model.n_buckets is not None,
        "vocabulary": model.vocabulary is not None,
        "min_df, max_df or max_features": bool(limits),
    }
    if len(given := [way for way, is_given in ways.items() if is_given]) > 1:
        raise ValueError(f"{given[0]} fixes the columns, so it cannot be used with {given[1]}.")
    return limits


def check_vocabulary(vocabulary: Any, settings: Settings) -> tuple[list[str], Packed]:
    """The names of the columns as given, and the spellings that they count."""
    names = check_terms(vocabulary, "vocabulary")
    spellings = list(map(_alphabet(settings).fold, names))
    require_distinct(names, spellings)
    terms = pack(spellings)
    # A term can occur if a document that is just that term has it.
    counts = Vectorizer(settings | {"binary": True}, terms).transform(spellings, None)
    if dead := [names[column] for column in np.flatnonzero(counts.diagonal() == 0)]:
        warnings.warn(
            f"{len(dead)} column(s) of vocabulary, such as {dead[:5]}, will always be zero, as "
            "analyzer, ngram_range, min_token_length and stop_words give no such term. The words "
            "of an n-gram stand one space apart.",
            stacklevel=6,
        )
    return names, terms


class Vectorizer:
    """Counts the given terms, or hashes all terms if there are none."""

    def __init__(self, settings: Settings, terms: Packed | None) -> None:
        table = None if terms is None else Terms.unpack(*terms)
        self.new_scanner = partial(scanner_factory(settings, grows=False), table)
        self.n_columns = settings["n_buckets"] if table is None else len(table)
        self.terms_per_character = terms_per_character(settings)
        self.dtype, self.binary = settings["dtype"], settings["binary"]

    def transform(self, X: Documents, n_jobs: int | None) -> Matrix:
        parts = map_batches(self._count, X, self.new_scanner, self.terms_per_character, n_jobs)
        return assemble(parts, self.n_columns, self.dtype, self.binary)

    def _count(self, scanner: Scanner, batch: Batch) -> Rows:
        return count(scanner.scan(batch), None, self.n_columns)


def scanner_factory(settings: Settings, *, grows: bool) -> Callable[[Terms | None], Scanner]:
    """A function that makes a scanner over a table of terms, or over None to hash."""
    stop_words = Terms.unpack(*pack(settings["stop_words"])) if settings["stop_words"] else None
    shortest, longest = settings["ngram_range"]
    return partial(
        Scanner,
        _alphabet(settings),
        settings["min_token_length"],
        shortest,
        longest,
        stop_words,
        settings["n_buckets"],
        grows,
    )


def terms_per_character(settings: Settings) -> float:
    """About how many there are, which sets the size of a batch."""
    shortest, longest = settings["ngram_range"]
    return 0.25 if settings["analyzer"] == "word" else longest - shortest + 1


def _alphabet(settings: Settings) -> Alphabet:
    return alphabet(settings["analyzer"], settings["lowercase"], settings["segment"])


def _check_ngram_range(value: Any) -> list[int]:
    if not isinstance(value, Sequence | np.ndarray) or len(value) != 2:
        raise ValueError(f"ngram_range must be a pair (shortest, longest), not {value!r}.")
    low = check_integer(value[0], "ngram_range[0]")
    high = check_integer(value[1], "ngram_range[1]", at_least=low)
    return [min(low, MAX_FEATURES), min(high, MAX_FEATURES)]


def _check_stop_words(value: Any, settings: Settings) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        check_choice(value, "stop_words", ["english"])
        return sorted(ENGLISH_STOP_WORDS - _NEGATIONS)
    stop_words = set(map(_alphabet(settings).fold, check_terms(value, "stop_words")))
    new_scanner = scanner_factory(settings | {"ngram_range": [1, 1], "n_buckets": 0}, grows=True)
    parts = learn_vocabulary([" ".join(stop_words)], new_scanner, 1, Limits(), 1, keep_scans=False)
    if missed := sorted(set(unpack(parts[0])) - stop_words):
        warnings.warn(
            f"Some stop_words are more than one token, so their parts {missed[:10]} are still "
            "counted. List those parts to drop them.",
            stacklevel=7,
        )
    return sorted(stop_words)


def _check_frequency(value: Any, name: str) -> int | float:
    if isinstance(value, Integral):
        return check_integer(value, name, at_least=0)
    return check_real(value, f"{name}, as a share of the documents,", at_least=0, at_most=1)


def _check_dtype(value: Any) -> str:
    try:
        dtype = np.dtype(value)
    except TypeError:
        dtype = np.dtype(object)
    if dtype.char not in "?fd" and dtype.kind not in "iu":
        raise ValueError(f"dtype must be float32, float64, an integer type or bool, not {value!r}.")
    return str(dtype.type.__name__)
