"""Every scorer reports the risks and standard errors that `cross_validate` does."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.tree import DecisionTreeRegressor

from fastuml import distributed
from fastuml.costs import payoff_matrix
from fastuml.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from fastuml.ridge import Ridge
from fastuml.selection import ForwardSelector, LookupTableClassifier
from fastuml.validation import cross_validate

COST = [[0, 7.3], [1.1, 0]]
PAYOFF = payoff_matrix({False: {"lend": 1.3, "decline": 0}, True: {"lend": -2.9, "decline": 0}})
MODELS = [
    Ridge(0),
    Ridge(3, fit_intercept=False),
    DecisionTreeRegressor(max_depth=2, random_state=0),
    GaussianNB(),
    GaussianNB(cost=COST),
    MultinomialNB(cost=PAYOFF),
    BernoulliNB(),
    CategoricalNB(cost=COST),
    LookupTableClassifier(cost=PAYOFF),
]
SHUFFLED = [(train[::-1], test[::-1]) for train, test in KFold(3).split(np.empty(90))]


def assert_one_risk(selector, model, X, y, cv, **given):
    for step, size in enumerate(selector.sizes_):
        if size:
            expected = cross_validate(model, X[:, selector.subset_at(step)], y, cv=cv, **given)
            assert selector.risks_[step] == pytest.approx(expected.validation_risk)
            assert selector.standard_errors_[step] == pytest.approx(expected.standard_error)


@pytest.fixture
def data(rng):
    X = rng.poisson(1.5, size=(90, 4)).astype(float)
    return X, X @ [1, -1, 0.5, 0] + rng.normal(size=90)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("case", ["plain", "weights", "groups", "overlapping", "unsorted", "loo"])
def test_selectors_equal_cross_validate(search, rng, data, model, case):
    X, y = data[0], data[1] > 1 if hasattr(model, "cost") else data[1]
    cv = {"overlapping": ShuffleSplit(3, random_state=0), "unsorted": SHUFFLED}.get(case, 4)
    given = {} if case == "plain" else {"sample_weight": rng.uniform(0.5, 2, 90)}
    if case == "weights":
        given["sample_weight"][::9] = 0
    elif case == "groups":
        given["groups"] = rng.integers(20, size=90)
    elif case == "loo":
        X, y, cv, given = X[:16, :2], y[:16], "loo", {}
    assert_one_risk(search.kind(model, cv=cv).fit(X, y, **given), model, X, y, cv, **given)


def test_sparse_rows_several_targets_and_dependent_columns(search, data):
    X, y = np.column_stack([data[0], data[0][:, :2].sum(axis=1)]), np.c_[data[1], data[1] ** 2]
    assert_one_risk(search.kind().fit(sparse.csr_array(X), y), Ridge(0), X, y, 5)


def test_a_cost_that_scales_with_a_column(data):
    X, y, cost = data[0], data[1] > 1, PAYOFF.per(0, up_to=20)
    selector = ForwardSelector(GaussianNB(cost=cost), keep=[0]).fit(X, y)
    assert_one_risk(selector, GaussianNB(cost=cost), X, y, 5)
    assert ForwardSelector(cost=cost).fit(X, y).support_[1]


@pytest.mark.parametrize("cost", [None, COST, PAYOFF])
def test_groups_of_columns_decide_as_single_columns_do(search, data, cost):
    X, y = data[0], data[1] > 1
    grouped = search.kind(cost=cost, feature_groups=[[0, 3], [1, 2]]).fit(X, y)
    for step in np.flatnonzero(grouped.sizes_):
        columns = grouped.subset_at(step)
        single = ForwardSelector(None, len(columns), cost=cost, keep=columns).fit(X, y)
        assert grouped.risks_[step] == pytest.approx(single.risks_[0])
        assert grouped.standard_errors_[step] == pytest.approx(single.standard_errors_[0])


def test_the_task_is_read_as_everywhere_else(rng):
    X = rng.normal(size=(500, 2))
    assert ForwardSelector(n_features=1).fit(X, 1.0 * (X[:, 0] > 0)).risks_[0] > 0.4
    with pytest.raises(ValueError, match="task"):
        ForwardSelector(n_features=1).fit(X, (200 + 50 * X[:, 0]).round().astype(int) * 1000)


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_blocks_of_rows_give_the_local_risks_and_standard_errors(search, data, rng, criterion):
    da = pytest.importorskip("dask.array")
    (X, y), weights = data, rng.integers(4, size=90).astype(float)
    local = search.kind(criterion=criterion).fit(X, y, weights)
    X_blocks, y_blocks, weight_blocks = (da.from_array(a, chunks={0: 25}) for a in (X, y, weights))
    selector = search.kind(criterion=criterion)
    remote = distributed.fit(selector, X_blocks, y_blocks, sample_weight=weight_blocks)
    np.testing.assert_allclose(remote.risks_, local.risks_)
    np.testing.assert_allclose(remote.standard_errors_, local.standard_errors_)
    assert (remote.support_ == local.support_).all()


def test_an_estimator_whose_cost_scales_with_a_column_is_refused(rng):
    X = rng.uniform(1, 2, size=(60, 3))
    cost = PAYOFF.per(0, up_to=2)
    with pytest.raises(ValueError, match="Give that cost to the selector"):
        ForwardSelector(GaussianNB(cost=cost)).fit(X, X[:, 1] > 1.5)
