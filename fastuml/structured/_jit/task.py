"""A user's three functions, compiled into loops that Python can call, interrupt and explain."""

from collections.abc import Callable, Hashable
from time import perf_counter
from typing import Any

import numba
import numpy as np
from numba import types

from fastuml._data.types import Array
from fastuml._linear.moments import Moments, sum_weights
from fastuml._linear.sgd.descent import Step
from fastuml.structured._examples import Examples
from fastuml.structured._jit import loops
from fastuml.structured._jit.functions import prepare, read_only
from fastuml.structured._jit.psi import SCORE, Psi
from fastuml.structured._jit.rows import example_type

_SECONDS_PER_CALL = 0.05  # Ctrl-C waits for a call to end
_PADDED = 24  # numbers enough that what two threads write never shares a cache line
_NO_WEIGHTS = np.empty(0)
_REAL = types.Integer | types.Boolean | types.Float
_entries: dict[Hashable, Callable[..., None]] = {}


class Task:
    """Each method runs one of `loops`, compiled for the types of its data when first needed."""

    def __init__(self, joint_features: Any, loss: Any, argmax: Any) -> None:
        self.features = prepare(joint_features, "joint_features", ("x", "y", "psi"))
        self.loss = prepare(loss, "loss", ("y", "predicted"))
        self.argmax = prepare(argmax, "argmax", ("w", "x", "y"))

    def measure(
        self, X: Examples, Y: Examples, rows: Array, weights: Array | None, w: Array
    ) -> Moments:
        """The size of each column of Ψ(x, y). With no intercept, only that about zero matters."""
        psi = _new_psi(w)._replace(sizes=np.zeros((2, w.shape[-1])))
        loop = _Loop(loops.measure_examples, self, lambda: self._compile_all(w, X, Y))
        loop(len(rows), self.features.bound, _source(X), _source(Y), rows, _given(weights), psi)
        squares, highs = psi.sizes
        if not np.isfinite(squares).all():
            raise ValueError(
                f"{self.features.title} gives column {np.isfinite(squares).argmin()} of w a value "
                "that is NaN, infinite or too large to square."
            )
        totals, zeros = sum_weights(weights, rows), np.zeros_like(highs)
        return Moments(len(rows), int(psi.totals[0]), *totals, zeros, squares, zeros, highs)

    def stepper(
        self,
        X: Examples,
        Y: Examples,
        weights: Array | None,
        w: Array,
        scale: Array | None = None,
        lag: Array | None = None,
    ) -> Step:
        """The steps that move `w`, and `lag` if averaging."""
        loop = _Loop(loops.take_steps, self, lambda: self._compile_all(w, X, Y))
        psi, lagging = _new_psi(w, scale), _new_psi(w if lag is None else lag, scale)
        functions = self.features.bound, self.loss.bound, self.argmax.bound
        data = _source(X), _source(Y), _given(weights)
        model = read_only(w), psi, lagging, lag is not None

        def step(order: Array, rate: float, change: float) -> float:
            psi.totals[1] = 0
            loop(len(order), functions, data, model, order, float(rate), float(change))
            return float(psi.totals[1])

        return step

    def predict(self, X: Examples, w: Array, outputs: Examples) -> None:
        target = outputs.values if outputs.starts is None else (outputs.values, outputs.starts)
        loop = _Loop(
            loops.predict_examples, self, lambda: self._compile_argmax(w, X, outputs, types.none)
        )
        loop(len(X), self.argmax.bound, _source(X), read_only(w), target)

    def compare(self, Y: Examples, predicted: Examples) -> Array:
        """The loss of each prediction."""
        losses = np.empty(len(Y))
        loop = _Loop(
            loops.compare_examples,
            self,
            lambda: self._compile_loss(_item_type(Y), _item_type(predicted)),
        )
        loop(len(Y), self.loss.bound, _source(Y), _source(predicted), losses)
        return losses

    def _compile_all(self, w: Array, X: Examples, Y: Examples) -> None:
        x, y, psi = _item_type(X), _item_type(Y), numba.typeof(_new_psi(w))
        rival = self._compile_argmax(w, X, Y, y)
        self._compile_argmax(w, X, Y, types.none)  # not to fail in predict, after a long fit
        for output in (y, rival):
            self.features.compile(x, output, psi)
        self._compile_loss(y, rival)

    def _compile_argmax(self, w: Array, X: Examples, Y: Examples, truth: Any) -> Any:
        hint = " In predict it is called with y=None." if truth is types.none else ""
        output = self.argmax.compile(numba.typeof(read_only(w)), _item_type(X), truth, hint=hint)
        y = _item_type(Y)
        whole = Y.values.dtype.kind != "f"
        kinds = types.Integer | types.Boolean if whole else _REAL
        if getattr(output, "ndim", 0) != getattr(y, "ndim", 0) or not isinstance(
            getattr(output, "dtype", output), kinds
        ):
            raise TypeError(f"{self.argmax.title} must return a value like y, {y}, not {output}.")
        return types.unliteral(output)

    def _compile_loss(self, y: Any, predicted: Any) -> None:
        if not isinstance(result := self.loss.compile(y, predicted), _REAL):
            raise TypeError(f"{self.loss.title} must return a number, not {result}.")


class _Loop:
    """One of `loops`, always given arguments of the same types. One for each thread.

    `compile_parts` compiles the user's functions one by one first, so that a failure can name one.
    Only the clock can tell what they cost, so it decides the length of a call. That never changes
    a result.
    """

    def __init__(self, loop: Any, task: Task, compile_parts: Callable[[], Any]) -> None:
        self.loop, self.compile_parts = loop, compile_parts
        self.functions = task.features, task.loss, task.argmax
        self.stride, self.trace = 4, np.zeros(_PADDED, np.intp)
        self.entry: Callable[..., None] | None = None

    def __call__(self, count: int, *arguments: Any) -> None:
        if self.entry is None:
            if (key := (self.loop, _layout(arguments))) not in _entries:
                self.compile_parts()
                signature = tuple(map(numba.typeof, (0, 0, self.trace, *arguments)))
                _entries[key] = self.loop.compile(signature)
            self.entry = _entries[key]
        start = 0
        while start < count:
            stop, began = min(count, start + self.stride), perf_counter()
            try:
                self.entry(start, stop, self.trace, *arguments)
            except Exception as error:
                example, role = self.trace[:2]
                place = f"{self.functions[role].title} failed on example {example}"
                if type(error) in (IndexError, ValueError, ZeroDivisionError):
                    raise type(error)(f"{place}: {error}") from None
                error.add_note(place)
                raise
            affordable = (stop - start) * _SECONDS_PER_CALL / max(perf_counter() - began, 1e-6)
            start, self.stride = stop, max(1, min(int(affordable), 16 * self.stride, 1 << 20))


def _layout(value: Any) -> Any:
    """A key for the Numba type of `value`, which itself takes longer to find than a small fit."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_layout, value)
    if value is None or isinstance(value, int | float):
        return type(value)
    return value if callable(value) else numba.typeof(value)


def _source(examples: Examples) -> Any:
    """What `rows.example` reads."""
    values = examples.values
    if not isinstance(values, np.ndarray):
        return *map(read_only, (values.data, values.indices, values.indptr)), values.shape[1]
    return read_only(values) if examples.starts is None else (read_only(values), examples.starts)


def _item_type(examples: Examples) -> Any:
    return example_type(numba.typeof(_source(examples)))


def _new_psi(w: Array, scale: Array | None = None) -> Psi:
    scale = np.empty(0, w.dtype) if scale is None else scale
    return Psi(SCORE, 0.0, w, scale, np.empty((2, 0)), np.zeros(_PADDED))


def _given(weights: Array | None) -> Array:
    return read_only(_NO_WEIGHTS if weights is None else weights)
