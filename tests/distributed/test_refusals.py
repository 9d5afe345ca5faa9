"""Wrong input gets a message that names the cause, and leaves the estimator as it was."""

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastuml import distributed
from fastuml.multiclass import MulticlassLP, MulticlassSGD
from fastuml.naive_bayes import GaussianNB
from fastuml.ridge import Ridge, RidgeCV
from fastuml.selection import ForwardSelector
from fastuml.structured import ChainTagger
from fastuml.text import BagOfWords

ROWS, LABELS = np.random.default_rng(0).normal(size=(40, 4)), np.arange(40) % 2
X, Y = da.from_array(ROWS, chunks=(10, 4)), da.from_array(LABELS, chunks=10)


class Rescaling(GaussianNB):
    def fit(self, X, y):
        return super().fit(2 * X, y)


def bag(*parts):
    return db.concat([db.from_sequence(part, npartitions=1) for part in parts])


@pytest.mark.parametrize("model", [GaussianNB, Ridge, MulticlassSGD])
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (X.rechunk((10, 2)), Y, r"along its columns.*rechunk"),
        (X, Y.rechunk(13), r"different rows.*rechunk"),
        (X, Y[:30], "y has 30 rows, where 40"),
        (X, LABELS[:30], "y has 30 rows, where 40"),
        (X, db.from_sequence(LABELS, npartitions=2), "4 blocks and y has 2"),
        (X[X[:, 0] > 0], Y, r"In block \d: X has \d+ rows and y has 10"),
        (da.where(ROWS[25, 3] == X, np.nan, X), Y, "In block 2: X contains NaN.*row 5, column 3"),
        (X, da.where(da.arange(40, chunks=10) == 12, np.nan, Y), "In block 1: y contains"),
        (bag([[1.0], [2.0]], [[1.0, 2.0]]), [0, 1, 0], "1 columns and another has 2"),
        (X[:0], Y[:0], "no row"),
        (X, None, "y is None"),
    ],
)
def test_bad_blocks(model, X, y, message):
    fitted = model().fit(ROWS, LABELS)
    before = dict(vars(fitted))
    with pytest.raises(ValueError, match=message):
        distributed.fit(fitted, X, y)
    assert all(vars(fitted)[name] is value for name, value in before.items())


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (MulticlassLP(), TypeError, "MulticlassLP cannot be distributed"),
        (LogisticRegression(), TypeError, "LogisticRegression cannot be distributed"),
        (Rescaling(), TypeError, "Rescaling cannot be distributed"),
        (GaussianNB, TypeError, "instance"),
        (make_pipeline(StandardScaler(), Ridge()), TypeError, "StandardScaler must be fitted"),
        (make_pipeline(BagOfWords(), GaussianNB()), TypeError, "n_buckets"),
        (ForwardSelector(GaussianNB()), TypeError, "refitted.*joblib"),
        (ForwardSelector(criterion="loo"), TypeError, "'loo' cannot be distributed"),
        (ForwardSelector(), TypeError, "class labels"),
        (RidgeCV(cv=KFold(3)), ValueError, "number of folds"),
        (RidgeCV(cv=0), ValueError, "cv must be"),
        (MulticlassSGD(shuffle=False), ValueError, "shuffle=False"),
        (MulticlassSGD(learning_rate=1e308, alpha=0), ValueError, "learning_rate"),
    ],
)
def test_bad_estimators(model, error, message):
    with pytest.raises(error, match=message):
        distributed.fit(model, X, Y)


def test_other_refusals():
    with pytest.raises(TypeError, match="Dask array, frame or bag"):
        distributed.fit(Ridge(), ROWS, LABELS)
    with pytest.raises(ValueError, match="mixes int and str"):
        distributed.fit(GaussianNB(), X[:20], bag([1] * 10, ["1"] * 10))
    with pytest.raises(ValueError, match="zero in every row"):
        distributed.fit(Ridge(), X, Y, sample_weight=0 * Y)
    with pytest.raises(NotFittedError):
        distributed.predict(Ridge(), X)
    with pytest.raises(ValueError, match="X has 3 features"):
        distributed.predict(Ridge().fit(ROWS, LABELS), X[:, :3])


def test_labels_that_from_pandas_left_behind():
    frame = pd.DataFrame(ROWS).assign(label=LABELS).sample(frac=1, random_state=0)
    y = frame.pop("label")
    sorted_frame = dd.from_pandas(frame, npartitions=2)
    with pytest.raises(ValueError, match=r"y\.sort_index\(\)"):
        distributed.fit(GaussianNB(), sorted_frame, y)
    expected = GaussianNB().fit(frame, y).theta_
    renumbered = dd.from_pandas(frame.set_axis(range(100, 140)), npartitions=2)
    for rows, labels in [(sorted_frame, y.sort_index()), (renumbered, y)]:
        assert distributed.fit(GaussianNB(), rows, labels).theta_ == pytest.approx(expected)


def test_blocks_do_not_cut_a_sequence():
    tagger = ChainTagger(epochs=1).fit(ROWS, LABELS)
    with pytest.raises(TypeError, match="whole sequences"):
        distributed.predict(make_pipeline(tagger), X)
    with pytest.raises(ValueError, match="not independent"):
        distributed.certify(tagger, X + 1, Y)


@pytest.mark.parametrize("method", ["sort_values", "shuffle", "set_index"])
def test_arrays_from_separate_runs_of_a_shuffle(method):
    table = pd.DataFrame({"key": np.arange(40) % 7, "x": ROWS[:, 0], "y": 3 * ROWS[:, 0]})
    frame = getattr(dd.from_pandas(table, npartitions=4), method)("key")
    for y in (frame.y.values, table.y.to_numpy()):
        with pytest.raises(ValueError, match=r"same run of a shuffle.*persist"):
            distributed.fit(Ridge(0), frame[["x"]].values, y)
    held = frame.persist()
    for rows, y in [(frame[["x"]], frame.y), (held[["x"]].values, held.y.values)]:
        assert distributed.fit(Ridge(0), rows, y).coef_ == pytest.approx([3])


def test_a_shuffle_runs_once_for_all_passes():
    runs = []
    frame = dd.from_pandas(pd.DataFrame(ROWS).add_prefix("x"), npartitions=4).shuffle("x0")
    frame = frame.map_partitions(lambda part: runs.append(len(part)) or part, meta=frame._meta)
    distributed.fit(RidgeCV(cv=3), frame[["x0", "x1"]], frame.x2)
    assert sum(runs) == len(ROWS)
