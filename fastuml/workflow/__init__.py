"""From data and costs to a model, and from a model to a statement about its expected cost.

Names load on first use, so a service that only predicts never imports the search.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
_PARTS = {"GAP_OF_NO_VOTE", "MAX_GAP", "Blend", "DecisionRule", "LinearPart", "Reader", "Spread"}
__all__ = sorted(set(_names) - _PARTS)
