"""scikit-learn's models, as ours: where their parameters allow, they are updated like ours."""

from typing import Any

from fastuml import naive_bayes
from fastuml.ridge import Ridge

_NAIVE_BAYES = ("BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB")


def equivalent(estimator: Any) -> Any:
    """Our twin of `estimator`; by default, that itself."""
    # By name, so that none of scikit-learn's modules is imported for the sake of the others.
    name = type(estimator).__name__ * type(estimator).__module__.startswith("sklearn.")
    if name in _NAIVE_BAYES:
        unused = {"class_prior": None} if name == "ComplementNB" else {}
        return getattr(naive_bayes, name)(**estimator.get_params() | unused)
    # The other solvers stop at a tolerance, or treat the intercept in their own way.
    is_exact = getattr(estimator, "solver", "auto") in ("auto", "cholesky", "svd")
    if name in ("LinearRegression", "Ridge") and is_exact and not estimator.positive:
        return Ridge(getattr(estimator, "alpha", 0.0), fit_intercept=estimator.fit_intercept)
    return estimator
