"""Apply a fitted model to each block."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastuml._core.blocks import in_block
from fastuml._core.foreign import split_pipeline
from fastuml._data import check_choice
from fastuml._data.rows import count_rows, take_rows
from fastuml._data.types import Array, MatrixLike
from fastuml.distributed._collections import cut, known_sizes
from fastuml.distributed._pool import DaskPool, build_graph

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def predict(model: Any, X: Any, *, method: str = "predict") -> Any:
    """Return a lazy Dask array of the model's answers, with a block for each block of `X`.

    One row is predicted at once, to learn the type of the answers and to refuse wrong columns.

    Parameters
    ----------
    model : estimator
        Any fitted estimator or pipeline.
    X : Dask array, frame or bag
        The rows.
    method : str, default="predict"
        The model's method: "predict", "predict_proba", "predict_log_proba" or "decision_function".

    Returns
    -------
    dask.array.Array
        An answer for each row, which is computed only on demand.

    See Also
    --------
    fit : Fit a model on a Dask collection.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastuml.ridge import Ridge
    >>> model = Ridge(alpha=0).fit([[0], [1]], [1, 3])
    >>> predict(model, da.arange(4, chunks=2)[:, None]).compute().round(6)
    array([1., 3., 5., 7.])
    """
    getattr(model, check_choice(method, "method", _METHODS))
    if hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model)
    if getattr(split_pipeline(model)[-1], "predicts_jointly", False):
        raise TypeError(
            "A tagger labels whole sequences, which blocks of rows would cut. Map its predict "
            "over whole sequences instead."
        )
    pool = DaskPool()
    # The answers are lazy, and the model may be refitted before they are computed.
    (blocks,), shared = cut(pool, X), pool.share(deepcopy(model))
    trials = (
        pool.fetch(pool.defer(in_block(i, partial(_try, method)), shared, block))[0]
        for i, block in enumerate(blocks)
    )
    if (empty := next((trial for trial in trials if trial is not None), None)) is None:
        raise ValueError("X has no rows.")
    answer, sizes = partial(_answer, method, empty), known_sizes(X) or [np.nan] * len(blocks)
    name, zeros = f"{method}-{uuid4().hex}", (0,) * (empty.ndim - 1)
    parts = [
        replace(pool.defer(in_block(i, answer), shared, block), key=(name, i, *zeros))
        for i, block in enumerate(blocks)
    ]
    chunks = tuple(sizes), *((length,) for length in empty.shape[1:])
    return da.Array(build_graph(name, parts), name, chunks, meta=empty)


def _try(method: str, model: Any, X: MatrixLike) -> Array | None:
    """An array like the answers, with no rows."""
    if not count_rows(X):
        return None
    return np.asarray(getattr(model, method)(take_rows(X, np.arange(1))))[:0]


def _answer(method: str, empty: Array, model: Any, X: MatrixLike) -> Array:
    return np.asarray(getattr(model, method)(X)) if count_rows(X) else empty
