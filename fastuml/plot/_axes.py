"""Axes, and text on them that is never read as markup."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from fastuml._data.types import Array

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
INK, FAINT = "0.2", "0.6"

_MAX_NAME_LENGTH = 32
_MAX_LEVEL_WIDTH = 56  # characters across a figure of the usual size
_LEGEND_ROWS = 18
# No font has these, and most would make an SVG file invalid.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def get_axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # it chooses a backend, which callers with axes do not need

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def name_of(value: Any) -> str:
    """`value` on one line, and short enough to leave room for the picture."""
    text = _one_line(f"{value:g}" if isinstance(value, float) else str(value))
    half = _MAX_NAME_LENGTH // 2
    return text if len(text) <= _MAX_NAME_LENGTH else f"{text[:half]}…{text[1 - half :]}"


def names_of(values: Iterable[Any]) -> list[str]:
    """`name_of` each, but in full where different values would look the same."""
    pairs = [(name_of(value), _one_line(str(value))) for value in values]
    meanings = Counter(short for short, _ in set(pairs))
    return [short if meanings[short] == 1 else full for short, full in pairs]


def _one_line(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], " ".join(text.split()))


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)


def name_ticks(axis: Axis, names: Sequence[str], **style: Any) -> None:
    """Put `names` at 0, 1, 2 and so on; slanted, if they would collide."""
    if axis is axis.axes.xaxis and len(names) * (max(map(len, names)) + 1) > _MAX_LEVEL_WIDTH:
        style |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(range(len(names)), names, **PLAIN, **style)


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]], *, outside: bool = False) -> None:
    """Add `entries` to the legend, so that several calls can share one Axes."""
    if (earlier := ax.get_legend()) is not None:
        kept = zip(earlier.legend_handles, earlier.get_texts(), strict=True)
        entries = [*((mark, text.get_text()) for mark, text in kept if mark), *entries]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
    legend = ax.legend(
        [mark for mark, _ in entries],
        [""] * len(entries),  # it would drop a label that starts with "_"
        ncols=-(-len(entries) // _LEGEND_ROWS),
        fontsize="small",
        frameon=not outside,
        **place,
    )
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, **PLAIN)


def distinct_colours(count: int) -> Array:
    """RGBA colours, none of them grey, which is kept for actions and for what is dominated."""
    if count <= 9:
        return np.asarray(colormaps["tab10"](np.delete(np.arange(10), 7)[:count]))
    golden_steps = np.arange(count) * 0.618034 % 1
    return np.asarray(colormaps["turbo"](0.05 + 0.9 * golden_steps))
