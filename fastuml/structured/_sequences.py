"""Sequences, given as their rows one after another and the length of each."""

import numpy as np

from fastuml._data import check_numbers, check_sample_weight
from fastuml._data.numbers import refuse_cell
from fastuml._data.types import Array, VectorLike


def check_lengths(lengths: VectorLike, n_rows: int) -> Array:
    """Return `starts`, such that sequence i is the rows ``starts[i]:starts[i + 1]``."""
    counts = check_numbers(lengths, "lengths")
    if counts.ndim != 1:
        raise ValueError(f"lengths must have one number a sequence, but has shape {counts.shape}.")
    if (bad := (counts < 0) | (counts != np.floor(counts))).any():
        refuse_cell("lengths", lengths, (bad.argmax(),), f"{counts[bad][0]:g}, which is no length,")
    if counts.sum() != n_rows:
        raise ValueError(f"lengths sums to {counts.sum():.0f}, but X has {n_rows} rows.")
    starts = np.zeros(len(counts) + 1, np.intp)
    starts[1:] = counts.cumsum()
    return starts


def weigh_rows(weights: VectorLike, starts: Array, name: str) -> Array | None:
    """Check a weight for each sequence, and return it for each row."""
    if (checked := check_sample_weight(weights, len(starts) - 1, name=name)) is None:
        return None
    return check_sample_weight(checked.repeat(np.diff(starts)), starts[-1], name=name)


def cut_pieces(starts: Array, labels: Array, edge: int, longest: int) -> Array:
    """Cut sequences evenly into pieces of at most `longest` rows. Empty ones leave none.

    Each piece is (first row, row after the last, label before, label after), where `edge` is the
    label beyond either end of a sequence.
    """
    lengths = np.diff(starts)
    counts = -(-lengths // longest)
    owner = np.repeat(np.arange(len(lengths)), counts)
    place = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    first, stop = (starts[owner] + lengths[owner] * (place + i) // counts[owner] for i in (0, 1))
    before = np.where(first == starts[owner], edge, labels[first - 1])
    after = np.where(stop == starts[owner + 1], edge, labels.take(stop, mode="clip"))
    return np.column_stack([first, stop, before, after]).astype(np.intp)
