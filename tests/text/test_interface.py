"""`BagOfWords` takes documents as users hold them, and explains what it refuses."""

import _thread
import operator
import pickle
import sqlite3
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from itertools import chain, repeat
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from benchmarks import corpora
from fastuml._data.scripts import count_words
from fastuml.text import BagOfWords

DOCUMENTS = ["The cat", "", "the café, the cat"]
COUNTS = [[0, 1, 1], [0, 0, 0], [1, 1, 2]]


@pytest.mark.parametrize(
    "check",
    # The others feed numbers, so scikit-learn skips them for any transformer of strings.
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
    ],
)
def test_scikit_learn_checks(check):
    check("BagOfWords", BagOfWords())


@pytest.mark.parametrize(
    "hold",
    [
        tuple,
        iter,
        np.array,
        lambda documents: np.array(documents, "T"),
        lambda documents: np.array(documents, object)[:, None],
        lambda documents: [[document] for document in documents],
        lambda documents: [document.encode() for document in documents],
        lambda documents: pd.Series(documents, index=[7, 3, 5], dtype="string"),
        lambda documents: pd.Series(documents, dtype="category"),
        lambda documents: pd.DataFrame({"text": documents}),
        lambda documents: pl.DataFrame({"text": documents}),
        lambda documents: pa.table({"text": documents}),
        pl.Series,
        pa.array,
    ],
)
def test_containers(hold):
    model = BagOfWords()
    assert_array_equal(model.fit_transform(hold(DOCUMENTS)).toarray(), COUNTS)
    assert_array_equal(model.transform(hold(DOCUMENTS)).toarray(), COUNTS)


def test_words_in_any_script():
    assert list(BagOfWords().fit(["किताब पानी cat"]).vocabulary_) == ["cat", "किताब", "पानी"]
    assert list(BagOfWords().fit(["naïve", normalize("NFD", "NAÏVE")]).vocabulary_) == ["naïve"]
    assert list(BagOfWords().fit(["ΟΔΟΣ.Οδος"]).vocabulary_) == ["οδος"]
    assert BagOfWords().fit_transform(["vitamin C", "vitamin D"]).shape == (2, 3)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("今天下雨。iPhone手机", "今 天 下 雨 今天 天下 下雨 iphone 手 机 手机"),
        ("ไม่ดี", "ไ ม่ ดี ไม่ ม่ดี"),
        ("great😀😀 ❤\ufe0f ❤ 👍🏽🇫🇷🇩🇪", "great 😀 ❤ 👍🏽 🇫🇷 🇩🇪"),
        ("👩\u200d💻 한국어", "👩\u200d💻 한국어"),
    ],
    ids=range(4),
)
def test_scripts_without_spaces_and_emoji(text, terms):
    assert set(BagOfWords().fit([text]).vocabulary_) == set(terms.split())


def test_spaced_text_can_keep_its_words():
    assert list(BagOfWords(segment=False).fit(["今天 下雨 😀"]).vocabulary_) == ["下雨", "今天"]


def test_counting_words_as_a_reader_does():
    assert count_words(["", "3f-9a-c1", "two words", "今天下雨", "ok👍🏽"]).tolist() == [
        0,
        1,
        2,
        4,
        2,
    ]


def test_the_stop_list_keeps_negations():
    model = BagOfWords(stop_words="english").fit(["It is not good, and never was; no one cannot"])
    assert list(model.vocabulary_) == ["cannot", "good", "never", "no", "not"]


def test_given_character_ngrams():
    model = BagOfWords(analyzer="char_wb", ngram_range=(2, 3), vocabulary=[" C", "at!", "a b"])
    with pytest.warns(UserWarning, match=r"1 column.*'a b'"):
        assert model.transform(["cat! cow"]).toarray().tolist() == [[2, 1, 0]]


@pytest.mark.parametrize("damage", [lambda a: a[:0], lambda a: a[:-1], lambda a: a.astype(float)])
@pytest.mark.parametrize("part", [0, 1])
def test_a_damaged_vocabulary_is_refused(part, damage):
    model = BagOfWords().fit(DOCUMENTS)
    model._terms[part] = damage(model._terms[part])
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model))


def test_the_matrix_is_an_ordinary_csr_matrix():
    model = BagOfWords().fit(DOCUMENTS)
    first, second = model.transform(["cat"]), model.transform(["the"])
    assert type(first) is sparse.csr_matrix
    first.check_format(full_check=True)
    first *= 2
    first.resize(2, 4)
    assert_array_equal(first.toarray(), [[0, 2, 0, 0], [0, 0, 0, 0]])
    assert_array_equal(second.toarray(), [[0, 0, 1]])
    assert model.transform(["dog"]).toarray().tolist() == [[0, 0, 0]]
    assert [list(terms) for terms in model.inverse_transform(COUNTS)][:2] == [["cat", "the"], []]


@pytest.mark.parametrize(
    "vocabulary", [["NASA", "New York"], {"New York": 1, "NASA": 0}, {"New York", "NASA"}]
)
def test_a_given_vocabulary_is_folded_like_the_text(vocabulary):
    model = BagOfWords(vocabulary=vocabulary, ngram_range=(1, 2))
    assert model.transform(["nasa, NASA, new  york"]).toarray().tolist() == [[2, 1]]
    assert model.get_feature_names_out().tolist() == ["NASA", "New York"]
    assert model.fit_transform(iter(["Nasa"])).toarray().tolist() == [[1, 0]]
    assert model.vocabulary_ == {"NASA": 0, "New York": 1}


def test_terms_that_can_never_match_are_reported():
    with pytest.warns(UserWarning, match=r"3 column.*'c\+\+', 'a b', ''"):
        X = BagOfWords(vocabulary=["c++", "a b", "", "c"]).transform(["c++ a b"])
    assert X.toarray().tolist() == [[0, 0, 0, 1]]
    with pytest.warns(UserWarning, match=r"\['don', 't'\] are still counted"):
        model = BagOfWords(stop_words=["don't", "THE"]).fit(["Don't, the cat"])
    assert list(model.vocabulary_) == ["cat", "don", "t"]


def test_ties_at_max_features_go_to_the_earlier_term():
    assert list(BagOfWords(max_features=3).fit(["d c b z z a"]).vocabulary_) == ["a", "b", "z"]


def test_counts_never_wrap():
    documents = ["b a", "a " * 300, "b"]
    with pytest.raises(OverflowError, match=r"300 times in the document at index 1.*uint8"):
        BagOfWords(dtype=np.uint8).fit_transform(documents)
    assert BagOfWords(dtype=np.uint8, binary=True).fit_transform(documents).max() == 1
    assert BagOfWords(dtype=np.int16).fit_transform(documents).max() == 300


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one document", r"not a single str.*\[text\]"),
        (["a", None], r"index 1 of X is missing \(None\)"),
        (pd.Series(["a", "b", np.nan]), "index 2 of X is missing"),
        (["a b c"] * 40_000 + [3], "index 40000 of X is of type int"),
        ([b"caf\xe9"], r"X\[0\] is not UTF-8"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "one column"),
        (sparse.eye_array(2, format="csr"), "each must be a str"),
        ([], "no documents"),
        (["", "?!"], "vocabulary is empty"),
        (7, "not int"),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_bad_documents_leave_the_earlier_fit_whole(X, message, n_jobs):
    model = BagOfWords(n_jobs=n_jobs).fit(DOCUMENTS)
    with pytest.raises(ValueError, match=message):
        model.fit_transform(X)
    assert_array_equal(model.transform(DOCUMENTS).toarray(), COUNTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_buckets": 8, "vocabulary": ["a"]}, "n_buckets fixes the columns"),
        ({"n_buckets": 8, "min_df": 2}, "cannot be used with min_df"),
        ({"vocabulary": ["a"], "max_features": 1}, "vocabulary fixes the columns"),
        ({"vocabulary": ["NASA", "nasa"]}, "same term"),
        ({"vocabulary": {"a": 0, "b": 2}}, "each column from 0 to 1"),
        ({"vocabulary": []}, "empty"),
        ({"min_df": 3, "max_df": 0.5}, "max_df allows 1.5 documents"),
        ({"min_df": 3}, "No term is left"),
        ({"max_df": 1.5}, "max_df"),
        ({"ngram_range": (2, 1)}, "ngram_range"),
        ({"stop_words": "klingon"}, "stop_words"),
        ({"analyzer": "letters"}, "analyzer"),
        ({"analyzer": "char", "stop_words": "english"}, "apply to words"),
        ({"dtype": str}, "dtype"),
        ({"n_buckets": 2**31}, "limit"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        BagOfWords(**options).fit(DOCUMENTS)


def test_a_fit_is_needed_replaced_and_fixed():
    model = BagOfWords()
    with pytest.raises(NotFittedError):
        model.transform(DOCUMENTS)
    assert not hasattr(model, "vocabulary_")
    assert model.fit(["x"]).vocabulary_ == {"x": 0}
    model.fit(pd.DataFrame({"text": DOCUMENTS})).set_params(lowercase=False)
    assert_array_equal(model.transform(DOCUMENTS).toarray(), COUNTS)
    with pytest.raises(ValueError, match="title"):
        model.transform(pd.DataFrame({"title": DOCUMENTS}))


@pytest.mark.parametrize("options", [{}, {"n_buckets": 99}, {"vocabulary": ["cat"]}], ids=str)
def test_storage(options):
    model = BagOfWords(stop_words=["the"], **options).fit(DOCUMENTS)
    expected = model.transform(DOCUMENTS).toarray()
    for loaded in (
        pickle.loads(pickle.dumps(model)),
        skops.io.loads(skops.io.dumps(model), trusted=[BagOfWords]),
    ):
        assert_array_equal(loaded.transform(DOCUMENTS).toarray(), expected)


def test_in_scikit_learn_pipelines():
    tfidf = make_pipeline(BagOfWords(), TfidfTransformer()).fit_transform(DOCUMENTS)
    assert abs(tfidf - TfidfVectorizer().fit_transform(DOCUMENTS)).max() < 1e-6
    both = make_column_transformer((BagOfWords(), "a"), (BagOfWords(), ["b"]), sparse_threshold=0)
    X = both.fit_transform(pd.DataFrame({"a": DOCUMENTS, "b": DOCUMENTS}))
    assert_array_equal(X, np.hstack([COUNTS, COUNTS]))
    assert both.get_feature_names_out()[-1] == "bagofwords-2__the"


def test_threads_change_nothing_and_only_the_caller_reads_the_documents():
    documents = corpora.documents(3000, 60, "tamil")
    database = sqlite3.connect(":memory:")  # its cursors refuse every other thread
    database.execute("create table posts (text)")
    database.executemany("insert into posts values (?)", zip(documents))
    model = BagOfWords(ngram_range=(1, 2), min_df=2, n_jobs=3)
    X = model.fit_transform(database.execute("select text from posts"))
    database.close()
    assert (BagOfWords(ngram_range=(1, 2), min_df=2).fit_transform(documents) != X).nnz == 0
    with ThreadPoolExecutor(3) as pool:
        assert all((again != X).nnz == 0 for again in pool.map(model.transform, [documents] * 3))


def test_fit_does_not_keep_the_documents():
    def peak(count):
        tracemalloc.start()
        BagOfWords(min_df=2, n_jobs=1).fit(f"word{i % 99} and more" for i in range(count))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(600_000) < 1.2 * peak(250_000)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_ctrl_c_stops_an_endless_fit(n_jobs):
    model = BagOfWords(n_jobs=n_jobs).fit(DOCUMENTS)
    # No Python code runs in these iterators, so the fit itself must notice the signal.
    ctrl_c = map(str, map(operator.call, [_thread.interrupt_main]))
    with pytest.raises(KeyboardInterrupt):
        model.fit(chain(repeat("on and on", 300_000), ctrl_c, repeat("on and on")))
    assert_array_equal(model.transform(DOCUMENTS).toarray(), COUNTS)


def test_strings_of_other_types():
    class Word(str, Enum):  # noqa: UP042, as str() of such a member is not its value
        CAT = "cat"

    model = BagOfWords(vocabulary=[Word.CAT, np.str_("é")], stop_words=[np.str_("the")])
    X = model.fit_transform([Word.CAT, np.str_("É\x00cat\ud800the é")])
    assert X.toarray().tolist() == [[1, 0], [1, 2]]
    assert model.vocabulary_ == {"cat": 0, "é": 1}


@pytest.mark.parametrize("options", [{}, {"n_buckets": 8}, {"vocabulary": ["cat"]}])
@pytest.mark.parametrize("method", ["fit_transform", "transform"])
def test_an_iterable_is_opened_once(options, method):
    class Stream:
        opened = 0

        def __iter__(self):
            self.opened += 1
            return iter(["cat", "cat cat"])

    model = BagOfWords(**options) if options else BagOfWords().fit(["cat"])
    assert getattr(model, method)(stream := Stream()).sum() == 3
    assert stream.opened == 1


def test_one_long_document_does_not_pad_a_polars_column():
    column = pytest.importorskip("polars").Series(["word " * 20_000] + ["cat"] * 1000)
    tracemalloc.start()
    assert BagOfWords().fit_transform(column).sum() == 21_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000
