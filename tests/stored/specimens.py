"""A small fitted specimen of everything that can be stored, and a question to put to each.

After raising `FORMAT_VERSION`, run ``python -m tests.stored.specimens`` to store the new format
beside the older ones. Those never change: they stand for the files that users hold.
"""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

import fastuml as fu
from fastuml._core.storage import FORMAT_VERSION

X, y = load_wine(return_X_y=True)
X, y = X[::2, :5].round(), y[::2]
QUERY = X[::9] + 1
COST = fu.cost_matrix(y, miss={0: 3}, actions={7: 0.4})
PAYOFF = fu.payoff_matrix({0: {8: 3, 9: 0}, 1: {8: -1, 9: 0}, 2: {8: -2, 9: 1}})
TEXTS = ["a red wine", "naïve white wine", "rosé", "a dry red"]
FRAME = pd.DataFrame(
    {
        "alcohol": X[:, 0],
        "price": [f"${price:,.2f}" for price in 100 * X[:, 4]],
        "cellar": np.array(["north", "south", "east"])[y],
        "bottled": pd.Timestamp("2020-01-01") + pd.to_timedelta(X[:, 4], unit="D"),
    }
)
ALPHAS = {"alpha": [0.1, 10]}


def fitted(model, method):
    return lambda: model.fit(X, y), lambda stored: getattr(stored, method)(QUERY)


def fields(make, *names):
    return make, lambda stored: np.hstack([getattr(stored, name) for name in names])


def held_out(model):
    return model.fit(X[::2], y[::2]), X[1::2], y[1::2]


SPECIMENS = {
    "MulticlassSGD": fitted(fu.MulticlassSGD("logistic", cost=COST, penalty="l1"), "predict_proba"),
    "MulticlassSVM": fitted(fu.MulticlassSVM(), "decision_function"),
    "MulticlassLP": fitted(fu.MulticlassLP(slack=True), "decision_function"),
    "OneVsRest": fitted(fu.OneVsRest(), "decision_function"),
    "OneVsRest of others": fitted(fu.OneVsRest(fu.GaussianNB()), "predict_proba"),
    "ChainTagger": fitted(fu.ChainTagger(), "predict"),
    "StructuredSGD": fitted(fu.StructuredSGD(**fu.block_map([0, 1, 2])), "predict"),
    "BernoulliNB": fitted(fu.BernoulliNB(binarize=2.5), "predict_proba"),
    "CategoricalNB": fitted(fu.CategoricalNB(), "predict_proba"),
    "ComplementNB": fitted(fu.ComplementNB(), "predict_proba"),
    "GaussianNB": fitted(fu.GaussianNB(cost=COST), "predict"),
    "MultinomialNB": fitted(fu.MultinomialNB(), "predict_proba"),
    "LookupTableClassifier": fitted(fu.LookupTableClassifier(), "predict"),
    "Ridge": fitted(fu.Ridge(), "predict"),
    "RidgeCV": fitted(fu.RidgeCV([0.1, 1]), "predict"),
    "Lasso": fitted(fu.Lasso(0.01), "predict"),
    "LassoCV": fitted(fu.LassoCV(10, cv=3), "predict"),
    "BoostedClassifier": (
        lambda: fu.BoostedClassifier(cost=COST).fit(FRAME, y),
        lambda stored: stored.predict_proba(FRAME),
    ),
    "BoostedRegressor": fitted(fu.BoostedRegressor("quantile", quantile=0.8), "predict"),
    "TopKSelector": fitted(fu.TopKSelector(n_features=2), "transform"),
    "ForwardSelector": fitted(fu.ForwardSelector(n_features=2), "transform"),
    "BackwardSelector": fitted(fu.BackwardSelector(fu.GaussianNB(), 2), "transform"),
    "RiskSearchCV": fitted(fu.RiskSearchCV(fu.MultinomialNB(), ALPHAS), "predict_proba"),
    "StructuralRiskSearch": fitted(
        fu.StructuralRiskSearch(fu.Ridge(), ALPHAS, dimensions=[3, 6]), "predict"
    ),
    "GibbsEnsemble": fitted(
        fu.GibbsEnsemble([fu.GaussianNB(), fu.MultinomialNB()], combine="vote"), "predict"
    ),
    "Hedge": fitted(fu.Hedge([fu.Ridge().fit(X, y), fu.Ridge(1e4).fit(X, y)]), "predict"),
    "BagOfWords": (
        lambda: fu.BagOfWords(ngram_range=(1, 2)).fit(TEXTS),
        lambda stored: stored.transform(TEXTS).toarray(),
    ),
    "BagOfWords, hashed": (
        lambda: fu.BagOfWords(n_buckets=64).fit(TEXTS),
        lambda stored: stored.transform(TEXTS).toarray(),
    ),
    "TableEncoder": (lambda: fu.TableEncoder().fit(FRAME), lambda stored: stored.transform(FRAME)),
    "Calibrated": fitted(fu.Calibrated(fu.GaussianNB(), cost=COST, slope=0.5), "predict_proba"),
    "Report": (
        lambda: fu.learn(FRAME, y, cost=COST),
        lambda stored: np.append(stored.model.predict(FRAME), stored.certificate.upper),
    ),
    "Report of a regression": (
        lambda: fu.learn(X[:, 1:], X[:, 0]),
        lambda stored: stored.model.predict_interval(QUERY[:, 1:]),
    ),
    "LearnedModel": fitted(
        fu.LearnedModel(cost=COST, candidates=["default", fu.GaussianNB()]), "predict_proba"
    ),
    "Explanation": fields(lambda: fu.learn(X, y).model.explain(QUERY[:1]), "contributions"),
    "Comparison": fields(
        lambda: fu.compare(held_out(fu.MultinomialNB())[0], *held_out(fu.GaussianNB())),
        "lower",
        "upper",
    ),
    "Monitor": (
        lambda: fu.Monitor(*held_out(fu.GaussianNB())).update(X + 99),
        lambda stored: [alarm.row for alarm in copy.deepcopy(stored).update(X, 2 - y).alarms],
    ),
    "Payoff": (lambda: PAYOFF, lambda stored: stored.values),
    "ScaledCost": fitted(fu.GaussianNB(cost=PAYOFF + PAYOFF.per(0, up_to=20)), "predict"),
    "CostMatrix": (lambda: COST, lambda stored: stored.values),
    "Certificate": fields(lambda: fu.certify(*held_out(fu.GaussianNB())), "risk", "upper", "n"),
    "TrainingBounds": (
        lambda: fu.training_bounds(fu.MulticlassSVM().fit(X, y), X, y),
        lambda stored: [bound.upper or 0 for bound in stored.bounds.values()],
    ),
    "Validation": fields(lambda: fu.cross_validate(fu.GaussianNB(), X, y), "fold_risks"),
    "Curve": fields(lambda: fu.learning_curve(fu.GaussianNB(), X, y), "values", "train_risk"),
    "Diagnosis": fields(lambda: fu.diagnose(fu.Ridge(), X, y), "train_risk", "validation_risk"),
}


def store(path):
    """Each specimen is pickled apart, beside its answer, so that a failure names it."""
    contents = {}
    for name, (make, ask) in SPECIMENS.items():
        specimen = make()
        contents[name] = pickle.dumps(specimen, protocol=4), np.asarray(ask(specimen)).tolist()
    with path.open("xb") as file:
        pickle.dump(contents, file, protocol=4)


if __name__ == "__main__":
    store(Path(__file__).with_name(f"format-{FORMAT_VERSION}.pickle"))
