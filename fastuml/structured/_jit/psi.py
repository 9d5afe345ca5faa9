"""The `psi` to which a user's joint feature map adds its terms.

Ψ is never stored. Each term is used as it arrives, so a step costs the non-zeros of Ψ.
"""

# Numba infers the types here, and an overload's arguments are types, not values.
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload, overload_method

from fastuml.structured._jit.rows import INLINE, REORDER, SparseRow

SCORE, MOVE, MEASURE = range(3)


class Psi(NamedTuple):
    """What to do with each term. A column is a position along the last axis of `w`.

    SCORE adds ``amount * w · Ψ`` to `totals[0]`. MOVE adds ``amount * Ψ`` to `w`. Unless `scale` is
    empty, it multiplies each column by its square, and adds what SCORE would before the move and
    after it to `totals[0]`; that sum telescopes, so terms may repeat or cancel. MEASURE adds the
    non-zeros to `totals[0]`, and keeps in `sizes` each column's sum of squares, weighted by
    `amount`, and its largest magnitude.
    """

    action: int | np.intp
    amount: float
    w: Any
    scale: Any
    sizes: Any
    totals: Any


@overload_method(types.BaseNamedTuple, "add", jit_options=INLINE)
def _add(psi, place, values, factor=1.0):
    def at_index(psi, place, values, factor=1.0):
        _use(psi, psi.w, np.intp(place), values, np.float64(factor))

    def at_cell(psi, place, values, factor=1.0):
        _use(psi, _block(psi.w, place[0]), np.intp(place[1]), values, np.float64(factor))

    def to_block(psi, place, values, factor=1.0):
        if _span(values) != psi.w.shape[1]:
            raise IndexError("psi.add was given a block of the wrong length")
        _use(psi, _block(psi.w, place), np.intp(0), values, np.float64(factor))

    if psi.instance_class is not Psi:
        return None
    is_vector = isinstance(values, SparseRow) or getattr(values, "ndim", None) == 1
    if is_vector or isinstance(values, types.Integer | types.Float | types.Boolean):
        matrix = psi[Psi._fields.index("w")].ndim == 2
        if isinstance(place, types.Integer) and (is_vector or not matrix):
            return to_block if matrix else at_index
        if matrix and isinstance(place, types.BaseTuple) and len(place) == 2:
            return at_cell if all(isinstance(i, types.Integer) for i in place) else None
    return None


def _block(w, block): ...
def _use(psi, line, start, values, factor): ...
def _span(values): ...
def _count(values): ...
def _term(values, slot): ...


@overload(_block, jit_options=INLINE)
def _(w, block):
    def checked(w, block):
        if not 0 <= block < len(w):
            raise IndexError("psi.add was given a block outside n_weights")
        return w[block]

    return checked


@overload(_use, jit_options=REORDER)
def _(psi, line, start, values, factor):
    def use(psi, line, start, values, factor):
        if not 0 <= start <= len(line) - _span(values):
            raise IndexError("psi.add was given an index outside n_weights")
        real, first = line.dtype.type, np.uintp(start)
        amount = real(psi.amount * factor)
        if psi.action == SCORE:
            total = real(0)
            for slot in range(_count(values)):
                j, value = _term(values, slot)
                total += line[first + j] * real(value)
            psi.totals[0] += psi.amount * factor * total
        elif psi.action == MOVE and not len(psi.scale):
            for slot in range(_count(values)):
                j, value = _term(values, slot)
                line[first + j] += amount * real(value)
        elif psi.action == MOVE:
            total = real(0)
            for slot in range(_count(values)):
                j, value = _term(values, slot)
                before, scale = line[first + j], psi.scale[first + j]
                line[first + j] = after = before + (amount * scale) * (real(value) * scale)
                total += (before + after) * real(value)
            psi.totals[0] += psi.amount * factor * total
        else:
            squares, highs, non_zeros = psi.sizes[0], psi.sizes[1], 0
            for slot in range(_count(values)):
                j, value = _term(values, slot)
                size = abs(factor * value)
                non_zeros += size != 0
                squares[first + j] += psi.amount * size * size
                high = highs[first + j]
                highs[first + j] = size if size > high else high
            psi.totals[0] += non_zeros

    return use


@overload(_span)
def _(values):
    """The number of weights that a number or a vector covers."""
    is_vector = isinstance(values, SparseRow | types.Array)
    return (lambda values: len(values)) if is_vector else (lambda values: 1)


@overload(_count)
def _(values):
    is_sparse = isinstance(values, SparseRow)
    return (lambda values: len(values.columns)) if is_sparse else (lambda values: _span(values))


@overload(_term)
def _(values, slot):
    """An offset, unsigned so that it needs no test for a negative index, and a value."""
    if isinstance(values, SparseRow):
        return lambda values, slot: (np.uintp(values.columns[slot]), values.values[slot])
    if isinstance(values, types.Array):
        return lambda values, slot: (np.uintp(slot), values[slot])
    return lambda values, slot: (np.uintp(0), values)
