"""Linear classifiers for many classes, with costs."""

from fastuml.costs import generalized_hinge
from fastuml.multiclass._lp import MulticlassLP, NotSeparableError
from fastuml.multiclass._one_vs_rest import OneVsRest
from fastuml.multiclass._sgd import MulticlassSGD
from fastuml.multiclass._svm import MulticlassSVM

__all__ = [
    "MulticlassLP",
    "MulticlassSGD",
    "MulticlassSVM",
    "NotSeparableError",
    "OneVsRest",
    "generalized_hinge",
]
