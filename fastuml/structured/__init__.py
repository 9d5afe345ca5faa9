"""Linear models of structured outputs: chains of labels, and any joint feature map."""

from fastuml.structured._chain import ChainTagger
from fastuml.structured._sgd import StructuredSGD
from fastuml.structured.maps import block_map, taxonomy_map

__all__ = ["ChainTagger", "StructuredSGD", "block_map", "taxonomy_map"]
