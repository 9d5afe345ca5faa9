"""Rows that were made from others count once, and honest rows that lie close all count."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_wine, make_blobs, make_moons
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import fastuml as fu
from fastuml import certify, learn
from tests.certificates.simulation import (
    DELTA,
    Threshold,
    assert_true_and_useful,
    error_rates,
    two_gaussians,
    words,
)

MEMORISES = {"candidates": [KNeighborsClassifier(1)], "cv": 2, "delta": DELTA}


def jittered(rng, X, n_copies, noise=0.02):
    copies = np.tile(X, (n_copies, 1))
    return copies + noise * rng.normal(size=copies.shape)


def interpolated(rng, X, n):
    neighbours, rows = NearestNeighbors().fit(X).kneighbors()[1], rng.integers(len(X), size=n)
    others = neighbours[rows, rng.integers(5, size=n)]
    return X[rows] + rng.random((n, 1)) * (X[others] - X[rows])


def oversampled(rng):
    """Noise, in which a rare class was brought up to the size of the other."""
    rare = rng.normal(size=(80, 12))
    X = np.vstack([rng.normal(size=(400, 12)), rare, interpolated(rng, rare, 320)])
    return X, np.arange(800) >= 400


def with_and_without_the_rule(X, y, seed):
    return [
        learn(X, y, group_duplicates=joins, random_state=seed, **MEMORISES).certificate.upper
        for joins in (True, False)
    ]


@pytest.mark.parametrize(
    "copy",
    [
        lambda rng, X: jittered(rng, X, 2),
        lambda rng, X: jittered(rng, X, 2, noise=0.1) * 10.0 ** np.arange(-4, 4),
        lambda rng, X: np.vstack([X, X.round(1)]),
        lambda rng, X: np.vstack([X, X.astype(np.float16)]),
        lambda rng, X: np.vstack([X, X.astype(np.float32)]),
        lambda rng, X: sparse.csr_array(jittered(rng, X, 2)),
        lambda rng, X: pd.DataFrame(jittered(rng, X, 2)).add_prefix("x").reset_index(),
    ],
    ids=["noise", "units", "rounded", "float16", "float32", "sparse", "index"],
)
def test_noisy_copies(rng, copy):
    trials = []
    for seed in range(6):
        X, y = copy(rng, rng.normal(size=(250, 8))), np.tile(rng.integers(2, size=250), 2)
        trials.append((*with_and_without_the_rule(X, y, seed), 0.5))
    assert_true_and_useful(trials, slack=0.2)


def test_interpolated_rows(rng):
    trials = [(*with_and_without_the_rule(*oversampled(rng), seed), 0.5) for seed in range(8)]
    assert_true_and_useful(trials, slack=0.2)


def test_a_holdout_must_be_drawn_before_interpolating(rng):
    X, y = oversampled(rng)
    held, trained = np.split(rng.permutation(800), [200])
    model = KNeighborsClassifier(1).fit(X[trained], y[trained])
    with pytest.raises(ValueError, match="exactly between"):
        certify(model, X[held], y[held], X_train=X[trained])
    assert certify(model, rng.normal(size=(200, 12)), y[held], X_train=X[trained]).n == 200


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_class_that_was_copied_before_the_split_is_not_left_out_of_the_claim(rng, noise):
    trials = []
    for _ in range(6):
        rare = jittered(rng, rng.normal(size=(60, 8)), 8, noise)
        X, y = np.vstack([rng.normal(size=(480, 8)), rare]), np.arange(960) >= 480
        held, trained = np.split(rng.permutation(960), [200])
        model = KNeighborsClassifier(1).fit(X[trained], y[trained])
        ours = certify(model, X[held], y[held], X_train=X[trained], delta=DELTA)
        trials.append((ours.upper, certify(model, X[held], y[held], delta=DELTA).upper, 0.5))
    assert_true_and_useful(trials, slack=0.5)


def test_certify_on_noisy_copies(rng):
    trials = []
    for _ in range(60):
        X, y = two_gaussians(rng, 80, width=6)
        X, y = jittered(rng, X, 8), np.tile(y, 8)
        ours, naive = (
            certify(Threshold(), X, y, delta=DELTA, group_duplicates=joins)
            for joins in (True, False)
        )
        trials.append((ours.upper, naive.upper, error_rates(0)[0]))
    assert_true_and_useful(trials, slack=0.08)


def test_copies_are_found_among_many_rows_and_across_blocks(rng):
    X, y = two_gaussians(rng, 3000, width=8)
    X, y = jittered(rng, X, 2), np.tile(y, 2)
    local = certify(Threshold(), X, y)
    assert (local.n, local.unit) == (3000, "distinct row")
    assert fu.distributed.certify(Threshold(), da.from_array(X, (1500, 8)), y) == local


HONEST = {
    "one column": lambda rng, x: x[:, None],
    "plane": lambda rng, x: np.column_stack([x, x[::-1], x + x[::-1] / 3]),
    "curve": lambda rng, x: np.column_stack([x, np.sin(x), np.cos(x)]),
    "multiples": lambda rng, x: np.column_stack([x, 2 * x, 3 * x, rng.integers(2, size=(800, 6))]),
    "taxed": lambda rng, x: (
        np.exp(x)[:, None] * (rng.integers(5, size=(800, 1)) / 9 * [0, 1, 1] + [1, 0, 1])
    ),
    "recipes": lambda rng, x: np.exp(x)[:, None] * rng.random((30, 5))[rng.integers(30, size=800)],
    "flags": lambda rng, x: np.column_stack([np.exp(3 * x), rng.integers(2, size=(800, 9))]),
    "heavy tails": lambda rng, x: rng.standard_cauchy((800, 3)),
    "mostly zero": lambda rng, x: rng.lognormal(size=(800, 3)) * (rng.random((800, 3)) < 0.6),
    "walk": lambda rng, x: rng.normal(size=(800, 5)).cumsum(axis=0),
    "shops": lambda rng, x: np.column_stack([x, np.tile(rng.normal(size=(80, 8)), (10, 1))]),
    "clusters": lambda rng, x: make_blobs(800, 10, centers=8, cluster_std=0.1, random_state=0)[0],
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_rows_all_count(rng, kind):
    for _ in range(10):
        X = HONEST[kind](rng, rng.normal(size=800))
        certificate = certify(Threshold(), X, rng.integers(2, size=800))
        assert (certificate.n, certificate.population) == (800, "on new rows")


def centred(rng, n_centres, noise):
    centres = rng.normal(size=(n_centres, 6))[rng.integers(n_centres, size=1000)]
    return centres + noise * rng.normal(size=centres.shape)


CLUSTERED = {
    "mixture": lambda rng: centred(rng, 50, 0.05),
    "replicates": lambda rng: rng.integers(3, size=(1000, 4)) + 0.01 * rng.normal(size=(1000, 4)),
    "voltages": lambda rng: np.column_stack(
        [rng.choice([110, 230, 400], 1000) + rng.normal(size=1000), rng.integers(4, size=(1000, 3))]
    ),
}


@pytest.mark.parametrize("kind", CLUSTERED)
def test_close_rows_with_targets_of_their_own_all_count(rng, kind):
    X = CLUSTERED[kind](rng)
    y = (X[:, 0] - X[:, 0].mean()) / X[:, 0].std() + 0.5 * rng.normal(size=1000)
    assert certify(Threshold(), X, y > 0).n == 1000
    assert certify(Threshold(), X[:300], y[:300] > 0, X_train=X[300:]).n == 300
    report = learn(X, y, candidates=[fu.Ridge()])
    assert (report.n_train, report.certificate.n) == (800, 200)


def test_the_target_of_a_copy_may_have_noise_too(rng):
    rows = jittered(rng, rng.normal(size=(200, 9)), 5, noise=0.01)
    assert learn(rows[:, 1:], rows[:, 0], candidates=[fu.Ridge()]).certificate.n < 60


def test_an_uneven_grid_is_not_interpolated(rng):
    levels = np.geomspace(0.013, 1.7, 12)
    X = np.reshape(np.meshgrid(levels, levels, levels), (3, -1)).T @ rng.normal(size=(3, 4))
    assert certify(Threshold(), X, np.ones(len(X), int)).n == len(X)


def test_a_small_holdout_of_many_noisy_copies(rng):
    X, y = jittered(rng, rng.normal(size=(60, 8)), 20), np.tile(np.arange(60) % 2, 20)
    assert certify(Threshold(), X[:120], y[:120], X_train=X[120:]).upper == 1


def test_the_next_day_of_each_shop_is_no_copy(rng):
    shops = pd.DataFrame(np.tile(rng.normal(size=(200, 4)), (6, 1))).add_prefix("x")
    X, y = shops.assign(date=20240101 + np.arange(1200) // 200), rng.integers(2, size=200)
    assert certify(Threshold(), X[1000:], y, X_train=X[:1000]).n == 200


def test_more_cells_of_confusion_than_an_int32_holds(rng):
    certificate = certify(Threshold(), rng.normal(size=(70_000, 2)), np.arange(70_000))
    assert certificate.n == 70_000
    assert certificate.risk > 0.999


def test_well_known_tables_have_no_near_copies():
    moons = make_moons(500, noise=0.01, random_state=0)
    for X, y in (load_digits(return_X_y=True), load_wine(return_X_y=True), moons):
        assert "repeat others" not in words(certify(Threshold(), X, y))


def test_columns_that_determine_each_other_add_no_detail(rng):
    town, job, y = *rng.integers(20, size=(2, 3000)), rng.integers(2, size=3000)
    X = np.column_stack([town, job, 2 * town + 1, town + 50, town // 4, 3 * job, job % 7])
    assert certify(Threshold(9), X, y) == certify(Threshold(9), X[:, :2], y)
    assert certify(Threshold(9), X[:600], y[:600], X_train=X[600:]).n == 600


@pytest.mark.parametrize("odd", [np.nan, np.inf, -1e308, 1e-310])
@pytest.mark.parametrize("n_rows", [1, 3, 40, 400])
def test_odd_values_and_few_rows(rng, odd, n_rows):
    X, y = two_gaussians(rng, n_rows, width=6)
    X[:, 1], X[::2, 2], X[0, 3:] = odd, odd, -odd
    for weights in (None, np.arange(n_rows) % 2 == 0):
        certificate = certify(Threshold(), X, y, sample_weight=weights)
        assert certificate.n == (n_rows if weights is None else weights.sum())
