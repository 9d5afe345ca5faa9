"""scikit-learn's models, as ours: where their parameters allow, they have our shortcuts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastuml import naive_bayes
from fastuml.ridge import Ridge
from fastuml.selection._bayes import subset_scorer
from fastuml.selection._scorer import Problem, SubsetScorer
from fastuml.selection._shared_floor import shared_floor_scorer


@dataclass(frozen=True)
class Shortcut:
    """Stands for a model that has a scorer, but no twin among ours."""

    scorer: Callable[[Problem], SubsetScorer | None]

    def _subset_scorer(self, problem: Problem) -> SubsetScorer | None:
        return self.scorer(problem)


def equivalent(estimator: Any) -> Any:
    """A model whose subsets have the risks of `estimator`'s; by default, that itself."""
    kind = type(estimator)
    # By name, so that none of these modules is imported for the sake of the others.
    if kind.__module__.startswith("sklearn.") and kind.__name__ in _TRANSLATIONS:
        return _TRANSLATIONS[kind.__name__](estimator) or estimator
    return estimator


def setting(estimator: Any, name: str, default: Any) -> Any:
    """A parameter of a model, or of a pipeline's last step."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return getattr(last, name, default)


def _least_squares(model: Any) -> Ridge | None:
    # The other solvers stop at a tolerance, or treat the intercept in their own way.
    if model.positive or getattr(model, "solver", "auto") not in ("auto", "cholesky", "svd"):
        return None
    return Ridge(getattr(model, "alpha", 0.0), fit_intercept=model.fit_intercept)


def _multinomial(model: Any) -> Any:
    return naive_bayes.MultinomialNB(**model.get_params())


def _complement(model: Any) -> Any:
    # Its prior plays no part in its decisions.
    return naive_bayes.ComplementNB(**model.get_params() | {"class_prior": None})


def _bernoulli(model: Any) -> Any:
    return naive_bayes.BernoulliNB(**model.get_params())


def _categorical(model: Any) -> Shortcut:
    def scorer(problem: Problem) -> SubsetScorer | None:
        X = problem.features
        if type(X) is not np.ndarray or X.min() < 0 or (X % 1).any():
            return None  # scikit-learn refuses or truncates what ours takes for categories
        return subset_scorer(naive_bayes.CategoricalNB(**model.get_params()), problem)

    return Shortcut(scorer)


def _gaussian(model: Any) -> Shortcut:
    ours = naive_bayes.GaussianNB(**model.get_params())
    return Shortcut(lambda problem: shared_floor_scorer(ours, problem))


_TRANSLATIONS: dict[str, Callable[[Any], Any]] = {
    "LinearRegression": _least_squares,
    "Ridge": _least_squares,
    "MultinomialNB": _multinomial,
    "ComplementNB": _complement,
    "BernoulliNB": _bernoulli,
    "CategoricalNB": _categorical,
    "GaussianNB": _gaussian,
}
