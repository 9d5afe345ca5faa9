"""From raw text to a sparse matrix of counts of words or of characters."""

from fastuml._core.top_features import top_features
from fastuml.text._bag_of_words import BagOfWords
from fastuml.text._vocabulary import EmptyVocabularyError as EmptyVocabularyError

__all__ = ["BagOfWords", "top_features"]
