"""Cross-validate candidates a few folds at a time, and drop those that can no longer win.

All meet the same rows, so a paired difference is known far sooner than either risk. A candidate
goes once it is unlikely to beat the leader by as much as all the folds together could measure.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from fastuml._data.types import Array
from fastuml.costs import CostMatrix
from fastuml.validation import Answer
from fastuml.validation._engine import Engine, Trial
from fastuml.workflow._candidates import Candidate
from fastuml.workflow._runners import Runner, make_runner

_UNITS_A_ROUND = 500
_ENOUGH_UNITS = 3000  # to measure a candidate that has no rival left
_LEAST_GAP = 0.03
_UNFITTED = 0.3
_LEAST_REPAYMENT = 0.01  # of the log loss
_DOUBT = 1.5  # standard errors by which a candidate may yet prove better than it looks


def race(
    engine: Engine,
    steps: Sequence[Any],
    candidates: Sequence[Candidate],
    cost: CostMatrix | None,
    *,
    verbose: bool,
) -> list[Runner]:
    """Every runner, the chosen one first. Of the others, those that lasted longer rank higher."""
    alive: list[Runner] = []
    dropped: list[Runner] = []
    n_folds = len(engine.folds)
    for folds in _rounds(engine):
        if folds.start == 0:
            alive, dropped = _explore(engine, steps, candidates, cost, folds)
        else:
            _run(engine, steps, alive, folds)
        # Rounded, so that a tie goes to the earlier candidate however the sums fell.
        ranked = sorted(alive, key=lambda each: float(f"{each.validation.validation_risk:.12g}"))
        chosen = _break_tie(ranked)
        leader = chosen.validation
        if verbose:
            print(
                f"{folds.stop} of {n_folds} folds: {chosen.candidate.name} leads "
                f"{len(alive)} candidates, at {leader.validation_risk:.4g}."
            )
        if folds.stop < n_folds:
            resolution = leader.standard_error * np.sqrt(folds.stop / n_folds)
            rivals = (each for each in ranked if each is not chosen)
            beaten = [each for each in rivals if _best_case(each, chosen) < resolution]
            alive = [each for each in alive if each not in beaten]
            dropped[:0] = beaten
            if len(alive) == 1 < len(candidates) and len(leader._losses) >= _ENOUGH_UNITS:
                break
    return [chosen, *(each for each in ranked if each in alive and each is not chosen), *dropped]


def chain(steps: Sequence[Any], model: Any) -> Any:
    """`model` after `steps`, which are (name, transformer) pairs."""
    return Pipeline([*steps, ("model", model)]) if steps else model


def _run(engine: Engine, steps: Sequence[Any], runners: list[Runner], folds: range) -> None:
    for method in dict.fromkeys(runner.method for runner in runners):
        heat = [runner for runner in runners if runner.method == method]
        trials = [Trial(chain(steps, runner.candidate.estimator)) for runner in heat]
        for runner, by_fold in zip(heat, engine.run(trials, folds, method, _both), strict=True):
            for fold, found in zip(folds, by_fold, strict=True):
                runner.record(fold, *found)
    for runner in runners:
        runner.finish_round()


def _both(trial: int, answers: list[Answer], rows: list[Array]) -> tuple[list[Answer], list[Array]]:
    return answers, rows


def _rounds(engine: Engine) -> Iterator[range]:
    """Runs of folds that each hold out enough independent units to judge by."""
    starts, first = engine.layout(range(len(engine.folds))).starts, 0
    for stop in range(1, len(starts)):
        if starts[stop] - starts[first] >= _UNITS_A_ROUND or stop == len(starts) - 1:
            yield range(first, stop)
            first = stop


def _explore(
    engine: Engine,
    steps: Sequence[Any],
    candidates: Sequence[Candidate],
    cost: CostMatrix | None,
    folds: range,
) -> tuple[list[Runner], list[Runner]]:
    """Run the first round, walking each grid only as far as it promises anything.

    Apart from the others come the longer fits that did not repay their time.
    """
    grids = [[make_runner(candidate, engine, cost)] for candidate in candidates]
    walking = grids
    while walking:
        _run(engine, steps, [grid[-1] for grid in walking], folds)
        onward = [(grid, _next_step(grid)) for grid in walking]
        walking = [grid for grid, step in onward if step is not None]
        for grid, step in onward:
            if step is not None:
                grid.append(make_runner(step, engine, cost))
    wasted = [
        grid.pop()
        for grid in grids
        if grid[-1].candidate is grid[0].candidate.slower
        and grid[-1].log_loss > (1 - _LEAST_REPAYMENT) * grid[0].log_loss
    ]
    return [runner for grid in grids for runner in reversed(grid)], wasted


def _next_step(grid: list[Runner]) -> Candidate | None:
    lightest, last = grid[0], grid[-1]
    if last.candidate is lightest.candidate.slower:
        return None
    best = min(grid, key=lambda runner: runner.validation.validation_risk)
    behind, error, _ = last.validation.compare(best.validation)
    # A penalty can only close the gap between training and validation.
    if last.candidate.stronger and behind <= error and not _keeps(last, 1 - _LEAST_GAP):
        return last.candidate.stronger
    # A longer fit can only mend the mistakes that are made in training too.
    is_unfinished = best is lightest and _keeps(lightest, _UNFITTED)
    return lightest.candidate.slower if is_unfinished else None


def _keeps(runner: Runner, share: float) -> bool:
    """Whether this share of the validation risk is there in training too."""
    return runner.validation.train_risk >= share * runner.validation.validation_risk


def _best_case(runner: Runner, leader: Runner) -> float:
    """By how much `runner` might still turn out to beat `leader`."""
    behind, error, _ = runner.validation.compare(leader.validation)
    return _DOUBT * error - behind


def _break_tie(ranked: list[Runner]) -> Runner:
    """A lead of less than a standard error is mostly luck. The log loss is far less noisy."""
    best = ranked[0].validation

    def is_tied(runner: Runner) -> bool:
        behind, error, _ = runner.validation.compare(best)
        return behind <= error

    tied = [each for each in ranked if each.candidate.wins_ties and is_tied(each)]
    return min(tied, key=lambda runner: runner.log_loss, default=ranked[0])
