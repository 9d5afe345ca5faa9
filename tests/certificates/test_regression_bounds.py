import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastuml import bounds
from fastuml.certificates import training_bounds
from fastuml.naive_bayes import GaussianNB
from fastuml.ridge import Lasso, Ridge


def sample(rng, n_rows, n_features):
    X = rng.choice([-1.0, 1.0], (n_rows, n_features))
    return X, X[:, 0] - X[:, 1] + 0.3 * rng.normal(size=n_rows)


def true_risk(model, rng, cap):
    X, y = sample(rng, 5000, model.n_features_in_)
    return np.minimum((model.predict(X) - y) ** 2, cap).mean()


def test_a_lasso_gets_useful_bounds_that_its_dense_rival_does_not(rng):
    X, y = sample(rng, 10_000, 200)
    lasso = Lasso(0.03).fit(X, y)
    result = training_bounds(lasso, X, y, loss_cap=1)
    assert result.bounds["sparsity"].note == "2 of 200 features"
    assert true_risk(lasso, rng, 1) < result.upper < 0.25
    assert result.upper < result.bounds["rademacher"].upper < 0.6
    assert training_bounds(Ridge().fit(X, y), X, y, loss_cap=1).upper > 0.5
    as_sparse = training_bounds(lasso, sparse.csr_array(X), y, loss_cap=1)
    assert as_sparse.bounds["rademacher"].upper == pytest.approx(result.bounds["rademacher"].upper)


def test_overfitting_fools_a_holdout_bound_but_not_these(rng):
    for _ in range(5):
        X, y = sample(rng, 400, 300)
        y += rng.normal(size=400)
        model = Lasso(0.002).fit(X, y)
        result, truth = training_bounds(model, X, y, loss_cap=1), true_risk(model, rng, 1)
        assert result.risk + bounds.hoeffding(400) < truth <= result.upper


def test_copies_count_once(rng):
    X, y = sample(rng, 2000, 50)
    model = Lasso(0.05).fit(X, y)
    once, thrice = (
        training_bounds(model, np.tile(X, (k, 1)), np.tile(y, k), loss_cap=1) for k in (1, 3)
    )
    assert (thrice.n, thrice.upper) == (once.n, pytest.approx(once.upper))


def test_the_weights_lie_within_the_bound_for_m_estimators(rng):
    X, y = sample(rng, 2000, 50)
    truth = np.r_[1, -1, np.zeros(48)]
    lam = 2 * abs((y - X @ truth) @ X).max() / len(y)
    curvature = np.linalg.eigvalsh(X.T @ X / len(y))[0] / 2
    error = np.linalg.norm(Lasso(lam, fit_intercept=False).fit(X, y).coef_ - truth)
    assert error < bounds.m_estimator_error(lam, curvature, np.sqrt(2)) < 6 * error


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Lasso(), {}, "needs loss_cap"),
        (Lasso(), {"loss_cap": 1, "cost": [[0, 1], [1, 0]]}, "no use"),
        (PoissonRegressor(), {"loss_cap": 1}, "does not predict"),
        (make_pipeline(StandardScaler(), Lasso()), {"loss_cap": 1}, "fixed before"),
        (GaussianNB(), {"loss_cap": 1}, "applies to regression"),
    ],
)
def test_refusals(rng, model, options, message):
    X, y = rng.normal(size=(20, 2)), np.arange(20) % 2
    with pytest.raises(ValueError, match=message):
        training_bounds(model.fit(X, y), X, y, **options)
