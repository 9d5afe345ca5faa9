"""The targets as the kernel's losses read them."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import column_or_1d

from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels.trees import Loss

HALVES = np.array([[-0.5, 0.5]])  # from log-odds to the scores of two classes
_MAX_SUMMARIES = 8


@dataclass(frozen=True)
class Targets:
    """Class codes, or numbers in units of `scale` from `centre`, as float32."""

    loss: Loss
    values: Array
    n_outputs: int = 1
    quantile: float = 0.5
    centre: float = 0.0
    scale: float = 1.0
    is_absolute: bool = False  # it is twice the pinball loss of the median

    @classmethod
    def of_classes(cls, data: Dataset) -> "Targets":
        codes, n_classes = data.pick(data.codes).astype(np.float32), len(data.classes)
        return cls(Loss.LOGISTIC, codes) if n_classes == 2 else cls(Loss.SOFTMAX, codes, n_classes)

    @classmethod
    def of_numbers(cls, data: Dataset, loss: str, quantile: float = 0.5) -> "Targets":
        y = column_or_1d(data.pick(data.y), warn=True) if data.y.ndim > 1 else data.pick(data.y)
        centre = float(np.partition(y, len(y) // 2)[len(y) // 2])
        y = y - centre
        scale = float((abs(y) / len(y)).sum()) or 1.0
        kind = Loss.SQUARED if loss == "squared" else Loss.QUANTILE
        values = (y / scale).astype(np.float32)
        return cls(kind, values, 1, quantile, centre, scale, loss == "absolute")

    @property
    def is_classes(self) -> bool:
        return self.loss in (Loss.LOGISTIC, Loss.SOFTMAX)

    def best_constant(self, weights: Array) -> Array:
        """The scores (outputs,) from which boosting starts."""
        if self.loss == Loss.SQUARED:
            return np.array([(self.values * weights).sum() / weights.sum()])
        if self.loss == Loss.QUANTILE:
            best = np.quantile(self.values, [self.quantile], weights=weights, method="inverted_cdf")
            return np.asarray(best, np.float64)
        n_classes = 2 if self.loss == Loss.LOGISTIC else self.n_outputs
        # Half a row each keeps a class that this bag lacks possible.
        logs = np.log(np.bincount(self.values.astype(np.intp), weights, n_classes) + 0.5)
        return np.diff(logs) if self.loss == Loss.LOGISTIC else np.asarray(logs - logs.mean())

    def summarise(self, weights: Array) -> Array:
        """A few centred numbers (summaries, rows), by whose means categories are told apart."""
        summaries = self.values[None]
        if self.n_outputs > 1:
            codebook = np.eye(self.n_outputs, _MAX_SUMMARIES, dtype=np.float32).T[: self.n_outputs]
            if self.n_outputs > _MAX_SUMMARIES:
                codebook = np.random.default_rng(0).standard_normal(codebook.shape, np.float32)
            summaries = codebook.take(self.values.astype(np.intp), axis=1)
        return summaries - (summaries * weights).sum(axis=1, keepdims=True) / weights.sum()  # type: ignore[no-any-return]

    def to_losses(self, losses: Array) -> Array:
        """The kernel's losses in the target's units."""
        unit = self.scale * self.scale if self.loss == Loss.SQUARED else self.scale
        return losses * (2 * unit if self.is_absolute else unit)

    def to_scores(self, outputs: Array) -> Array:
        """A forest's outputs as an estimator gives them: a column for each class, or a vector."""
        if self.loss == Loss.LOGISTIC:
            return np.asarray(outputs.dot(HALVES))
        return outputs if self.is_classes else outputs[:, 0]
