"""The format in which estimators and reports are stored, by pickle, joblib and skops alike."""

from importlib import import_module
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

# Raise this when fitted state changes shape, and migrate the older states in `fastuml._formats`.
FORMAT_VERSION = 2

_PAIRS = "_key_value_pairs"


class Versioned:
    """Stamps what is stored with its format, and migrates and checks it on loading.

    A subclass in ``fastuml.package._module`` is stored as ``fastuml.package.Class``, so its package
    must export it. Private modules can then move without breaking any file.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        root, *path = cls.__module__.split(".")
        if root == "fastuml":
            public = takewhile(lambda name: not name.startswith("_"), path[1:])
            cls.__module__ = ".".join([root, path[0], *public])

    def __getstate__(self) -> dict[str, Any]:
        state = {name: _pack(value) for name, value in vars(self).items()}
        return state | {"_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state, name = {name: _unpack(value) for name, value in state.items()}, type(self).__name__
        if (version := state.pop("_format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"This {name} was stored in format {version}, but this fastuml reads formats up "
                f"to {FORMAT_VERSION}. Upgrade fastuml to open it."
            )
        if version < FORMAT_VERSION:
            # By name, as the migrations lie above every class that they rebuild.
            import_module("fastuml._formats").migrate(type(self), state)
        vars(self).update(state)
        try:
            self._check_loaded()
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"This stored {name} is damaged: {error}") from error

    def _check_loaded(self) -> None:
        """Raise unless every array that can reach a kernel is as that kernel expects."""


def _pack(value: Any) -> Any:
    """skops stores a dict's keys as text, so that False would come back as True."""
    if type(value) is not dict:
        return value
    if all(type(key) is str for key in value):
        return {key: _pack(item) for key, item in value.items()}
    return {_PAIRS: [(key, _pack(item)) for key, item in value.items()]}


def _unpack(value: Any) -> Any:
    if type(value) is not dict:
        return value
    return {key: _unpack(item) for key, item in value.get(_PAIRS, value.items())}


def require_array(
    value: Any,
    name: str,
    shape: tuple[int | None, ...],
    *dtypes: DTypeLike,
    within: tuple[int, int] | None = None,
) -> None:
    """Raise unless `value` is an array of this shape, in which None is any length.

    It must have one of `dtypes`, if any are given. An array of positions must lie `within` a
    half-open range.
    """
    if not isinstance(value, np.ndarray):
        raise ValueError(f"{name} is a {type(value).__name__}, not an array.")
    fits = (wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=False))
    if value.ndim != len(shape) or not all(fits):
        raise ValueError(f"{name} has shape {value.shape}, not {shape}.")
    if dtypes and value.dtype not in dtypes:
        raise ValueError(f"{name} has the type {value.dtype}, not {np.dtype(dtypes[0])}.")
    if within and value.size and not within[0] <= value.min() <= value.max() < within[1]:
        raise ValueError(f"{name} holds a position outside [{within[0]}, {within[1]}).")
