"""Compile a user's plain function, and the plain functions that it calls, with bounds checks.

Numba freezes the globals that a function reads. Compiled code is therefore kept under a key made
from the bytecode and from those values: a clone reuses it, and an edited global does not. Values
bound by `functools.partial` are passed at run time, and so may change at no cost. Nothing is
written to disk.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Number
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from fastuml._data.types import Array

_NUMBA_KNOWS = sys.stdlib_module_names | {"numba", "numpy", "scipy"}
# Numba lets some indices pass through these unchecked, whatever it is told.
_UNCHECKED = {"as_strided", "carray", "farray", "flat", "put_along_axis", "take", "take_along_axis"}
_compiled: dict[Hashable, Any] = {}


@dataclass(frozen=True)
class UserFunction:
    """`bound` is (the values before our arguments, the compiled function, the values after)."""

    title: str
    bound: tuple[tuple[Any, ...], Any, tuple[Any, ...]]

    def compile(self, *argument_types: Any, hint: str = "") -> Any:
        """Compile for arguments of these Numba types, and return the type of the result."""
        before, dispatcher, after = self.bound
        try:
            signature = (*map(numba.typeof, before), *argument_types, *map(numba.typeof, after))
            dispatcher.compile(signature)
        except Exception as error:  # Numba's failures share no base class
            raise TypeError(
                f"Numba cannot compile {self.title}. It may use numbers, NumPy arrays and other "
                f"such functions, and may not change its inputs.{hint}\n\n{error}"
            ) from None
        return dispatcher.overloads[signature].signature.return_type


def prepare(function: Any, role: str, arguments: tuple[str, ...]) -> UserFunction:
    """`function` plays `role`, and is to be called with values for `arguments`."""
    before, keywords = (), dict[str, Any]()
    if isinstance(function, partial):
        function, before, keywords = function.func, function.args, function.keywords
    plain = function.py_func if is_jitted(function) else function
    if not isinstance(plain, FunctionType) or not _is_users(plain):
        raise TypeError(
            f"{role} must be your own function, or a functools.partial of one, not {function!r}."
        )
    title = f"{role}={plain.__qualname__}"
    try:
        call = inspect.signature(plain, follow_wrapped=False).bind(*before, *arguments, **keywords)
    except TypeError as error:
        raise TypeError(f"{title} is called as {role}({', '.join(arguments)}): {error}.") from None
    if plain.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise TypeError(f"{title} must name its arguments, without * or **.")
    call.apply_defaults()
    after = [*call.arguments.values()][len(before) + len(arguments) :]
    if any(map(callable, (*before, *after))):
        raise TypeError(f"{title} has a function among its arguments. Call that by name.")
    if (key := _identify(function, set(), ())) not in _compiled:
        _compiled.setdefault(key, _translate(function, set(), {}))
    return UserFunction(title, (_share(before), _compiled[key], _share(after)))


def _share(values: Iterable[Any]) -> tuple[Any, ...]:
    """Two threads may run the function at once, so it cannot have a bound array as scratch."""
    return tuple(read_only(v) if isinstance(v, np.ndarray) else v for v in values)


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _is_users(value: Any) -> bool:
    if isinstance(value, FunctionType | ModuleType):
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        return (home or "").partition(".")[0] not in _NUMBA_KNOWS
    return bool(is_jitted(value))


def _is_library(value: Any) -> bool:
    return callable(value) and not _is_users(value)


def _names(code: CodeType) -> Iterator[str]:
    """The global and attribute names in `code`, and in the functions defined within it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _visit(namespace: dict[str, Any], names: set[str], action: Callable[[Any], Any]) -> Any:
    return {name: action(namespace[name]) for name in sorted(names) if name in namespace}


def _identify(value: Any, names: set[str], callers: tuple[Any, ...]) -> Any:
    """A key that differs if code compiled around `value` would. `names` may be read from it."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, tuple):
        return type(value), *(_identify(item, names, callers) for item in value)
    if not _is_users(value):
        exact = repr(value) if isinstance(value, Number) else value
        return type(value), exact if isinstance(value, Hashable) else None
    if value in callers:
        return callers.index(value)
    callers = (*callers, value)
    if isinstance(value, ModuleType):
        namespace, rest = vars(value), ()
    else:
        plain = getattr(value, "py_func", value)
        namespace, names = plain.__globals__, set(_names(plain.__code__))
        cells = tuple(cell.cell_contents for cell in plain.__closure__ or ())
        rest = (plain.__code__, repr(_fastmath(value)), plain.__defaults__, cells)  # type: ignore[assignment]
    inner = partial(_identify, names=names, callers=callers)
    return inner(rest), *_visit(namespace, names, inner).items()


def _translate(value: Any, names: set[str], done: dict[Any, Any]) -> Any:
    """A copy of a user's function or module, in which every such function is a compiled one."""
    if not _is_users(value):
        return value
    if isinstance(value, ModuleType):
        if (key := (value, frozenset(names))) not in done:
            done[key] = module = ModuleType(value.__name__)
            vars(module).update(_visit(vars(value), names, lambda v: _translate(v, names, done)))
        return done[key]
    if value not in done:
        plain = getattr(value, "py_func", value)
        code, cells = plain.__code__, plain.__closure__ or ()
        names = set(_names(code))
        for name in names & _UNCHECKED:
            if name not in plain.__globals__ or _is_library(plain.__globals__[name]):
                raise TypeError(
                    f"{plain.__qualname__} uses {name}, where an index out of range would crash "
                    "the process. Index the array itself, or its ravel()."
                )
        # Keyword-only parameters become positional, which is how `prepare` passes them.
        count = code.co_argcount + code.co_kwonlyargcount
        copy = FunctionType(
            code.replace(co_argcount=count, co_kwonlyargcount=0),
            {"__name__": plain.__module__, "__builtins__": plain.__builtins__},
            argdefs=None if code.co_kwonlyargcount else plain.__defaults__,
            closure=tuple(CellType() for _ in cells),
        )
        # It is listed before what it refers to, since that may be itself.
        done[value] = numba.njit(
            copy, boundscheck=True, forceinline=True, fastmath=_fastmath(value)
        )
        inner = partial(_translate, names=names, done=done)
        copy.__globals__.update(_visit(plain.__globals__, names, inner))
        for new, old in zip(copy.__closure__ or (), cells, strict=True):
            new.cell_contents = inner(old.cell_contents)
    return done[value]


def _fastmath(function: Any) -> Any:
    """A function that the user has already decorated keeps this one option."""
    return function.targetoptions.get("fastmath", False) if is_jitted(function) else False
