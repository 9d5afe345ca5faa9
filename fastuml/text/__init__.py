"""From raw text to a sparse matrix of word counts."""

from fastuml._core.top_features import top_features
from fastuml.text._bag_of_words import BagOfWords

__all__ = ["BagOfWords", "top_features"]
