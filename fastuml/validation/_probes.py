"""Richer versions of a model, by which a diagnosis learns whether more capacity would help."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from fastuml._core.foreign import split_pipeline
from fastuml._data.dataset import Dataset
from fastuml._data.parameters import is_auto
from fastuml.trees import BoostedClassifier, BoostedRegressor
from fastuml.validation._fitting import fit_whole

SIMPLER_WHEN_LARGER = {
    "alpha": True,
    "bandwidth": True,
    "ccp_alpha": True,
    "min_df": True,
    "min_samples_leaf": True,
    "min_samples_split": True,
    "n_neighbors": True,
    "var_smoothing": True,
    "C": False,
    "degree": False,
    "gamma": False,
    "k": False,
    "max_depth": False,
    "max_leaf_nodes": False,
    "n_components": False,
    "n_features": False,
}
"""The usual names of parameters that set a model's capacity."""

# A factor that gives a clearly richer model, for the one of these that a model has first.
_LOOSENINGS = {
    "C": 10,
    "alpha": 0.1,
    "n_neighbors": 1 / 3,
    "bandwidth": 0.5,
    "max_depth": 2,
    "max_leaf_nodes": 4,
    "n_components": 2,
}
_MAX_SPARSE_COLUMNS = 1000  # beyond, as in text, a linear model is as good as trees


def richer_models(estimator: Any, seen: Dataset, cost: Any) -> Iterator[tuple[str, Any]]:
    """Probes and their descriptions. `seen` is a training fold as the last step gets it."""
    *steps, model = split_pipeline(estimator)
    is_density, is_kernel = seen.y is None, get_tags(model).input_tags.pairwise
    if not (is_density or is_kernel or stops_early(model)) and suits_trees(seen):
        trees: Any = BoostedRegressor(random_state=0)
        if seen.labels is not None:
            trees = BoostedClassifier(cost=cost, random_state=0)
        yield "changing to boosted trees", make_pipeline(*steps, trees)
    core, prefix = _unwrap(model)
    parameters = core.get_params(deep=False)
    for name, factor in _LOOSENINGS.items():
        value = parameters.get(name)
        if is_auto(value):
            value = getattr(fit_whole(core, seen), f"{name}_", None)
        if isinstance(value, Real) and np.isfinite(float(value)):
            is_count = name not in ("C", "alpha", "bandwidth")
            looser = max(1, round(float(value) * factor)) if is_count else float(value) * factor
            if looser != value and (name != "n_components" or is_density):
                probe = clone(model).set_params(**{prefix + name: looser})
                yield f"{name}={looser:.3g} in place of {value:.3g}", make_pipeline(*steps, probe)
            return


def suits_trees(data: Dataset) -> bool:
    """Trees predict one target, from a table. Many sparse columns are better left linear."""
    is_texts = isinstance(data.X, list | tuple) and isinstance(data.X[0], str)
    is_wide = sparse.issparse(data.X) and data.n_features > _MAX_SPARSE_COLUMNS
    return data.y.ndim == 1 and not (is_texts or is_wide)


def stops_early(model: Any) -> bool:
    return isinstance(model, BoostedClassifier | BoostedRegressor)


def _unwrap(model: Any) -> tuple[Any, str]:
    """The model inside a wrapper such as a calibrator, and the prefix of its parameters.

    A search is left whole, as its grid would overrule a probe.
    """
    inner = None if hasattr(model, "param_grid") else getattr(model, "estimator", None)
    return (model, "") if inner is None else (inner, "estimator__")


def count_parameters(model: Any, seen: Dataset) -> int | None:
    """The weights of a linear model on these rows; None for any other model."""
    shape = getattr(seen.X, "shape", None) or np.shape(seen.X[:1])
    module = type(_unwrap(model)[0]).__module__
    is_linear = module.startswith(
        ("fastuml.multiclass", "fastuml.naive_bayes", "fastuml.ridge", "sklearn.linear_model")
    )
    if not is_linear or len(shape) != 2:
        return None
    labels = seen.labels
    return int((shape[1] + 1) * (1 if labels is None else max(1, len(labels) - 1)))
