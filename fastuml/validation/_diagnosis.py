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
from fastuml.validation._losses import Loss
from fastuml.validation._probes import count_parameters, richer_models
from fastuml.validation._results import Validation

_ENOUGH_HELD_OUT = 3000  # rows, past which further folds would change no answer
_FIRST_LOOK = 300  # held-out units, after which a hopeless probe is given up
_WORTHWHILE_GAIN = 0.05  # of the validation risk
_FAR_GAP = 0.25  # of the validation risk
_NEGLIGIBLE = 0.01  # of the baseline's risk
_HIGH = 0.5  # of the baseline's risk
_ROWS_A_PARAMETER = 10


@dataclass(frozen=True)
class Evidence(Versioned):
    """The answer to one question: by how much a change lowered the validation risk.

    `helps` is None if the change could not be tried. `text` says what was tried and found.
    """

    helps: bool | None
    gain: float
    standard_error: float
    text: str


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Versioned):
    """The result of `diagnose`.

    Attributes
    ----------
    verdict : {"underfit", "overfit", "good"}
    more_data_helps, richer_model_helps : bool
        None where there were too few rows to halve, or no richer model to try.
    more_data, richer_model : Evidence
    train_risk, validation_risk, standard_error : float
    baseline_risk : float or None
        The risk of the best constant answer, if the loss has a known one.
    curve : Curve
        The end of the learning curve, on the folds that the probes used.
    notes : tuple of str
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
        return self.more_data.helps

    @property
    def richer_model_helps(self) -> bool | None:
        return self.richer_model.helps

    def __repr__(self) -> str:
        words = {True: "Yes", False: "No", None: "Unknown"}
        lines = [
            f"{self.verdict.capitalize()}: the {self.curve.loss} is {self.train_risk:.3g} in "
            f"training and {self.validation_risk:.3g} ± {self.standard_error:.2g} in validation.",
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
    estimator = trial.estimator
    target = None if target_risk is None else check_real(target_risk, "target_risk")
    if engine.max_train_rows == 0:
        raise ValueError("A diagnosis needs the training risk, which max_train_rows=0 skips.")
    whole = validation or engine.validate([trial], loss)[0]
    held_out = np.cumsum([len(test) for test in engine.folds.tests[: len(whole.fold_risks)]])
    folds = range(min(len(held_out), int(np.searchsorted(held_out, _ENOUGH_HELD_OUT)) + 1))
    reference = whole._on(engine.layout(folds))
    baseline, is_density = loss.baseline(), engine.data.y is None
    # A log density has no natural zero, so its gaps are weighed against one nat.
    scale = 1.0 if is_density else abs(whole.validation_risk)

    curve, more_data = _try_fewer_rows(engine, loss, trial, reference, scale)
    seen = engine.last_input(estimator)
    richer = _try_probes(
        engine, loss, richer_models(estimator, seen, is_density=is_density), reference, scale
    )

    verdict, notes = _judge(whole, richer, baseline, target, scale)
    n_parameters = count_parameters(split_pipeline(estimator)[-1], seen)
    if n_parameters and (n_rows := len(engine.folds.rows)) < _ROWS_A_PARAMETER * n_parameters:
        notes.append(
            f"There are {n_rows:,} rows for {n_parameters:,} parameters, fewer than ten rows per "
            "parameter, so the fit leans on its penalty."
        )
    return Diagnosis(
        verdict,
        more_data,
        richer,
        whole.train_risk,
        whole.validation_risk,
        whole.standard_error,
        baseline,
        curve,
        tuple(notes),
    )


def _try_fewer_rows(
    engine: Engine, loss: Loss, whole: Trial, reference: Validation, scale: float
) -> tuple[Curve, Evidence]:
    shares, smaller = usable_shares(engine, (0.25, 0.5)), list[Validation]()
    evidence = _unknown("there are too few rows to try half of them.")
    while shares and not smaller:
        trials = [replace(whole, size=share) for share in shares]
        try:
            smaller = engine.validate(trials, loss, range(len(reference.fold_risks)))
        except ValueError as error:  # such as too few rows for the number of neighbours
            shares, evidence = shares[1:], _unknown(f"half the rows are too few. {error}")
    sizes = [rows_at(engine, share) for share in (*shares, 1.0)]
    if smaller:
        change = f"going from {sizes[-2]:,} to {sizes[-1]:,} training rows"
        evidence = _weigh(change, smaller[-1], reference, scale)
    return join_curve("training rows", sizes, [*smaller, reference]), evidence


def _try_probes(
    engine: Engine,
    loss: Loss,
    probes: Iterable[tuple[str, Any]],
    reference: Validation,
    scale: float,
) -> Evidence:
    """The first probe that helps, or else the one that comes nearest."""
    findings, failure = [], _unknown("no richer form of this model is known.")
    for change, probe in probes:
        try:
            before, after = _run_probe(engine, loss, Trial(probe), reference, scale)
        except ValueError as error:  # such as a parameter that is tied to the columns
            failure = _unknown(f"{change} was refused. {error}")
            continue
        findings.append(_weigh(change, before, after, scale))
        if findings[-1].helps:
            return findings[-1]
    return max(findings, key=lambda found: found.gain, default=failure)


def _run_probe(
    engine: Engine, loss: Loss, probe: Trial, reference: Validation, scale: float
) -> tuple[Validation, Validation]:
    """`reference` and `probe` on the same folds: only the first few, if those leave it no hope."""
    n_folds = len(reference.fold_risks)
    n_first = min(n_folds, int(np.searchsorted(reference._layout.starts, _FIRST_LOOK)))
    first = engine.validate([probe], loss, range(n_first))[0]
    gain, error, _ = (before := reference._on(first._layout)).compare(first)
    if n_first == n_folds or (error > 0 and gain + 2 * error < _WORTHWHILE_GAIN * scale):
        return before, first
    rest = engine.validate([probe], loss, range(n_first, n_folds))[0]
    return reference, replace(
        reference,
        fold_train_risks=np.append(first.fold_train_risks, rest.fold_train_risks),
        _losses=np.append(first._losses, rest._losses),
    )


def _unknown(reason: str) -> Evidence:
    return Evidence(None, np.nan, np.nan, reason)


def _weigh(change: str, before: Validation, after: Validation, scale: float) -> Evidence:
    gain, error, _ = before.compare(after)
    clear = gain > min(1.5 * error, scale) or _wins_nearly_always(
        before.fold_risks, after.fold_risks
    )
    text = (
        f"{change} took the validation risk from {before.validation_risk:.3g} to "
        f"{after.validation_risk:.3g} (a gain of {gain:.2g} ± {error:.2g})."
    )
    # The floor keeps rounding, in a fit that is exact, from counting as a gain.
    return Evidence(bool(clear and gain > max(_WORTHWHILE_GAIN * scale, 1e-20)), gain, error, text)


def _wins_nearly_always(higher: Any, lower: Any) -> bool:
    """A sign test. It hears what one wild fold, by swelling the standard error, would drown."""
    n_wins = np.count_nonzero(higher > lower)
    return bool(2 * n_wins - len(higher) >= 2 * np.sqrt(len(higher)))


def _judge(
    whole: Validation, richer: Evidence, baseline: float | None, target: float | None, scale: float
) -> tuple[str, list[str]]:
    risk, gap = whole.validation_risk, whole.validation_risk - whole.train_risk
    if target is not None and risk <= target:
        return "good", []
    is_clear = (
        gap > 2 * whole.standard_error
        or _wins_nearly_always(whole.fold_risks, whole.fold_train_risks)
        or (baseline is not None and risk > 2 * baseline)
    )
    is_material = target is not None or gap > _NEGLIGIBLE * (baseline or 0)
    if gap > _FAR_GAP * scale and ((is_clear and is_material) or risk == np.inf):
        return "overfit", []
    if target is not None and whole.train_risk <= target and not richer.helps:
        return "overfit", ["The training risk meets target_risk; it is the gap that misses it."]
    is_high = target is not None or (baseline is not None and risk > _HIGH * baseline)
    if is_high and not richer.helps:
        return "underfit", ["No probe did better, so the features, or noise, may be the limit."]
    return "underfit" if richer.helps else "good", []
