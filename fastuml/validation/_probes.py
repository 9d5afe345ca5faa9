"""Richer versions of a model, by which a diagnosis learns whether more capacity would help."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from fastuml._core.foreign import split_pipeline
from fastuml._data import check_features
from fastuml._data.dataset import Dataset
from fastuml._data.parameters import is_auto
from fastuml._data.types import Array, MatrixLike, VectorLike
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
_MOST_DIRECTIONS = 16
_ROWS_A_PRODUCT = 10
_SURVEYED_ROWS = 1000
_CLIP = 4.0  # standard deviations; the cube of an outlier would swamp the rest


def richer_models(estimator: Any, seen: Dataset, *, is_density: bool) -> Iterator[tuple[str, Any]]:
    """Probes and their descriptions. `seen` is a training fold as the last step gets it."""
    *steps, model = split_pipeline(estimator)
    # A density's risk on other features would be in other units.
    if not is_density and _takes_products(model, seen):
        products = Products(non_negative=get_tags(model).input_tags.positive_only)
        yield "adding products of features", make_pipeline(*steps, products, model)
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


def _takes_products(model: Any, seen: Dataset) -> bool:
    tags = get_tags(model).input_tags
    per_feature = any(
        getattr(model, name, None) is not None and np.ndim(getattr(model, name))
        for name in ("alpha", "feature_groups")
    )
    if tags.pairwise or tags.categorical or per_feature or len(seen) < _ROWS_A_PRODUCT:
        return False
    try:
        features = seen.through(check_features).X
    except (TypeError, ValueError):  # the model takes text, categories or missing values
        return False
    return not sparse.issparse(features) or features.shape[1] <= 100


class Products(BaseEstimator):
    """Append the squares, pairwise products and cubes of a few standardised directions.

    The directions are the columns or, if those are too many, their principal components. The new
    columns get the spread of the old, so that a penalty treats them alike.
    """

    def __init__(self, non_negative: bool = False) -> None:
        self.non_negative = non_negative

    def fit(self, X: MatrixLike, y: VectorLike = None) -> Self:
        features = _dense(X)
        rows = features[:: -(-len(features) // _SURVEYED_ROWS)].astype(np.float64)
        self.mean_, spread = rows.mean(axis=0), rows.std(axis=0)
        rows -= self.mean_
        live = np.flatnonzero(spread > 1e-12 * abs(self.mean_))
        self.scale_ = float(np.median(spread[live])) if len(live) else 1.0
        count = min(_MOST_DIRECTIONS, int(np.sqrt(2 * len(features) / _ROWS_A_PRODUCT)))
        if len(live) <= count:
            directions = np.zeros((len(spread), len(live)))
            directions[live, np.arange(len(live))] = 1
        else:
            # Nearly constant columns are not scaled up: they would bring only their outliers.
            gains = 1 / np.maximum(spread, self.scale_)
            directions = gains[:, None] * _principal_directions(rows * gains, count)
        spreads = (rows @ directions).std(axis=0)
        kept = spreads > 1e-9 * (abs(directions).T @ spread)
        self.directions_ = directions[:, kept] / spreads[kept]
        return self

    def transform(self, X: MatrixLike) -> Array:
        features = _dense(X)
        dtype = features.dtype
        scores = (features - self.mean_.astype(dtype)) @ self.directions_.astype(dtype)
        np.clip(scores, -_CLIP, _CLIP, out=scores)
        if self.non_negative:
            scores = (scores + _CLIP) / _CLIP
        scaled = scores * self.scale_
        products = [scaled[:, [i]] * scores[:, i:] for i in range(scores.shape[1])]
        return np.hstack([features, *products, scaled * scores * scores / 3])


def _principal_directions(rows: Array, count: int) -> Array:
    """By a few steps of subspace iteration; a probe needs no more accuracy."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], count))
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    return np.asarray(basis @ np.linalg.svd(rows @ basis, full_matrices=False)[2].T)


def _dense(X: MatrixLike) -> Array:
    features = check_features(X)
    return np.asarray(features.toarray() if sparse.issparse(features) else features)
