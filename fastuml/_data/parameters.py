"""Checks for scalar parameters. Each returns the value in its plain Python type."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastuml._data.types import Seed


def check_real(
    value: Any,
    name: str,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    at_most: float = math.inf,
) -> float:
    """A finite number within the given limits."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and above < value < below and at_least <= value <= at_most:
        return float(value)
    limits = {">": above, ">=": at_least, "<": below, "<=": at_most}
    wanted = " and".join(f" {sign} {x:g}" for sign, x in limits.items() if math.isfinite(x))
    raise ValueError(f"{name} must be a finite number{wanted}, not {value!r}.")


def check_integer(value: Any, name: str, *, at_least: int = 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= at_least:
        return int(value)
    raise ValueError(f"{name} must be an integer >= {at_least}, not {value!r}.")


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_flag(value: Any, name: str) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False, not {value!r}.")


def draw_seed(random_state: Seed) -> int:
    """A 64-bit seed. As in scikit-learn, None draws from NumPy's global generator."""
    if random_state is None or isinstance(
        random_state, np.random.Generator | np.random.RandomState
    ):
        return int.from_bytes((random_state or np.random).bytes(8), "little")
    return check_integer(random_state, "random_state", at_least=0) % 2**64


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
