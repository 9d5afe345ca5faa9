"""One battery for every estimator that takes a table. Add a new estimator to `ESTIMATORS`."""

import numpy as np
import pytest
from sklearn.base import clone, is_regressor
from sklearn.utils import get_tags

import fastuml

ESTIMATORS = {
    "hinge": fastuml.MulticlassSGD(epochs=5, random_state=0),
    "logistic-l1": fastuml.MulticlassSGD("logistic", penalty="l1", epochs=5, random_state=0),
    "one-vs-rest": fastuml.OneVsRest(epochs=5, random_state=0),
    "wrapped": fastuml.OneVsRest(fastuml.MultinomialNB()),
    "lp": fastuml.MulticlassLP(slack=True),
    "svm": fastuml.MulticlassSVM(tol=1e-5, random_state=0),
    "chain": fastuml.ChainTagger(epochs=5, random_state=0),
    "block-map": fastuml.StructuredSGD(**fastuml.block_map([0, 1, 2]), epochs=5, random_state=0),
    "bernoulli": fastuml.BernoulliNB(),
    "multinomial": fastuml.MultinomialNB(),
    "complement": fastuml.ComplementNB(),
    "categorical": fastuml.CategoricalNB(),
    "gaussian": fastuml.GaussianNB(),
    "ridge": fastuml.Ridge(),
    "ridge-cv": fastuml.RidgeCV(),
    "lasso": fastuml.Lasso(0.01),
    "lasso-cv": fastuml.LassoCV(10, cv=3),
    "trees": fastuml.BoostedClassifier(random_state=0),
    "quantile-trees": fastuml.BoostedRegressor("quantile", quantile=0.9, random_state=0),
    "top-k": fastuml.TopKSelector(n_features=2),
    "forward": fastuml.ForwardSelector(n_features=2),
    "backward": fastuml.BackwardSelector(fastuml.MultinomialNB(), 2),
    "search": fastuml.RiskSearchCV(fastuml.MultinomialNB(), {"alpha": [0.1, 100]}),
    "srm": fastuml.StructuralRiskSearch(fastuml.Ridge(), {"alpha": [100, 0.1]}, [2, 7]),
    "table": fastuml.LookupTableClassifier(),
    "gibbs": fastuml.GibbsEnsemble([fastuml.MultinomialNB(), fastuml.BernoulliNB()]),
    "hedge": fastuml.Hedge(
        [fastuml.MultinomialNB(), fastuml.BernoulliNB()], combine="vote", random_state=0
    ),
    "calibrated": fastuml.Calibrated(fastuml.MulticlassSGD(epochs=5, random_state=0)),
}


class Case:
    """An unfitted estimator, and data of small whole numbers that every container can hold."""

    def __init__(self, estimator):
        rng = np.random.default_rng(0)
        self.estimator = estimator
        self.labels = rng.permutation(90) % 3
        self.y = self.labels + rng.random(90) if is_regressor(estimator) else self.labels
        counts = rng.integers(1, 100, size=(90, 6)) + 40 * np.eye(6, dtype=int)[self.labels]
        self.X = (counts * (rng.random((90, 6)) < 0.7)).astype(float)
        self.takes_sparse = get_tags(estimator).input_tags.sparse
        # A gap of `tol` leaves the weights uncertain by about its root.
        self.tolerance = 10 * getattr(estimator, "tol", 0) ** 0.5 or 1e-8

    def fit(self, X=None, y=None, **arguments):
        model = clone(self.estimator)
        return model.fit(self.X if X is None else X, self.y if y is None else y, **arguments)

    def output(self, model, X=None):
        """The most telling numbers that `model` gives."""
        methods = ["predict_proba", "decision_function", "transform", "predict"]
        result = next(getattr(model, m) for m in methods if hasattr(model, m))(
            self.X if X is None else X
        )
        return np.asarray(result.toarray() if hasattr(result, "toarray") else result, float)


@pytest.fixture(params=ESTIMATORS)
def case(request):
    return Case(ESTIMATORS[request.param])
