"""Gradient-boosted trees, with one tree for all classes."""

from fastuml.trees._bagging import Bag as Bag
from fastuml.trees._bagging import Bagging as Bagging
from fastuml.trees._estimators import BoostedClassifier, BoostedRegressor
from fastuml.trees._features import Features as Features
from fastuml.trees._forest import Forest as Forest
from fastuml.trees._input import tree_columns as tree_columns
from fastuml.trees._input import tree_matrix as tree_matrix

__all__ = ["BoostedClassifier", "BoostedRegressor"]
