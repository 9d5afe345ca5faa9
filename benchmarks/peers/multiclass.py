"""OneVsRest against scikit-learn's SGD, and our multiclass models side by side."""

from functools import partial

import numpy as np
from sklearn.linear_model import SGDClassifier

from benchmarks import datasets
from benchmarks.peers.race import Race, races
from benchmarks.peers.sgd import SGD, fits
from fastuml.costs import expected_cost
from fastuml.multiclass import MulticlassSGD, MulticlassSVM, OneVsRest

SETS = {
    "raw Letter": partial(datasets.table, "letter"),
    **{f"tf-idf of {name}": partial(datasets.tfidf, name) for name in datasets.TEXT_SETS},
    "Fashion-MNIST": datasets.fashion_mnist,
}


@races
def one_vs_rest():
    for name, load in SETS.items():
        ours = OneVsRest(epochs=5, random_state=0)
        theirs = SGDClassifier(max_iter=5, tol=None, n_jobs=2, random_state=0)
        yield fits(f"`OneVsRest`, 5 epochs, {name}", SGD, ours, theirs, load(), 8)


@races
def approaches():
    """Our own models side by side, when missing the first fifth of the classes costs tenfold."""
    for name, load in SETS.items():
        X, y, X_test, y_test = load()
        cost = 1 - np.eye(len(np.unique(y)))
        cost[: len(cost) // 5] *= 10

        def test_cost(model, X=X_test, y=y_test, cost=cost):
            return f"{expected_cost(y, model.predict(X), cost):.3f}"

        hinge = partial(MulticlassSGD("hinge", cost=cost, random_state=0).fit, X, y)
        for job, model in [
            ('`MulticlassSGD("logistic")`', MulticlassSGD("logistic", cost=cost, random_state=0)),
            ("`MulticlassSVM`", MulticlassSVM(cost=cost, random_state=0)),
            ("`OneVsRest`", OneVsRest(random_state=0)),
        ]:
            ours = partial(model.fit, X, y)
            yield Race(
                f"{job} with costs, {name}",
                '`MulticlassSGD("hinge")`',
                ours,
                hinge,
                None,
                test_cost,
            )
