"""Validate a tagger, whose rows are the tokens of sequences that no fold may split."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from fastuml._core.foreign import split_pipeline
from fastuml._data import check_length, factorize
from fastuml._data.rows import count_rows, take_rows
from fastuml._data.types import Array, MatrixLike, VectorLike


def is_tagger(estimator: Any) -> bool:
    return bool(getattr(split_pipeline(estimator)[-1], "predicts_jointly", False))


@dataclass(frozen=True)
class Tokens:
    """Some tokens of `sequences`: the sequence of each, and its place there."""

    sequences: list[Any]
    owners: Array
    places: Array

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, rows: Array) -> "Tokens":
        return Tokens(self.sequences, self.owners[rows], self.places[rows])

    def split(self, values: Array) -> list[Array]:
        return np.split(values, np.flatnonzero(np.diff(self.owners)) + 1)

    def nested(self) -> list[Any]:
        runs = zip(self.split(self.owners), self.split(self.places), strict=True)
        return [take_rows(self.sequences[owners[0]], places) for owners, places in runs]


def as_tokens(X: MatrixLike, y: VectorLike, groups: VectorLike) -> tuple[Tokens, Any, Array]:
    """The tokens, their labels and their groups, from sequences or from runs of equal `groups`."""
    if np.ndim(next(iter(y))):
        sequences, lengths = list(X), list(map(len, y))
        if list(map(count_rows, sequences)) != lengths:
            raise ValueError("X and y must hold the same number of sequences, of equal lengths.")
        y = [label for labels in y for label in labels]
        groups = np.arange(len(lengths)) if groups is None else factorize(groups, name="groups")[1]
        check_length(groups, len(lengths), "groups")
        groups = groups.repeat(lengths)
    elif groups is None:
        raise ValueError(
            "A tagger's folds must keep its sequences whole. Give X and y as lists of sequences, "
            "or give each row's sequence as groups."
        )
    else:
        groups = factorize(groups, name="groups")[1]
        check_length(groups, count_rows(X), "groups")
        runs = np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1)
        sequences, lengths = [take_rows(X, run) for run in runs], list(map(len, runs))
    owners = np.arange(len(lengths)).repeat(lengths)
    return Tokens(sequences, owners, np.concatenate(list(map(np.arange, lengths)))), y, groups


class TokenClassifier(ClassifierMixin, BaseEstimator):
    """A tagger, as a classifier of `Tokens`."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Tokens, y: Array) -> Self:
        self.estimator_ = clone(self.estimator).fit(X.nested(), X.split(y))
        return self

    def predict(self, X: Tokens) -> Array:
        return np.concatenate(self.estimator_.predict(X.nested()))


def adapt(estimator: Any) -> Any:
    return TokenClassifier(estimator) if is_tagger(estimator) else estimator
