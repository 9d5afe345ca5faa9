"""Where the cost comes from."""

import numpy as np
from matplotlib.axes import Axes

from fastuml import _data
from fastuml._data.labels import to_label_array
from fastuml._data.types import Array, CostLike, MatrixLike, VectorLike
from fastuml.costs import row_costs
from fastuml.plot._axes import INK, PLAIN, get_axes, label_axes, name_ticks, names_of

_MAX_ANNOTATED, _MAX_WITH_COSTS = 16, 8


def confusion_matrix(
    y_true: VectorLike,
    y_pred: VectorLike,
    cost: CostLike = None,
    *,
    labels: VectorLike = None,
    sample_weight: VectorLike = None,
    X: MatrixLike = None,
    max_classes: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """Draw a confusion matrix that is coloured by what each cell adds to the expected cost.

    Cells show their counts. Predictions that are never the truth, such as actions, come last.

    Parameters
    ----------
    y_true : sequence of labels
        The true class of each row.
    y_pred : sequence of labels
        The decision for each row.
    cost : CostMatrix, array, dict or DataFrame, optional
        By default every mistake costs 1. Under a payoff, losses are red and profits blue.
    labels : sequence, optional
        The classes that a plain array's rows stand for.
    sample_weight : sequence of float, optional
        The weight of each row.
    X : frame or array, optional
        The rows, if the cost scales with one of their columns.
    max_classes : int, default=15
        With more classes than this, only those in the costliest cells are shown.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    max_classes = _data.check_integer(max_classes, "max_classes", at_least=2)
    truths, true_codes = _data.encode_labels(y_true, name="y_true")
    guesses, guess_codes = _data.factorize(y_pred, name="y_pred")
    if guesses.dtype.kind == "f" and (guesses != guesses.round()).any():
        raise ValueError("y_pred is continuous. Pass decisions, not scores or probabilities.")
    classes = truths.tolist()
    outcomes = classes + sorted(set(guesses.tolist()) - set(classes), key=str)
    is_payoff = getattr(cost, "is_payoff", False)
    costs = row_costs(y_true, y_pred, cost, labels=labels, X=X)
    weights = _data.check_sample_weight(sample_weight, len(costs))
    weights = np.ones(len(costs)) if weights is None else weights
    columns = _data.locate_labels(guesses, to_label_array(outcomes))[guess_codes]

    # Only the cells that occur, since thousands of classes would make millions of empty ones.
    cells, cell_of = np.unique(true_codes * np.int64(len(outcomes)) + columns, return_inverse=True)
    counts = np.bincount(cell_of, weights)
    shares = np.bincount(cell_of, weights * costs / weights.sum())
    rows, columns = np.divmod(cells, len(outcomes))
    kept = np.arange(len(outcomes))
    if len(classes) > max_classes or len(outcomes) > 2 * max_classes:
        kept = _costliest(rows, columns, abs(shares), max_classes)
    shown, n_rows = np.isin(rows, kept) & np.isin(columns, kept), int((kept < len(classes)).sum())
    count_table, cost_table = np.zeros((2, n_rows, len(kept)))
    places = kept.searchsorted(rows[shown]), kept.searchsorted(columns[shown])
    count_table[places], cost_table[places] = counts[shown], shares[shown]

    names = names_of(outcomes[j] for j in kept)
    true_names, limit = names[:n_rows], abs(cost_table).max() or 1
    measure, cmap, lowest = "error rate" if cost is None else "expected cost", "Reds", 0.0
    if is_payoff:
        decided = [
            j for j, position in enumerate(kept) if outcomes[position] in cost.outcomes.tolist()
        ]
        names, count_table = [names[j] for j in decided], count_table[:, decided]
        shares, cost_table = 0 - shares, 0 - cost_table[:, decided]
        measure, cmap, lowest = "expected profit", "RdBu", -limit

    ax = get_axes(ax)
    image = ax.imshow(cost_table, cmap=cmap, vmin=lowest, vmax=limit, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=f"part of the {measure}")
    size = "medium" if len(names) <= _MAX_WITH_COSTS else "x-small"
    name_ticks(ax.xaxis, names, fontsize=size)
    name_ticks(ax.yaxis, true_names, fontsize=size)
    if len(kept) <= _MAX_ANNOTATED:
        _annotate(ax, count_table, cost_table, size)
    title = f"{measure} {shares.sum():.3g}"
    if not shown.all():
        title += f"\n{n_rows} of {len(classes)} classes, with {cost_table.sum():.3g} of it"
    ax.set_title(title, **PLAIN)
    label_axes(ax, "predicted", "true")
    return ax


def _costliest(rows: Array, columns: Array, shares: Array, count: int) -> Array:
    """The first `count` outcomes met in going through the cells from the costliest."""
    met = np.column_stack([rows, columns])[(-shares).argsort(kind="stable")].ravel()
    return np.sort(_data.factorize(met)[0][:count])


def _annotate(ax: Axes, counts: Array, costs: Array, size: str) -> None:
    for row, column in np.argwhere(counts):
        count, share = counts[row, column], costs[row, column]
        text = f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
        if share and counts.shape[1] <= _MAX_WITH_COSTS:
            text += f"\n({share:.2g})"
        colour = "white" if abs(share) > 0.6 * abs(costs).max() else INK
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
