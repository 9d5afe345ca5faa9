"""Tables as users hold them: numbers, categories, text and dates side by side, with gaps.

A `Table` gives the columns of any container. A `Schema` has a `Field` for each column of the
training table, and reads any later table into `Cells`.
"""

from fastuml._data.rows import take_columns, take_rows
from fastuml._data.table.column import Column
from fastuml._data.table.field import GAP, UNSEEN, Field
from fastuml._data.table.schema import Cells, Schema, Texts
from fastuml._data.table.table import Table, as_rows

__all__ = [
    "GAP",
    "UNSEEN",
    "Cells",
    "Column",
    "Field",
    "Schema",
    "Table",
    "Texts",
    "as_rows",
    "take_columns",
    "take_rows",
]
