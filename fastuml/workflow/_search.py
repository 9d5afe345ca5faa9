"""Race the candidates on the training rows, blend the best, and fit the winner."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone

from fastuml._core.threads import single_threaded_blas
from fastuml._data import check_flag, check_real, draw_seed, require_memory
from fastuml._data.dataset import Dataset
from fastuml._data.folds import Folds
from fastuml._data.table import Table
from fastuml._data.types import Array
from fastuml.validation import (
    can_still_win,
    choose_loss,
    choose_winner,
    count_folds_for,
    figure,
    find_leader,
    shown_as,
)
from fastuml.workflow._candidates import (
    Candidate,
    linear_candidates,
    parse_candidates,
    text_candidate,
    tree_candidate,
)
from fastuml.workflow._folds import draw_training_folds, training_rows
from fastuml.workflow._inputs import Inputs
from fastuml.workflow._reader import as_tree_columns
from fastuml.workflow._scoring import Judge, Scorer, Standing
from fastuml.workflow._text import printable

MAX_CLASSES = 2000
_MAX_CLASSES_WITHOUT_PILOT, _PILOT_CLASSES = 250, 50
_UNITS_TO_MEASURE, _UNITS_TO_COMPARE = 3000, 10_000  # past which further folds change no choice
_MAX_BLENDED = 3
_MAX_SILENT_SECONDS = 10.0
_MAX_TREE_LAG = 1.5  # times the best surrogate risk; trees further behind do not repay their bags
_MIN_PILOT_GAIN = 0.1  # of the error rate of the linear models
_MIN_TEXT_GAIN = 0.02  # of a constant's surrogate risk
_MIN_MEMBER_GAIN = 0.004  # of the blend's surrogate risk


class Search:
    """The race for `model`, an unfitted `LearnedModel`. `data` holds its training rows alone.

    Attributes
    ----------
    standings : the winner, then the other finalists, then those that were dropped
    trees : the candidate of boosted trees, even if it only served the diagnosis, or None
    text : the model whose scores are further columns for the trees, or None
    """

    def __init__(
        self,
        model: Any,
        data: Dataset,
        table: Table | None,
        times: Array | None = None,
        uses_all_folds: bool = False,
    ) -> None:
        self.start, self.deadline = perf_counter(), None
        if model.time_budget is not None:
            self.deadline = self.start + check_real(model.time_budget, "time_budget", above=0)
        self.data, self.n_jobs, self.is_forward = data, model.n_jobs, times is not None
        self.verbose = None if model.verbose is None else check_flag(model.verbose, "verbose")
        self._last_said = self.start
        self.seed = draw_seed(model.random_state) % 2**32
        self._runs_all = uses_all_folds or self.is_forward or not isinstance(model.cv, Integral)
        self.has_defaults, given = parse_candidates(model.candidates)
        refuse_many_classes(data)
        folds = draw_training_folds(model.cv, data, times)
        self.judge = Judge(choose_loss(data, model.cost))
        self.inputs = Inputs(data, table, model.preprocess, given, self.has_defaults)
        self.scorer = Scorer(self.inputs, folds, self.n_jobs)
        self.trees: Candidate | None = None
        self.text: Candidate | None = None
        self._has_given = bool(given) or bool(self.inputs.steps)
        with self.limit_blas():
            if self.inputs.suits_trees and self._passes_pilot(model, table):
                self._prepare_trees()
            self.standings = self._race([*self._defaults(), *given])

    @property
    def winner(self) -> Standing:
        return self.standings[0]

    @property
    def main_member(self) -> Candidate:
        return self.winner.members[int(self._shares(self.winner).argmax())]

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and perf_counter() >= self.deadline

    def limit_blas(self) -> AbstractContextManager[None]:
        """Idle BLAS threads spin on the cores that trees and SGD need. The user's may use them."""
        return nullcontext() if self._has_given else single_threaded_blas()

    def measure_on(self, folds: Folds) -> Standing:
        """The winner, with its weights as they are, on other folds."""
        scorer = Scorer(self.inputs, folds, self.n_jobs, self.scorer.bagging)
        scorer.run(self.winner.members, range(len(folds)))
        return self.judge(scorer, self.winner.members, len(folds), like=self.winner)

    def _defaults(self) -> list[Candidate]:
        if not self.has_defaults:
            return []
        features = self.inputs.dataset("features")
        linear = linear_candidates(features, self.inputs.is_text, self.seed)
        return [each for each in (*linear, self.text, self.trees) if each is not None]

    def _passes_pilot(self, model: Any, table: Table | None) -> bool:
        """The trees' time grows with the square of the classes, so they must first win on a few."""
        data = self.data
        if data.labels is None or len(data.labels) <= _MAX_CLASSES_WITHOUT_PILOT:
            return True
        frequent = np.argsort(-np.bincount(data.y), kind="stable")[:_PILOT_CLASSES]
        rows = np.flatnonzero(np.isin(data.y, frequent))
        plain = clone(model).set_params(cost=None, candidates=None, cv=5, verbose=False)
        pilot = Search(plain, *training_rows(data.view(rows), table))
        linear = min(each.risk.validation_risk for each in pilot.standings if each.complexity == 1)
        return pilot.winner.risk.validation_risk < (1 - _MIN_PILOT_GAIN) * linear

    def _prepare_trees(self) -> None:
        inputs = self.inputs
        self.trees = tree_candidate(self.data, self.seed, self.n_jobs)
        if inputs.steps:
            return  # each fold has its own columns, and so its own bins
        further = self._score_texts() if inputs.has_text else None
        self.scorer.bagging = inputs.bin(self.trees.estimator, self.data, further)

    def _score_texts(self) -> Array | None:
        """The out-of-fold scores of a model of the texts alone, if they say anything of y.

        Scores that are pure noise still differ from fold to fold, and so reveal a fold's labels.
        """
        text, folds = text_candidate(self.data, self.seed), self.scorer.folds
        self.scorer.run([text], range(len(folds)))
        found = self.judge(self.scorer, [text], len(folds)).surrogate
        baseline = (self.judge.log_loss or self.judge.loss).baseline() or 0
        if baseline - found.validation_risk < min(found.standard_error, _MIN_TEXT_GAIN * baseline):
            return None
        self.text, by_fold = text, self.scorer.scores[text]
        scores = as_tree_columns(np.concatenate([by_fold[f].held_out for f in range(len(folds))]))
        columns = np.full((len(self.data), scores.shape[1]), np.nan)
        columns[np.concatenate(folds.tests)] = scores
        return columns

    def _race(self, candidates: list[Candidate]) -> list[Standing]:
        n_folds, dropped = count_folds_for(self.scorer.engine), list[Standing]()
        self._slopes: dict[Candidate, float] = {}
        while True:
            if self.verbose:
                self._say(f"Running {len(candidates)} candidates up to fold {n_folds}.")
            progress = partial(self._show_progress, candidates, n_folds)
            self.scorer.run(candidates, range(n_folds), self.deadline, progress)
            finished = [each for each in candidates if len(self.scorer.scores[each]) >= n_folds]
            if not finished:  # the time ran out before any of them began this round
                n_folds = min(len(self.scorer.scores[each]) for each in candidates)
                finished = candidates
            dropped += [
                self._alone(each, len(self.scorer.scores[each]))
                for each in candidates
                if each not in finished and self.scorer.scores[each]
            ]
            standings = _best_of_each_grid([self._alone(each, n_folds) for each in finished])
            standings += self._blend(standings)
            leader, share_done = find_leader(standings), n_folds / len(self.scorer.folds)
            if self.verbose:
                name, sign = shown_as(leader.risk.loss)
                risk = figure(sign * leader.risk.validation_risk)
                self._say(f"The leader is {self.name(leader)}, whose {name} is {risk}.")
            alive = [each for each in standings if can_still_win(each, leader, share_done)]
            members = {member for each in alive for member in each.members}
            if (n_next := self._plan_round(members, len(alive), n_folds)) <= n_folds:
                winner = choose_winner(standings)
                return [winner, *(each for each in standings if each is not winner), *dropped]
            singles = [each for each in standings if len(each.members) == 1]
            dropped += [each for each in singles if each.members[0] not in members]
            candidates, n_folds = [each for each in finished if each in members], n_next

    def _plan_round(self, members: set[Candidate], n_alive: int, n_done: int) -> int:
        """The number of folds that the next round ends at."""
        n_folds, bagging = len(self.scorer.folds), self.scorer.bagging
        wants_bags = self.trees in members and bagging is not None and bagging.n_bags > 1
        if not (wants_bags or self._runs_all):
            n_units = _UNITS_TO_MEASURE if n_alive == 1 else _UNITS_TO_COMPARE
            n_folds = count_folds_for(self.scorer.engine, n_units)
        if self.is_late:
            return n_done
        can_drop_more = len(members) > _MAX_BLENDED or self.deadline is not None
        return min(n_folds, 2 * n_done + 1) if can_drop_more else n_folds

    def _alone(self, candidate: Candidate, n_folds: int) -> Standing:
        standing = self.judge(self.scorer, [candidate], n_folds)
        self._slopes[candidate] = standing.slopes[0]
        return standing

    def _shares(self, standing: Standing) -> Array:
        """How much each member counts: its slope in the blend, over its slope alone."""
        alone = [self._slopes[each] for each in standing.members]
        return np.asarray(standing.slopes / np.maximum(alone, 1e-300))

    def _blend(self, standings: Sequence[Standing]) -> list[Standing]:
        """The blend of the best few, less each weakest member that adds next to nothing."""
        if not self.has_defaults or len(standings) < 2:
            return []
        best = sorted(standings, key=lambda each: each.surrogate.validation_risk)[:_MAX_BLENDED]
        limit, n_folds = _MAX_TREE_LAG * best[0].surrogate.validation_risk, best[0].n_folds
        best = [
            each
            for each in best
            if each.members[0] is not self.trees or each.surrogate.validation_risk <= limit
        ]
        blend = self.judge(self.scorer, [each.members[0] for each in best], n_folds)
        while len(blend.members) > 1:
            weakest = blend.members[self._shares(blend).argmin()]
            members = [each for each in blend.members if each is not weakest]
            smaller = best[0] if len(members) == 1 else self.judge(self.scorer, members, n_folds)
            risk = blend.surrogate.validation_risk
            if smaller.surrogate.validation_risk > (1 + _MIN_MEMBER_GAIN) * risk:
                return [blend]
            blend = smaller
        return []

    def _say(self, progress: str) -> None:
        self._last_said, stream = perf_counter(), sys.stdout if self.verbose else sys.stderr
        line = printable(f"{self._last_said - self.start:.1f} s: {progress}")
        print(line, file=stream, flush=True)

    def _show_progress(self, candidates: list[Candidate], n_folds: int, *_: Any) -> None:
        if self.verbose is not False and perf_counter() - self._last_said >= _MAX_SILENT_SECONDS:
            n_done = sum(min(len(self.scorer.scores[each]), n_folds) for each in candidates)
            n_fits = len(candidates) * n_folds
            self._say(f"learn has finished {n_done} of the {n_fits} fits up to fold {n_folds}.")

    def name(self, standing: Standing) -> str:
        if len(standing.members) == 1:
            return standing.members[0].name
        names = [each.name.partition(",")[0] for each in standing.members]
        return f"blend of {', '.join(names[:-1])} and {names[-1]}"


def _best_of_each_grid(standings: list[Standing]) -> list[Standing]:
    grids: dict[Any, list[Standing]] = {}
    for standing in standings:
        grids.setdefault(standing.members[0].grid or standing, []).append(standing)
    return [min(grid, key=lambda each: each.surrogate.validation_risk) for grid in grids.values()]


def refuse_many_classes(data: Dataset) -> None:
    if data.labels is None:
        return
    if (n_classes := len(data.labels)) > MAX_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes, but learn takes at most {MAX_CLASSES:,}. If they are "
            "quantities, pass task='regression'. Otherwise merge the rare ones, or fit one model "
            "yourself, such as MulticlassSGD."
        )
    title = f"Out-of-fold scores for {len(data):,} rows and {n_classes:,} classes"
    require_memory(32 * len(data) * n_classes, title, "Use fewer rows, or merge the rare classes.")
