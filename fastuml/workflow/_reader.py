"""`Reader`: from rows as the user holds them to what each part of a `LearnedModel` reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import narwhals as nw
import numpy as np
from scipy import sparse

from fastuml._core.storage import Versioned
from fastuml._data import check_features
from fastuml._data.table import Schema, Table, as_rows, take_columns
from fastuml._data.types import Array, Matrix, MatrixLike
from fastuml.preprocessing import TableEncoder
from fastuml.trees import tree_matrix
from fastuml.workflow._parts import LinearPart

Input: TypeAlias = Literal["rows", "numbers", "features"]
"""The rows after `preprocess`; a numeric table's numbers, unscaled; or the encoder's output."""


@dataclass(frozen=True, eq=False)
class Reader(Versioned):
    """The fitted steps that come before the models.

    Attributes
    ----------
    n_columns, columns, library : the width, names and library of the training table
    needed : the only columns that are asked for, if a step of the user's begins with a selector
    needs_rows : whether a step of the user's reads the rows as they are
    preprocess : the user's fitted transformer, or None
    schema : how the rows are read after `preprocess`. It is None if they are sparse.
    n_sparse_columns : their width, if they are
    encoder : makes features of the cells, if any model reads those
    means : of each column of numbers, to fill gaps for a model that reads "numbers"
    text_model : scores the features of the texts, which come last, as further columns for trees
    """

    n_columns: int
    columns: list[Any] | None = None
    library: str | None = None
    needed: list[Any] | None = None
    needs_rows: bool = False
    preprocess: Any = None
    schema: Schema | None = None
    n_sparse_columns: int = 0
    encoder: TableEncoder | None = None
    means: Any = None
    text_model: LinearPart | None = None

    def check(self, X: MatrixLike) -> Any:
        """`X` with the training columns in their order: as cells, unless it must stay as it is."""
        if self.schema is not None and not self.needs_rows:
            is_sparse = type(X) is not dict and sparse.issparse(X)
            return self.schema.read(X.toarray() if is_sparse else X, ignore_extra=True)
        rows = as_rows([X] if isinstance(X, Mapping) and not sparse.issparse(X) else X)
        table = None if self.columns is None or sparse.issparse(rows) else Table(rows)
        has_names = table is not None and table.columns is not None
        if not has_names and (width := (*rows.shape, 1)[1]) != self.n_columns:
            raise ValueError(
                f"X has {width} features, but LearnedModel is expecting {self.n_columns} features "
                "as input."
            )
        if table is not None and (has_names or self.needed):
            return self._match_by_name(table)
        return rows

    def prepare(self, checked: Any) -> tuple[Any, Any]:
        """The rows after `preprocess`, and their cells: a matrix, if there is no schema."""
        if not self.needs_rows:
            return checked, checked if self.schema is not None else self._as_sparse(checked)
        rows = checked if self.preprocess is None else self.preprocess.transform(checked)
        if self.schema is not None:
            return rows, self.schema.read(rows, ignore_extra=True)
        return rows, self._as_sparse(rows) if self.n_sparse_columns else None

    def features(self, cells: Any) -> Matrix:
        return cells if self.encoder is None else self.encoder._encode(cells)

    def tree_input(self, cells: Any, features: Matrix) -> Matrix:
        matrix = cells if self.schema is None else tree_matrix(cells)
        if self.text_model is None:
            return matrix
        scores = self.text_model.scores(features[:, -self.text_model.coef.shape[1] :])
        return np.hstack([matrix, as_tree_columns(scores)])

    def numbers(self, cells: Any) -> Array:
        return np.asarray(np.where(np.isnan(cells.numbers), self.means, cells.numbers))

    def _as_sparse(self, rows: MatrixLike) -> Matrix:
        if (matrix := check_features(rows)).shape[1] != self.n_sparse_columns:
            raise ValueError(f"There are {matrix.shape[1]} features, not {self.n_sparse_columns}.")
        return matrix

    def _match_by_name(self, table: Table) -> Any:
        names: Any = self.needed or self.columns
        positions = {name: j for j, name in enumerate(table.columns or self.columns or ())}
        if missing := [name for name in names if name not in positions]:
            raise ValueError(f"X lacks the column {missing[0]!r}, which the model was fitted on.")
        if self.library is None or nw.dependencies.is_into_dataframe(table.source):
            return take_columns(table.source, np.array([positions[name] for name in names]))
        cells = {name: table.column(positions[name]).tolist() for name in names}
        return nw.from_dict(cells, backend=self.library).to_native()  # type: ignore[arg-type]


def widely_readable(features: Matrix) -> Matrix:
    """Some libraries, such as LightGBM, take SciPy's sparse matrices but not its sparse arrays."""
    return sparse.csr_matrix(features) if sparse.issparse(features) else features


def as_tree_columns(scores: Array) -> Array:
    """Predictions as they are, and class scores less their mean. Two classes need one column."""
    if (n_outputs := scores.shape[1]) == 1:
        return scores
    return np.asarray((scores - scores.mean(axis=1, keepdims=True))[:, int(n_outputs == 2) :])


def votes(choices: Array, n_classes: int) -> Array:
    """Scores for a classifier that gives only its decisions."""
    return np.asarray(choices[:, None] == np.arange(n_classes), np.float64)
