import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastuml._linear.sgd import penalties
from fastuml.multiclass import MulticlassSGD
from tests.reference import convex

GROUPS = [0, 0, 1, 1, 1, 2, 3, 3]
KINDS = [("l2", None), ("l1", None), ("group", None), ("group", GROUPS), ("nuclear", None)]


def make(rng, n_rows=120, n_features=8, n_classes=4):
    """Only the first three columns tell the classes apart."""
    y = rng.permutation(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_features))
    X[:, :3] += 1.5 * rng.normal(size=(n_classes, 3))[y]
    return X, y


@pytest.mark.parametrize(("penalty", "groups"), KINDS)
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("alpha", [0.002, 0.05, 0.5])
@pytest.mark.parametrize("uneven", [False, True])
def test_reaches_the_optimum(rng, penalty, groups, loss, alpha, uneven):
    X, y = make(rng)
    cost = weights = None
    if uneven:
        X, weights = X * np.geomspace(0.1, 30, 8)[[0, 7, 3, 1, 2, 4, 5, 6]] + 5, rng.random(120) * 4
        cost = (rng.random((4, 4)) + 0.2) * (1 - np.eye(4))
    model = MulticlassSGD(
        loss,
        cost=cost,
        alpha=alpha,
        penalty=penalty,
        feature_groups=groups,
        epochs=500,
        random_state=0,
    ).fit(X, y, weights)
    problem = (X, y, loss, penalty, alpha), {"cost": cost, "weights": weights, "groups": groups}
    reached = convex.objective(model.coef_, model.intercept_, *problem[0], **problem[1]).value
    assert 0.9999 < reached / convex.optimum(*problem[0], **problem[1]) < 1.02


@pytest.mark.parametrize(("penalty", "groups"), KINDS)
def test_a_constant_rate_with_averaging_reaches_it_too(rng, penalty, groups):
    X, y = make(rng)
    model = MulticlassSGD(
        alpha=0.05, penalty=penalty, feature_groups=groups, epochs=500, random_state=0
    )
    model.set_params(learning_rate=0.002, average=True).fit(X, y)
    problem = X, y, "hinge", penalty, 0.05
    reached = convex.objective(model.coef_, model.intercept_, *problem, groups=groups).value
    assert reached < 1.02 * convex.optimum(*problem, groups=groups)


@pytest.mark.parametrize("even", [True, False])
def test_proximal_steps_equal_a_conic_solver(rng, even):
    U, t = rng.normal(size=(4, 8)), np.full(8, 1.5) if even else rng.uniform(0.3, 3, 8)
    assert_allclose(penalties.shrink_entries(U, t), convex.proximal_step("l1", U, t), atol=1e-3)
    for groups in (None, np.array(GROUPS)):
        expected = convex.proximal_step("group", U, t, groups)
        assert_allclose(penalties.shrink_groups(U, t, groups), expected, atol=1e-3)
    expected = convex.proximal_step("nuclear", U, t)
    assert_allclose(penalties.shrink_rank(U, t), expected, atol=1e-3 if even else 0.03)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("penalty", ["l1", "group"])
@pytest.mark.parametrize("streamed", [False, True])
def test_noise_columns_get_exact_zeros(rng, store, penalty, streamed):
    X, y = make(rng, 4000, 100)
    model = MulticlassSGD(penalty=penalty, alpha=0.04, random_state=0)
    if streamed:
        for batch in np.split(np.arange(4000), 40):
            model.partial_fit(store(X[batch]), y[batch], classes=range(4))
    else:
        model.fit(store(X), y)
    assert np.mean(model.coef_[:, 3:] == 0) > (0.8 if streamed else 0.95)
    assert model.coef_[:, :3].any(axis=0).sum() >= 2


def test_groups_drop_out_whole(rng):
    model = MulticlassSGD(
        penalty="group", alpha=0.08, feature_groups=list("aaaaacdd"), random_state=0
    )
    assert model.fit(*make(rng, 2000)).coef_.any(axis=0).tolist() == [True] * 5 + [False] * 3


def test_the_nuclear_norm_finds_the_rank(rng):
    model = MulticlassSGD("logistic", penalty="nuclear", alpha=0.03, random_state=0)
    assert np.linalg.matrix_rank(model.fit(*make(rng, 4000, 20, 10)).coef_, 1e-9) == 3
