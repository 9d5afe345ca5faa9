"""Risk against the number of rows, a parameter, or the steps of a selection."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fastuml._data import check_numbers, check_real
from fastuml._data.types import Array, VectorLike
from fastuml.bounds import binomial_upper, hoeffding, kl_upper
from fastuml.plot._axes import (
    FAINT,
    INK,
    add_legend,
    get_axes,
    label_axes,
    name_of,
    name_ticks,
    names_of,
)

_CRITERIA = {
    "cv": "cross-validated risk",
    "loo": "leave-one-out risk",
    "train": "training risk",
    "aic": "AIC",
    "bic": "BIC",
}
_MAX_NAMED_STEPS = 30
_WIDE_RATIO = 50  # values that span more than this get a logarithmic axis


def learning_curve(curve: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw training and validation risk against the number of training rows.

    Parameters
    ----------
    curve : Curve
        What `~fastuml.validation.learning_curve` returned. The band is one standard error each way.
    label : str, optional
        The model's name, for telling apart several curves on one `ax`.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    _require(curve, "train_risk", "curve", "the result of fastuml.learning_curve")
    return _draw_curve(get_axes(ax), curve, label)


def validation_curve(
    curve: Any, param: str | None = None, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw training and validation risk against a parameter.

    Parameters
    ----------
    curve : Curve or RiskSearchCV
        What `~fastuml.validation.validation_curve` returned, or a fitted search.
    param : str, optional
        For a search over several parameters, the one to vary. The others keep their best values.
    label : str, optional
        The model's name, for telling apart several curves on one `ax`.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    if "validation_risk" not in getattr(curve, "cv_results_", ()):
        wanted = "the result of fastuml.validation_curve, or a fitted RiskSearchCV"
        _require(curve, "train_risk", "curve", wanted)
        if param is not None:
            raise ValueError("param is for a search; a curve has only one.")
        return _draw_curve(get_axes(ax), curve, label)
    return _draw_curve(get_axes(ax), _Slice(curve, param), label)


def selection_path(selector: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted selector's risk after each step, and mark the subset that it chose.

    Short paths name the feature that each step adds or drops. The risks are optimistic, since the
    same rows chose the steps.

    Parameters
    ----------
    selector : ForwardSelector, BackwardSelector or TopKSelector
        A fitted selector.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    _require(selector, "risks_", "selector", "a fitted selector from fastuml.selection")
    ax, sizes, best = get_axes(ax), selector.sizes_, selector.best_step_
    # A floating search also takes features back, so one name does not describe its step.
    is_named = len(sizes) <= _MAX_NAMED_STEPS + 1 and not getattr(selector, "floating", False)
    x = np.arange(len(sizes)) if is_named else sizes
    line = _draw_band(ax, x, selector.risks_, selector.standard_errors_)
    if is_named:
        signs = np.where(np.diff(sizes) < 0, "−", "+")
        steps = map(" ".join, zip(signs, names_of(selector.step_names_), strict=True))
        name_ticks(ax.xaxis, [f"start with {sizes[0]}", *steps])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label_axes(ax, "step" if is_named else "features", _CRITERIA.get(selector.criterion, "risk"))
    chosen = _mark(ax, x[best], selector.risks_[best])
    choice = f"chosen: {sizes[best]} of {selector.n_features_in_} features"
    add_legend(ax, [(line, "path"), (chosen, choice)])
    return ax


def bounds(
    functions: Mapping[str, Callable[[Array], Any]] | None = None,
    n: VectorLike = None,
    *,
    risk: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw bounds against the number of rows.

    Parameters
    ----------
    functions : dict, optional
        By name, functions from an array of `n` to the bounds, as in
        ``{"kl": lambda n: kl_upper(0.1, n, log_size=5)}``. By default, three holdout bounds on an
        error rate of `risk`, at 95% confidence.
    n : sequence of int, optional
        The numbers of rows. By default they run from 100 to a million.
    risk : float, optional
        The measured risk, drawn as a level line. It is 0.1 for the default `functions`.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    rows = np.geomspace(10, 100_000, 81).round() * 10 if n is None else check_numbers(n, "n")
    if rows.ndim != 1 or not len(rows) or rows.min() < 1:
        raise ValueError("n must be a sequence of numbers of rows, each at least 1.")
    rows, risk = np.sort(rows), None if risk is None else check_real(risk, "risk", at_least=0)
    if functions is None:
        risk = 0.1 if risk is None else check_real(risk, "risk", at_most=1)
        functions = _holdout_bounds(risk)
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise ValueError("functions must be a dict of functions of n, by name.")
    uppers = [function(rows) for function in functions.values()]
    ax = get_axes(ax)
    lines = [ax.plot(rows, upper)[0] for upper in uppers]
    entries = list(zip(lines, names_of(functions), strict=True))
    if risk is not None:
        entries.append((ax.axhline(risk, color=FAINT, linestyle=":"), "measured risk"))
    _scale(ax, rows)
    label_axes(ax, "rows", "bound")
    add_legend(ax, entries)
    return ax


def _holdout_bounds(risk: float) -> dict[str, Callable[[Array], Any]]:
    return {
        "Hoeffding": lambda n: np.minimum(risk + hoeffding(n, two_sided=False), 1),
        "Chernoff (kl)": lambda n: kl_upper(risk, n),
        "exact binomial": lambda n: binomial_upper(np.rint(risk * n), n),
    }


class _Slice:
    """The candidates of a search that differ from its choice in one parameter at most."""

    def __init__(self, search: Any, param: str | None) -> None:
        results = search.cv_results_
        shown = [{key: repr(value) for key, value in each.items()} for each in results["params"]]
        best = shown[search.best_index_]
        varied = [key for key in best if any(each.get(key) != best[key] for each in shown)]
        if param is None and len(varied or best) == 1:
            [param] = varied or best
        if param not in best:
            raise ValueError(f"param must be one of {varied or list(best)}, not {param!r}.")
        kept = [
            j
            for j, each in enumerate(shown)
            if param in each and each | {param: best[param]} == best
        ]
        self.name, self.loss, self.chosen = param, search.loss_, kept.index(search.best_index_)
        self.values = [results["params"][j][param] for j in kept]
        self.train_risk, self.validation_risk, self.standard_error = (
            np.asarray(results[key])[kept]
            for key in ("train_risk", "validation_risk", "standard_error")
        )


def _draw_curve(ax: Axes, curve: Any, label: str | None) -> Axes:
    values = list(curve.values)
    if all(isinstance(v, Real) and not isinstance(v, bool) and math.isfinite(v) for v in values):
        x = np.array(values, float)
        _scale(ax, x)
    else:
        x = np.arange(len(values))
        name_ticks(ax.xaxis, names_of(values))
    order, prefix = x.argsort(), "" if label is None else f"{name_of(label)}: "
    held = _draw_band(ax, x[order], curve.validation_risk[order], curve.standard_error[order])
    [train] = ax.plot(x[order], curve.train_risk[order], ".--", color=held.get_color())
    entries = [(held, f"{prefix}validation"), (train, f"{prefix}training")]
    if isinstance(curve, _Slice):
        mark = _mark(ax, x[curve.chosen], curve.validation_risk[curve.chosen])
        entries.append((mark, f"{prefix}chosen"))
    label_axes(ax, curve.name, curve.loss)
    add_legend(ax, entries)
    return ax


def _draw_band(ax: Axes, x: Array, risks: Array, errors: Array) -> Line2D:
    [line] = ax.plot(x, risks, marker="o" if len(x) <= 2 * _MAX_NAMED_STEPS else "", markersize=4)
    errors = np.where(np.isfinite(errors), errors, np.nan)
    ax.fill_between(x, risks - errors, risks + errors, color=line.get_color(), alpha=0.2, lw=0)
    return line


def _mark(ax: Axes, x: float, y: float) -> Line2D:
    return ax.plot(x, y, "o", markersize=12, markerfacecolor="none", color=INK)[0]


def _scale(ax: Axes, x: Array) -> None:
    positive = x[x > 0]
    if x.min() >= 0 and len(positive) and positive.max() > _WIDE_RATIO * positive.min():
        if x.min() > 0:
            ax.set_xscale("log")
        else:  # a penalty of 0 beside tiny ones
            ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())))
    elif (x == np.round(x)).all() and ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _require(given: Any, attribute: str, name: str, wanted: str) -> None:
    if not isinstance(getattr(given, attribute, None), np.ndarray):
        raise ValueError(f"{name} must be {wanted}, not this {type(given).__name__}.")
