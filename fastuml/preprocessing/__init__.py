"""Raw tables and texts, as features."""

from fastuml._data.table import Schema as Schema
from fastuml.preprocessing._encoder import TableEncoder
from fastuml.preprocessing._text import TextFeatures as TextFeatures

__all__ = ["TableEncoder"]
