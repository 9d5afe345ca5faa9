"""Hand the blocks of a Dask collection to a model that can fit them where they lie."""

from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from fastuml._core.blocks import Blocks, in_block
from fastuml._core.estimator import is_native
from fastuml._data.rows import count_rows
from fastuml.distributed._collections import cut, find_shuffles
from fastuml.distributed._pool import DaskPool
from fastuml.streaming import require_stateless, split_estimator

Model = TypeVar("Model")


def fit(estimator: Model, X: Any, y: Any, *, sample_weight: Any = None) -> Model:
    """Fit `estimator` on the current Dask scheduler, while the rows stay on the workers.

    Parameters
    ----------
    estimator : estimator
        Naive Bayes, ridge, the lasso, SGD, boosted trees or a least-squares selector. It may also
        be a pipeline of those and of steps that need no fitting, like
        ``BagOfWords(n_buckets=...)``. If the fit fails, the estimator is left as it was.
    X : Dask array, frame or bag
        The rows. An array's blocks may be dense or sparse, and must hold whole rows.
    y : Dask collection or sequence
        The labels or targets, cut at the same rows as `X`, or in memory.
    sample_weight : Dask collection or sequence, optional
        The weight of each row, likewise.

    Returns
    -------
    estimator
        The same `estimator`, as an ordinary fitted model. All but SGD and trees equal a local fit.

    See Also
    --------
    predict : Apply a model to a Dask collection.
    fastuml.streaming.fit_chunks : Fit on one machine, a chunk at a time.

    Examples
    --------
    >>> import dask.array as da
    >>> from fastuml.ridge import Ridge
    >>> X = da.arange(1000.0, chunks=250)[:, None]
    >>> fit(Ridge(alpha=0), X, 2 * X[:, 0] + 1).predict([[10]]).round(6)
    array([21.])
    """
    *first, last = split_estimator(estimator)
    if not _fits_blocks(last):
        raise TypeError(
            f"{type(last).__name__} cannot be distributed over blocks of rows. Naive Bayes, ridge, "
            "the lasso, SGD, boosted trees and least-squares selectors can. To run a search on "
            "data that fits in memory, use joblib.parallel_config(backend='dask')."
        )
    for step in first:
        if not _fits_blocks(step):
            require_stateless(step)
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    pool = DaskPool()
    columns = cut(pool, X, y=y, sample_weight=sample_weight)
    if find_shuffles(X):  # each pass would shuffle anew, and rows would change their folds
        held = iter(pool.keep(*chain(*columns)))
        columns = [[next(held) for _ in column] for column in columns]
    blocks = Blocks(pool, columns[0], columns[1], columns[2])
    fitted = []
    for step in [*first, last]:
        ready = step
        if _fits_blocks(step):
            fitted.append((step, ready := copy(step)))
            ready._replace_fit(**ready._fit_blocks(blocks))
        if step is not last:
            shared, numbered = pool.share(ready), enumerate(blocks.X)
            X = [pool.defer(in_block(i, _transform), shared, block) for i, block in numbered]
            blocks = replace(blocks, X=X)
    for step, ready in fitted:
        step.__dict__ = vars(ready)
    return estimator


def _fits_blocks(step: Any) -> bool:
    return is_native(step) and hasattr(step, "_fit_blocks")


def _transform(step: Any, X: Any) -> Any:
    return step.transform(X) if count_rows(X) else X
