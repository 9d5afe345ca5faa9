"""Tables as users hold them: numbers, categories, text and dates side by side, with gaps."""

from fastuml._data.rows import take_rows
from fastuml._data.table.table import Column, Table, as_rows

__all__ = ["Column", "Table", "as_rows", "take_rows"]
