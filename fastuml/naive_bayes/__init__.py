"""Naive Bayes: classifiers that take the features to be independent within each class."""

from fastuml._core.top_features import top_features
from fastuml.naive_bayes._bernoulli import BernoulliNB
from fastuml.naive_bayes._categorical import CategoricalNB
from fastuml.naive_bayes._gaussian import GaussianNB
from fastuml.naive_bayes._multinomial import ComplementNB, MultinomialNB

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "MultinomialNB",
    "top_features",
]
