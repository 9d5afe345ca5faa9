"""The printed claim is true, by simulation, wherever rows are not plainly independent."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import fastuml as fu
from fastuml import bounds, certify, learn
from tests.certificates.simulation import (
    DELTA,
    Threshold,
    assert_true_and_useful,
    error_rates,
    two_gaussians,
    words,
)


def random_texts(rng, n, length=8):
    return [" ".join(f"w{j}" for j in row) for row in rng.integers(3000, size=(n, length))]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text, i: text.upper(),
        lambda text, i: f" {text}!",
        lambda text, i: f"{text} (no. {i})",
        lambda text, i: f"{text} (no. {i // 2})",
    ],
    ids=["case", "punctuation", "ticket", "shared ticket"],
)
def test_edited_copies_of_texts(rng, edit):
    trials, options = [], {"candidates": [fu.MultinomialNB()], "delta": DELTA, "cv": 2}
    for seed in range(8):
        texts, y = random_texts(rng, 300), np.tile(rng.integers(2, size=300), 2)
        texts += [edit(text, 90_000 + i) for i, text in enumerate(texts)]
        ours, naive = (
            learn(texts, y, group_duplicates=joins, random_state=seed, **options).certificate
            for joins in (True, False)
        )
        trials.append((ours.upper, naive.upper, 0.5))
    assert_true_and_useful(trials, slack=0.2)
    assert "each distinct text counted once" in words(ours)


@pytest.mark.parametrize(
    "hide",
    [
        lambda X: pd.DataFrame(X).add_prefix("x").reset_index(),
        lambda X: pl.DataFrame(X).with_columns(ticket=np.arange(len(X)) * 7919 % 100_003),
        lambda X: np.column_stack([X, np.arange(len(X))]),
        sparse.csr_array,
    ],
    ids=["index", "ticket", "array", "sparse"],
)
def test_copies_of_rows_stay_on_one_side(rng, hide):
    X, y, rows = rng.normal(size=(200, 5)), rng.integers(2, size=200), rng.integers(200, size=800)
    report = learn(hide(X[rows]), y[rows], candidates=[fu.GaussianNB()])
    assert not set(rows[report.test_indices]) & set(np.delete(rows, report.test_indices))
    assert report.certificate.unit == "distinct row"


def test_a_text_that_recurs_beside_other_columns(rng):
    texts, y = random_texts(rng, 300) * 3, np.tile(rng.integers(2, size=300), 3)
    X = pd.DataFrame({"text": texts, "size": rng.normal(size=900)})
    assert 0.5 < learn(X, y).certificate.upper < 0.75


def test_copies_in_other_groups_reach_neither_the_holdout_nor_other_folds(rng):
    texts, y = random_texts(rng, 300) * 4, np.tile(rng.integers(2, size=300), 4)
    report = learn(texts, y, groups=np.arange(1200) // 2, candidates=[fu.MultinomialNB()])
    assert report.certificate.upper > 0.5
    assert report.leaderboard[0].validation_risk > 0.4


def test_rows_that_agree_by_chance_stand_alone(rng):
    for X in (
        rng.integers(3, size=(2000, 5)),
        rng.normal(size=(2000, 1)).round(2),
        pd.DataFrame({"town": rng.integers(40, size=2000).astype(str)}).radd("t"),
    ):
        model = fu.CategoricalNB().fit(X[:3], [0, 1, 0])
        certificate = certify(model, X[1000:], rng.integers(2, size=1000))
        assert (certificate.n, certificate.unit) == (1000, "row")


def test_an_oversampled_class(rng):
    """The claim holds in the mix of classes that X has, and so in the easier true one."""
    trials, (false_alarm, miss) = [], error_rates(1.0)
    for _ in range(150):
        X, y = two_gaussians(rng, 400, share=0.05)
        rows = np.concatenate([np.arange(400), *[np.flatnonzero(y)] * 9])
        ours, naive = (
            certify(Threshold(1.0), X[rows], y[rows], delta=DELTA, group_duplicates=joins).upper
            for joins in (True, False)
        )
        share = y[rows].mean()
        trials.append((ours, naive, (1 - share) * false_alarm + share * miss))
    assert_true_and_useful(trials, slack=0.12)


def test_certify_on_copied_rows(rng):
    trials = []
    for _ in range(100):
        X, y = two_gaussians(rng, 200)
        X, y = np.tile(X, (10, 1)), np.tile(y, 10)
        ours, naive = (
            certify(Threshold(), X, y, delta=DELTA, group_duplicates=joins)
            for joins in (True, False)
        )
        trials.append((ours.upper, naive.upper, error_rates(0)[0]))
    assert_true_and_useful(trials, slack=0.05)
    assert (ours.n, ours.risk) == (200, pytest.approx(naive.risk))


@pytest.mark.parametrize("phrase", ["please help", "my card was declined again and nobody answers"])
def test_an_ensemble_with_a_stock_phrase(rng, phrase):
    """Half of the rows say nothing, so a quarter are wrong, though no distinct text is."""
    trials, members = [], [make_pipeline(fu.BagOfWords(), fu.MultinomialNB())]
    for seed in range(12):
        y, texts = rng.integers(2, size=1000), random_texts(rng, 1000, 4)
        texts = [
            f"{text} {['bad', 'good'][k]} " + ["bad ", "good "][k] * 9
            for text, k in zip(texts, y, strict=True)
        ]
        texts = np.where(rng.random(1000) < 0.5, phrase, texts)
        ensemble = fu.GibbsEnsemble(members, delta=DELTA, random_state=seed).fit(texts.tolist(), y)
        rows = ensemble.test_indices_[np.unique(texts[ensemble.test_indices_], True)[1]]
        errors = np.sum(ensemble.predict(texts[rows].tolist()) != y[rows])
        trials.append((ensemble.certificate_.upper, bounds.binomial_upper(errors, len(rows)), 0.25))
    assert_true_and_useful(trials, slack=0.1)


def test_groups_are_named_and_the_cost_per_row_is_given(rng):
    trials = []
    for _ in range(40):
        is_large = rng.random(200) < 0.1
        groups = np.repeat(np.arange(200), np.where(is_large, 30, 1))
        y = (rng.random(len(groups)) < np.where(is_large[groups], 0.5, 0.05)).astype(int)
        certificate = certify(Threshold(), np.zeros((len(y), 1)), y, groups=groups, delta=DELTA)
        trials.append((certificate.upper, certificate.upper, 0.095))
    uppers = np.array(trials)[:, 0]
    assert np.mean(uppers < 0.095) <= 2 * DELTA
    assert uppers.max() < 0.2 < 0.39  # the cost per row, which the bound therefore cannot be for
    assert "averaged over a new group" in str(certificate).splitlines()[0]
    assert f"Per row, the measured figure is {y.mean():.4g}" in words(certificate)


def test_a_repeated_identifier_is_named(rng):
    trials = []
    for seed in range(6):
        habit, customer = rng.integers(2, size=150), rng.integers(150, size=1500)
        X = pd.DataFrame({"customer_id": customer, "x": rng.normal(size=1500)})
        y = habit[customer] ^ (rng.random(1500) < 0.1)
        report = learn(X, y, delta=DELTA, random_state=seed)
        known = rng.integers(150, size=5000)
        fresh = pd.DataFrame({"customer_id": known, "x": rng.normal(size=5000)})
        truth = 0.1 + 0.8 * np.mean(report.model.predict(fresh) != habit[known])
        trials.append((report.certificate.upper, truth))
    uppers, truths = np.array(trials).T
    assert np.sum(uppers < truths) <= 2
    assert uppers.max() < 0.25  # and so false for new customers, on whom any model errs 0.5
    assert "whose 'customer_id' occurred in training" in str(report.certificate).splitlines()[0]


def drifting(rng, n):
    """The rule turns over in the last quarter."""
    day, x = np.sort(rng.integers(400, size=n)), rng.normal(size=n)
    y = (x > 0) ^ (rng.random(n) < np.where(day < 300, 0.05, 0.4))
    return pd.DataFrame({"x": x, "day": pd.Timestamp("2024") + pd.to_timedelta(day, "D")}), y


@pytest.mark.parametrize("order", [{"time": "day"}, {"cv": TimeSeriesSplit(3)}], ids=["time", "cv"])
def test_drift(rng, order):
    trials, options = [], {"candidates": [fu.GaussianNB()], "delta": DELTA}
    for seed in range(10):
        X, y = drifting(rng, 1000)
        ours = learn(X, y, **order, **options)
        naive = learn(X, y, random_state=seed, **options)
        trials.append((ours.certificate.upper, naive.certificate.upper, 0.4))
    assert_true_and_useful(trials, slack=0.12)
    assert sorted(ours.test_indices) == list(range(ours.test_indices.min(), 1000))
    first, last = (day.date() for day in X.day.iloc[[0, -1]])
    assert f"'day' from {first} to {last}" in str(naive.certificate).splitlines()[0]


def test_the_latest_rows_are_held_out_in_any_order_of_the_table(rng):
    X, y = drifting(rng, 500)
    order = rng.permutation(500)
    X, y = X.iloc[order], y[order]
    for time in ("day", X.day, X.day.dt.strftime("%Y-%m-%d").tolist(), X.day.rank().to_numpy()):
        held = learn(X, y, time=time, candidates=[fu.GaussianNB()]).test_indices
        assert X.day.iloc[held].min() > np.delete(X.day.to_numpy(), held).max()
    with pytest.raises(ValueError, match="'when', which X does not have"):
        learn(X, y, time="when")
    with pytest.raises(ValueError, match="missing at row 3"):
        learn(X, y, time=np.where(np.arange(500) == 3, np.nan, 1))


def test_another_librarys_model_on_its_own_rows(rng):
    X, y = two_gaussians(rng, 900, gap=0)
    tree = DecisionTreeClassifier().fit(X[:500], y[:500])
    unchecked = words(certify(tree, X[:500], y[:500]))
    assert "could not check" in unchecked
    assert "held-out" not in unchecked
    with pytest.raises(ValueError, match="was fitted on"):
        certify(tree, X[400:], y[400:], X_train=X[:500])
    with pytest.raises(ValueError, match="X shares rows with X_train"):
        certify(tree, sparse.csr_array(X[400:]), y[400:], X_train=pd.DataFrame(X[:500]))
    with pytest.raises(ValueError, match="numbers of columns"):
        certify(tree, X[500:], y[500:], X_train=X[:500, :2])
    checked = certify(tree, X[500:], y[500:], X_train=X[:500])
    assert "400 held-out rows" in words(checked)
    assert "could not check" not in words(checked)


def test_edited_copies_of_training_texts_do_not_count(rng):
    texts, y = random_texts(rng, 400), rng.integers(2, size=400)
    model = make_pipeline(fu.BagOfWords(), fu.MultinomialNB()).fit(texts[:200], y[:200])
    held = [text.upper() for text in texts[:6]] + texts[200:]
    certificate = certify(model, held, np.r_[y[:6], y[200:]], X_train=texts[:200])
    assert certificate.n == 200
    assert certificate.upper == pytest.approx(certify(model, texts[200:], y[200:]).upper)


def test_harmless_edits_change_nothing(rng):
    X, y = two_gaussians(rng, 300)
    edits = [X, X[:, [0, 2, 1]], X * [1, 1000, 1], np.column_stack([X, y * 0]), pd.DataFrame(X)]
    assert len({certify(Threshold(), each, y, cost=[[0, 1], [9, 0]]) for each in edits}) == 1


def test_weights(rng):
    """Heavy rows are few, and are the hard ones."""
    trials = []
    for _ in range(100):
        is_heavy = rng.random(500) < 0.05
        y = (rng.random(500) < np.where(is_heavy, 0.5, 0.1)).astype(int)
        weights = np.where(is_heavy, 20.0, 1.0)
        ours = certify(Threshold(), np.zeros((500, 1)), y, sample_weight=weights, delta=DELTA)
        naive = bounds.binomial_upper(round(500 * ours.risk), 500, DELTA)
        trials.append((ours.upper, naive, (0.5 + 0.095) / 1.95))
    assert_true_and_useful(trials, slack=0.12)
    assert ours.risk == pytest.approx(np.average(y, weights=weights))
    assert "weighted by sample_weight" in str(ours).splitlines()[0]
    assert "no row weighs more than 20" in words(ours)


def test_the_scale_of_weights_and_rows_of_weight_zero_change_nothing(rng):
    X, y = two_gaussians(rng, 300)
    plain = certify(Threshold(), X[:200], y[:200])
    weights = np.where(np.arange(300) < 200, 7.0, 0.0)
    weighted = certify(Threshold(), X, y, sample_weight=weights)
    assert (weighted.n, weighted.upper) == (200, pytest.approx(plain.upper))
    assert certify(Threshold(), X, y, sample_weight=weights, max_weight=70).upper > plain.upper
    with pytest.raises(ValueError, match="max_weight"):
        certify(Threshold(), X, y, sample_weight=weights, max_weight=5)


def test_a_useless_bound_is_called_so(rng):
    X, y = two_gaussians(rng, 20_000, share=0.05, gap=3)
    few = np.arange(150)
    small = certify(Threshold(0.5), (few < 2)[:, None], (few < 5) * 1)
    assert small.risk < small.constant <= small.upper
    assert (small.constant_decision, small.constant) == (0, pytest.approx(5 / 150))
    needed = int(words(small).split("About ")[1].split()[0].replace(",", ""))
    errors = round(small.risk * needed)
    assert bounds.binomial_upper(errors, needed) < small.constant
    assert bounds.binomial_upper(errors // 4, needed // 4) > small.constant
    assert "useless" not in words(certify(Threshold(1.0), X, y))
    assert "more rows would not help" in words(certify(Threshold(-3.0), X, y))


def test_training_bounds_count_copies_once(rng):
    X, y = two_gaussians(rng, 3000, gap=6)
    model = fu.MulticlassSGD(random_state=0).fit(X, y)
    once, copied = (
        fu.training_bounds(model, X, y),
        fu.training_bounds(model, np.tile(X, (9, 1)), np.tile(y, 9)),
    )
    assert (copied.upper, copied.n) == (pytest.approx(once.upper), 3000)
    assert once.upper < 0.3


@pytest.mark.parametrize("stamp", ["ticket", "name", "date"])
def test_copies_may_differ_in_a_stamp_that_the_model_reads(rng, stamp):
    trials, tree = [], {"tree": DecisionTreeClassifier(random_state=0)}
    for _ in range(5):
        originals = rng.permutation(1200) % 200
        X = pd.DataFrame(rng.normal(size=(200, 3))[originals], columns=list("abc"))
        stamps = rng.integers(20_000, size=1200)  # a few are equal, so they are no index
        names, dates = [f"T-{each:x}-a" for each in stamps], pd.to_datetime(stamps, unit="h")
        X["stamp"] = {"ticket": stamps, "name": names, "date": dates}[stamp]
        noise, options = rng.integers(2, size=200)[originals], {"candidates": tree, "cv": 2}
        ours, naive = (learn(X, noise, group_duplicates=on, **options) for on in (True, False))
        trials.append((ours.certificate.upper, naive.certificate.upper, 0.5))
    assert_true_and_useful(trials, slack=0.25)
    if stamp == "name":  # a model reads all the rare names alike, so the rows are equal anyway
        return
    # With targets of their own, these are the days of 200 shops, and every row counts.
    days = learn(X, rng.integers(2, size=1200), candidates=tree)
    assert (days.n_train, days.certificate.n) == (960, 240)


def test_training_bounds_see_through_an_index(rng):
    X, y = np.tile(rng.normal(size=(20, 12)), (1000, 1)), np.arange(20_000) % 2
    X = np.column_stack([X, np.arange(20_000) / 1.0])
    result = fu.training_bounds(RidgeClassifier().fit(X, y), X, y)
    assert (result.n, result.upper) == (20, 1)


def test_a_requirement_names_its_population(rng):
    """One large group is always missed, so the recall per row is a half."""
    groups = np.concatenate([np.arange(300), np.full(300, 300)])
    X, y = rng.normal(size=(600, 1)) + np.where(groups < 300, 9, -9)[:, None], np.ones(600, int)
    found = certify(Threshold(), X, y, groups=groups, require={"recall": {1: 0.9}})
    assert "The recall of 1 averaged over a new group is at least 0.9" in words(found)
    assert "on 301 groups" in words(found)


def test_the_rows_needed_allow_for_weights(rng):
    def claim(n):
        X = np.where(np.arange(n) % 20, 1.0, -1.0)[:, None] * rng.uniform(1, 2, (n, 1))
        options = {"sample_weight": np.ones(n), "max_weight": 30, "require": {"recall": {1: 0.8}}}
        return certify(Threshold(), X, np.ones(n, int), **options).claims[0]

    needed = claim(200).n_needed
    assert needed > 200
    assert claim(round(1.3 * needed)).met
    assert not claim(needed // 2).met


def test_a_useless_bound_in_another_mix_is_called_so(rng):
    found = certify(Threshold(), *two_gaussians(rng, 1000), class_prior=[0.95, 0.05])
    assert (found.constant, found.constant_decision) == (0.05, 0)
    assert "This bound is useless" in words(found)
