"""A table ``R[state, procedure]`` of risks, as in `fastuml.decision`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastuml import decision
from fastuml._data import check_numbers
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.plot._axes import (
    FAINT,
    INK,
    PLAIN,
    add_legend,
    distinct_colours,
    get_axes,
    label_axes,
    name_ticks,
    names_of,
)

_MAX_NAMED = 18


def risk_set(
    R: MatrixLike,
    *,
    prior: VectorLike = (0.5, 0.5),
    names: VectorLike = None,
    states: VectorLike = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each procedure at its risks in two states, with the set that mixtures can reach.

    The admissible mixtures form the lower left edge. The Bayes procedure is where a line of equal
    mean risk first touches the set, and the minimax mixture where a corner on the diagonal does.

    Parameters
    ----------
    R : array or DataFrame of shape (2, procedures)
        The risk of each procedure in each state.
    prior : sequence, dict, Series or None, default=(0.5, 0.5)
        The chances of the two states. None draws no Bayes procedure.
    names : sequence, optional
        The names of the procedures. By default, a frame's columns.
    states : sequence, optional
        The names of the states. By default, a frame's index.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    states = None if states is None else list(states)
    prior = _in_row_order(prior, [states, _index_of(R)])
    R, names, states = _check_table(R, names, states)
    if len(R) != 2:
        raise ValueError(f"A risk set needs two states, but R has {len(R)}. Use risk_profiles.")
    bayes = None if prior is None else decision.bayes_procedure(R, prior)[0]
    mixture, level, _ = decision.minimax(R, randomized=True)
    points = np.unique(R.T, axis=0)
    lower = _left_turns(points)
    edge, good = lower[: lower[:, 1].argmin() + 1], decision.admissible(R)

    ax, (blue, orange, green) = get_axes(ax), distinct_colours(3)
    [reach] = ax.fill(
        *np.vstack([lower, _left_turns(points[::-1])]).T, color=blue, alpha=0.15, lw=0
    )
    entries: list[tuple[Any, str]] = [
        (reach, "mixtures"),
        (ax.plot(*edge.T, color=blue, linewidth=2)[0], "admissible mixtures"),
        (ax.plot(*R[:, good], "o", color=blue)[0], "undominated"),
    ]
    if not good.all():
        entries.append((ax.plot(*R[:, ~good], "o", color=FAINT)[0], "dominated"))
    _name_points(ax, R, names, good)
    ax.margins(0.12)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # the guides below must not widen the view

    far = min(ax.get_xlim()[0], ax.get_ylim()[0])
    ax.plot([far, level, level], [level, level, far], ":", color=green)
    [star] = ax.plot(*(R @ mixture), "*", color=green, markersize=14)
    entries.append((star, f"minimax mixture:\nworst risk {level:.3g}"))
    if bayes is not None:
        chances, point = check_numbers(prior, "prior"), R[:, bayes]
        along = point + np.array([chances[1], -chances[0]]) * (np.abs(R).max() or 1)
        ax.axline(tuple(point), tuple(along), color=orange, linestyle="--", linewidth=1)
        [ring] = ax.plot(*point, "o", color=orange, markerfacecolor="none", markersize=14)
        name = f"Bayes for ({chances[0]:.2g}, {chances[1]:.2g})"
        entries.append((ring, f"{name}:\nmean risk {chances @ point:.3g}"))
    label_axes(ax, *(f"risk in {state}" for state in states))
    add_legend(ax, entries, outside=True)
    return ax


def risk_profiles(
    R: MatrixLike, *, names: VectorLike = None, states: VectorLike = None, ax: Axes | None = None
) -> Axes:
    """Draw each procedure's risk across the states, for any number of them.

    Dominated procedures are dashed, and the one whose worst risk is least is bold.

    Parameters
    ----------
    R : array or DataFrame of shape (states, procedures)
        The risk of each procedure in each state.
    names : sequence, optional
        The names of the procedures. By default, a frame's columns.
    states : sequence, optional
        The names of the states. By default, a frame's index.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    R, names, states = _check_table(R, names, states)
    good, safest = decision.admissible(R), decision.minimax(R).weights.argmax()
    ax, entries = get_axes(ax), []
    for j, colour in enumerate(distinct_colours(len(names))):
        style = ("o" if len(R) <= 30 else "") + ("-" if good[j] else "--")
        [line] = ax.plot(R[:, j], style, color=colour, markersize=4, lw=3 if j == safest else 1.2)
        notes = ["minimax"] * int(j == safest) + ["dominated"] * int(not good[j])
        if len(names) <= _MAX_NAMED or j == safest:
            entries.append((line, f"{names[j]} ({', '.join(notes)})" if notes else names[j]))
    if len(states) <= 30:
        name_ticks(ax.xaxis, states)
    label_axes(ax, "state", "risk")
    add_legend(ax, entries, outside=True)
    return ax


def _check_table(
    R: MatrixLike, names: VectorLike, states: VectorLike
) -> tuple[Array, list[str], list[str]]:
    table = check_numbers(R, "R")
    if table.ndim != 2 or not table.size:
        raise ValueError(f"R must be (states, procedures), but has shape {table.shape}.")

    def check(given: Any, own: Any, count: int, what: str, stem: str) -> list[str]:
        given = own if given is None else given
        found = [f"{stem}{j}" for j in range(count)] if given is None else names_of(given)
        if len(found) != count:
            raise ValueError(f"{what} has {len(found)} entries, but R has shape {table.shape}.")
        return found

    return (
        table,
        check(names, getattr(R, "columns", None), table.shape[1], "names", ""),
        check(states, _index_of(R), len(table), "states", "state "),
    )


def _index_of(R: MatrixLike) -> list[Any] | None:
    return list(R.index) if hasattr(R, "columns") and hasattr(R, "index") else None


def _in_row_order(prior: Any, namings: list[list[Any] | None]) -> Any:
    """A dict or Series as a list, by the first of `namings` that has its keys."""
    if not hasattr(prior, "items"):
        return prior
    chances = dict(prior.items())
    named = [rows for rows in namings if rows is not None and rows != [*range(len(rows))]]
    for rows in [*named, range(len(chances))]:
        if set(rows) == chances.keys():
            return [chances[row] for row in rows]
    raise ValueError(
        f"prior names {list(chances)}, but the states "
        + (f"are {named[0]}." if named else "have no names. Pass states.")
    )


def _name_points(ax: Axes, R: Array, names: list[str], good: Array) -> None:
    """Procedures with the same risks share a label. In a crowd, only a few undominated get one."""
    named = np.arange(len(names)) if len(names) <= _MAX_NAMED else np.flatnonzero(good)
    together: dict[tuple[float, float], list[str]] = {}
    for j in named[:: len(named) // (_MAX_NAMED + 1) + 1]:
        together.setdefault((R[0, j], R[1, j]), []).append(names[j])
    for point, group in together.items():
        ax.annotate(", ".join(group), point, (7, 6), textcoords="offset points", color=INK, **PLAIN)


def _left_turns(points: Array) -> Array:
    """Half of the convex hull of sorted points (Andrew's chain). They may lie on one line."""
    chain: list[Array] = []
    for point in points:
        while len(chain) > 1:
            (a, b), (c, d) = chain[-1] - chain[-2], point - chain[-2]
            if a * d > b * c:
                break
            chain.pop()
        chain.append(point)
    return np.array(chain)
