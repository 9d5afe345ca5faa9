"""One column of a table, in a form that does not depend on its container."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from fastuml._data.numbers import is_missing
from fastuml._data.table.dates import find_zone
from fastuml._data.types import Array
from fastuml._kernels.gate import number_objects

Storage: TypeAlias = Literal["number", "truth", "duration", "date", "vector", "category", "object"]

MISSING = frozenset(
    {"", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# As a category these words say something, but among numbers and dates they mark a gap.
GAPS = MISSING | {"none", "nil", "missing", "unknown", "not available", "tbd"}
GAPS |= {"0000-00-00", "0000-00-00 00:00:00"}
VECTOR_TYPES = (list, tuple, np.ndarray)

_SAMPLE_SIZE = 256
_DAY = np.timedelta64(1, "D")


def sample(cells: Sequence[Any]) -> Sequence[Any]:
    return cells[:: len(cells) // _SAMPLE_SIZE + 1]


class Column:
    """A narwhals series or a flat array, as `numbers` or as distinct `cells` with `codes`.

    Whatever must be parsed is parsed once for each distinct cell.

    Attributes
    ----------
    storage : what the container says that the column holds
    numbers : float64 with NaN for a gap, or None if the cells must be read one by one. Dates are
        days since 1970 on their own clock, durations are days, and vectors are rows.
    zone : the time zone of stored dates, or ""
    """

    def __init__(self, name: Any, values: Any, storage: Storage) -> None:
        self.name, self.storage, self.zone = name, storage, ""
        self._values = values
        self.numbers: Array | None = None
        if isinstance(values, np.ndarray) and values.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r} of X has it.")
        if storage in ("number", "truth"):
            self.numbers = _to_floats(values)
        elif storage == "duration":
            self.numbers = np.asarray(values, "m8[us]") / _DAY
        elif storage == "date":
            if getattr(values.dtype, "time_zone", None):
                known = values.drop_nulls()
                self.zone = find_zone(known[list(sample(range(len(known))))].to_list())
                values = values.dt.replace_time_zone(None)
            self.numbers = (np.asarray(values, "M8[us]") - np.datetime64(0, "D")) / _DAY
        elif storage == "vector" or self._starts_with_vector():
            self.storage, self.numbers = "vector", self._stack_vectors()

    def __len__(self) -> int:
        return len(self._values)

    @property
    def width(self) -> int:
        """The length of its vectors, or 0 if it has none."""
        return self.numbers.shape[1] if self.numbers is not None and self.numbers.ndim == 2 else 0

    def tolist(self) -> list[Any]:
        """Each row's cell."""
        if isinstance(values := self._values, nw.Series):
            return values.to_list()
        unit = {"M": "M8[us]", "m": "m8[us]"}.get(values.dtype.kind)  # finer ones become integers
        return (values.astype(unit) if unit else values).tolist()  # type: ignore[no-any-return]

    @property
    def cells(self) -> list[Any]:
        """The distinct cells, in order of appearance."""
        return self._distinct[0]

    @property
    def codes(self) -> Array:
        """Each row's position among `cells`."""
        return self._distinct[1]

    @cached_property
    def _distinct(self) -> tuple[list[Any], Array]:
        native = nw.to_native(self._values, pass_through=True)
        if hasattr(native, "factorize"):  # pandas finds them without making an object of each cell
            codes, cells = native.array.factorize(use_na_sentinel=False)
            return np.asarray(cells.astype(object)).tolist(), codes  # a gap must not make floats
        codes = np.empty(len(self), np.int32)
        try:
            return number_objects(self.tolist(), codes), codes
        except TypeError as error:
            raise ValueError(
                f"Column {self.name!r} of X must hold one number, date or text a row ({error})."
            ) from None

    def _starts_with_vector(self) -> bool:
        cells = self._values if isinstance(self._values, np.ndarray) else ()
        return isinstance(next(filter(_is_known, cells), None), VECTOR_TYPES)

    def _stack_vectors(self) -> Array:
        cells = self.tolist() if self.storage == "object" else self._values.to_numpy()
        is_known = list(map(_is_known, cells))
        try:
            known = np.array(list(filter(_is_known, cells)))
            if known.size and (known.ndim != 2 or known.dtype.kind in "SU"):
                raise ValueError("they are not lists of numbers")
            vectors = np.full((len(cells), known.shape[-1]), np.nan)
            vectors[is_known] = known
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {self.name!r} of X must hold one number, date or text a row, or vectors "
                "of numbers that all have one length."
            ) from error
        return vectors


def find_storage(dtype: Any) -> Storage:
    """What a narwhals type holds, or one that has NumPy's letter for its kind."""
    if not isinstance(dtype, nw.dtypes.DType):
        return "number" if dtype.kind in "iuf" else _STORAGES.get(dtype.kind, "object")
    return "number" if dtype.is_numeric() else _STORAGES.get(type(dtype).__name__, "object")


_STORAGES: dict[str, Storage] = {
    **dict.fromkeys(("b", "Boolean"), "truth"),
    **dict.fromkeys(("m", "Duration"), "duration"),
    **dict.fromkeys(("M", "Date", "Datetime"), "date"),
    **dict.fromkeys(("Categorical", "Enum"), "category"),
    **dict.fromkeys(("List", "Array"), "vector"),
}


def _is_known(cell: Any) -> bool:
    return isinstance(cell, VECTOR_TYPES) or not is_missing(cell)


def _to_floats(values: Any) -> Array:
    if isinstance(values, nw.Series):
        values = (values.cast(nw.Float64) if values.dtype == nw.Boolean else values).to_numpy()
    return np.asarray(values, np.float64)
