"""Naive Bayes: classifiers that take the features to be independent within each class."""

from fastuml._core.top_features import top_features
from fastuml.naive_bayes._base import NaiveBayes as NaiveBayes
from fastuml.naive_bayes._base import log_prior as log_prior
from fastuml.naive_bayes._bernoulli import BernoulliNB
from fastuml.naive_bayes._categorical import CategoricalNB
from fastuml.naive_bayes._categories import Categories as Categories
from fastuml.naive_bayes._categories import check_categories as check_categories
from fastuml.naive_bayes._gaussian import GaussianNB
from fastuml.naive_bayes._linear import may_be_zero as may_be_zero
from fastuml.naive_bayes._multinomial import ComplementNB, MultinomialNB

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "MultinomialNB",
    "top_features",
]
