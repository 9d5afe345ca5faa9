"""Store a model without its zeros. Nine in ten weights of a model of text are zero."""

from typing import Any

import numpy as np

from fastuml._core.storage import Versioned
from fastuml._data.types import Array

_MIN_SIZE = 1 << 14
_MASK = "__non_zero__"


class PackedZeros(Versioned):
    """Stores each large float array that is mostly zeros as a bit mask and the other values."""

    def __getstate__(self) -> dict[str, Any]:
        return _pack(super().__getstate__())  # type: ignore[no-any-return]

    def __setstate__(self, state: dict[str, Any]) -> None:
        try:
            state = _unpack(state)
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"This stored {type(self).__name__} is damaged: {error}") from error
        super().__setstate__(state)


def _pack(value: Any) -> Any:
    if type(value) is dict:
        return {key: _pack(item) for key, item in value.items()}
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f" or value.size < _MIN_SIZE:
        return value
    order: Any = "F" if np.isfortran(value) else "C"
    flat = value.ravel(order)
    if 4 * np.count_nonzero(mask := flat != 0) > 3 * flat.size:
        return value
    return {_MASK: np.packbits(mask), "values": flat[mask], "shape": value.shape, "order": order}


def _unpack(value: Any) -> Any:
    if type(value) is not dict:
        return value
    if _MASK not in value:
        return {key: _unpack(item) for key, item in value.items()}
    mask: Array = np.unpackbits(value[_MASK]).view(bool)[: np.prod(value["shape"])]
    flat = np.zeros(len(mask), value["values"].dtype)
    flat[mask] = value["values"]
    return flat.reshape(value["shape"], order=value["order"])
