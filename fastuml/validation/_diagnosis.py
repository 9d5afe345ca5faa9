"""Why a model's risk is what it is, and what would lower it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastuml._core.foreign import split_pipeline
from fastuml._core.storage import Versioned
from fastuml._data import check_real
from fastuml.validation._curves import Curve, join_curve, rows_at, usable_shares
from fastuml.validation._engine import Engine, Trial
from fastuml.validation._losses import Loss, shown_as
from fastuml.validation._probes import count_parameters, richer_models, stops_early
from fastuml.validation._race import count_folds_for
from fastuml.validation._results import Validation

_MAX_HELD_OUT = 3000  # units, past which further folds would change no answer
_MIN_HELD_OUT = 300  # units, after which a hopeless probe is given up
_MIN_GAIN = 0.05  # of the validation risk
_LARGE_GAP, _MIN_GAP = 0.25, 0.1  # of the validation risk
_NEGLIGIBLE = 0.01  # of the baseline's risk
_MIN_LEAD, _CLEAR_LEAD = 0.1, 0.3  # over the baseline, as shares of its risk
_MIN_ROWS_PER_PARAMETER = 10


@dataclass(frozen=True)
class Evidence(Versioned):
    """The result of one experiment: by how much a change lowered the validation risk.

    Parameters
    ----------
    helps : bool or None
        Whether the gain is both clear and worth having. None if the change could not be tried.
    gain : float
        The risk before the change, less the risk after it.
    standard_error : float
        The standard error of `gain`.
    text : str
        What was tried, and what was found.
    """

    helps: bool | None
    gain: float
    standard_error: float
    text: str


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Versioned):
    """The result of `diagnose`.

    Parameters
    ----------
    verdict : {"underfit", "overfit", "good"}
        Whether the model is too simple, follows its training rows too closely, or neither.
    more_data : Evidence
        The experiment behind `more_data_helps`.
    richer_model : Evidence
        The experiment behind `richer_model_helps`.
    train_risk : float
        The risk on the training rows.
    validation_risk : float
        The risk on the held-out folds.
    standard_error : float
        The standard error of `validation_risk`.
    baseline_risk : float or None
        The risk of the best constant answer, if the loss has a known one.
    curve : Curve
        The end of the learning curve, on the folds that the experiments used.
    notes : tuple of str
        Further findings. The last says what to do next.

    Attributes
    ----------
    more_data_helps : bool or None
        Whether more rows would lower the risk. None if there were too few to halve.
    richer_model_helps : bool or None
        Whether a richer model would lower the risk. None if there was none to try.

    See Also
    --------
    diagnose : Diagnose any estimator.
    """

    verdict: str
    more_data: Evidence
    richer_model: Evidence
    train_risk: float
    validation_risk: float
    standard_error: float
    baseline_risk: float | None
    curve: Curve
    notes: tuple[str, ...]

    @property
    def more_data_helps(self) -> bool | None:
        """Whether more rows would lower the risk."""
        return self.more_data.helps

    @property
    def richer_model_helps(self) -> bool | None:
        """Whether a richer model would lower the risk."""
        return self.richer_model.helps

    def __repr__(self) -> str:
        words = {True: "Yes", False: "No", None: "Unknown"}
        name, sign = shown_as(self.curve.loss)
        lines = [
            f"{self.verdict.capitalize()}: the {name} is {figure(sign * self.train_risk)} in "
            f"training and {figure(sign * self.validation_risk)} ± "
            f"{figure(self.standard_error, 2)} in validation.",
            f"More data helps? {words[self.more_data.helps]}: {self.more_data.text}",
            f"A richer model helps? {words[self.richer_model.helps]}: {self.richer_model.text}",
        ]
        return "\n".join([*lines, *self.notes])


def examine(
    engine: Engine,
    loss: Loss,
    trial: Trial,
    target_risk: float | None,
    validation: Validation | None,
) -> Diagnosis:
    target = None if target_risk is None else check_real(target_risk, "target_risk")
    if engine.max_train_rows == 0:
        raise ValueError("A diagnosis needs the training risk, which max_train_rows=0 skips.")
    whole = validation or engine.validate([trial], loss)[0]
    n_folds = min(len(whole.fold_risks), count_folds_for(engine, _MAX_HELD_OUT))
    reference, scale = whole._on(engine.layout(range(n_folds))), scale_of(loss, whole)
    curve, more_data = _try_fewer_rows(engine, loss, trial, reference, scale)
    seen, model = engine.last_input(trial.estimator), split_pipeline(trial.estimator)[-1]
    richer = _try_probes(
        engine, loss, richer_models(trial.estimator, seen, loss.cost), reference, scale
    )

    notes, n_parameters = [], count_parameters(model, seen)
    if n_parameters and (n_rows := len(engine.data)) < _MIN_ROWS_PER_PARAMETER * n_parameters:
        notes.append(
            f"There are {n_rows:,} rows for {n_parameters:,} parameters, fewer than ten rows per "
            "parameter, so the fit leans on its penalty."
        )
    found = conclude(loss, whole, curve, more_data, richer, stops_early(model), target)
    return replace(found, notes=(*notes, *found.notes))


def scale_of(loss: Loss, whole: Validation) -> float:
    """What gains and gaps are weighed against: the distance to a perfect model, or one nat."""
    return 1.0 if loss.data.y is None else abs(whole.validation_risk - loss.least())


def _try_fewer_rows(
    engine: Engine, loss: Loss, whole: Trial, reference: Validation, scale: float
) -> tuple[Curve, Evidence]:
    shares, smaller = usable_shares(engine, (0.25, 0.5)), list[Validation]()
    evidence = unknown("there are too few rows to try half of them.")
    while shares and not smaller:
        trials = [replace(whole, size=share) for share in shares]
        try:
            smaller = engine.validate(trials, loss, range(len(reference.fold_risks)))
        except ValueError as error:  # such as too few rows for the number of neighbours
            shares, evidence = shares[1:], unknown(f"half the rows are too few. {error}")
    sizes = [rows_at(engine, share) for share in (*shares, 1.0)]
    if smaller:
        change = f"going from {sizes[-2]:,} to {sizes[-1]:,} training rows"
        evidence = weigh(change, smaller[-1], reference, scale)
    return join_curve("training rows", sizes, [*smaller, reference]), evidence


def _try_probes(
    engine: Engine,
    loss: Loss,
    probes: Iterable[tuple[str, Any]],
    reference: Validation,
    scale: float,
) -> Evidence:
    """The probe that helps most, or else the one that comes nearest."""
    findings, failure = [], unknown("no richer form of this model is known.")
    for change, probe in probes:
        try:
            before, after = _run_probe(engine, loss, Trial(probe), reference, scale)
        except ValueError as error:  # such as a parameter that is tied to the columns
            failure = unknown(f"{change} was refused. {error}")
            continue
        findings.append(weigh(change, before, after, scale))
    return max(findings, key=lambda found: (found.helps, found.gain), default=failure)


def _run_probe(
    engine: Engine, loss: Loss, probe: Trial, reference: Validation, scale: float
) -> tuple[Validation, Validation]:
    """`reference` and `probe` on the same folds: only the first few, if those leave it no hope."""
    n_folds = len(reference.fold_risks)
    n_first = min(n_folds, count_folds_for(engine, _MIN_HELD_OUT))
    first = engine.validate([probe], loss, range(n_first))[0]
    gain, error, _ = (before := reference._on(first._layout)).compare(first)
    if n_first == n_folds or (error > 0 and gain + 2 * error < _MIN_GAIN * scale):
        return before, first
    rest = engine.validate([probe], loss, range(n_first, n_folds))[0]
    return reference, replace(
        reference,
        fold_train_risks=np.append(first.fold_train_risks, rest.fold_train_risks),
        _losses=np.append(first._losses, rest._losses),
    )


def unknown(reason: str) -> Evidence:
    return Evidence(None, np.nan, np.nan, reason)


def weigh(
    change: str, before: Validation, after: Validation, scale: float, *, is_clear: bool = False
) -> Evidence:
    """`is_clear` says that a less noisy loss has already shown that there is some gain."""
    gain, error, _ = before.compare(after)
    is_clear |= gain > min(1.5 * error, scale)
    is_clear |= _wins_nearly_always(before.fold_risks, after.fold_risks)
    name, sign = shown_as(before.loss)
    first, second = (figure(sign * each.validation_risk) for each in (before, after))
    text = (
        f"{change} took the validated {name} from {first} to {second} (a gain of "
        f"{figure(gain, 2)} ± {figure(error, 2)})."
        if gain > 0
        else f"{change} did no better ({second} against {first})."
    )
    # Rounding, in a fit that is exact, must not count as a gain.
    return Evidence(bool(is_clear and gain > max(_MIN_GAIN * scale, 1e-20)), gain, error, text)


def _wins_nearly_always(higher: Any, lower: Any) -> bool:
    """A sign test. It still finds a gain when one extreme fold inflates the standard error."""
    n_wins = np.count_nonzero(higher > lower)
    return bool(2 * n_wins - len(higher) >= 2 * np.sqrt(len(higher)))


def conclude(
    loss: Loss,
    whole: Validation,
    curve: Curve,
    more_data: Evidence,
    richer: Evidence,
    stops_early: bool,
    target: float | None = None,
    *,
    has_signal: bool = False,
) -> Diagnosis:
    """The verdict, and what to do next.

    A model that `stops_early` fits its training rows closely by design, and no longer than that
    pays. Its gap is therefore a fault only if more rows would lower its risk. `has_signal` says
    that its probabilities clearly beat the frequencies of the classes.
    """
    risk, gap = whole.validation_risk, whole.validation_risk - whole.train_risk
    baseline, scale = loss.baseline(), scale_of(loss, whole)
    reach = None if baseline is None else baseline - loss.least()
    is_clear = (
        gap > 2 * whole.standard_error
        or _wins_nearly_always(whole.fold_risks, whole.fold_train_risks)
        or (reach is not None and scale > 2 * reach)
    )
    is_material = target is not None or gap > _NEGLIGIBLE * (reach or 0)
    has_gap = is_clear and is_material and bool(more_data.helps or not stops_early)
    has_gap &= gap > (_LARGE_GAP if richer.helps else _MIN_GAP) * scale
    gap_misses_target = target is not None and whole.train_risk <= target and not richer.helps
    by_luck = 1.5 * whole.standard_error
    is_like_constant = reach is not None and (
        reach - scale < np.clip(by_luck, _MIN_LEAD * reach, _CLEAR_LEAD * reach)
    )

    better_columns = "look for new columns: the present ones, or noise, seem to be the limit."
    if target is not None and risk <= target:
        verdict, advice = "good", "certify the model, as it meets target_risk."
    elif has_gap or gap_misses_target or risk == np.inf:
        verdict, advice = (
            "overfit",
            "use a stronger penalty or fewer columns, or collect more rows.",
        )
        if more_data.helps:
            advice = "collect more rows, which will narrow the gap."
    elif richer.helps:
        verdict, advice = "underfit", "use the richer model."
    elif target is not None:
        verdict, advice = "underfit", better_columns
    elif is_like_constant and has_signal:
        verdict = "good"
        advice = (
            "check the costs. The model tells the classes apart, but at these costs one constant "
            "decision does nearly as well. If missing a rare class costs more, say so with cost."
        )
    elif is_like_constant:
        verdict, advice = "underfit", f"{better_columns} A constant answer does nearly as well."
    elif more_data.helps:
        verdict, advice = "good", "use the model, and refit it when there are more rows."
    else:
        verdict, advice = "good", f"use the model. To do better, {better_columns}"
    risks = whole.train_risk, risk, whole.standard_error, baseline
    return Diagnosis(verdict, more_data, richer, *risks, curve, (f"Next, {advice}",))


def figure(value: float, digits: int = 3) -> str:
    """That many significant digits, without an exponent for sizes that people read in full."""
    if 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".rstrip(".") if value else "0"
