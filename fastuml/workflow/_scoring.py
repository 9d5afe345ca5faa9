"""The out-of-fold scores of candidates, and how a model made of some of them fares."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from fastuml._core.decisions import softmax
from fastuml._core.foreign import has_scores
from fastuml._core.threads import count_threads, ordered_map
from fastuml._data import locate_labels
from fastuml._data.folds import Folds, split_dataset
from fastuml._data.types import Array
from fastuml.trees import Bagging
from fastuml.validation import Answer, Engine, Loss, Trial, Validation, choose_loss
from fastuml.workflow._blend import calibrate, log_shares, weigh_predictions
from fastuml.workflow._candidates import Candidate
from fastuml.workflow._folds import count_units
from fastuml.workflow._inputs import Inputs
from fastuml.workflow._parts import DecisionRule, bounded_gaps
from fastuml.workflow._reader import votes

_SAMPLED_TRAIN_ROWS = 500
_MIN_STOPPING_ROWS = 50  # with fewer, stopping on a fold's own rows would flatter the trees
_MAX_BAGS = 20
_STOPPING_SHARE = 0.2


class Scored(NamedTuple):
    """A candidate's (rows, outputs) for a fold's held-out rows, and for some training rows."""

    held_out: Array
    in_training: Array
    training_rows: Array


class Scorer:
    """Fits candidates on `share` of each fold's training rows, and keeps their scores.

    With `bagging`, the trees of each fold are one bag. If `stops_on_folds`, it stops on the fold's
    held-out rows, and can serve the final model. Otherwise it stops on some of its training rows.
    """

    def __init__(
        self,
        inputs: Inputs,
        folds: Folds,
        n_jobs: int | None,
        bagging: Bagging | None = None,
        share: float = 1.0,
    ) -> None:
        self.inputs, self.folds, self.n_jobs = inputs, folds, n_jobs
        self.bagging, self.share = bagging, share
        self.scores: dict[Candidate, dict[int, Scored]] = defaultdict(dict)
        self.stops_on_folds = (
            len(folds) <= _MAX_BAGS and min(map(len, folds.tests)) >= _MIN_STOPPING_ROWS
        )
        self.bags: dict[int, Any] = {}
        self._engines: dict[str | None, Engine] = {}
        self.engine = self._engine(None)

    def run(
        self,
        candidates: Sequence[Candidate],
        folds: Sequence[int],
        deadline: float | None = None,
        progress: Callable[..., None] = lambda *_: None,
    ) -> None:
        """Fill in the scores. After `deadline`, trees stop, and the user's models do not start.

        `progress` is called after each fit, and while trees grow.
        """

        def work(job: Callable[[], None]) -> None:
            job()
            progress()

        jobs: list[Callable[[], None]] = []
        ours: dict[Any, list[Candidate]] = defaultdict(list)
        given: dict[Any, list[Candidate]] = defaultdict(list)
        for each in candidates:
            missing = tuple(fold for fold in folds if fold not in self.scores[each])
            name = self.inputs.input_of(each)
            if each.kind == "trees" and self.bagging is not None:
                jobs += [partial(self._fit_bag, each, f, deadline, progress) for f in missing]
            elif each.kind != "given":
                ours[missing, self._engine(name), name].append(each)
            elif missing:  # a batch shares work, but cannot be stopped midway
                given[missing, name, has_scores(each.estimator), deadline and each].append(each)
        for (missing, *_), batch in ours.items():
            jobs += [partial(self._fit, batch, [fold]) for fold in missing]
        # A preprocess may be another library's, and need not bear threads.
        n_threads = 1 if self.inputs.steps else count_threads(self.n_jobs)
        ordered_map(work, jobs, n_threads)
        for (missing, *_), batch in given.items():
            if deadline is None or perf_counter() < deadline or not any(self.scores.values()):
                work(partial(self._fit, batch, missing))

    def _engine(self, name: str | None) -> Engine:
        name = None if self.inputs.steps else name
        if name not in self._engines:
            self._engines[name] = Engine(
                self.inputs.data if name is None else self.inputs.dataset(name),
                self.folds,
                n_jobs=self.n_jobs,
                max_train_rows=_SAMPLED_TRAIN_ROWS,
                keeps_steps=True,
            )
        return self._engines[name]

    def _fit(self, batch: list[Candidate], folds: Sequence[int]) -> None:
        name, labels = self.inputs.input_of(batch[0]), self.inputs.data.labels
        steps = self.inputs.steps_before(name)

        def trial(candidate: Candidate) -> Trial:
            model = candidate.estimator
            model = clone(model).set_params(n_bags=1) if candidate.kind == "trees" else model
            return Trial(make_pipeline(*steps, model) if steps else model, self.share, False)

        def digest(trial: int, answers: list[Answer], rows: list[Array]) -> Scored:
            held_out, in_training = (_as_scores(each, labels, batch[trial]) for each in answers)
            return Scored(held_out, in_training, rows[1])

        is_scored = labels is not None and has_scores(batch[0].estimator)
        method: Any = "scores" if is_scored else "predict"
        found = self._engine(name).run(list(map(trial, batch)), folds, method, digest)
        for candidate, by_fold in zip(batch, found, strict=True):
            self.scores[candidate].update(zip(folds, by_fold, strict=True))

    def _fit_bag(self, trees: Candidate, fold: int, deadline: float | None, progress: Any) -> None:
        assert self.bagging is not None
        stage = self.engine.start(fold)
        stage = stage.shrunk(max(1, round(self.share * len(stage.train))))
        train, stop = stage.origin, stage.test.rows
        if not self.stops_on_folds and count_units(stage.train) > 1:
            train, stop = next(iter(split_dataset(_STOPPING_SHARE, stage.train)))
        self.bags[fold] = bag = self.bagging.fit_bag(train, stop, fold, deadline, report=progress)
        sample = stage.sample(_SAMPLED_TRAIN_ROWS)[1]
        scores = bag.scores(np.concatenate([stage.test.rows, sample]))
        parts = np.split(scores.reshape(len(scores), -1), [len(stage.test)])
        self.scores[trees][fold] = Scored(parts[0], parts[1], sample)


def _as_scores(answer: Answer, labels: Array | None, candidate: Candidate) -> Array:
    if labels is None:
        scores = np.asarray(answer.values, np.float64).reshape(len(answer.values), -1)
    elif answer.values.ndim == 1:
        scores = votes(locate_labels(answer.names, labels)[answer.values], len(labels))
    elif candidate.kind == "given":
        scores = bounded_gaps(answer.by_label(labels))
    else:  # a class that the fold lacked is as unlikely as any
        scores = np.maximum(answer.by_label(labels), answer.values.min(axis=1, keepdims=True))
    if not np.isfinite(scores.sum()):
        raise ValueError(f"The predictions of {candidate.name} are not finite.")
    return scores


@dataclass(frozen=True, eq=False)
class Standing:
    """A model whose scores are Σ slope × member's scores + offsets, over the first `n_folds`."""

    members: tuple[Candidate, ...]
    slopes: Array
    offsets: Array
    risk: Validation
    surrogate: Validation
    held_out: Array  # probabilities or predictions, fold after fold

    @property
    def n_folds(self) -> int:
        return len(self.risk.fold_train_risks)

    @property
    def complexity(self) -> int:
        """Linear members add up to one linear model, which is as easy to explain as each."""
        has_linear = any(each.kind in ("linear", "text") for each in self.members)
        return has_linear + 2 * sum(each.kind in ("trees", "given") for each in self.members)


class Judge:
    """Calibrates or blends the scores of a `Scorer`, and measures the result."""

    def __init__(self, loss: Loss) -> None:
        self.loss, self.data = loss, loss.data
        self.rule = self.log_loss = None
        if (labels := self.data.labels) is not None:
            self.rule = DecisionRule.of(loss.cost, labels)
            self.log_loss = choose_loss(self.data, loss="log")
            self.log_prior = log_shares(self.data.y, self.data.weights, len(labels))

    def __call__(
        self,
        scorer: Scorer,
        members: Sequence[Candidate],
        n_folds: int,
        like: Standing | None = None,
    ) -> Standing:
        """With `like`, its slopes and offsets are used as they are."""
        folds, tests = range(n_folds), scorer.folds.tests[:n_folds]
        found = [[scorer.scores[each][fold] for fold in folds] for each in members]
        parts = [*tests, *(scored.training_rows for scored in found[0])]
        rows, n_held_out = np.concatenate(parts), sum(map(len, tests))
        scores = [
            np.concatenate([*(s.held_out for s in own), *(s.in_training for s in own)])
            for own in found
        ]
        if like is None:
            slopes, offsets = self._weigh([each[:n_held_out] for each in scores], rows[:n_held_out])
        else:
            slopes, offsets = like.slopes, like.offsets
        answers = sum((slope * each for slope, each in zip(slopes, scores, strict=True)), offsets)
        ends = np.cumsum([len(part) for part in parts]).tolist()
        spans = list(map(slice, [0, *ends], ends))

        def summarise(loss: Loss, losses: Array) -> Validation:
            pairs = zip(spans[:n_folds], spans[n_folds:], strict=True)
            by_fold = [(losses[held], loss.mean(losses[seen], rows[seen])) for held, seen in pairs]
            return scorer.engine.summarise(loss, by_fold, folds)

        if self.rule is None or self.log_loss is None:
            risk = surrogate = summarise(self.loss, self.loss(Answer(answers), rows))
        else:
            answers, amounts = softmax(answers), self.loss.amounts
            choices = self.rule.choose(answers, None if amounts is None else amounts[rows])
            risk = summarise(self.loss, self.loss(Answer(choices, self.rule.outcomes), rows))
            own = answers[np.arange(len(rows)), self.data.y[rows]]
            surrogate = summarise(self.log_loss, -np.log(own + 0.1 / len(self.data)))
        return Standing(tuple(members), slopes, offsets, risk, surrogate, answers[:n_held_out])

    def _weigh(self, scores: list[Array], rows: Array) -> tuple[Array, Array]:
        y, weights = self.data.y[rows], self.data.view(rows).pick(self.data.weights)
        if self.rule is None:
            slopes = weigh_predictions(scores, y.reshape(len(rows), -1), weights)
            return slopes, np.zeros(scores[0].shape[1])
        slopes, prior_weight = calibrate(scores, y, weights, self.log_prior)
        return slopes, prior_weight * self.log_prior
