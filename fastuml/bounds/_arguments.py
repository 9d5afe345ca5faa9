"""What every bound shares: the domains of its arguments, and broadcasting."""

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

# One float where every argument is a scalar, otherwise an array of the broadcast shape.
Values: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float64]

LN2 = math.log(2)
OUTWARD = 1 + 2e-13  # roots move outward by this factor, which exceeds their rounding error
_LARGEST, _SMALLEST = sys.float_info.max, math.ulp(0.0)
_CHUNK = 1 << 14
_P = ParamSpec("_P")


@dataclass(frozen=True, slots=True)
class Domain:
    """A closed interval of floats. Calling it checks an argument and converts it to float64."""

    description: str
    low: float
    high: float = _LARGEST
    whole: bool = False

    def __call__(self, value: ArrayLike, name: str) -> Floats:
        number: Any = value
        if (
            isinstance(number, (float, int))
            and self.low <= number <= self.high
            and not (self.whole and number % 1)
        ):
            return np.float64(number)  # type: ignore[return-value]  # acts as a 0-d array
        try:
            given = np.asarray(value)
            array = given.astype(
                np.float64, casting="unsafe" if given.dtype == object else "same_kind", copy=False
            )
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} must be {self.description}: {error}") from None
        valid = (array >= self.low) & (array <= self.high)
        if self.whole and given.dtype.kind not in "biu":
            valid &= array == np.floor(array)
        if type(value) is np.ma.MaskedArray and np.ma.is_masked(value):
            raise ValueError(f"{name} must be {self.description}, but has a masked value.")
        require(valid, array, name, self.description)
        return array

    def sequence(
        self, value: ArrayLike, name: str, *, ndim: int = 1, empty: bool = False
    ) -> Floats:
        """Check an argument that is a whole sequence or table, and so does not broadcast."""
        array = self(value, name)
        if array.ndim != ndim or not (array.size or empty):
            raise ValueError(
                f"{name} must be a non-empty {ndim}-d array, not of shape {array.shape}."
            )
        return array

    def scalar(self, value: ArrayLike, name: str) -> float:
        """Check an argument that must be a single number."""
        array = self(value, name)
        if array.ndim:
            raise ValueError(f"{name} must be one number, not an array of shape {array.shape}.")
        return float(array)


finite = Domain("finite", -_LARGEST)
non_negative = Domain("finite and at least 0", 0)
positive = Domain("finite and above 0", _SMALLEST)
unit = Domain("between 0 and 1", 0, 1)
open_unit = Domain("strictly between 0 and 1", _SMALLEST, math.nextafter(1, 0))
whole = Domain("a whole number of at least 0", 0, whole=True)
count = Domain("a whole number of at least 1", 1, whole=True)
several = Domain("a whole number of at least 2", 2, whole=True)


def require(valid: Any, values: Any, name: str, description: str) -> None:
    """Raise a ValueError that names the first value that is not `valid`, and its place."""
    if valid.all():
        return
    place = np.unravel_index(np.argmin(valid), valid.shape)
    where = f" at index {', '.join(map(str, place))}" if place else ""
    found = np.broadcast_to(values, valid.shape)[place]
    raise ValueError(f"{name} must be {description}, not {found}{where}.")


def bounded_risk(risk: ArrayLike, loss_range: ArrayLike) -> tuple[Floats, Floats]:
    """Check a mean loss together with the range of the loss."""
    risk, loss_range = non_negative(risk, "risk"), positive(loss_range, "loss_range")
    require(risk <= loss_range, risk, "risk", "at most loss_range")
    return risk, loss_range


def bounded_losses(losses: ArrayLike, loss_range: ArrayLike) -> tuple[Floats, Floats]:
    """Check a sequence of losses together with their range."""
    losses = non_negative.sequence(losses, "losses")
    loss_range = positive(loss_range, "loss_range")
    require(losses <= loss_range.min(initial=np.inf), losses, "losses", "at most loss_range")
    return losses, loss_range


def log_level(delta: ArrayLike, log_size: ArrayLike = 0.0, two_sided: bool = False) -> Floats:
    """L = log_size + ln(1/δ), plus ln 2 for two sides. Neither e^log_size nor 1 − δ is formed."""
    level = non_negative(log_size, "log_size") - np.log(open_unit(delta, "delta"))
    return level + LN2 if two_sided else level


def whole_size(size: Values) -> Values:
    """Round a sample size up."""
    return np.maximum(np.ceil(size), 1.0)


def formula(function: Callable[_P, Values]) -> Callable[_P, Values]:
    """Return plain floats for scalars, and let an overflow quietly give infinity."""
    quiet = np.errstate(over="ignore", under="ignore", divide="ignore")(function)

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> Values:
        return plain(quiet(*args, **kwargs))

    return wrapper


def plain(values: Values) -> Values:
    """A Python number in place of a NumPy scalar."""
    return values if values.ndim else values.item()


def elementwise(kernel: Callable[..., None], *arrays: Values) -> Floats:
    """Broadcast `arrays` through a kernel of vectors, in chunks between which Ctrl-C works."""
    chunks = np.nditer(
        [*arrays, None], flags=["external_loop", "buffered", "zerosize_ok"], buffersize=_CHUNK
    )
    with chunks:
        for vectors in chunks:
            kernel(*vectors)
        return chunks.operands[-1]


def least_size(suffices: Callable[[Floats], Any]) -> Floats:
    """The least whole n for which `suffices(n)`, elementwise; infinity past 2¹⁰⁰⁰.

    `suffices` must stay true once it is. Doubling finds a bracket and bisection closes it.
    """
    enough = np.asarray(suffices(np.ones(())))
    low, high = np.zeros(enough.shape), np.ones(enough.shape)
    while not enough.all() and high.max() < 2.0**1000:
        low, high = np.where(enough, low, high), np.where(enough, high, 2 * high)
        enough = np.asarray(suffices(high))
    reached = enough
    while (is_open := (low < (middle := np.ceil((low + high) / 2))) & (middle < high)).any():
        enough = np.asarray(suffices(middle))
        low = np.where(is_open & ~enough, middle, low)
        high = np.where(is_open & enough, middle, high)
    return np.where(reached, high, np.inf)
