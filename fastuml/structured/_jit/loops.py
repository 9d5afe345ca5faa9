"""The loops over examples. Numba compiles each one around the user's functions, which it inlines.

Every loop takes `start` and `stop`, so that Python can keep its calls short, and a `trace` in which
it notes the example and the function that it has reached, for the message of any error.
"""

# Numba infers the types here, and an overload's arguments are types, not values.
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

import numpy as np
from numba import njit, types
from numba.extending import overload

from fastuml.structured._jit.psi import MEASURE, MOVE, SCORE, Psi
from fastuml.structured._jit.rows import borrow, example, prefetch

FEATURES, LOSS, ARGMAX = range(3)


@njit(nogil=True)
def measure_examples(start, stop, trace, features, X, Y, order, weights, psi):
    """Measure Ψ(x, y) over the examples in `order`."""
    features, X, Y, psi = borrow((features, X, Y, psi))
    trace[1] = FEATURES
    for t in range(start, stop):
        trace[0] = i = order[t]
        weight = weights[i] if len(weights) else 1.0
        _call(features, (example(X, i), example(Y, i), _aim(psi, MEASURE, weight)))


@njit(nogil=True)
def take_steps(start, stop, trace, functions, data, model, order, rate, change):
    """Step by ``(rate + t * change) * (Ψ(x, y) − Ψ(x, ŷ))``, and add the losses to `totals[1]`.

    `w` is a read-only view of what `psi` moves. If `psi` has a scale, a step that would take the
    loss at ŷ below zero is shortened to end there. If `averaging`, `lag` gains t times step t.
    """
    features, loss, argmax = borrow(functions)
    X, Y, weights = borrow(data)
    w, psi, lag, averaging = borrow(model)
    for t in range(start, stop):
        trace[0] = i = order[t]
        x, y = example(X, i), example(Y, i)
        prefetch(example(X, order[min(t + 2, len(order) - 1)]))
        trace[1] = ARGMAX
        rival = _call(argmax, (w, x, y))
        if _same(y, rival):
            continue
        trace[1] = LOSS
        margin = _checked(_call(loss, (y, rival)))
        trace[1] = FEATURES
        lead = _contrast(features, x, y, rival, _aim(psi, SCORE, 1.0))
        hinge, clipped = max(margin - lead, 0.0), len(psi.scale) > 0
        weight = weights[i] if len(weights) else 1.0
        psi.totals[1] += weight * hinge
        step = (rate + t * change) * weight
        if not step or (clipped and not hinge):
            continue
        gain = _contrast(features, x, y, rival, _aim(psi, MOVE, step)) / step - 2 * lead
        if clipped and gain > hinge:
            _contrast(features, x, y, rival, _aim(psi, MOVE, step * (hinge / gain - 1)))
            step *= hinge / gain
        if averaging:
            _contrast(features, x, y, rival, _aim(lag, MOVE, step * t))


@njit(nogil=True)
def predict_examples(start, stop, trace, argmax, X, w, Y):
    """Write each example's highest-scoring output into `Y`."""
    argmax, X, w, Y = borrow((argmax, X, w, Y))
    trace[1] = ARGMAX
    for i in range(start, stop):
        trace[0] = i
        _store(Y, i, _call(argmax, (w, example(X, i), None)))


@njit(nogil=True)
def compare_examples(start, stop, trace, loss, Y, predicted, losses):
    trace[1] = LOSS
    for i in range(start, stop):
        trace[0] = i
        losses[i] = _checked(_call(loss, (example(Y, i), example(predicted, i))))


@njit(inline="always")
def _call(bound, arguments):
    before, function, after = bound
    return function(*(before + arguments + after))


@njit(inline="always")
def _aim(psi, action, amount):
    return Psi(np.intp(action), amount, psi.w, psi.scale, psi.sizes, psi.totals)


@njit(forceinline=True)
def _contrast(features, x, y, rival, psi):
    """Apply `psi` to Ψ(x, y) − Ψ(x, rival), and return its totals."""
    psi.totals[0] = 0
    _call(features, (x, y, psi))
    _call(features, (x, rival, _aim(psi, psi.action, -psi.amount)))
    return psi.totals[0]


@njit(inline="always")
def _checked(loss):
    if not 0 <= loss < np.inf:
        raise ValueError("a loss must be finite and not negative")
    return np.float64(loss)


def _same(y, rival): ...
def _store(Y, i, output): ...


@overload(_same)
def _(y, rival):
    def arrays(y, rival):
        _require_shape(y, rival)
        for index in np.ndindex(y.shape):  # noqa: SIM110 (Numba compiles no generators)
            if y[index] != rival[index]:
                return False
        return True

    return arrays if isinstance(y, types.Array) else lambda y, rival: y == rival


@overload(_store)
def _(Y, i, output):
    def array(Y, i, output):
        y = example(Y, i)
        _require_shape(y, output)
        for index in np.ndindex(y.shape):
            y[index] = output[index]

    def number(Y, i, output):
        Y[i] = output

    return array if isinstance(output, types.Array) else number


@njit(inline="always")
def _require_shape(y, output):
    if y.shape != output.shape:
        raise ValueError("its result does not have the shape of y")
