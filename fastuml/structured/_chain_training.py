"""Fit the weights and links of a chain, by the descent that fits a classifier."""

import numpy as np

from fastuml._core.estimator import State
from fastuml._data import require_memory, working_dtype
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels.chain import ChainStepper
from fastuml._kernels.rows import Weights
from fastuml._linear.margins import Margins
from fastuml._linear.moments import Moments
from fastuml._linear.narrowing import on_used_columns
from fastuml._linear.sgd import LinearObjective, Settings, fit_sgd
from fastuml._linear.sgd.descent import Step
from fastuml._linear.sgd.plan import Plan
from fastuml._linear.sgd.training import require_model_memory
from fastuml.structured._sequences import cut_pieces

MAX_PIECE = 128  # a step on a whole long sequence would be one step of batch gradient descent
_LINK_SHARE = 0.3  # of a row's squared norm


def fit_chain(data: Dataset, starts: Array, margins: Margins, settings: Settings) -> State:
    """Sequence i is the rows ``starts[i]:starts[i + 1]`` of `data`, which share one weight."""
    n_classes = len(data.classes)
    require_model_memory(n_classes, data.n_features, working_dtype(data.X), settings)
    require_memory(
        48 * n_classes**2, f"A chain of {n_classes:,} classes", "Are these really classes?"
    )

    def fit(data: Dataset, columns: Array | None) -> State:
        solution = fit_sgd(_ChainObjective(data, starts, margins), settings)
        return solution.describe() | {"_links": solution.model[2]}

    return on_used_columns(fit, data)


class _ChainObjective(LinearObjective):
    """An example is a piece of a sequence, and the links are a third parameter."""

    def __init__(self, data: Dataset, starts: Array, margins: Margins) -> None:
        super().__init__(data, margins)
        pieces = cut_pieces(starts, data.codes, self.n_classes, MAX_PIECE)
        self.pieces = pieces if data.weights is None else pieces[data.weights[pieces[:, 0]] > 0]
        self.examples = np.arange(len(self.pieces))

    def work_per_step(self, moments: Moments) -> float:
        work_per_row = super().work_per_step(moments) + self.n_classes**2
        return work_per_row * moments.n_rows / len(self.pieces)

    def zeros(self) -> list[Array]:
        return [*super().zeros(), np.zeros((self.n_classes + 1, self.n_classes + 1))]

    def stepper(self, plan: Plan, parameters: list[Array], lags: list[Array]) -> Step:
        is_auto = plan.settings.learning_rate is None
        return ChainStepper(
            self.rows(plan),
            Weights(*parameters[:2]),
            parameters[2],
            self.pieces,
            self.data.codes,
            self.data.weights,
            longest=MAX_PIECE,
            cost=self.margins.values,
            intercept_gain=plan.steps.intercept_gain,
            link_gain=_LINK_SHARE * plan.steps.squared_norm if is_auto else 1.0,
            clipped=is_auto,
            lag=Weights(*lags[:2]) if lags else None,
            link_lag=lags[2] if lags else None,
        )
