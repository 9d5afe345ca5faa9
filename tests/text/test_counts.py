"""The matrix equals the reference's, and scikit-learn's on ASCII text."""

import sys
from itertools import product
from unicodedata import category, combining, decomposition, normalize

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks import datasets
from fastuml.text import BagOfWords, _documents
from tests.reference import text as reference

ASCII = "aabbcABZz019_  \n\x00.,'-@[`{/:"
AWKWARD = (
    "aeJIİıßẞΣσςΑΩάÅÅǅéñ  .'=¨ー日本語한글가किताब़्ொௌொ𐐀𐐨𝒜😀❤"
    "\u0301\u0307\u030c\u0316\u0323\u0338\u0344\u0345\u1100\u1161\u11a8\u2adc\u200d\ufe0f"
    "\ud800\xa0\x85\xb2\u0958\u0f73\uf900\U0001d15e\U00011131\U00011127"
)
PICTURES = "😀👍🏽❤🇫🇷🏴\U000e0067\u200d\u200d\ufe0f\u20e3\u0301Σa1 今天𠀀か\u3099ไม่ก็。"
ALPHABETS = [
    ASCII + "\t\x1c",
    AWKWARD,
    PICTURES,
    "ΣΣΣΑαİ1ʰª '=\u0301\u0338",
    "aé ",
    "ab" * 20 + " ",
]


def random_documents(rng, alphabet, count=40):
    lengths = rng.choice([0, 1, 5, 40, 400], count)
    return ["".join(alphabet[i] for i in rng.integers(len(alphabet), size=n)) for n in lengths]


def assert_equals_reference(documents, limits=None, n_jobs=None, **rules):
    model = BagOfWords(**rules, **limits or {}, n_jobs=n_jobs)
    X = model.fit_transform(iter(documents))
    names = reference.vocabulary(documents, **rules, **limits or {})
    assert model.get_feature_names_out().tolist() == names
    assert_array_equal(X.toarray(), reference.matrix(documents, names, **rules))
    assert all((np.diff(row) > 0).all() for row in np.split(X.indices, X.indptr[1:-1]))
    assert X.data.all()
    others = [document[::-1] for document in documents]
    assert_array_equal(model.transform(others).toarray(), reference.matrix(others, names, **rules))


@pytest.mark.parametrize("alphabet", ALPHABETS, ids=range(6))
@pytest.mark.parametrize("seed", range(8))
def test_fuzz(alphabet, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(_documents, "BATCH_TERMS", [80, 1 << 16][seed % 2])
    shortest = int(rng.integers(1, 3))
    assert_equals_reference(
        random_documents(rng, alphabet),
        limits=[None, {"max_features": 17}, {"max_df": 0.2}][seed % 3],
        n_jobs=[None, 3][rng.integers(2)],
        lowercase=bool(rng.integers(2)),
        min_token_length=int(rng.integers(1, 4)),
        ngram_range=(shortest, shortest + int(rng.integers(3))),
        stop_words=[None, ["a", "ab", "é", "今"]][rng.integers(2)],
        segment=seed % 4 != 3,
    )


@pytest.mark.parametrize("analyzer", ["char_wb", "char"])
@pytest.mark.parametrize("alphabet", ALPHABETS, ids=range(6))
@pytest.mark.parametrize("seed", range(4))
def test_fuzz_characters(analyzer, alphabet, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(_documents, "BATCH_TERMS", [500, 1 << 16][seed % 2])
    shortest = [1, 2, 5, 17][seed]
    assert_equals_reference(
        random_documents(rng, alphabet, 16),
        limits=[None, {"max_features": 17}][seed == 1],
        n_jobs=3,
        analyzer=analyzer,
        lowercase=seed != 2,
        ngram_range=(shortest, shortest + int(rng.integers(3))),
    )


@pytest.mark.parametrize("lowercase", [True, False])
def test_every_character_and_every_composition(lowercase):
    # One in 37 of the big uniform blocks (ideographs, syllables, unassigned), and all the others.
    characters = [
        c
        for c in map(chr, range(sys.maxunicode + 1))
        if category(c) not in ("Lo", "Cn", "Co") or decomposition(c) or ord(c) % 37 == 0
    ]
    documents = [f"{c} a{c}b {c}Σ aΣ{c} {normalize('NFD', c)}" for c in characters]
    documents += [f"J{c} α{c}\u0316 \u0345{c}" for c in characters if combining(c)]
    model = BagOfWords(lowercase=lowercase)
    X = model.fit_transform(documents)
    names = np.repeat(model.get_feature_names_out()[X.indices], X.data.astype(int))
    expected = [word for d in documents for word in sorted(reference.terms(d, lowercase=lowercase))]
    assert names.tolist() == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 3), "stop_words": ["the", "my", "ab"]},
        {"analyzer": "char_wb", "ngram_range": (2, 5)},
        {"analyzer": "char_wb", "ngram_range": (4, 6), "lowercase": False},
        {"analyzer": "char", "ngram_range": (1, 3), "min_df": 2},
        {"lowercase": False, "binary": True, "min_df": 3, "max_df": 0.05},
    ],
)
@pytest.mark.parametrize("name", ["random", "newsgroups", "banking77"])
def test_equals_count_vectorizer_on_ascii(name, options, rng):
    if name == "random":
        documents = random_documents(rng, ASCII, 300)
    else:
        documents = [document for document in datasets.text(name).X[::80] if document.isascii()]
    ours = BagOfWords(min_token_length=1 if "analyzer" in options else 2, **options)
    theirs = CountVectorizer(**options)
    assert (ours.fit_transform(documents) != theirs.fit_transform(documents)).nnz == 0
    assert ours.vocabulary_ == theirs.vocabulary_


@pytest.mark.parametrize("n_buckets", [1, 1000, 2**31 - 1])
@pytest.mark.parametrize("analyzer", ["word", "char_wb", "char"])
def test_hashed_columns_follow_the_documented_function(analyzer, n_buckets, rng):
    documents = random_documents(rng, AWKWARD + ASCII)
    X = BagOfWords(analyzer=analyzer, n_buckets=n_buckets, ngram_range=(1, 2)).transform(documents)
    expected = [
        column
        for document in documents
        for column in sorted(
            reference.bucket(term, n_buckets)
            for term in reference.terms(document, analyzer, ngram_range=(1, 2))
        )
    ]
    assert np.repeat(X.indices, X.data.astype(int)).tolist() == expected


@pytest.mark.parametrize("pattern", ["{}", "w{:07}", "{:07}" + "x" * 30, "x" * 29 + "{:07}"])
def test_similar_terms_spread_like_random_ones(pattern):
    size = 1 << 16
    X = BagOfWords(n_buckets=size).transform([" ".join(map(pattern.format, range(size)))])
    assert X.nnz / size == pytest.approx(1 - np.exp(-1), abs=0.006)


def test_long_shared_prefixes_and_long_runs_of_marks():
    prefixes = ["a" * n + end for n in range(1, 300) for end in ("", "b")]
    assert_equals_reference([" ".join(prefixes), "e" + "\u0301\u0316" * 300])
    # Insertion sort, which `unicodedata` uses, would take minutes over these marks.
    model = BagOfWords().fit(["x" + "\u0301" * 150_000 + "\u0316" * 150_000])
    assert list(model.vocabulary_) == ["x" + "\u0316" * 150_000 + "\u0301" * 150_000]


def test_more_spellings_than_are_remembered():
    marks = [chr(code) for code in range(0x300, 0x341)]
    words = ["e" + "".join(three) for three in product(marks, repeat=3)]
    model = BagOfWords().fit([" ".join(words + words[:9])])
    assert list(model.vocabulary_) == sorted({normalize("NFC", word) for word in words})
