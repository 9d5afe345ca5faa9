"""The fitted members of a `LearnedModel`, and the sum of their scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastuml._core.storage import Versioned
from fastuml._data import locate_labels
from fastuml._data.types import Array, MatrixLike
from fastuml.trees import tree_matrix
from fastuml.workflow._parts import LinearPart, bounded_gaps
from fastuml.workflow._reader import Input, Reader, votes, widely_readable


@dataclass(frozen=True, eq=False)
class Blend(Versioned):
    """Scores (rows, outputs): log-probabilities up to a constant, or predictions. They are

        offsets + linear.scores(features) + tree_weight × the trees' + Σ weight × another's

    Attributes
    ----------
    offsets : (outputs,)
    classes : the labels, or None for regression
    linear : the weighted sum of all linear and naive Bayes members, or None
    trees : a fitted `BoostedClassifier` or `BoostedRegressor` of `Reader.tree_input`, or None
    others : each fitted candidate of the user's, what it reads, and its weight
    moments : (2, features), the training mean of each feature and of its square
    """

    offsets: Array
    classes: Array | None
    linear: LinearPart | None
    trees: Any
    tree_weight: float
    others: list[tuple[Any, Input, float]]
    moments: Any

    def scores(self, reader: Reader, checked: Any) -> Array:
        rows, cells = reader.prepare(checked)
        features, total = reader.features(cells), self.offsets
        if self.linear is not None:
            total = total + self.linear.scores(features)
        if self.trees is not None:
            score = self.trees._outputs if self.classes is None else self.trees._scores
            total = total + self.tree_weight * score(reader.tree_input(cells, features))
        for model, name, weight in self.others:
            if name == "features":
                X = widely_readable(features)
            else:
                X = rows if name == "rows" else reader.numbers(cells)
            total = total + weight * self._scores_of(model, X)
        return total

    def _scores_of(self, model: Any, X: MatrixLike) -> Array:
        from fastuml._core.foreign import class_scores, has_scores  # it slows a service's start

        if self.classes is None:
            return np.asarray(model.predict(X), np.float64).reshape(-1, len(self.offsets))
        if has_scores(model):
            return bounded_gaps(class_scores(model, X))
        return votes(locate_labels(model.predict(X), self.classes), len(self.classes))


@dataclass(frozen=True, eq=False)
class Spread(Versioned):
    """The expected size of a regression's error on a row, by which its interval is scaled.

    Attributes
    ----------
    trees : a fitted `BoostedRegressor`, whose last column is the prediction
    reads_columns : whether the columns of the table come before that
    least : no spread is smaller than this
    """

    trees: Any
    reads_columns: bool
    least: float

    def predict(self, reader: Reader, checked: Any, predictions: Array) -> Array:
        columns = [tree_matrix(reader.prepare(checked)[1])] if self.reads_columns else []
        spreads: Array = self.trees._predict(np.hstack([*columns, predictions]))
        return spreads.clip(self.least)
