"""Raw tables and texts, as features."""

from fastuml.preprocessing._encoder import TableEncoder

__all__ = ["TableEncoder"]
