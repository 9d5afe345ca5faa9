"""The targets as the kernel's losses read them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.utils import column_or_1d

from fastuml._core.decisions import softmax
from fastuml._data.dataset import Dataset
from fastuml._data.types import Array
from fastuml._kernels.trees import Loss

HALVES = np.array([[-0.5, 0.5]])  # from log-odds to the scores of two classes
_MAX_SUMMARIES = 8
_MAX_TARGET = 1e300
_PRIOR_ROWS = 5  # of evidence that the intercept needs no shift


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
        if max(y.max(), -y.min()) > _MAX_TARGET:
            raise ValueError(f"y has a value beyond ±{_MAX_TARGET:g}, whose sums would overflow.")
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

    def find_shift(self, parts: list[Array], scores: Iterable[Array], weights: Array) -> Array:
        """What to add to the outputs, given the `scores` of some `parts` of held-out rows.

        Trees fit their own rows too well. On new rows a rare class is therefore given too little
        probability, and a quantile lies too close to the middle. A mean has no such bias.
        """
        if self.loss == Loss.SQUARED:
            return np.zeros(1)
        rows = np.concatenate(parts)
        values, held = self.values[rows], weights[rows]
        if self.loss == Loss.QUANTILE:
            errors = self.scale * values.astype(float) + self.centre - np.concatenate([*scores])
            shift = np.quantile(errors, [self.quantile], weights=held, method="inverted_cdf")
            n_beyond = held.sum() ** 2 / (held @ held) * min(self.quantile, 1 - self.quantile)
            return np.asarray(shift * n_beyond / (n_beyond + _PRIOR_ROWS))
        # One step of iterative scaling. It is nearly exact for a rare class, which needs it most.
        pairs = zip(parts, scores, strict=True)
        expected = np.sum([weights[part] @ softmax(each) for part, each in pairs], axis=0)
        found = np.bincount(values.astype(np.intp), held, len(expected))
        logs = np.log((found + _PRIOR_ROWS) / (expected + _PRIOR_ROWS))
        return np.diff(logs) if self.loss == Loss.LOGISTIC else np.asarray(logs)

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
