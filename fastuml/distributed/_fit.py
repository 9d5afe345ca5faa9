"""Hand the blocks of a Dask collection to a model that can fit them where they lie."""

from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

from fastuml._core.blocks import Blocks, in_block
from fastuml.distributed._collections import cut
from fastuml.distributed._pool import DaskPool
from fastuml.streaming import require_stateless, split_pipeline, transform

Model = TypeVar("Model")


def fit(estimator: Model, X: Any, y: Any, *, sample_weight: Any = None) -> Model:
    """Fit `estimator` on the current Dask scheduler, and return it. Rows stay on the workers.

    Parameters
    ----------
    estimator : naive Bayes, `Ridge`, `RidgeCV`, `MulticlassSGD`, or a least-squares selector
        Or a pipeline of those and of steps that need no fitting, like
        ``BagOfWords(n_buckets=...)``. All but SGD equal the local fit; SGD is as accurate, in any
        order of the rows. If the fit fails, the estimator is left as it was.
    X : Dask array, frame or bag
        An array's blocks may be dense or sparse, and must hold whole rows.
    y, sample_weight : Dask collections cut at the same rows as `X`, or sequences in memory

    Examples
    --------
    >>> import dask.array as da
    >>> from fastuml.ridge import Ridge
    >>> X = da.arange(1000.0, chunks=250)[:, None]
    >>> fit(Ridge(alpha=0), X, 2 * X[:, 0] + 1).predict([[10]]).round(6)
    array([21.])
    """
    first, last = split_pipeline(estimator)
    if not _fits_blocks(last):
        raise TypeError(
            f"{type(last).__name__} cannot be distributed over blocks of rows. Naive Bayes, Ridge, "
            "RidgeCV, MulticlassSGD and least-squares selectors can. To run a search on data that "
            "fits in memory, use joblib.parallel_config(backend='dask')."
        )
    for step in first:
        if not _fits_blocks(step):
            require_stateless(step)
    if y is None:
        raise ValueError("This call requires y to be passed, but the target y is None.")
    pool = DaskPool()
    blocks = Blocks(pool, *cut(pool, X, y=y, sample_weight=sample_weight))
    fitted = []
    for step in [*first, last]:
        ready = step
        if _fits_blocks(step):
            fitted.append((step, ready := copy(step)))
            if (state := ready._fit_blocks(blocks)) is not None:  # TRANSITIONAL: always a state
                ready._replace_fit(**state)
        if step is not last:
            blocks = _transformed(blocks, ready)
    for step, ready in fitted:
        step.__dict__ = vars(ready)
    return estimator


def _fits_blocks(step: Any) -> bool:
    """A subclass with a `fit` of its own does something that the inherited way would skip."""
    for kind in type(step).__mro__:
        if "_fit_blocks" in vars(kind):
            return True
        if "fit" in vars(kind):
            return False
    return False


def _transformed(blocks: Blocks, step: Any) -> Blocks:
    pool = blocks.pool
    steps = pool.share([step])
    X = [pool.defer(in_block(i, transform), steps, block) for i, block in enumerate(blocks.X)]
    return replace(blocks, X=X)
