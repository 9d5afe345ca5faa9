"""Why a model decided as it did."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastuml._data import check_integer
from fastuml.plot._axes import FAINT, PLAIN, get_axes, label_axes, name_of, name_ticks, names_of


def explanation(
    explanation: Any, row: int = 0, *, max_columns: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw how far each column moves one row's score, compared with the average training row.

    Parameters
    ----------
    explanation : Explanation
        What ``report.model.explain(X)`` returned.
    row : int, default=0
        The position of the row in `X`.
    max_columns : int, default=10
        So many of the largest contributions get a bar. The others are summed into one more.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    if not hasattr(explanation, "contributions") or not hasattr(explanation, "decisions"):
        kind = type(explanation).__name__
        raise ValueError(f"explanation must be the result of model.explain(X), not this {kind}.")
    if check_integer(row, "row", at_least=0) >= len(explanation.decisions):
        raise ValueError(f"row is {row}, but {len(explanation.decisions)} rows were explained.")
    parts = explanation.contributions[row]
    order = np.argsort(-abs(parts), kind="stable")[: np.count_nonzero(parts) or 1]
    shown, others = np.split(order, [check_integer(max_columns, "max_columns")])
    names, sizes = names_of(explanation.columns[j] for j in shown), parts[shown].tolist()
    if explanation.values is not None:
        cells = explanation.values[row, shown]
        names = [f"{name} = {name_of(cell)}" for name, cell in zip(names, cells, strict=True)]
    if len(others):
        names, sizes = [*names, f"{len(others):,} more"], [*sizes, parts[others].sum()]

    ax = get_axes(ax)
    ax.barh(range(len(sizes)), sizes, color=["C0" if size > 0 else "C1" for size in sizes])
    ax.axvline(0, color=FAINT, linewidth=1)
    name_ticks(ax.yaxis, names)
    ax.set_ylim(len(sizes) - 0.4, -0.6)
    decision = name_of(explanation.decisions.tolist()[row])
    if explanation.is_regression:
        ax.set_title(f"prediction: {decision}", **PLAIN)
        label_axes(ax, f"change from the average prediction, {explanation.base[row]:.4g}", "")
    else:
        ax.set_title(f"decision: {decision}", **PLAIN)
        label_axes(ax, "contribution to the score: against the decision (−), or for it (+)", "")
    return ax
