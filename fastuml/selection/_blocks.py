"""Least-squares selection on blocks of rows, from the statistics of each fold."""

from functools import partial
from types import SimpleNamespace
from typing import Any

from fastuml._core.blocks import Blocks
from fastuml._data.targets import resolve_task
from fastuml._data.types import VectorLike
from fastuml.ridge import Ridge
from fastuml.ridge._blocks import BlockProblem
from fastuml.selection._problem import Judging


def fit_blocks(selector: Any, blocks: Blocks) -> None:
    """Fit `selector` as its `fit` would on all the rows, with the same folds."""
    judging = selector._judging()
    model, criterion = judging.model, judging.criterion
    if type(model) is not Ridge or criterion not in ("cv", "train", "aic", "bic"):
        raise TypeError(
            f"Selection by {'a refitted model' if type(model) is not Ridge else repr(criterion)} "
            "cannot be distributed over blocks of rows; least squares by 'cv', 'train', 'aic' or "
            "'bic' can. To refit on a cluster, use joblib.parallel_config(backend='dask')."
        )
    cv = judging.cv if criterion == "cv" else None
    problem, pool = BlockProblem(blocks, model._check_settings()[1], cv), blocks.pool
    first = next(y for y, count in zip(blocks.y, problem.blocks.counts, strict=True) if count)
    if pool.fetch(pool.defer(partial(_find_task, judging), first))[0] != "regression":
        raise TypeError(
            "Selection for class labels cannot be distributed over blocks of rows. If y holds "
            "quantities, set task='regression'."
        )
    roots, description = problem.roots, problem.description
    names = description.get("feature_names_in_")
    selector._fit_roots(roots, SimpleNamespace(columns=names))
    selector._update_fit(**description)


def _find_task(judging: Judging, y: VectorLike) -> str:
    return resolve_task(judging.task, y, estimator=judging.estimator, cost=judging.cost)
