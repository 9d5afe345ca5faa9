"""A candidate's record over the folds that it has run so far."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastuml._data.types import Array
from fastuml.costs import CostMatrix
from fastuml.validation import Validation
from fastuml.validation._engine import Engine
from fastuml.validation._losses import Answer, Method, locate
from fastuml.workflow._calibration import (
    LOWEST_SCORE,
    Calibrated,
    calibrate,
    log_shares,
    relative,
    to_probabilities,
)
from fastuml.workflow._candidates import Candidate, costs_decide

_CALIBRATION_SCORES = 60_000


def make_runner(candidate: Candidate, engine: Engine, cost: CostMatrix | None) -> "Runner":
    if candidate.calibrates and cost is not None and costs_decide(cost):
        return CalibratingRunner(candidate, engine, cost)
    return (ScoringRunner if candidate.wins_ties else Runner)(candidate, engine)


class Runner:
    """It is judged by its predictions. `validation` covers the rounds that are finished."""

    method: Method = "predict"
    log_loss = np.inf
    validation: Validation

    def __init__(self, candidate: Candidate, engine: Engine) -> None:
        self.candidate, self.engine = candidate, engine
        self._losses: dict[int, Array] = {}
        self._train_risks: dict[int, float] = {}

    def model(self) -> Any:
        """The unfitted model, as the folds so far would have it."""
        return self.candidate.estimator

    def record(self, fold: int, answers: list[Answer], rows: list[Array]) -> None:
        """Take the answers for a fold's held-out rows and for some of its training rows."""
        self._keep(fold, *map(self.engine.loss, answers, rows))

    def finish_round(self) -> None:
        folds = range(len(self._losses))
        self.validation = Validation(
            self.engine.loss.name,
            np.array([self._train_risks[fold] for fold in folds]),
            np.concatenate([self._losses[fold] for fold in folds]),
            self.engine.layout(folds),
        )

    def _keep(self, fold: int, held_out: Array, in_training: Array) -> None:
        if not np.isfinite(held_out.sum()):
            raise ValueError(f"The predictions of {self.candidate.name} are not finite.")
        self._losses[fold] = self.engine.layout([fold]).by_unit(held_out)
        self._train_risks[fold] = in_training.sum() / len(in_training)


class ScoringRunner(Runner):
    """Its highest score decides, and a sample of its held-out scores gives it a `log_loss`."""

    method = "scores"

    def __init__(self, candidate: Candidate, engine: Engine) -> None:
        super().__init__(candidate, engine)
        self._codes, self._labels = engine.data.y, engine.data.labels
        self._log_prior = log_shares(np.bincount(self._codes))
        self._calibration = np.array([1.0, 0.0])
        self._evidence: dict[int, tuple[Array, Array]] = {}
        self._most_evidence = max(1000, _CALIBRATION_SCORES // len(self._labels))

    def record(self, fold: int, answers: list[Answer], rows: list[Array]) -> None:
        self._sample_scores(fold, answers[0], rows[0])
        choices = [Answer(answer.values.argmax(axis=1), answer.names) for answer in answers]
        super().record(fold, choices, rows)

    @property
    def log_loss(self) -> float:  # type: ignore[override]
        scores, codes = self._pooled_evidence()
        probabilities = to_probabilities(scores, self._log_prior, self._calibration)
        return float(-np.log(probabilities[np.arange(len(codes)), codes] + 1e-9).sum())

    def _sample_scores(self, fold: int, answer: Answer, rows: Array) -> None:
        kept = np.arange(0, len(rows), len(rows) // self._most_evidence + 1)
        if answer.values.shape[1] < len(self._labels):
            kept = kept[locate(self._labels, answer.names)[self._codes[rows[kept]]] >= 0]
        scores = self._scores(Answer(answer.values[kept], answer.names))
        self._evidence[fold] = scores, self._codes[rows[kept]]

    def _pooled_evidence(self) -> tuple[Array, Array]:
        evidence = (self._evidence[fold] for fold in sorted(self._evidence))
        scores, codes = map(np.concatenate, zip(*evidence, strict=True))
        spaced = slice(None, None, len(codes) // (2 * self._most_evidence) + 1)
        return np.ascontiguousarray(scores[spaced]), codes[spaced]

    def _scores(self, answer: Answer) -> Array:
        scores = relative(answer.values)
        if scores.shape[1] == len(self._labels):
            return scores
        columns = locate(self._labels, answer.names)  # the fold lacked a class
        return np.where(columns < 0, LOWEST_SCORE, scores[:, columns])


class CalibratingRunner(ScoringRunner):
    """Its held-out scores are calibrated together, and then decide by least expected cost."""

    def __init__(self, candidate: Candidate, engine: Engine, cost: CostMatrix) -> None:
        super().__init__(candidate, engine)
        self.cost, self._costs = cost, cost.select(self._labels).values
        self._waiting: dict[int, tuple[list[Answer], list[Array]]] = {}

    def model(self) -> Any:
        slope, weight = self._calibration.tolist()
        wrap = partial(Calibrated, cost=self.cost, slope=slope, prior_weight=weight)
        return _wrap_last(self.candidate.estimator, wrap)

    def record(self, fold: int, answers: list[Answer], rows: list[Array]) -> None:
        self._sample_scores(fold, answers[0], rows[0])
        self._waiting[fold] = answers, rows

    def finish_round(self) -> None:
        scores, codes = self._pooled_evidence()
        if len(codes):
            self._calibration = calibrate(scores, codes, self._log_prior)
        while self._waiting:
            fold, (answers, rows) = self._waiting.popitem()
            self._keep(fold, *map(self._decide, answers, rows))
        super().finish_round()

    def _decide(self, answer: Answer, rows: Array) -> Array:
        probabilities = to_probabilities(self._scores(answer), self._log_prior, self._calibration)
        choices = (probabilities @ self._costs).argmin(axis=1)
        return np.asarray(self._costs[self._codes[rows], choices])


def _wrap_last(estimator: Any, wrap: Callable[[Any], Any]) -> Any:
    if not isinstance(estimator, Pipeline):
        return wrap(estimator)
    *steps, (name, last) = estimator.steps
    return Pipeline([*steps, (name, wrap(last))])
