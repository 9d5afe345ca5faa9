"""What users rely on in the boosted estimators."""

import _thread
import itertools
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml import cost_matrix, distributed, expected_cost
from fastuml.trees import BoostedClassifier, BoostedRegressor, _boosting, _shards, _weights

SAMPLED = "each tree samples rows, and each bag holds some out"


def classifier(**options):
    return BoostedClassifier(**{"random_state": 0} | options)


def regressor(*loss, **options):
    return BoostedRegressor(*loss, **{"random_state": 0} | options)


def frame(rng, n_rows=1500):
    """A table, and log-odds that depend on a number, a gap and a category."""
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "city": rng.choice([*"abcdef"], n_rows)})
    X["noise"], X["gappy"] = rng.normal(size=n_rows), rng.choice([1, 2, np.nan], n_rows)
    return X, (X["x"] + 2 * X["city"].isin([*"bdf"]) - 3 * X["gappy"].isna()).to_numpy()


@parametrize_with_checks(
    [classifier(), regressor()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": SAMPLED for kind in ("dense", "sparse")
    },
)
def test_scikit_learn(estimator, check):
    check(estimator)


class TestInput:
    def test_frames_with_gaps_and_categories(self, rng):
        (X, y), (X_test, y_test) = frame(rng), frame(rng)
        model = regressor().fit(X, y)
        assert model.score(X_test, y_test) > 0.99
        assert model.feature_importances_.argmin() == 2
        assert model.feature_importances_.sum() == pytest.approx(1)
        expected = model.predict(X_test)
        for convert in (pl.from_pandas, lambda X: X.astype({"city": "category"})):
            other = regressor().fit(convert(X), y)
            np.testing.assert_array_equal(other.predict(convert(X_test)), expected)
        np.testing.assert_allclose(model.predict(X_test[7:8]), expected[7:8], atol=1e-6)

    def test_an_unseen_category_is_an_average_one(self, rng):
        X = pd.DataFrame({"level": rng.integers(9, size=3000)})
        model = regressor().fit(
            "level " + X.astype(str).replace(r"(\d)", r"\1x", regex=True), X["level"]
        )
        assert 3 <= model.predict(pd.DataFrame({"level": ["new", None]})).min() <= 5.1

    def test_of_two_categories_an_unseen_one_takes_the_usual(self):
        X = pd.DataFrame({"kind": ["usual"] * 900 + ["odd"] * 100})
        for sign in (1, -1):
            model = regressor().fit(X, sign * (X["kind"] == "odd"))
            assert abs(model.predict(pd.DataFrame({"kind": ["new"]}))) < 0.05

    def test_a_gap_first_met_in_prediction_follows_most_rows(self, rng):
        X = rng.random((2000, 1))
        for sign in (1, -1):
            assert abs(regressor().fit(sign * X, X[:, 0] > 0.9).predict([[np.nan]])) < 0.05

    def test_dates_bring_their_hour_and_weekday(self, rng):
        when = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(4000), "h")
        X, y = pd.DataFrame({"when": when}), (when.day_of_week > 4) + 2.0 * (when.hour < 6)
        assert regressor().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.99

    def test_the_last_days_do_not_decide_the_far_future(self, rng):
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(180, size=3000), "D")
        model = regressor().fit(pd.DataFrame({"day": days}), days > "2020-06-20")
        later = pd.DataFrame({"day": pd.to_datetime(["2020-07-05", "2020-11-01"])})
        np.testing.assert_allclose(model.predict(later), [1, 0], atol=0.05)

    def test_sparse_equals_dense(self, rng):
        X = rng.normal(size=(600, 9)) * (rng.random((600, 9)) < 0.3)
        y, X[::9, 1], X[:, 4] = X[:, :3].argmax(axis=1), np.nan, 0
        expected = classifier().fit(X, y).predict_proba(X)
        stored = sparse.csr_array(X)
        np.testing.assert_array_equal(classifier().fit(stored, y).predict_proba(stored), expected)
        backwards = stored[:, ::-1][:, ::-1]  # its columns are not sorted within a row
        np.testing.assert_array_equal(classifier().fit(X, y).predict_proba(backwards), expected)

    @pytest.mark.parametrize(
        "column",
        [
            lambda k: k.astype("float32") / 7,
            lambda k: k.astype("Int64").mask(k == 0),
            lambda k: (k > 4).astype("boolean").mask(k == 0),
            lambda k: k > 4,
            lambda k: (k + 2**60).astype("category"),
            lambda k: k.mask(k == 0).astype("category"),
            lambda k: k.astype(str).mask(k == 0),
            lambda k: pd.cut(k, 4),
            lambda k: pd.to_timedelta(k.mask(k == 0), "h"),
            lambda k: pd.to_datetime(k.mask(k == 0), unit="D"),
            lambda k: pd.to_datetime(7 * k, unit="h", utc=True).dt.tz_convert("Asia/Tokyo"),
            lambda k: pd.to_datetime(40 * k, unit="D").dt.to_period("M"),
        ],
    )
    def test_one_row_is_read_as_in_a_batch(self, column):
        k = pd.Series(np.arange(300) % 10)
        alone = pd.DataFrame({"k": column(k)})
        for X in (alone, alone.assign(x=0.5), alone.assign(city=["a", "b", "c"] * 100)):
            model = regressor(n_bags=1, n_trees=9).fit(X, k)
            singly = [model.predict(X[i : i + 1])[0] for i in range(10)]
            np.testing.assert_array_equal(singly, model.predict(X[:10]))
        with pytest.raises(ValueError, match="same order"):
            model.predict(X.iloc[:1, ::-1])

    def test_one_row_of_polars_is_read_as_in_a_batch(self):
        k = pl.Series("k", np.arange(300) % 10).replace(0, None)
        numbers = pl.DataFrame([k, k.cast(pl.Decimal(9, 2)).alias("d"), (k / 7).alias("f")])
        for X in (numbers, numbers.with_columns(city=k.cast(str) + "th")):
            model = regressor(n_bags=1, n_trees=9).fit(X, k.fill_null(20))
            singly = [model.predict(X[i])[0] for i in range(10)]
            np.testing.assert_array_equal(singly, model.predict(X[:10].to_arrow()))

    def test_rows_of_weight_zero_are_absent(self, rng):
        X, y = frame(rng, 600)
        kept = rng.random(600) < 0.7
        for table in (X, X.drop(columns="city").to_numpy()):
            weighted = regressor().fit(table, np.where(kept, y, 1e6), kept * 3.0)
            expected = regressor().fit(table[kept], y[kept]).predict(table)
            np.testing.assert_array_equal(weighted.predict(table), expected)

    @pytest.mark.parametrize("scale", [1e-200, 1e200])
    def test_the_unit_of_the_target_is_free(self, rng, scale):
        X, y = frame(rng, 400)
        expected = regressor().fit(X, y).predict(X)
        scaled = regressor().fit(X, (y + 1e4) * scale).predict(X) / scale - 1e4
        np.testing.assert_allclose(scaled, expected, atol=0.2)

    @pytest.mark.parametrize(
        ("model", "arguments", "message"),
        [
            (regressor(), {"X": [[0], [1], [np.inf], [3]]}, "infinity at row 2"),
            (regressor(), {"y": np.zeros((4, 2))}, "1d array"),
            (regressor(), {"y": [0, 1, -1.7e308, 1.7e308]}, "would overflow"),
            (regressor(), {"groups": [1, 1, 1, 1]}, "groups has 1"),
            (regressor(), {"time": [1, 1, 1, 1]}, "same in every row"),
            (regressor(), {"time": [1, np.nan, 2, 3]}, "missing value at row 1"),
            (regressor(), {"time": [*"abab"]}, "numbers or dates"),
            (regressor(n_trees=5), {"time": [1, 2, 3, 4]}, "n_trees='auto'"),
            (regressor(n_bags=5), {}, "takes 5 rows"),
            (regressor(quantile=0.5), {}, "loss='quantile'"),
            (regressor("quantile"), {}, "quantile must be"),
            (classifier(max_leaves=257), {}, "at most 256"),
            (classifier(learning_rate=0), {}, "learning_rate"),
            (classifier(n_trees=0), {}, "n_trees"),
        ],
    )
    def test_refusals(self, model, arguments, message):
        with pytest.raises(ValueError, match=message):
            model.fit(**{"X": [[0], [1], [2], [3]], "y": [0, 1, 0, 1]} | arguments)

    def test_too_many_classes_and_leaves_are_refused(self):
        y = np.arange(20_000) // 2
        with pytest.raises(MemoryError, match="10,000 classes"):
            classifier(n_trees=10**6, max_leaves=256).fit(y[:, None], y)


class TestDefaults:
    @pytest.mark.parametrize("n_rows", [50, 5000])
    def test_noise_gives_the_prior(self, rng, n_rows):
        model = classifier().fit(rng.normal(size=(n_rows, 10)), np.arange(n_rows) % 2)
        assert model.predict_proba(rng.normal(size=(500, 10))).std() < 1 / np.sqrt(n_rows)

    @pytest.mark.parametrize("n_rows", [50, 5000])
    def test_separable_classes_stop(self, rng, n_rows):
        y = np.arange(n_rows) % 2
        model = classifier().fit(y[:, None] + 0.5 * rng.random((n_rows, 1)), y)
        assert model.n_trees_.max() < 500
        assert model.predict_proba([[0.2], [1.2]]).diagonal().min() > 0.95

    def test_constant_columns_and_targets(self, rng):
        model = classifier().fit(np.ones((100, 2)), np.arange(100) < 25)
        np.testing.assert_allclose(model.predict_proba([[0, 5]]), [[0.75, 0.25]], atol=0.01)
        assert not model.contributions([[0, 5]])[0].any()
        assert regressor().fit(rng.random((50, 2)), np.full(50, 7)).predict([[0, 5]]) == 7

    def test_a_sharp_rule_is_found(self, rng):
        X = rng.normal(size=(14_000, 8))
        y = (X[:, 0] > 0.3) & (X[:, 1] < 0.5) | (X[:, 2] > 1.2)
        assert classifier().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.996

    def test_the_steps_of_a_staircase_are_found_exactly(self, rng):
        X = rng.integers(200, size=(4000, 4))
        y = X[:, 0] // 37 + 2 * (X[:, 1] > 61)
        assert regressor(n_bags=1).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.999

    def test_a_column_that_decides_the_target_is_in_the_first_trees(self, rng):
        X = rng.integers(10, size=(1400, 1)) + rng.normal(size=(1400, 80))
        X[:, 17] = y = X.mean(axis=1).round()
        assert regressor(n_bags=1).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.999

    def test_a_rare_category_that_decides_the_target_keeps_its_place(self, rng):
        y = np.minimum(rng.geometric(0.15, 6000), 30)
        X = pd.DataFrame({"grade": pd.Categorical(y), "noise": rng.normal(size=6000)})
        assert regressor().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.998

    def test_a_few_heavy_rows_leave_the_rest_to_be_learnt(self, rng):
        (X, y), weights = frame(rng, 3000), np.ones(3000)
        weights[:3] = 1e5
        assert regressor().fit(X, y, weights).score(X, y) > 0.95

    def test_a_few_heavy_rows_do_not_decide_when_to_stop(self, rng):
        X, weights = rng.normal(size=(8000, 6)), np.where(np.arange(4000) < 10, 1e4, 1)
        y = X[:, 0] + X[:, 1] * X[:, 2]
        model = regressor().fit(X[:4000], y[:4000] + 0.3 * rng.normal(size=4000), weights)
        assert model.score(X[4000:], y[4000:]) > 0.94

    def test_the_weight_of_a_rare_class_is_not_capped(self):
        codes = (np.arange(5000) < 5).astype(int)
        weights = np.where(codes, 1000.0, 1)
        np.testing.assert_array_equal(_weights.cap_weights(weights, codes), weights)

    def test_rows_of_next_to_no_weight_do_not_set_the_unit(self):
        weights = _weights.scale_weights(np.where(np.arange(1000) < 600, 1e290, 1e300))
        assert weights.mean() == pytest.approx(1)

    @pytest.mark.parametrize("quantile", [0.02, 0.1])
    def test_quantiles_cover_new_rows(self, rng, quantile):
        X = rng.normal(size=(32_000, 6))
        y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=32_000) * np.exp(X[:, 3] / 2)
        model, new = regressor("quantile", quantile=quantile), slice(12_000, None)
        parts = np.arange(12_000).reshape(3, -1)
        covered = [y[new] <= model.fit(X[rows], y[rows]).predict(X[new]) for rows in parts]
        assert np.mean(covered) == pytest.approx(quantile, rel=0.25)

    def test_a_rare_class_keeps_its_share_on_new_rows(self, rng):
        X = rng.normal(size=(80_000, 8))
        y = rng.random(len(X)) < expit(1.8 * X[:, 0] + 1.2 * X[:, 1] - 9.2)
        chances = classifier().fit(X[:40_000], y[:40_000]).predict_proba(X[40_000:])[:, 1]
        assert chances.mean() == pytest.approx(y[:40_000].mean(), rel=0.25)

    def test_many_classes(self, rng):
        y = np.arange(3000) % 150
        X = rng.normal(size=(150, 8))[y] + 0.1 * rng.normal(size=(3000, 8))
        assert classifier(n_bags=1).fit(X[:2400], y[:2400]).score(X[2400:], y[2400:]) > 0.95

    def test_one_useful_column_among_many(self, rng):
        X = rng.normal(size=(1500, 1000))
        y = X[:, 123] + 0.5 * rng.normal(size=1500) > 0
        assert classifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.8

    def test_a_rare_class_at_a_lopsided_cost(self, rng):
        X = rng.normal(size=(160_000, 4))
        chances = expit(2 * X[:, 0] - 8.9)
        y, cost = rng.random(len(X)) < chances, np.array([[0, 1], [1000, 0]])
        decisions = classifier(cost=cost).fit(X[:80_000], y[:80_000]).predict(X[80_000:])
        risks = np.column_stack([1000 * chances, 1 - chances])[80_000:]
        assert np.choose(decisions, risks.T).mean() < 1.2 * risks.min(axis=1).mean()

    def test_actions_take_the_doubtful_rows(self, rng):
        X, y = frame(rng)
        y = np.where(rng.random(len(y)) < expit(2 * y), "yes", "no")
        cost = cost_matrix(["no", "yes"], actions={"ask": 0.15})
        model, plain = classifier(cost=cost).fit(X, y), classifier().fit(X, y)
        asks = model.predict(X) == "ask"
        np.testing.assert_array_equal(asks, plain.predict_proba(X).min(axis=1) > 0.15)
        assert expected_cost(y, model.predict(X), cost) < expected_cost(y, plain.predict(X), cost)

    @pytest.mark.parametrize("n_classes", [2, 6])
    def test_many_levels_teach_and_do_not_leak(self, rng, n_classes):
        n_rows, effects = 12_000, rng.integers(n_classes, size=600)
        useful, idle = rng.integers(600, size=n_rows), rng.integers(3000, size=n_rows)
        y = np.where(
            rng.random(n_rows) < 0.7, effects[useful], rng.integers(n_classes, size=n_rows)
        )
        X = pd.DataFrame({"useful": useful, "idle": idle}).astype("category")
        model = classifier().fit(X[:9000], y[:9000])
        loss = log_loss(y[9000:], model.predict_proba(X[9000:]))
        best = log_loss(y[9000:], 0.3 / n_classes + 0.7 * np.eye(n_classes)[effects[useful[9000:]]])
        assert loss < 1.12 * best
        validated = np.mean([history["validation_loss"].min() for history in model.history_])
        assert validated > 0.97 * loss

    @pytest.mark.parametrize("level", [0.05, 0.5, 0.9])
    def test_quantiles_follow_the_noise(self, rng, level):
        X = rng.uniform(0.2, 2, size=(6000, 2))
        model = regressor("quantile", quantile=level).fit(X, X[:, 0] * rng.normal(1, size=6000))
        assert abs(model.predict(X) - X[:, 0] * norm.ppf(level, 1)).mean() < 0.17

    def test_the_absolute_loss_ignores_wild_targets(self, rng):
        X, y = frame(rng)
        wild = np.where(np.arange(len(y)) % 50, y, 1e7)
        assert abs(regressor("absolute").fit(X, wild).predict(X) - y).mean() < 0.15


class TestStoppingRows:
    def test_a_single_bag_learns_from_them_in_the_end(self, rng):
        groups = np.arange(16).repeat(100)
        X = groups[:, None] + rng.random((1600, 1))
        y = 0.5 * groups + groups % 2
        model = regressor(n_bags=1).fit(X, y, groups=groups)
        errors = (model.predict(X) - y) ** 2
        assert errors.mean() < model.history_[0]["validation_loss"].min() / 8 / 2

    def test_weights(self, rng):
        X, y = rng.random((2000, 1)), np.arange(2000) % 2
        chances = classifier().fit(X, y, np.where(y, 4.0, 1)).predict_proba(X)[:, 1]
        assert chances.mean() == pytest.approx(0.8, abs=0.01)

    def test_groups_keep_copies_from_stopping_each_other(self, rng):
        groups = np.arange(300).repeat(8)
        X, y = rng.normal(size=(300, 5))[groups], rng.normal(size=300)[groups]
        new = rng.normal(size=(500, 5))
        assert regressor().fit(X, y, groups=groups).predict(new).std() < 0.15
        assert regressor().fit(X, y).predict(new).std() > 0.3

    def test_groups_are_kept_apart_in_time_order_too(self, rng):
        groups = np.append(np.arange(300).repeat(7), np.arange(100, 400))
        X, y = rng.normal(size=(400, 5))[groups], rng.normal(size=400)[groups]
        time, new = np.arange(len(y)), rng.normal(size=(500, 5))
        assert regressor().fit(X, y, groups=groups, time=time).predict(new).std() < 0.2
        assert regressor().fit(X, y, time=time).predict(new).std() > 0.3
        with pytest.raises(ValueError, match="Pass time alone"):
            regressor().fit(X, y, groups=time % 9, time=time)

    def test_the_latest_rows_stop_and_then_train(self, rng):
        days = rng.permutation(2000)
        X, y = rng.normal(size=(2000, 2)), rng.normal(size=2000)
        dates = pd.Series(pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(days, "D"))
        reverses = y + 3 * X[:, 0] * np.where(days < 1750, 1, -1)
        assert regressor().fit(X, reverses, time=dates).n_trees_.max() == 0
        X[:, 1] = days
        model = regressor().fit(X, y + 3 * X[:, 0] + 2 * (days > 1850), time=days)
        assert model.predict([[0, 1990]]) > 1.5


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_contributions_add_up_from_the_average_row(rng, n_classes):
    X, y = frame(rng)
    X.insert(0, "empty", None)
    model = (classifier if n_classes else regressor)()
    model.fit(X, pd.qcut(y, n_classes, labels=False) if n_classes else y)
    scores = (model.decision_function if n_classes else model.predict)(X)
    contributions, base = model.contributions(X)
    np.testing.assert_allclose(base + contributions.sum(axis=1), scores, atol=1e-5)
    np.testing.assert_allclose(base, scores.mean(axis=0), atol=0.02 * scores.std())
    assert not contributions[:, 0].any()
    if n_classes:
        direction = rng.normal(size=(len(X), n_classes))
        parts, bases = model._contributions(X, direction)
        expected = (direction * model._scores(X)).sum(axis=1)
        np.testing.assert_allclose(bases + parts.sum(axis=1), expected, atol=1e-5)
    else:
        assert np.corrcoef(contributions[:, 1], X["x"])[0, 1] > 0.99


@pytest.mark.parametrize("n_bags", [1, 3])
def test_threads_change_nothing(rng, n_bags):
    X = rng.normal(size=(70_000, 12))
    y = (X[:, :5] + rng.normal(size=(70_000, 5))).argmax(axis=1)
    one, many = (classifier(n_trees=8, n_bags=n_bags, n_jobs=n).fit(X, y) for n in (1, 7))
    assert one.history_[0]["n_trees"][1] > 1  # a round has trees for several threads
    np.testing.assert_array_equal(one.decision_function(X), many.decision_function(X))


@pytest.mark.parametrize("n_bags", [1, 3])
def test_an_interrupted_fit_leaves_the_earlier_one(rng, monkeypatch, n_bags):
    X, y = rng.normal(size=(60_000, 8)), rng.normal(size=60_000)
    model = regressor(n_trees=3, n_bags=n_bags).fit(X, y)
    expected = model.predict(X[:9])
    calls, draw = itertools.count(), _boosting._draw_features

    def interrupt_once(*arguments):
        if next(calls) == 3:
            _thread.interrupt_main()
        draw(*arguments)

    monkeypatch.setattr(_boosting, "_draw_features", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_trees=50_000, max_leaves=32).fit(X, y)
    np.testing.assert_array_equal(model.predict(X[:9]), expected)


def test_progress_shows_the_loss_in_the_targets_units(rng, capsys):
    X, y = frame(rng, 300)
    model = regressor(n_bags=1, n_trees=5, verbose=True).fit(X, 100 * y)
    assert f"loss={model.history_[0]['training_loss'][-1]:.4g}" in capsys.readouterr().err


def test_progress(rng, capsys):
    regressor(n_trees=7, n_bags=2, verbose=True).fit(*frame(rng, 200))
    assert "14 trees" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("owner", "name", "place", "value"),
    [
        ("forest", "splits", (0, 0, 0), 1),
        ("forest", "splits", (0, 0, 1), 999),
        ("features", "columns", 0, 4),
        ("features", "starts", 1, 0),
    ],
)
def test_damaged_arrays_are_refused_on_loading(rng, owner, name, place, value):
    model = regressor(n_trees=3).fit(*frame(rng, 200))
    getattr(model._forest if owner == "forest" else model._forest.features, name)[place] = value
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model))


class TestDask:
    @pytest.fixture(autouse=True)
    def small_shards(self, monkeypatch):
        monkeypatch.setattr(_shards, "CELLS_PER_SHARD", 4000)

    def test_blocks_sorted_by_class(self, rng):
        X = rng.normal(size=(3000, 4))
        y = X[:, :3].argmax(axis=1)
        X, y = X[y.argsort()], np.sort(y)
        model = distributed.fit(classifier(), da.from_array(X, (500, 4)), y)
        assert len(model.n_trees_) == 15
        assert model.score(X, y) > 0.95

    def test_frames_whose_blocks_have_other_categories(self, rng):
        X, y = frame(rng, 3000)
        order = X["city"].argsort().to_numpy()
        X, y = X.iloc[order].reset_index(drop=True), y[order]
        weights = np.arange(3000) >= 500
        model = distributed.fit(regressor(), dd.from_pandas(X, 6), y, sample_weight=weights)
        assert model.score(X[weights], y[weights]) > 0.99
