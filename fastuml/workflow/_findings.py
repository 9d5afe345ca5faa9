"""What a search found besides its winner: the leaderboard, the diagnosis, and further checks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from fastuml._data.folds import Folds, draw_folds
from fastuml._data.table import Schema
from fastuml._data.types import Array
from fastuml.validation import (
    Curve,
    Diagnosis,
    Evidence,
    Validation,
    conclude,
    count_folds_for,
    figure,
    join_curve,
    scale_of,
    shown_as,
    unknown,
    weigh,
)
from fastuml.workflow._folds import forward_folds
from fastuml.workflow._report import Entry
from fastuml.workflow._scoring import Scorer, Standing
from fastuml.workflow._search import Search
from fastuml.workflow._text import list_names

_MIN_HALVED_ROWS = 20
_MAX_PROBED_FOLDS = 3
_CHECKED_SHARE = 0.2
_MAX_CHECKED_COLUMNS = 3  # of each kind, as each costs a fit


def make_leaderboard(search: Search) -> list[Entry]:
    """A dropped candidate gets the winner's risk, plus their difference on the shared folds."""
    winner = search.winner

    def comparable(own: Validation, best: Validation) -> float:
        n_folds = min(len(own.fold_risks), winner.n_folds)
        own, shared = (_first(search, each, n_folds) for each in (own, best))
        return own.validation_risk + (best.validation_risk - shared.validation_risk)

    def entry(standing: Standing) -> Entry:
        estimators = [each.estimator for each in standing.members]
        has_log_loss = search.data.labels is not None
        return Entry(
            search.name(standing),
            comparable(standing.risk, winner.risk),
            standing.risk.standard_error,
            standing.risk.train_risk,
            standing.n_folds,
            estimators if len(estimators) > 1 else estimators[0],
            comparable(standing.surrogate, winner.surrogate) if has_log_loss else None,
        )

    first, *others = map(entry, search.standings)
    return [first, *sorted(others, key=lambda each: each.validation_risk)]


def diagnose_winner(search: Search) -> Diagnosis:
    winner, loss = search.winner, search.judge.loss
    scale = scale_of(loss, winner.risk)
    curve, more_data = _try_half_the_rows(search, scale)
    richer, has_trees = _try_trees(search, scale), search.trees in winner.members
    has_signal = search.data.labels is not None and _beats_class_shares(search)
    return conclude(loss, winner.risk, curve, more_data, richer, has_trees, has_signal=has_signal)


def _beats_class_shares(search: Search) -> bool:
    """Each number that was chosen on the held-out rows gains about one nat in all, by chance."""
    winner = search.winner
    shares = replace(winner, slopes=0 * winner.slopes, offsets=search.judge.log_prior)
    constant = search.judge(search.scorer, winner.members, winner.n_folds, like=shares)
    gain, error, _ = constant.surrogate.compare(winner.surrogate)
    n_chosen = len(winner.members) + 1 + winner.n_folds * (search.trees in winner.members)
    return gain > error + n_chosen / len(winner.held_out)


def _try_half_the_rows(search: Search, scale: float) -> tuple[Curve, Evidence]:
    """Only the member that counts most is refitted, and only on the first folds."""
    winner, member, folds = search.winner, search.main_member, search.scorer.folds
    n_folds = min(count_folds_for(search.scorer.engine), winner.n_folds, _MAX_PROBED_FOLDS)
    whole = search.judge(search.scorer, [member], n_folds)
    n_rows = round(folds.train_sizes[:n_folds].mean())
    alone = join_curve("training rows", [n_rows], [whole.risk])
    if search.is_late or n_rows < _MIN_HALVED_ROWS:
        reason = "time_budget was used up" if search.is_late else "there are too few rows to halve"
        return alone, unknown(f"{reason}.")
    scorer = Scorer(search.inputs, folds, search.n_jobs, search.scorer.bagging, share=0.5)
    try:
        scorer.run([member], range(n_folds))
    except ValueError as error:  # such as too few rows for the number of neighbours
        return alone, unknown(f"half the rows are too few. {error}")
    half = search.judge(scorer, [member], n_folds)
    curve = join_curve("training rows", [n_rows // 2, n_rows], [half.risk, whole.risk])
    change = f"going from {n_rows // 2:,} to {n_rows:,} training rows"
    if len(winner.members) > 1:
        change += f" for the {member.name.partition(',')[0]}"
    return curve, _weigh(search, change, half, whole, scale)


def _try_trees(search: Search, scale: float) -> Evidence:
    winner, trees, scorer = search.winner, search.trees, search.scorer
    if trees is None:
        return unknown("boosted trees do not suit these data, and were left out.")
    if trees in winner.members:
        linear = [each for each in search.standings if each.complexity == 1]
        simple = min(linear, key=lambda each: (-each.n_folds, each.surrogate.validation_risk))
        change = "the model already has boosted trees, the richest that learn tries. Adding them"
        return replace(_weigh(search, change, simple, winner, scale), helps=False)
    if not scorer.scores[trees]:
        if search.is_late:
            return unknown("time_budget was used up.")
        scorer.run([trees], range(min(count_folds_for(scorer.engine), winner.n_folds)))
    probe = search.judge(scorer, [trees], min(len(scorer.scores[trees]), winner.n_folds))
    return _weigh(search, "changing to boosted trees", winner, probe, scale)


def _weigh(
    search: Search, change: str, before: Standing, after: Standing, scale: float
) -> Evidence:
    n_folds = min(before.n_folds, after.n_folds)
    risks, surrogates = (
        [_first(search, getattr(each, name), n_folds) for each in (before, after)]
        for name in ("risk", "surrogate")
    )
    gain, error, _ = surrogates[0].compare(surrogates[1])
    if n_folds < search.winner.n_folds:  # so the figures are not those of the leaderboard
        change += f", on {n_folds} of the folds,"
    return weigh(change, risks[0], risks[1], scale, is_clear=gain > 2 * error)


def _first(search: Search, result: Validation, n_folds: int) -> Validation:
    return result._on(search.scorer.engine.layout(range(n_folds)))


def check_other_populations(
    search: Search, identifiers: dict[Any, Array], dates: dict[Any, Array]
) -> Iterator[str]:
    """Sentences on the rows that a random holdout says nothing of: new identifiers, later dates.

    Both arguments have a value for each training row, for each such column.
    """
    data, usual = search.data, search.winner.risk
    name, sign = shown_as(usual.loss)

    def measure(folds: Folds) -> Validation | None:
        can_fit = len(folds) and (data.labels is None or np.ptp(data.y[folds.train(0)]))
        return search.measure_on(folds).risk if can_fit else None

    def describe(found: Validation) -> str:
        return (
            f"the validated {name} is {figure(sign * found.validation_risk)} ± "
            f"{figure(found.standard_error, 2)}, against {figure(sign * usual.validation_risk)}"
        )

    for column, codes in islice(identifiers.items(), _MAX_CHECKED_COLUMNS):
        if found := measure(draw_folds(_CHECKED_SHARE, len(data), groups=codes)):
            yield f"For values of {_name(column)} that training never met, {describe(found)}."
    for column, days in islice(dates.items(), _MAX_CHECKED_COLUMNS):
        times = np.where(np.isnan(days), -np.inf, days)
        found = measure(forward_folds(data, times, np.array([1 - _CHECKED_SHARE, 1])))
        if found and found.validation_risk - usual.validation_risk > 2 * np.hypot(
            found.standard_error, usual.standard_error
        ):
            yield (
                "Later rows fare worse: on the latest fifth of the training rows by "
                f"{_name(column)}, {describe(found)}. Pass it as time to certify the model on "
                "later rows."
            )


def _name(column: Any) -> str:
    return repr(column) if isinstance(column, str) else f"column {column}"


def describe_reading(schema: Schema | None, like_target: list[Any]) -> Iterator[str]:
    """Which columns recode y, why each was left out, and which values were taken for gaps."""
    for name in like_target:
        yield (
            f"The values of {_name(name)} match y one for one. Drop it unless it is known when "
            "you predict, as the certificate assumes."
        )
    if schema is None:
        return
    by_reason: dict[str, list[Any]] = {}
    for name, reason in schema.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        yield f"Left out: {list_names(names)} ({'each: ' * (len(names) > 1)}{reason})."
    for name, values in schema.sentinels.items():
        shown = " and ".join(f"{v:.12g}" if isinstance(v, float) else str(v) for v in values)
        yield f"In {name!r}, {shown} is read as a gap, as it lies far from all other values."
