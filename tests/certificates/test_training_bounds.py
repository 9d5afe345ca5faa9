import pickle

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from fastuml import bounds
from fastuml.costs import cost_matrix, expected_cost
from fastuml.multiclass import MulticlassSGD
from fastuml.workflow import training_bounds


class DualSVM(ClassifierMixin, BaseEstimator):
    """The two-class hinge with 0-1 costs, solved in the dual, with MulticlassSVM's attributes."""

    def __init__(self, alpha=0.1, fit_intercept=False, cost=None, max_iter=200):
        self.alpha, self.fit_intercept = alpha, fit_intercept
        self.cost, self.max_iter = cost, max_iter

    def fit(self, X, y):
        signed, n = X * (2 * y - 1)[:, None], len(y)
        alpha = 0.1 if self.alpha == "auto" else self.alpha

        def negative_dual(a):
            mean = a @ signed / n
            return n * (mean @ mean / alpha - a.mean()), 2 * signed @ mean / alpha - 1

        solution = optimize.minimize(
            negative_dual,
            np.zeros(n),
            jac=True,
            bounds=optimize.Bounds(0, 1),
            options={"maxiter": self.max_iter},
        )
        w = solution.x @ signed / n / alpha
        self.coef_, self.classes_ = np.array([-w, w]), np.arange(2)
        self.objective_ = np.maximum(1 - 2 * signed @ w, 0).mean() + alpha * w @ w
        self.duality_gap_ = 1 + solution.fun / n / self.objective_
        return self

    def predict(self, X):
        return (X @ self.coef_.T).argmax(axis=1)


def arcs(rng, n, spread=0.5):
    """Unit vectors around two opposite directions."""
    y = rng.integers(2, size=n)
    angles = np.pi * y + spread * rng.normal(size=n)
    return np.column_stack([np.cos(angles), np.sin(angles)]), y


def clusters(rng, n, width=3):
    y = rng.integers(3, size=n)
    return 3 * np.eye(3, width)[y] + rng.normal(size=(n, width)), y


@pytest.mark.parametrize("cost", [None, cost_matrix(range(3), miss={0: 5})])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_bounds_lie_between_the_true_cost_and_the_worst(rng, loss, cost):
    (X, y), (X_new, y_new) = clusters(rng, 100_000), clusters(rng, 100_000)
    model = MulticlassSGD(loss, cost=cost, epochs=2, random_state=0).fit(X, y)
    result = training_bounds(model, X, y, cost=cost)
    assert result.risk == pytest.approx(expected_cost(y, model.predict(X), cost))
    truth = expected_cost(y_new, model.predict(X_new), cost)
    for name in ("natarajan", "rademacher"):
        assert truth < result.upper <= result.bounds[name].upper < (2 if cost else 0.4)
    assert result.bounds["stability"] == result.bounds["compression"]
    assert result.bounds["stability"].upper is None


def test_natarajan_reads_the_dimension_and_pays_for_the_choice(rng):
    X, y = clusters(rng, 5000)
    result = training_bounds(LogisticRegression().fit(X, y), X, y)
    deviation = bounds.vc_bound(5000, 8, 0.05 / 12, n_classes=3, two_sided=False)
    assert result.bounds["natarajan"].upper == pytest.approx(result.risk + deviation)
    assert training_bounds(LogisticRegression().fit(X, y), sparse.csr_array(X), y) == result


def test_sparse_and_perfect_models_get_tighter_bounds(rng):
    X, y = clusters(rng, 5000, width=300)
    model = RidgeClassifier().fit(X, y)
    assert training_bounds(model, X, y).bounds["natarajan"].vacuous
    model.coef_[:, 3:] = 0
    result = training_bounds(model, X, y)
    unpaid = result.risk + bounds.vc_bound(5000, 8, 0.05 / 12, n_classes=3, two_sided=False)
    assert unpaid + 0.02 < result.bounds["natarajan"].upper < 0.4
    assert "3 of 300 features" in str(result)
    X, y = arcs(rng, 5000, 0.1)
    assert training_bounds(RidgeClassifier().fit(X, y), X, y).upper < 0.03


def test_the_scale_of_the_weights_does_not_matter(rng):
    X, y = arcs(rng, 5000)
    model = RidgeClassifier(fit_intercept=False).fit(X, y)
    before = training_bounds(model, X, y).bounds["rademacher"]
    model.coef_ *= 1e6
    assert not before.vacuous
    assert training_bounds(model, X, y).bounds["rademacher"].upper == pytest.approx(before.upper)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_memorised_noise_gets_no_bound(rng, scale):
    X, y = scale * rng.normal(size=(200, 2000)), rng.integers(2, size=200)
    result = training_bounds(MulticlassSGD(random_state=0).fit(X, y), X, y)
    assert (result.risk, result.upper) == (0, 1)
    assert str(result).startswith("Every bound that applies is vacuous")
    assert "does not apply" in str(result)


def test_stability_halves_alpha_and_pays_for_the_gap(rng):
    X, y = arcs(rng, 20_000)
    model = DualSVM(alpha=1.0).fit(X, y)
    hinge = model.objective_ - np.sum(model.coef_**2) / 2
    exact = bounds.rlm_bound(hinge, 20_000, 0.5, 2**0.5, 0.05 / 4, loss_range=3)

    def stability(**keywords):
        return training_bounds(model, X, y, feature_norm=1, **keywords).bounds["stability"].upper

    assert exact < stability() < min(exact + 0.01, stability(n_models=100), 1)
    model.duality_gap_ = 0.01
    assert stability() == pytest.approx(exact + 4 * np.sqrt(0.01 * model.objective_), rel=1e-3)
    assert "feature_norm" in training_bounds(model, X, y).bounds["stability"].note
    with pytest.raises(ValueError, match="has a row of norm 1"):
        training_bounds(model, X, y, feature_norm=0.9)


def test_compression_keeps_every_support_row_of_the_exact_minimiser(rng):
    X, y = arcs(rng, 3000, 0.4)
    exact = DualSVM(alpha=0.01).fit(X, y)
    n_support = ((2 * y - 1) * (X @ (2 * exact.coef_[1])) <= 1).sum()
    least = bounds.compression_bound(0, 3000, n_support, 0.05 / 4)
    uppers = [
        training_bounds(model, X, y).bounds["compression"].upper
        for model in (exact, DualSVM(alpha=0.01, max_iter=3).fit(X, y))
    ]
    assert least < uppers[0] < min(1.2 * least, uppers[1])


def test_a_search_pays_for_its_candidates(rng):
    X, y = arcs(rng, 2000)
    search = GridSearchCV(DualSVM(), {"alpha": [0.01, 0.02, 0.03]}, cv=2).fit(X, y)
    best = search.best_estimator_
    assert training_bounds(search, X, y) == training_bounds(best, X, y, n_models=3)
    assert training_bounds(search, X, y) != training_bounds(best, X, y)


@pytest.mark.parametrize(
    ("parameters", "n_rows", "cost", "reason"),
    [
        ({"alpha": "auto"}, 500, None, "chosen from the data"),
        ({"fit_intercept": True}, 500, None, "intercept"),
        ({}, 400, None, "other rows"),
        ({}, 500, [[0, 1], [2, 0]], "costs"),
    ],
)
def test_conditions_of_stability_and_compression(rng, parameters, n_rows, cost, reason):
    X, y = arcs(rng, 500)
    model = DualSVM(**parameters).fit(X, y)
    result = training_bounds(model, X[:n_rows], y[:n_rows], cost=cost, feature_norm=1)
    for name in ("stability", "compression"):
        assert result.bounds[name].upper is None
        assert reason in result.bounds[name].note


class Contrary(RidgeClassifier):
    def predict(self, X):
        return (super().predict(X) + 1) % 3


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(StandardScaler(), RidgeClassifier()), "pipeline"),
        (DecisionTreeClassifier(), "not a linear classifier"),
        (SVC(kernel="linear"), "one linear score a class"),
        (
            MulticlassSGD("logistic", cost=[[0, 0.2, 1], [0.2, 0, 1], [1, 1, 0]]),
            "not a linear rule",
        ),
        (MulticlassSGD("logistic", cost=cost_matrix(range(3), actions={9: 0.1})), "linear rule"),
        (Contrary(), "highest linear score"),
    ],
)
def test_other_models_are_refused(rng, model, message):
    X, y = clusters(rng, 100)
    with pytest.raises(ValueError, match=message):
        training_bounds(model.fit(X, y), X, y)


def test_bounds_and_their_cost_can_be_stored(rng):
    (X, y), cost = clusters(rng, 500), cost_matrix(range(3), miss={0: 5})
    stored = cost, training_bounds(RidgeClassifier().fit(X, y), X, y, cost=cost)
    assert pickle.loads(pickle.dumps(stored)) == stored
