"""The training rows, in each of the forms that candidates read.

Scales, categories and vocabularies never look at y, so they are learnt once and serve every fold. A
`preprocess` may look at y, so each fold fits its own.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastuml._core.estimator import is_native
from fastuml._core.foreign import split_pipeline
from fastuml._data.dataset import Dataset
from fastuml._data.table import Schema, Table
from fastuml._data.types import Array, Matrix
from fastuml._kernels.gate import all_finite
from fastuml.preprocessing import TableEncoder
from fastuml.trees import Bagging, tree_columns, tree_matrix
from fastuml.validation import fit_step, suits_trees
from fastuml.workflow._candidates import Candidate
from fastuml.workflow._reader import Reader, widely_readable

_MAX_UNIT_RATIO = 8  # between a sparse column's values and those of the median column
_MIN_INDICATOR_ROWS = 5
_MIN_RARE_SHARE = 0.03  # if rarer values fill more of a column, the folds can judge them


class Inputs:
    """`data` holds the training rows alone, as the user gave them. `table` views the same rows.

    Attributes
    ----------
    steps : what each fold must fit before any candidate
    rows : X after `preprocess`
    cells : those rows as their schema reads them; a sparse matrix; or None if they are no table
    cleared : the features that were set to zero, as too few rows have them
    """

    def __init__(
        self,
        data: Dataset,
        table: Table | None,
        preprocess: Any,
        given: list[Candidate],
        has_defaults: bool,
    ) -> None:
        self.data, self.is_passthrough = data, isinstance(preprocess, str)
        is_encoder = type(preprocess) is TableEncoder
        self.has_encoder, self.rows, self.preprocess = is_encoder, data.X, None
        self.steps = [] if preprocess is None or is_encoder or self.is_passthrough else [preprocess]
        # A model can ask for the selected columns alone, unless a pipeline needs the rows.
        selects = hasattr(preprocess, "get_support") and not sparse.issparse(data.X)
        selects &= not any(isinstance(each.estimator, Pipeline) for each in given)
        if self.steps and not selects:
            self.preprocess = clone(preprocess)
            self.rows = fit_step(self.preprocess, data.X, data, is_last=False)

        self.cells: Any = self.rows
        needs_cells = has_defaults or not all(map(self._takes_rows, given))
        if not sparse.issparse(self.rows):
            try:
                rows = table if self.preprocess is None else self.rows
                self.cells = Schema.fit_read(rows, preprocess.kinds if is_encoder else None)
            except ValueError:
                if selects or needs_cells:
                    raise
                self.cells = None
        if selects:  # after the table is read, whose errors name the user's own rows
            fit_step(selector := clone(preprocess), data.X, data, is_last=False)
            fields, support = self.cells.schema.fields, selector.get_support()
            self.cells = self.cells.select([fields[j].name for j in np.flatnonzero(support)])
        self.schema: Schema | None = getattr(self.cells, "schema", None)
        self.table, self.encoder = table, TableEncoder()
        self.cleared: Array = np.zeros(0, np.intp)
        if self.has_text and needs_cells:
            self.dataset("features")  # a text that turns out to have no words is left out
            self.schema = self.encoder.schema_
            self.cells = self.schema.read(self.cells)

    @property
    def has_text(self) -> bool:
        return self.schema is not None and bool(self.schema.texts)

    @property
    def is_text(self) -> bool:
        return self.has_text and not (self.cells.numbers.size or self.cells.codes.size)

    @property
    def suits_trees(self) -> bool:
        is_table = self.cells is not None and not self.is_text
        return is_table and suits_trees(replace(self.data, X=self.cells))

    def input_of(self, candidate: Candidate) -> Any:
        """An `Input`, or "text" for the features of the texts alone."""
        if candidate.kind != "given":
            return {"linear": "features", "text": "text", "trees": "rows"}[candidate.kind]
        if self._takes_rows(candidate) or self.schema is None:
            return "rows"
        is_numeric = all(field.kind == "number" for field in self.schema.numbers)
        is_numeric &= not (self.schema.categories or self.schema.texts)
        is_numeric &= not (self.has_encoder or self.steps)  # a fold may select other columns
        return "numbers" if is_numeric and all_finite(self.cells.numbers) else "features"

    def dataset(self, name: str) -> Dataset:
        """The training rows in the form of that name."""

        def make() -> Dataset:
            if name == "text":
                return self.data.with_X(self.features[:, -self._count_text_features() :])
            X = self.cells.numbers if name == "numbers" else getattr(self, name)
            return self.data.with_X(X)

        return self.data.memo.remember(("input", name), make)

    def steps_before(self, name: str) -> list[Any]:
        """The steps that make this input within a fold, if `dataset` cannot serve all folds."""
        encodes = self.steps and name == "features" and self.schema is not None
        return [*self.steps, TableEncoder()] if encodes else self.steps

    @cached_property
    def features(self) -> Matrix:
        if self.schema is not None:
            with config_context(transform_output="default"):
                features = widely_readable(self.encoder.fit_transform(self.cells))
            self._clear_rare_indicators(features)
            return features
        if self.column_scales is None:
            return self.cells
        scaled = self.cells.copy()
        scaled.data *= self.column_scales[scaled.indices]
        return scaled

    def _clear_rare_indicators(self, features: Matrix) -> None:
        """A gap or category of a few rows would get a large weight, which no fold could check."""
        start = self.cells.numbers.shape[1]  # the indicators come no earlier
        stop = features.shape[1] - self._count_text_features()
        block = features[:, start:stop]
        counts, n_set = (np.asarray(each.sum(axis=0)).ravel() for each in (block == 1, block != 0))
        rare = start + np.flatnonzero((counts == n_set) & (counts < _MIN_INDICATOR_ROWS))
        if not len(rare):
            return
        columns = self.encoder.feature_columns_[rare]
        totals = np.bincount(columns, counts[rare - start])[columns]
        self.cleared = rare[totals < _MIN_RARE_SHARE * features.shape[0]]
        if sparse.issparse(features):
            features.data[np.isin(features.indices, self.cleared)] = 0
            features.eliminate_zeros()
        else:
            features[:, self.cleared] = 0

    @cached_property
    def column_scales(self) -> Array | None:
        """For sparse rows: factors that bring columns in other units to the size of the rest."""
        if self.schema is not None or self.steps or not self.cells.nnz:
            return None
        X = self.cells
        counts = np.bincount(X.indices, minlength=X.shape[1])
        sizes = np.sqrt(np.bincount(X.indices, X.data**2, X.shape[1]) / np.maximum(counts, 1))
        ratios = np.where(sizes > 0, sizes / np.median(sizes[sizes > 0]), 1)
        is_apart = (ratios > _MAX_UNIT_RATIO) | (ratios < 1 / _MAX_UNIT_RATIO)
        return np.where(is_apart, 1 / ratios, 1).astype(X.dtype) if is_apart.any() else None

    def _count_text_features(self) -> int:
        return sum(each.n_features for each in self.encoder.texts_.values())

    def bin(self, trees: Any, data: Dataset, further: Array | None = None) -> Bagging:
        """Bins for trees that predict the y of `data`, with `further` numeric columns last."""
        matrix, n_levels = self.cells, None
        if self.schema is not None:
            matrix, n_levels = tree_matrix(self.cells), tree_columns(self.schema)[0]
            if further is not None:
                matrix = np.hstack([matrix, further])
                n_levels = np.pad(n_levels, (0, further.shape[1]))
        return Bagging(trees, replace(data, X=matrix), n_levels)

    def reader(self, inputs: set[str], text_model: Any, pipelines: list[Any]) -> Reader:
        """The steps that a model needs, if its parts read these `inputs`.

        `pipelines` are its fitted members that read the rows as they are.
        """
        X, reads_cells = self.data.X, bool(inputs - {"rows"})
        readers = [] if reads_cells else pipelines
        readers = readers if self.preprocess is None else [self.preprocess]
        is_frame = nw.dependencies.is_into_dataframe(X)
        has_features = self.schema is not None and bool(inputs & {"features", "text"})
        return Reader(
            n_columns=(*X.shape, 1)[1],
            columns=None if self.table is None else self.table.columns,
            library=nw.from_native(X).implementation.value if is_frame else None,
            needed=_chosen_columns(readers[0]) if len(readers) == 1 else None,
            needs_rows=self.preprocess is not None or "rows" in inputs,
            preprocess=self.preprocess,
            schema=self.schema if reads_cells else None,
            n_sparse_columns=self.cells.shape[1] if reads_cells and self.schema is None else 0,
            encoder=self.encoder if has_features else None,
            means=self.cells.numbers.mean(axis=0) if "numbers" in inputs else None,
            text_model=text_model,
        )

    def _takes_rows(self, candidate: Candidate) -> bool:
        """A pipeline brings its own preprocessing."""
        is_prepared = self.is_passthrough or self.preprocess is not None
        return is_prepared or (isinstance(candidate.estimator, Pipeline) and not self.has_encoder)


def _chosen_columns(fitted: Any) -> list[Any] | None:
    """Unlike other libraries' selectors, ours take a table that has their chosen columns alone."""
    first = split_pipeline(fitted)[0]
    if is_native(first) and hasattr(first, "get_support") and hasattr(first, "feature_names_in_"):
        return list(first.get_feature_names_out())
    return None
