"""What a classifier decides across a plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from fastuml import _data
from fastuml._data.labels import to_label_array
from fastuml._data.types import Array, MatrixLike, VectorLike
from fastuml.plot._axes import add_legend, distinct_colours, get_axes, label_axes, names_of

_MAX_POINTS, _MAX_NAMED = 3000, 36
_MARGIN, _PALENESS = 0.05, 0.7


def decision_regions(
    model: Any,
    X: MatrixLike,
    y: VectorLike = None,
    *,
    resolution: int = 400,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane by what `model` predicts, so costs and actions show. Actions are grey.

    Parameters
    ----------
    model : classifier
        A fitted classifier of two features.
    X : array, frame or sparse matrix of shape (rows, 2)
        The rows, which set the limits of the view.
    y : sequence of labels, optional
        If it is given, the rows are drawn too, or a random 3,000 of them.
    resolution : int, default=400
        The points of the grid along each side.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    if not hasattr(model, "predict"):
        raise ValueError(f"model must be a fitted classifier, not {type(model).__name__}.")
    resolution, points = (
        _data.check_integer(resolution, "resolution", at_least=2),
        _data.check_features(X),
    )
    if points.shape[1] != 2:
        raise ValueError(f"Decision regions need two features, but X has {points.shape[1]}.")
    points = points if isinstance(points, np.ndarray) else points.toarray()
    sides = [_side(column, resolution) for column in points.T]
    grid = np.column_stack([side.ravel() for side in np.meshgrid(*sides)])
    columns = list(X.columns) if hasattr(X, "columns") else None
    query = grid if columns is None else type(X)(dict(zip(columns, grid.T, strict=True)))
    guesses, guess_codes = _data.factorize(model.predict(query), name="The prediction")
    if guesses.dtype.kind == "f" and (guesses != guesses.round()).any():
        raise ValueError("Decision regions need a classifier, but the predictions are continuous.")

    classes = np.asarray(getattr(model, "classes_", [])).tolist() or sorted(
        guesses.tolist(), key=str
    )
    if y is not None:
        truths, true_codes = _data.encode_labels(y)
        _data.check_length(true_codes, len(points), "y")
        classes += [label for label in truths.tolist() if label not in classes]
    actions = [label for label in guesses.tolist() if label not in classes]
    outcomes = to_label_array(classes + actions)
    greys = np.linspace(0.35, 0, len(actions))[:, None].repeat(3, axis=1)
    colours = np.vstack([distinct_colours(len(classes))[:, :3], greys])
    pale = colours + _PALENESS * (1 - colours)

    ax, regions = get_axes(ax), pale[_data.locate_labels(guesses, outcomes)[guess_codes]]
    (left, right), (bottom, top) = (_edges(side) for side in sides)
    image = regions.reshape(resolution, resolution, 3)
    ax.imshow(
        image,
        origin="lower",
        extent=(left, right, bottom, top),
        aspect="auto",
        interpolation="nearest",
    )
    if y is not None:
        rows = np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS]
        own = colours[_data.locate_labels(truths, outcomes)[true_codes[rows]]]
        ax.scatter(
            points[rows, 0], points[rows, 1], c=own, s=14, edgecolors="white", linewidths=0.3
        )
    label_axes(ax, *names_of(columns or ["feature 0", "feature 1"]))
    if len(outcomes) <= _MAX_NAMED:
        marks = (
            Patch(facecolor=face, edgecolor=edge) for face, edge in zip(pale, colours, strict=True)
        )
        add_legend(ax, [*zip(marks, names_of(classes + actions), strict=True)], outside=True)
    return ax


def _side(values: Array, resolution: int) -> Array:
    """Evenly across `values`, with a margin that keeps counts from turning negative."""
    low, high = float(values.min()), float(values.max())
    margin = _MARGIN * (high - low or abs(high) or 1)
    return np.linspace(
        max(low - margin, 0) if low >= 0 else low - margin, high + margin, resolution
    )


def _edges(side: Array) -> tuple[float, float]:
    half = (side[1] - side[0]) / 2
    return side[0] - half, side[-1] + half
