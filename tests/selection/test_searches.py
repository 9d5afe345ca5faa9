"""Floating steps, lookahead, kept and grouped features, the choice of size, and known traps."""

import numba
import numpy as np
import pandas as pd
import pytest

from benchmarks.selection_quality import count_relevant, hitters
from fastuml.naive_bayes import GaussianNB
from fastuml.ridge import Ridge
from fastuml.selection import BackwardSelector, ForwardSelector, LookupTableClassifier, TopKSelector
from tests.reference import ridge
from tests.reference import selection as reference

STEPWISE = pytest.mark.parametrize("kind", [ForwardSelector, BackwardSelector])


def tangled(seed, n_rows=40, n_columns=8):
    """Strongly correlated columns, on which greedy steps are often regretted."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_columns))
    X += 0.5 * rng.normal(size=X.shape)
    return X, X @ rng.normal(size=n_columns) + 0.3 * rng.normal(size=n_rows)


def risk_of(X, y, criterion="train"):
    splits = [2 * [np.arange(len(X))]] if criterion == "train" else ridge.leave_one_out(len(X))
    return lambda columns: ridge.held_out_risk(X[:, columns], y, splits, 0.0)


def chosen(selector, X, y):
    return selector.fit(X, y).get_support(indices=True).tolist()


@STEPWISE
@pytest.mark.parametrize("criterion", ["train", "loo"])
def test_floating_steps(kind, criterion):
    n_gains, backward = 0, kind is BackwardSelector
    for seed in range(12 if criterion == "train" else 4):
        X, y = tangled(seed, n_rows=14)
        selector = kind(criterion=criterion, floating=True).fit(X, y)
        expected = reference.floating(risk_of(X, y, criterion), 8, 8, backward)
        for step, (moved, risk) in enumerate(expected):
            assert set(selector.subset_at(step)) == (set(range(8)) - moved if backward else moved)
            assert selector.risks_[step] == pytest.approx(risk)
        moved = selector.order_[: selector.best_step_]
        assert (selector.support_[moved] != backward).all()
        n_gains += (selector.risks_ < 0.999 * kind(criterion=criterion).fit(X, y).risks_).any()
    assert n_gains


@STEPWISE
@pytest.mark.parametrize("depth", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_lookahead_is_exhaustive_over_its_depth(kind, depth, seed):
    X, y = tangled(seed)
    size = depth if kind is ForwardSelector else 8 - depth
    selector = kind(n_features=size, criterion="train", lookahead=depth)
    assert chosen(selector, X, y) == reference.best_subset(risk_of(X, y), 8, size)


@pytest.mark.parametrize("modulus", [3, 5])
def test_a_sum_modulo_p_needs_both_terms(rng, modulus):
    X = rng.integers(modulus, size=(4_000, {3: 7, 5: 6}[modulus]))
    y, table = (X[:, 2] + X[:, 5]) % modulus, LookupTableClassifier()
    for search in (TopKSelector(table, 2), ForwardSelector(table, 2)):
        assert chosen(search, X, y) != [2, 5]
    assert chosen(BackwardSelector(table), X, y) == [2, 5]
    assert chosen(ForwardSelector(table, lookahead=2), X, y) == [2, 5]


def test_a_feature_that_helps_only_beside_another(rng):
    signal, interference, noise = rng.normal(size=(3, 500))
    X = np.column_stack([signal + interference, interference, signal + 2 * noise])
    assert chosen(TopKSelector(n_features=2), X, signal) == [0, 2]
    assert chosen(ForwardSelector(n_features=2), X, signal) == [0, 1]


def test_a_bundle_traps_backward_elimination(rng):
    bundle = rng.normal(size=(500, 5))
    y = bundle.sum(axis=1)
    X = np.column_stack([bundle, y + 0.3 * rng.normal(size=500)])
    backward = BackwardSelector(n_features=1).fit(X, y)
    forward = ForwardSelector(n_features=1).fit(X, y)
    assert backward.order_[0] == forward.order_[0] == 5
    assert backward.risks_[-1] > 20 * forward.risks_[-1]
    assert chosen(BackwardSelector(n_features=1, floating=True), X, y) == [5]


@pytest.mark.parametrize(
    ("kind", "own", "intercept"),
    [(ForwardSelector, "CRBI", 109.7873062), (BackwardSelector, "CRuns", 105.6487488)],
)
def test_hitters(kind, own, intercept):
    X, y = hitters()
    selector = kind(n_features=7, criterion="train").fit(X, y)
    shared = {"AtBat", "Hits", "Walks", "CWalks", "DivisionW", "PutOuts"}
    assert set(selector.get_feature_names_out()) == {*shared, own}
    model = Ridge(0).fit(selector.transform(X), y)
    assert model.intercept_ == pytest.approx(intercept, abs=1e-6)


def test_keep(search, rng):
    X, y = tangled(0)
    whole = risk_of(X, y)
    others = [0, 2, 3, 4, 5, 7]
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    expected = search.kind(n_features=4, criterion="train", keep=["b", 6]).fit(frame, y)
    twin = search.twin(lambda columns: whole([1, 6, *(others[j] for j in columns)]), 6, 2)
    assert expected.order_.tolist() == [others[j] for j in twin[0]]
    np.testing.assert_allclose(expected.risks_, twin[1])
    assert expected.support_[[1, 6]].all()
    assert expected.support_.sum() == 4


@pytest.mark.parametrize("criterion", ["train", "loo"])
@pytest.mark.parametrize(
    "grouping",
    [[[0, 5], [2, 3, 7]], {"one": [5, 0], "two": [2, 3, 7]}, list("abccdaec")],
    ids=["lists", "dict", "labels"],
)
def test_groups_move_together(search, grouping, criterion):
    X, y = tangled(1, n_rows=20)
    groups, whole = [[0, 5], [1], [2, 3, 7], [4], [6]], risk_of(X, y, criterion)
    order, risks = search.twin(lambda some: whole([j for g in some for j in groups[g]]), 5, 2)
    selector = search.kind(None, 2, criterion=criterion, feature_groups=grouping).fit(X, y)
    assert selector.order_.tolist() == [j for g in order for j in groups[g]]
    np.testing.assert_allclose(selector.risks_, risks)
    assert len(selector.step_names_) == len(order)
    assert selector.sizes_[-1] == selector.support_.sum() == len(selector.subset_at(-1))


def test_rules_choose_the_size(search, rng):
    X = rng.normal(size=(100, 12))
    y = X @ 0.6 ** np.arange(12) + 0.5 * rng.normal(size=100)
    least, simple = search.kind(rule="min").fit(X, y), search.kind(rule="one_se").fit(X, y)
    best = least.risks_.argmin()
    assert least.best_step_ == best
    near = least.risks_ <= least.risks_[best] + least.standard_errors_[best]
    assert simple.support_.sum() == least.sizes_[near].min() < least.support_.sum()
    assert search.kind(rule="min", max_features=2).fit(X, y).support_.sum() == 2
    assert search.kind(n_features=0.25).fit(X, y).support_.sum() == 3


@pytest.mark.parametrize("criterion", ["cv", "loo", "train", "aic", "bic"])
def test_exact_and_constant_targets(search, rng, criterion):
    X, selector = rng.normal(size=(30, 3)), search.kind(criterion=criterion)
    assert chosen(selector, X, X.sum(axis=1)) == [0, 1, 2]
    assert chosen(selector, X, X[:, 2]) == [2]
    assert chosen(selector, X, np.full(30, 0.1)) == []
    assert selector.transform(X).shape == (30, 0)


@pytest.mark.parametrize("n_columns", [4, 7, 12])
def test_leave_one_out_on_eight_rows(rng, n_columns):
    X = rng.normal(size=(8, n_columns))
    for kind in (TopKSelector, ForwardSelector, BackwardSelector)[: 3 if n_columns < 7 else 2]:
        assert chosen(kind(criterion="loo"), X, X[:, 2]) == [2]


def test_a_long_path_ends_once_it_has_levelled(rng):
    X = rng.normal(size=(3_000, 200))
    selector = ForwardSelector().fit(X, X[:, :3].sum(axis=1) + rng.normal(size=3_000))
    assert selector.support_[:3].all()
    assert 50 <= len(selector.order_) - selector.best_step_ < 60


@pytest.mark.parametrize("kind", [TopKSelector, ForwardSelector])
@pytest.mark.parametrize("n_rows", [60, 400])
def test_nothing_is_chosen_from_noise(rng, kind, n_rows):
    assert len(chosen(kind(), rng.normal(size=(n_rows, 900)), rng.normal(size=n_rows))) <= 2


@pytest.mark.parametrize("rule", ["auto", "one_se"])
@pytest.mark.parametrize("labelled", [False, True])
def test_the_size_allows_for_the_candidates_tried(search, rng, labelled, rule):
    X = rng.normal(size=(1_500, 120))
    y = X[:, :6].sum(axis=1) + 0.7 * rng.normal(size=1_500)
    kept = chosen(search.kind(rule=rule), X, y > 0 if labelled else y)
    assert kept[:6] == list(range(6))
    assert len(kept) <= 7


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.95, 0.05], [0.25] * 4])
def test_labels_that_are_noise_keep_next_to_nothing(rng, shares):
    sets = [(rng.normal(size=(400, 30)), rng.choice(len(shares), 400, p=shares)) for _ in range(8)]
    assert sum(len(chosen(ForwardSelector(), X, y)) for X, y in sets) <= 3


@pytest.mark.parametrize("size", ["auto", 2])
@pytest.mark.parametrize("n_common_classes", [1, 3])
def test_columns_that_make_a_rare_class_likelier_are_found(search, rng, size, n_common_classes):
    X = rng.normal(size=(4_000, 10))
    is_rare = X[:, 3] + X[:, 7] + 2 * rng.normal(size=4_000) > 4.6
    y = np.where(is_rare, 0, 1 + rng.integers(n_common_classes, size=4_000))
    selector = search.kind(n_features=size).fit(X, y)
    assert selector.get_support(True).tolist() == [3, 7]
    plain = ForwardSelector(n_features=2, cost=1 - np.eye(y.max() + 1)).fit(X[:, [3, 7]], y)
    assert selector.risks_[selector.best_step_] == pytest.approx(plain.risks_[-1])
    assert selector.standard_errors_[selector.best_step_] == pytest.approx(
        plain.standard_errors_[-1]
    )


def test_a_small_effect_that_many_rows_prove_is_kept(rng):
    X = rng.normal(size=(20_000, 6))
    assert chosen(ForwardSelector(), X, X[:, :2] @ [1, 0.07] + rng.normal(size=20_000)) == [0, 1]


def test_a_search_among_more_columns_than_rows_says_where_it_was_cut_short(rng):
    X = rng.normal(size=(60, 70))
    with pytest.warns(UserWarning, match="still falling after 15 steps") as caught:
        ForwardSelector().fit(X, X[:, :25] @ 0.5 ** np.arange(25))
    assert caught[0].filename == __file__


def distance(X, y, columns):
    """How far the sum of the columns is from `y`; it also checks that they are sorted."""
    total = 0.0
    for i in range(len(y)):
        gap = y[i]
        for j in columns:
            gap -= X[i, j]
        total += gap * gap
    for k in range(len(columns) - 1):
        if columns[k] >= columns[k + 1]:
            raise RuntimeError("The columns are not sorted.")
    return total


COMPILED = numba.njit(distance)


@pytest.mark.parametrize("function", [distance, COMPILED], ids=["plain", "compiled"])
def test_own_function(search, function):
    X, y = tangled(2, n_rows=10)
    search.check(lambda columns: distance(X, y, columns), X, y, criterion=function, n_jobs=2)


def test_own_function_may_fail_on_no_columns_and_nan_never_wins(search, rng):
    def risk(X, y, columns):
        return np.nan if columns[0] == 0 else float(columns.sum())

    selector = search.kind(n_features=2, criterion=risk).fit(rng.random((5, 4)), None)
    assert not selector.support_[0]
    with pytest.raises(ValueError, match="risk of the best subset is inf"):
        search.kind(criterion=lambda X, y, columns: np.nan).fit(rng.random((5, 4)), None)


@pytest.mark.parametrize(
    ("selector", "least"),
    [
        (TopKSelector(None, 20), 10),
        (TopKSelector(GaussianNB(), 20), 10),
        (ForwardSelector(LookupTableClassifier(), 5), 5),
    ],
)
def test_madelon(selector, least):
    assert count_relevant(selector)[0] >= least
