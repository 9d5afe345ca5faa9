"""TRANSITIONAL: use a Dataset and Margins."""

from dataclasses import dataclass
from typing import Any

from fastuml._data.dataset import Dataset
from fastuml._linear.margins import Margins


def as_dataset(X: Any, labelling: Any) -> Dataset:
    y = labelling.named.searchsorted(labelling.classes).astype("i4")[labelling.codes]
    return Dataset(X, y, labelling.named, labelling.weights, None, labelling.rows)


@dataclass(frozen=True)
class Problem:
    X: Any
    labelling: Any
    cost: Any = None
    cost_by_row: bool = False
    loss_scale: float = 1.0

    data = property(lambda self: as_dataset(self.X, self.labelling))
    rows = property(lambda self: self.data.rows)
    margins = property(lambda self: Margins(self.cost, self.cost_by_row, self.loss_scale))
