"""The course of a monitor."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastuml.plot._axes import FAINT, INK, add_legend, get_axes, label_axes, name_of

_MAX_NAMED_ALARMS = 6
_MIN_EVIDENCE, _MAX_EVIDENCE = 1e-4, 1e4
_EVIDENCE = {"loss_evidence": "from the labels", "input_evidence": "from the rows alone"}


def monitor(monitor: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a monitor's evidence of a change against the rows that it has seen, and its alarms.

    An alarm is raised when a line reaches 1. The axis is logarithmic, and ends at 10,000.

    Parameters
    ----------
    monitor : Monitor
        A monitor that has been given some rows.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    if not hasattr(monitor, "alarms") or not hasattr(monitor, "history"):
        raise ValueError(f"monitor must be a Monitor, not this {type(monitor).__name__}.")
    history, ax = monitor.history, get_axes(ax)
    entries: list[tuple[Any, str]] = []
    for key, name in _EVIDENCE.items():
        if history[key].any():
            evidence = np.clip(history[key], _MIN_EVIDENCE, _MAX_EVIDENCE)
            entries.append((ax.plot(history["rows"], evidence, ".-")[0], name))
    entries.append((ax.axhline(1, color=FAINT), "level of an alarm"))
    for number, alarm in enumerate(monitor.alarms):
        line = ax.axvline(alarm.row, color=INK, linestyle=":", linewidth=1)
        if number < _MAX_NAMED_ALARMS:
            subject = "" if alarm.subject is None else f", {name_of(alarm.subject)}"
            entries.append((line, f"row {alarm.row:,}: {alarm.cause}{subject}"))
    ax.set_yscale("log")
    label_axes(ax, "rows", "evidence of a change")
    add_legend(ax, entries, outside=True)
    return ax
