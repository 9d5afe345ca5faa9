import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, ParameterSampler
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastuml import bounds
from fastuml.naive_bayes import GaussianNB
from fastuml.ridge import Ridge
from fastuml.structured import ChainTagger
from fastuml.validation import RiskSearchCV, StructuralRiskSearch, cross_validate

X, y = load_iris(return_X_y=True)
X_REAL, y_real = (part[:440] for part in load_diabetes(return_X_y=True))
ALPHAS = np.geomspace(1e-3, 10, 13)


def test_it_chooses_as_grid_search_does():
    cv, grid = KFold(5, shuffle=True, random_state=0), {"alpha": ALPHAS}
    ours = RiskSearchCV(Ridge(), grid, cv=cv).fit(X_REAL, y_real)
    theirs = GridSearchCV(Ridge(), grid, cv=cv, scoring="neg_mean_squared_error").fit(
        X_REAL, y_real
    )
    table = pd.DataFrame(ours.cv_results_)
    np.testing.assert_allclose(table.validation_risk, -theirs.cv_results_["mean_test_score"])
    np.testing.assert_array_equal(table["rank"], theirs.cv_results_["rank_test_score"])
    np.testing.assert_allclose(table.difference, table.validation_risk - ours.best_risk_, atol=1e-9)
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_allclose(ours.predict(X_REAL), theirs.predict(X_REAL))
    assert table.p_value[ours.best_index_] == 1 > 20 * table.p_value.iloc[-1]


@pytest.mark.parametrize("alphas", [ALPHAS, ALPHAS[::-1], [[alpha] for alpha in ALPHAS]])
def test_one_standard_error_takes_the_simplest_whatever_the_order(alphas):
    """As lists, the values say nothing of simplicity, and the training risk must."""
    search = RiskSearchCV(Ridge(), {"alpha": alphas}, rule="one_se").fit(X_REAL, y_real)
    risks, errors = search.cv_results_["validation_risk"], search.cv_results_["standard_error"]
    near = np.ravel(alphas)[risks <= risks.min() + errors[risks.argmin()]]
    assert np.ravel(search.best_params_["alpha"]) == near.max() > np.ravel(alphas)[risks.argmin()]
    assert near.max() < 10


def test_one_standard_error_settles_equal_risks_by_the_parameter():
    grid = {"max_depth": [None, 1, 2, 5]}
    search = RiskSearchCV(DecisionTreeClassifier(), grid, rule="one_se").fit(X[:100], y[:100])
    assert search.best_params_ == {"max_depth": 1}


@pytest.mark.parametrize("as_generator", [False, True])
def test_folds_are_drawn_once(as_generator):
    cv = KFold(3, shuffle=True, random_state=np.random.RandomState(0))
    cv = cv.split(X_REAL) if as_generator else cv
    search = RiskSearchCV(Ridge(), {"alpha": [1.0, [1.0]]}, cv=cv).fit(X_REAL, y_real)
    np.testing.assert_allclose(*search.cv_results_["fold_risks"])


def test_whole_steps_can_be_candidates():
    model = Pipeline([("scale", StandardScaler()), ("model", GaussianNB())])
    neighbours = KNeighborsClassifier()
    grid = [
        {"scale": ["passthrough", StandardScaler()]},
        {"model": [neighbours], "model__n_neighbors": [7, 100]},
    ]
    search = RiskSearchCV(model, grid).fit(pd.DataFrame(X, columns=list("abcd")), y)
    risks = search.cv_results_["validation_risk"]
    assert risks[0] == risks[1] == cross_validate(GaussianNB(), X, y).validation_risk
    assert risks[2] < 0.1 < risks[3]
    assert neighbours.n_neighbors == 5
    assert search.feature_names_in_.tolist() == list("abcd")


def test_costs_steer_the_choice():
    weights = [{1: 30}, None, {2: 30}]
    for missed in (1, 2):
        cost = 1 - np.eye(3)
        cost[missed] *= 50
        search = RiskSearchCV(LogisticRegression(), {"class_weight": weights}, cost=cost)
        assert search.fit(X[:, :2] - 4, y).best_params_["class_weight"] == {missed: 30}


def test_the_refit_gets_the_weights():
    weights = np.arange(440) % 3
    model = make_pipeline(StandardScaler(), Ridge())
    search = RiskSearchCV(model, {"ridge__alpha": [100]}).fit(X_REAL, y_real, weights)
    copies = np.arange(440).repeat(weights)
    wanted = make_pipeline(StandardScaler(), Ridge(100)).fit(X_REAL[copies], y_real[copies])
    np.testing.assert_allclose(search.predict(X_REAL), wanted.predict(X_REAL))


def test_a_nested_search_gets_the_groups():
    """Copies of a row across inner folds would make one neighbour look perfect."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    labels, groups = x + rng.normal(size=200) > 0, np.arange(200).repeat(3)
    search = RiskSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 90]}, cv=3)
    nested = cross_validate(search, x[groups, None], labels[groups], groups=groups, cv=2)
    assert nested.train_risk > 0.1


def test_a_density_over_a_random_grid():
    sample = np.random.default_rng(0).normal(size=(200, 1))
    grid = ParameterSampler({"bandwidth": [0.01, 0.4, 5]}, 3, random_state=0)
    search = RiskSearchCV(KernelDensity(), grid).fit(sample)
    assert search.best_params_ == {"bandwidth": 0.4}
    assert search.score_samples([[0]]) == pytest.approx(-1, abs=0.2)
    assert not hasattr(search, "predict")


def test_the_training_risk_is_sampled_from_large_folds():
    def train_risk(most):
        search = RiskSearchCV(Ridge(), {}, max_train_rows=most, refit=False).fit(X_REAL, y_real)
        assert not hasattr(search, "best_estimator_")
        return search.cv_results_["train_risk"][0]

    assert train_risk(None) == cross_validate(Ridge(), X_REAL, y_real).train_risk
    assert train_risk(None) != train_risk(200) == pytest.approx(train_risk(None), rel=0.15)
    assert np.isnan(train_risk(0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": []}, "no candidate"),
        ({"param_grid": {"alpah": [1]}}, "alpah"),
        ({"param_grid": {"alpha": [1, -1]}}, "In fold 0, Ridge failed: alpha must"),
        ({"rule": "best"}, "rule must be one of"),
        ({"rule": "one_se", "max_train_rows": 0}, "needs the training risk"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        RiskSearchCV(Ridge(), **{"param_grid": {}} | options).fit(X_REAL, y_real)


@parametrize_with_checks(
    [
        RiskSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1e-8]}, cv=2),
        RiskSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2),
        StructuralRiskSearch(GaussianNB(), {"var_smoothing": [1, 1e-9]}, [1, 1]),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def stripes(n_rows, seed):
    """Four stripes on a line, with a tenth of the labels flipped."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 4, (n_rows, 1))
    return x, (x[:, 0].astype(int) % 2 == 1) ^ (rng.random(n_rows) < 0.1)


def test_structural_risk_affords_more_capacity_with_more_rows():
    leaves = [2, 4, 16, 256]
    search = StructuralRiskSearch(
        DecisionTreeClassifier(random_state=0),
        {"max_leaf_nodes": leaves},
        lambda level: level["max_leaf_nodes"],
        cost=[[0, 3], [3, 0]],
    )
    assert search.fit(*stripes(10, 1)).best_params_["max_leaf_nodes"] <= 4
    assert search.fit(*stripes(5000, 0)).best_params_ == {"max_leaf_nodes": 4}
    results = search.results_
    prices = bounds.vc_bound(5000, leaves, 0.05 * bounds.srm_weights(4), loss_range=3)
    np.testing.assert_allclose(results["score"], results["train_risk"] + prices)
    assert results["train_risk"].argmin() == 3
    assert 3 * (1 - search.score(*stripes(20_000, 1))) < results["score"][1]


def test_structural_risk_finds_the_degree_of_a_polynomial():
    x = np.linspace(-1, 1, 40)
    target = 4 * x**3 - 3 * x + np.random.default_rng(0).normal(0, 0.1, 40)
    model, grid = (
        make_pipeline(PolynomialFeatures(), Ridge(0)),
        {"polynomialfeatures__degree": range(1, 40)},
    )
    search = StructuralRiskSearch(model, grid, range(2, 41)).fit(x[:, None], target)
    assert search.best_params_ == {"polynomialfeatures__degree": 3}
    assert search.results_["score"][-1] == np.inf
    for dimensions, message in [
        ([1], "each of the 39 levels"),
        (range(41, 2, -1), "simple to rich"),
    ]:
        with pytest.raises(ValueError, match=message):
            StructuralRiskSearch(model, grid, dimensions).fit(x[:, None], target)
    with pytest.raises(ValueError, match="n_samples=3 is too few"):
        search.fit(x[:3, None], target[:3])


def test_no_fold_splits_a_sequence(rng):
    """Only a sequence's first token shows its label, so the rest are tagged through the chain."""
    labels = [[label] * rng.integers(3, 7) for label in rng.choice(["a", "b"], 40).tolist()]
    sequences = [[{"start": own[0]}] + [{"start": None}] * (len(own) - 1) for own in labels]
    tagger = ChainTagger(random_state=0)
    assert cross_validate(tagger, sequences, labels).validation_risk == 0
    search = RiskSearchCV(tagger, {"alpha": [1e-3, 1e-2]}, max_train_rows=10).fit(sequences, labels)
    assert search.cv_results_["train_risk"].max() == 0
    assert search.predict(sequences[:1]) == labels[:1]

    flat = np.array(
        [[token["start"] == k for k in "ab"] for own in sequences for token in own], float
    )
    groups = np.arange(40).repeat(list(map(len, labels)))
    assert cross_validate(tagger, flat, np.concatenate(labels), groups=groups).validation_risk == 0
    with pytest.raises(ValueError, match="sequences whole"):
        cross_validate(tagger, flat, np.concatenate(labels))
