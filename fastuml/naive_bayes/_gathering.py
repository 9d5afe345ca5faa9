"""Naive Bayes on blocks of rows: count each, and add the statistics in a tree."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fastuml._core.blocks import Block, Blocks, Description, label_block
from fastuml._data import Labelling
from fastuml._data.types import Array
from fastuml._linear.narrowing import columns_in_use, widen
from fastuml.naive_bayes._base import NaiveBayes, Statistics, require_tables


class _Counts(NamedTuple):
    """Of hashed text, whose tables are nearly all zeros, only the `columns` in use travel."""

    statistics: Statistics
    columns: Array | None
    n_features: int
    is_sparse: bool

    def covering(self, columns: Array | None) -> Statistics:
        """The statistics over `columns`, which include its own; None is all of them."""
        if self.columns is None:
            return self.statistics
        places = self.columns if columns is None else columns.searchsorted(self.columns)
        width = self.n_features if columns is None else len(columns)
        return {
            name: np.ascontiguousarray(widen(table, places, width)) if table.ndim == 2 else table
            for name, table in self.statistics.items()
        }


def fit_blocks(model: NaiveBayes, blocks: Blocks) -> dict[str, Any]:
    """The fitted state that `fit` would have on all the rows."""
    blank = clone(model)
    blocks, labelling, factors = blocks.labelled()
    work = partial(_count, blank, labelling, factors)
    state, counts = blocks.summarise(work, partial(_add, blank))
    state |= model._describe(labelling, counts.n_features)
    statistics = counts.covering(None)
    return state | {
        "_statistics": statistics,
        "_fitted_on_sparse": counts.is_sparse,
        "_derived": {"_likelihood": model._estimate(statistics, state["_settings"])},
    }


def _count(
    model: NaiveBayes, whole: Labelling, factors: Array, block: Block
) -> tuple[Description, _Counts]:
    features, labelling = model._check_features(block.X), label_block(block, whole, factors)
    width = features.shape[1]
    require_tables(len(whole.classes), width)
    statistics = model._count(features, labelling, model._describe(whole, width)["_settings"])
    if (columns := columns_in_use(features)) is not None:
        statistics = {
            name: table.take(columns, axis=1) if table.ndim == 2 else table
            for name, table in statistics.items()
        }
    description = block.describe(width, partial(model._take_fingerprint, features, labelling))
    return description, _Counts(statistics, columns, width, hasattr(features, "indptr"))


def _add(model: NaiveBayes, first: _Counts, second: _Counts) -> _Counts:
    columns = None
    if first.columns is not None and second.columns is not None:
        columns = np.union1d(first.columns, second.columns)
    statistics = model._combine(first.covering(columns), second.covering(columns))
    return first._replace(statistics=statistics, columns=columns)
