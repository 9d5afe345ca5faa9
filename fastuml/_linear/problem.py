"""What a linear classifier is trained on."""

from dataclasses import dataclass

import numpy as np

from fastuml._data import Labelling
from fastuml._data.types import Array, Matrix
from fastuml._linear.sgd import tuning


@dataclass(frozen=True)
class Problem:
    """`cost` is None for 0-1 costs, or has a line for each class or, if `cost_by_row`, each row."""

    X: Matrix
    labelling: Labelling
    cost: Array | None = None
    cost_by_row: bool = False

    @property
    def rows(self) -> Array:
        rows = self.labelling.rows
        return np.arange(self.X.shape[0], dtype=np.intp) if rows is None else rows

    @property
    def loss_scale(self) -> float:
        if self.cost is None:
            return 1.0
        rows, weights = self.rows, self.labelling.weights
        lines = rows if self.cost_by_row else self.labelling.codes[rows]
        return tuning.typical_cost(self.cost, lines, None if weights is None else weights[rows])
